"""Pull in the long tails of skewed columns, so that one extreme row does not set a class's mean.

A value x is written median + y + bend * y * |y|, and the method works on y.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from upwell.generators.base import Matrix

Vector = NDArray[np.float32]

_ROWS = 256
# The standard deviation over the mean absolute deviation. A normal column has 1.25.
_NORMAL_RATIO, _MOST_EXCESS = 1.25, 2
_FENCE = 12
"""In spans from the 10th to the 90th percentile: 31 standard deviations of a normal column."""


class Straightening(NamedTuple):
    medians: Vector
    bends: Vector
    low: Vector
    high: Vector
    """A value beyond these, such as 9999 for "unknown", counts as if it lay on them."""

    def apply(self, rows: Matrix) -> tuple[Matrix, Vector, Vector]:
        """The rows as y, with the mean and the sum of squared deviations of each column."""
        return _straighten(rows, *self)


def learn_straightening(common: Matrix, rare: Matrix, strength: float) -> Straightening:
    """Each column's bend grows with the weight of its tails among the common rows."""
    return Straightening(*_learn(_sorted_columns(common), _sorted_columns(rare), strength))


def _sorted_columns(rows: Matrix) -> Matrix:
    columns = rows[:: -(-len(rows) // _ROWS)].T.copy()
    columns.sort()
    return columns


@njit(cache=True, nogil=True, fastmath=True)
def _learn(common: Matrix, rare: Matrix, strength: float) -> Matrix:
    out, count, m = np.empty((4, len(common)), np.float32), common.shape[1], rare.shape[1]
    for j in range(len(common)):
        column, median, rare_median = common[j], common[j, count // 2], rare[j, m // 2]
        span = column[count - 1 - count // 10] - column[count // 10]
        fence = _FENCE * max(span, 2 * (rare[j, m - 1 - m // 4] - rare[j, m // 4]))
        if column[count // 4] == column[count - 1 - count // 4]:
            fence = 1e30  # mostly one value, so the others are no outliers
        low, high = min(median, rare_median) - fence, max(median, rare_median) + fence
        total, absolute, squares, unfenced = 0.0, 0.0, 0.0, 0.0
        for i in range(count):
            x = min(max(column[i], low), high) - median
            total += x
            absolute += abs(x)
            squares += x * x
            unfenced += (column[i] - median) ** 2
        ratio = np.sqrt(max(count * squares - total * total, 0.0)) / (absolute + 1e-30)
        # The column's unit was set by all its values, and the bend's by those within the fence.
        unit = np.sqrt((squares + 1e-30) / (unfenced + 1e-30))
        bend = strength * min(max(ratio - _NORMAL_RATIO, 0.0), _MOST_EXCESS) / unit
        out[0, j], out[1, j], out[2, j], out[3, j] = median, bend, low, high
    return out


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _straighten(
    rows: Matrix, medians: Vector, bends: Vector, low: Vector, high: Vector
) -> tuple[Matrix, Vector, Vector]:
    f = np.float32
    count, width = rows.shape
    out, mean, scatter = np.empty((count, width), f), np.zeros(width, f), np.zeros(width, f)
    for i in range(count):
        weight = f(1 / (i + 1))
        for j in range(width):
            x = min(max(rows[i, j], low[j]), high[j]) - medians[j]
            y = f(2) * x / (f(1) + np.sqrt(f(1) + f(4) * bends[j] * abs(x)))
            out[i, j] = y
            step = y - mean[j]
            mean[j] += weight * step
            scatter[j] += step * (y - mean[j])
    return out, mean, scatter


@njit(inline="always", fastmath=True)
def bend_back(y: np.float32, median: np.float32, bend: np.float32) -> np.float32:
    return median + y + bend * y * abs(y)
