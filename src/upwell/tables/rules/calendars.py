"""Dates that keep to month starts, working days, office hours and the like."""

import calendar
from collections.abc import Sequence
from dataclasses import dataclass
from math import comb, lgamma, log

import numpy as np

from upwell.runtime.types import Floats, Mask
from upwell.tables.rules.base import Rule, Search, needed_evidence, surprise
from upwell.tables.rules.expressions import DATE_PARTS, DAY, Cells
from upwell.tables.rules.variables import Variable

_PARTS = {
    "month end": lambda t: 1.0 * (DATE_PARTS["day"](t + DAY) == 1),
    **{name: DATE_PARTS[name] for name in ("day", "weekday", "month", "hour")},
}
_WATCH = 3 * 3600
_CYCLES = {"month end": 62, "day": 62, "weekday": 14, "month": 400, "hour": 2}
"""The days that a column must span for a part to repeat."""
_MARKS = {
    "weekday": ("weekday", DATE_PARTS["weekday"]),
    "month": ("season", lambda t: DATE_PARTS["month"](t) % 12 // 3),
    "month end": ("place at or before a month's end", _PARTS["month end"]),
    "hour": ("time of day", lambda t: t % DAY // _WATCH),
}
"""The parts that may set a minority apart, each with its name and in the grain that is kept."""
_NAMES = {"weekday": [*calendar.day_name], "month": [*calendar.month_name]}
_PHRASES = {"day": "on day {} of a month", "weekday": "on {}", "month": "in {}"}
_PHRASES |= {"hour": "in the hours {}"}
_MOST_DAYS = 200_000


@dataclass
class Calendar(Rule):
    date: int
    allowed: dict[str, Floats]
    """The values that each part may take."""
    days: Floats
    """The midnights of the allowed days in the column's range."""
    marks: list[str]
    """The parts that stay the parent's, since they set a minority apart."""

    def __post_init__(self) -> None:
        self.variables = self.targets = (self.date,)

    def broken(self, cells: Cells, parents: Cells) -> Mask:
        times = cells[self.date]
        kept = [np.isin(_PARTS[part](times), values) for part, values in self.allowed.items()]
        kept.append(_mark(times, self.marks) == _mark(parents[self.date], self.marks))
        return ~np.all(kept, axis=0) & ~np.isnan(times)

    def repair(self, target: int, variable: Variable, cells: Cells, parents: Cells) -> Floats:
        """The nearest allowed day. A time at an hour that is not allowed becomes the parent's."""
        times, clock = cells[target], cells[target] % DAY
        if "hour" in self.marks:
            clock = parents[target] % DAY // _WATCH * _WATCH + clock % _WATCH
        if "hour" in self.allowed:
            allowed = np.isin(clock // 3600, self.allowed["hour"])
            clock = np.where(allowed, clock, parents[target] % DAY)
        # Days of different marks are put far apart, so that the nearest has the parent's.
        marks, far = [part for part in self.marks if part != "hour"], 4 * _MOST_DAYS * DAY
        keys = self.days + far * _mark(self.days, marks)
        order, wanted = keys.argsort(), times // DAY * DAY + far * _mark(parents[target], marks)
        middles = (keys[order[1:]] + keys[order[:-1]]) / 2
        return self.days[order[np.searchsorted(middles, wanted)]] + clock

    def describe(self, variables: Sequence[Variable]) -> str:
        phrases = []
        for part, values in self.allowed.items():
            names = _NAMES.get(part) or [*map(str, range(32))]
            runs = np.split(values.astype(int), np.flatnonzero(np.diff(values) > 1) + 1)
            listed = ", ".join(
                f"{names[run[0]]}" + f" to {names[run[-1]]}" * (len(run) > 1) for run in runs
            )
            month_end = f"{'on' if values[0] else 'before'} the last day of a month"
            phrases.append(_PHRASES.get(part, month_end).format(listed))
        marks = " and ".join(_MARKS[part][0] for part in self.marks)
        clauses = {"falls": " and ".join(phrases), "keeps its parent's": marks}
        text = ", and ".join(f"{verb} {rest}" for verb, rest in clauses.items() if rest)
        return f"{variables[self.date].name} {text}"


def _mark(times: Floats, parts: Sequence[str]) -> Floats:
    """One number for the values of all these parts."""
    return sum((_MARKS[part][1](times) * 8**at for at, part in enumerate(parts)), 0 * times)


def _unlikeness(own: Floats, pooled: Floats) -> float:
    """The log Bayes factor for `own` values having shares of their own, not the `pooled` ones."""
    totals = np.bincount(pooled.astype(int))
    counts = np.bincount(own.astype(int), minlength=len(totals))[totals > 0]
    prior = 2 / len(counts)
    free = sum(lgamma(count + prior) - lgamma(prior) for count in counts) - lgamma(len(own) + 2)
    return float(free - counts @ np.log(totals[totals > 0] / len(pooled)))


def find_calendars(search: Search) -> None:
    """Keep a part to its seen values, if dates spread over the range would have had others."""
    for k, date in search.dates.items():
        (low, high), present = date.ends // DAY, ~np.isnan(search.cells[k])
        times = search.cells[k][present]
        low, high = max(low, times.min() // DAY - 4000), min(high, times.max() // DAY + 4000)
        if date.carried or date.levels is not None or high - low > _MOST_DAYS:
            continue
        days, allowed, marks = np.arange(low, high + 1) * DAY, {}, []
        if date.step > DAY:
            days = days[date.nearest(days + times[0] % DAY) // DAY * DAY == days]
        for part, value_of in _PARTS.items():
            hourly = part == "hour"
            if np.ptp(times) < _CYCLES[part] * DAY or (hourly and date.step >= DAY):
                continue
            possible = value_of(times[0] + np.arange(24) * max(date.step, 3600) if hourly else days)
            values = value_of(times)
            seen, counts = np.unique(values, return_counts=True)
            stray = (counts < counts.max() / 10) & ~np.isin(seen, values[search.parents[present]])
            seen = seen[~stray] if counts[stray].sum() <= search.dirty else seen
            kept = np.isin(possible, seen)
            units = times if hourly else times // DAY * DAY
            distinct = np.unique(units)
            if part in _MARKS and len(seen) > 1:
                classes, pooled = search.classes[present], _mark(distinct, [part])
                own = (_mark(np.unique(units[classes == code]), [part]) for code in search.growing)
                rivals = len(_MARKS) * len(search.dates) * len(search.growing)
                if any(_unlikeness(each, pooled) >= needed_evidence(rivals) for each in own):
                    marks.append(part)
            strays = int(np.sum(~np.isin(value_of(distinct), seen)))
            options = len(np.unique(possible))
            subsets = comb(options, min(len(seen), options)) * len(_PARTS) * len(search.dates)
            expected = -len(distinct) * log(kept.mean()) if kept.any() else 0.0
            if surprise(expected, strays) >= needed_evidence(subsets):
                allowed[part], days = seen, days if hourly else days[kept]
        clocks = np.unique(times % DAY)
        if "hour" in allowed and len(clocks) == 2 and np.ptp(clocks) in (3600, DAY - 3600):
            # One local time, stored in UTC. Only the real days show which of them had summer time.
            date.keep_to(np.unique(times))
        if allowed or marks:
            search.accept(Calendar(k, allowed, days, marks))
