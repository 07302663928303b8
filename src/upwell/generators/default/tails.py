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


def learn_tails(majority: Matrix, minority: Matrix, numeric: Mask, tuning: Tuning) -> Tails:
    """A column's curvature grows with the weight of its tails in the majority."""
    large, small = (np.sort(thinned(rows, _ROWS).T.copy()) for rows in (majority, minority))
    measures = _measure(large, small, float(tuning.outlier_spans), float(tuning.gap_spans))
    medians, low, high, excess, unit, sparse = measures
    # Compression empties a sparse column further. With many, as in word counts, the new rows would
    # lie close to every sparse row.
    if np.count_nonzero(sparse * numeric) > tuning.max_sparse_columns:
        numeric = numeric & (sparse == 0)
    curvatures = tuning.compression * np.minimum(excess, tuning.max_tail_excess) / unit * numeric
    return Tails(medians, curvatures, low, high)


@kernel(fastmath=True)
def _measure(majority: Matrix, minority: Matrix, outlier_spans: float, gap_spans: float) -> Matrix:
    """From sorted columns: median, limits, tail excess, its unit, and whether it is sparse."""
    out = np.empty((6, len(majority)), np.float32)
    for j, own in enumerate(minority):
        column, low, high = _without_far_clusters(majority[j], own, gap_spans)
        median, own_median = column[len(column) // 2], own[len(own) // 2]
        constant = _span(column, 4) == 0  # in its middle half, so that no spread defines outliers
        if not constant:
            margin = outlier_spans * max(_span(column, 10), 2 * _span(own, 4))
            low = max(low, min(median, own_median) - margin)
            high = min(high, max(median, own_median) + margin)
        total, absolute, squares, all_squares, changes = 0.0, 0.0, 0.0, 0.0, 0
        for i in range(len(column)):
            x = min(max(column[i], low), high) - median
            total, absolute, squares = total + x, absolute + abs(x), squares + x * x
            changes += column[i] != column[max(i - 1, 0)]
        for x in majority[j]:
            all_squares += (x - median) ** 2
        ratio = np.sqrt(max(len(column) * squares - total * total, 0.0)) / (absolute + 1 / _HUGE)
        flag = constant and changes < 2  # compressed, a flag would be set too seldom
        # Outliers took part in standardising the column, but must not set the curvature's unit.
        unit = np.sqrt((squares + 1 / _HUGE) / (all_squares + 1 / _HUGE))
        excess = 0.0 if flag else max(ratio - _NORMAL_RATIO, 0.0)
        out[0, j], out[1, j], out[2, j] = median, low, high
        out[3, j], out[4, j], out[5, j] = excess, unit, constant and not flag
    return out


@kernel(fastmath=True)
def _without_far_clusters(column: Vector, own: Vector, spans: float) -> tuple[Vector, float, float]:
    """The values that no wide gap parts from all the minority's, and the middles of such gaps."""
    fewest, low, high = len(column) // 10 + 2, -_HUGE, _HUGE
    while len(column) > fewest:
        cut, gap = 0, 0.0
        for i in range(1, len(column)):
            if column[i] - column[i - 1] > gap:
                cut, gap = i, column[i] - column[i - 1]
        middle = column[cut] - gap / 2
        below = own[-1] < middle
        near = column[:cut] if below else column[cut:]
        one_sided = (below or own[0] > middle) and len(near) >= fewest
        if not (one_sided and _span(near, 4) > 0 and spans * _span(near, 10) < gap):
            break
        column, low, high = near, low if below else middle, middle if below else high
    return column, low, high


@kernel(inline="always")
def _span(column: Vector, parts: int) -> float:
    """The range of a sorted column without 1 / `parts` of it at each end."""
    return column[-1 - len(column) // parts] - column[len(column) // parts]


@kernel(fastmath=True, error_model="numpy")
def compress(
    rows: Matrix, to_median: bool, medians: Vector, curvatures: Vector, low: Vector, high: Vector
) -> tuple[Matrix, Vector, Vector]:
    """The rows as y, with each column's mean and sum of squared deviations (Welford, 1962).

    A value beyond `low` or `high` counts as that limit or, with `to_median`, as the median.
    """
    f, width = np.float32, rows.shape[1]
    out, mean, scatter = np.empty(rows.shape, f), np.zeros(width, f), np.zeros(width, f)
    for i in range(len(rows)):
        weight = f(1 / (i + 1))
        for j in range(width):
            x = min(max(rows[i, j], low[j]), high[j])
            x = f(0) if to_median & (x != rows[i, j]) else x - medians[j]
            out[i, j] = y = f(2) * x / (f(1) + np.sqrt(f(1) + f(4) * curvatures[j] * abs(x)))
            step = y - mean[j]
            mean[j] += weight * step
            scatter[j] += step * (y - mean[j])
    return out, mean, scatter
