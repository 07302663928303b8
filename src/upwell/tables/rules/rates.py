"""Shares and relative changes, whose sum is no column, so that no regression shows them."""

import math

import numpy as np

from upwell.tables.rules.base import Search
from upwell.tables.rules.expressions import Expression, evaluate
from upwell.tables.rules.formulas import candidates, try_formula
from upwell.tables.rules.variables import NUMBER

_MOST_COLUMNS, _PROBES, _MOST_TRIES = 32, 12, 8


def _rates(a: int, b: int) -> list[Expression]:
    fractions = [("/", a, ("+", a, b)), ("/", ("-", a, b), b), ("/", ("-", a, b), a)]
    return [*fractions, *(("*", 100.0, each) for each in fractions)]


def find_rates(search: Search) -> None:
    keys = [k for k in search.measurements if search.numbers[k].role == NUMBER][:_MOST_COLUMNS]
    cells = search.cells[keys, :: max(search.size // _PROBES, 1)][:, :_PROBES]
    targets = [
        (k, own, search.numbers[k])
        for k, own in zip(keys, cells, strict=True)
        if k not in search.inputs and search.numbers[k].levels is None
        if len({x for x in own.tolist() if abs(x) <= 100}) >= _PROBES / 3
    ]
    if not targets:
        return
    rows = np.ascontiguousarray(cells.T)
    pairs = {0: rows[:, :, None], 1: rows[:, None]}
    values = np.stack([evaluate(each, pairs) for each in _rates(0, 1)], 1, dtype=np.float32)
    lines = values.reshape(len(values), -1)
    for k, own, number in targets:
        ends = own + np.array([[-1], [1]]) * (number.step + 1e-6 * abs(own))
        low, high = ends.astype(np.float32)[:, :, None]
        fits = ((low <= lines) & (lines <= high)).view(np.uint8).sum(0, np.uint8)
        likely = np.flatnonzero(fits >= math.ceil(0.7 * np.isfinite(own).sum()))[:_MOST_TRIES]
        for form, i, j in zip(*np.unravel_index(likely, values.shape[1:]), strict=True):
            if k not in (pair := [keys[i], keys[j]]) and search.can_derive(k, pair):
                options = candidates(search, {k: _rates(*pair)[form]})
                any(try_formula(search, each, values.size) for each in options)
