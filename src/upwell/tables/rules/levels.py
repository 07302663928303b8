"""What a level says of another column: its one value, its own range, or the levels it meets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import exp, log, sqrt

import numpy as np
from numpy.typing import NDArray

from upwell.runtime.compiler import kernel
from upwell.runtime.types import Floats, Indices, Mask
from upwell.tables.rules.base import (
    DIRTY_SHARE,
    Rule,
    Search,
    fold,
    needed_evidence,
    surprise,
    words,
)
from upwell.tables.rules.expressions import DATE_PARTS, Cells, Expression, evaluate, variables_in
from upwell.tables.rules.variables import CATEGORY, GAPS, Number, Variable

_MOST_DECIDERS, _MOST_DECIDED = 128, 256
_MOST_GROUPINGS, _MOST_RULES, _MOST_PAIRS = 48, 160, 100_000
_SHOWN, _EDGE_ROWS, _FEWEST_REPEATS = 3, 10, 30

Codes = NDArray[np.int32]


@kernel()
def _codes(levels: Floats, values: Floats) -> Codes:
    """Each value's place among the levels, or their number if it is missing or not among them."""
    codes, size = np.empty(len(values), np.int32), len(levels)
    for i, value in enumerate(values):
        at, span = 0, size
        while span > 1:
            at += span // 2 * (levels[at + span // 2] <= value)
            span -= span // 2
        codes[i] = at if levels[at] == value else size
    return codes


def codes_of(levels: Floats, values: Floats) -> Codes:
    return _codes(levels, np.ascontiguousarray(values))


def _listed(phrases: Sequence[str], count: int) -> str:
    return "; ".join(phrases) + f"; and {count - len(phrases)} more" * (count > len(phrases))


@dataclass
class Lookup(Rule):
    """One column, or a part of a date, decides another column."""

    by: Expression
    levels: Floats
    follower: int
    values: Floats
    """For each level and then for any other, the follower's value or NaN."""
    derives = True

    @property
    def variables(self) -> Sequence[int]:
        return self.follower, *variables_in(self.by)

    @property
    def targets(self) -> Sequence[int]:
        return (self.follower,)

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
        deciders += [
            k
            for k, each in search.numbers.items()
            if each.step and k not in {*coded, *search.inputs}
        ]
    if not (deciders := deciders[:_MOST_DECIDERS]):
        return
    keys = np.array([evaluate(by, cells) for by in deciders])
    likely = np.argwhere(_may_decide(keys, search.rows)).tolist()
    pairs = [(at, k) for at, k in likely if k not in variables_in(deciders[at])][:_MOST_DECIDED]
    levels = {at: np.unique(keys[at][~np.isnan(keys[at])]) for at in {at for at, _ in pairs}}
    # Ids and categories lead. Of the others the coarsest does, and finer ones follow from it.
    leads = {at: among_levels and not variables[coded[at]].carried for at in levels}
    pairs.sort(
        key=lambda pair: (
            leads[pair[0]],
            len(levels[pair[0]]) if leads[pair[0]] else 0,
            among_levels and variables[coded[pair[0]]].role != CATEGORY,
        )
    )
    for at, k in pairs:
        source = next(variables_in(by := deciders[at]))
        leader, follower = variables[source], variables[k]
        if (leader.carried and follower.carried) or any(
            rule.derives and {source, k} <= set(rule.variables) for rule in search.rules
        ):
            continue
        values, evidence = _usual_values(
            codes_of(levels[at], keys[at]), cells[k].copy(), len(levels[at])
        )
        if evidence < needed_evidence(2 * len(keys) * len(variables)):
            continue
        spaced = isinstance(by, int) and not among_levels
        known = values[~np.isnan(values)]
        if (
            spaced
            and follower.levels is not None
            and np.count_nonzero(np.diff(known)) < len(follower.levels)
        ):
            continue  # Bands of a number are ranges, which leave it free between the seen values.
        if (
            search.accept(Lookup(by, levels[at], k, values))
            and spaced
            and isinstance(leader, Number)
        ):
            low, high = leader.ends
            inside = levels[at][(low <= levels[at]) & (levels[at] <= high)]
            leader.levels, leader.decides = (inside, True) if len(inside) else (None, False)


