"""What a level rules out in another column: numbers beyond its own range, and other levels."""

from collections.abc import Iterator
from functools import partial
from math import exp, log, sqrt

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray
from scipy.special import chdtrc

from upwell.runtime.compiler import kernel
from upwell.runtime.types import Floats, Indices, Mask
from upwell.tables.rules.base import DIRTY_SHARE, WIDEST, Search, needed_evidence, surprise
from upwell.tables.rules.limits import Breach, Limit
from upwell.tables.rules.sweep import PAIRS, RANGES, codes_of
from upwell.tables.rules.variables import CATEGORY, GAPS, Category, Number

_MOST_GROUPINGS, _GROUPINGS_IF_WIDE, _MOST_KEY_VALUES = 128, 24, 64
_MOST_RULES, _MOST_PAIRS, _MOST_CELLS, _EDGE_ROWS = 3000, 100_000, 2_000_000, 10
_MANY_ROWS, DOUBTFUL = 30, " (perhaps by chance)"
_APART = 0.14  # the share of all rows that may lie in the range of a level which is not theirs

Findings = Iterator[tuple[float, Limit]]
"""Rules, each after the evidence for it."""


def find_level_limits(search: Search) -> None:
    """The strongest pairs and ranges. Categories are tried first, then the fewest levels."""
    variables = search.variables
    levels = {
        k: each.levels
        for k, each in enumerate(variables)
        if each.levels is not None and 1 < len(each.levels) <= 0.75 * search.size
        if not (isinstance(each, Number) and each.decides and len(each.levels) > _MOST_KEY_VALUES)
    }
    for k, sources in search.inputs.items():  # Another name for each level would repeat its rules.
        sizes = [len(levels[j]) for j in sources if j in levels and not variables[j].carried]
        if k in levels and len(levels[k]) in sizes:
            del levels[k]
    keys = sorted(levels, key=lambda k: (variables[k].role != CATEGORY, len(levels[k])))
    keys = keys[: _MOST_GROUPINGS if len(variables) < WIDEST else _GROUPINGS_IF_WIDE]
    if not (codes := {k: codes_of(levels[k], search.cells[k]) for k in keys}):
        return
    found = [*_pairs(search, codes)]
    paired = {frozenset(rule.variables) for _, rule in found if rule.closed}
    ranges = _ranges(search, codes, search.cells)
    found += [each for each in ranges if frozenset(each[1].variables) not in paired]
    derivations = search.derivations()
    for _, rule in sorted(found, key=lambda pair: -pair[0])[:_MOST_RULES]:
        if set(rule.variables) not in derivations:
            search.add(rule)  # Only dirty rows break it, and no parent is taken for one.
    if named := {k: codes[k] for k in codes if isinstance(variables[k], Category)}:
        _find_breaches(search, named)


def _find_breaches(search: Search, named: dict[int, Indices]) -> None:
    """Limits that the other classes keep, and at least half of a growing class breaks."""
    cells = search.cells.copy()
    cells[:, search.parents] = np.nan
    codes = {k: np.where(search.parents, len(search.variables[k].choices), named[k]) for k in named}
    classes = np.equal.outer(list(search.growing), search.classes[search.parents])
    parents = search.cells[:, search.parents]
    for _, limit in (*_pairs(search, codes), *_ranges(search, named, cells)):
        broken = classes & limit.broken(parents, parents)
        if (broken.sum(axis=1) >= np.maximum(classes.sum(axis=1) / 2, 3)).any():
            search.add(Breach(limit))


