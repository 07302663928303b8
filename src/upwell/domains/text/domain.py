"""The domain of word counts, TF-IDF and other sparse counts."""

import numpy as np
import scipy.sparse as sp

from upwell.domains.table.domain import Tables
from upwell.domains.text.method import WordCodec
from upwell.tables.codec import Codec
from upwell.tables.lengths import length_order
from upwell.tables.table import Table

_FEWEST_COLUMNS, _MOST_FILLED = 256, 0.1
_LEAST_LENGTH_VARIATION = 0.2


class Text(Tables):
    """Sparse rows whose stored cells say which words a document has."""

    name = "text"

    def recognises(self, table: Table) -> bool:
        if len(table.names) < _FEWEST_COLUMNS or not _is_sparse_and_complete(table):
            return False
        rows, stored = table.core, np.diff(table.core.indptr)
        # A one-hot coded table has as many cells or flags in each row. Documents differ in length.
        flags = np.bincount(rows.indices[rows.data != 1], minlength=len(table.names)) == 0
        for cells in (stored, rows @ flags.astype(float)):
            if cells.any() and cells.std() <= _LEAST_LENGTH_VARIATION * cells.mean():
                return False
        counts = rows.data.min() >= 0 and rows.data.max() > 1 and not (rows.data % 1).any()
        thin = stored.mean() <= _MOST_FILLED * len(table.names)
        return bool(thin and (counts or length_order(rows)))

    def check_table(self, table: Table) -> None:
        if not _is_sparse_and_complete(table):
            raise ValueError(
                'domain="text" needs a SciPy sparse matrix with no missing cell, such as '
                "CountVectorizer or TfidfVectorizer returns."
            )

    def copier(self, sample: Table, spread: float) -> Codec:
        return WordCodec.learn(sample.core, spread)


def _is_sparse_and_complete(table: Table) -> bool:
    return bool(sp.issparse(table.core) and not np.isnan(table.core.data).any())
