"""The oversamplers to beat. They take a matrix of numbers and grow every class to the largest."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.utils import check_X_y

from upwell.generators.manifolds.interpolation import fit_interpolation
from upwell.runtime.random import KEY_LIMIT
from upwell.runtime.types import Indices, Mask

Resampled = tuple[Any, NDArray[Any]]

_imblearn = partial(import_module, "imblearn.over_sampling")


@dataclass(kw_only=True, eq=False, repr=False)
class Duplication(BaseEstimator):
    """Random oversampling: copies of the minority rows, drawn with replacement."""

    random_state: int | None = None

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

    def _grow(self, rows: Any, parents: Indices, rng: np.random.Generator) -> Any:
        return rows[parents]


class SMOTE(Duplication):
    """New rows on the line from a minority row to one of its five nearest."""

    def _grow(self, rows: Any, parents: Indices, rng: np.random.Generator) -> Any:
        dense = rows[:, np.union1d(rows.indices, 0)].toarray() if sparse.issparse(rows) else rows
        model = fit_interpolation(dense.astype(np.float32))
        if sparse.issparse(rows):  # The new rows together would be large as a dense matrix.
            firsts = np.unique(model.row_of_parent, return_index=True)[1]
            model = replace(model, rows=sparse.csr_array(rows[firsts], dtype=np.float32))
        return model.sample(parents, int(rng.integers(KEY_LIMIT)))


class SMOTETomek(SMOTE):
    """SMOTE, then both rows of each Tomek link are removed."""

    def fit_resample(self, X: Any, y: ArrayLike) -> Resampled:
        X, y = super().fit_resample(X, y)
        kept = ~in_tomek_link(X, y)
        return X[kept], y[kept]


class SMOTEOneSided(SMOTE):
    """SMOTE, then one-sided selection (Kubat and Matwin, 1997) thins the class that was largest."""

    def fit_resample(self, X: Any, y: ArrayLike) -> Resampled:
        X, grown = super().fit_resample(X, y)
        thinned = grown == Counter(np.asarray(y)).most_common(1)[0][0]
        kept = ~thinned
        kept[np.random.default_rng(self.random_state).choice(np.flatnonzero(thinned))] = True
        kept[~kept] = ~KNeighborsClassifier(1).fit(X[kept], thinned[kept]).predict(X[~kept])
        kept[kept] = ~(thinned[kept] & in_tomek_link(X[kept], grown[kept]))
        return X[kept], grown[kept]


def in_tomek_link(X: Any, y: NDArray[Any]) -> Mask:
    """The rows of different classes that are each other's nearest.

    The search takes quadratic time. It starts outside the largest class, where each link has an
    end, and so takes about half as long as imbalanced-learn's.
    """
    search, linked = NearestNeighbors(n_neighbors=2).fit(X), np.zeros(len(y), bool)
    starts = np.flatnonzero(y != Counter(y).most_common(1)[0][0])
    ends = search.kneighbors(X[starts])[1][:, 1]
    if (differ := y[starts] != y[ends]).any():
        pairs = np.column_stack([starts, ends])[differ]
        linked[pairs[search.kneighbors(X[pairs[:, 1]])[1][:, 1] == pairs[:, 0]]] = True
    return linked


class BorderlineSMOTE(Duplication):
    """SMOTE from the minority rows that have mostly, but not only, majority neighbours."""

    def fit_resample(self, X: Any, y: ArrayLike) -> Resampled:
        near = {"k_neighbors": _neighbours(y), "m_neighbors": min(10, np.size(y) - 1)}
        return _imblearn().BorderlineSMOTE(**near, **self.get_params()).fit_resample(X, y)


class ADASYN(Duplication):
    """SMOTE with more new rows around the minority rows that have more majority neighbours."""

    def fit_resample(self, X: Any, y: ArrayLike) -> Resampled:
        sampler = _imblearn().ADASYN(n_neighbors=_neighbours(y), **self.get_params())
        return sampler.fit_resample(X, y)


class KernelJitter(Duplication):
    """Copies with Gaussian noise of Silverman's width: the smoothed bootstrap, or ROSE."""

    def fit_resample(self, X: Any, y: ArrayLike) -> Resampled:
        return _imblearn().RandomOverSampler(shrinkage=1, **self.get_params()).fit_resample(X, y)


def _neighbours(y: ArrayLike) -> int:
    """The usual five, or as many as a tiny class has."""
    return int(np.clip(np.unique(y, return_counts=True)[1].min() - 1, 1, 5))


def variants(for_sparse: bool) -> dict[str, Duplication]:
    """SMOTE's variants, which come with imbalanced-learn. Jitter would fill a sparse matrix."""
    if not find_spec("imblearn"):
        return {}
    return {
        "Borderline SMOTE": BorderlineSMOTE(),
        "SMOTE + Tomek links": SMOTETomek(),
        "SMOTE + one-sided selection": SMOTEOneSided(),
        "ADASYN": ADASYN(),
    } | ({} if for_sparse else {"kernel jitter": KernelJitter()})
