"""The default's fitted model, and the compiled loop that draws its rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from upwell.runtime.compiler import kernel
from upwell.runtime.random import cell_bits, row_bits, row_uniform, unit
from upwell.runtime.types import Indices, Matrix, Vector

_DRAWS_PER_ROW = 8


class BorrowingModel(NamedTuple):
    """The terms of the equations in docs/methods.md. Rows have their tails compressed."""

    mean: Vector
    residuals: Matrix  # the minority rows less their mean
    neighbours: Indices
    donors: Matrix
    peers: Indices
    classes: Indices
    class_means: Matrix
    order: Indices  # in which the donors take turns
    noise_scales: Vector
    donor_mixup: Vector
    column_mixup: Vector
    swap_rates: Vector
    groups: NDArray[np.uint32]  # the columns of one category share a number, and swap together
    varying_groups: NDArray[np.uint32]
    medians: Vector
    curvatures: Vector
    retention: float
    max_interpolation: float
    minority_scale: float
    inheritance: float
    jitter: float
    tuned: tuple[float, float, float]  # the values of `Tuning` that the loop reads itself

    def sample(self, parents: Indices, key: int) -> Matrix:
        return _sample(self, parents, key)


@kernel(fastmath=True, error_model="numpy")
def _sample(model: BorrowingModel, parents: Indices, key: int) -> Matrix:
    # Unpacked once, since reading the fields within the loop is slower.
    mean, residuals, neighbours, donors, peers, classes, class_means, order = model[:8]
    noise_scales, donor_mixup, column_mixup, swap_rates, groups, varying_groups = model[8:14]
    medians, curvatures, retention, max_interpolation, minority_scale = model[14:19]
    inheritance, jitter, tuned = model[19:]
    majority_noise, local_noise, max_mixup = tuned
    f = np.float32
    out = np.empty((len(parents), len(groups)), f)
    changed = f(1 - inheritance)
    lap, turn = divmod(key, len(donors))
    for i, parent in enumerate(parents):
        at = _DRAWS_PER_ROW * i
        neighbour = neighbours[parent, int(row_uniform(key, at) * neighbours.shape[1])]
        other = int(row_uniform(key, at + 1) * len(residuals))
        # Each lap of the donors starts one later, so that a donor meets every parent.
        donor, turn = order[(lap + turn) % len(donors)], turn + 1
        if turn == len(donors):
            lap, turn = lap + 1, 0
        peer, its_class = peers[donor], classes[donor]
        u = row_uniform(key, at + 4) * max_interpolation
        v = 2 * row_uniform(key, at + 5) - 1
        # A new row never takes all its values from the donor, or from the parent.
        spared = varying_groups[int(row_uniform(key, at + 6) * len(varying_groups))]
        bits, length = row_bits(key, at + 7), 1 + jitter * v

        a, b = f(retention * (1 - u)), f(retention * u)
        c = f(minority_scale * np.sqrt(3.0) * v)
        from_mean, from_peer = f(majority_noise * length), f(local_noise)
        mixup = donor_mixup[donor]
        for j in range(len(groups)):
            z, y = donors[donor, j], mean[j]
            y += a * residuals[parent, j] + b * residuals[neighbour, j] + c * residuals[other, j]
            y += noise_scales[j] * (
                from_mean * (z - class_means[its_class, j]) + from_peer * (z - donors[peer, j])
            )
            y += min(mixup * column_mixup[j], f(max_mixup)) * (z - y)
            draw, free = unit(cell_bits(bits, groups[j])), groups[j] != spared
            y = z if free & (draw < changed * swap_rates[j]) else y
            y = mean[j] + residuals[parent, j] if free & (draw > changed) else y
            out[i, j] = medians[j] + y + curvatures[j] * y * abs(y)
    return out