def _pairs(search: Search, coded: dict[int, Indices]) -> Findings:
    """The pairs of levels that never meet, in columns where that is no accident."""
    keys, codes = list(coded), np.array(list(coded.values()))
    levels = [search.variables[k].choices for k in keys]
    sizes = np.array([len(each) for each in levels])
    carried = np.array([search.variables[k].carried for k in keys])
    tried = np.triu(~np.outer(carried, carried) & (np.outer(sizes, sizes) <= _MOST_PAIRS), 1)
    candidates = np.argwhere(tried)
    lengths = (sizes[candidates] + 1).prod(axis=1)
    if not len(lengths := lengths[lengths.cumsum() <= _MOST_CELLS]):
        return
    candidates, starts = candidates[: len(lengths)], lengths.cumsum() - lengths
    tables, figures = np.zeros((2, lengths.sum())), np.zeros((len(lengths), 5))
    tally = np.zeros(lengths.max(), np.int32)
    _weigh(codes, sizes, np.column_stack([candidates, starts]).copy(), tally, tables, figures)
    best, chi, tested, lacking, variance = figures.T
    # One pair of levels may be evidence enough. Otherwise the columns must be related, or have far
    # fewer pairs than chance gives, by Bernstein's bound.
    needed, related = needed_evidence(len(keys) ** 2), -np.log(chdtrc(tested + 1, chi) + 1e-300)
    linked = best >= search.threshold(best, tested.sum())
    linked |= lacking >= np.sqrt(2 * variance * needed) + 2 * needed / 3
    linked |= (related >= search.threshold(related, len(related))) & (best >= search.fewest / 2)
    if not linked.any():
        return
    (counts, expected), total = tables, partial(np.add.reduceat, indices=starts, dtype=float)
    stray = counts <= np.minimum(expected / 25, search.dirty / 2)
    parents = codes[:, search.parents]
    for at in np.flatnonzero(total(counts * stray)):  # dirty rows, unless many or parents
        (a, b), own = candidates[at], slice(starts[at], starts[at] + lengths[at])
        stray[own] &= (counts[own] == 0) | (counts[own] @ stray[own] <= search.dirty)
        stray[starts[at] + parents[a] * (sizes[b] + 1) + parents[b]] = False
    expected *= stray
    # By Good and Turing, unseen pairs are as likely as those that were seen once. All are forbidden
    # if that is rare, or far less than by chance. Else only those that the whole table would show.
    closed = 1 + total(counts == 1) < np.maximum(DIRTY_SHARE * total(counts), total(expected) / 4)
    expected *= closed.repeat(lengths) | (expected >= 2 * search.share)
    # A sample cannot tell which further gaps the whole table has. Beside sure ones, all are kept.
    for at in np.flatnonzero((linked | (best >= max(search.fewest, 1))) & (total(expected) > 0)):
        a, b = candidates[at].tolist()
        table = expected[starts[at] : starts[at] + lengths[at]].reshape(sizes[a] + 1, -1).copy()
        rule = Limit(PAIRS, (keys[a], keys[b]), table, (levels[a], levels[b]), closed[at])
        rule.note = "" if linked[at] else DOUBTFUL
        yield max(best[at], lacking[at]), rule


def _ranges(search: Search, codes: dict[int, Indices], cells: Floats) -> Findings:
    """An id gets none, or a subject's new rows could hardly differ from its real ones."""
    variables, measured = search.variables, search.measurements
    keys = [k for k in codes if not variables[k].carried or variables[k].role == GAPS]
    if not keys or not measured:
        return
    starts = np.cumsum([0, *(len(variables[k].choices) + 1 for k in keys)])
    slots = np.array([codes[k] for k in keys]) + starts[:-1, None]
    counts = np.bincount(slots.ravel(), minlength=starts[-1])
    edges = np.zeros((len(measured), 2, 2, len(counts)))
    scratch = np.empty(search.size, np.intp), np.empty((len(counts), _EDGE_ROWS), np.intp)
    for values, out in zip(cells[measured], edges, strict=True):
        order, missing = values.argsort(), np.isnan(values)
        kept = counts - np.bincount(slots[:, missing].ravel(), minlength=len(counts))
        order = order[: len(order) - missing.sum()]
        for rows, side in zip((order, order[::-1].copy()), out, strict=True):
            _find_edges(values, rows, slots, starts, kept, search.parents, *scratch, side)
    limits, evidence = edges[:, :, 0], edges[:, :, 1]
    evidence[:, :, starts[1:] - 1] = 0
    news = ~np.eye(len(variables), dtype=bool)
    for a, b in (each for each in search.derivations() if len(each) == 2):
        news[a, b] = news[b, a] = False
    evidence *= news[measured][:, np.repeat(keys, np.diff(starts))][:, None]
    # Further real rows would pass the ends of a few. Unless these stand apart, they set no limit.
    intruders = np.exp(-evidence / counts).sum(axis=1, keepdims=True) - 1 - counts / search.size
    apart = (intruders <= _APART) & (counts >= _EDGE_ROWS) & (evidence > 0)
    apart |= limits[:, :1] == limits[:, 1:]
    small = counts < DIRTY_SHARE * search.size  # Its limits cost little variety.
    evidence *= apart | small | (counts / search.share >= _MANY_ROWS)
    needed = search.threshold(evidence, evidence.size)
    best = np.maximum.reduceat(evidence.max(axis=1), starts[:-1], axis=1)
    # Once one level has shown that two columns are related, the others need less.
    limited = evidence >= max(5 * search.share, 1)
    limited |= apart & limited.any(axis=1, keepdims=True)
    limits = np.where(limited, limits, [[-np.inf], [np.inf]])
    for j, at in np.argwhere(best >= needed):
        ends = limits[j, :, starts[at] : starts[at + 1]].T
        rule = Limit(RANGES, (keys[at], measured[j]), ends, (variables[keys[at]].choices,))
        rule.note = "" if best[j, at] >= needed_evidence(evidence.size) else DOUBTFUL
        yield best[j, at], rule


