"""The oversamplers to beat. They take a matrix of numbers and grow every class to the largest.

Duplication and SMOTE need no other package. The rest wrap imbalanced-learn, with the neighbour
counts lowered to what a tiny class can supply.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_X_y

from upwell.generators.manifolds.interpolation import fit_interpolation
from upwell.runtime.random import KEY_LIMIT

Resampled = tuple[Any, NDArray[Any]]


def baselines(*, random_state: int | None = None, for_sparse: bool = False) -> dict[str, Any]:
    """Every baseline that is installed. Kernel jitter would fill a sparse matrix's cells."""
    kinds: dict[str, type] = {"duplication": Duplication, "SMOTE": SMOTE}
    if find_spec("imblearn"):
        kinds |= {
            "Borderline SMOTE": BorderlineSMOTE,
            "SMOTE + Tomek links": SMOTETomek,
            "SMOTE + one-sided selection": SMOTEOneSided,
            "ADASYN": ADASYN,
        }
        if not for_sparse:
            kinds["kernel jitter"] = KernelJitter
    return {name: kind(random_state=random_state) for name, kind in kinds.items()}


class Duplication(BaseEstimator):
    """Random oversampling: copies of the rare rows, drawn with replacement."""

    def __init__(self, *, random_state: int | None = None) -> None:
        self.random_state = random_state

    def fit_resample(self, X: Any, y: ArrayLike) -> Resampled:
        X, y = check_X_y(X, y, accept_sparse="csr", dtype=[np.float64, np.float32])
        rng = np.random.default_rng(self.random_state)
        labels, counts = np.unique(y, return_counts=True)
        blocks = [
            self._grow(X[y == label], rng.integers(count, size=counts.max() - count), rng)
            for label, count in zip(labels, counts, strict=True)
            if count < counts.max()
        ]
        rows = sparse.vstack([X, *blocks], "csr") if sparse.issparse(X) else np.vstack([X, *blocks])
        return rows, np.concatenate([y, np.repeat(labels, counts.max() - counts)])

    def _grow(self, rare: Any, parents: NDArray[np.intp], rng: np.random.Generator) -> Any:
        return rare[parents]

    def _by_imblearn(self, name: str, X: Any, y: ArrayLike, **settings: int) -> Resampled:
        kind = getattr(import_module("imblearn.over_sampling"), name)
        return kind(random_state=self.random_state, **settings).fit_resample(X, y)


class SMOTE(Duplication):
    """New rows on the line from a rare row to one of its `k_neighbors` nearest rare rows."""

    def __init__(self, *, k_neighbors: int = 5, random_state: int | None = None) -> None:
        self.k_neighbors = k_neighbors
        self.random_state = random_state

    def _grow(self, rare: Any, parents: NDArray[np.intp], rng: np.random.Generator) -> Any:
        used = np.unique(rare.indices) if sparse.issparse(rare) else None
        rows = np.asarray(rare if used is None else rare[:, used].toarray(), np.float32)
        if (rows == rows[0]).all():
            return rare[parents]
        model = fit_interpolation(rows, n_neighbors=self.k_neighbors)
        if used is None:
            return model.sample(parents, int(rng.integers(KEY_LIMIT)))
        # A block at a time, since the new rows together would be large as a dense matrix.
        blocks = [
            sparse.csr_matrix(model.sample(block, int(rng.integers(KEY_LIMIT))))
            for block in np.array_split(parents, -(-len(parents) // 512))
        ]
        new = sparse.vstack(blocks, "csr")
        return type(rare)((new.data, used[new.indices], new.indptr), (len(parents), rare.shape[1]))

    def _neighbours(self, y: ArrayLike) -> int:
        return max(1, min(self.k_neighbors, int(np.unique(y, return_counts=True)[1].min()) - 1))


class SMOTETomek(SMOTE):
    """SMOTE, then both rows of each Tomek link are removed."""

    def fit_resample(self, X: Any, y: ArrayLike) -> Resampled:
        from imblearn.under_sampling import TomekLinks

        return TomekLinks(sampling_strategy="all").fit_resample(*super().fit_resample(X, y))


class SMOTEOneSided(SMOTE):
    """SMOTE, then one-sided selection thins the class that was largest."""

    def fit_resample(self, X: Any, y: ArrayLike) -> Resampled:
        from imblearn.under_sampling import OneSidedSelection

        labels, counts = np.unique(y, return_counts=True)
        X, y = super().fit_resample(X, y)
        # imbalanced-learn protects the smallest class. After SMOTE all tie and it takes the
        # first that it meets, which must not be the one to thin.
        order = np.argsort(y == labels[counts.argmax()], kind="stable")
        selection = OneSidedSelection(
            sampling_strategy=[labels[counts.argmax()]], random_state=self.random_state
        )
        return selection.fit_resample(X[order], y[order])


class BorderlineSMOTE(SMOTE):
    """SMOTE from the rare rows that have mostly, but not only, common neighbours."""

    def fit_resample(self, X: Any, y: ArrayLike) -> Resampled:
        near = {"k_neighbors": self._neighbours(y), "m_neighbors": min(10, np.size(y) - 1)}
        return self._by_imblearn("BorderlineSMOTE", X, y, **near)


class ADASYN(SMOTE):
    """SMOTE with more new rows around the rare rows that have more common neighbours."""

    def fit_resample(self, X: Any, y: ArrayLike) -> Resampled:
        return self._by_imblearn("ADASYN", X, y, n_neighbors=self._neighbours(y))


class KernelJitter(Duplication):
    """Copies with Gaussian noise of Silverman's width: the smoothed bootstrap, or ROSE."""

    def fit_resample(self, X: Any, y: ArrayLike) -> Resampled:
        return self._by_imblearn("RandomOverSampler", X, y, shrinkage=1)