@kernel()
def _may_decide(keys: Floats, rows: Floats) -> Mask:
    """Whether some rows that share a key agree in a column, as other rows do not."""
    possible = np.zeros((len(keys), rows.shape[1]), np.bool_)
    pairs, slots = np.empty((128, 2), np.intp), np.empty(4096, np.int32)
    for at in range(len(keys)):
        slots[:], count, bits = -1, 0, keys[at].view(np.uint64)
        for i in range(len(rows) - 1, 0, -1):
            slot = (bits[i] ^ (bits[i] >> np.uint64(32))) * np.uint64(
                0x9E3779B97F4A7C15
            ) >> np.uint64(52)
            if slots[slot] >= 0 and keys[at, slots[slot]] == keys[at, i]:
                pairs[count, 0], pairs[count, 1] = i, slots[slot]
                count += 1
                if count == len(pairs):
                    break
            slots[slot] = i
        for k in range(rows.shape[1]):
            telling = differing = 0
            for pair in range(count):
                value = rows[pairs[pair, 0], k]
                differing += abs(value - rows[pairs[pair, 1], k]) > 0
                telling += (
                    value == rows[pairs[pair, 1], k]
                    and abs(value - rows[pairs[pair, 0] - 1, k]) > 0
                )
                if differing > 4 + pair // 12:
                    break
            else:
                possible[at, k] = telling >= 3 + 3 * differing
    return possible


