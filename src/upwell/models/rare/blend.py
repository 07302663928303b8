"""The blend: its members, their weights, and the held-out scores that set those weights."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn import config_context

from upwell.models.rare.arrays import Rows, Stored, check, require, stack
from upwell.models.rare.level_rates import FoldRates
from upwell.models.rare.members import (
    MEMBERS,
    SYNTHETIC_ROWS,
    Members,
    as_counts,
    class_quota,
    count_outputs,
)
from upwell.runtime.threads import run_all
from upwell.runtime.types import Floats, Indices, Mask
from upwell.scoring.calibration import Calibration
from upwell.scoring.splits import Split
from upwell.scoring.thresholds import HeldOut

Synthesise = Callable[[Indices, Indices, int], tuple[Rows, Indices]]
"""From training rows' positions, how many to add to each class, and a seed: the new rows, and
the position of each one's parent among those training rows."""

PRIOR_WEIGHTS = np.array([0.22, 0.16, 0.06, 0.22, 0.20, 0.30, 0.10])
"""Of the `MEMBERS`, each in units of its spread over the rows of other classes."""
_PRIOR_WIDTH = 1.25
"""How far, as a logarithm, held-out rows can easily move a member's weight."""
_LEAST_SPREADS = np.array([0.3, 0.3, 0.3, 0.02, 0.1, 0.03, 0.1])
"""A member that gives all majority rows one score must not get an infinite weight."""
_BATCH_ROWS = 1024


@dataclass(frozen=True)
class Blend(Stored):
    """Calibrated log probabilities from a weighted sum of the members' scores."""

    members: Members
    weights: Floats
    intercepts: Floats
    ranks: Indices
    """The members number the classes from the largest down. This is each class's number."""

    def __post_init__(self) -> None:
        classes = len(self.members.references.neighbours)
        check("weights", self.weights, np.float64, len(MEMBERS))
        check("intercepts", self.intercepts, np.float64, classes)
        check("ranks", self.ranks, np.int64, classes)
        require(np.array_equal(np.sort(self.ranks), np.arange(classes)), "ranks")

    @classmethod
    def fit(
        cls,
        X: Rows,
        tested: Rows,
        codes: Indices,
        weights: Floats,
        fold_of: Indices,
        apart: Callable[[Indices, Indices], Indices],
        synthesise: Synthesise | None,
        rng: np.random.Generator,
        rates: FoldRates | None = None,
    ) -> tuple[Self, HeldOut, Mask]:
        """Also gives held-out log probabilities, and the rows that have them.

        A class that lies in one fold cannot be.
        `tested` are the rows of X as they are scored then.
        `apart` gives those of a fold's training rows that may be used beside its test rows.
        """
        totals = np.bincount(codes, weights)
        ranks = np.lexsort((-totals, -np.bincount(codes))).argsort()
        ranked = ranks[codes]

        def fitted(rows: Indices, rng: np.random.Generator) -> Members:
            matrix, parents = X[rows], rows
            added = _rows_to_add(np.bincount(codes[rows]))
            if synthesise is not None and added.any():
                new, positions = synthesise(rows, added, int(rng.integers(2**32)))
                matrix, parents = stack(matrix, new), np.append(rows, rows[positions])
            matrix = rates.put(matrix, parents, rows) if rates else matrix
            real = np.arange(len(parents)) < len(rows)
            with config_context(skip_parameter_validation=True):
                return Members.fit(matrix, ranked[parents], weights[parents], real, rng)

        def scored(model: Members, train: Indices, test: Indices) -> Floats:
            matrix = rates.put(tested[test], test, train) if rates else tested[test]
            return np.concatenate([model.predict(rows) for rows in _batches(matrix)])

        splits, held_out = _splits(codes, fold_of, apart)
        members, scores = _cross_fit(
            fitted, scored, splits, (len(codes), count_outputs(len(ranks))), rng
        )
        member_weights = _weigh(scores, ranked, weights, held_out)
        evidence = _evidence(scores, member_weights)
        for code in np.unique(ranked[~held_out]):
            # A model knows its own rows too well. A fresh one is guessed to score like the
            # highest hundredth of the other classes' rows.
            own, lead = ranked == code, evidence[:, code] - np.delete(evidence, code, 1).max(axis=1)
            evidence[own, code] -= np.maximum(lead[own] - np.quantile(lead[~own], 0.99), 0)
        centre = evidence.mean(axis=0)
        calibration = Calibration.learn(evidence - centre, ranked, weights, held_out=True)
        logits = calibration.log_probabilities(evidence - centre)[:, ranks]
        intercepts = calibration.intercepts - calibration.slope * centre
        blend = cls(members, calibration.slope * member_weights, intercepts, ranks)
        return blend, HeldOut(logits[held_out], codes[held_out], weights[held_out]), held_out

    def log_probabilities(self, X: Rows) -> Floats:
        if X.shape[1] != len(self.members.coefficients):
            raise ValueError(f"X has {X.shape[1]} columns, not {len(self.members.coefficients)}.")
        parts = [_evidence(self.members.predict(rows), self.weights) for rows in _batches(X)]
        return log_softmax(np.concatenate(parts) + self.intercepts, axis=1)[:, self.ranks]


