"""Any table's columns on one scale, to tell which of its rows are alike."""

from collections.abc import Collection

import numpy as np
import pandas as pd
import scipy.sparse as sp

from upwell.runtime.types import Floats, Indices
from upwell.tables import series as native
from upwell.tables.table import Table, take_rows

MOST_COLUMNS = 64


def column_of(table: Table, column: int) -> pd.Series:
    """One column's values."""
    core = table.core
    if native.is_frame(core):
        return pd.Series(native.to_numpy(native.column_at(core, column)))
    return pd.Series(core[:, [column]].toarray()[:, 0] if sp.issparse(core) else core[:, column])


def some_columns(table: Table, rows: Indices, but: Collection[int] = ()) -> list[pd.Series]:
    """The `rows` of columns from across the table, or of a sparse table's fullest."""
    width = len(table.names)
    chosen = np.arange(0, width, 1 + width // (MOST_COLUMNS + 1))
    if sp.issparse(table.core):
        chosen = np.argsort(-(table.core[rows] != 0).sum(axis=0))[:MOST_COLUMNS]
    part = take_rows(table, rows)
    return [column_of(part, j) for j in chosen.tolist() if j not in but]


def rank_scores(table: Table, rows: Indices, but: Collection[int] = ()) -> Floats:
    """Centred ranks, on which no outlier or uncommon level weighs much."""
    scores = [np.zeros(len(rows))]
    for values in some_columns(table, rows, but):
        if values.dtype.kind == "O":
            values = pd.Series(pd.util.hash_array(values.map(str).to_numpy(object)))
        ranks = values.rank(na_option="top").to_numpy() / len(rows)
        # A row number would make neighbours alike, and two uncommon flags any period likely.
        if (np.diff(ranks) < 0).any() and ranks.var() > 0.02:
            scores.append(ranks - ranks.mean())
    return np.column_stack(scores)
