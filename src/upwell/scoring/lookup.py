"""From what a user gives as a metric, a name or a callable, to a `Metric`."""

import re
from collections.abc import Callable
from functools import partial
from inspect import Parameter, signature
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin

from upwell.runtime.types import Floats
from upwell.scoring.metrics import METRICS, Metric, Ranking, Scored

MetricLike = str | Callable[..., float]

PATTERNS = "recall_at_RATE (such as recall_at_0.01 or recall_at_1%), precision_at_K"


def find_metric(metric: object, labels: NDArray[Any], table_rows: int) -> Metric | None:
    """None if it is no name of upwell's, function of (y_true, ...) or scikit-learn scorer.

    The k of "precision_at_k" counts among `table_rows`, so a test fold gets its share of k.
    """
    if callable(metric):
        return _of_callable(metric, labels)
    if found := re.fullmatch(r"recall_at_(\d*\.?\d+(?:e-\d+)?)(%?)", str(metric)):
        rate = float(found[1]) / (100 if found[2] else 1)
        if not 0 < rate < 1:
            raise ValueError(f"The rate in {metric} must lie between 0 and 1, or 0% and 100%.")
        title = f"recall at {100 * rate:g}% false alarms"
        return Metric(title, of_ranking=partial(Ranking.recall_at, rate=rate), rate=rate)
    if found := re.fullmatch(r"precision_at_(\d+)", str(metric)):
        if not 0 < (k := int(found[1])) < table_rows:
            raise ValueError(f"The k in {metric} must be from 1 to under the {table_rows:,} rows.")
        formula = partial(Ranking.precision_at, share=k / table_rows)
        return Metric(f"precision in the top {k:,}", of_ranking=formula, top_rows=k)
    return METRICS.get(str(metric))


def _of_callable(function: Callable[..., float], labels: NDArray[Any]) -> Metric | None:
    title = getattr(getattr(function, "func", function), "__name__", "the given metric")
    title = title.replace("<lambda>", "the given metric")
    if hasattr(function, "get_metadata_routing"):  # from make_scorer or get_scorer
        scorer, function = function, partial(_by_scorer, function, labels)
        try:
            function(labels, labels)
        except AttributeError:  # It asks for more than `predict`.
            return Metric(title, of_rows=partial(_of_scorer, scorer, labels))
    parameters = signature(function).parameters.values()
    positional = [p for p in parameters if p.kind <= Parameter.POSITIONAL_OR_KEYWORD]
    if len(positional) < 2 or sum(p.default is p.empty for p in positional) > 2:
        return None
    if re.search("score|prob", positional[1].name):
        return Metric(title, of_rows=partial(_of_scores, function))
    return Metric(title, of_rows=partial(_of_labels, function, labels), function=function)


def _weighted(weights: Floats | None) -> dict[str, Floats]:
    """Only unequal weights are passed on, since a user's function need not take any."""
    return {"sample_weight": weights} if weights is not None and np.ptp(weights) else {}


def _of_labels(function: Callable[..., float], labels: NDArray[Any], rows: Scored) -> float:
    return function(labels[rows.truth], labels[rows.predicted], **_weighted(rows.weights))


def _of_scores(function: Callable[..., float], rows: Scored) -> float:
    """Each minority class against the rest, as the built-in metrics of scores are."""
    weighted = partial(function, **_weighted(rows.weights))
    return float(np.mean([weighted(rows.truth == c, rows.scores[:, c]) for c in rows.minority]))


def _of_scorer(scorer: Callable[..., float], labels: NDArray[Any], rows: Scored) -> float:
    replay = _Replay(labels, "predict_proba" if rows.probabilities else "decision_function")
    scores = rows.scores if rows.probabilities or len(labels) > 2 else rows.scores[:, 1]
    return scorer(replay, scores, labels[rows.truth], **_weighted(rows.weights))


def _by_scorer(
    scorer: Callable[..., float],
    labels: NDArray[Any],
    y_true: ArrayLike,
    y_pred: ArrayLike,
    sample_weight: Floats | None = None,
) -> float:
    return scorer(_Replay(labels, "predict"), y_pred, y_true, **_weighted(sample_weight))


class _Replay(ClassifierMixin, BaseEstimator):
    """Its one `method` returns `X`, so that a scorer can be handed a model's earlier outputs."""

    def __init__(self, classes_: NDArray[Any], method: str) -> None:
        self.classes_, self.method = classes_, method
        setattr(self, method, respond := partial(np.asarray))
        vars(respond)["__name__"] = method  # Scorers go by the name.
