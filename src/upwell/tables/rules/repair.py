"""Make new rows keep all rules at once, in a fixed number of passes and without dropping any."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from upwell.runtime.types import Floats, Indices, Mask
from upwell.tables.rules.base import Rule, Search
from upwell.tables.rules.formulas import Formula
from upwell.tables.rules.variables import CATEGORY, DATE, Number, Variable

_RETREATS = (0.5, 0.5, 0.5, 0, 0, 0, 0, 0, 0)
"""For each further pass, the share that a blamed cell keeps of its distance from the parent's."""

Rows = dict[int, Floats]


@dataclass(frozen=True, eq=False)
class Step:
    rule: Rule
    variables: set[int]
    target: int | None
    """The variable that is changed to mend the rule, if one is free to be."""
    linked: set[int]
    """All variables that any chain of rules joins to its own."""
    exempt: Mask | None
    """The sample rows on whose new rows the rule is not imposed."""
    lever: int | None
    """A formula's input that is first fitted to the drawn value of the target."""


class _Block(NamedTuple):
    cells: Rows
    parents: Rows
    sample_rows: Indices

    def take(self, rows: Indices, keys: Iterable[int]) -> "_Block":
        cells, parents = ({k: part[k][rows] for k in keys} for part in self[:2])
        return _Block(cells, parents, self.sample_rows[rows])

    def broken(self, step: Step) -> Mask:
        return self.imposed(step, step.rule.broken(self.cells, self.parents))

    def imposed(self, step: Step, rows: Mask) -> Mask:
        return rows if step.exempt is None else rows & ~step.exempt[self.sample_rows]


@dataclass(frozen=True)
class RuleSet:
    """A table's rules, in the order in which they are repaired."""

    descriptions: list[str] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    variables: dict[int, Variable] = field(default_factory=dict)
    real: Rows = field(default_factory=dict)
    """The sample's values."""
    inputs: dict[int, set[int]] = field(default_factory=dict)
    """For each derived variable, all that it follows from."""

    def impose(self, rows: NDArray[np.floating], sample_rows: Indices) -> None:
        """Mend new `rows` of the matrix in place, given their parents' rows in the sample.

        A row that one pass does not mend moves towards its parent, in the cells that are to blame.
        The last resort is the parent's own linked cells, which keep every rule.
        """
        if not self.steps:
            return
        with np.errstate(all="ignore"):
            parents = {k: values[sample_rows] for k, values in self.real.items()}
            drawn = {k: each.read(rows, parents[k]) for k, each in self.variables.items()}
            block = _Block({k: values.copy() for k, values in drawn.items()}, parents, sample_rows)
            for k, variable in self.variables.items():
                if isinstance(variable, Number) and variable.decides:
                    self._put(block, k, drawn[k], np.arange(len(rows)))
            for step in self.steps:
                if isinstance(step.rule, Formula) and step.lever is not None:
                    at = np.flatnonzero(block.imposed(step, np.ones(len(rows), bool)))
                    values = step.rule.solved_for(step.lever, block.cells)
                    self._put(block, step.lever, values[at], at)
            self._mend(block, set(drawn), _RETREATS)
            for k, values in block.cells.items():
                if len(changed := np.flatnonzero(np.abs(values - drawn[k]) > 0)):
                    self.variables[k].write(rows, changed, values[changed])

    def _mend(self, block: _Block, moved: set[int], retreats: Sequence[float]) -> None:
        """Repair the rules of the `moved` variables, and retreat in the rows that still fail."""
        # Cells that are back at their parent's stay there, so that such passes cannot cycle.
        settled = self._repair(block, moved) if len(retreats) >= _RETREATS.count(0) else set()
        unsure = (step for step in self.steps if step not in settled and moved & step.variables)
        broken = [(step, mask) for step in unsure if (mask := block.broken(step)).any()]
        if not broken:
            return
        failed = np.flatnonzero(np.any([mask for _, mask in broken], axis=0))
        part = block.take(failed, self.variables)
        blame: dict[int, Mask] = {}
        for step, mask in broken:
            for culprit, guilty in step.rule.blame(part.cells, part.parents).items():
                for k in (culprit, *self.inputs.get(culprit, ())) if retreats else step.linked:
                    blame[k] = blame.get(k, False) | (mask[failed] & guilty)
        for k, mask in blame.items():
            rows, variable = np.flatnonzero(mask), self.variables[k]
            values = part.parents[k][rows]
            if isinstance(variable, Number):
                share = retreats[0] if retreats and variable.levels is None else 0
                values = (values + share * (part.cells[k][rows] - values)).clip(*variable.ends)
            self._put(part, k, values, rows)
        if retreats:
            self._mend(part, set(blame), retreats[1:])
        else:
            self._repair(part, set(blame))  # for parents that break a declared rule or a bound
        for k, values in part.cells.items():
            block.cells[k][failed] = values

    def _repair(self, block: _Block, moved: set[int]) -> set[Step]:
        """One pass, which adds to `moved`. Returns the steps that are known to hold after it."""
        settled: set[Step] = set()
        for step in self.steps:
            rule, target = step.rule, step.target
            if target is None or not moved & step.variables:
                continue
            # A formula is computed in every row, as its check allows for rounding.
            everywhere = np.ones(len(block.sample_rows), bool)
            where = block.imposed(step, everywhere) if rule.derives else block.broken(step)
            if len(rows := np.flatnonzero(where)):
                part = block.take(rows, step.variables)
                values = rule.repair(target, self.variables[target], part.cells, part.parents)
                self._put(block, target, values, rows)
                moved.add(target)
                settled = {other for other in settled if target not in other.variables}
            else:
                settled.add(step)
        return settled

    def _put(self, block: _Block, k: int, values: Floats, rows: Indices) -> None:
        """Store the nearest valid values, where there are some and the cell is not missing."""
        variable, old = self.variables[k], block.cells[k][rows]
        real = values == block.parents[k][rows]  # which may be off the step, or an uncommon level
        if isinstance(variable, Number):
            real &= values == values.clip(*variable.ends)
        values = np.where(real, values, variable.nearest(values))
        block.cells[k][rows] = np.where(np.isnan(values + old), old, values)


