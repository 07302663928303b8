"""What a level rules out in another column: numbers beyond its own range, and other levels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import exp, log, sqrt

import numpy as np
from numpy.typing import NDArray

from upwell.runtime.compiler import kernel
from upwell.runtime.types import Floats, Indices, Mask
from upwell.tables.rules.base import (
    DIRTY_SHARE,
    FEWEST_REPEATS,
    Rule,
    Search,
    codes_of,
    fold,
    needed_evidence,
    surprise,
)
from upwell.tables.rules.expressions import Cells
from upwell.tables.rules.variables import CATEGORY, GAPS, Number, Variable

_MOST_GROUPINGS, _MOST_RULES, _MOST_PAIRS = 48, 160, 100_000
_SHOWN, _EDGE_ROWS = 3, 10

Findings = Iterator[tuple[float, Rule]]
"""Rules, each after the evidence for it."""


@dataclass
class Ranges(Rule):
    """Some levels keep a number within a range of their own, which may be one value such as 0."""

    by: int
    levels: Floats
    number: int
    limits: Floats
    """The least and the greatest value for each level, and then for a missing one."""

    def __post_init__(self) -> None:
        self.variables = self.targets = self.by, self.number

    def broken(self, cells: Cells, parents: Cells) -> Mask:
        low, high = self.limits.take(codes_of(self.levels, cells[self.by]), axis=1)
        return (cells[self.number] < low) | (cells[self.number] > high)

    def repair(self, target: int, variable: Variable, cells: Cells, parents: Cells) -> Floats:
        if target == self.by or not isinstance(variable, Number):
            return parents[target]
        values, limits = cells[target], np.clip(self.limits, *variable.ends)
        low, high = limits.take(codes_of(self.levels, cells[self.by]), axis=1)
        inside = fold(np.maximum(low - values, values - high), (high - low) / 10)
        inside = np.where(values < low, low + inside, high - inside)
        return np.where(self.blame(cells, parents)[target], inside, values)

    def blame(self, cells: Cells, parents: Cells) -> dict[int, Mask]:
        """A level that has changed goes back, lest it drag the numbers out of their class."""
        changed = cells[self.by] != parents[self.by]
        return {self.by: changed, self.number: ~changed}

    def describe(self, variables: Sequence[Variable]) -> str:
        by, number, phrases = variables[self.by], variables[self.number], []
        limited = np.flatnonzero(np.isfinite(self.limits).any(axis=0))
        for at in limited[:_SHOWN]:
            low, high = (number.show(end) if np.isfinite(end) else "" for end in self.limits[:, at])
            span = f"at least {low}" if low else f"at most {high}"
            span = f"from {low} to {high}" if low and high else span
            phrases.append(f"{low if low == high else span} where {_is(by, self.levels[at])}")
        more = f"; and {len(limited) - _SHOWN} more" * (len(limited) > _SHOWN)
        return f"{number.name} is {'; '.join(phrases)}{more}"


def _is(variable: Variable, level: float) -> str:
    if variable.role == GAPS:
        return f"{variable.name} is {'missing' if level else 'present'}"
    return f"{variable.name} is {variable.show(level)}"


@dataclass
class Pairs(Rule):
    """Pairs of levels that never meet. That a cell is missing counts as a level."""

    first: int
    second: int
    levels: tuple[Floats, Floats]
    expected: NDArray[np.float32]
    """How often chance would have given each forbidden pair, and 0 for the others."""

    def __post_init__(self) -> None:
        self.variables = self.targets = self.first, self.second

    def broken(self, cells: Cells, parents: Cells) -> Mask:
        first, second = map(codes_of, self.levels, (cells[self.first], cells[self.second]))
        return self.expected[first, second] > 0

    def describe(self, variables: Sequence[Variable]) -> str:
        count, (a, b) = int(np.count_nonzero(self.expected)), self.levels
        first, second = variables[self.first], variables[self.second]
        i, j = np.unravel_index(self.expected.argmax(), self.expected.shape)
        text = f"no row where {_is(first, a[i])} and {_is(second, b[j])}"
        return text + f", nor with {count - 1} other such pair{'s' * (count > 2)}" * (count > 1)


@dataclass
class Breach(Rule):
    """A rule of the other classes that a minority breaks. That signal passes to new rows."""

    rule: Pairs | Ranges

    def __post_init__(self) -> None:
        self.variables, self.targets = self.rule.variables, ()

    def broken(self, cells: Cells, parents: Cells) -> Mask:
        return self.rule.broken(parents, parents) & ~self.rule.broken(cells, parents)

    def describe(self, variables: Sequence[Variable]) -> str:
        return f"the minority breaks the others' rule: {self.rule.describe(variables)}"


def _breaches(search: Search, rule: Pairs | Ranges) -> Findings:
    """The rule's breach, if at least half of a growing class shows it."""
    broken = rule.broken(search.cells, search.cells)
    classes = (broken[search.classes == code] for code in search.growing)
    if any(rows.sum() >= max(len(rows) / 2, 3) for rows in classes):
        yield np.inf, Breach(rule)


