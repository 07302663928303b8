"""The compiled loops that keep limits, of which a table may have hundreds."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from upwell.runtime.compiler import kernel
from upwell.runtime.types import Floats, Indices, Mask
from upwell.tables.rules.variables import Valid

ORDER, ORDER_OR_ZERO, RANGES, PAIRS, OTHER = range(5)
"""The kinds of rules. All but the last are limits: tests of two variables against a table."""
EXCHANGE, MOVE, BLAME, BLAME_BOTH = range(4)
"""What a sweep does with a row that breaks a limit."""
_PARTNERS = 32


RULE = np.dtype(
    [(name, np.intp) for name in ("kind", "a", "b", "start", "width", "target", "first")]
)
"""A rule's variables, its place in the tables, its target or -1, and that target's first rule, or
-1 if rows may not exchange it."""
VALID = np.dtype(
    [*((name, float) for name in Valid._fields), ("start", np.intp), ("stop", np.intp)]
)
"""A variable's valid values, and the place of its choices in the tables."""


class Limits(NamedTuple):
    """A table's rules and variables as arrays."""

    rules: NDArray[np.void]
    valid: NDArray[np.void]
    tables: Floats
    exempt: Mask  # by rule and sample row


class Block(NamedTuple):
    """New rows, by variable and row."""

    cells: Floats
    codes: Indices
    parents: Floats
    sample_rows: Indices
    blame: Mask
    suspects: Indices  # room for a list of rows


@kernel()
def fill_codes(levels: Floats, values: Floats, codes: Indices) -> None:
    """A binary search that takes each step for all values, so that none waits for the last."""
    span = len(levels)
    while span > 1:
        half = span >> 1
        for i in range(len(values)):
            codes[i] += half * (levels[np.uintp(codes[i] + half)] <= values[i])
        span -= half
    for i in range(len(values)):
        codes[i] = codes[i] if levels[np.uintp(codes[i])] == values[i] else len(levels)


def codes_of(levels: Floats, values: Floats) -> Indices:
    """Each value's place among the levels, or their number if it is missing or not among them."""
    fill_codes(levels, np.ascontiguousarray(values), codes := np.zeros(len(values), np.intp))
    return codes


@kernel(error_model="numpy")
def _nearest(valid: Any, tables: Floats, x: float, own: float) -> tuple[float, int]:
    """The nearest valid value and its code. NaN if that is out of range, or the cell is missing."""
    # The parent's value may be off the step, and so may the lowest, as 0 among prices in .99.
    if valid.grid and x != own and x != valid.low:
        steps = np.rint(((x - valid.base) / valid.unit * valid.grid - valid.phase) / valid.step)
        x = valid.base + valid.unit * ((valid.phase + valid.step * steps) / valid.grid)
    x = np.float64(np.float32(x)) if valid.single else x
    code = valid.stop - valid.start
    if code:
        at, span = valid.start, code
        while span > 1:
            at += (span >> 1) * (tables[at + (span >> 1)] <= x)
            span -= span >> 1
        if x != own and x == x:
            at += at + 1 < valid.stop and tables[at] + tables[at + 1] < 2 * x
            x = tables[at]
        if tables[at] == x:
            code = at - valid.start
    return x if (valid.low <= x <= valid.high or x == own) and own == own else np.nan, code


@kernel()
def store(limits: Limits, block: Block, where: Mask, values: Floats, first: int) -> None:
    """Store the nearest valid values, where there are some, in the variables from `first` on."""
    for k in range(first, first + len(where)):
        for i in range(where.shape[1]):
            if where[k - first, i]:
                wanted, own = values[k - first, i], block.parents[k, i]
                x, code = _nearest(limits.valid[k], limits.tables, wanted, own)
                if x == x:
                    block.cells[k, i], block.codes[k, i] = x, code


@register_jitable(_nrt=False, forceinline=True)
def _excess(rule: Any, tables: Floats, cells: Floats, codes: Indices, i: int, j: int) -> float:
    """0 if row i's first variable and row j's second keep the rule, or else what that lacks."""
    at, y = rule.start + rule.width * codes[rule.a, i], cells[rule.b, j]
    if rule.kind == PAIRS:
        return tables[at + codes[rule.b, j]]
    if rule.kind != RANGES:
        y = np.nan if rule.kind == ORDER_OR_ZERO and y == 0 else y - cells[rule.a, i]
    return tables[at] - y if y < tables[at] else tables[at + 1] - y if y > tables[at + 1] else 0.0


