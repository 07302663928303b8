"""Recognise a resampled table that carries no mark of its new rows.

New rows come last, in one block per class, and take their parents in turn. So a block ends the
table and fills its class to a round share of the largest, or its rows echo each other with a
period equal to the number of parents.
"""

from collections.abc import Hashable

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.fft import irfft, next_fast_len, rfft
from scipy.special import chdtrc

from upwell.runtime.types import Floats, Indices
from upwell.tables import series as native
from upwell.tables.labels import Labels
from upwell.tables.table import Table, take_rows

_SHORTEST_BLOCK = 14
"""In a shuffled, balanced table, so long a run comes last once in 8,000 times."""
_ROUND_RATIOS = (0.1, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.75, 0.8, 0.9)
_MOST_ROWS, _MOST_COLUMNS, _MOST_BLOCKS = 30_000, 64, 20
_FALSE_ALARMS = 1e-5


def find_new_rows(X: object, y: object) -> tuple[Hashable, int] | None:
    """The class and the first row of a block that looks like a sampler's new rows, if any does."""
    labels = Labels.read(y)
    codes, counts = labels.codes, np.bincount(labels.codes)
    starts = np.flatnonzero(np.diff(codes, prepend=-1))
    lengths, classes = np.diff(starts, append=len(codes)), codes[starts]
    for run in range(len(starts) - 1, max(len(starts) - 1 - min(len(counts), _MOST_BLOCKS), 0), -1):
        code, length = classes[run], lengths[run]
        if code in classes[run + 1 :]:
            break
        if length < _SHORTEST_BLOCK:
            continue
        others = np.where(np.arange(len(counts)) == code, 0, counts)
        largest, earlier = int(others.argmax()), lengths[:run][classes[:run] == code]
        # Sorted tables put end to end also end in a block, but their earlier blocks are as long.
        alone = len(earlier) and length > 3 * earlier.max()
        filled = (
            len(earlier)
            and counts[code] == others[largest]
            and (alone or np.sum(classes == largest) == 1)
        )
        rounded = alone and counts[code] in (
            np.array(_ROUND_RATIOS) * others[largest] + 1e-6
        ).astype(int)
        if (
            filled
            or (rounded and others[largest] >= 200)
            or (
                counts[code] <= others[largest]
                and _is_periodic(X, np.arange(starts[run], starts[run] + length), earlier.sum())
                # A panel that cycles through its subjects is periodic in every class.
                and not _is_periodic(X, np.flatnonzero(codes == largest), 0)
            )
        ):
            return labels.classes[code], int(starts[run])
    return None


def _is_periodic(X: object, rows: Indices, shortest: int) -> bool:
    """Whether rows a period apart are alike and neighbours are not, by an analysis of variance."""
    scores = _rank_scores(X, rows[:_MOST_ROWS])
    n, size = len(scores), next_fast_len(2 * len(scores))
    products = irfft((np.abs(rfft(scores, size, axis=0)) ** 2).sum(axis=1), size)[:n]
    periods = np.arange(max(shortest, 2), 2 * n // 3)
    if not len(periods) or products[0] < 1e-9:
        return False
    echoes = np.array([products[period::period].sum() for period in periods])
    pairs = np.array([np.sum(n - np.arange(period, n, period)) for period in periods])
    # Satterthwaite's approximation allows for correlated columns.
    spread = np.sqrt(pairs * np.sum((scores.T @ scores / n) ** 2))
    freedom = periods * products[0] ** 2 / np.sum((scores.T @ scores) ** 2)
    chance = chdtrc(freedom, np.maximum(freedom + np.sqrt(2 * freedom) * echoes / spread, 0))
    likeness = echoes / pairs / (products[0] / n)
    clear = likeness > max(0.03, 2 * products[1] / products[0])
    return bool(np.any(clear & (chance < _FALSE_ALARMS / len(periods))))


def _rank_scores(X: object, rows: Indices) -> Floats:
    """Centred ranks, on which no outlier or uncommon level weighs much."""
    core = take_rows(Table.open(X).core, rows)
    if sp.issparse(core):
        core = core[:, np.argsort(-(core != 0).sum(axis=0))[:_MOST_COLUMNS]].toarray()
    columns = native.split_columns(core) if native.is_frame(core) else core.T
    scores = []
    for column in columns[:: 1 + len(columns) // (_MOST_COLUMNS + 1)]:
        values = pd.Series(native.to_numpy(column) if native.is_series(column) else column)
        if values.dtype == object:
            values = pd.Series(pd.util.hash_array(values.astype(str).to_numpy(object)))
        ranks = values.rank(na_option="top").to_numpy()
        # A row number would make neighbours alike, and two uncommon flags any period likely.
        if (np.diff(ranks) < 0).any() and np.var(ranks / len(rows)) > 0.02:
            scores.append(ranks / len(rows) - ranks.mean() / len(rows))
    return np.column_stack([np.zeros(len(rows)), *scores])
