"""The one place that makes generated rows valid, for every method alike."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from upwell.runtime.compiler import kernel
from upwell.runtime.random import cell_bits, row_bits, unit
from upwell.runtime.types import Floats, Indices, Mask, Matrix
from upwell.tables.blocks import Blocks
from upwell.tables.compact_dates import CompactDates, as_ticks
from upwell.tables.profile import VALUES_ABOVE_A_SPIKE, standardise
from upwell.tables.rules.heaps import Heap
from upwell.tables.rules.steps import Ranges, Steps, reflect, round_to_steps

Rows = NDArray[np.floating]
"""New rows in the user's units."""


@dataclass(frozen=True)
class ValidValues:
    """How the columns of a numeric matrix are scaled, and which values each may take."""

    kinds: NDArray[np.object_]
    offset: Floats
    scale: Floats
    """0 for a column that is not in the geometry."""
    low: Floats
    high: Floats
    grid: Floats
    """Values are multiples of 1 / grid. 0 for no rounding."""
    steps: Steps
    heaps: list[Heap]
    epsilon: Floats
    mirrors: Floats
    """How a value that passes each end is reflected. See `profile.mirrors`."""
    few_valued: Indices
    levels: Floats
    """The values of each few-valued column in order, padded with infinity."""
    first_gaps: Floats
    """For each, the level from which on the grid no longer gives its levels, or infinity."""
    spiked: Indices
    """Columns that are often at their minimum, such as a debt that most people do not have."""
    above_spikes: Floats
    """Real values from the lowest quarter of each spiked column's others."""
    blocks: Blocks
    dates: list[CompactDates]
    """Columns whose ranges and grids count days or the like."""
    equal: list[tuple[Indices, Mask]]
    """Two columns, and the sample's rows whose new rows take one drawn value in both."""
    inherited: Indices
    """Columns in which a new row may take its parent's cell: ids, and those with gaps or codes."""
    inherited_cells: Floats
    inherit: Mask
    hidden: Mask
    """The cells of the inherited columns that a method must not see."""

    @property
    def cells(self) -> NDArray[np.uint32]:
        """A number per column, shared within a one-hot block."""
        cells = np.arange(len(self.scale), dtype=np.uint32)
        starts, columns = self.blocks.column_starts, self.blocks.columns
        if len(columns):
            cells[columns] = np.repeat(columns[starts[:-1]], np.diff(starts))
        return cells

    @property
    def ranges(self) -> Ranges:
        return self.offset, self.scale, self.low, self.high, self.mirrors

    @cached_property
    def _cold_ranges(self) -> Ranges:
        """One-hot cells start at their low, and the patterns then set the hot ones."""
        high = self.high.copy()
        high[self.blocks.columns] = self.low[self.blocks.columns]
        return self.offset, self.scale, self.low, high, self.mirrors

    def standardise(self, raw: Floats) -> Matrix:
        """The matrix that methods see, with missing cells still NaN."""
        factor = 1 / np.where(self.scale > 1e-300, self.scale, np.inf)
        return standardise(as_ticks(raw, self.dates), self.offset, factor)

    def write(self, z: Matrix, seeds: Indices, key: int, out: Rows) -> None:
        """Write the standardised rows `z` to `out` as valid values. `seeds` are sample rows."""
        ranges, rounding, scratch = self.ranges, bool(self.grid.any()), np.empty(z.shape[1])
        if _scale_and_round(z, self._cold_ranges, self.grid, rounding, key, scratch, out):
            raise FloatingPointError("The method made a value that is not a number.")
        if len(self.steps.columns):
            round_to_steps(z, ranges, self.steps, seeds, key, out)
        for heap in self.heaps:
            heap.write(seeds, key, out)
        if (self.first_gaps < np.inf).any():
            levels = self.few_valued, self.levels, self.first_gaps
            _round_to_levels(z, ranges, *levels, key, np.empty((4, len(z))), out)
        if len(self.spiked):
            _clear_gaps(self.spiked, self.above_spikes, self.low, key, out)
        if len(self.blocks.columns):
            _choose_patterns(z, ranges, self.blocks, np.empty((3, len(z))), out)
        for dates in self.dates:
            out[:, dates.column] = dates.to_numbers(out[:, dates.column].astype(float))
        self.pass_on(seeds, out)

    def pass_on(self, seeds: Indices, out: Rows) -> None:
        """Write the cells that new rows take from their parents, or from another column."""
        drawn = [out[:, pair[0]].copy() for pair, _ in self.equal]
        if len(self.inherited):
            rows, at = np.divmod(np.flatnonzero(self.inherit[seeds]), len(self.inherited))
            out[rows, self.inherited[at]] = self.inherited_cells[seeds[rows], at]
        for (pair, movable), x in zip(self.equal, drawn, strict=True):
            inside = (self.low[pair].max() <= x) & (x <= self.high[pair].min())
            rows = np.flatnonzero(movable[seeds] & inside)
            out[rows[:, None], pair] = x[rows, None]


