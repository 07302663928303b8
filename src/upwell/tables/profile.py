"""Passes over a sample of numeric columns.

Every first call compiles these kernels. They fill arrays that NumPy has made, since each of
NumPy's functions within a kernel takes as long to compile as the loop itself.
"""

import numpy as np
from numpy.typing import NDArray

from upwell.runtime.compiler import kernel
from upwell.runtime.types import Floats, Indices, Matrix

_FINEST_GRID = 1e12
_ROWS_FOR_A_SHARE = 400
_USUAL_SHARE, _FEWEST_GRID_STEPS = 0.9, 20
_SPIKE_SHARE, VALUES_ABOVE_A_SPIKE = 0.25, 16


def moments(raw: Floats) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """Count, minimum, maximum, mean and deviation of each column's present cells."""
    count, low, high, total, squares = np.zeros((5, raw.shape[1]))
    low[:], high[:] = np.inf, -np.inf
    _find_ends(raw, count, low, high)
    low[count == 0] = high[count == 0] = 0
    # Sums are taken in units of the range, so that no offset or scale costs precision.
    with np.errstate(all="ignore"):  # The caller refuses a range that overflows.
        span, rows = high - low, np.maximum(count, 1)
        _add_powers(raw, low, np.where(span > 1e-300, 1 / span, 0), total, squares)
        mean = total / rows
        deviation = np.sqrt(np.maximum(squares / rows - mean * mean, 0))
        return count, low, high, low + mean * span, deviation * span


@kernel()
def _find_ends(raw: Floats, count: Floats, low: Floats, high: Floats) -> None:
    for i in range(len(raw)):
        for j in range(len(low)):
            x = raw[i, j]
            count[j] += x == x
            low[j] = x if x < low[j] else low[j]
            high[j] = x if x > high[j] else high[j]


@kernel()
def _add_powers(raw: Floats, low: Floats, shrink: Floats, total: Floats, squares: Floats) -> None:
    for i in range(len(raw)):
        for j in range(len(low)):
            x = (raw[i, j] - low[j]) * shrink[j]
            x = x if x == x else 0.0
            total[j] += x
            squares[j] += x * x


def distinct_values(raw: Floats, most: int) -> tuple[Floats, Indices]:
    """Each column's values in order, and how many. The search stops at `most` + 1."""
    levels, counts = np.full((raw.shape[1], most + 1), np.inf), np.zeros(raw.shape[1], np.intp)
    _collect_values(raw, levels, counts)
    return np.sort(levels), counts


@kernel()
def _collect_values(raw: Floats, levels: Floats, counts: Indices) -> None:
    for j in range(len(counts)):
        found = 0
        for i in range(len(raw)):
            x, k = raw[i, j], 0
            while k < found and levels[j, k] != x:
                k += 1
            if k == found and x == x:
                levels[j, found] = x
                found += 1
                if found == levels.shape[1]:
                    break
        counts[j] = found


def grids(raw: Floats, magnitude: Floats, epsilon: Floats) -> Floats:
    """10 to the power of each column's decimal places, or 0 where it uses its full precision."""
    grid = np.ones(raw.shape[1])
    _refine_grids(raw, magnitude, epsilon, grid)
    return grid


@kernel()
def _refine_grids(raw: Floats, magnitude: Floats, epsilon: Floats, out: Floats) -> None:
    for j in range(len(out)):
        grid, slack, i = 1.0, 0.0, 0
        while grid and i < len(raw) and epsilon[j]:  # Integer types have no decimals.
            x = raw[i, j] * grid
            if np.fabs(x - np.rint(x)) > slack * np.fabs(raw[i, j]):
                grid *= 10.0
                slack = grid * epsilon[j]
                if grid > _FINEST_GRID or slack * magnitude[j] > 0.05:
                    grid = 0.0
            else:
                i += 1
        out[j] = grid


