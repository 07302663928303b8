"""The default's fitted model, and the compiled loop that draws its rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from upwell.runtime.compiler import kernel
from upwell.runtime.random import cell_bits, row_bits, unit
from upwell.runtime.types import Indices, Matrix, Vector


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
    inheritance: Vector
    groups: NDArray[np.uint32]  # the columns of one category share a number, and swap together
    varying_groups: NDArray[np.uint32]
    medians: Vector
    curvatures: Vector
    retention: float
    max_interpolation: float
    minority_scale: float
    reach: float
    fading: float
    jitter: float
    tuned: tuple[float, float, float]  # the values of `Tuning` that the loop reads itself

    def sample(self, parents: Indices, key: int) -> Matrix:
        out = np.empty((len(parents), len(self.mean)), np.float32)
        lap, turn = divmod(key, len(self.donors))
        _sample(self, parents, key, turn, (lap + turn) % len(self.donors), out)
        return out


@kernel(inline="always")
def _draw(bits: np.uint64, number: int) -> float:
    """A uniform draw for the row as a whole. Its cells take the positions from 0 up."""
    return float(unit(cell_bits(bits, -1 - number)))


@kernel(fastmath=True, error_model="numpy")
def _sample(
    model: BorrowingModel, parents: Indices, key: int, turn: int, place: int, out: Matrix
) -> None:
    # Unpacked once, since reading the fields within the loop is slower.
    mean, residuals, neighbours, donors, peers, classes, class_means, order = model[:8]
    noise_scales, donor_mixup, column_mixup, swap_rates, inheritance, groups = model[8:14]
    varying_groups, medians, curvatures, retention, max_interpolation = model[14:19]
    minority_scale, reach, fading, jitter, tuned = model[19:]
    majority_noise, local_noise, max_mixup = tuned
    f = np.float32
    for i in range(len(parents)):
        parent, bits = parents[i], row_bits(key, i)
        neighbour = neighbours[parent, int(_draw(bits, 0) * neighbours.shape[1])]
        other = int(_draw(bits, 1) * len(residuals))
        # Each lap of the donors starts one later, so that a donor meets every parent.
        donor, turn = order[place], turn + 1 if turn + 1 < len(donors) else 0
        place += 1 + (turn == 0)
        while place >= len(donors):
            place -= len(donors)
        peer, its_class = peers[donor], classes[donor]
        u = _draw(bits, 2) * max_interpolation
        v = 2 * _draw(bits, 3) - 1
        # A new row never takes all its values from the donor.
        spared = varying_groups[int(_draw(bits, 4) * len(varying_groups))]
        length = 1 + jitter * v

        a, b = f(retention * (1 - u)), f(retention * u)
        c = f(minority_scale * 3**0.5 * v)
        from_mean, from_peer = f(majority_noise * length), f(local_noise)
        mixup, t = donor_mixup[donor], f(reach * (1 - fading * _draw(bits, 5)))
        for j in range(len(groups)):
            z, y = donors[donor, j], mean[j]
            y += a * residuals[parent, j] + b * residuals[neighbour, j] + c * residuals[other, j]
            y += noise_scales[j] * (
                from_mean * (z - class_means[its_class, j]) + from_peer * (z - donors[peer, j])
            )
            y += min(mixup * column_mixup[j], f(max_mixup)) * (z - y)
            draw, own = unit(cell_bits(bits, groups[j])), mean[j] + residuals[parent, j]
            y = z if (groups[j] != spared) & (draw < (f(1) - inheritance[j]) * swap_rates[j]) else y
            y = own if draw > f(1) - inheritance[j] else own + t * (y - own)
            out[i, j] = medians[j] + y + curvatures[j] * y * abs(y)
