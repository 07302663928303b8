"""One column that decides another, as a postcode does a town."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import log

import numpy as np

from upwell.runtime.types import Floats, Indices, Mask
from upwell.tables.rules.base import Rule, Search, needed_evidence
from upwell.tables.rules.expressions import DATE_PARTS, Cells, Expression, evaluate, variables_in
from upwell.tables.rules.screen import likely_lookups
from upwell.tables.rules.sweep import codes_of
from upwell.tables.rules.variables import CATEGORY, GAPS, Number, Variable, words

_MOST_DECIDERS, _MOST_DECIDED, _PROBED_PAIRS, _FEWEST_REPEATS = 128, 256, 96, 30


@dataclass
class Lookup(Rule):
    """One column, or a part of a date, decides another column."""

    by: Expression
    levels: Floats
    follower: int
    values: Floats
    """For each level and then for any other, the follower's value or NaN."""
    scale: Floats | None = None
    """If it gives a category's levels a score: the real rows' levels and scores, in that order."""
    derives: bool = True
    """If not, the key is free to take new values, which decide nothing."""

    def __post_init__(self) -> None:
        self.variables = self.follower, *variables_in(self.by)
        self.targets = self.variables if self.derives else ()

    def broken(self, cells: Cells, parents: Cells) -> Mask:
        by, follower = evaluate(self.by, cells), cells[self.follower]
        usual = self.values[codes_of(self.levels, by)]
        return (usual != follower) & ~np.isnan((by if self.derives else usual) + follower)

    def repair(self, target: int, variable: Variable, cells: Cells, parents: Cells) -> Floats:
        """Where another rule has decided the follower, the key goes back to the parent's."""
        if target != self.follower:
            return parents[target]
        return self.values[codes_of(self.levels, evaluate(self.by, cells))]

    def reconcile(self, cells: Cells, wholly: bool) -> Iterator[tuple[int, Floats]]:
        """Where a level's score is far from the drawn one, take a nearer real row's level."""
        if self.scale is not None:
            by, drawn, (levels, scores) = self.variables[1], cells[self.follower], self.scale
            reach = np.nanstd(scores) / 2
            first, stop = (scores.searchsorted(drawn + side) for side in (-reach, reach))
            # Multiples of the golden ratio spread the choices evenly.
            chosen = first + (stop - first) * (np.arange(len(drawn)) * 0.618034 % 1)
            level = levels.take(chosen.astype(int), mode="clip")
            far = np.abs(self.values[codes_of(self.levels, cells[by])] - drawn) > reach
            yield by, np.where(far & (first < stop), level, cells[by])

    def describe(self, variables: Mapping[int, Variable]) -> str:
        by, follower = words(self.by, variables), variables[self.follower]
        if isinstance(self.by, int) and variables[self.by].role == GAPS:
            by = f"whether {by} is missing"
        gaps = follower.role == GAPS
        return f"{by} decides {f'whether {follower.name} is missing' if gaps else follower.name}"


def find_lookups(search: Search, among_levels: bool) -> None:
    """Deciders are categories, ids and few-valued columns, or else dates' parts and numbers."""
    variables, cells = search.variables, search.cells
    coded = [k for k, each in enumerate(variables) if each.levels is not None or each.carried]
    coded.sort(key=lambda k: variables[k].role != CATEGORY)  # lest a wide table crowd them out
    # Ids and categories lead. Of the others the coarsest does, and finer ones follow from it.
    rank = [(not v.carried and len(v.choices), v.role != CATEGORY) for v in variables]
    deciders: list[Expression] = [*sorted(coded[:_MOST_DECIDERS], key=rank.__getitem__)]
    if not among_levels:
        deciders = [(part, k) for k in list(search.dates)[:8] for part in DATE_PARTS]
        deciders += [k for k in search.numbers if k not in coded]
    if not (deciders := deciders[:_MOST_DECIDERS]):
        return
    keys = np.array([evaluate(by, cells) for by in deciders])
    likely = np.argwhere(likely_lookups(keys, cells, _PROBED_PAIRS)).tolist()
    pairs = [(at, k) for at, k in likely if k not in variables_in(deciders[at])]
    for at, k in pairs[:_MOST_DECIDED]:
        source = next(variables_in(by := deciders[at]))
        leader, follower = variables[source], variables[k]
        related = any({source, k} <= each for each in search.derivations())
        if related or (leader.carried and follower.carried):
            continue
        levels = np.unique(keys[at][~np.isnan(keys[at])])
        values, evidence = _usual_values(codes := codes_of(levels, keys[at]), cells[k], len(levels))
        if evidence < needed_evidence(2 * len(keys) * len(variables)):
            continue
        spaced = isinstance(by, int) and not among_levels
        # A key that is seen once may be dirty, and does not interrupt a band.
        agreeing = np.bincount(codes, np.bincount(search.twins) * (values[codes] == cells[k]))
        changes = np.count_nonzero(np.diff(values[np.flatnonzero(agreeing > 1)]))
        if spaced and changes < len(follower.choices):
            continue  # Bands of a number are ranges, which leave it free between the seen values.
        scores = leader.role == CATEGORY and not leader.carried and k in search.measurements
        scale = cells[[source, k]][:, cells[k].argsort()] if scores else None
        # Kept to its seen values, a computed or hardly repeated number would only give copies.
        closed = not spaced or (source not in search.inputs and 2 * len(levels) < search.size)
        accepted = search.accept(Lookup(by, levels, k, values, scale, closed))
        if accepted and spaced and closed and isinstance(leader, Number):
            leader.keep_to(levels)


def _usual_values(codes: Indices, values: Floats, size: int) -> tuple[Floats, float]:
    """Each level's commonest value, and the log odds of so much agreement against chance."""
    present = (codes < size) & ~np.isnan(values)
    distinct, totals = np.unique(values[present], return_counts=True)
    pairs = codes[present] * len(distinct) + codes_of(distinct, values[present])
    pairs, counts = np.unique(pairs, return_counts=True)
    level, value = np.divmod(pairs, len(distinct))
    order = np.lexsort((-counts, level))
    best = order[np.flatnonzero(np.diff(level[order], prepend=-1))]
    table, value, repeats = np.full(size + 1, np.nan), value[best], counts[best] - 1
    table[level[best]], exceptions = distinct[value], counts.sum() - counts[best].sum()
    # Repeats of the commonest value say little, since a nearly constant column gives them too.
    dirty = exceptions > 0.05 * repeats[value != totals.argmax()].sum()
    # A key that hardly repeats is a row's name, and would only make new rows copies.
    if dirty or repeats.sum() < min(_FEWEST_REPEATS, counts.sum() / 4):
        return table, 0.0
    return table, -repeats @ np.log(totals[value] / counts.sum()) - exceptions * log(len(values))
