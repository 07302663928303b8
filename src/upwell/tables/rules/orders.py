"""One column that never passes another: low <= high, start <= end."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from upwell.runtime.compiler import kernel
from upwell.runtime.types import Floats, Indices, Mask
from upwell.tables.rules.base import Rule, Search, needed_evidence, surprise, words
from upwell.tables.rules.expressions import Cells, Expression, evaluate, solve, variables_in
from upwell.tables.rules.variables import DATE, DURATION, NUMBER, Number, Variable

_MOST_TRIED, _SHUFFLES = 1000, 8


@dataclass
class Order(Rule):
    low: Expression
    high: Expression
    gaps: tuple[float, float]
    """The range of high - low, so that a stay of days does not become one of years."""
    strict: bool

    @property
    def variables(self) -> Sequence[int]:
        return *variables_in(self.low), *variables_in(self.high)

    @property
    def targets(self) -> Sequence[int]:
        return [k for k in self.variables if solve(self.low, self.high, k) is not None]

    def broken(self, cells: Cells, parents: Cells) -> Mask:
        gap = evaluate(("-", self.high, self.low), cells)
        return (gap < self.gaps[0]) | (gap > self.gaps[1])

    def repair(self, target: int, variable: Variable, cells: Cells, parents: Cells) -> Floats:
        """Reflect the gap, up to the parent's, so that rows do not pile up where it is 0."""
        gap, usual = (evaluate(("-", self.high, self.low), each) for each in (cells, parents))
        gap = np.fmin(usual, self.gaps[0] + np.abs(self.gaps[0] - gap))
        solved = solve(("+", self.low, gap), self.high, target)
        if solved is None or not isinstance(variable, Number):
            return parents[target]
        # A parent's cell at its column's end, such as assets of 0, is not given up to the other.
        return np.where(
            np.isin(parents[target], variable.ends), cells[target], evaluate(solved, cells)
        )

    def describe(self, variables: Sequence[Variable]) -> str:
        low, high = words(self.low, variables), words(self.high, variables)
        unless = isinstance(self.high, tuple) and self.high[0] == "nonzero"
        return f"{low} {'<' if self.strict else '<='} {high}" + f", unless {high} is 0" * unless


def find_orders(search: Search) -> None:
    """An order counts if the columns, paired at random, would have broken it many times."""
    cells = search.cells
    numbers = {k: n for k, n in search.numbers.items() if n.levels is None or len(n.levels) > 2}
    operands = [search.operand(k) for k in numbers]
    roles = [each.role for each in numbers.values()]
    if years := [
        k for k, each in numbers.items() if each.role == NUMBER and 1900 < each.high < 2200
    ]:
        operands += [("year", k) for k in search.dates if k in numbers]
    zeros = [k for k, each in numbers.items() if each.low == 0 and each.role == NUMBER]
    first_nonzero = len(operands)
    operands += [("nonzero", k) for k in zeros if np.mean(cells[k, :256] == 0) > 0.1]
    roles += [NUMBER] * (len(operands) - len(roles))
    if len(operands) < 2:
        return
    values = search.rows
    if operands != list(range(len(cells))):
        values = np.column_stack([evaluate(operand, cells) for operand in operands])
    kinds = np.array([(NUMBER, DATE, DURATION).index(role) for role in roles])
    if not len(found := _likely_pairs(values, kinds, first_nonzero, search.dirty)):
        return
    evidence = _evidence(np.ascontiguousarray(values.T), found, search.dirty)
    if not len(found := found[evidence >= needed_evidence(len(kinds) ** 2)]):
        return
    # Near pairs come first, so that those which follow from them can be passed over.
    gaps_in = np.isnan(values).sum(axis=0)
    means = np.nansum(values, axis=0) / (len(values) - gaps_in)
    found = found[
        np.lexsort((means[found[:, 1]] - means[found[:, 0]], found[:, 1] >= first_nonzero))
    ]
    implied = np.eye(len(cells), dtype=bool)
    for a, b in found.tolist():
        low, high = (next(variables_in(operands[side])) for side in (a, b))
        by_year = [k for k, side in ((low, a), (high, b)) if k in search.dates and not kinds[side]]
        if implied[low, high] or (by_year and not {low, high} & set(years)):
            continue
        if any(rule.derives and {low, high} == set(rule.variables) for rule in search.rules):
            continue
        gap = values[:, b] - values[:, a]
        slack = 0 if by_year else 1e-3 * min(numbers[low].step, numbers[high].step)
        gap = gap[gap >= -slack]
        strict = bool(gap.min() > slack)
        gaps = (gap.min() if strict else 0) - slack, gap.max() + slack
        if search.accept(Order(operands[a], operands[b], gaps, strict)):
            below = np.eye(1, len(cells), low, bool)[0] if gaps_in[a] else implied[:, low]
            above = np.eye(1, len(cells), high, bool)[0] if gaps_in[b] else implied[high]
            implied |= below[:, None] & above


def _likely_pairs(values: Floats, kinds: Indices, first_nonzero: int, dirty: int) -> Indices:
    """The pairs (low, high) that a few rows do not rule out. Neighbouring columns come first."""
    last = values[-24:]
    early = (last[:, :first_nonzero, None] > last[:, None]).view(np.uint8).sum(0, np.uint8)
    low, high = np.divmod(np.flatnonzero(early <= 4), len(kinds))
    pairs = np.column_stack([low, high])[(low != high) & (kinds[low] == kinds[high])]
    low, high = pairs.T
    pairs = pairs[np.lexsort((low > high, np.minimum(low, high), abs(low - high)))[:_MOST_TRIED]]
    more = values[: 3 * dirty + 12]
    return pairs[(more.take(pairs[:, 0], 1) > more.take(pairs[:, 1], 1)).sum(axis=0) <= dirty]


@kernel()
def _evidence(columns: Floats, pairs: Indices, dirty: int) -> Floats:
    """For each pair (low, high), -log p of so few rows that break the order, or 0 if many do."""
    rows, evidence = columns.shape[1], np.zeros(len(pairs))
    for at in range(len(pairs)):
        low, high = columns[pairs[at, 0]], columns[pairs[at, 1]]
        broken, both = _crossings(low, high)
        if broken > min(dirty, 1 + both // 25):
            continue
        crossed = paired = 0
        for shuffle in range(1, _SHUFFLES + 1):
            shift = shuffle * rows // (_SHUFFLES + 3)
            first = _crossings(low[shift:], high[: rows - shift])
            second = _crossings(low[:shift], high[rows - shift :])
            crossed, paired = crossed + first[0] + second[0], paired + first[1] + second[1]
        expected = both * crossed / max(paired, 1)
        # Dirt is rare beside what chance gives. A mere correlation leaves more.
        if 20 * broken <= expected:
            evidence[at] = surprise(expected, broken)
    return evidence


@kernel()
def _crossings(low: Floats, high: Floats) -> tuple[int, int]:
    """How many rows break the order, and how many have both cells."""
    crossed = paired = 0
    for i in range(len(low)):
        crossed += low[i] > high[i]
        paired += (low[i] == low[i]) & (high[i] == high[i])
    return crossed, paired
