"""Pull in the long tails of skewed columns, so that one extreme row does not set a class's mean.

A value x is written median + y + bend * y * |y|, and the method works on y.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray

from upwell.runtime.compiler import kernel
from upwell.runtime.types import Matrix, Vector

_ROWS = 256
# The standard deviation over the mean absolute deviation. A normal column has 1.25.
_NORMAL_RATIO, _MOST_EXCESS = 1.25, 2
_FENCE = 12
"""In spans from the 10th to the 90th percentile: 31 standard deviations of a normal column."""
_CHASM = 3
"""An empty stretch of this many spans parts two clusters, such as a machine's on and off."""
_MOST_BENT_EMPTY = 10


class Straightening(NamedTuple):
    medians: Vector
    bends: Vector
    low: Vector
    high: Vector
    """The fence. A value beyond it says nothing of how the rare class varies."""

    def apply(self, rows: Matrix, common: bool) -> tuple[Matrix, Vector, Vector]:
        """The rows as y, with the mean and the sum of squared deviations of each column.

        Beyond the fence, a common row's value counts as the median, and a rare row's as the fence.
        """
        return _straighten(rows, common, *self)


def learn_straightening(common: Matrix, rare: Matrix, strength: ArrayLike) -> Straightening:
    """Each column's bend grows with the weight of its tails among the common rows."""
    strengths = np.full(common.shape[1], strength, np.float64)
    return Straightening(*_learn(_sorted_columns(common), _sorted_columns(rare), strengths))


def _sorted_columns(rows: Matrix) -> Matrix:
    columns = rows[:: -(-len(rows) // _ROWS)].T.copy()
    columns.sort()
    return columns


@kernel(fastmath=True)
def _learn(common: Matrix, rare: Matrix, strengths: NDArray[np.float64]) -> Matrix:
    out, m = np.empty((4, len(common)), np.float32), rare.shape[1]
    mostly_empty = np.zeros(len(common), np.bool_)
    for j in range(len(common)):
        rare_median, rare_span = rare[j, m // 2], 2 * (rare[j, m - 1 - m // 4] - rare[j, m // 4])
        column, low, high = _without_far_clusters(common[j], rare[j])
        count, median = len(column), column[len(column) // 2]
        fence = _FENCE * max(_span(column), rare_span)
        if _mostly_one_value(column):
            fence = 1e30
            if _one_other_value(column, median):  # bent, a flag would be set too seldom
                out[0, j], out[1, j], out[2, j], out[3, j] = median, 0, low, high
                continue
            mostly_empty[j] = strengths[j] > 0
        low = max(low, min(median, rare_median) - fence)
        high = min(high, max(median, rare_median) + fence)
        total, absolute, squares, unfenced = 0.0, 0.0, 0.0, 0.0
        for i in range(count):
            x = min(max(column[i], low), high) - median
            total += x
            absolute += abs(x)
            squares += x * x
        for x in common[j]:
            unfenced += (x - median) ** 2
        ratio = np.sqrt(max(count * squares - total * total, 0.0)) / (absolute + 1e-30)
        # The column's unit was set by all its values, and the bend's by those within the fence.
        unit = np.sqrt((squares + 1e-30) / (unfenced + 1e-30))
        bend = strengths[j] * min(max(ratio - _NORMAL_RATIO, 0.0), _MOST_EXCESS) / unit
        out[0, j], out[1, j], out[2, j], out[3, j] = median, bend, low, high
    # Bending empties such columns further. With many, as in word counts, new rows would lie close
    # to every sparse row.
    if mostly_empty.sum() > _MOST_BENT_EMPTY:
        for j in range(len(common)):
            out[1, j] *= not mostly_empty[j]
    return out


@kernel(fastmath=True)
def _without_far_clusters(column: Vector, rare: Vector) -> tuple[Vector, float, float]:
    """The sorted values that no chasm parts from every rare one, and where the chasms lie."""
    fewest, low, high = len(column) // 10 + 2, -1e30, 1e30
    while len(column) > fewest:
        cut, gap = 0, 0.0
        for i in range(1, len(column)):
            if column[i] - column[i - 1] > gap:
                cut, gap = i, column[i] - column[i - 1]
        middle = column[cut] - gap / 2
        below = rare[-1] < middle
        near = column[:cut] if below else column[cut:]
        on_one_side = below or rare[0] > middle
        if not (on_one_side and len(near) >= fewest and _CHASM * _span(near) < gap):
            break
        if _mostly_one_value(near):
            break
        column, low, high = near, low if below else middle, middle if below else high
    return column, low, high


@njit(inline="always")
def _mostly_one_value(column: Vector) -> bool:
    """Then the column has no spread to judge by, and its other values are no outliers."""
    return column[len(column) // 4] == column[len(column) - 1 - len(column) // 4]


@njit(inline="always")
def _one_other_value(column: Vector, usual: float) -> bool:
    other = column[-1] if column[0] == usual else column[0]
    for x in column:  # noqa: SIM110 (Numba compiles no generator expression)
        if x != usual and x != other:
            return False
    return True


@njit(inline="always")
def _span(column: Vector) -> float:
    return column[len(column) - 1 - len(column) // 10] - column[len(column) // 10]


@kernel(fastmath=True, error_model="numpy")
def _straighten(
    rows: Matrix, common: bool, medians: Vector, bends: Vector, low: Vector, high: Vector
) -> tuple[Matrix, Vector, Vector]:
    f = np.float32
    count, width = rows.shape
    out, mean, scatter = np.empty((count, width), f), np.zeros(width, f), np.zeros(width, f)
    for i in range(count):
        weight = f(1 / (i + 1))
        for j in range(width):
            x = min(max(rows[i, j], low[j]), high[j])
            x = f(0) if common & (x != rows[i, j]) else x - medians[j]
            y = f(2) * x / (f(1) + np.sqrt(f(1) + f(4) * bends[j] * abs(x)))
            out[i, j] = y
            step = y - mean[j]
            mean[j] += weight * step
            scatter[j] += step * (y - mean[j])
    return out, mean, scatter


@njit(inline="always", fastmath=True)
def bend_back(y: np.float32, median: np.float32, bend: np.float32) -> np.float32:
    return median + y + bend * y * abs(y)