def _usual_values(codes: Codes, values: Floats, size: int) -> tuple[Floats, float]:
    """Each level's commonest value, and the log odds of so much agreement against chance."""
    table, present = np.full(size + 1, np.nan), (codes < size) & ~np.isnan(values)
    distinct, value, totals = np.unique(values[present], return_inverse=True, return_counts=True)
    pairs, counts = np.unique(
        codes[present].astype(int) * len(distinct) + value, return_counts=True
    )
    order = np.argsort(-counts, kind="stable")
    best = order[np.unique(pairs[order] // len(distinct), return_index=True)[1]]
    level, value = np.divmod(pairs[best], len(distinct))
    table[level], repeats = distinct[value], counts[best] - 1
    exceptions = present.sum() - counts[best].sum()
    # Repeats of the commonest value say little, since a nearly constant column gives them too.
    if exceptions > 0.05 * repeats[value != totals.argmax()].sum():
        return table, 0.0
    # A key that hardly repeats is a row's name, and would only make new rows copies.
    if repeats.sum() < min(_FEWEST_REPEATS, present.sum() / 4):
        return table, 0.0
    return table, -repeats @ np.log(totals[value] / present.sum()) - exceptions * log(len(values))


@dataclass
class Ranges(Rule):
    """Some levels keep a number within a range of their own, which may be one value such as 0."""

    by: int
    levels: Floats
    number: int
    limits: Floats
    """The least and the greatest value for each level, and then for a missing one."""

    @property
    def variables(self) -> Sequence[int]:
        return self.by, self.number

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
            span = (
                f"from {low} to {high}"
                if low and high
                else f"at least {low}"
                if low
                else f"at most {high}"
            )
            phrases.append(f"{low if low == high else span} where {_is(by, self.levels[at])}")
        return f"{number.name} is {_listed(phrases, len(limited))}"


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

    @property
    def variables(self) -> Sequence[int]:
        return self.first, self.second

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

    @property
    def variables(self) -> Sequence[int]:
        return self.rule.variables

    @property
    def targets(self) -> Sequence[int]:
        return ()

    def broken(self, cells: Cells, parents: Cells) -> Mask:
        return self.rule.broken(parents, parents) & ~self.rule.broken(cells, parents)

    def describe(self, variables: Sequence[Variable]) -> str:
        return f"the minority breaks the others' rule: {self.rule.describe(variables)}"


def _breaches(search: Search, rule: Pairs | Ranges) -> Iterator[tuple[float, Rule]]:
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
        if each.levels is not None and 1 < len(each.levels) <= 0.75 * len(search.rows)
        if not (isinstance(each, Number) and each.decides)
    }
    for k, sources in search.inputs.items():  # Another name for each level would repeat its rules.
        if any(
            len(levels.get(j, ())) == len(levels.get(k, "?")) and not variables[j].carried
            for j in sources
        ):
            levels.pop(k, None)
    keys = sorted(levels, key=lambda k: (variables[k].role != CATEGORY, len(levels[k])))
    if not (levels := {k: levels[k] for k in keys[:_MOST_GROUPINGS]}):
        return
    codes = {k: codes_of(each, search.cells[k]) for k, each in levels.items()}
    linked = [set(rule.variables) for rule in search.rules if rule.derives]
    found = [*_pairs(search, levels, codes), *_ranges(search, levels, codes)]
    for _, rule in sorted(found, key=lambda pair: -pair[0])[:_MOST_RULES]:
        if set(rule.variables) not in linked:
            search.accept(rule)


def _pairs(
    search: Search, levels: dict[int, Floats], codes: dict[int, Codes]
) -> Iterator[tuple[float, Rule]]:
    keys, sizes = list(levels), np.array([len(each) for each in levels.values()])
    carried = np.array([search.variables[k].carried for k in keys])
    scales = np.array([search.variables[k].role != CATEGORY for k in keys]) & (sizes > 2)
    needed = needed_evidence(len(keys) ** 2), needed_evidence(sizes.sum() ** 2 / 2)
    evidence = _pair_evidence(np.array([*codes.values()]), sizes, carried, scales, *needed)
    for at in np.argsort(-evidence, axis=None, kind="stable")[
        : min(_MOST_RULES, np.count_nonzero(evidence))
    ]:
        a, b = divmod(at, len(keys))
        first, second = codes[keys[a]], codes[keys[b]]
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
        expected *= stray & (telling * search.table_rows / len(search.rows) >= 2)
        if expected.any():
            yield evidence[a, b], Pairs(keys[a], keys[b], both, expected.astype(np.float32))


def _ranges(
    search: Search, levels: dict[int, Floats], codes: dict[int, Codes]
) -> Iterator[tuple[float, Rule]]:
    """An id gets none, or a subject's new rows could hardly differ from its real ones."""
    keys = [
        k for k in levels if not search.variables[k].carried or search.variables[k].role == GAPS
    ]
    measured = [
        k for k, each in search.numbers.items() if each.levels is None or len(each.levels) > 2
    ]
    if not keys or not measured:
        return
    starts = np.cumsum([0, *(len(levels[k]) + 1 for k in keys)])
    slots = np.ascontiguousarray(
        (np.array([codes[k] for k in keys]) + starts[:-1, None]).T, np.int32
    )
    edges, needed = [], needed_evidence(2 * len(measured) * starts[-1])
    # Categories come first among the keys.
    named = sum(search.variables[k].role == CATEGORY for k in keys)
    named_slots = slots[:, :named].copy()
    for k in measured:
        values = search.cells[k].copy()
        order = values.argsort()[: np.count_nonzero(~np.isnan(values))]
        edges.append(_edges(values[order], order, slots, starts[-1], search.parents))
        if named and len(order := order[~search.parents[order]]):
            ends, sure = _edges(values[order], order, named_slots, starts[named], search.parents)
            sure[:, starts[1 : named + 1] - 1] = 0
            ends = np.where(sure >= needed, ends, [[-np.inf], [np.inf]])
            own, theirs = values[search.parents, None], ends[:, named_slots[search.parents]]
            for at in np.flatnonzero(((own < theirs[0]) | (own > theirs[1])).sum(axis=0) >= 3):
                span = ends[:, starts[at] : starts[at + 1]].copy()
                yield from _breaches(search, Ranges(keys[at], levels[keys[at]], k, span))
    limits, evidence = np.moveaxis(np.array(edges), 1, 0)
    evidence[:, :, starts[1:] - 1] = 0
    evidence *= np.not_equal.outer(measured, np.repeat(keys, np.diff(starts)))[:, None]
    # Further real rows would pass the ends of a few. Unless these stand apart, they set no limit.
    counts = np.bincount(slots.ravel(), minlength=starts[-1])
    apart = (limits[:, :1] == limits[:, 1:]) | ((evidence >= 2 * counts) & (counts >= _EDGE_ROWS))
    apart |= counts < DIRTY_SHARE * len(search.rows)  # So small a level costs little variety.
    evidence *= apart | (counts * search.table_rows / len(search.rows) >= _FEWEST_REPEATS)
    if not (certain := np.count_nonzero(evidence >= needed)):
        return
    # Among so many true ranges, 1 in 100 may be false, as for Benjamini and Hochberg.
    best = np.maximum.reduceat(evidence.max(axis=1), starts[:-1], axis=1)
    # Once one level has shown that two columns are related, the others need less.
    limited = evidence >= max(5 * len(search.rows) / search.table_rows, 1)
    limited |= ((limits[:, 0] == limits[:, 1]) & limited.any(axis=1))[:, None]
    limits = np.where(limited, limits, [[-np.inf], [np.inf]])
    for j, at in np.argwhere(best >= needed - log(10 * certain)):
        ends = limits[j, :, starts[at] : starts[at + 1]].copy()
        yield best[j, at], Ranges(keys[at], levels[keys[at]], measured[j], ends)


@kernel()
def _cross(first: Codes, second: Codes, height: int, width: int) -> tuple[Floats, Floats]:
    """How often each pair of levels meets, and would by chance. Missing cells count for none."""
    counts, expected = np.zeros((height + 1, width + 1)), np.zeros((height + 1, width + 1))
    for i in range(len(first)):
        counts[first[i], second[i]] += 1
    counts[height], counts[:, width] = 0, 0
    across, down, total = np.zeros(height), np.zeros(width), 1e-9
    for i in range(height):
        for j in range(width):
            across[i] += counts[i, j]
            down[j] += counts[i, j]
            total += counts[i, j]
    for i in range(height):
        for j in range(width):
            expected[i, j] = across[i] * down[j] / total
    return counts, expected


@kernel()
def _pair_evidence(
    codes: Codes, sizes: Indices, carried: Mask, scales: Mask, for_table: float, for_cell: float
) -> Floats:
    """For each two columns, how often their most telling pair should have met, or 0 if no rule.

    One pair may be evidence enough. Otherwise the columns must be clearly related, or have far
    fewer pairs than chance gives.
    """
    evidence = np.zeros((len(codes), len(codes)))
    for a in range(len(codes)):
        for b in range(a + 1, len(codes)):
            if (carried[a] and carried[b]) or sizes[a] * sizes[b] > _MOST_PAIRS:
                continue
            counts, expected = _cross(codes[a], codes[b], sizes[a], sizes[b])
            best = chi = tested = lacking = variance = 0.0
            for i in range(sizes[a]):
                for j in range(sizes[b]):
                    seen, mean = counts[i, j], expected[i, j]
                    if seen <= mean / 25:
                        best = max(best, surprise(mean, int(seen)))
                    if mean >= 4:
                        chi, tested = (
                            chi + (sqrt(seen + 0.375) - sqrt(mean + 0.375)) ** 2 * 4,
                            tested + 1,
                        )
                    empty = exp(-mean)
                    lacking, variance = (
                        lacking + (seen == 0) - empty,
                        variance + empty * (1 - empty),
                    )
            # The tail bounds of Laurent and Massart for chi-squared, and of Bernstein for a count.
            related = best >= 4 and chi >= tested + 2 * sqrt(tested * for_table) + 2 * for_table
            sparse = lacking >= sqrt(2 * variance * for_table) + 2 * for_table / 3
            # Between two scales, a correlation alone leaves the far corners empty.
            if best >= for_cell or ((related or sparse) and not (scales[a] and scales[b])):
                evidence[a, b] = max(best, lacking)
    return evidence


@kernel()
def _edges(
    values: Floats, order: Indices, slots: Codes, size: int, parents: Mask
) -> tuple[Floats, Floats]:
    """Each level's two ends among the sorted `values`, and -log p of no row lying beyond each.

    A few rows that lie far outside a sharp edge are dirty, and do not count.
    """
    rows, counts = len(order), np.zeros(size, np.intp)
    for row in order:
        for slot in slots[row]:
            counts[slot] += 1
    limits, evidence = np.zeros((2, size)), np.zeros((2, size))
    places, beyond = np.empty((size, _EDGE_ROWS), np.intp), np.empty(rows, np.intp)
    for side in range(2):
        found, wanted = np.zeros(size, np.intp), np.minimum(counts, _EDGE_ROWS).sum()
        for step in range(rows):
            at = rows - 1 - step if side else step
            tied = step > 0 and values[at] == values[at + 2 * side - 1]
            beyond[at] = beyond[at + 2 * side - 1] if tied else step
            for slot in slots[order[at]]:
                if found[slot] < _EDGE_ROWS:
                    places[slot, found[slot]] = at
                    found[slot] += 1
                    wanted -= 1
            if not wanted:
                break
        for slot in range(size):
            edge, share, own = 0, counts[slot] / max(rows, 1), places[slot]
            for dirty in range(1, min(1 + counts[slot] // 25, _EDGE_ROWS - 4)):
                if parents[order[own[dirty - 1]]]:
                    break
                gap = beyond[own[dirty]] - beyond[own[dirty - 1]]
                sharp = gap >= 3 * (beyond[own[dirty + 4]] - beyond[own[dirty]])
                if sharp and gap * share >= 8 and beyond[own[dirty]] * share >= 15 * dirty:
                    edge = dirty
            if found[slot]:
                outside = beyond[own[edge]] / rows
                limits[side, slot] = values[own[edge]]
                evidence[side, slot] = surprise(-counts[slot] * log(1 - outside), edge)
    return limits, evidence
