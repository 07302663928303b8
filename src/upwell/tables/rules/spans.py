"""Ages and nights, in which a regression cannot tell 365 days from a calendar year."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import permutations, product

import numpy as np

from upwell.tables.rules.base import Search
from upwell.tables.rules.expressions import DAY, MONTH, Expression, evaluate, month_start
from upwell.tables.rules.formulas import ROUNDINGS, Formula, try_formula
from upwell.tables.rules.variables import NUMBER, words

_MOST_DATES, _PROBES, _FIXED = 8, 48, 0.0
_PERIODS = 365, 365.25, 30, 30.44, 7
_UNITS = [
    ("years", "year", 1.0, 365.25),
    ("years", "padded", 12 * MONTH, 365.25),
    ("months", "padded", MONTH, 30.44),
    ("days", "date", DAY, 1),
    ("days", "", DAY, 1),
    *((f"periods of {n} days", scale, n * DAY, n) for n in _PERIODS for scale in ("", "date")),
]
"""Each unit's name, the scale on which dates are read, its size there, and its usual days."""


@dataclass
class Span(Formula):
    slopes: dict[int, float] = field(default_factory=dict)
    """About how far each input must move for the target to rise by 1."""
    exact = True

    def solved(self, k: int) -> Expression | None:
        return "+", k, ("*", self.slopes.get(k, 0.0), ("-", self.target, self.value))


def find_spans(search: Search) -> None:
    """Similar units agree in most rows, so the one with the fewest exceptions is taken."""
    cells, pairs = search.cells, permutations([*list(search.dates)[:_MOST_DATES], None], 2)
    options = [each for ends in pairs for each in _spans(search, ends)]
    for each in sorted(options, key=lambda each: each.broken(cells, cells).sum()):
        if search.can_derive(each.target, each.variables[1:]):
            try_formula(search, each, len(search.numbers) ** 3 * len(_UNITS))


def _spans(search: Search, ends: tuple[int | None, ...]) -> Iterator[Span]:
    """Numbers that count the units between two dates. An end of None is a fixed date."""
    probes = search.cells[:, :: max(search.size // _PROBES, 1)]
    signs = {k: sign for k, sign in zip(ends, (-1, 1), strict=True) if k is not None}
    trends = np.diff(probes) * np.diff(sum(sign * probes[k] for k, sign in signs.items()))
    rising = np.flatnonzero((trends > 0).sum(axis=1) > 3 * (trends < 0).sum(axis=1)).tolist()
    counts = [k for k in rising if k in search.measurements and search.numbers[k].role == NUMBER]
    steps, changes = np.c_[[search.numbers[k].step for k in counts]], np.diff(probes[counts])
    for unit, scale, size, days in _UNITS if counts else ():
        sides = [_FIXED if k is None else (scale, k) if scale else search.operand(k) for k in ends]
        elapsed = "-", *sides[::-1]
        gaps = np.abs(changes - np.diff(evaluate(elapsed, probes)) / size)
        near, far = np.sum([(gaps < steps) & (changes != 0), gaps >= steps], axis=2)
        for k in np.compress(near > 3 * far, counts).tolist():
            numbers, fixed = {j: search.numbers[j] for j in (k, *signs)}, ""
            readings = [*product((0.0, size), (bias for bias, loose in ROUNDINGS if not loose))]
            if len(signs) == 1:
                rest = np.sort(search.cells[k] * size - evaluate(elapsed, search.cells))
                # Whole units leave rests that lie less than one below the fixed date's.
                stops = rest.searchsorted(rest + numbers[k].step * size * (1 - 1e-9))
                offset = float(rest[stops[np.argmax(stops - np.arange(len(rest)))] - 1])
                readings, [(date, sign)] = [(offset, ROUNDINGS[scale != "year"][0])], signs.items()
                at = -sign * np.float64(offset)
                at = month_start(at // MONTH) + at % MONTH if scale == "padded" else at
                fixed = f"{at:g}" if scale == "year" else numbers[date].show(at)
            start, end = (fixed if side is _FIXED else words(side, numbers) for side in sides)
            slopes = {j: sign * days * DAY for j, sign in signs.items()}
            for offset, bias in readings:
                phrase = f"{unit} from {start} to {end}" + ", plus 1" * bool(offset and not fixed)
                value = "/", ("+", elapsed, offset), size
                yield Span(k, value, numbers, bias, phrase=phrase, slopes=slopes)
