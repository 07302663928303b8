"""The framework's first two steps: test conformance, then choose how to generate."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from upwell.dimension.estimate import conformance
from upwell.generators.base import Indices, Majority, Matrix
from upwell.generators.linear import has_spread

Method = Literal["pca", "dae", "smote"]
Rows = Literal["rare", "all"]

THRESHOLD = 0.176
ESTIMATOR = "comp"
TESTED_ROWS: Rows = "all"
MIN_AUTOENCODER_ROWS = 15
MIN_TESTED_ROWS = 4
# m(D) grows with the row count, so a threshold holds only near the count it was measured at.
MAX_TESTED_ROWS = 275


@dataclass(frozen=True)
class Choice:
    """How new rows are made, and why."""

    method: str
    """"pca", "dae", "smote", or the class name of the user's transformer."""
    reason: str
    conformance: float | None = None
    """m(D), or None where it was not tested."""


WITHOUT_SPREAD = Choice(
    "pca", "The rare rows show no variation, so steps follow the common rows' principal axes."
)


def choose(
    rare: Matrix,
    majority: Majority,
    *,
    threshold: float = THRESHOLD,
    estimator: str = ESTIMATOR,
    rows: Rows = TESTED_ROWS,
) -> Choice:
    """Test the rows' conformance to a manifold, and choose a method by it."""
    if not has_spread(rare):
        return WITHOUT_SPREAD
    tested = tested_rows(rare, majority.rows, rows)[:, _tested_columns(majority)]
    if len(tested) < MIN_TESTED_ROWS or np.count_nonzero(np.ptp(tested, axis=0)) < 3:
        return Choice("pca", "Too few rows or varying columns to test conformance, so PCA is used.")
    score = conformance(tested, method=estimator, random_state=0)
    return choose_by_score(score, len(rare), threshold)


def tested_rows(rare: Matrix, common: Matrix, rows: Rows = TESTED_ROWS) -> Matrix:
    """The D of m(D): a bounded sample of the rare rows, or of all rows."""
    parts = [rare] if rows == "rare" else [rare, common]
    share = min(1.0, MAX_TESTED_ROWS / sum(len(part) for part in parts))
    rng = np.random.default_rng(0)
    return np.vstack(
        [part[rng.choice(len(part), round(share * len(part)), replace=False)] for part in parts]
    )


def _tested_columns(majority: Majority) -> Indices:
    """All but each category's commonest level, with which its columns would pass for a factor."""
    order = np.lexsort((-majority.offset, majority.cells))
    _, firsts, levels = np.unique(majority.cells[order], return_index=True, return_counts=True)
    return np.sort(np.delete(order, firsts[levels > 1]))


def choose_by_score(score: float, n_rare: int, threshold: float = THRESHOLD) -> Choice:
    """The method for a class of `n_rare` rows whose m(D) is `score`."""
    if score >= threshold:
        reason = (
            f"m(D) = {score:.3f} is not below {threshold:g}: the rows fill too many of their "
            "dimensions for a manifold to help, so SMOTE's interpolation is used."
        )
        return Choice("smote", reason, score)
    conforms = f"m(D) = {score:.3f} is below {threshold:g}: the rows lie near a manifold"
    if n_rare < MIN_AUTOENCODER_ROWS:
        reason = f"{conforms}, but {n_rare} rare rows cannot show its curvature, so PCA is used."
        return Choice("pca", reason, score)
    reason = f"{conforms}, and {n_rare} rare rows are enough for the autoencoder to learn it."
    return Choice("dae", reason, score)
