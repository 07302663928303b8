"""What any fitted classifier says about rows, in one order of classes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator

from upwell.runtime.types import Floats
from upwell.scoring.metrics import METRICS, Codes, Metric, Scored, score_weighted


@dataclass(frozen=True)
class Outputs:
    """A classifier's outputs for the rows `X`, each computed once and only if it is asked for.

    Classes are numbered as in `labels`, whatever the order of the classifier's own `classes_`.
    """

    model: BaseEstimator
    X: Any
    labels: NDArray[Any]
    shared: bool = False
    """Other models will see the same `X`, so this one gets a copy, which it may overwrite."""

    @property
    def probabilities(self) -> bool:
        """Whether `scores` are probabilities. If not, they are margins."""
        return hasattr(self.model, "predict_proba")

    @cached_property
    def predicted(self) -> Codes:
        return _positions(np.ravel(self._call("predict")), self.labels)

    @cached_property
    def scores(self) -> Floats:
        """A column per class."""
        if self.probabilities:
            scores = self._call("predict_proba").astype(float)
        elif hasattr(self.model, "decision_function"):
            scores = self._call("decision_function").astype(float)
            if scores.ndim == 1:
                scores = np.column_stack([-scores, scores])
            elif _scores_pairs(self.model):
                raise ValueError(
                    "decision_function_shape='ovo' scores pairs of classes, but a score per class "
                    "is needed. Use decision_function_shape='ovr'."
                )
        else:
            return np.eye(len(self.labels))[self.predicted]
        if scores.shape[1:] != (len(self.labels),) or np.isnan(scores).any():
            raise ValueError("The model did not give a score for every row and class.")
        return scores[:, _positions(self.labels, getattr(self.model, "classes_", self.labels))]

    @property
    def logits(self) -> Floats:
        """The scores on a scale where a threshold is an offset."""
        return np.log(np.maximum(self.scores, 1e-300)) if self.probabilities else self.scores

    def _call(self, method: str) -> NDArray[Any]:
        return np.asarray(getattr(self.model, method)(self.X.copy() if self.shared else self.X))


def score_outputs(
    outputs: Outputs, truth: Codes, minority: list[int], metrics: Mapping[str, Metric] = METRICS
) -> dict[str, float]:
    """The value of each metric."""
    said = outputs.predicted, outputs.scores, outputs.probabilities
    values = score_weighted(Scored(truth, *said, minority, np.ones((1, len(truth)))), metrics)
    return dict(zip(metrics, values[0].tolist(), strict=True))


def _positions(values: ArrayLike, labels: ArrayLike) -> Codes:
    """By Python's equality, under which True is 1, as some models return it."""
    position_of = {label: code for code, label in enumerate(np.asarray(labels).tolist())}
    codes, distinct = pd.factorize(np.asarray(values))
    if not set(distinct.tolist()) <= set(position_of):
        raise ValueError("The fitted model's classes are not the classes of y.")
    return np.array([position_of[value] for value in distinct.tolist()], np.intp)[codes]


def _scores_pairs(model: BaseEstimator) -> bool:
    """The margins' shape cannot tell, since three classes make three pairs."""
    if hasattr(model, "steps"):
        return _scores_pairs(model.steps[-1][1])
    if hasattr(model, "best_estimator_"):
        return _scores_pairs(model.best_estimator_)
    return getattr(model, "decision_function_shape", None) == "ovo"
