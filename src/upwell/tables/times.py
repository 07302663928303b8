"""Find the columns that say when a row was recorded. Later rows lie beyond all their values."""

from collections.abc import Collection, Hashable, Iterator
from typing import Any, NamedTuple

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

_YEAR = 31_556_952
_LONGEST_RECORD = 20 * _YEAR
"""Unsorted dates that span more describe their subjects, as dates of birth do."""
_UNIX_TIMES = 20 * _YEAR, 80 * _YEAR
_LEAST_FILLED, _LEAST_CORRELATION = 0.95, 0.8


class TimeColumn(NamedTuple):
    """How to read a column as seconds: since 1970, or on its own clock."""

    position: int
    reader: NumberColumn
    tick: float
    """The seconds in one step of its type. NaN for numbers that count no time, such as 19910108."""

    def ticks(self, table: Table) -> Floats:
        numbers = self.reader.numbers(_cells(table, self.position))[:, 0]
        return numbers * self.reader.unit + float(self.reader.base)

    def seconds(self, table: Table) -> Floats:
        return self.ticks(table) * self.tick


def time_columns(table: Table, suspects: Collection[Hashable]) -> Iterator[TimeColumn]:
    """Those of the `suspects` that hold dates or numbers."""
    for j, name in enumerate(table.names):
        reader = name in suspects and learn_column(_cells(table, j), name, None, len(table))
        if not isinstance(reader, NumberColumn):
            continue
        if not (clock := reader.clock):
            column = TimeColumn(j, reader, np.nan)
            yield column._replace(tick=_tick(pd.Series(column.ticks(table)), name))
        elif clock.role == DATE:
            yield TimeColumn(j, reader, clock.unit / reader.unit)


def find_times(table: Table, suspects: Collection[Hashable]) -> dict[Hashable, Floats]:
    """Such columns among the `suspects`, in seconds: the latest, and then those that follow it."""
    found, sure = {}, []
    for column in time_columns(table, [n for n in suspects if not named_like_milestone(n)]):
        name, ticks = table.names[column.position], pd.Series(column.ticks(table))
        if ticks.nunique() < 2 or ticks.notna().mean() < _LEAST_FILLED:
            continue
        seconds, is_year = ticks * column.tick, False
        if not column.reader.clock and (compact := CompactDates.find(0, ticks.to_numpy())):
            seconds = pd.Series(compact.to_seconds(compact.to_ticks(ticks.to_numpy())))
        elif is_year := named_like_year(name) and ticks.dropna().between(1800, 2200).all():
            seconds = (ticks - 1970) * _YEAR
        signs = _is_sorted(ticks), seconds.max() - seconds.min() <= _LONGEST_RECORD
        found[name] = seconds
        # A mere year is as often that of a car's model or of a film.
        if seconds.notna().any() and (all(signs) if is_year else any(signs)):
            sure.append(name)
    if not sure:
        return {}
    latest = max(sure, key=lambda name: found[name].median())
    return {
        name: found[name].to_numpy()
        for name in (latest, *found)
        if found[name].corr(found[latest]) >= _LEAST_CORRELATION
    }


def _tick(numbers: pd.Series, name: Hashable) -> float:
    for tick in (1, 1e-3, 1e-6, 1e-9):
        if _UNIX_TIMES[0] < numbers.min() * tick and numbers.max() * tick < _UNIX_TIMES[1]:
            return tick
    # Other numbers may be durations, as a "response time" is.
    return 1 if str(name).lower() in ("time", "timestamp") and _is_sorted(numbers) else np.nan


def _cells(table: Table, j: int) -> Any:
    return column_at(table.core, j) if is_frame(table.core) else column_of(table, j)


def _is_sorted(values: pd.Series) -> bool:
    return values.dropna().is_monotonic_increasing or values.dropna().is_monotonic_decreasing
