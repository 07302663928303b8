"""The members that work by distance: kernel ridge regression and nearest neighbours."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp
from scipy.linalg import cho_factor, cho_solve

from upwell.models.rare.arrays import Rows, Stored, check, dense, require, variances
from upwell.runtime.compiler import kernel
from upwell.runtime.types import Floats, Indices, Matrix, Vector

_RIDGE = 2.0
_BLUR = 0.05
"""Added in quadrature to each distance, so that a copy of a row is not infinitely near."""
_NEIGHBOURS = 5
_BLOCK = 64


@dataclass(frozen=True)
class Scaler(Stored):
    """asinh((x - centre) / scale), which is linear near the centre and logarithmic in the tails."""

    centre: Vector
    scale: Vector

    def __post_init__(self) -> None:
        check("centre", self.centre, np.float32, None)
        check("scale", self.scale, np.float32, len(self.centre))
        require((self.scale > 0).all(), "scale")

    @classmethod
    def fit(cls, X: Rows) -> Self:
        if isinstance(X, sp.csr_array):
            # Unit variance would blow up the rarest words, so only large columns are shrunk.
            squares = np.bincount(X.indices, np.square(X.data, dtype=float), X.shape[1])
            typical = np.sqrt(squares / np.bincount(X.indices, minlength=X.shape[1]).clip(1))
            return cls(np.zeros(X.shape[1], np.float32), typical.clip(1).astype(np.float32))
        spread = 2 * X.std(axis=0, dtype=float)
        spread = spread.clip(max=np.finfo(np.float32).max).astype(np.float32)
        return cls(np.quantile(X, 0.5, axis=0, method="lower"), np.where(spread > 0, spread, 1))

    def transform(self, X: Rows) -> Rows:
        if isinstance(X, sp.csr_array):
            cells = np.arcsinh(X.data / self.scale[X.indices])
            return sp.csr_array((cells, X.indices, X.indptr), X.shape)
        return np.arcsinh(((X - self.centre) / self.scale).clip(-1e9, 1e9))


@dataclass(frozen=True)
class References(Stored):
    """Training rows to measure distances to: the real ones class by class, then synthetic ones."""

    stretch: Vector
    """Multiplies each column, so that the important ones count for more."""
    cells: Vector
    columns: Indices
    row_starts: Indices
    """With `cells` and `columns`, the rows in compressed sparse form."""
    class_starts: Indices
    neighbours: Indices
    """How many of each class's nearest rows are averaged."""
    dual: Matrix

    def __post_init__(self) -> None:
        check("stretch", self.stretch, np.float32, None)
        check("cells", self.cells, np.float32, None)
        check("columns", self.columns, np.int64, len(self.cells))
        check("dual", self.dual, np.float32, None, None)
        check("row_starts", self.row_starts, np.int64, len(self.dual) + 1)
        check("neighbours", self.neighbours, np.int64, None)
        check("class_starts", self.class_starts, np.int64, len(self.neighbours) + 1)
        require(((self.columns >= 0) & (self.columns < len(self.stretch))).all(), "columns")
        for name, end in (("row_starts", len(self.cells)), ("class_starts", len(self.dual))):
            starts = getattr(self, name)
            require(
                starts[0] == 0 and (starts[:-1] <= starts[1:]).all() and starts[-1] <= end, name
            )
        sizes = np.diff(self.class_starts)
        require(((self.neighbours > 0) & (self.neighbours <= sizes)).all(), "neighbours")

    @classmethod
    def fit(
        cls, X: Rows, targets: Floats, weights: Floats, sizes: Indices, stretch: Floats
    ) -> Self:
        """`sizes` counts each class's real rows, which lead X in the order of the classes."""
        radius = np.sqrt(variances(X) @ stretch**2) or 1
        factors = (stretch / radius).astype(np.float32)
        rows = _stretched(X, factors)
        norms = (rows * rows).sum(axis=1)
        _to_distances(gram := dense(rows @ rows.T), norms, norms)
        gram = np.exp(np.negative(gram, out=gram), out=gram)
        # The floor keeps the matrix positive definite in float32.
        gram[np.diag_indices(len(gram))] += np.clip(_RIDGE / weights, 0.01, 1e9)
        factor = cho_factor(gram.T, overwrite_a=True, check_finite=False)
        centred = targets - np.average(targets, axis=0, weights=weights)
        dual = cho_solve(factor, centred.astype(np.float32), check_finite=False)
        kept = sp.csr_array(rows)
        return cls(
            factors,
            kept.data,
            kept.indices.astype(np.int64),
            kept.indptr.astype(np.int64),
            np.append(0, sizes.cumsum()),
            np.minimum(_NEIGHBOURS, sizes),
            np.ascontiguousarray(dual),
        )

    @cached_property
    def _transposed(self) -> sp.csr_array:
        shape = len(self.dual), len(self.stretch)
        return sp.csr_array((self.cells, self.columns, self.row_starts), shape).T.tocsr()

    @cached_property
    def _dense_transposed(self) -> Matrix:
        return self._transposed.toarray()

    @cached_property
    def _norms(self) -> Vector:
        return (self._transposed * self._transposed).sum(axis=0)

    def predict(self, X: Rows) -> tuple[Floats, Floats]:
        """The regression's outputs, and the log of the mean distance to each class's nearest."""
        rows, count = _stretched(X, self.stretch), X.shape[0]
        if sp.issparse(rows):
            others = self._transposed
        else:
            # BLAS rounds by the shape of its input. In full blocks, no row depends on its batch.
            rows, others = np.pad(rows, [(0, -count % _BLOCK), (0, 0)]), self._dense_transposed
        norms = (rows * rows).sum(axis=1)
        outputs, nearest = [], np.empty((rows.shape[0], len(self.neighbours)))
        least = np.empty(self.neighbours.max(), np.float32)
        for start in range(0, count, _BLOCK):
            block = slice(start, start + _BLOCK)
            _to_distances(gaps := dense(rows[block] @ others), norms[block], self._norms)
            _mean_nearest(gaps, self.class_starts, self.neighbours, least, nearest[block])
            similar = np.exp(np.negative(gaps, out=gaps), out=gaps)
            outputs.append(np.einsum("ij,kj->ik", similar, np.ascontiguousarray(self.dual.T)))
        return np.concatenate(outputs, dtype=float)[:count], np.log(nearest[:count])


