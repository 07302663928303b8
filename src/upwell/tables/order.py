"""Columns that only say where a row stands in its table."""

from dataclasses import dataclass
from functools import cached_property
from math import lgamma, log

import numpy as np

from upwell.runtime.types import Floats, Indices, Mask
from upwell.tables.kinds import MOST_LEVELS

_PROBES = 16
_WIDEST_GAP = 20
"""A row number that is left after filtering rises by no more than this a row, on average."""
_FEWEST_COUNTED, _FEWEST_SLIPPED, _FALSE_ALARMS = 5, 30, 1e-3


@dataclass(frozen=True)
class RowOrder:
    """Where the rows of a sample stand in their table, and their classes."""

    positions: Indices
    classes: Indices

    @cached_property
    def _order(self) -> Indices:
        return self.positions.argsort()

    @cached_property
    def _class_starts(self) -> Indices | None:
        """Where each class after the first begins, if the table is sorted by class."""
        starts = np.flatnonzero(np.diff(self.classes[self._order])) + 1
        classes = np.count_nonzero(np.bincount(self.classes))
        return starts if 0 < len(starts) == classes - 1 else None

    @cached_property
    def _clustered(self) -> bool:
        """Whether the class changes from row to row under half as often as by chance."""
        shares = np.bincount(self.classes) / len(self.classes)
        changes = np.diff(self.classes[self._order]) != 0
        return bool(2 * changes.mean() < 1 - shares @ shares)

    def followers(self, raw: Floats, whole: Mask) -> list[int]:
        """The columns that count the rows, or rise or fall throughout a table sorted by class."""
        probes = raw[self._order[:: 1 + len(raw) // _PROBES]]
        rises = (probes[1:] > probes[:-1]).sum(axis=0)
        falls = (probes[1:] < probes[:-1]).sum(axis=0)
        restarts = 0 if self._class_starts is None else len(self._class_starts)
        likely = (np.minimum(rises, falls) <= restarts * whole) & (rises + falls > 0)
        likely |= (restarts > 0) & (np.maximum(rises, falls) > 2 / 3 * len(probes))
        return [j for j in np.flatnonzero(likely).tolist() if self._follows(raw, j, whole[j])]

    def sorted_by(self, times: Floats) -> bool:
        """Whether the table is sorted both by class and by `times`."""
        return self._class_starts is not None and self._follows(times[:, None], 0, False)

    def _follows(self, raw: Floats, j: int, whole: bool) -> bool:
        values, positions = raw[self._order, j], self.positions[self._order]
        width, steps = raw.shape[1], np.diff(values[np.isfinite(values)])
        plain = np.array_equal(steps, np.diff(positions))
        if whole and plain and len(values) >= _FEWEST_COUNTED:
            return True
        if self._class_starts is None:
            gap = np.inf if self._clustered else _WIDEST_GAP
            return whole and _counts_rows(values, positions, width, gap)
        monotone = (steps >= 0).all() or (steps <= 0).all()
        if _in_order(steps, width) or (monotone and np.count_nonzero(steps) >= MOST_LEVELS):
            return True
        varied = np.count_nonzero(steps) > len(values) / 2
        if varied and any(self._nearly_rises(each) for each in (values, -values)):
            return True
        # Tables that were put end to end may each have counted their own rows.
        parts = np.split(np.arange(len(values)), self._class_starts)
        largest = max(parts, key=len)
        rising = all((np.diff(values[part]) > 0).all() for part in parts)
        # Or each was sorted by a measurement, whose ranges would hardly start alike.
        restarts = len(values) > MOST_LEVELS or np.ptp(values[[0, *self._class_starts]]) <= 2
        counts = _counts_rows(values[largest], positions[largest], width)
        return bool(whole and rising and restarts and counts)

    def _nearly_rises(self, values: Floats) -> bool:
        """Whether sorting by `values` would hardly move most rows of each class."""
        sizes = np.bincount(classes := self.classes[self._order])
        # Classes that overlap, but are each in perfect order, were sorted by a measurement.
        slips = (np.diff(values) < 0) & (np.diff(classes) == 0)
        # A placeholder such as -1 counts once, so that it does not shift the other rows.
        rows = np.unique(values, return_index=True)[1]
        moved = np.abs(rows.argsort().argsort() - np.arange(len(rows)))
        stay = np.bincount(classes[rows], moved <= 2 + sizes[classes[rows]] / 20, len(sizes))
        return bool(slips.any() and sizes.max() >= _FEWEST_SLIPPED and all(stay >= 2 / 3 * sizes))


def _in_order(steps: Floats, columns: int) -> bool:
    """Distinct values fall in order by chance 2 times in n!, and every column has that chance."""
    strict = (steps > 0).all() or (steps < 0).all()
    return bool(strict and lgamma(len(steps) + 2) > log(2 * columns / _FALSE_ALARMS))


def _counts_rows(
    values: Floats, positions: Indices, columns: int, gap: float = _WIDEST_GAP
) -> bool:
    """Whether `values` rise or fall evenly with `positions`, by up to `gap` a row."""
    values, positions = values[np.isfinite(values)], positions[np.isfinite(values)]
    if not _in_order(np.diff(values), columns) or np.ptp(values) > gap * np.ptp(positions):
        return False
    # A few random gaps bend a short run of numbers more than a long one.
    return bool(abs(np.corrcoef(values, positions)[0, 1]) > min(0.98, 1 - 2 / len(values)))


def is_shuffled_row_number(values: Floats, table_rows: int) -> bool:
    """Whether whole numbers are all distinct, though so dense that chance would repeat some."""
    values = values[~np.isnan(values)]
    span, rows = np.ptp(values) + 1, len(values)
    if not span >= max(rows, table_rows * (1 - 20 / rows)) or len(np.unique(values)) < rows:
        return False
    if span == rows and values.min() in (0, 1):
        return rows >= _FEWEST_COUNTED
    # A small sample of a large table has no repeats either way. Its span must then match.
    chance = np.prod(1 - np.arange(rows) / span)
    return bool(chance < _FALSE_ALARMS or (rows >= 30 and span <= 1.2 * table_rows))
