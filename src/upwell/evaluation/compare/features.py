"""What the classifiers see of a table."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from upwell.tables.encoding import Encoder
from upwell.tables.kinds import CARRIED, Kinds


@dataclass(frozen=True)
class SparseEncoder:
    """Keeps a sparse matrix sparse, with every used column scaled to at most 1 in size.

    `Encoder` keeps only the commonest columns, and a rare class's own words are not among them.
    """

    scaling: sparse.csr_matrix

    @classmethod
    def learn(cls, X: Any, column_kinds: Kinds | None = None) -> Self:
        """Leave out the empty columns, and those that `column_kinds` calls ids or text."""
        sizes = abs(_filled(X)).max(axis=0).toarray().ravel()
        sizes[[column for column, kind in (column_kinds or {}).items() if kind in CARRIED]] = 0
        used = np.flatnonzero(sizes)
        cells = 1 / sizes[used], (used, np.arange(len(used)))
        return cls(sparse.csr_matrix(cells, (len(sizes), len(used))))

    def transform(self, X: Any) -> sparse.csr_matrix:
        """The scaled columns, with 0 for a missing cell."""
        return (_filled(X) @ self.scaling).sorted_indices()


def encoder_for(X: Any) -> type[Encoder] | type[SparseEncoder]:
    """The class that turns tables like `X` into numbers."""
    return SparseEncoder if sparse.issparse(X) else Encoder


def _filled(X: Any) -> sparse.csr_matrix:
    matrix = sparse.csr_matrix(X, dtype=float, copy=True)
    matrix.data[np.isnan(matrix.data)] = 0
    return matrix
