"""Compiled passes over a sample of numeric columns."""

import numpy as np
from numpy.typing import NDArray

from upwell.runtime.compiler import kernel
from upwell.runtime.types import Floats

_MOST_DECIMALS = 12
_ROWS_FOR_A_SHARE = 400
_USUAL_SHARE, _FEWEST_GRID_STEPS = 0.9, 20
_SPIKE_SHARE, _VALUES_ABOVE_A_SPIKE = 0.25, 16


@kernel(error_model="numpy")
def moments(raw: Floats) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """Count, minimum, maximum, mean and deviation of each column's present cells."""
    rows, width = raw.shape
    count, low, high = np.zeros(width), np.full(width, np.inf), np.full(width, -np.inf)
    for i in range(rows):
        row = raw[i]
        for j in range(width):
            x = row[j]
            count[j] += x == x
            low[j] = x if x < low[j] else low[j]
            high[j] = x if x > high[j] else high[j]
    # Sums are taken in units of the range, so that no offset or scale costs precision.
    shrink, total, squares = np.zeros(width), np.zeros(width), np.zeros(width)
    for j in range(width):
        if count[j] == 0:
            low[j] = high[j] = 0.0
        if high[j] - low[j] > 1e-300:
            shrink[j] = 1.0 / (high[j] - low[j])
    for i in range(rows):
        row = raw[i]
        for j in range(width):
            x = (row[j] - low[j]) * shrink[j]
            x = x if x == x else 0.0
            total[j] += x
            squares[j] += x * x
    for j in range(width):
        mean = total[j] / max(count[j], 1.0)
        variance = max(squares[j] / max(count[j], 1.0) - mean * mean, 0.0)
        total[j] = low[j] + mean * (high[j] - low[j])
        squares[j] = np.sqrt(variance) * (high[j] - low[j])
    return count, low, high, total, squares


@kernel()
def distinct_values(raw: Floats, most: int) -> tuple[Floats, NDArray[np.int64]]:
    """Each column's values in order, and how many. The search stops at `most` + 1."""
    levels = np.empty((raw.shape[1], most + 1))
    counts = np.zeros(raw.shape[1], np.int64)
    for j in range(raw.shape[1]):
        found = 0
        for i in range(raw.shape[0]):
            x = raw[i, j]
            place, seen = 0, x != x
            for k in range(found):
                place += levels[j, k] < x
                seen |= levels[j, k] == x
            if not seen:
                for k in range(found, place, -1):
                    levels[j, k] = levels[j, k - 1]
                levels[j, place] = x
                found += 1
                if found > most:
                    break
        counts[j] = found
    return levels, counts


@kernel()
def grids(raw: Floats, magnitude: Floats, epsilon: Floats) -> Floats:
    """10 to the power of each column's decimal places, or 0 where it uses its full precision."""
    out = np.zeros(raw.shape[1])
    for j in range(raw.shape[1]):
        grid, slack = 1.0, 0.0
        for i in range(raw.shape[0]):
            while grid and abs(raw[i, j] * grid - np.rint(raw[i, j] * grid)) > slack * abs(
                raw[i, j]
            ):
                grid *= 10.0
                slack = grid * epsilon[j]
                if grid > 10.0**_MOST_DECIMALS or slack * magnitude[j] > 0.05:
                    grid = 0.0
            if not grid:
                break
        out[j] = grid
    return out


@kernel()
def coarsen_grids(raw: Floats, out: Floats, low: Floats, high: Floats, epsilon: Floats) -> None:
    """Coarsen the grids where nearly all values fit, as ages do but for a few infants'."""
    for j in range(len(out)):
        while out[j] > 1 and (high[j] - low[j]) * out[j] >= 10 * _FEWEST_GRID_STEPS:
            coarser, fitting, counted = out[j] / 10, 0, 0
            for i in range(0, len(raw), 1 + len(raw) // _ROWS_FOR_A_SHARE):
                if low[j] < raw[i, j] < high[j]:
                    x = raw[i, j] * coarser
                    counted += 1
                    fitting += abs(x - np.rint(x)) <= epsilon[j] * abs(x)
            if counted < _FEWEST_GRID_STEPS or fitting < _USUAL_SHARE * counted:
                break
            out[j] = coarser


def spikes(raw: Floats, columns: NDArray[np.intp], low: Floats) -> tuple[NDArray[np.intp], Floats]:
    """Those of `columns` that often sit at their minimum, and the lowest of their other values."""
    rows = raw[:: 1 + len(raw) // _ROWS_FOR_A_SHARE]
    at_low = (rows == low).sum(axis=0, dtype=np.uint16)[columns]
    columns = columns[at_low >= max(_SPIKE_SHARE * len(rows), 10)]
    cells = rows.T[columns]
    above = cells > low[columns, None]
    others, found = np.sort(np.where(above, cells, np.inf)), above.sum(axis=1)
    ranks = np.arange(_VALUES_ABOVE_A_SPIKE) * found[:, None] // (4 * _VALUES_ABOVE_A_SPIKE)
    return columns[found > 0], np.take_along_axis(others, ranks, axis=1)[found > 0]


@kernel(error_model="numpy")
def mirrors(raw: Floats, low: Floats, high: Floats, step: Floats) -> Floats:
    """Where values are reflected at each end, and then how deep into the range at most.

    A mirror stands half a step outside its end, or at infinity if real values pile up there.
    The depth holds about a tenth of the real rows, so that a steep column is not flattened.
    """
    width, band = raw.shape[1], np.maximum((high - low) / 20, step * 1.001)
    at, near = np.zeros((2, width), np.int32), np.zeros((2, width), np.int32)
    at_low, at_high, near_low, near_high = at[0], at[1], near[0], near[1]
    for i in range(len(raw)):
        row = raw[i]
        for j in range(width):
            at_low[j] += row[j] <= low[j]
            at_high[j] += row[j] >= high[j]
            near_low[j] += row[j] <= low[j] + band[j]
            near_high[j] += row[j] >= high[j] - band[j]
    out = np.empty((4, width))
    for j in range(width):
        for end in range(2):
            usual = (near[end, j] - at[end, j]) / np.floor(band[j] / step[j]) if step[j] else 0.0
            margin = np.inf if at[end, j] >= 3 + 2 * usual else step[j] / 2
            out[end, j] = high[j] + margin if end else low[j] - margin
            out[2 + end, j] = step[j] + band[j] * min(0.1 * len(raw) / max(near[end, j], 1), 2.0)
    return out


@kernel()
def standardise(raw: Floats, offset: Floats, factor: Floats) -> NDArray[np.float32]:
    out = np.empty(raw.shape, np.float32)
    for i in range(raw.shape[0]):
        for j in range(raw.shape[1]):
            out[i, j] = (raw[i, j] - offset[j]) * factor[j]
    return out
