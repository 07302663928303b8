"""Dates held as whole numbers, such as 19910108. Most numbers between two of them are no dates."""

from typing import NamedTuple

import numpy as np

from upwell.runtime.types import Floats, Mask

_UNITS = {6: "M", 8: "D", 12: "m", 14: "s"}
_YEARS = (1800, 2200)
_FEWEST_DATES = {6: 8, 8: 3, 12: 3, 14: 3}
"""So many numbers are all dates by chance less than once in 10,000 times."""
_MOST_SENTINELS = 3


class CompactDates(NamedTuple):
    """A column of year and month, and perhaps day, hour, minute and second."""

    column: int
    digits: int
    century: int = 0
    """What a date with a year of two digits, such as 930101, lacks: 19,000,000."""

    @classmethod
    def find(cls, column: int, values: Floats) -> "CompactDates | None":
        """None unless all values are dates, but for sentinels such as 0 or 99999999."""
        distinct = np.unique(values[~np.isnan(values)])
        digits = len(str(int(distinct[len(distinct) // 2])))
        if digits not in _UNITS or (distinct % 1).any():
            return None
        readings = [cls(column, digits)]
        # Numbers that merely count on, as from 100101 to 100130, stay within a year.
        if digits == 6 and len(np.unique(distinct[distinct >= 10**5] // 10**4)) > 1:
            readings.append(cls(column, 8, 19_000_000))
        for dates in readings:
            inside = distinct[dates._in_range(distinct)]
            enough = len(inside) >= max(_FEWEST_DATES[digits], len(distinct) - _MOST_SENTINELS)
            if enough and not np.isnan(dates.to_ticks(inside)).any():
                return dates
        return None

    def _in_range(self, numbers: Floats) -> Mask:
        if self.century:
            return (numbers >= 10**5) & (numbers < 999_999)
        year = np.nan_to_num(numbers) // 10 ** (self.digits - 4)
        return (year >= _YEARS[0]) & (year < _YEARS[1])

    def to_ticks(self, numbers: Floats) -> Floats:
        """Months, days, minutes or seconds since 1970, and NaN for what is no date."""
        valid = self._in_range(numbers)
        first_day = 10**6 * (self.digits == 6)
        whole = np.where(valid, numbers, 0).astype(np.int64) + self.century
        full = whole * 10 ** (14 - self.digits) + first_day
        month, day, hour, minute, second = (full // 10**p % 100 for p in (8, 6, 4, 2, 0))
        months = ((full // 10**10 - 1970) * 12 + month - 1).astype("M8[M]")
        moments = months.astype("M8[s]") + ((day - 1) * 86400 + hour * 3600 + minute * 60 + second)
        ticks = moments.astype(f"M8[{_UNITS[self.digits]}]").astype(np.int64).astype(float)
        return np.where(valid & (self.to_numbers(ticks) == numbers), ticks, np.nan)

    @property
    def seconds(self) -> float:
        """The length of a tick, which for a month is its mean."""
        return {6: 2_629_746.0, 8: 86_400.0, 12: 60.0, 14: 1.0}[self.digits]

    def to_seconds(self, ticks: Floats) -> Floats:
        moments = np.clip(np.nan_to_num(ticks), -1e11, 1e11).astype(f"M8[{_UNITS[self.digits]}]")
        return moments.astype("M8[s]").astype(float) + 0 * ticks

    def from_seconds(self, seconds: Floats) -> Floats:
        return np.rint(seconds / self.seconds)

    def to_numbers(self, ticks: Floats) -> Floats:
        moments = ticks.astype(np.int64).astype(f"M8[{_UNITS[self.digits]}]").astype("M8[s]")
        months, days = moments.astype("M8[M]"), moments.astype("M8[D]")
        year, month = np.divmod(months.astype(np.int64) + 1970 * 12, 12)
        day, seconds = (days - months).astype(np.int64), (moments - days).astype(np.int64)
        clock = seconds // 3600 * 10**4 + seconds // 60 % 60 * 100 + seconds % 60
        full = (year * 10**4 + (month + 1) * 100 + day + 1) * 10**6 + clock
        return (full // 10 ** (14 - self.digits) - self.century).astype(float)


def as_ticks(raw: Floats, dates: list[CompactDates]) -> Floats:
    """`raw`, or a copy in which the dates count evenly."""
    raw = raw.copy() if dates else raw
    for each in dates:
        raw[:, each.column] = each.to_ticks(raw[:, each.column])
    return raw