@kernel(error_model="numpy")
def _weigh(
    codes: Indices,
    sizes: Indices,
    pairs: Indices,
    tally: NDArray[np.int32],
    tables: Floats,
    out: Floats,
) -> None:
    """For each two columns: the surprise of their most telling pair of levels, chi-squared with its
    degrees of freedom, and how many more pairs never meet than by chance, with its variance.

    The `tables` get how often each pair meets, and how often it would by chance.
    """
    for at in range(len(pairs)):
        a, b, start = pairs[at, 0], pairs[at, 1], pairs[at, 2]
        counts, expected = tables[0][start:], tables[1][start:]
        height, width, total = sizes[a], sizes[b] + 1, 1e-9
        end = height * width  # where the line for missing cells begins
        for i in range(codes.shape[1]):
            tally[np.uintp(codes[a, i] * width + codes[b, i])] += 1
        for cell in range(end + width):
            counts[cell], tally[cell] = tally[cell], 0
        for i in range(height):  # The totals stand for a while in the places of missing cells.
            for j in range(width - 1):
                expected[i * width + width - 1] += counts[i * width + j]
                expected[end + j] += counts[i * width + j]
            total += expected[i * width + width - 1]
        for i in range(height):
            share = expected[i * width + width - 1] / total
            counts[i * width + width - 1] = expected[i * width + width - 1] = 0
            for j in range(width - 1):
                seen, mean = counts[i * width + j], share * expected[end + j]
                expected[i * width + j], empty = mean, exp(-mean)
                if seen <= mean / 25:
                    out[at, 0] = max(out[at, 0], surprise(mean, int(seen)) if seen else mean)
                if mean >= 4:
                    out[at, 1] += (sqrt(seen + 0.375) - sqrt(mean + 0.375)) ** 2.0 * 4
                    out[at, 2] += 1
                out[at, 3] += (seen == 0) - empty
                out[at, 4] += empty * (1 - empty)
        for cell in range(end, end + width):
            counts[cell] = expected[cell] = 0


@kernel(error_model="numpy")
def _find_edges(
    values: Floats,
    order: Indices,
    slots: Indices,
    starts: Indices,
    counts: Indices,
    parents: Mask,
    before: Indices,
    places: Indices,
    out: Floats,
) -> None:
    """Each level's first value in this `order` of the rows, and -log p of none lying before it.

    A few rows that lie far outside a sharp edge, in rank or in value, are dirty and do not count.
    """
    for at in range(len(order)):  # how many rows have a value that comes before each row's
        before[at] = before[at - 1] if at and values[order[at]] == values[order[at - 1]] else at
    last, lacks = before[len(order) - 1], out[1]
    for key in range(len(slots)):
        lacking = at = 0
        for slot in range(starts[key], starts[key + 1]):
            lacks[slot] = _rows_wanted(counts[slot])
            lacking += lacks[slot]
        # The rows that share the last value, often 0, need not be told apart.
        while lacking and at < last:
            slot = slots[key, np.uintp(order[np.uintp(at)])]
            if lacks[slot]:
                places[slot, _rows_wanted(counts[slot]) - int(lacks[slot])] = at
                lacks[slot] -= 1
                lacking -= 1
            at += 1
    for slot in range(len(counts)):
        edge, share, own = 0, counts[slot] / max(len(order), 1), places[slot]
        wanted = _rows_wanted(counts[slot])
        for at in range(wanted - int(lacks[slot]), wanted):
            own[at] = last
        for dirty in range(1, wanted - 4):
            if parents[order[own[dirty - 1]]]:
                break
            stray, first, fifth = own[dirty - 1], own[dirty], own[dirty + 4]
            gap, x = before[first] - before[stray], values[order[first]]
            sharp = gap >= max(3 * (before[fifth] - before[first]), 8 / share)
            sharp |= abs(x - values[order[stray]]) > 4 * abs(values[order[fifth]] - x) > 0
            # A level that has a band to itself needs no wide gap to show a stray.
            alone = fifth - first <= 5 and first - stray > 2 and gap > 0
            if alone or (sharp and before[first] * share >= 15 * dirty):
                edge = dirty
        if wanted:
            out[0, slot] = values[order[own[edge]]]
            out[1, slot] = surprise(-counts[slot] * log(1 - before[own[edge]] / len(order)), edge)


@register_jitable
def _rows_wanted(count: int) -> int:
    """Of a level's rows, 1 in 25 may be dirty. Five more show whether the edge is sharp."""
    return min(count // 25 + 5, _EDGE_ROWS) if count >= 25 else min(count, 1)
