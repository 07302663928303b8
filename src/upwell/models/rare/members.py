"""The members of the blend, fitted together on real and synthetic rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from upwell.models.rare.arrays import Rows, Stored, check, require, variances
from upwell.models.rare.distances import References, Scaler
from upwell.models.rare.newton import RANDOM_CUTS, fit_greedy
from upwell.models.rare.residuals import Residuals
from upwell.models.rare.trees import Trees, fit_forest
from upwell.runtime.types import Floats, Indices, Mask, Matrix

MEMBERS = ("forest", "boosting", "greedy", "kernel", "linear", "novelty", "residuals")

SYNTHETIC_ROWS = 600
_REFERENCE_ROWS = 2200
_SOFTENING = 0.02
"""Keeps the logit of a unanimous forest finite."""
_LINEAR_C, _DIAGONAL_ROWS = 0.3, 15
_SYNTHETIC_WORTH, _REAL_PRIOR = 30, 10
"""A class's synthetic rows weigh as much as 30 real ones, and its m real ones as m + 10."""
_KERNEL_BALANCE = 0.25
"""In the kernel member a small class weighs only this share of the largest."""


@dataclass(frozen=True)
class Members(Stored):
    """Each member scores every class or, of two classes, only the second."""

    forest: Trees
    boosting: Trees
    greedy: Trees
    scaler: Scaler
    references: References
    coefficients: Floats
    residuals: Residuals

    def __post_init__(self) -> None:
        width, classes = len(self.scaler.scale), len(self.references.neighbours)
        check("coefficients", self.coefficients, np.float64, width, count_outputs(classes))
        require(classes > 1 and len(self.references.stretch) == width, "references")
        require(self.references.dual.shape[1] == count_outputs(classes), "values")
        for trees in (self.forest, self.boosting, self.greedy):
            require(trees.values.shape[1] == count_outputs(classes), "values")
            require(trees.features.max() < width, "features")
        require(self.residuals.columns.max() < width, "columns")
        require(len(self.residuals.centres) == classes, "centres")

    @classmethod
    def fit(
        cls, X: Rows, codes: Indices, weights: Floats, real: Mask, rng: np.random.Generator
    ) -> Self:
        """Every class must have a real row, and class 0 the most. Weights count within a class."""
        classes = codes.max() + 1
        outputs = count_outputs(classes)
        targets = np.eye(classes)[codes, -outputs:]
        balanced = balanced_weights(codes, weights, real)
        forest, importances = fit_forest(X, codes, balanced, outputs, rng)
        boosting = RANDOM_CUTS.fit(X, targets, balanced, rng)
        # Synthetic rows would blur the narrow places that this member is for.
        counts = as_counts(codes[real], weights[real])
        greedy = fit_greedy(X[real], targets[real], counts, importances, rng)

        scaler = Scaler.fit(X[real])
        scaled = scaler.transform(X)
        # Rows of unit length, such as TF-IDF, need larger coefficients.
        C = max(_LINEAR_C, 1 / max(variances(scaled).sum(), 1e-3))
        linear = LogisticRegression(C=C, tol=1e-3, max_iter=1000).fit(scaled, codes, balanced)
        coefficients = linear.coef_.T.astype(float, order="C")
        if classes == 2 and isinstance(scaled, np.ndarray):
            coefficients[:, 0] = _shrunk(coefficients[:, 0], scaled[real], codes[real])

        kept_real = _spread_sample(codes, real, _REFERENCE_ROWS, rng)
        kept = np.append(kept_real, _spread_sample(codes, ~real, SYNTHETIC_ROWS, rng))
        references = References.fit(
            scaled[kept],
            targets[kept],
            balanced_weights(codes[kept], weights[kept], real[kept], _KERNEL_BALANCE),
            np.bincount(codes[kept_real]),
            np.sqrt(1 + importances * len(importances)),
        )
        residuals = Residuals.fit(scaled[real], codes[real], weights[real], importances)
        return cls(forest, boosting, greedy, scaler, references, coefficients, residuals)

    def predict(self, X: Rows) -> Floats:
        """Scores by row, output and member, in the order of `MEMBERS`."""
        shares = self.forest.predict(X).clip(0, 1)
        scaled = self.scaler.transform(X)
        regression, distances = self.references.predict(scaled)
        first, second = np.sort(distances, axis=1)[:, :2].T[:, :, None]
        to_other_classes = np.where(distances == first, second, first)
        outputs = shares.shape[1]
        scores = (
            logit((shares + _SOFTENING) / (1 + 2 * _SOFTENING)),
            self.boosting.predict(X),
            self.greedy.predict(X),
            regression,
            scaled @ self.coefficients,
            to_other_classes[:, -outputs:],
            self.residuals.predict(scaled)[:, -outputs:],
        )
        return np.stack(scores, axis=2)


def _shrunk(coefficients: Floats, X: Matrix, codes: Indices) -> Floats:
    """Shrink towards the diagonal discriminant, which needs far fewer rows than a regression."""
    majority, minority = X[codes == 0], X[codes == 1]
    diagonal = (minority.mean(axis=0) - majority.mean(axis=0)) / (X.var(axis=0) + 1e-3)
    diagonal *= (X @ coefficients).std() / ((X @ diagonal).std() + 1e-12)
    share = _DIAGONAL_ROWS / (_DIAGONAL_ROWS + len(minority))
    return (1 - share) * coefficients + share * diagonal


def count_outputs(classes: int) -> int:
    return 1 if classes == 2 else classes


def class_quota(sizes: Indices, total: int) -> int:
    """The most rows that each class may keep, so that all together keep about `total`."""
    ordered = np.sort(sizes)
    left = total - (ordered.cumsum() - ordered)
    return max(int(np.max(left // np.arange(len(sizes), 0, -1))), 1)


def _spread_sample(codes: Indices, among: Mask, total: int, rng: np.random.Generator) -> Indices:
    """About `total` rows, sorted by class. The largest classes are cut first."""
    rows = [np.flatnonzero(among & (codes == code)) for code in range(codes.max() + 1)]
    quota = class_quota(np.array([len(own) for own in rows]), total)
    return np.concatenate([rng.permutation(own)[:quota] for own in rows])


def as_counts(codes: Indices, weights: Floats) -> Floats:
    """Each class's weights, scaled to its count of rows, which is the evidence there is."""
    return weights * (np.bincount(codes) / np.bincount(codes, weights))[codes]


def balanced_weights(codes: Indices, weights: Floats, real: Mask, balance: float = 1) -> Floats:
    """Give each class the same weight, and its synthetic rows less as its real ones multiply."""
    sizes = np.bincount(codes[real])
    has_synthetic = np.bincount(codes[~real], minlength=len(sizes)) > 0
    synthetic_share = has_synthetic * _SYNTHETIC_WORTH / (sizes + _REAL_PRIOR + _SYNTHETIC_WORTH)
    totals = (
        np.c_[synthetic_share, 1 - synthetic_share]
        * np.maximum(sizes, sizes.max() * balance)[:, None]
    )
    parts = 2 * codes + real
    return weights * totals.ravel()[parts] / np.bincount(parts, weights)[parts]