def find_level_limits(search: Search) -> None:
    """The strongest `Pairs` and `Ranges`. Categories are tried first, then the fewest levels."""
    variables = search.variables
    levels = {
        k: each.levels
        for k, each in enumerate(variables)
        if each.levels is not None and 1 < len(each.levels) <= 0.75 * search.size
        if not (isinstance(each, Number) and each.decides)
    }
    for k, sources in search.inputs.items():  # Another name for each level would repeat its rules.
        sizes = [len(levels[j]) for j in sources if j in levels and not variables[j].carried]
        if k in levels and len(levels[k]) in sizes:
            del levels[k]
    keys = sorted(levels, key=lambda k: (variables[k].role != CATEGORY, len(levels[k])))
    if not (levels := {k: levels[k] for k in keys[:_MOST_GROUPINGS]}):
        return
    found, derivations = [*_pairs(search, levels), *_ranges(search, levels)], search.derivations()
    for _, rule in sorted(found, key=lambda pair: -pair[0])[:_MOST_RULES]:
        if set(rule.variables) not in derivations:
            search.accept(rule)


def _pairs(search: Search, levels: dict[int, Floats]) -> Findings:
    keys, sizes = list(levels), np.array([len(each) for each in levels.values()])
    codes = np.array([codes_of(levels[k], search.cells[k]) for k in keys])
    carried = np.array([search.variables[k].carried for k in keys])
    scales = np.array([search.variables[k].role != CATEGORY for k in keys]) & (sizes > 2)
    needed = needed_evidence(len(keys) ** 2), needed_evidence(sizes.sum() ** 2 / 2)
    tried = np.triu(~np.outer(carried, carried) & (np.outer(sizes, sizes) <= _MOST_PAIRS), 1)
    candidates, evidence = np.argwhere(tried).copy(), np.zeros(np.count_nonzero(tried))
    _weigh_pairs(codes, sizes, scales, candidates, *needed, evidence)
    for at in np.argsort(-evidence, kind="stable")[: min(_MOST_RULES, np.count_nonzero(evidence))]:
        a, b = candidates[at]
        first, second = codes[a], codes[b]
        counts, expected = _cross(first, second, sizes[a], sizes[b])
        both = levels[keys[a]], levels[keys[b]]
        others, usual = _cross(first[~search.parents], second[~search.parents], *sizes[[a, b]])
        # By Good and Turing, unseen pairs are as likely as those that were seen once.
        if 1 + np.sum(others == 1) < DIRTY_SHARE * others.sum() and not scales[[a, b]].any():
            unseen = (usual * (others <= usual / 25)).astype(np.float32)
            yield from _breaches(search, Pairs(keys[a], keys[b], both, unseen))
        stray = (counts <= expected / 25) & (counts <= search.dirty / 2)
        stray = stray if counts[stray].sum() <= search.dirty else counts == 0
        stray[first[search.parents], second[search.parents]] = False
        # The empty pairs at an end of a scale count together.
        telling = expected.copy()
        for axis in np.flatnonzero(scales[[a, b]]):
            before = counts.cumsum(axis)
            for end in (before == 0, before - counts == counts.sum(axis, keepdims=True)):
                telling = np.maximum(telling, end * (end * expected).sum(axis, keepdims=True))
        # The whole table would have shown pairs that its sample is too small for.
        expected *= stray & (telling * search.table_rows / search.size >= 2)
        if expected.any():
            yield evidence[at], Pairs(keys[a], keys[b], both, expected.astype(np.float32))


