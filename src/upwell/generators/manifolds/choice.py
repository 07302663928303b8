"""The framework's first two steps: test conformance, then choose how to generate."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from sklearn.metrics import euclidean_distances

from upwell.dimension.estimate import conformance
from upwell.dimension.outcome import UndefinedDimensionError
from upwell.generators.base import Majority
from upwell.generators.manifolds.pca import fit_pca
from upwell.generators.subsets import at_most, distinct, has_spread
from upwell.runtime.types import Indices, Matrix

Rows = Literal["rare", "all"]

# benchmarks/reproduce_conformance.py is the evidence for these. On all rows the paper's threshold
# sends to SMOTE tables on which PCA does better; on the minority rows it does not.
THRESHOLD = 0.176
ESTIMATOR = "comp"
TESTED_ROWS: Rows = "rare"
MIN_TESTED_ROWS = 10
# m(D) grows with the row count, so it is not taken on more rows than it was measured on.
MAX_TESTED_ROWS = 275
# PCA classifies better than the autoencoder unless enough rows show that it leaves their manifold.
MIN_AUTOENCODER_ROWS = 50
MAX_DISTANCE_RATIO = 2.0


@dataclass(frozen=True)
class Choice:
    """How new rows are made, and why."""

    method: str
    """A name such as "pca", "dae" or "smote", or the class name of the user's transformer."""
    reason: str
    conformance: float | None = None
    """m(D), or None where it was not tested."""


WITHOUT_SPREAD = Choice(
    "pca", "The rare rows show no variation, so steps follow the common rows' principal axes."
)


def choose(
    minority: Matrix,
    majority: Majority,
    *,
    threshold: float = THRESHOLD,
    estimator: str = ESTIMATOR,
    rows: Rows = TESTED_ROWS,
) -> Choice:
    """Test the rows' conformance to a manifold, and choose a method by it."""
    if not has_spread(minority):
        return WITHOUT_SPREAD
    tested = _sample([minority] if rows == "rare" else [minority, majority.rows])
    tested = tested[:, _tested_columns(majority)]
    if len(tested) < MIN_TESTED_ROWS or np.count_nonzero(np.ptp(tested, axis=0)) < 3:
        return _choose_manifold(
            minority, majority, "There are too few rows or columns to test m(D)."
        )
    try:
        score = conformance(tested, method=estimator, random_state=0)
    except UndefinedDimensionError as error:
        return _choose_manifold(minority, majority, f"{error}.")

    found = f"m(D) of the {'rare rows' if rows == 'rare' else 'table'} is {score:.3f}"
    if score >= threshold:
        reason = f"{found}, not below {threshold:g}, so SMOTE's interpolation is used."
        return Choice("smote", reason, score)
    found += f", below {threshold:g}." if score else ": no direction stands out from chance."
    return _choose_manifold(minority, majority, found, score)


def _choose_manifold(
    minority: Matrix, majority: Majority, found: str, score: float | None = None
) -> Choice:
    different = distinct(_sample([minority]))[0]
    if len(different) < MIN_AUTOENCODER_ROWS:
        reason = f"{len(different)} different rare rows are too few to learn a curved manifold"
        return Choice("pca", f"{found} PCA is used, since {reason}.", score)
    ratio = _distance_ratio(different, majority)
    if ratio <= MAX_DISTANCE_RATIO:
        return Choice("pca", f"{found} PCA is used, since its rows stay near the real ones.", score)
    reason = f"PCA's rows fall {ratio:.1f} times as far from the real ones as these lie apart"
    return Choice("dae", f"{found} The autoencoder is used, since {reason}.", score)


def _distance_ratio(rows: Matrix, majority: Majority) -> float:
    """Distance to the nearest other real row: PCA's rows over real ones. Near 1 for a Gaussian."""
    moved = fit_pca(rows, majority, np.random.default_rng(0)).sample(np.arange(len(rows)), 0)

    def gap(points: Matrix) -> float:
        distances = euclidean_distances(points, rows)
        np.fill_diagonal(distances, np.inf)
        return float(np.median(distances.min(axis=1)))

    return gap(moved) / max(gap(rows), 1e-9)


def _sample(parts: list[Matrix]) -> Matrix:
    """At most MAX_TESTED_ROWS rows, from each part in proportion."""
    share = min(1.0, MAX_TESTED_ROWS / sum(len(part) for part in parts))
    rng = np.random.default_rng(0)
    return np.vstack([at_most(round(share * len(part)), part, rng) for part in parts])


def _tested_columns(majority: Majority) -> Indices:
    """All but each category's most frequent level: a full one-hot group would count as a factor."""
    groups = majority.column_groups
    order = np.lexsort((-majority.offset, groups))
    _, firsts, levels = np.unique(groups[order], return_index=True, return_counts=True)
    return np.sort(np.delete(order, firsts[levels > 1]))