@kernel(error_model="numpy")
def _scale_and_round(
    z: Matrix, ranges: Ranges, grid: Floats, rounding: bool, key: int, row: Floats, out: Rows
) -> int:
    """Returns how many cells are NaN. Rounding is random, so that it adds no bias."""
    offset, scale, low, high, mirrors = ranges
    broken, floors, ceilings, lower, upper = 0, mirrors[0], mirrors[1], mirrors[2], mirrors[3]
    for i in range(z.shape[0]):
        source, target, bits, inside = z[i], out[i], row_bits(key, i), True
        for j in range(z.shape[1]):
            row[j] = x = offset[j] + scale[j] * source[j]
            inside &= (floors[j] <= x) & (x <= ceilings[j])
        if not inside:  # Most rows are spared the division that a reflection takes.
            for j in range(z.shape[1]):
                broken += row[j] != row[j]
                row[j] = reflect(row[j], floors[j], ceilings[j], lower[j], upper[j])
        for j in range(z.shape[1]):
            x = row[j]
            if rounding:
                rounded = np.floor(x * grid[j] + unit(cell_bits(bits, j))) / grid[j]
                x = rounded if grid[j] > 0 else x
            x = x if x > low[j] else low[j]
            target[j] = x if x < high[j] else high[j]
    return broken


@kernel()
def _round_to_levels(
    z: Matrix,
    ranges: Ranges,
    columns: Indices,
    levels: Floats,
    first_gaps: Floats,
    key: int,
    scratch: Floats,
    out: Rows,
) -> None:
    """With the draws of `_scale_and_round`, so that a column's unit changes nothing."""
    offset, scale = ranges[0], ranges[1]
    places, values, draws, chosen = scratch[0], scratch[1], scratch[2], scratch[3]
    for k in range(len(columns)):
        if first_gaps[k] == np.inf:
            continue
        j, rows = columns[k], 0
        for i in range(len(z)):
            x = offset[j] + scale[j] * z[i, j]
            places[np.uintp(rows)], values[np.uintp(rows)] = i, x
            rows += x > first_gaps[k]
        for i in range(rows):
            draws[i] = 1 - unit(cell_bits(row_bits(key, int(places[i])), j))
            chosen[i] = levels[k, 0]
        for level in range(1, levels.shape[1]):
            below, above = levels[k, level - 1], levels[k, level]
            if above == np.inf:
                break
            for i in range(rows):
                chosen[i] = above if values[i] - below > draws[i] * (above - below) else chosen[i]
        for i in range(rows):
            out[np.uintp(places[i]), j] = chosen[i]


@kernel()
def _clear_gaps(columns: Indices, above: Floats, low: Floats, key: int, out: Rows) -> None:
    """Round a value just above a spike, where real ones are scarce, to it or to a real value."""
    for i in range(len(out)):
        bits = row_bits(key, -2 - i)
        for k, j in enumerate(columns):
            draw = cell_bits(bits, j)
            x, real = out[i, j], above[k, np.intp(draw) % VALUES_ABOVE_A_SPIKE]
            rounded = real if x - low[j] > unit(draw) * (real - low[j]) else low[j]
            out[i, j] = rounded if x < real else x


@kernel(error_model="numpy")
def _choose_patterns(z: Matrix, ranges: Ranges, blocks: Blocks, scratch: Floats, out: Rows) -> None:
    """Give each block the nearest seen pattern, so a category moves only with the whole row."""
    offset, scale, low, high, _ = ranges
    _, _, pattern_starts, hot_starts, hot_columns = blocks
    scores, top, best = scratch[0], scratch[1], scratch[2]
    for block in range(len(pattern_starts) - 1):
        for i in range(len(z)):
            scores[i], top[i] = 0, -np.inf
        for pattern in range(pattern_starts[block], pattern_starts[block + 1]):
            for k in range(hot_starts[pattern], hot_starts[pattern + 1]):
                j = np.uintp(hot_columns[k])
                slope = scale[j] / (high[j] - low[j])
                intercept = (offset[j] - low[j]) / (high[j] - low[j]) - 0.5
                for i in range(len(z)):
                    scores[i] += intercept + slope * z[i, j]
            for i in range(len(z)):
                best[i] = pattern if scores[i] > top[i] else best[i]
                scores[i], top[i] = 0, scores[i] if scores[i] > top[i] else top[i]
        for i in range(len(z)):
            for k in range(hot_starts[np.uintp(best[i])], hot_starts[np.uintp(best[i] + 1)]):
                out[i, np.uintp(hot_columns[k])] = high[np.uintp(hot_columns[k])]