def usual_grids(raw: Floats, grid: Floats, low: Floats, high: Floats, epsilon: Floats) -> Floats:
    """The coarsest grids that nearly all values fit, as ages fit 1 but for a few infants'."""
    grid, columns = grid.copy(), np.flatnonzero(grid > 1)
    sample = raw[:: 1 + len(raw) // _ROWS_FOR_A_SHARE]
    while len(columns):
        for rows in (sample[:64], sample):  # The first rows rule out most columns.
            cells = rows[:, columns]
            inner = (low[columns] < cells) & (cells < high[columns])
            cells *= grid[columns] / 10
            odd = inner & (np.abs(cells - np.rint(cells)) > epsilon[columns] * np.abs(cells))
            counted = inner.sum(axis=0) + len(sample) - len(rows)
            steps = (high - low)[columns] * grid[columns] / 10
            enough = np.minimum(counted, steps) >= _FEWEST_GRID_STEPS
            columns = columns[enough & (counted - odd.sum(axis=0) >= _USUAL_SHARE * counted)]
        grid[columns] /= 10
        columns = columns[grid[columns] > 1]
    return grid


def spikes(raw: Floats, columns: Indices, low: Floats) -> tuple[Indices, Floats]:
    """Those of `columns` that often sit at their minimum, and the lowest of their other values."""
    rows = raw[:: 1 + len(raw) // _ROWS_FOR_A_SHARE]
    at_low = (rows == low).sum(axis=0, dtype=np.uint16)[columns]
    if not len(columns := columns[at_low >= max(_SPIKE_SHARE * len(rows), 10)]):
        return columns, np.empty((0, VALUES_ABOVE_A_SPIKE))
    cells = rows.T[columns]
    above = cells > low[columns, None]
    others, found = np.sort(np.where(above, cells, np.inf)), above.sum(axis=1)
    ranks = np.arange(VALUES_ABOVE_A_SPIKE) * found[:, None] // (4 * VALUES_ABOVE_A_SPIKE)
    return columns[found > 0], np.take_along_axis(others, ranks, axis=1)[found > 0]


@np.errstate(all="ignore")  # Bounds may be as wide as floats are.
def mirrors(raw: Floats, low: Floats, high: Floats, step: Floats) -> Floats:
    """Where values are reflected at each end, and then how deep into the range at most.

    A mirror stands half a step outside its end, or at infinity if real values pile up there.
    The depth holds about a tenth of the real rows, so that a steep column is not flattened.
    """
    band = np.maximum((high - low) / 20, step * 1.001)
    at, near = counts = np.zeros((2, 2, len(low)), np.int32)
    _count_beyond(raw, np.array([[low, high], [low + band, high - band]]), counts)
    usual = np.where(step > 0, (near - at) / np.floor(band / step), 0)
    # Values may lie further apart than their step, as the starts of months do.
    for side, j in np.argwhere((at >= 3 + 2 * usual) & (near > 2 * at) & (step > 0)):
        distance = abs(raw[:, j] - (low, high)[side][j])
        usual[side, j] = near[side, j] / len(np.unique(distance[distance <= band[j]]))
    margin = np.where(at >= 3 + 2 * usual, np.inf, step / 2)
    depth = step + band * np.minimum(0.1 * len(raw) / np.maximum(near, 1), 2)
    return np.array([low - margin[0], high + margin[1], *depth])


@kernel()
def _count_beyond(raw: Floats, limits: Floats, counts: NDArray[np.int32]) -> None:
    for i in range(len(raw)):
        for j in range(raw.shape[1]):
            x = raw[i, j]
            counts[0, 0, j] += x <= limits[0, 0, j]
            counts[0, 1, j] += x >= limits[0, 1, j]
            counts[1, 0, j] += x <= limits[1, 0, j]
            counts[1, 1, j] += x >= limits[1, 1, j]


def standardise(raw: Floats, offset: Floats, factor: Floats) -> Matrix:
    out = np.empty(raw.shape, np.float32)
    _shift_and_scale(raw, offset, factor, out)
    return out


@kernel()
def _shift_and_scale(raw: Floats, offset: Floats, factor: Floats, out: Matrix) -> None:
    for i in range(len(raw)):
        for j in range(len(offset)):
            out[i, j] = (raw[i, j] - offset[j]) * factor[j]
