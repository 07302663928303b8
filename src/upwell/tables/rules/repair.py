"""Make new rows keep all rules at once, without dropping any."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from upwell.runtime.types import Floats, Indices, Mask
from upwell.tables.rules import sweep
from upwell.tables.rules.access import Access
from upwell.tables.rules.base import Rule, Search
from upwell.tables.rules.declared import Condition
from upwell.tables.rules.expressions import Lines
from upwell.tables.rules.formulas import Formula
from upwell.tables.rules.limits import Limit
from upwell.tables.rules.sweep import OTHER, Block
from upwell.tables.rules.ties import Tie, find_ties
from upwell.tables.rules.variables import CATEGORY, DATE, Number

_HALVINGS, _LAST_PASSES = 2, 4


class RuleSet:
    """A table's rules, `listed` as the user sees them, and as `steps` in the order of repair."""

    def __init__(
        self,
        listed: Sequence[str | Rule] = (),
        search: Search | None = None,
        copied: Mask | None = None,
    ) -> None:
        """The `copied` rows of the sample keep the rules only with their own values."""
        self.listed, self.copied = listed, copied
        self.steps: list[tuple[Rule, int]] = []
        if search is None or not search.rules:
            return
        used = sorted({k for rule in search.rules for k in rule.variables})
        self.steps, self.inputs = _in_order(search, used), search.inputs
        self.variables = {k: search.variables[k] for k in used}
        self.places = {k: at for at, k in enumerate(used)}
        self.others = [r for r, (rule, _) in enumerate(self.steps) if not isinstance(rule, Limit)]
        self.limits = self._as_arrays(search.size)
        choices = [each.choices for each in self.variables.values()]
        self.sizes = np.array([[len(each)] for each in choices])
        self.choices = {at: each for at, each in enumerate(choices) if len(each)}
        self.real, self.ties = search.cells[used], list(find_ties(search))
        self.derived = [r for r in self.others if _derives(*self.steps[r])]
        for formula in (rule for rule, _ in self.steps if isinstance(rule, Formula)):
            formula.study(search)
        for values, each in zip(self.real, self.variables.values(), strict=True):
            if isinstance(each, Number) and not each.carried:
                values.clip(*each.valid[:2], out=values)  # The user's bounds may exclude a parent.
        self.access = Access.of(list(self.variables.values()), self.real)

    def _as_arrays(self, size: int) -> sweep.Limits:
        tables = [each.choices for each in self.variables.values()]
        tables += [np.ravel(r.table if isinstance(r, Limit) else []) for r, _ in self.steps]
        starts = np.cumsum([0, *map(len, tables)]).tolist()
        valid = [(*v.valid, *starts[at : at + 2]) for at, v in enumerate(self.variables.values())]
        rules, exempt = [], np.zeros((len(self.steps), size), bool)
        first: dict[int, int] = {}
        for r, (rule, target) in enumerate(self.steps):
            kind, shape = (rule.kind, rule.table.shape) if isinstance(rule, Limit) else (OTHER, ())
            a, b = self.places[rule.variables[0]], self.places[rule.variables[-1]]
            k, start = self.places.get(target, -1), starts[len(valid) + r]
            since = -1 if target in self.inputs else first.setdefault(k, r)
            rules.append((kind, a, b, start, sum(shape[1:]), k, since))
            exempt[r] = rule.exempt is not None and rule.exempt
        records = np.array(rules, sweep.RULE), np.array(valid, sweep.VALID)
        return sweep.Limits(*records, np.concatenate(tables), exempt)

    @property
    def descriptions(self) -> list[str]:
        return [
            r if isinstance(r, str) else r.describe(self.variables) + r.note for r in self.listed
        ]

    @np.errstate(all="ignore")
    def impose(self, rows: NDArray[np.floating], sample_rows: Indices) -> None:
        """Mend new `rows` of the matrix in place, given their parents' rows in the sample."""
        if not self.steps:
            return
        parents = self.real.take(sample_rows, axis=1)
        drawn = self.access.read(rows, parents)
        codes, nowhere = np.zeros(drawn.shape, np.intp), np.zeros(drawn.shape, bool)
        block = Block(drawn.copy(), codes, parents, sample_rows, nowhere.copy(), sample_rows.copy())
        for at, choices in self.choices.items():
            sweep.fill_codes(choices, drawn[at], codes[at])
        for tie in self.ties:
            self._move_together(block, tie)
        # A number that decides another keeps to its seen values.
        if (unseen := codes == np.where(self.sizes, self.sizes, -1)).any():
            sweep.store(self.limits, block, unseen, block.cells.copy(), 0)
        for r in reversed(self.derived):
            self._reconcile(block, r, ~self.limits.exempt[r, sample_rows], wholly=False)
        self._mend(block, nowhere, 0)
        if self.copied is not None and len(copies := np.flatnonzero(self.copied[sample_rows])):
            block.cells[:, copies] = parents[:, copies]
        self.access.write(rows, block.cells, (block.cells > drawn) | (block.cells < drawn))

    def _move_together(self, block: Block, tie: Tie) -> None:
        """Give each row the nearest real combination that suits its other cells."""
        waiting = ~tie.exempt[block.sample_rows]
        for values in tie.nearest(self._named(block.cells)):
            for k, own in zip(tie.variables, values, strict=True):
                self._store(block, k, own, waiting)
            sweep.sweep(self.limits, block, 0, len(self.steps), sweep.BLAME_BOTH)
            waiting &= block.blame[[self.places[k] for k in tie.variables]].any(axis=0)
            block.blame[:] = False

    def _mend(self, block: Block, at_parents: Mask, depth: int) -> None:
        """Repair the rows. In those that still fail, the cells to blame near the parent's.

        They go half way at first, and then all the way and for good, so that the passes must end.
        """
        early = depth < _HALVINGS
        if depth > _HALVINGS:
            self._compute(block)
        else:
            self._repair(block, sweep.MOVE if depth else sweep.EXCHANGE)
        mode = sweep.BLAME if early else sweep.BLAME_BOTH
        sweep.sweep(self.limits, block, 0, len(self.steps), mode)
        cells, parents = self._named(block.cells), self._named(block.parents)
        for r in self.others:
            rule, exempt = self.steps[r][0], self.limits.exempt[r, block.sample_rows]
            broken = rule.broken(cells, parents) & ~exempt
            block.blame[[self.places[k] for k in rule.variables]] |= broken
        if not len(failed := np.flatnonzero(block.blame.any(axis=0))):
            return
        part = Block._make(each.take(failed, axis=-1) for each in block)
        for k, inputs in self.inputs.items():
            part.blame[[self.places[j] for j in inputs]] |= part.blame[self.places[k]]
        if (part.blame > (at_parents := at_parents.take(failed, axis=1))).any():
            share = np.where(early & (self.sizes == 0), 0.5, 0)
            nearer = part.parents + share * (part.cells - part.parents)
            sweep.store(self.limits, part, part.blame, nearer, 0)
            at_parents |= part.blame & (not early)
            self._mend(part._replace(blame=np.zeros_like(at_parents)), at_parents, depth + 1)
        else:
            for _ in range(_LAST_PASSES):  # for parents that break a declared rule
                self._repair(part, sweep.MOVE)
        block.cells[:, failed] = part.cells

    def _repair(self, block: Block, mode: int) -> None:
        """One pass. The limits between two other rules are mended in one sweep."""
        cells, computed = self._named(block.cells), {}
        for before, r in pairwise([-1, *self.others, len(self.steps)]):
            sweep.sweep(self.limits, block, before + 1, r, mode)
            if r < len(self.steps) and (target := self.steps[r][1]) >= 0:
                self._apply(block, r)
                computed[r] = cells[target].copy()
        # Where a limit has moved a computed cell, its inputs follow.
        stale = False
        for r in reversed(self.derived):
            if (moved := np.abs(cells[self.steps[r][1]] - computed[r]) > 0).any():
                self._reconcile(block, r, moved, wholly=True)
                stale = True
        if stale:
            self._compute(block)

    def _compute(self, block: Block) -> None:
        for r in self.derived:
            self._apply(block, r)

    def _apply(self, block: Block, r: int) -> None:
        """A formula is computed in every row, as its check allows for rounding."""
        cells, parents = self._named(block.cells), self._named(block.parents)
        (rule, target), where = self.steps[r], ~self.limits.exempt[r, block.sample_rows]
        if (where := where & (_derives(rule, target) or rule.broken(cells, parents))).any():
            values = rule.repair(target, self.variables[target], cells, parents)
            self._store(block, target, values, where)

    def _reconcile(self, block: Block, r: int, where: Mask, wholly: bool) -> None:
        for k, values in self.steps[r][0].reconcile(self._named(block.cells), wholly):
            self._store(block, k, values, where)

    def _store(self, block: Block, k: int, values: Floats, where: Mask) -> None:
        where = where & (values != block.cells[at := self.places[k]])
        sweep.store(self.limits, block, where[None], np.array([values], float), at)

    def _named(self, cells: Floats) -> Lines:
        return Lines(cells, self.places)


