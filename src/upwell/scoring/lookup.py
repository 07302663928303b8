"""From what a user gives as a metric, a name or a callable, to a `Metric`."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from inspect import Parameter, signature
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin

from upwell.runtime.types import Floats, Indices
from upwell.scoring.metrics import METRICS, Codes, Metric, Ranking, Scored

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
        decisions = partial(_by_scorer, function, labels)
        try:
            decisions(labels, labels)
        except AttributeError:  # It asks for more than `predict`.
            return Metric(title, of_rows=partial(_of_scorer, function, labels))
        return Metric(title, of_rows=partial(_of_labels, decisions, labels), function=decisions)
    parameters = signature(function).parameters.values()
    positional = [p for p in parameters if p.kind <= Parameter.POSITIONAL_OR_KEYWORD]
    if len(positional) < 2 or sum(p.default is p.empty for p in positional) > 2:
        return None
    if re.search("score|prob", positional[1].name):
        return Metric(title, of_rows=partial(_of_scores, function))
    return Metric(title, of_rows=partial(_of_labels, function, labels), function=function)


def _of_labels(
    function: Callable[..., float], labels: NDArray[Any], rows: Scored, **weights: Floats
) -> float:
    return function(labels[rows.truth], labels[rows.predicted], **weights)


def _of_scores(function: Callable[..., float], rows: Scored, **weights: Floats) -> float:
    """Each minority class against the rest, as the built-in metrics of scores are."""
    values = [function(rows.truth == c, rows.scores[:, c], **weights) for c in rows.minority]
    return float(np.mean(values))


def _of_scorer(
    scorer: Callable[..., float], labels: NDArray[Any], rows: Scored, **weights: Floats
) -> float:
    replay = _Probabilities if rows.probabilities else _Margins
    return scorer(replay(labels, rows.scores), rows.truth, labels[rows.truth], **weights)


def _by_scorer(
    scorer: Callable[..., float],
    labels: NDArray[Any],
    y_true: NDArray[Any],
    y_pred: NDArray[Any],
    sample_weight: Floats | None = None,
) -> float:
    weighted = sample_weight is not None and np.ptp(sample_weight) > 0
    weights = {"sample_weight": sample_weight} if weighted else {}
    return scorer(_Decisions(labels, y_pred), y_true, y_true, **weights)


@dataclass
class _Replay(ClassifierMixin, BaseEstimator):
    """Hands a scorer the outputs that a model gave earlier, whatever its `X`."""

    classes_: NDArray[Any]
    outputs: NDArray[Any]


class _Decisions(_Replay):
    def predict(self, X: Indices) -> Codes:
        return self.outputs


class _Probabilities(_Replay):
    def predict_proba(self, X: Indices) -> Floats:
        return self.outputs


class _Margins(_Replay):
    def decision_function(self, X: Indices) -> Floats:
        return self.outputs[:, 1] if len(self.classes_) == 2 else self.outputs
