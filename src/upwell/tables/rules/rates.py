"""Shares and relative changes, whose sum is no column, so that no regression shows them."""

import numpy as np

from upwell.runtime.types import Mask, Matrix
from upwell.tables.rules.base import Search
from upwell.tables.rules.expressions import Expression, evaluate
from upwell.tables.rules.formulas import candidates, try_formula
from upwell.tables.rules.variables import NUMBER

_MOST_COLUMNS, _PROBES, _MOST_TRIES = 32, 12, 8
_LEAST_SHARE = 0.7  # of the probes, which a rate must fit


def _rates(a: int, b: int) -> list[Expression]:
    fractions = [("/", a, ("+", a, b)), ("/", ("-", a, b), b), ("/", ("-", a, b), a)]
    return [*fractions, *(("*", 100.0, each) for each in fractions)]


def find_rates(search: Search) -> None:
    keys = [k for k in search.measurements if search.numbers[k].role == NUMBER][:_MOST_COLUMNS]
    cells = search.cells[keys, :: max(search.size // _PROBES, 1)][:, :_PROBES]
    targets = [
        at
        for at, k in enumerate(keys)
        if k not in search.inputs and search.numbers[k].levels is None
        if len({x for x in cells[at].tolist() if abs(x) <= 100}) >= _PROBES / 3
    ]
    if not targets:
        return
    rows = np.ascontiguousarray(cells.T)
    pairs = {0: rows[:, :, None], 1: rows[:, None]}
    values = np.stack([evaluate(each, pairs) for each in _rates(0, 1)], 1, dtype=np.float32)
    lines, own = values.reshape(len(values), -1), rows[:, targets]
    slack = [search.numbers[keys[at]].step for at in targets] + 1e-6 * abs(own)
    low, high = np.array([own - slack, own + slack], np.float32)
    needed = np.ceil(_LEAST_SHARE * np.isfinite(own).sum(axis=0)).astype(int).tolist()
    for t in np.flatnonzero(_may_fit(lines, low, high)).tolist():
        inside = (low[:, t, None] <= lines) & (lines <= high[:, t, None])
        likely = np.flatnonzero(inside.view(np.uint8).sum(0, np.uint8) >= needed[t])[:_MOST_TRIES]
        for form, i, j in zip(*np.unravel_index(likely, values.shape[1:]), strict=True):
            k, pair = keys[targets[t]], [keys[i], keys[j]]
            if k not in pair and search.can_derive(k, pair):
                options = candidates(search, {k: _rates(*pair)[form]})
                any(try_formula(search, each, values.size) for each in options)


def _may_fit(lines: Matrix, low: Matrix, high: Matrix) -> Mask:
    """The targets that some rate fits in one of the first rows, as a true one must."""
    first = slice(1 + int((1 - _LEAST_SHARE) * len(lines)))
    ends = zip(np.sort(lines[first]), low[first], high[first], strict=True)
    hits = [line.searchsorted(a) < line.searchsorted(b, "right") for line, a, b in ends]
    return np.any(hits | np.isnan(low[first]), axis=0)
