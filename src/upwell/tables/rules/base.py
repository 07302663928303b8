"""What every rule provides, and what every search for one shares."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import lgamma, log

import numpy as np

from upwell.runtime.compiler import kernel
from upwell.runtime.types import Floats, Indices, Mask
from upwell.tables.rules.expressions import DAY, Cells, Expression, show
from upwell.tables.rules.variables import DATE, NUMBER, Number, Variable

_FALSE_ALARMS = 0.001
"""For each of the seven searches, the share of tables in which chance may pass for a rule."""
DIRTY_SHARE, FEWEST_REPEATS = 0.02, 30


def needed_evidence(candidates: float) -> float:
    """The -log p that the best of so many candidates must reach, by Bonferroni's correction."""
    return log(max(candidates, 1) / _FALSE_ALARMS)


@kernel()
def surprise(expected: float, seen: int) -> float:
    """-log p, at least, of so few exceptions where chance expects a Poisson count of more."""
    if seen >= expected:
        return 0.0
    return expected - seen * log(expected) + lgamma(seen + 1) + log(1 - seen / expected)


@kernel()
def _find_levels(levels: Floats, values: Floats, codes: Indices) -> None:
    size = len(levels)
    for i, value in enumerate(values):
        # Most levels count up in ones, which spares the binary search.
        at = int(value - levels[0]) if levels[0] <= value < levels[0] + size else 0
        if at >= size or levels[at] != value:
            at, span = 0, size
            while span > 1:
                at += span // 2 * (levels[at + span // 2] <= value)
                span -= span // 2
        codes[i] = at if levels[at] == value else size


def codes_of(levels: Floats, values: Floats) -> Indices:
    """Each value's place among the levels, or their number if it is missing or not among them."""
    codes = np.empty(len(values), np.intp)
    _find_levels(levels, np.ascontiguousarray(values), codes)
    return codes


def fold(excess: Floats, room: Floats) -> Floats:
    """How far inside a limit to put a value that is `excess` beyond it: as far, given `room`."""
    return np.where(room > 0, excess % room, 0)


class Rule:
    """Something that holds in a row. It is kept wherever a cell that it names is missing."""

    variables: Sequence[int]
    targets: Sequence[int]
    """The variables that `repair` can change."""
    derives = False
    """Whether the other variables decide the one that is repaired."""

    def broken(self, cells: Cells, parents: Cells) -> Mask:
        raise NotImplementedError

    def repair(self, target: int, variable: Variable, cells: Cells, parents: Cells) -> Floats:
        """Values of `target` that should mend each row. They are rounded and checked later."""
        return parents[target]

    def blame(self, cells: Cells, parents: Cells) -> dict[int, Mask]:
        """For each variable, the rows in which it should near its parent's if the rule fails."""
        return dict.fromkeys(self.variables, np.ones(len(cells[self.variables[0]]), bool))

    def describe(self, variables: Sequence[Variable]) -> str:
        raise NotImplementedError


def words(expression: Expression, variables: Sequence[Variable]) -> str:
    return show(expression, lambda k: variables[k].name)


@dataclass
class Search:
    """A sample's variables, and the rules that have been accepted so far."""

    variables: list[Variable]
    cells: Floats
    """The evidence: each variable's values in the real rows that are no copies."""
    classes: Indices
    growing: dict[int, Hashable]
    """The label of each class that gets new rows, by its number in `classes`."""
    table_rows: int
    rules: list[Rule] = field(default_factory=list)
    inputs: dict[int, set[int]] = field(default_factory=dict)
    """For each derived variable, all that it follows from."""

    @property
    def size(self) -> int:
        return len(self.classes)

    @property
    def dirty(self) -> int:
        """How many rows may break a rule."""
        return int(DIRTY_SHARE * self.size)

    @cached_property
    def parents(self) -> Mask:
        """The rows of the growing classes. They are never taken for dirty ones."""
        return np.isin(self.classes, list(self.growing))

    @cached_property
    def numbers(self) -> dict[int, Number]:
        """The variables that hold measurements or times."""
        return {
            k: each
            for k, each in enumerate(self.variables)
            if isinstance(each, Number) and each.low < each.high
            if not (each.carried and each.role == NUMBER)
        }

    @property
    def measurements(self) -> list[int]:
        """The numbers with more than two values."""
        return [k for k, n in self.numbers.items() if n.levels is None or len(n.levels) > 2]

    @cached_property
    def dates(self) -> dict[int, Number]:
        return {k: each for k, each in self.numbers.items() if each.role == DATE}

    def operand(self, k: int) -> Expression:
        """A variable to compare or subtract. Clocks in zones jump, so their instants are used."""
        number = self.numbers[k]
        return ("utc", k, number.clock.zone) if number.clock.zone and number.step < DAY else k

    def exempt_classes(self, broken: Mask) -> list[int]:
        """The growing classes that break a rule too often for dirt. That may be their signal."""
        return [code for code in self.growing if broken[self.classes == code].mean() > DIRTY_SHARE]

    def derivations(self) -> list[set[int]]:
        """The variables of each formula and lookup."""
        return [set(rule.variables) for rule in self.rules if rule.derives]

    def can_derive(self, target: int, sources: Sequence[int]) -> bool:
        circular = any(target in self.inputs.get(k, ()) for k in sources)
        return not (circular or target in self.inputs or self.variables[target].carried)

    def accept(self, rule: Rule) -> bool:
        """Add the rule, unless many rows break it, or each growing class does."""
        broken = rule.broken(self.cells, self.cells)
        if (count := broken.sum()) and (
            count > self.dirty or len(self.exempt_classes(broken)) == len(self.growing)
        ):
            return False
        self.add(rule)
        return True

    def add(self, rule: Rule) -> None:
        self.rules.append(rule)
        if rule.derives:
            target = rule.targets[0]
            sources = [k for k in rule.variables if k != target]
            if self.can_derive(target, sources):
                upstream = set(sources).union(*(self.inputs.get(k, ()) for k in sources))
                for inputs in self.inputs.values():
                    inputs |= upstream if target in inputs else set()
                self.inputs[target] = upstream