def _derives(rule: Rule, target: int) -> bool:
    return rule.derives and target == rule.variables[0]


def _in_order(search: Search, used: list[int]) -> list[tuple[Rule, int]]:
    """Each rule with the variable that is changed to mend it, or -1 if none is free to be.

    Carried variables are settled first, then categories, dates and numbers from low to high. A
    derived variable follows its last input. Any other rule changes the last of its free variables.
    """
    variables, inputs = search.variables, search.inputs

    def precedence(k: int) -> tuple[bool, bool, bool, bool, float]:
        each, values = variables[k], search.cells[k][~np.isnan(search.cells[k])]
        size = -len(each.labels) if each.role == CATEGORY else values.sum() / max(len(values), 1)
        return not each.carried, each.role != CATEGORY, each.role != DATE, each.levels is None, size

    place = {k: at for at, k in enumerate(sorted(used, key=precedence))}
    latest = {k: [place[j] for j in inputs.get(k, [k]) if j not in inputs] for k in used}
    rank = {k: (max(latest[k], default=-1), len(inputs.get(k, ())), k) for k in used}
    rank[-1] = len(used), 0, 0
    computed = {k for rule in search.rules if isinstance(rule, Formula) for k in rule.targets}
    steps, settled = [], {k for k in used if variables[k].carried} | (inputs.keys() - computed)
    for rule in search.rules:
        free = [k for k in rule.targets if k not in settled or _derives(rule, k)]
        if rule.derives:  # A key gives way only to a follower that is settled before it.
            free = [k for k in free if rank[k] >= rank[rule.variables[0]]]
        steps.append((rule, max(free, key=rank.__getitem__, default=-1)))
    # A variable is computed first, and what the user declared has the last word on it.
    stage = {Limit: 2, Condition: 3}
    return sorted(steps, key=lambda s: (rank[s[1]], stage.get(type(s[0]), not _derives(*s))))
