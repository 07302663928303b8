"""The registry of metrics.

All come from one table of counts and one ranking per minority class, under any number of row
weightings at once: a study scores thousands of folds, and each again with rows left out.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csc_array

from upwell.runtime.types import Floats, Mask

Codes = NDArray[np.intp]
"""Each row's class, as its position among the sorted labels."""


def minority_classes(counts: ArrayLike) -> list[int]:
    """Every class but the largest, smallest first. Of equally large ones the first is majority."""
    sizes = np.asarray(counts)
    return [code for code in np.argsort(sizes, kind="stable").tolist() if code != sizes.argmax()]


def _sums(weights: Floats, bins: Codes, size: int) -> Floats:
    """`np.bincount` under each row of `weights`."""
    members = np.ones(len(bins)), bins, np.arange(len(bins) + 1)
    return (csc_array(members, shape=(size, len(bins))) @ weights.T).T


class Tally(NamedTuple):
    """Weighted row counts, as matrices of weightings by classes."""

    actual: Floats
    predicted: Floats
    correct: Floats
    minority: list[int]
    scored: Codes | slice = slice(None)
    """The classes that count. One that is never tested can still be wrongly predicted."""

    def recall(self) -> Floats:
        return (self.correct / self.actual)[:, self.minority].mean(axis=1)

    def precision(self) -> Floats:
        called = np.where(self.predicted > 0, self.predicted, 1)
        return (self.correct / called)[:, self.minority].mean(axis=1)

    def balanced_accuracy(self) -> Floats:
        return (self.correct / self.actual)[:, self.scored].mean(axis=1)

    def g_mean(self) -> Floats:
        recalls = (self.correct / self.actual)[:, self.scored]
        return recalls.prod(axis=1) ** (1 / recalls.shape[1])

    def f_score(self, beta: float = 1, macro: bool = False) -> Floats:
        scores = (1 + beta**2) * self.correct / (beta**2 * self.actual + self.predicted)
        return scores[:, self.scored if macro else self.minority].mean(axis=1)

    def accuracy(self) -> Floats:
        return self.correct.sum(axis=1) / self.actual.sum(axis=1)

    def matthews(self) -> Floats:
        """Gorodkin's (2004) form for any number of classes."""
        rows = self.actual.sum(axis=1)
        covariance = rows * self.correct.sum(axis=1) - (self.actual * self.predicted).sum(axis=1)
        spreads = [rows**2 - (counts**2).sum(axis=1) for counts in (self.actual, self.predicted)]
        return covariance / np.sqrt(np.where(spreads[1] > 1e-12 * rows**2, np.prod(spreads, 0), 1))


class Ranking(NamedTuple):
    """One class against the rest: weighted rows at each step, from the highest score down.

    The steps are the class's own scores and the gaps around them, within which order is of no
    account. So a rare class has few.
    """

    found: Floats
    false: Floats

    @classmethod
    def of(cls, positive: Mask, score: Floats, weights: Floats) -> "Ranking":
        levels = np.unique(-score[positive])
        above, steps = levels.searchsorted(-score), 2 * len(levels) + 1
        step = 2 * above + (np.append(levels, np.nan)[above] == -score)
        sums = _sums(weights, step + steps * positive, 2 * steps)
        return cls(sums[:, steps:], sums[:, :steps])

    def roc_auc(self) -> Floats:
        below = self.false * (self.found.cumsum(axis=1) - self.found / 2)
        return below.sum(axis=1) / (self.found.sum(axis=1) * self.false.sum(axis=1))

    def average_precision(self) -> Floats:
        found = self.found.cumsum(axis=1)
        precision = np.where(self.found > 0, found / (found + self.false.cumsum(axis=1)), 0)
        return (self.found * precision).sum(axis=1) / found[:, -1]

    def recall_at(self, rate: float) -> Floats:
        """The best recall of a threshold that flags at most `rate` of the other rows."""
        false = self.false.cumsum(axis=1)
        within = false <= rate * false[:, -1:] * (1 + 1e-9)
        return (self.found * within).sum(axis=1) / self.found.sum(axis=1)

    def precision_at(self, share: float) -> Floats:
        """Precision in the top `share` of the rows. Those that tie at its edge count in part."""
        rows = self.found + self.false
        top = share * rows.sum(axis=1, keepdims=True)
        taken = np.clip(top - (rows.cumsum(axis=1) - rows), 0, rows)
        return (self.found * taken / np.where(rows > 0, rows, 1)).sum(axis=1) / top[:, 0]


