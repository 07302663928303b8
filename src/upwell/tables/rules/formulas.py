"""A column that is computed from others, to the data's own rounding."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from upwell.runtime.types import Floats, Mask
from upwell.tables.rules.base import Rule, Search, needed_evidence, surprise
from upwell.tables.rules.expressions import (
    DATE_PARTS,
    DAY,
    Cells,
    Expression,
    evaluate,
    or_zero,
    slopes_of,
    solve,
    variables_in,
)
from upwell.tables.rules.variables import Number, Variable, words

FIRST_ROWS, _HALF = 192, 0.4999999
_DAYS = {"year": 365, "quarter": 91, "month": 30, "week": 7, "hour": 1 / 24, "minute": 1 / 1440}
_LENGTHS = {part: _DAYS.get(part, 1) * DAY for part in DATE_PARTS} | {"date": 1}
ROUNDINGS = ((0.0, False), (-_HALF, False), (_HALF, False), (0.0, True))
"""The bias in steps, and whether the inputs were rounded too: nearest, down, up, each by itself."""


@dataclass
class Formula(Rule):
    target: int
    value: Expression
    numbers: dict[int, Number]
    """The variables that it names, for their precision."""
    bias: float = 0.0
    loose: bool = False
    text: str = ""
    phrase: str = ""
    premise: Expression | None = None
    derives, exact = True, False

    def __post_init__(self) -> None:
        named = self.target, *variables_in(self.value), *variables_in(self.premise or 0.0)
        self.variables, self.targets = [*dict.fromkeys(named)], (self.target,)

    @cached_property
    def _linear(self) -> dict[int, float] | None:
        """A sum's slopes, which spare computing all of it again for each of its terms."""
        return slopes_of(self.value)

    def _applies(self, cells: Cells) -> Mask:
        return np.asarray(self.premise is None or evaluate(self.premise, cells) == 1)

    def _value(self, cells: Cells) -> Floats:
        shift = self.bias * self.numbers[self.target].step
        return evaluate(self.value, cells) + shift + 0 * cells[self.target]

    def broken(self, cells: Cells, parents: Cells) -> Mask:
        value, own = self._value(cells), self.numbers[self.target]
        allowed = own.error(cells[self.target]) + own.step / 2 * (1 + 1e-9)
        gap = np.abs(cells[self.target] - value)
        # The inputs' own rounding is allowed for too, if any row needs it.
        exact = self.exact or (isinstance(self.value, tuple) and self.value[0] in DATE_PARTS)
        if not exact and len(rows := np.flatnonzero(gap > allowed)):
            allowed[rows] += self._leeway({k: cells[k][rows] for k in self.variables}, value[rows])
        if (defined := np.isfinite(value)).all():  # no missing cell, or division by zero
            return ~(gap <= allowed) & self._applies(cells)
        usual = self._value(parents)
        alike = (value == usual) | (np.isnan(value) & np.isnan(usual))
        return ~np.where(defined, gap <= allowed, alike) & self._applies(cells)

    def _leeway(self, cells: Cells, value: Floats) -> Floats:
        """How far the inputs' errors can move the value. Each moves in its own copy of the rows."""
        inputs = {k: self.numbers[k] for k in self.variables[1:] if k in self.numbers}
        errors = {k: n.error(cells[k]) + self.loose * n.step / 2 for k, n in inputs.items()}
        if self._linear:
            return np.abs([self._linear.get(k, 0) for k in errors]) @ np.array([*errors.values()])
        copies = np.array([cells[k] for k in self.variables])[:, None].repeat(len(errors), axis=1)
        for copy, (k, error) in enumerate(errors.items()):
            copies[self.variables.index(k), copy] += np.copysign(error, cells[k] + 1e-300)
        moved = self._value(dict(zip(self.variables, copies.reshape(len(copies), -1), strict=True)))
        return np.abs(moved.reshape(-1, len(value)) - value).sum(axis=0)

    def repair(self, target: int, variable: Variable, cells: Cells, parents: Cells) -> Floats:
        """The formula's value, and the parent's own cell where the inputs are the parent's."""
        value, usual = self._value(cells), self._value(parents)
        kept = ~self.broken(parents, parents) if self.text else True  # or else it is exempt
        kept, value = kept & self._applies(parents), np.where(self._applies(cells), value, np.nan)
        if self.loose:
            value = value + np.where(kept & np.isfinite(usual), parents[target] - usual, 0)
        return np.where(kept & (value == usual), parents[target], value)

    def solved(self, k: int) -> Expression | None:
        return solve(self.target, self.value, k)

    def study(self, search: Search) -> None:
        """How much each variable moves the gap between the two sides, as a variance."""
        own = {k: search.cells[k, :FIRST_ROWS] for k in self.variables}
        self.weights = {}
        # Under a limit on end - start, it would not help to move the start along with the end.
        limits = [r for r in search.rules if r.text and not r.derives and self.target in r.targets]
        self.pinned = {self.target}.union(*(rule.variables for rule in limits))
        for k, number in self.numbers.items():
            other = own[k][::-1]
            # Levels, spikes and heaps stay as they are.
            fixed = number.levels is not None or number.carried or number.marks
            free = not fixed and np.mean(own[k] == other) < 0.1
            free = free and search.inputs.get(k, set()).isdisjoint(own)  # A tax follows its sum.
            if k == self.target or (free and self.solved(k) is not None):
                gaps = np.abs(self._value(moved := own | {k: other}) - moved[self.target])
                self.weights[k] = np.mean(np.where(np.isfinite(gaps), gaps, 0)) ** 2

    def reconcile(self, cells: Cells, wholly: bool) -> Iterator[tuple[int, Floats]]:
        """Share the gap to the target among the variables, as least squares would.

        Computed from freely drawn inputs, a ratio or a difference would leave its class.
        """
        step = self.numbers[self.target].step
        weights = dict(self.weights)
        if wholly:
            others = {k: weights[k] for k in weights.keys() - self.pinned}
            weights = others or weights | {self.target: 0}
        value = evaluate(self.value, cells)
        for k in sorted(weights.keys() - {self.target}, key=lambda k: -weights[k]):
            share = weights[k] / sum(weights.values())
            gap = (cells[self.target] - value - self.bias * step) * share
            gap, before = np.rint(gap / step) * step if step else gap, cells[k].copy()
            if slope := self._linear and self._linear.get(k):
                moved = before + gap / slope
            else:
                values = {j: cells[j] for j in self.variables} | {self.target: value + gap}
                moved = evaluate(self.solved(k) or 0, values)
            moved = np.where(self._applies(cells), moved, np.nan) if self.premise else moved
            yield k, np.clip(moved, *self.numbers[k].ends) if wholly else moved
            # The caller has now stored what it could of that.
            value = value + slope * (cells[k] - before) if slope else evaluate(self.value, cells)
            del weights[k]

    def describe(self, variables: Mapping[int, Variable]) -> str:
        how = {-_HALF: ", rounded down", _HALF: ", rounded up"}.get(self.bias, "")
        how = ", to rounding" if self.loose else how
        value = self.phrase or words(self.value, variables)
        return self.text or f"{variables[self.target].name} = {value}{how}"


