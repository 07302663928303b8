"""The default's fitted model, and the compiled loop that draws its rows."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from upwell.runtime.compiler import kernel
from upwell.runtime.random import cell_bits, row_bits, unit
from upwell.runtime.types import Indices, Matrix, Vector

_LANES, _WIDE = 16, 256


def padded(array: NDArray[Any]) -> NDArray[Any]:
    """With columns of zeros that fill the last SIMD vector. Columns left over are far slower."""
    *rows, width = array.shape
    added = -width % (_LANES if 2 * width > _LANES else _LANES // 2)
    if not added or width > _WIDE:
        return array
    wider = np.zeros((*rows, width + added), array.dtype)
    wider[..., :width] = array
    return wider


class Donors(NamedTuple):
    """The majority's rows, which the models of all classes share."""

    rows: Matrix
    peers: Indices
    classes: Indices
    class_means: Matrix


class Strengths(NamedTuple):
    noise_scales: Vector
    donor_mixup: Vector
    column_mixup: Vector
    swap_rates: Vector
    inheritance: Vector
    drift: Vector
    reach: Vector
    retention: float
    max_interpolation: float
    minority_scale: float
    fading: float
    crossover: float
    jitter: float


class BorrowingModel(NamedTuple):
    """The terms of the equations in docs/methods.md. Rows are compressed and `padded`."""

    mean: Vector
    rows: Matrix
    neighbours: Indices
    donors: Donors
    order: Indices  # the donors of this class, as they take turns
    strengths: Strengths
    groups: NDArray[np.uint32]  # the columns of one category share a number, and swap together
    varying_groups: NDArray[np.uint32]
    medians: Vector
    curvatures: Vector
    tuned: tuple[float, float, float]  # the values of `Tuning` that the loop reads itself
    width: int

    def sample(self, parents: Indices, key: int) -> Matrix:
        size = len(parents) * self.width
        out, draws = np.empty(size + _LANES, np.float32), np.empty((6, len(parents)), np.float32)
        lap, turn = divmod(key, len(self.order))
        place = (lap + turn) % len(self.order)
        _sample(self, parents, key, turn, place, draws, out)
        return out[:size].reshape(-1, self.width)


@kernel(fastmath=True, error_model="numpy")
def _sample(
    model: BorrowingModel,
    parents: Indices,
    key: int,
    turn: int,
    place: int,
    draws: Matrix,
    out: Vector,
) -> None:
    """Each row overwrites the padding of the one before it."""
    # Unpacked once, since reading the fields within the loop is slower.
    mean, rows, neighbours, pool, order, strengths = model[:6]
    groups, varying_groups, medians, curvatures, tuned, width = model[6:]
    donors, peers, classes, class_means = pool
    noise_scales, donor_mixup, column_mixup, swap_rates, inheritance, drift, reach = strengths[:7]
    retention, max_interpolation, minority_scale, fading, crossover, jitter = strengths[7:]
    majority_noise, local_noise, max_mixup = tuned
    f, index = np.float32, np.uintp  # An unsigned index needs no test for being negative.
    for k in range(6):  # Each row's own draws. Its cells take the positions from 0 up.
        for i in range(len(parents)):
            draws[k, i] = unit(cell_bits(row_bits(key, i), -1 - k))
    for i in range(len(parents)):
        parent, bits, start = index(parents[i]), row_bits(key, i), index(i * width)
        neighbour = index(neighbours[parent, index(draws[0, i] * neighbours.shape[1])])
        other = index(draws[1, i] * len(rows))
        # Each lap of the donors starts one later, so that a donor meets every parent.
        donor, turn = index(order[index(place)]), turn + 1 if turn + 1 < len(order) else 0
        place += 1 + (turn == 0)
        while place >= len(order):
            place -= len(order)
        peer, its_class = index(peers[donor]), index(classes[donor])
        u, v = draws[2, i] * max_interpolation, 2 * draws[3, i] - 1
        # A new row never takes all its values from the donor.
        spared = varying_groups[index(draws[4, i] * len(varying_groups))]

        a, b = f(retention * (1 - u)), f(retention * u)
        c = f(minority_scale * 3**0.5 * v)
        from_mean, from_peer = f(majority_noise * (1 + jitter * v)), f(local_noise)
        step = f((1 - fading * draws[5, i]) * (1 - fading * draws[5, i]))
        mixup, crossing = donor_mixup[donor], f(crossover)
        for j in range(len(groups)):
            z, own, mate, y = donors[donor, j], rows[parent, j], rows[other, j], mean[j]
            y += a * (own - y) + b * (rows[neighbour, j] - y) + c * (mate - y)
            y += noise_scales[j] * (
                from_mean * (z - class_means[its_class, j]) + from_peer * (z - donors[peer, j])
            )
            weight = mixup * column_mixup[j]
            y += (weight if weight < f(max_mixup) else f(max_mixup)) * (z - y)
            # One draw serves three choices: swaps lie at its low end, and the others above.
            draw, free, t = unit(cell_bits(bits, groups[j])), f(1) - inheritance[j], step * reach[j]
            y = z if (groups[j] != spared) & (draw < free * swap_rates[j]) else y
            y = own + t * (y - own) + step * drift[j]
            y = mate if draw > free * (f(1) - crossing * t) else y
            y = own if draw > free else y
            out[start + index(j)] = medians[j] + y + curvatures[j] * y * abs(y)
