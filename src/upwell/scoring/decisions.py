"""Metrics of hard decisions, by name."""

from collections.abc import Callable
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
from sklearn import metrics


def _g_mean(y: Any, predicted: Any, sample_weight: Any = None) -> float:
    recalls = metrics.recall_score(y, predicted, average=None, sample_weight=sample_weight)
    return float(np.prod(recalls) ** (1 / len(recalls)))


def decision_metric(metric: Any, rare: list[Any]) -> Callable[..., float]:
    """A function of (y, predicted). F-scores are averaged over the `rare` classes."""
    if callable(metric):
        return metric
    of_rare = partial(metrics.fbeta_score, labels=rare, average="macro", zero_division=0)
    known: dict[str, Callable[..., float]] = {
        "g_mean": _g_mean,
        "balanced_accuracy": metrics.balanced_accuracy_score,
        "f1": partial(of_rare, beta=1),
        "f2": partial(of_rare, beta=2),
        "f1_macro": partial(metrics.f1_score, average="macro"),
        "matthews_corrcoef": metrics.matthews_corrcoef,
        "accuracy": metrics.accuracy_score,
    }
    if metric not in known:
        raise ValueError(
            f"Unknown threshold {metric!r}. Use 'share', a probability, one of "
            f"{', '.join(known)}, or a function of (y_true, y_pred)."
        )
    return known[metric]


def with_weights(metric: Callable[..., float], weights: Any) -> Callable[..., float]:
    """Bind the weights, unless the metric is a function of (y, predicted) alone."""
    try:
        signature(metric).bind_partial(sample_weight=weights)
    except TypeError:
        return metric
    return partial(metric, sample_weight=weights)
