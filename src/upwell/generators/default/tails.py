"""Winsorise outliers and compress long tails, so that no extreme row sets a class's mean.

A value x is written median + y + curvature * y * |y|, and the method works on y. That is a
variance-stabilising transform: linear near the median, and a square root far from it.
"""

from typing import NamedTuple

import numpy as np

from upwell.generators.default.tuning import Tuning
from upwell.generators.subsets import thinned
from upwell.runtime.compiler import kernel
from upwell.runtime.types import Mask, Matrix, Vector

_ROWS = 256
_NORMAL_RATIO = 1.25  # a normal column's standard deviation over its mean absolute deviation
_HUGE = 1e30  # fastmath allows no infinity


class Tails(NamedTuple):
    medians: Vector
    curvatures: Vector
    low: Vector
    high: Vector


def learn_tails(
    majority: Matrix, minority: Matrix, numeric: Mask, tuning: Tuning
) -> tuple[Tails, Vector]:
    """Curvatures that grow with the weight of the majority's tails, and its counts of values."""
    large, small = (np.sort(thinned(rows, _ROWS).T.copy()) for rows in (majority, minority))
    measures = np.empty((7, len(large)), np.float32)
    _measure(large, small, float(tuning.outlier_spans), float(tuning.gap_spans), measures)
    medians, low, high, excess, unit, sparse, values = measures
    # Compression empties a sparse column further. With many, as in word counts, the new rows would
    # lie close to every sparse row.
    if np.count_nonzero(sparse * numeric) > tuning.max_sparse_columns:
        numeric = numeric & (sparse == 0)
    curvatures = tuning.compression * np.minimum(excess, tuning.max_tail_excess) / unit * numeric
    return Tails(medians, curvatures.astype(np.float32), low, high), values


@kernel(fastmath=True, error_model="numpy")
def _measure(
    majority: Matrix, minority: Matrix, outlier_spans: float, gap_spans: float, out: Matrix
) -> None:
    """From sorted columns: median, limits, tail excess, its unit, sparseness, distinct values."""
    rows, m = majority.shape[1], minority.shape[1]
    fewest = rows // 10 + 2
    for j in range(len(majority)):
        column, own = majority[j], minority[j]
        # Leave out the values that a wide gap parts from all the minority's.
        first, stop, low, high = 0, rows, -_HUGE, _HUGE
        while stop - first > fewest:
            cut, gap = first, 0.0
            for i in range(first + 1, stop):
                if column[i] - column[i - 1] > gap:
                    cut, gap = i, column[i] - column[i - 1]
            middle = column[cut] - gap / 2
            below = own[m - 1] < middle
            a, b = first if below else cut, cut if below else stop
            if not (below or own[0] > middle) or b - a < fewest:
                break
            if _span(column, a, b, 0.25) == 0 or gap_spans * _span(column, a, b, 0.1) >= gap:
                break
            first, stop, low, high = a, b, low if below else middle, middle if below else high
        median, own_median = np.float64(column[(first + stop) // 2]), np.float64(own[m // 2])
        # Constant in its middle half, a column has no spread that defines outliers.
        constant = _span(column, first, stop, 0.25) == 0
        if not constant:
            margin = outlier_spans * max(
                _span(column, first, stop, 0.1), 2 * _span(own, 0, m, 0.25)
            )
            low = max(low, min(median, own_median) - margin)
            high = min(high, max(median, own_median) + margin)
        total, absolute, squares, all_squares, changes = 0.0, 0.0, 0.0, 0.0, 0
        for i in range(np.uint64(first), np.uint64(stop)):
            x = min(max(np.float64(column[i]), low), high) - median
            total, absolute, squares = total + x, absolute + abs(x), squares + x * x
        for i in range(np.uint64(first), np.uint64(stop - 1)):
            changes += column[i] != column[i + np.uint64(1)]
        for i in range(rows):
            all_squares += (column[i] - median) * (column[i] - median)
        deviation = np.sqrt(max((stop - first) * squares - total * total, 0.0))
        flag = constant and changes < 2  # compressed, a flag would be set too seldom
        # Outliers took part in standardising the column, but must not set the curvature's unit.
        unit = np.sqrt((squares + 1 / _HUGE) / (all_squares + 1 / _HUGE))
        excess = 0.0 if flag else max(deviation / (absolute + 1 / _HUGE) - _NORMAL_RATIO, 0.0)
        out[0, j], out[1, j], out[2, j] = median, low, high
        out[3, j], out[4, j], out[5, j] = excess, unit, constant and not flag
        out[6, j] = changes + 1


@kernel()
def _span(column: Vector, first: int, stop: int, share: float) -> float:
    """The range of a sorted column's values `first` to `stop`, less a `share` at each end."""
    cut = int((stop - first) * share)
    return np.float64(column[stop - 1 - cut] - column[first + cut])


def compress(rows: Matrix, to_median: bool, *tails: Vector) -> tuple[Matrix, Vector, Vector]:
    """The rows as y, with each column's mean and sum of squared deviations (Welford, 1962).

    A value beyond `low` or `high` counts as that limit or, with `to_median`, as the median.
    """
    out, moments = np.empty(rows.shape, np.float32), np.zeros((2, rows.shape[1]), np.float32)
    _compress(rows, to_median, tails, out, moments)
    return out, moments[0], moments[1]


@kernel(fastmath=True, error_model="numpy")
def _compress(
    rows: Matrix, to_median: bool, tails: tuple[Vector, ...], out: Matrix, moments: Matrix
) -> None:
    medians, curvatures, low, high = tails
    f = np.float32
    for i in range(len(rows)):
        weight = f(1 / (i + 1))
        for j in range(len(low)):
            x = rows[i, j] if rows[i, j] > low[j] else low[j]
            x = x if x < high[j] else high[j]
            x = f(0) if to_median & (x != rows[i, j]) else x - medians[j]
            out[i, j] = y = f(2) * x / (f(1) + np.sqrt(f(1) + f(4) * curvatures[j] * abs(x)))
            step = y - moments[0, j]
            moments[0, j] += weight * step
            moments[1, j] += step * (y - moments[0, j])
