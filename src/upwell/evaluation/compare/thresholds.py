"""Moving the decision threshold: the rival that needs no new rows."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone

from upwell.runtime.types import Floats
from upwell.scoring.metrics import Codes, class_scores
from upwell.scoring.splits import make_splits, ranks, units_per_class


class MovedThreshold(ClassifierMixin, BaseEstimator):
    """A classifier that decides as if all classes were equally common.

    Parameters
    ----------
    estimator : classifier
    tuned : bool
        False puts each class's threshold at its share of the rows. True takes the thresholds
        with the best balanced accuracy in a 3-fold cross-validation of the training rows.

    Attributes
    ----------
    estimator_ : the classifier, fitted on all rows. Its scores are not changed.
    thresholds_ : array with one threshold for each of `classes_`.
    """

    def __init__(self, estimator: Any, *, tuned: bool = False) -> None:
        self.estimator = estimator
        self.tuned = tuned

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit on a matrix of numbers. Tuning keeps the rows of a group together."""
        self.estimator_ = clone(self.estimator).fit(X, y)
        self.classes_ = self.estimator_.classes_
        self.thresholds_ = find_thresholds(self.estimator, X, np.asarray(y), groups, self.tuned)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The class whose score is furthest above its threshold."""
        return self.classes_[decide(*class_scores(self.estimator_, X), self.thresholds_)]


def decide(scores: Floats, probabilities: bool, thresholds: Floats) -> Codes:
    """The column of the score that is furthest above its threshold."""
    if probabilities:
        return (scores / np.maximum(thresholds, 1e-300)).argmax(axis=1)
    return (scores - thresholds).argmax(axis=1)


def find_thresholds(
    classifier: Any, X: Any, y: NDArray[Any], groups: ArrayLike | None, tuned: bool
) -> Floats:
    """A threshold per class. Tuning needs two rows or groups of each; without, none is done."""
    _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    units = np.arange(len(y)) if groups is None else ranks(groups, len(y), "groups")
    if not tuned or units_per_class(codes, units).min() < 2:
        return counts / len(y) if hasattr(classifier, "predict_proba") else np.zeros(len(counts))
    held_out = np.empty((len(y), len(counts)))
    for train, test in make_splits(codes, folds=3, repeats=1, groups=groups):
        held_out[test] = class_scores(clone(classifier).fit(X[train], y[train]), X[test])[0]
    return np.array([_best_cut(codes == c, held_out[:, c]) for c in range(len(counts))])


def _best_cut(positive: NDArray[np.bool_], score: Floats) -> float:
    """Youden's cut, tried between every two scores: an even grid misses tiny probabilities."""
    levels, level_of = np.unique(score, return_inverse=True)
    if len(levels) == 1:
        return float(levels[0])
    worth = np.where(positive, -1 / positive.sum(), 1 / (~positive).sum())
    best = np.bincount(level_of, worth).cumsum()[:-1].argmax()
    return float(levels[best : best + 2].mean())
