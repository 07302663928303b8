"""Dates held as whole numbers, such as 19910108. Most numbers between two of them are no dates."""

from typing import NamedTuple

import numpy as np

from upwell.runtime.types import Floats

_UNITS = {6: "M", 8: "D", 12: "m", 14: "s"}
_YEARS = (1800, 2200)
_FEWEST_DATES = {6: 8, 8: 3, 12: 3, 14: 3}
"""So many numbers are all dates by chance less than once in 10,000 times."""
_MOST_SENTINELS = 3


class CompactDates(NamedTuple):
    """A column of year and month, and perhaps day, hour, minute and second."""

    column: int
    digits: int

    @classmethod
    def find(cls, column: int, values: Floats) -> "CompactDates | None":
        """None unless all values are dates, but for sentinels such as 0 or 99999999."""
        distinct = np.unique(values[~np.isnan(values)])
        digits = len(str(int(distinct[len(distinct) // 2])))
        if digits not in _UNITS or (distinct % 1).any():
            return None
        dates = cls(column, digits)
        years = distinct // 10 ** (digits - 4)
        inside = distinct[(years >= _YEARS[0]) & (years < _YEARS[1])]
        enough = len(inside) >= max(_FEWEST_DATES[digits], len(distinct) - _MOST_SENTINELS)
        return dates if enough and not np.isnan(dates.to_ticks(inside)).any() else None

    def to_ticks(self, numbers: Floats) -> Floats:
        """Months, days, minutes or seconds since 1970, and NaN for what is no date."""
        year = np.nan_to_num(numbers) // 10 ** (self.digits - 4)
        valid = (year >= _YEARS[0]) & (year < _YEARS[1])
        first_day = 10**6 * (self.digits == 6)
        full = np.where(valid, numbers, 0).astype(np.int64) * 10 ** (14 - self.digits) + first_day
        month, day, hour, minute, second = (full // 10**p % 100 for p in (8, 6, 4, 2, 0))
        months = ((full // 10**10 - 1970) * 12 + month - 1).astype("M8[M]")
        moments = months.astype("M8[s]") + ((day - 1) * 86400 + hour * 3600 + minute * 60 + second)
        ticks = moments.astype(f"M8[{_UNITS[self.digits]}]").astype(np.int64).astype(float)
        return np.where(valid & (self.to_numbers(ticks) == numbers), ticks, np.nan)

    def to_numbers(self, ticks: Floats) -> Floats:
        moments = ticks.astype(np.int64).astype(f"M8[{_UNITS[self.digits]}]").astype("M8[s]")
        months, days = moments.astype("M8[M]"), moments.astype("M8[D]")
        year, month = np.divmod(months.astype(np.int64) + 1970 * 12, 12)
        day, seconds = (days - months).astype(np.int64), (moments - days).astype(np.int64)
        clock = seconds // 3600 * 10**4 + seconds // 60 % 60 * 100 + seconds % 60
        full = (year * 10**4 + (month + 1) * 100 + day + 1) * 10**6 + clock
        return (full // 10 ** (14 - self.digits)).astype(float)


def as_ticks(raw: Floats, dates: list[CompactDates]) -> Floats:
    """`raw`, or a copy in which the dates count evenly."""
    raw = raw.copy() if dates else raw
    for each in dates:
        raw[:, each.column] = each.to_ticks(raw[:, each.column])
    return raw