class DatePart(Formula):
    def reconcile(self, cells: Cells, wholly: bool) -> Iterator[tuple[int, Floats]]:
        """A drawn date is noise within its day, where the drawn hour is not."""
        date = self.variables[1]
        if (length := _LENGTHS[self.value[0]]) < DAY or wholly:  # type: ignore[index]
            yield date, cells[date] + (cells[self.target] - self._value(cells)) * length


def candidates(
    search: Search, solved: dict[int, Expression | None], again: bool = False
) -> Iterator[Formula]:
    """The readings of one equation, given solved for each variable, with the strictest first."""
    values = {k: value for k, value in solved.items() if value is not None}
    named = {k for target, value in values.items() for k in (target, *variables_in(value))}
    numbers = {k: each for k in sorted(named) if isinstance(each := search.variables[k], Number)}
    if zeros := _blanks_that_are_zero(search, values, numbers):
        values = {k: or_zero(value, zeros) for k, value in values.items() if k not in zeros}
    free = [k for k in values if search.can_derive(k, sorted(named - {k}), again)]
    for bias, loose in ROUNDINGS:
        for target in free or values:
            if numbers[target].step or not bias:
                yield Formula(target, values[target], numbers, bias, loose)


def _blanks_that_are_zero(
    search: Search, values: dict[int, Expression], numbers: dict[int, Number]
) -> set[int]:
    """The terms that count as 0 where they are missing, as rows with two other terms show."""
    if not values or not (blank := np.isnan(search.cells[[*numbers]])).any():
        return set()
    target, value = next(iter(values.items()))
    cells = {k: np.nan_to_num(search.cells[k]) for k in (target, *variables_in(value))}
    kept = ~Formula(target, value, numbers, loose=True).broken(cells, cells)
    kept &= np.isfinite(evaluate(value, cells))
    blank &= np.count_nonzero([cells[k] for k in numbers], axis=0) > 1
    # A term that is truly unknown spoils its rows as evidence for the others.
    blank &= ~blank[10 * (blank & kept).sum(axis=1) < blank.sum(axis=1)].any(axis=0)
    wrong = (blank & ~kept) @ np.where(search.parents, search.size, 1)  # Parents are never dirt.
    return set(compress(numbers, (wrong <= search.dirty) & (10 * wrong < blank.sum(axis=1))))


def find_date_parts(search: Search) -> None:
    """Columns that equal the year, month or another part of a date."""
    numbers, probes = search.numbers, search.cells[:, -32:]
    for date in list(search.dates)[:16]:
        for part, value_of in DATE_PARTS.items():
            values = value_of(probes[date])
            equal, unequal = np.sum([probes == values, np.abs(probes - values) > 0], axis=2)
            for k in np.flatnonzero(equal > 4 * unequal).tolist():
                if k in numbers and k != date and search.can_derive(k, [date]):
                    formula = DatePart(k, (part, date), {k: numbers[k]})
                    try_formula(search, formula, len(numbers) * len(DATE_PARTS) * len(search.dates))


def try_formula(search: Search, formula: Formula, rivals: float) -> bool:
    """Accept the formula if it holds, and would not with its target taken from another row."""
    if np.count_nonzero(formula.broken(few := search.spread_rows, few)) > search.dirty:
        return False
    cells = {k: search.cells[k] for k in formula.variables}
    broken = int(formula.broken(cells, cells).sum())
    if broken > search.dirty:
        return False
    cells[formula.target] = np.roll(cells[formula.target], search.size // 3)
    expected = float(formula.broken(cells, cells).sum())
    enough = 10 * broken <= expected and surprise(expected, broken) >= needed_evidence(rivals)
    return enough and search.accept(formula)