def _splits(
    codes: Indices, fold_of: Indices, apart: Callable[[Indices, Indices], Indices]
) -> tuple[list[Split], Mask]:
    """Each fold's split, and the rows that are truly held out. Every class is always trained on."""
    splits, held_out = [], np.ones(len(codes), bool)
    for fold in np.unique(fold_of):
        test = np.flatnonzero(fold_of == fold)
        train = apart(np.flatnonzero(fold_of != fold), test)
        indispensable = ~np.isin(codes, codes[train])
        held_out[indispensable] = False
        splits.append((np.union1d(train, np.flatnonzero(indispensable)), test))
    return splits, held_out


def _cross_fit(
    fitted: Callable[[Indices, np.random.Generator], Members],
    scored: Callable[[Members, Indices, Indices], Floats],
    splits: list[Split],
    shape: tuple[int, int],
    rng: np.random.Generator,
) -> tuple[Members, Floats]:
    """The members fitted on all rows, and each row's scores by those of its split.

    Each fit has its own generator, so the threads change nothing.
    """
    scores, kept = np.empty((*shape, len(MEMBERS))), []

    def fit(task: tuple[Split | None, np.random.Generator]) -> None:
        split, own = task
        if split is None:
            kept.append(fitted(np.arange(len(scores)), own))
        else:
            scores[split[1]] = scored(fitted(split[0], own), *split)

    # scikit-learn's checks swap the warning filters, and threads may put back the wrong ones.
    with warnings.catch_warnings():
        run_all(fit, [*zip([None, *splits], rng.spawn(len(splits) + 1), strict=True)], per_thread=1)
    return kept[0], scores


def _batches(X: Rows) -> list[Rows]:
    return [X[start : start + _BATCH_ROWS] for start in range(0, X.shape[0], _BATCH_ROWS)]


def _rows_to_add(sizes: Indices) -> Indices:
    """The classes of under half the largest one's size share the synthetic rows.

    These borrow the majority's variation. In a long tail, where no class has half the rows, they
    would only spill into the classes nearby.
    """
    has_majority = 2 * sizes.max() > sizes.sum()
    wanted = np.where(has_majority & (2 * sizes < sizes.max()), SYNTHETIC_ROWS, 0)
    return np.minimum(wanted, class_quota(wanted, SYNTHETIC_ROWS))


def _evidence(scores: Floats, weights: Floats) -> Floats:
    """A column for each class. Of two classes, the first has 0."""
    summed = (scores * weights).sum(axis=2)
    return summed if summed.shape[1] > 1 else np.c_[np.zeros(len(summed)), summed]


def _weigh(scores: Floats, codes: Indices, weights: Floats, held_out: Mask) -> Floats:
    """The members' most probable weights, under a log-normal prior about `PRIOR_WEIGHTS`."""
    classes, outputs = codes.max() + 1, scores.shape[1]
    truth = np.eye(classes)[codes]
    others = ((1 - truth[:, -outputs:]) * weights[:, None])[:, :, None]
    centred = scores - (others * scores).sum(axis=0) / others.sum(axis=0)
    spreads = np.sqrt((others * centred**2).sum(axis=(0, 1)) / others.sum())
    prior = PRIOR_WEIGHTS / np.maximum(spreads, _LEAST_SPREADS)
    if len(np.unique(codes[held_out])) < 2:
        return prior
    counted = held_out * as_counts(codes, weights)
    count = len(MEMBERS)
    widths = np.append(np.full(count, _PRIOR_WIDTH), 1)

    def loss(parameters: Floats) -> tuple[float, Floats]:
        """The parameters: a log factor for each member, one for all, and the intercepts."""
        logs = parameters[: count + 1]
        trial = prior * np.exp(logs[:count] + logs[count])
        fitted = log_softmax(_evidence(centred, trial) + parameters[count + 1 :], axis=1)
        error = counted[:, None] * (np.exp(fitted) - truth)
        by_member = np.tensordot(error[:, -outputs:], centred, 2) * trial
        by_log = np.append(by_member, by_member.sum()) + logs / widths**2
        value = np.sum((logs / widths) ** 2) / 2 - counted @ (truth * fitted).sum(axis=1)
        return value, np.append(by_log, error.sum(axis=0))

    start = np.append(np.zeros(count + 1), np.log(truth.mean(axis=0)))
    limits = [(-5, 5)] * (count + 1) + [(-50, 50)] * classes
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=limits).x
    return prior * np.exp(best[:count] + best[count])
