"""The paper's PCA method with any transformer as the manifold."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.sparse import sparray
from sklearn.base import BaseEstimator, clone
from sklearn.utils import get_tags

from upwell.generators.subsets import at_most
from upwell.runtime.random import normals
from upwell.runtime.types import Floats, Indices, Matrix

# Many manifold learners are quadratic in the rows that they are fitted to.
MAX_FITTED_ROWS = 2048


class Transformer(Protocol):
    def fit(self, X: Floats, /) -> object: ...
    def transform(self, X: Floats, /) -> Floats | sparray: ...
    def inverse_transform(self, X: Floats, /) -> Floats | sparray: ...


@dataclass(frozen=True)
class TransformerModel:
    """Noise is added to a parent's scores, and `inverse_transform` maps them back."""

    transformer: Transformer
    origin: Matrix
    scores: Matrix
    noise: Matrix

    def sample(self, parents: Indices, key: int) -> Matrix:
        scores = self.scores[parents] + self.noise * normals(key, len(parents), len(self.noise))
        rows = _matrix(self.transformer.inverse_transform(scores.astype(np.float64)))
        if rows.shape != (len(parents), len(self.origin)) or not np.isfinite(rows).all():
            raise ValueError(
                f"{type(self.transformer).__name__}.inverse_transform must give "
                f"{len(self.origin)} finite numbers per row, also for scores with noise added."
            )
        return rows + self.origin


def fit_transformer(
    minority: Matrix, rng: np.random.Generator, *, transformer: Transformer, beta: float
) -> TransformerModel:
    """Fit a seeded copy of `transformer` to the minority rows."""
    transformer = clone(transformer, safe=False)
    positive = False
    if isinstance(transformer, BaseEstimator):
        positive = get_tags(transformer).input_tags.positive_only
        for name, value in transformer.get_params().items():
            if name.endswith("random_state") and value is None:
                transformer.set_params(**{name: int(rng.integers(2**32))})

    origin = minority.min(axis=0) if positive else minority.mean(axis=0)
    rows = minority - origin
    try:
        transformer.fit(at_most(MAX_FITTED_ROWS, rows, rng).astype(np.float64))
    except ValueError as error:
        raise ValueError(
            f"{type(transformer).__name__} cannot learn a manifold from {len(minority)} rare rows "
            f"of {minority.shape[1]} columns: {error}"
        ) from error
    chunks = np.array_split(rows, 1 + len(rows) // MAX_FITTED_ROWS)
    scores = np.vstack([_matrix(transformer.transform(part.astype(np.float64))) for part in chunks])
    model = TransformerModel(transformer, origin, scores, beta**0.5 * scores.std(axis=0))
    model.sample(np.arange(2), 0)  # a transformer that cannot map back should fail in `fit`
    return model


def _matrix(result: Floats | sparray) -> Matrix:
    return np.asarray(result.toarray() if hasattr(result, "toarray") else result, np.float32)
