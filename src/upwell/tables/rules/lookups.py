"""One column that decides another, as a postcode does a town."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log

import numpy as np
from numpy.typing import NDArray

from upwell.runtime.compiler import kernel
from upwell.runtime.random import MIXER
from upwell.runtime.types import Floats, Indices, Mask
from upwell.tables.rules.base import FEWEST_REPEATS, Rule, Search, codes_of, needed_evidence, words
from upwell.tables.rules.expressions import DATE_PARTS, Cells, Expression, evaluate, variables_in
from upwell.tables.rules.variables import CATEGORY, GAPS, Number, Variable

_MOST_DECIDERS, _MOST_DECIDED = 128, 256
_PROBED_PAIRS, _HASH_BITS = 128, 12


@dataclass
class Lookup(Rule):
    """One column, or a part of a date, decides another column."""

    by: Expression
    levels: Floats
    follower: int
    values: Floats
    """For each level and then for any other, the follower's value or NaN."""
    derives = True

    def __post_init__(self) -> None:
        self.variables, self.targets = (self.follower, *variables_in(self.by)), (self.follower,)

    def broken(self, cells: Cells, parents: Cells) -> Mask:
        by, follower = evaluate(self.by, cells), cells[self.follower]
        return (self.values[codes_of(self.levels, by)] != follower) & ~np.isnan(by + follower)

    def repair(self, target: int, variable: Variable, cells: Cells, parents: Cells) -> Floats:
        return self.values[codes_of(self.levels, evaluate(self.by, cells))]

    def describe(self, variables: Sequence[Variable]) -> str:
        by, follower = words(self.by, variables), variables[self.follower]
        if isinstance(self.by, int) and variables[self.by].role == GAPS:
            by = f"whether {by} is missing"
        gaps = follower.role == GAPS
        return f"{by} decides {f'whether {follower.name} is missing' if gaps else follower.name}"


def find_lookups(search: Search, among_levels: bool) -> None:
    """Deciders are categories, ids and few-valued columns, or else dates' parts and numbers."""
    variables, cells = search.variables, search.cells
    coded = [k for k, each in enumerate(variables) if each.levels is not None or each.carried]
    deciders: list[Expression] = [*coded]
    if not among_levels:
        deciders = [(part, k) for k in list(search.dates)[:8] for part in DATE_PARTS]
        taken = {*coded, *search.inputs}
        deciders += [k for k, each in search.numbers.items() if each.step and k not in taken]
    if not (deciders := deciders[:_MOST_DECIDERS]):
        return
    keys = np.array([evaluate(by, cells) for by in deciders])
    possible = np.zeros((len(keys), len(cells)), bool)
    scratch = np.empty(1 << _HASH_BITS, np.intp), np.empty((_PROBED_PAIRS, 2), np.intp)
    _mark_possible(keys, keys.view(np.uint64), cells, *scratch, possible)
    likely = np.argwhere(possible).tolist()
    pairs = [(at, k) for at, k in likely if k not in variables_in(deciders[at])][:_MOST_DECIDED]
    levels = {at: np.unique(keys[at][~np.isnan(keys[at])]) for at in {at for at, _ in pairs}}
    if among_levels:
        # Ids and categories lead. Of the others the coarsest does, and finer ones follow from it.
        rank = {}
        for at in levels:
            leader = variables[coded[at]]
            rank[at] = 0 if leader.carried else len(levels[at]), leader.role != CATEGORY
        pairs.sort(key=lambda pair: rank[pair[0]])
    for at, k in pairs:
        source = next(variables_in(by := deciders[at]))
        leader, follower = variables[source], variables[k]
        related = any({source, k} <= each for each in search.derivations())
        if related or (leader.carried and follower.carried):
            continue
        values, evidence = _usual_values(codes_of(levels[at], keys[at]), cells[k], len(levels[at]))
        if evidence < needed_evidence(2 * len(keys) * len(variables)):
            continue
        spaced = isinstance(by, int) and not among_levels
        changes = np.count_nonzero(np.diff(values[~np.isnan(values)]))
        if spaced and follower.levels is not None and changes < len(follower.levels):
            continue  # Bands of a number are ranges, which leave it free between the seen values.
        accepted = search.accept(Lookup(by, levels[at], k, values))
        if accepted and spaced and isinstance(leader, Number):
            leader.keep_to(levels[at])


@kernel()
def _mark_possible(
    keys: Floats, bits: NDArray[np.uint64], cells: Floats, last: Indices, pairs: Indices, out: Mask
) -> None:
    """Whether some rows that share a key agree in a column, as other rows do not."""
    for at in range(len(keys)):
        count = 0
        for i in range(len(last)):
            last[i] = -1
        for i in range(keys.shape[1] - 1, 0, -1):
            mixed = (bits[at, i] ^ (bits[at, i] >> np.uint64(32))) * MIXER
            slot = mixed >> np.uint64(64 - _HASH_BITS)
            if last[slot] >= 0 and keys[at, last[slot]] == keys[at, i]:
                pairs[count, 0], pairs[count, 1] = i, last[slot]
                count += 1
                if count == len(pairs):
                    break
            last[slot] = i
        for k in range(len(cells)):
            telling = differing = 0
            for pair in range(count):
                value, twin = cells[k, pairs[pair, 0]], cells[k, pairs[pair, 1]]
                differing += np.fabs(value - twin) > 0
                telling += (value == twin) & (np.fabs(value - cells[k, pairs[pair, 0] - 1]) > 0)
                if differing > 4 + pair // 12:
                    break
            else:
                out[at, k] = telling >= 3 + 3 * differing


def _usual_values(codes: Indices, values: Floats, size: int) -> tuple[Floats, float]:
    """Each level's commonest value, and the log odds of so much agreement against chance."""
    table, present = np.full(size + 1, np.nan), (codes < size) & ~np.isnan(values)
    distinct, value, totals = np.unique(values[present], return_inverse=True, return_counts=True)
    pairs, counts = np.unique(codes[present] * len(distinct) + value, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    best = order[np.unique(pairs[order] // len(distinct), return_index=True)[1]]
    level, value = np.divmod(pairs[best], len(distinct))
    table[level], repeats = distinct[value], counts[best] - 1
    exceptions = present.sum() - counts[best].sum()
    # Repeats of the commonest value say little, since a nearly constant column gives them too.
    if exceptions > 0.05 * repeats[value != totals.argmax()].sum():
        return table, 0.0
    # A key that hardly repeats is a row's name, and would only make new rows copies.
    if repeats.sum() < min(FEWEST_REPEATS, present.sum() / 4):
        return table, 0.0
    return table, -repeats @ np.log(totals[value] / present.sum()) - exceptions * log(len(values))
