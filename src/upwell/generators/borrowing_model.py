"""The default's fitted model, and its one compiled loop. Everything is in straightened columns."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from upwell.generators.base import Indices, Matrix
from upwell.generators.straightening import Vector, bend_back
from upwell.runtime.random import cell_bits, row_bits, row_uniform, unit

_DRAWS_PER_ROW = 10
_MEAN_SIZE = np.sqrt(np.pi) / 2


class Donors(NamedTuple):
    rows: Matrix
    means: Matrix
    """Of each common class."""
    classes: Indices


class Strengths(NamedTuple):
    interpolate: float
    keep: float
    own: float
    reach: float
    dither: float
    quiet: float


class BorrowingModel(NamedTuple):
    centres: Matrix
    """The rare mean, pushed for each seed away from the common rows that resemble it."""
    residuals: Matrix
    """The rare rows less their mean."""
    neighbours: Indices
    donors: Donors
    widths: Vector
    swap_odds: Vector
    cells: NDArray[np.uint32]
    levels: Indices
    """The columns of one-hot blocks."""
    medians: Vector
    bends: Vector
    strengths: Strengths

    def sample(self, seeds: Indices, key: int) -> Matrix:
        return _sample(
            seeds,
            key,
            self.centres,
            self.residuals,
            self.neighbours,
            self.donors.rows,
            self.donors.means,
            self.donors.classes,
            self.widths,
            self.swap_odds,
            self.cells,
            self.levels,
            self.medians,
            self.bends,
            tuple(self.strengths),
        )


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _sample(
    seeds: Indices,
    key: int,
    centres: Matrix,
    residuals: Matrix,
    neighbours: Indices,
    donors: Matrix,
    means: Matrix,
    classes: Indices,
    widths: Vector,
    swap_odds: Vector,
    cells: NDArray[np.uint32],
    levels: Indices,
    medians: Vector,
    bends: Vector,
    strengths: tuple[float, ...],
) -> Matrix:
    f = np.float32
    interpolate, keep, own, reach, dither, quiet = strengths
    out = np.empty((len(seeds), len(widths)), f)
    for i in range(len(seeds)):
        at, seed = _DRAWS_PER_ROW * i, seeds[i]
        near = neighbours[seed, int(row_uniform(key, at) * neighbours.shape[1])]
        other = int(row_uniform(key, at + 1) * len(residuals))
        donor = int(row_uniform(key, at + 2) * len(donors))
        second, group = int(row_uniform(key, at + 3) * len(donors)), classes[donor]

        # One size per row gives the heavy tails of a class whose spread is unknown. In many
        # columns a noisy row is far from everything, so some rows must stay quiet.
        size = np.sqrt(-np.log(f(row_uniform(key, at + 4))))
        size = max(size - 0.35 * quiet, 0.0) / (1 - 0.35 * quiet)
        scale = 1 + 0.5 * quiet * (size - _MEAN_SIZE)
        way = interpolate * row_uniform(key, at + 5)
        a, b = f(scale * keep * (1 - way)), f(scale * keep * way)
        c = f(scale * own * np.sqrt(3.0) * (2 * row_uniform(key, at + 6) - 1))
        pull = f(reach * row_uniform(key, at + 7))
        swapping = f(2 * row_uniform(key, at + 8) * size / _MEAN_SIZE)
        bits = row_bits(key, at + 9)
        for j in range(len(widths)):
            y = centres[seed, j] + a * residuals[seed, j]
            y += b * residuals[near, j] + c * residuals[other, j]
            lent, swapped = donors[donor, j], donors[second, j]
            y += f(size) * widths[j] * (lent - means[group, j])
            y += pull * (lent - y)
            y = swapped if unit(cell_bits(bits, cells[j])) < swapping * swap_odds[j] else y
            out[i, j] = bend_back(y, medians[j], bends[j])
        # The nearest level wins, so without this a level that is only hinted at never would.
        for j in levels:
            out[i, j] += f(dither) * (unit(cell_bits(bits, len(widths) + j)) - f(0.5))
    return out