def _ranges(search: Search, levels: dict[int, Floats]) -> Findings:
    """An id gets none, or a subject's new rows could hardly differ from its real ones."""
    variables, parents = search.variables, search.parents
    keys = [k for k in levels if not variables[k].carried or variables[k].role == GAPS]
    measured = search.measurements
    if not keys or not measured:
        return
    starts = np.cumsum([0, *(len(levels[k]) + 1 for k in keys)])
    slots = np.array([codes_of(levels[k], search.cells[k]) for k in keys]) + starts[:-1, None]
    counts = np.bincount(slots.ravel(), minlength=starts[-1])

    def edges_among(values: Floats, order: Indices, left_out: Mask, most_keys: int) -> Floats:
        order, size = order[~left_out[order]], starts[most_keys]
        kept = counts[:size] - np.bincount(slots[:most_keys, left_out].ravel(), minlength=size)
        out, places = np.zeros((2, 2, size)), np.empty((size, _EDGE_ROWS), np.intp)
        for side, rows in enumerate((order, order[::-1].copy())):
            _find_edges(values, rows, slots[:most_keys], starts, kept, parents, places, out[side])
        return out.swapaxes(0, 1)

    edges, needed = [], needed_evidence(2 * len(measured) * starts[-1])
    named = sum(variables[k].role == CATEGORY for k in keys)  # These come first among the keys.
    for k in measured:
        values = search.cells[k]
        order, missing = values.argsort(), np.isnan(values)
        edges.append(edges_among(values, order, missing, len(keys)))
        if named:
            ends, sure = edges_among(values, order, missing | parents, named)
            sure[:, starts[1 : named + 1] - 1] = 0
            ends = np.where(sure >= needed, ends, [[-np.inf], [np.inf]])
            own, theirs = values[parents], ends[:, slots[:named, parents]]
            for at in np.flatnonzero(((own < theirs[0]) | (own > theirs[1])).sum(axis=1) >= 3):
                span = ends[:, starts[at] : starts[at + 1]].copy()
                yield from _breaches(search, Ranges(keys[at], levels[keys[at]], k, span))
    limits, evidence = np.moveaxis(np.array(edges), 1, 0)
    evidence[:, :, starts[1:] - 1] = 0
    evidence *= np.not_equal.outer(measured, np.repeat(keys, np.diff(starts)))[:, None]
    # Further real rows would pass the ends of a few. Unless these stand apart, they set no limit.
    apart = (limits[:, :1] == limits[:, 1:]) | ((evidence >= 2 * counts) & (counts >= _EDGE_ROWS))
    apart |= counts < DIRTY_SHARE * search.size  # So small a level costs little variety.
    evidence *= apart | (counts * search.table_rows / search.size >= FEWEST_REPEATS)
    if not (certain := np.count_nonzero(evidence >= needed)):
        return
    # Among so many true ranges, 1 in 100 may be false, as for Benjamini and Hochberg.
    best = np.maximum.reduceat(evidence.max(axis=1), starts[:-1], axis=1)
    # Once one level has shown that two columns are related, the others need less.
    limited = evidence >= max(5 * search.size / search.table_rows, 1)
    limited |= ((limits[:, 0] == limits[:, 1]) & limited.any(axis=1))[:, None]
    limits = np.where(limited, limits, [[-np.inf], [np.inf]])
    for j, at in np.argwhere(best >= needed - log(10 * certain)):
        ends = limits[j, :, starts[at] : starts[at + 1]].copy()
        yield best[j, at], Ranges(keys[at], levels[keys[at]], measured[j], ends)


