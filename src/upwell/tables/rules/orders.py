"""One column that never passes another: low <= high, start <= end."""

import numpy as np

from upwell.runtime.compiler import kernel
from upwell.runtime.types import Floats, Indices
from upwell.tables.rules.base import Search, surprise
from upwell.tables.rules.declared import Condition
from upwell.tables.rules.expressions import Expression, evaluate, variables_in
from upwell.tables.rules.limits import Limit
from upwell.tables.rules.screen import likely_orders
from upwell.tables.rules.sweep import ORDER, ORDER_OR_ZERO
from upwell.tables.rules.variables import NUMBER

_MOST_TRIED, _SHUFFLES = 4000, 8


def find_orders(search: Search) -> None:
    """An order counts if the columns, paired at random, would have broken it many times."""
    cells, numbers = search.cells, {k: search.numbers[k] for k in search.measurements}
    if len(numbers) < 2:
        return
    # Clocks of one zone can be compared as they are.
    zoned = len({date.clock.zone for date in search.dates.values()}) > 1
    operands: list[Expression] = [search.operand(k) if zoned else k for k in numbers]
    if years := [k for k, n in numbers.items() if n.role == NUMBER and 1900 < n.high < 2200]:
        operands += [("year", k) for k in search.dates if k in numbers]
    first_nonzero, zeros = len(operands), (cells == 0).any(axis=1)
    operands += [("nonzero", k) for k, each in numbers.items() if zeros[k] and each.low == 0]
    keys = [next(variables_in(operand)) for operand in operands]
    roles = np.array([numbers[k].role for k in keys])
    roles[len(numbers) : first_nonzero] = NUMBER
    values = np.array([evaluate(operand, cells) for operand in operands])
    pairs = np.column_stack(likely_orders(values))
    low, high = pairs.T
    overlap = np.fmax.reduce(values, axis=1)[low] > np.fmin.reduce(values, axis=1)[high]
    pairs = pairs[overlap & (low < first_nonzero) & (roles[low] == roles[high])]
    pairs = pairs[np.abs(pairs @ [1, -1]).argsort(kind="stable")[:_MOST_TRIED]]
    _weigh_orders(values, pairs, search.dirty, evidence := np.zeros(len(pairs)))
    if not len(pairs := pairs[evidence >= search.threshold(evidence, len(pairs) + len(keys))]):
        return
    # Near pairs come first, so that those which follow from them can be passed over.
    missing = np.isnan(values).sum(axis=1)
    means = np.nansum(values, axis=1) / (search.size - missing)
    pairs = pairs[np.lexsort((means[pairs] @ [-1, 1], pairs[:, 1] >= first_nonzero))]
    implied, derivations = np.eye(len(cells), dtype=bool), search.derivations()
    for a, b in pairs.tolist():
        j, k = keys[a], keys[b]
        by_year = roles[a] == NUMBER and bool({j, k} & search.dates.keys())
        if implied[j, k] or {j, k} in derivations or (by_year and not {j, k} & set(years)):
            continue
        gap, slack = values[b] - values[a], 1e-3 * min(numbers[j].step, numbers[k].step)
        gap = gap[gap >= -slack]
        gaps = np.array([gap.min() * (gap.min() > slack) - slack, gap.max() + slack])
        rule = Limit(ORDER_OR_ZERO if b >= first_nonzero else ORDER, (j, k), gaps)
        plain = isinstance(operands[a], int) and (operands[b] == k or b >= first_nonzero)
        kept = rule if plain else Condition(("<=", operands[a], operands[b]))
        # Nothing follows through a cell that may be missing or 0, or from a rule with exceptions.
        if search.accept(kept):
            implied[j, k] = True
            if kept.exempt is None or not kept.exempt[search.parents[search.twins]].any():
                below = np.arange(len(cells)) == j if missing[a] else implied[:, j]
                above = np.arange(len(cells)) == k if missing[b] else implied[k]
                implied |= below[:, None] & above


@kernel(error_model="numpy")
def _weigh_orders(columns: Floats, pairs: Indices, dirty: int, evidence: Floats) -> None:
    """For each pair (low, high), -log p of so few rows that break the order, unless many do."""
    rows = columns.shape[1]
    for at in range(len(pairs)):
        low, high = columns[pairs[at, 0]], columns[pairs[at, 1]]
        broken = both = crossed = paired = 0
        for shuffle in range(1 + _SHUFFLES):
            shifted = high[shuffle * rows // (3 * _SHUFFLES) :]
            for i in range(len(shifted)):
                crossed += low[i] > shifted[i]
                paired += (low[i] == low[i]) & (shifted[i] == shifted[i])
            if shuffle == 0:
                broken, both, crossed, paired = crossed, paired, 0, 0
                if broken > min(dirty, 1 + both // 25):
                    break
        # Dirt is rare beside what chance gives. A mere correlation leaves more.
        if paired and 20 * broken <= both * crossed / paired:
            evidence[at] = surprise(both * crossed / paired, broken)
