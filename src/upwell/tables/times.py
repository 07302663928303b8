"""Find the columns that say when a row was recorded. Later rows lie beyond all their values."""

from collections.abc import Collection, Hashable

import numpy as np
import pandas as pd

from upwell.runtime.types import Floats
from upwell.tables.columns import NumberColumn, learn_column
from upwell.tables.compact_dates import CompactDates
from upwell.tables.names import named_like_milestone, named_like_year
from upwell.tables.ranks import column_of
from upwell.tables.rules.variables import DATE
from upwell.tables.series import column_at, is_frame
from upwell.tables.table import Table

DAY, _YEAR = 86_400, 31_556_952
_LONGEST_RECORD = 20 * _YEAR
"""Unsorted dates that span more describe their subjects, as dates of birth do."""
_UNIX_TIMES = 20 * _YEAR, 80 * _YEAR
_LEAST_FILLED, _LEAST_CORRELATION = 0.95, 0.8


def find_times(table: Table, suspects: Collection[Hashable]) -> dict[Hashable, Floats]:
    """Such columns among the `suspects`, in seconds: the latest, and then those that follow it."""
    found, sure = {}, []
    for j, name in enumerate(table.names):
        if name in suspects and not named_like_milestone(name):
            seconds = pd.Series(_seconds(table, j))
            if seconds.nunique() > 1 and seconds.notna().mean() >= _LEAST_FILLED:
                signs = _is_sorted(seconds), seconds.max() - seconds.min() <= _LONGEST_RECORD
                # A mere year is as often that of a car's model or of a film.
                sure += [name] if (all if named_like_year(name) else any)(signs) else []
                found[name] = seconds
    latest = sorted(sure, key=lambda name: -found[name].median())[:1]
    return {
        name: found[name].to_numpy()
        for name in (*latest, *found)
        if latest and found[name].corr(found[latest[0]]) >= _LEAST_CORRELATION
    }


def _seconds(table: Table, j: int) -> Floats:
    """Since 1970, or on the column's own clock. They are all missing if it holds no times."""
    name, nothing = table.names[j], np.full(len(table), np.nan)
    cells = column_at(table.core, j) if is_frame(table.core) else column_of(table, j)
    if not isinstance(reader := learn_column(cells, name, None, len(table)), NumberColumn):
        return nothing
    numbers = reader.numbers(cells)[:, 0]
    if clock := reader.clock:
        return clock.base + clock.unit * numbers if clock.role == DATE else nothing
    if np.isnan(numbers := numbers + reader.base).all():
        return nothing
    if compact := CompactDates.find(j, numbers):
        return compact.to_seconds(compact.to_ticks(numbers))
    if named_like_year(name):
        return np.where((numbers > 1800) & (numbers < 2200), (numbers - 1970) * _YEAR, np.nan)
    low, high = np.nanmin(numbers), np.nanmax(numbers)
    for ticks in (1, 1e3, 1e6, 1e9):
        if _UNIX_TIMES[0] < low / ticks and high / ticks < _UNIX_TIMES[1]:
            return numbers / ticks
    # Other numbers may be durations, as a "response time" is.
    is_clock = str(name).lower() in ("time", "timestamp") and _is_sorted(pd.Series(numbers))
    return numbers if is_clock else nothing


def _is_sorted(values: pd.Series) -> bool:
    return values.dropna().is_monotonic_increasing or values.dropna().is_monotonic_decreasing
