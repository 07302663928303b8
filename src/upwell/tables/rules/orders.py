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

    def __post_init__(self) -> None:
        self.variables = *variables_in(self.low), *variables_in(self.high)
        self.targets = [k for k in self.variables if solve(self.low, self.high, k) is not None]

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
        at_end = np.isin(parents[target], variable.ends)
        return np.where(at_end, cells[target], evaluate(solved, cells))

    def describe(self, variables: Sequence[Variable]) -> str:
        low, high = words(self.low, variables), words(self.high, variables)
        unless = isinstance(self.high, tuple) and self.high[0] == "nonzero"
        return f"{low} {'<' if self.strict else '<='} {high}" + f", unless {high} is 0" * unless


def find_orders(search: Search) -> None:
    """An order counts if the columns, paired at random, would have broken it many times."""
    cells, numbers = search.cells, {k: search.numbers[k] for k in search.measurements}
    operands = [search.operand(k) for k in numbers]
    roles = [each.role for each in numbers.values()]
    if years := [k for k, n in numbers.items() if n.role == NUMBER and 1900 < n.high < 2200]:
        operands += [("year", k) for k in search.dates if k in numbers]
    zeros = [k for k, each in numbers.items() if each.low == 0 and each.role == NUMBER]
    first_nonzero, top = len(operands), cells[:, :256]
    operands += [
        ("nonzero", k) for k in zeros if np.count_nonzero(top[k] == 0) > 0.1 * top.shape[1]
    ]
    roles += [NUMBER] * (len(operands) - len(roles))
    if len(operands) < 2:
        return
    values = cells
    if operands != list(range(len(cells))):
        values = np.array([evaluate(operand, cells) for operand in operands])
    kinds = np.array([(NUMBER, DATE, DURATION).index(role) for role in roles])
    if not len(found := _likely_pairs(values, kinds, first_nonzero, search.dirty)):
        return
    _weigh_orders(values, found, search.dirty, evidence := np.zeros(len(found)))
    if not len(found := found[evidence >= needed_evidence(len(kinds) ** 2)]):
        return
    # Near pairs come first, so that those which follow from them can be passed over.
    gaps_in = np.isnan(values).sum(axis=1)
    means = np.nansum(values, axis=1) / (search.size - gaps_in)
    distances, derivations = means[found[:, 1]] - means[found[:, 0]], search.derivations()
    found = found[np.lexsort((distances, found[:, 1] >= first_nonzero))]
    implied = np.eye(len(cells), dtype=bool)
    for a, b in found.tolist():
        low, high = (next(variables_in(operands[side])) for side in (a, b))
        by_year = [k for k, side in ((low, a), (high, b)) if k in search.dates and not kinds[side]]
        known = implied[low, high] or {low, high} in derivations
        if known or (by_year and not {low, high} & set(years)):
            continue
        gap = values[b] - values[a]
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
    last = values[:, -24:].T.copy()
    early = (last[:, :first_nonzero, None] > last[:, None]).view(np.uint8).sum(0, np.uint8)
    low, high = np.nonzero((early <= 4) & (kinds[:first_nonzero, None] == kinds))
    rank = (abs(low - high) * len(kinds) + np.minimum(low, high)) * 2 + (low > high)
    pairs = np.column_stack([low, high])[rank.argsort()[np.count_nonzero(low == high) :]]
    pairs, more = pairs[:_MOST_TRIED], values[:, : 3 * dirty + 12]
    return pairs[(more[pairs[:, 0]] > more[pairs[:, 1]]).sum(axis=1) <= dirty]


@kernel()
def _weigh_orders(columns: Floats, pairs: Indices, dirty: int, evidence: Floats) -> None:
    """For each pair (low, high), -log p of so few rows that break the order, unless many do."""
    rows = columns.shape[1]
    for at in range(len(pairs)):
        low, high = columns[pairs[at, 0]], columns[pairs[at, 1]]
        broken, both = _crossings(low, high)
        if broken > dirty or broken > 1 + both // 25:
            continue
        crossed = paired = 0
        for shuffle in range(1, _SHUFFLES + 1):
            shift = shuffle * rows // (_SHUFFLES + 3)
            first = _crossings(low[shift:], high[: rows - shift])
            second = _crossings(low[:shift], high[rows - shift :])
            crossed, paired = crossed + first[0] + second[0], paired + first[1] + second[1]
        expected = both * crossed / paired if paired else 0.0
        # Dirt is rare beside what chance gives. A mere correlation leaves more.
        if 20 * broken <= expected:
            evidence[at] = surprise(expected, broken)


@kernel()
def _crossings(low: Floats, high: Floats) -> tuple[int, int]:
    """How many rows break the order, and how many have both cells."""
    crossed = paired = 0
    for i in range(len(low)):
        crossed += low[i] > high[i]
        paired += (low[i] == low[i]) & (high[i] == high[i])
    return crossed, paired
