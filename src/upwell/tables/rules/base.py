"""What every rule provides, and what every search for one shares."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import lgamma, log

import numpy as np

from upwell.runtime.compiler import kernel
from upwell.runtime.types import Floats, Indices, Mask
from upwell.tables.rules.expressions import DAY, Cells, Expression
from upwell.tables.rules.variables import DATE, NUMBER, Number, Variable

_FALSE_ALARMS = 0.001
"""For each of the seven searches, the share of tables in which chance may pass for a rule."""
_FALSE_SHARE, _FEWEST_BREACHES = 0.1, 6
DIRTY_SHARE = 0.02
WIDEST = 256
"""Of a wider matrix, only so many columns at its ends are searched for rules across columns."""


def needed_evidence(candidates: float) -> float:
    """The -log p that the best of so many candidates must reach, by Bonferroni's correction."""
    return log(max(candidates, 1) / _FALSE_ALARMS)


@kernel()
def surprise(expected: float, seen: int) -> float:
    """-log p, at least, of so few exceptions where chance expects a Poisson count of more."""
    if seen >= expected:
        return 0.0
    return expected - seen * log(expected) + lgamma(seen + 1) + log(1 - seen / expected)


class Rule:
    """Something that holds in a row. It is kept wherever a cell that it names is missing."""

    variables: Sequence[int]
    targets: Sequence[int]
    """The variables that a repair can change. A rule that derives one changes only the first."""
    derives = False
    """Whether the other variables decide the first."""
    premise: Expression | None = None
    """The test that a row must pass for the rule to apply."""
    exempt: Mask | None = None
    """The rows of the sample on whose new rows it is not imposed."""
    text = note = ""

    def broken(self, cells: Cells, parents: Cells) -> Mask:
        raise NotImplementedError

    def repair(self, target: int, variable: Variable, cells: Cells, parents: Cells) -> Floats:
        """Values of `target` that should mend each row. They are rounded and checked later."""
        return parents[target]

    def reconcile(self, cells: Cells, wholly: bool) -> Iterator[tuple[int, Floats]]:
        """Move inputs towards the value of what they decide: a drawn one, lest its signal be lost,
        or `wholly` to one that a limit has set."""
        return iter(())

    def describe(self, variables: Mapping[int, Variable]) -> str:
        return self.text


@dataclass
class Search:
    """A sample's variables, and the rules that have been accepted so far."""

    variables: list[Variable]
    cells: Floats
    """The evidence: each variable's values in the sample, or in its rows that are no copies."""
    twins: Indices
    """For each row of the sample, the row of the evidence that equals it."""
    classes: Indices
    growing: dict[int, Hashable]
    """The label of each class that gets new rows, by its number in `classes`."""
    table_rows: int
    rules: list[Rule] = field(default_factory=list)
    inputs: dict[int, set[int]] = field(default_factory=dict)
    """For each derived variable, all that it follows from."""

    def __post_init__(self) -> None:
        self.size = len(self.classes)
        self.dirty = int(DIRTY_SHARE * self.size)  # how many rows may break a rule
        self.share = len(self.twins) / self.table_rows
        self.fewest = _FEWEST_BREACHES * self.share  # what chance must give, lest a rule be idle
        grows = np.bincount([*self.growing], minlength=self.classes.max() + 1) > 0
        self.parents = grows[self.classes]  # never taken for dirty rows
        self.numbers = {
            k: each
            for k, each in enumerate(self.variables)
            if isinstance(each, Number) and each.low < each.high
            if not (each.carried and each.role == NUMBER)
        }
        self.dates = {k: each for k, each in self.numbers.items() if each.role == DATE}
        self.measurements = [k for k, each in self.numbers.items() if len(each.choices) != 2]

    @property
    def spread_rows(self) -> Floats:
        """A few rows from all over the evidence, on which most guesses already fail."""
        return self.cells[:, :: max(self.size // (4 * self.dirty + 32), 1)]

    def threshold(self, evidence: Floats, candidates: float) -> float:
        """The -log p that a limit must reach. A table's first rule must be certain. Of further
        ones a share may be false, as for Benjamini and Hochberg, which grows with their number."""
        needed = needed_evidence(candidates)
        best = -np.sort(-evidence[evidence >= self.fewest])
        if not len(best) or not (self.rules or best[0] >= needed):
            return needed
        counts = np.arange(1, len(best) + 1)
        false = counts * np.minimum(_FALSE_ALARMS * counts**2, _FALSE_SHARE)
        return float(best[best >= np.log(candidates / false)].min(initial=needed))

    def operand(self, k: int) -> Expression:
        """A variable to compare or subtract. Clocks in zones jump, so their instants are used."""
        number = self.numbers[k]
        return ("utc", k, number.clock.zone) if number.clock.zone and number.step < DAY else k

    def derivations(self) -> list[set[int]]:
        """The variables of each formula and lookup."""
        return [set(rule.variables) for rule in self.rules if rule.derives and not rule.premise]

    def can_derive(self, target: int, sources: Sequence[int], again: bool = False) -> bool:
        """Formulas under premises may derive one target `again`, each in its own rows."""
        circular = any(target in self.inputs.get(k, ()) for k in sources)
        taken = target in self.inputs and not again
        return not (circular or taken or self.variables[target].carried)

    def derivable(self, terms: Sequence[int]) -> list[int]:
        """Those of an equation's terms that could be computed from the others."""
        return [k for k in terms if self.can_derive(k, [j for j in terms if j != k])]

    def accept(self, rule: Rule) -> bool:
        """Add the rule, unless many rows break it. A class that often does so is spared it."""
        broken = rule.broken(self.cells, self.cells)
        if count := np.count_nonzero(broken):
            often = np.bincount(self.classes, broken) > DIRTY_SHARE * np.bincount(self.classes)
            spared = [code for code in self.growing if often[code]]
            if count > self.dirty or len(spared) == len(self.growing):
                return False
            rule.exempt = (broken | np.isin(self.classes, spared))[self.twins]
            labels = " and ".join(repr(self.growing[code]) for code in spared)
            rule.note = f" (not in class {labels})" * bool(spared)
        self.add(rule)
        return True

    def add(self, rule: Rule) -> None:
        self.rules.append(rule)
        target, *sources = rule.variables
        if rule.derives and self.can_derive(target, sources, again=bool(rule.premise)):
            upstream = set(sources).union(*(self.inputs.get(k, ()) for k in rule.variables))
            for inputs in self.inputs.values():
                inputs |= upstream if target in inputs else set()
            self.inputs[target], rule.targets = upstream, (target,)
        elif rule.derives:
            rule.targets = [k for k in rule.targets if k != target]
