"""The registry of metrics.

All come from one table of counts and one sort per minority class, under any number of row
weightings at once: a study scores thousands of folds, and each again with rows left out.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from upwell.runtime.types import Floats, Mask

Codes = NDArray[np.intp]
"""Each row's class, as its position among the sorted labels."""


def minority_classes(counts: ArrayLike) -> list[int]:
    """Every class but the largest, smallest first. Of equally large ones the first is majority."""
    sizes = np.asarray(counts)
    return [code for code in np.argsort(sizes, kind="stable").tolist() if code != sizes.argmax()]


class Tally(NamedTuple):
    """Weighted row counts, as matrices of weightings by classes."""

    actual: Floats
    predicted: Floats
    correct: Floats
    minority: list[int]

    def recall(self) -> Floats:
        return self.correct / self.actual

    def f_score(self, beta: float) -> Floats:
        return (1 + beta**2) * self.correct / (beta**2 * self.actual + self.predicted)

    def precision(self) -> Floats:
        return self.correct / np.where(self.predicted > 0, self.predicted, 1)

    def matthews(self) -> Floats:
        """Gorodkin's (2004) form for any number of classes."""
        rows = self.actual.sum(axis=1)
        covariance = rows * self.correct.sum(axis=1) - (self.actual * self.predicted).sum(axis=1)
        spreads = [rows**2 - (counts**2).sum(axis=1) for counts in (self.actual, self.predicted)]
        return covariance / np.sqrt(np.where(spreads[1] > 1e-12 * rows**2, np.prod(spreads, 0), 1))


@dataclass(frozen=True)
class Metric:
    """A metric's name in prose, and its formula if it judges decisions rather than scores."""

    title: str
    of_decisions: Callable[[Tally], Floats] | None = None
    one_sided: bool = False
    """It counts one kind of mistake alone, so a useless threshold gives its best value."""
    lower_is_better: bool = False


METRICS = {
    "g_mean": Metric("G-mean", lambda t: t.recall().prod(axis=1) ** (1 / t.actual.shape[1])),
    "roc_auc": Metric("ROC AUC"),
    "average_precision": Metric("average precision"),
    "balanced_accuracy": Metric("balanced accuracy", lambda t: t.recall().mean(axis=1)),
    "recall": Metric("recall", lambda t: t.recall()[:, t.minority].mean(axis=1), True),
    "precision": Metric("precision", lambda t: t.precision()[:, t.minority].mean(axis=1), True),
    "brier": Metric("Brier score", lower_is_better=True),
    "f1": Metric("F1", lambda t: t.f_score(1)[:, t.minority].mean(axis=1)),
    "f2": Metric("F2", lambda t: t.f_score(2)[:, t.minority].mean(axis=1)),
    "f1_macro": Metric("macro F1", lambda t: t.f_score(1).mean(axis=1)),
    "matthews_corrcoef": Metric("Matthews correlation", Tally.matthews),
    "accuracy": Metric("accuracy", lambda t: t.correct.sum(axis=1) / t.actual.sum(axis=1)),
}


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

    Classes are numbered as the columns of `scores`. ROC AUC, average precision, recall, precision,
    F1 and F2 are means over the `rare` classes, each against the rest. A weighting that leaves a
    class without rows gives NaN, and so does the Brier score without probabilities.
    """
    classes = np.arange(scores.shape[1])
    is_class, is_called = truth[:, None] == classes, predicted[:, None] == classes
    tally = Tally(
        weights @ is_class, weights @ is_called, weights @ (is_class & is_called), list(rare)
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        values = {name: m.of_decisions(tally) for name, m in METRICS.items() if m.of_decisions}
        values["roc_auc"], values["average_precision"] = np.mean(
            [_areas(is_class[:, code], scores[:, code], weights) for code in rare], axis=0
        )
        brier = weights @ np.square(scores - is_class).sum(axis=1) / weights.sum(axis=1)
    # Two classes make the same error twice, and by convention it counts once.
    values["brier"] = brier / (2 if len(classes) == 2 else 1) * (1 if probabilities else np.nan)
    table = np.column_stack([values[name] for name in METRICS])
    table[(tally.actual == 0).any(axis=1)] = np.nan
    return table


def _areas(positive: Mask, score: Floats, weights: Floats) -> tuple[Floats, Floats]:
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
