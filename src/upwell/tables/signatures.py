"""Exact values that mark a minority, such as a fraud's fixed amount, or one equal to the balance.

A value beside such a one means nothing, so it must be kept as it is and learned as a level.
"""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from upwell.runtime.types import Floats, Indices, Mask, Matrix

_MINORITY_ROWS, _OTHER_ROWS = 128, 1024
_FEWEST_ROWS, _LEAST_SHARE, _LEAST_RATIO, _CHANCE = 3, 0.1, 5, 1e-6
_PAIRED_ROWS, _PAIRED_COLUMNS, _MOST_PAIRS = 16, 512, 4

Marks = list[tuple[int, Mask]]
"""Columns, each with the rows whose cell marks the minority."""


def probed_rows(minority: Mask) -> tuple[Indices, Indices]:
    """A bounded number of the minority's rows, and of the others."""
    own, others = np.flatnonzero(minority), np.flatnonzero(~minority)
    return own[:: 1 + len(own) // _MINORITY_ROWS], others[:: 1 + len(others) // _OTHER_ROWS]


def without_copies(rows: NDArray[Any]) -> NDArray[Any]:
    """Copies share all their values, which is no evidence."""
    return rows[[*{row.tobytes(): i for i, row in enumerate(rows)}.values()]]


def find_signatures(raw: Floats | Matrix, minority: Mask, columns: Indices) -> dict[int, Floats]:
    """By column, the values that many minority rows share, and hardly any other row."""
    own, others = probed_rows(minority)
    rows = raw[own]
    if len(rows) < _FEWEST_ROWS or not len(others) or not len(columns):
        return {}
    lines = np.sort(rows.T[columns])
    run = max(_FEWEST_ROWS, int(_LEAST_SHARE * len(rows))) - 1
    likely = columns[(lines[:, run:] == lines[:, :-run]).any(axis=1)]
    if not len(likely):
        return {}
    rows = without_copies(rows)
    majority = raw[others][:, likely]
    found = {j: _marking(rows[:, j], majority[:, k], run) for k, j in enumerate(likely.tolist())}
    return {j: values for j, values in found.items() if len(values)}


def find_equal_pairs(raw: Floats, minority: Mask, columns: Indices) -> Indices:
    """Columns that agree in many minority rows and few others, as a theft and a balance do."""
    own, others = probed_rows(minority)
    cells = raw[own[:: 1 + len(own) // _PAIRED_ROWS, None], columns := columns[:_PAIRED_COLUMNS]]
    ordered = np.sort(cells)
    ties = (ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] != 0)
    if np.count_nonzero(ties) < _FEWEST_ROWS:
        return np.empty((0, 2), np.intp)
    order = cells.argsort(kind="stable")
    seen = Counter(zip(order[:, :-1][ties].tolist(), order[:, 1:][ties].tolist(), strict=True))
    likely = [pair for pair, count in seen.most_common(4 * _MOST_PAIRS) if count >= _FEWEST_ROWS]
    if not len(pairs := columns[np.array(likely, np.intp).reshape(-1, 2)]):
        return pairs
    mine = without_copies(raw[own])
    counts, usual = are_equal(mine, pairs).sum(axis=0), are_equal(raw[others], pairs).sum(axis=0)
    # Two columns that each have a fixed value agree in other rows of the minority too.
    shuffled = np.sum(mine[:, pairs[:, 0]] == np.roll(mine[:, pairs[:, 1]], 1, axis=0), axis=0)
    apart = _are_apart(counts, len(mine), usual, len(others)) & (3 * shuffled < counts)
    return pairs[apart][:_MOST_PAIRS]


def are_equal(rows: Floats, pairs: Indices) -> Mask:
    """By row and pair of columns. Two zeros say nothing."""
    return (rows[:, pairs[:, 0]] == rows[:, pairs[:, 1]]) & (rows[:, pairs[:, 0]] != 0)


def _are_apart(counts: Indices, rows: int, other_counts: Indices, other_rows: int) -> Mask:
    usual = (other_counts + 1) / (other_rows + 1)
    return (counts > _LEAST_RATIO * usual * rows) & (bdtrc(counts - 1, rows, usual) < _CHANCE)


def _marking(own: Floats | Matrix, others: Floats | Matrix, run: int) -> Floats:
    values, counts = np.unique(own.astype(float), return_counts=True, equal_nan=False)
    values, counts = values[counts > run], counts[counts > run]
    apart = _are_apart(counts, len(own), (others[:, None] == values).sum(axis=0), len(others))
    if not apart.any():
        return np.empty(0)
    # A class that is merely narrow also has the values on either side.
    gaps = np.diff(np.unique(np.append(own, others)))
    beside = (np.abs(own[:, None] - values) < 2.5 * np.nanmin(gaps, initial=np.inf)).sum(0) - counts
    return values[apart & (2 * beside < counts)]