def _stretched(X: Rows, stretch: Vector) -> Rows:
    if isinstance(X, sp.csr_array):
        return sp.csr_array((X.data * stretch[X.indices], X.indices, X.indptr), X.shape)
    return np.ascontiguousarray(X * stretch)


@kernel(fastmath={"nnan", "nsz"})
def _to_distances(products: Matrix, norms: Vector, other_norms: Vector) -> None:
    """Turn inner products into Euclidean distances, in place."""
    for i in range(products.shape[0]):
        for j in range(products.shape[1]):
            square = norms[i] + other_norms[j] - np.float32(2) * products[i, j]
            products[i, j] = np.sqrt(max(square, np.float32(0)) + np.float32(_BLUR**2))


@kernel()
def _mean_nearest(
    gaps: Matrix, starts: Indices, neighbours: Indices, least: Vector, means: Floats
) -> None:
    for label, k in enumerate(neighbours):
        for row in range(len(gaps)):
            least[:] = limit = np.float32(np.inf)
            for gap in gaps[row, starts[label] : starts[label + 1]]:
                if gap < limit:
                    for place in range(k):  # insertion into the sorted list
                        least[place], gap = min(gap, least[place]), max(gap, least[place])
                    limit = least[k - 1]
            total = np.float32(0)
            for place in range(k):
                total += least[place]
            means[row, label] = total / k
