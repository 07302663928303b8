"""The oversamplers to beat. They take a matrix of numbers and grow every class to the largest."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.metrics import euclidean_distances, pairwise_distances_argmin_min
from sklearn.utils import check_X_y

from upwell.generators.manifolds.interpolation import fit_interpolation
from upwell.runtime.random import KEY_LIMIT
from upwell.runtime.types import Floats, Indices, Mask

Resampled = tuple[Any, NDArray[Any]]

_SEARCHED_AT_ONCE = 128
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
        X, grown = super().fit_resample(X, y)
        kept = ~in_tomek_link(X, grown, grown != _largest(y))
        return X[kept], grown[kept]


class SMOTEOneSided(SMOTE):
    """SMOTE, then one-sided selection (Kubat and Matwin, 1997) thins the class that was largest."""

    def fit_resample(self, X: Any, y: ArrayLike) -> Resampled:
        X, grown = super().fit_resample(X, y)
        thinned = grown == _largest(y)
        seed = np.random.default_rng(self.random_state).choice(np.flatnonzero(thinned))
        to_seed, kept = euclidean_distances(X[[seed]], X)[0], ~thinned
        # A row stays if another class is nearer than the seed. The few real rows settle most.
        for others in np.split(np.flatnonzero(~thinned), [np.sum(~thinned[: np.size(y)])]):
            if len(others):
                kept[~kept] = pairwise_distances_argmin_min(X[~kept], X[others])[1] < to_seed[~kept]
        kept[seed] = True
        kept[kept] = ~(thinned[kept] & in_tomek_link(X[kept], grown[kept], ~thinned[kept]))
        return X[kept], grown[kept]


def in_tomek_link(X: Any, y: NDArray[Any], grew: Mask) -> Mask:
    """The rows of different classes that are each other's nearest.

    Each link has an end in a class that `grew`. A row that is searched from also clears those of
    its class within half its distance to any other, as they are nearer to it than to those. New
    rows lie close together, so the number of searches follows that of the real minority rows.
    """
    X, codes, linked = X.astype(float), pd.factorize(y)[0], np.zeros(len(y), bool)

    def distances(rows: Indices) -> Floats:
        squares = euclidean_distances(X[rows], X, squared=True)
        squares[np.arange(len(rows)), rows] = np.inf
        return squares

    left = np.random.default_rng(0).permutation(np.flatnonzero(grew))
    while len(left):
        starts, left = np.split(left, [_SEARCHED_AT_ONCE])
        squares, alike = distances(starts), codes[starts, None] == codes
        to_others = np.where(alike, np.inf, squares).min(axis=1, keepdims=True)
        left = left[~(alike & (squares < to_others / 4)).any(axis=0)[left]]
        pairs = np.column_stack([starts, squares.argmin(axis=1)])
        if len(pairs := pairs[codes[pairs[:, 0]] != codes[pairs[:, 1]]]):
            linked[pairs[distances(pairs[:, 1]).argmin(axis=1) == pairs[:, 0]]] = True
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


def _largest(y: ArrayLike) -> Hashable:
    return Counter(np.asarray(y)).most_common(1)[0][0]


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