@kernel()
def _cross(first: Indices, second: Indices, height: int, width: int) -> tuple[Floats, Floats]:
    """How often each pair of levels meets, and would by chance. Missing cells count for none."""
    counts, expected = np.zeros((height + 1, width + 1)), np.zeros((height + 1, width + 1))
    for i in range(len(first)):
        counts[first[i], second[i]] += (first[i] < height) & (second[i] < width)
    totals, total = np.zeros((2, height + width)), 1e-9
    for i in range(height):
        for j in range(width):
            totals[0, i] += counts[i, j]
            totals[1, j] += counts[i, j]
            total += counts[i, j]
    for i in range(height):
        for j in range(width):
            expected[i, j] = totals[0, i] * totals[1, j] / total
    return counts, expected


@kernel()
def _weigh_pairs(
    codes: Indices,
    sizes: Indices,
    scales: Mask,
    candidates: Indices,
    for_table: float,
    for_cell: float,
    evidence: Floats,
) -> None:
    """For each two columns, how often their most telling pair should have met, if that is a rule.

    One pair may be evidence enough. Otherwise the columns must be clearly related, or have far
    fewer pairs than chance gives.
    """
    for at in range(len(candidates)):
        a, b = candidates[at, 0], candidates[at, 1]
        counts, expected = _cross(codes[a], codes[b], sizes[a], sizes[b])
        best = chi = tested = lacking = variance = 0.0
        for i in range(sizes[a]):
            for j in range(sizes[b]):
                seen, mean, empty = counts[i, j], expected[i, j], exp(-expected[i, j])
                if seen <= mean / 25:
                    best = max(best, surprise(mean, int(seen)))
                if mean >= 4:
                    chi += (sqrt(seen + 0.375) - sqrt(mean + 0.375)) ** 2 * 4
                    tested += 1
                lacking += (seen == 0) - empty
                variance += empty * (1 - empty)
        # The tail bounds of Laurent and Massart for chi-squared, and of Bernstein for a count.
        related = best >= 4 and chi >= tested + 2 * sqrt(tested * for_table) + 2 * for_table
        sparse = lacking >= sqrt(2 * variance * for_table) + 2 * for_table / 3
        # Between two scales, a correlation alone leaves the far corners empty.
        if best >= for_cell or ((related or sparse) and not (scales[a] and scales[b])):
            evidence[at] = max(best, lacking)


@kernel()
def _find_edges(
    values: Floats,
    order: Indices,
    slots: Indices,
    starts: Indices,
    counts: Indices,
    parents: Mask,
    places: Indices,
    out: Floats,
) -> None:
    """Each level's first value in this `order` of the rows, and -log p of none lying before it.

    A few rows that lie far outside a sharp edge are dirty, and do not count.
    """
    # How many rows have a value that comes before each row's.
    before, wanted = np.zeros(len(order), np.intp), np.zeros(len(counts), np.intp)
    found = np.zeros(len(counts), np.intp)
    for at in range(1, len(order)):
        before[at] = before[at - 1] if values[order[at]] == values[order[at - 1]] else at
    for key in range(len(slots)):
        lacking = at = 0
        for slot in range(starts[key], starts[key + 1]):
            most_dirty = min(counts[slot] // 25, _EDGE_ROWS - 5)
            wanted[slot] = most_dirty + 5 if most_dirty else min(counts[slot], 1)
            lacking += wanted[slot]
        # The rows that share the last value, often 0, need not be told apart.
        while lacking and at < before[-1]:
            slot = slots[key, order[at]]
            if found[slot] < wanted[slot]:
                places[slot, found[slot]] = at
                found[slot] += 1
                lacking -= 1
            at += 1
    for slot in range(len(counts)):
        edge, share, own = 0, counts[slot] / max(len(order), 1), places[slot]
        for at in range(found[slot], wanted[slot]):
            own[at] = before[-1]
        for dirty in range(1, wanted[slot] - 4):
            if parents[order[own[dirty - 1]]]:
                break
            gap = before[own[dirty]] - before[own[dirty - 1]]
            sharp = gap >= 3 * (before[own[dirty + 4]] - before[own[dirty]])
            if sharp and gap * share >= 8 and before[own[dirty]] * share >= 15 * dirty:
                edge = dirty
        if wanted[slot]:
            out[0, slot] = values[order[own[edge]]]
            out[1, slot] = surprise(-counts[slot] * log(1 - before[own[edge]] / len(order)), edge)
