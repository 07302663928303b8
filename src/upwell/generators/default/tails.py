"""Winsorise outliers and compress long tails, so that no extreme row sets a class's mean.

A value x is written median + y + curvature * y * |y|, and the method works on y. That is a
variance-stabilising transform: linear near the median, and a square root far from it.
"""

from typing import NamedTuple

import numpy as np

from upwell.generators.base import Minorities
from upwell.generators.default.tuning import Tuning
from upwell.runtime.compiler import kernel
from upwell.runtime.thinning import thinned
from upwell.runtime.types import Floats, Indices, Mask, Matrix, Vector

_ROWS, _FEWEST_CLASS_ROWS = 256, 5
_NORMAL_RATIO = 1.25  # a normal column's standard deviation over its mean absolute deviation
_HUGE = 1e30  # fastmath allows no infinity
_CUTS = np.array([[0.25], [0.1]])  # the shares that the middle and the inner span leave at each end


class Tails(NamedTuple):
    medians: Vector
    curvatures: Vector
    low: Vector
    high: Vector


def learn_tails(
    majority: Matrix, minorities: Minorities, numeric: Mask, tuning: Tuning
) -> tuple[Tails, Floats]:
    """Curvatures that grow with the weight of the majority's tails, and its counts of values."""
    large = thinned(majority, _ROWS).T.copy()
    large.sort()
    kept, limits = _main_part(large, extent := _extent(minorities), tuning.gap_spans)
    (first, stop), columns = kept, np.arange(len(large))
    cuts = ((stop - first) * _CUTS).astype(np.intp)
    middle, inner = large[columns, stop - 1 - cuts] - large[columns, first + cuts]
    medians = large[columns, (first + stop) // 2]
    # Constant in its middle half, a column has no spread that defines outliers.
    constant = middle == 0
    margin = np.where(constant, _HUGE, tuning.outlier_spans * np.maximum(inner, 2 * extent[4]))
    low = np.maximum(limits[0], np.minimum(medians, extent[2]) - margin)
    high = np.minimum(limits[1], np.maximum(medians, extent[3]) + margin)
    sums = np.empty((5, len(large)))
    _add_up(large, kept, medians, low, high, sums)
    total, absolute, squares, all_squares, values = sums
    flag = constant & (values < 3)  # compressed, a flag would be set too seldom
    deviation = np.sqrt(np.maximum((stop - first) * squares - total * total, 0))
    excess = (deviation / (absolute + 1 / _HUGE) - _NORMAL_RATIO).clip(0, tuning.max_tail_excess)
    # Outliers took part in standardising the column, but must not set the curvature's unit.
    unit = np.sqrt((squares + 1 / _HUGE) / (all_squares + 1 / _HUGE))
    # Compression empties a sparse column further. With many, as in word counts, the new rows would
    # lie close to every sparse row.
    if np.count_nonzero(constant & numeric & ~flag) > tuning.max_sparse_columns:
        numeric = numeric & ~constant
    curvatures = tuning.compression * excess / unit * (numeric & ~flag)
    return Tails(medians, curvatures.astype(np.float32), low, high), values


def _extent(minorities: Minorities) -> Matrix:
    """Over all classes: the least and greatest value, the same of medians, and the widest IQR."""
    sizes = minorities.sizes[:, None]
    count = min(int(sizes.max()), max(_ROWS // len(sizes), _FEWEST_CLASS_ROWS))
    picks = minorities.starts[:, None] + np.arange(count) * sizes // count
    rows = minorities.rows[picks].transpose(0, 2, 1).copy()
    rows.sort()
    least, lower, median, upper, most = rows.T[[0, count // 4, count // 2, ~(count // 4), -1]]
    return np.array(
        [least.min(1), most.max(1), median.min(1), median.max(1), (upper - lower).max(1)]
    )


def _main_part(columns: Matrix, extent: Matrix, gap_spans: float) -> tuple[Indices, Matrix]:
    """Where each sorted column starts and stops, and limits that say the same.

    Values that a wide gap parts from all the minority's are left out.
    """
    count, rows = columns.shape
    kept = np.array([[0], [rows]]).repeat(count, axis=1)
    limits = np.array([[-_HUGE], [_HUGE]], np.float32).repeat(count, axis=1)
    fewest, active = rows // 10 + 2, np.arange(count)
    gaps = columns[:, 1:] - columns[:, :-1]
    while rows > fewest:
        cut, (first, stop) = gaps.argmax(axis=1) + 1, kept[:, active]
        gap = columns[active, cut] - columns[active, cut - 1]
        middle = columns[active, cut] - gap / 2
        below = extent[1, active] < middle
        first, stop = np.where(below, first, cut), np.where(below, cut, stop)
        cuts = ((stop - first) * _CUTS).astype(np.intp)
        spans = columns[active, stop - 1 - cuts] - columns[active, first + cuts]
        wide = (below | (extent[0, active] > middle)) & (stop - first >= fewest)
        wide &= (spans[0] > 0) & (gap_spans * spans[1] < gap)
        if not wide.any():
            break
        active, first, stop, places = active[wide], first[wide], stop[wide], np.arange(1, rows)
        kept[:, active], limits[below[wide].astype(np.intp), active] = (first, stop), middle[wide]
        gaps = gaps[wide] * ((first[:, None] < places) & (places < stop[:, None]))
    return kept, limits


@kernel(fastmath=True, error_model="numpy")
def _add_up(
    columns: Matrix, kept: Indices, medians: Vector, low: Vector, high: Vector, sums: Floats
) -> None:
    """Powers of the kept, winsorised deviations from the median; all squares; distinct values."""
    for j in range(len(columns)):
        total, absolute, squares, all_squares, values = 0.0, 0.0, 0.0, 0.0, 1
        for i in range(columns.shape[1]):
            x, inside = columns[j, i], (kept[0, j] <= i) & (i < kept[1, j])
            all_squares += (x - medians[j]) * (x - medians[j])
            x = x if x > low[j] else low[j]
            y = np.float64((x if x < high[j] else high[j]) - medians[j]) * inside
            total, absolute, squares = total + y, absolute + abs(y), squares + y * y
        for i in range(np.uint64(kept[0, j]), np.uint64(kept[1, j] - 1)):
            values += columns[j, i] != columns[j, i + np.uint64(1)]
        sums[0, j], sums[1, j], sums[2, j] = total, absolute, squares
        sums[3, j], sums[4, j] = all_squares, values