def plan(search: Search, exempt: list[Mask | None]) -> list[Step]:
    """Order the repairs so that a variable is settled before any that depends on it.

    Carried variables come first, then categories, dates and numbers from low to high. A derived
    variable follows its last input. Any other rule changes the last of its free variables.
    """
    variables, inputs = search.variables, search.inputs
    linked: dict[int, set[int]] = {}
    for rule in search.rules:
        group = set(rule.variables).union(*(linked.get(k, ()) for k in rule.variables))
        linked |= dict.fromkeys(group, group)
    used = sorted(linked)

    def precedence(k: int) -> tuple[bool, bool, bool, bool, float]:
        each = variables[k]
        middle = np.nansum(search.cells[k]) / max(np.count_nonzero(~np.isnan(search.cells[k])), 1)
        size = -len(each.labels) if each.role == CATEGORY else middle
        return not each.carried, each.role != CATEGORY, each.role != DATE, each.levels is None, size

    place = {k: at for at, k in enumerate(sorted(used, key=precedence))}
    latest = {k: [place[j] for j in inputs.get(k, [k]) if j not in inputs] for k in used}
    rank: dict[int | None, tuple[int, int]]
    rank = {k: (max(latest[k], default=-1), len(inputs.get(k, ()))) for k in used}
    steps, derived = [], set()
    for rule, spared in zip(search.rules, exempt, strict=True):
        free = [k for k in rule.targets if not variables[k].carried and k not in inputs]
        target = max(free, key=rank.__getitem__, default=None)
        if rule.derives:
            target = rule.targets[0]
            leads = target in inputs and set(rule.variables) <= {target, *inputs[target]}
            target = target if leads and target not in derived else None
            derived.add(target)
        lever = rule.lever(search) if isinstance(rule, Formula) and target is not None else None
        group = linked[rule.variables[0]]
        steps.append(Step(rule, set(rule.variables), target, group, spared, lever))
    last = len(used), 0
    return sorted(steps, key=lambda step: (rank.get(step.target, last), not step.rule.derives))
