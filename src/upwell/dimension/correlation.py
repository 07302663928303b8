"""The correlation matrix of a table and its one eigendecomposition, taken on the shorter side."""

from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis, min_max_axis

from upwell.dimension.outcome import UndefinedDimensionError
from upwell.runtime.types import Floats, Indices

Numbers: TypeAlias = NDArray[np.number] | sparse.sparray | sparse.spmatrix

MAX_SHORTER_SIDE = 10_000
MAX_LOADINGS = 250_000_000
# An eigenvalue or a remaining variance below this share of its scale is rounding error.
NEGLIGIBLE = 1e-10


class Correlations:
    """The Pearson correlations R between the columns that vary.

    A missing cell takes its column's mean. Unlike pairwise deletion, that keeps R positive
    semi-definite and its sampling noise level with the random reference.
    """

    def __init__(self, table: Numbers) -> None:
        self._scores: Any = _scale_sparse(table) if sparse.issparse(table) else _standardise(table)
        self.rows: int = self._scores.shape[0]
        self.columns: int = self._scores.shape[1]
        if self.rows < 3 or self.columns < 2:
            raise UndefinedDimensionError(
                f"an estimate takes at least {'3 rows' if self.rows < 3 else '2 columns that vary'}"
            )
        if min(self.rows, self.columns) > MAX_SHORTER_SIDE:
            raise ValueError(
                f"the table has {self.rows:,} rows and {self.columns:,} columns, and one of the "
                f"two must be at most {MAX_SHORTER_SIDE:,}; pass a random sample of the rows"
            )

    @property
    def is_wide(self) -> bool:
        """Whether there are too few rows for R to have full rank."""
        return self.rows <= self.columns

    @cached_property
    def matrix(self) -> Floats:
        """R itself, columns × columns."""
        product = self._scores.T @ self._scores
        if not sparse.issparse(product):
            return product
        means = self._scores.mean(axis=0)
        return product.toarray() - self.rows * np.outer(means, means)

    @cached_property
    def _decomposition(self) -> tuple[Floats, Floats]:
        values, vectors = np.linalg.eigh(self._row_products() if self.is_wide else self.matrix)
        keep = np.flatnonzero(values > NEGLIGIBLE * values[-1])[::-1]
        return values[keep], vectors[:, keep]

    def _row_products(self) -> Floats:
        """A rows × rows matrix with the same non-zero eigenvalues as R."""
        product = self._scores @ self._scores.T
        if not sparse.issparse(product):
            return product
        product = product.toarray()
        product -= product.mean(axis=0)
        return product - product.mean(axis=1, keepdims=True)

    @property
    def rank(self) -> int:
        """The number of eigenvalues above zero."""
        return len(self._decomposition[0])

    @cached_property
    def eigenvalues(self) -> Floats:
        """One eigenvalue of R per column, largest first."""
        return np.pad(self._decomposition[0], (0, self.columns - self.rank))

    @cached_property
    def loadings(self) -> Floats:
        """The principal components B, columns × rank, scaled so that R = BB'."""
        values, vectors = self._decomposition
        if not self.is_wide:
            return vectors * np.sqrt(values)
        if self.columns * self.rank > MAX_LOADINGS:
            raise UndefinedDimensionError(
                f"it needs {self.columns:,} × {self.rank:,} loadings, "
                f"and the limit is {MAX_LOADINGS:,}"
            )
        # The vectors are orthogonal to a constant, so sparse scores need no centring.
        return self._scores.T @ vectors

    def draw_rows(self, count: int, rng: np.random.Generator) -> Floats:
        """Dense rows drawn with replacement, each column on a scale of its own."""
        rows = self._scores[rng.integers(self.rows, size=count)]
        return rows.toarray() if sparse.issparse(rows) else rows


def _varying(low: Floats, high: Floats) -> Indices:
    """The columns whose range is more than rounding error."""
    infinite = np.flatnonzero(np.isinf(low) | np.isinf(high))
    if infinite.size:
        raise ValueError(f"column {infinite[0]} holds an infinity; replace it, or mark it missing")
    rounding = 4 * np.finfo(np.float64).eps * np.maximum(np.abs(low), np.abs(high))
    return np.flatnonzero(high - low > rounding)


def _standardise(table: NDArray[np.number]) -> Floats:
    """The varying columns, centred and of unit length."""
    low, high = (
        extreme.reduce(table, axis=0, dtype=np.float64, initial=np.nan)
        for extreme in (np.fmin, np.fmax)
    )
    keep = _varying(low, high)
    if keep.size == 0:
        return np.empty((len(table), 0))
    # Going through [0, 1] keeps the squares finite, whatever the units.
    scores = np.subtract(
        table if keep.size == table.shape[1] else table[:, keep], low[keep], dtype=np.float64
    )
    scores /= (high - low)[keep]
    means = scores.mean(axis=0)
    if np.isnan(means).any():
        scores = scores[~np.isnan(scores).all(axis=1)]
        means = np.nanmean(scores, axis=0)
        np.copyto(scores, means, where=np.isnan(scores))
    scores -= means
    scores /= np.sqrt(np.einsum("ij,ij->j", scores, scores))
    return scores


def _scale_sparse(table: Numbers) -> sparse.csr_array:
    """The varying columns, scaled to have unit length once centred. Centring would fill them."""
    scores = sparse.csc_array(table, dtype=np.float64, copy=True)
    scores.sum_duplicates()
    if not (rows := scores.shape[0]):
        return sparse.csr_array((0, 0))
    stored = np.diff(scores.indptr)
    means = np.repeat(np.nan_to_num(mean_variance_axis(scores, axis=0)[0]), stored)
    np.copyto(scores.data, means, where=np.isnan(scores.data))
    keep = _varying(*min_max_axis(scores, axis=0))
    # A column with no zeros loses nothing by centring, and an offset would swamp its products.
    scores.data -= means * np.repeat(stored == rows, stored)
    lengths = np.sqrt(rows * mean_variance_axis(scores, axis=0)[1])
    return sparse.csr_array(scores[:, keep] @ sparse.diags_array(1 / lengths[keep]))
