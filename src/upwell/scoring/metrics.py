"""Scores of a classifier on real rows.

All seven come from one confusion matrix and one sort per rare class, under any number of row
weightings at once: a study scores thousands of folds, and each again with rows left out.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from upwell.runtime.types import Floats

Codes = NDArray[np.intp]

METRICS = {
    "g_mean": "G-mean",
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
    "balanced_accuracy": "balanced accuracy",
    "recall": "recall",
    "precision": "precision",
    "brier": "Brier score",
}
"""Each metric's key and its name in prose."""
LOWER_IS_BETTER = frozenset({"brier"})


def rare_classes(codes: Codes) -> list[int]:
    """Every class but the largest. Of equally large classes, the first counts as common."""
    counts = np.bincount(codes)
    return [code for code in range(len(counts)) if code != counts.argmax()]


def class_scores(model: Any, X: Any) -> tuple[Floats, bool]:
    """A fitted classifier's scores, a column per class, and whether they are probabilities."""
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(X), dtype=float), True
    if hasattr(model, "decision_function"):
        margins = np.asarray(model.decision_function(X), dtype=float)
        if margins.ndim == 2 and _scores_pairs(model):
            raise ValueError(
                "decision_function_shape='ovo' scores pairs of classes, but a score per class "
                "is needed. Use decision_function_shape='ovr'."
            )
        return (np.column_stack([-margins, margins]) if margins.ndim == 1 else margins), False
    return (np.asarray(model.predict(X))[:, None] == model.classes_).astype(float), False


def _scores_pairs(model: Any) -> bool:
    """The margins' shape cannot tell, since three classes make three pairs."""
    if hasattr(model, "steps"):
        return _scores_pairs(model.steps[-1][1])
    if hasattr(model, "best_estimator_"):
        return _scores_pairs(model.best_estimator_)
    return getattr(model, "decision_function_shape", None) == "ovo"


def score_model(
    model: Any, X: Any, y: ArrayLike, rare: ArrayLike | None = None
) -> dict[str, float]:
    """Every metric of a fitted classifier on held-out rows.

    Parameters
    ----------
    model : fitted classifier
    X, y : the held-out rows and their labels, all of them among ``model.classes_``.
    rare : labels, optional
        The classes that the one-class metrics are averaged over. By default, all but the
        largest class of `y`.

    Returns
    -------
    dict
        A value for each key of `METRICS`. The Brier score is NaN without probabilities.
    """
    code_of = {label: code for code, label in enumerate(np.asarray(model.classes_).tolist())}

    def encode(labels: ArrayLike) -> Codes:
        return np.array([code_of[label] for label in np.ravel(labels).tolist()], dtype=np.intp)

    truth = encode(y)
    scores, probabilities = class_scores(model, X)
    values = score_weighted(
        truth,
        encode(model.predict(X)),
        scores,
        rare=rare_classes(truth) if rare is None else encode(rare).tolist(),
        probabilities=probabilities,
        weights=np.ones((1, len(truth))),
    )
    return dict(zip(METRICS, values[0].tolist(), strict=True))


def score_weighted(
    truth: Codes,
    predicted: Codes,
    scores: Floats,
    *,
    rare: Sequence[int],
    probabilities: bool,
    weights: Floats,
) -> Floats:
    """Every metric under each row of `weights`, as a matrix of weightings by `METRICS`.

    Classes are numbered as the columns of `scores`. ROC AUC, average precision, recall and
    precision are means over the `rare` classes, each against the rest. A weighting that leaves
    a class without rows gives NaN.
    """
    is_class = truth[:, None] == np.arange(scores.shape[1])
    is_called = predicted[:, None] == np.arange(scores.shape[1])
    sizes, called, hits = weights @ is_class, weights @ is_called, weights @ (is_class & is_called)
    with np.errstate(invalid="ignore", divide="ignore"):
        recalls = hits / sizes
        areas = np.mean([_areas(is_class[:, c], scores[:, c], weights) for c in rare], axis=0)
        brier = weights @ np.square(scores - is_class).sum(axis=1) / sizes.sum(axis=1)
        values = {
            "g_mean": np.exp(np.log(recalls).mean(axis=1)),
            "roc_auc": areas[0],
            "average_precision": areas[1],
            "balanced_accuracy": recalls.mean(axis=1),
            "recall": recalls[:, rare].mean(axis=1),
            "precision": np.where(called > 0, hits / called, 0)[:, rare].mean(axis=1),
            # Two classes make the same error twice, and by convention it counts once.
            "brier": brier / (2 if scores.shape[1] == 2 else 1) * (1 if probabilities else np.nan),
        }
    table = np.column_stack([values[name] for name in METRICS])
    table[(sizes == 0).any(axis=1)] = np.nan
    return table


def _areas(positive: NDArray[np.bool_], score: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """ROC AUC and average precision, with tied scores taken as one step."""
    order = np.argsort(-score)
    ranked = score[order]
    steps = np.flatnonzero(np.r_[True, ranked[1:] != ranked[:-1]])
    weights = weights[:, order]
    found = np.add.reduceat(weights * positive[order], steps, axis=1)
    false = np.add.reduceat(weights * ~positive[order], steps, axis=1)
    all_found, all_false = found.cumsum(axis=1), false.cumsum(axis=1)
    positives, negatives = all_found[:, -1], all_false[:, -1]
    roc = (false * (all_found - found / 2)).sum(axis=1) / (positives * negatives)
    precision = np.where(found > 0, all_found / (all_found + all_false), 0)
    return roc, (found * precision).sum(axis=1) / positives