@register_jitable(_nrt=False)
def _list_suspects(rule: Any, table: Floats, cells: Floats, codes: Indices, out: Indices) -> int:
    """The rows that may break the rule, and their number. Most rows pass only these loops."""
    a, b, width, count = rule.a, rule.b, rule.width, np.uintp(0)
    if rule.kind == PAIRS:
        for i in range(len(out)):
            if table[np.uintp(width * codes[a, i] + codes[b, i])] > 0:
                out[count], count = i, count + np.uintp(1)
    elif rule.kind == RANGES:
        for i in range(len(out)):
            at, y = 2 * codes[a, i], cells[b, i]
            if (y < table[np.uintp(at)]) | (y > table[np.uintp(at + 1)]):
                out[count], count = i, count + np.uintp(1)
    elif rule.kind != OTHER:
        low, high = table[0], table[1]
        for i in range(len(out)):
            gap = cells[b, i] - cells[a, i]
            if (gap < low) | (gap > high):
                out[count], count = i, count + np.uintp(1)
    return np.intp(count)  # type: ignore[return-value]


@kernel(error_model="numpy")
def sweep(limits: Limits, block: Block, start: int, stop: int, mode: int) -> None:
    """Mend the rows that break a run of the rules, or mark the cells that are to blame."""
    rules, valid, tables, exempt = limits
    cells, codes, parents, sample_rows, blame, suspects = block
    for r in range(start, stop):
        rule = rules[r]
        a, b, ranged = rule.a, rule.b, rule.kind == RANGES
        for at in range(_list_suspects(rule, tables[rule.start :], cells, codes, suspects)):
            i = suspects[at]
            excess, k = _excess(rule, tables, cells, codes, i, i), rule.target
            if excess == 0 or exempt[r, sample_rows[i]]:
                continue
            # A level that has changed goes back, lest it drag the numbers out of their class.
            strayed = ranged and cells[a, i] != parents[a, i]
            if mode >= BLAME:
                blame[a, i] |= strayed | (not ranged) | (mode == BLAME_BOTH)
                blame[b, i] |= (not strayed) | (mode == BLAME_BOTH)
            if mode >= BLAME or k < 0:
                continue
            # Unlike a move, an exchange leaves the column's values, and so its mean, as drawn.
            if mode == EXCHANGE and rule.kind != PAIRS and rule.first >= 0:
                j = _partner(rules, r, tables, cells, codes, i, valid[k].high, excess)
                cells[k, i], cells[k, j] = cells[k, j], cells[k, i]
                codes[k, i], codes[k, j] = codes[k, j], codes[k, i]
                if j != i:
                    continue
            k = a if strayed else k
            x = parents[k, i]
            # A parent's cell at its column's end, such as assets of 0, is not given up.
            if not ranged and rule.kind != PAIRS and not valid[k].low < x < valid[k].high:
                continue
            if k == b if ranged else rule.kind != PAIRS:
                # Pass the limit by less than the parent does, so that no rows pile up at it.
                room = parents[b, i] - cells[b, i] - excess
                room -= 0.0 if ranged else parents[a, i] - cells[a, i]
                move = excess + excess * room / (excess + room)
                x = cells[k, i] + (move if k == b else -move)
            x, code = _nearest(valid[k], tables, x, parents[k, i])
            if x == x:
                cells[k, i], codes[k, i] = x, code


@register_jitable(_nrt=False)
def _partner(
    rules: Any,
    r: int,
    tables: Floats,
    cells: Floats,
    codes: Indices,
    i: int,
    high: float,
    excess: float,
) -> int:
    """Of the next few rows, the one whose target is nearest to row i's, among those that can swap
    it and then both keep its rules up to number r. Row i if there is none."""
    k, size, best, least = rules[r].target, cells.shape[1], i, np.inf
    # A partner must at least make up the excess. That test is far quicker than the rules'.
    lack = excess if k == rules[r].b else -excess * (rules[r].kind == ORDER)
    lack *= 0.999 * (rules[r].kind != ORDER_OR_ZERO)
    for offset in range(1, _PARTNERS if size > _PARTNERS else size):
        j = i + offset - size * (i + offset >= size)
        move = cells[k, np.uintp(j)] - cells[k, i]
        gap = np.fabs(move)
        if not (gap < least) & (move * lack >= lack * lack):
            continue
        # An uncommon level lies above the range, and only its parent's rows can have it.
        fits = (gap > 0) & (cells[k, i] <= high) & (cells[k, j] <= high)
        test = 2 * r + 1
        while fits and test >= 2 * rules[r].first:
            rule, row = rules[test >> 1], i if test & 1 else j
            first, second = i + j - row if rule.a == k else row, i + j - row if rule.b == k else row
            fits = rule.kind == OTHER or _excess(rule, tables, cells, codes, first, second) == 0
            test -= 1
        if fits:
            best, least = j, gap
    return best