class Scored(NamedTuple):
    """What a model said about some rows, beside the truth."""

    truth: Codes
    predicted: Codes
    scores: Floats
    probabilities: bool
    minority: Sequence[int]
    weights: Floats


@dataclass(frozen=True)
class Metric:
    """A metric's name in prose, and its formula in one of three forms."""

    title: str
    of_decisions: Callable[[Tally], Floats] | None = None
    one_sided: bool = False
    """It counts one kind of mistake alone, so a useless threshold gives its best value."""
    lower_is_better: bool = False
    of_ranking: Callable[[Ranking], Floats] | None = None
    of_rows: Callable[[Scored], float] | None = None
    """A user's own."""
    function: Callable[..., float] | None = None
    """A user's metric of decisions as a function of (y_true, y_pred), to tune thresholds by."""
    rate: float | None = None
    """The share of false alarms that it allows."""
    top_rows: int | None = None
    """How many rows of the whole table it looks at."""

    @property
    def judges_decisions(self) -> bool:
        return bool(self.of_decisions or self.function)


# No lambdas: a study's result holds its metrics, and can be pickled.
ALWAYS_REPORTED = {
    "g_mean": Metric("G-mean", Tally.g_mean),
    "roc_auc": Metric("ROC AUC", of_ranking=Ranking.roc_auc),
    "average_precision": Metric("average precision", of_ranking=Ranking.average_precision),
    "balanced_accuracy": Metric("balanced accuracy", Tally.balanced_accuracy),
    "recall": Metric("recall", Tally.recall, one_sided=True),
    "precision": Metric("precision", Tally.precision, one_sided=True),
    "brier": Metric("Brier score", lower_is_better=True),
}
METRICS = ALWAYS_REPORTED | {
    "f1": Metric("F1", Tally.f_score),
    "f2": Metric("F2", partial(Tally.f_score, beta=2)),
    "f1_macro": Metric("macro F1", partial(Tally.f_score, macro=True)),
    "matthews_corrcoef": Metric("Matthews correlation", Tally.matthews),
    "accuracy": Metric("accuracy", Tally.accuracy),
}


def score_weighted(
    rows: Scored, metrics: Mapping[str, Metric] = METRICS, scored: Codes | slice = slice(None)
) -> Floats:
    """Every metric under each row of the weights, as a matrix of weightings by `metrics`.

    Classes are numbered as the columns of `scores`. Metrics of a ranking, recall, precision, F1
    and F2 are means over the minority classes, each against the rest. A weighting that leaves a
    `scored` class without rows gives NaN, and so does the Brier score without probabilities.
    """
    truth, predicted, scores, probabilities, minority, weights = rows
    classes, weights = np.arange(scores.shape[1]), np.asfortranarray(weights)  # as `_sums` reads
    is_class, is_called = truth[:, None] == classes, predicted[:, None] == classes
    actual, called, correct = (weights @ of for of in (is_class, is_called, is_class & is_called))
    tally = Tally(actual, called, correct, list(minority), scored)
    rankings = [Ranking.of(is_class[:, code], scores[:, code], weights) for code in minority]
    complete = tally.actual[:, scored].all(axis=1)

    def counted(weights: Floats) -> Scored:
        at = weights > 0
        return Scored(truth[at], predicted[at], scores[at], probabilities, minority, weights[at])

    table = np.full((len(weights), len(metrics)), np.nan)
    with np.errstate(invalid="ignore", divide="ignore"):
        for column, metric in zip(table.T, metrics.values(), strict=True):
            if metric.of_decisions:
                column[:] = metric.of_decisions(tally)
            elif metric.of_ranking:
                column[:] = np.mean([metric.of_ranking(each) for each in rankings], axis=0)
            elif metric.of_rows:
                column[complete] = [metric.of_rows(counted(own)) for own in weights[complete]]
            elif probabilities:  # Brier's. Two classes make one error twice, and it counts once.
                errors = np.square(scores - is_class).sum(axis=1) / (2 if len(classes) == 2 else 1)
                column[:] = weights @ errors / weights.sum(axis=1)
    table[~complete] = np.nan
    return table
