"""Pull in the long tails of skewed columns, so that one extreme row does not set a class's mean.

A value x is written median + y + bend * y * |y|, and the method works on y.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from upwell.generators.base import Matrix

Vector = NDArray[np.float32]

_ROWS = 256
# The standard deviation over the mean absolute deviation. A normal column has 1.25.
_NORMAL_RATIO, _MOST_EXCESS = 1.25, 2


def learn_bends(rows: Matrix, strength: float) -> tuple[Vector, Vector]:
    """Each column's median, and a bend that grows with the weight of its tails."""
    columns = rows[:: -(-len(rows) // _ROWS)].T.copy()
    columns.sort()
    medians = columns[:, columns.shape[1] // 2].copy()
    return medians, _bends(columns, medians, strength)


@njit(cache=True, nogil=True, fastmath=True)
def _bends(columns: Matrix, medians: Vector, strength: float) -> Vector:
    bends, count = np.empty(len(columns), np.float32), columns.shape[1]
    for j in range(len(columns)):
        total, absolute, squares = 0.0, 0.0, 0.0
        for i in range(count):
            x = columns[j, i] - medians[j]
            total += x
            absolute += abs(x)
            squares += x * x
        ratio = np.sqrt(max(count * squares - total * total, 0.0)) / (absolute + 1e-6 * count)
        bends[j] = strength * min(max(ratio - _NORMAL_RATIO, 0.0), _MOST_EXCESS)
    return bends


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def straighten(rows: Matrix, medians: Vector, bends: Vector) -> tuple[Matrix, Vector, Vector]:
    """The rows as y, with the mean and the sum of squared deviations of each column."""
    f = np.float32
    count, width = rows.shape
    out, mean, scatter = np.empty((count, width), f), np.zeros(width, f), np.zeros(width, f)
    for i in range(count):
        weight = f(1 / (i + 1))
        for j in range(width):
            x = rows[i, j] - medians[j]
            y = f(2) * x / (f(1) + np.sqrt(f(1) + f(4) * bends[j] * abs(x)))
            out[i, j] = y
            step = y - mean[j]
            mean[j] += weight * step
            scatter[j] += step * (y - mean[j])
    return out, mean, scatter


@njit(inline="always", fastmath=True)
def bend_back(y: np.float32, median: np.float32, bend: np.float32) -> np.float32:
    return median + y + bend * y * abs(y)
