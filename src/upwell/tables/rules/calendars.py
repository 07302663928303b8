"""Dates that keep to month starts, working days, office hours and the like."""

import calendar
import re
from dataclasses import dataclass
from math import comb, log

import numpy as np
from scipy.special import gammaln

from upwell.runtime.types import Floats, Indices, Mask
from upwell.tables.rules.base import Rule, Search, needed_evidence, surprise
from upwell.tables.rules.declared import Condition
from upwell.tables.rules.expressions import DATE_PARTS, DAY, HOUR, Cells
from upwell.tables.rules.variables import NUMBER, Variable

_PARTS = {"month end": lambda t: DATE_PARTS["day"](t + DAY) == 1} | DATE_PARTS
_CYCLES = {"month end": 62, "day": 62, "weekday": 14, "month": 400, "hour": 2}
"""The days that a column must span for a part to repeat."""
_MARKS = {
    "month end": ("place at or before a month's end", np.arange(2)),
    "weekday": ("weekday", np.arange(7)),
    "month": ("season", np.arange(13) % 12 // 3),
    "hour": ("time of day", np.arange(24) // 3),
}
"""The parts that may set a minority apart, each with its name and in the grain that is kept."""
_NAMES = {"weekday": [*calendar.day_name], "month": [*calendar.month_name]}
_PHRASES = {"day": "on day {} of a month", "weekday": "on {}", "month": "in {}"}
_MOST_DAYS = 200_000
_DAY_IN_NAME = re.compile(r"(?<![a-z])day(.?of.?month)?(?![a-z])")
_LENGTHS = {"Feb": 28.0, **dict.fromkeys(("Apr", "Jun", "Sep", "Nov"), 30.0)}


@dataclass
class Calendar(Rule):
    """Each day and hour has a mark, which new rows share with their parents. NaN forbids one."""

    variables: tuple[int]
    first_day: float
    days: Floats
    hours: Floats
    text: str

    def __post_init__(self) -> None:
        self.targets = self.variables

    def _marks(self, times: Floats) -> tuple[Floats, Floats]:
        hours = np.floor(times / HOUR).astype(int)  # nonsense where missing, which is not used
        days = hours // 24
        day_marks = self.days.take(days - int(self.first_day), mode="clip")
        return day_marks, self.hours[hours - 24 * days]

    def broken(self, cells: Cells, parents: Cells) -> Mask:
        times = cells[self.targets[0]]
        (day, hour), own = self._marks(times), self._marks(parents[self.targets[0]])
        return ((day != own[0]) | (hour != own[1])) & (times == times)

    def repair(self, target: int, variable: Variable, cells: Cells, parents: Cells) -> Floats:
        """The nearest day with the parent's mark. A time at a wrong hour moves to the parent's."""
        times, (day_mark, hour_mark) = cells[target], self._marks(parents[target])
        day, clock = np.divmod(times, DAY)
        moved = parents[target] % DAY // HOUR * HOUR + clock % HOUR
        clock = np.where(self._marks(times)[1] == hour_mark, clock, moved)
        # Days of different marks are put far apart, so that the nearest has the parent's.
        keys = np.sort(np.arange(len(self.days)) + 4 * _MOST_DAYS * self.days)
        wanted = day - self.first_day + 4 * _MOST_DAYS * day_mark
        nearest = keys[np.searchsorted((keys[1:] + keys[:-1]) / 2, wanted)] % (4 * _MOST_DAYS)
        return (self.first_day + nearest) * DAY + clock


def find_clock_numbers(search: Search) -> None:
    """Times of day such as 1745, among which chance would give 1785."""
    for k, number in search.numbers.items():
        spans_hours = 300 <= number.low + 300 <= number.high <= 2400
        if number.role == NUMBER and number.step >= 1 and spans_hours:
            minutes = np.unique(search.cells[k]) % 100
            evidence = surprise(0.3 * len(minutes), int(np.sum(minutes >= 60)))
            if evidence >= needed_evidence(len(search.numbers)) and len(set(minutes)) > 3:
                text = f"{number.name} is a time of day, with minutes below 60"
                search.accept(Condition(("<", ("%", k, 100.0), 60.0), text))


def find_month_lengths(search: Search) -> None:
    """A date in separate columns. Few tables are large enough to show it, so their names must."""
    named = {each.name.strip("`").lower(): k for k, each in enumerate(search.variables)}
    for name, day in named.items():
        month, year = (named.get(_DAY_IN_NAME.sub(part, name)) for part in ("month", "year"))
        if month is None or month == day or day not in search.numbers or day in search.inputs:
            continue
        months = [label.strip().title()[:3] for label in search.variables[month].labels]
        lengths = np.array([_LENGTHS.get(each, 31.0) for each in months or calendar.month_abbr])
        leap = 1.0 if year not in search.numbers else ("==", ("%", year, 4.0), 0.0)
        length = "pick", ("min", month, len(lengths) + 0.0), lengths
        limit = "+", length, ("*", ("==", length, 28.0), leap)
        if search.numbers[day].high in (29, 30, 31) and np.nanmin(search.cells[month]) >= 0:
            text = f"{search.numbers[day].name} is a day of {search.variables[month].name}"
            search.accept(Condition(("<=", day, limit), text))


def find_calendars(search: Search) -> None:
    """Keep a part to its seen values, if dates spread over the range would have had others."""
    for k, date in search.dates.items():
        times = search.cells[k][present := ~np.isnan(search.cells[k])]
        ends = np.floor(np.array([times.min(), times.max()]) / DAY)
        low, high = np.clip(date.ends // DAY, ends - [4000, 0], ends + np.array([0, 4000]))
        if date.carried or date.levels is not None or high - low > _MOST_DAYS:
            continue
        midnights, phrases, marked = np.arange(low, high + 1) * DAY, [], []
        days, hours = np.zeros(len(midnights)), np.zeros(24)
        if date.step > DAY:
            days[~np.isin(midnights, date.on_step() // DAY * DAY)] = np.nan
        day, hour = np.divmod(np.floor(times / HOUR - 24 * low).astype(int), 24)
        on_step = (hour[0] + np.arange(24) * max(date.step // HOUR, 1)) % 24
        hours[~np.isin(range(24), on_step)] = np.nan
        classes, parents = search.classes[present], search.parents[present]
        for part, cycle in _CYCLES.items():
            if np.ptp(times) < cycle * DAY or (part == "hour" and date.step >= DAY):
                continue
            table, marks, at, units = np.arange(24), hours, hour, times
            if part != "hour":
                table, marks, at, units = _PARTS[part](midnights).astype(int), days, day, day
            values, possible = table[at], table[~np.isnan(marks)]
            counts = np.bincount(values, minlength=32)
            seen = counts >= counts.max() / 10
            seen[values[parents]] = True
            seen = seen if counts[~seen].sum() <= search.dirty else counts > 0
            distinct = values[np.unique(units, return_index=True)[1]]
            for code in search.growing if part in _MARKS and seen.sum() > 1 else ():
                (name, grain), own = _MARKS[part], classes == code
                own = values[own][np.unique(units[own], return_index=True)[1]]
                rivals = len(_MARKS) * len(search.dates) * len(search.growing)
                if _unlikeness(grain[own], grain[distinct]) >= needed_evidence(rivals):
                    marks[:] = 8 * marks + grain[table]
                    marked.append(name)
                    break
            options, share = len(set(possible.tolist())), seen[possible].mean()
            subsets = comb(options, min(seen.sum(), options)) * len(_CYCLES) * len(search.dates)
            expected = -len(distinct) * log(share) if share else 0.0
            if surprise(expected, int(np.sum(~seen[distinct]))) >= needed_evidence(subsets):
                marks[~seen[table]] = np.nan
                phrases.append(_phrase(part, np.flatnonzero(seen)))
        if len(clocks := np.unique(times % DAY)) == 2 and np.ptp(clocks) in (HOUR, DAY - HOUR):
            # One local time, stored in UTC. Only the real days show which of them had summer time.
            date.keep_to(np.unique(times))
        clauses = {"falls": " and ".join(phrases), "keeps its parent's": " and ".join(marked)}
        if text := ", and ".join(f"{verb} {rest}" for verb, rest in clauses.items() if rest):
            search.accept(Calendar((k,), low, days, hours, f"{date.name} {text}"))


def _phrase(part: str, values: Indices) -> str:
    if part == "month end":
        return f"{'on' if values[0] else 'before'} the last day of a month"
    names = _NAMES.get(part) or [*map(str, range(32))]
    runs = np.split(values, np.flatnonzero(np.diff(values) > 1) + 1)
    spans = (names[run[0]] + f" to {names[run[-1]]}" * (len(run) > 1) for run in runs)
    return _PHRASES.get(part, "in the hours {}").format(", ".join(spans))


def _unlikeness(own: Indices, pooled: Indices) -> float:
    """The log Bayes factor for `own` values having shares of their own, not the `pooled` ones."""
    totals = np.bincount(pooled)
    counts = np.bincount(own, minlength=len(totals))[totals > 0]
    free = np.sum(gammaln(counts + 2 / len(counts)) - gammaln(2 / len(counts)))
    return float(free - gammaln(len(own) + 2) - counts @ np.log(totals[totals > 0] / len(pooled)))
