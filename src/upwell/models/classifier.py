"""A classifier that resamples inside `fit` alone."""

from collections.abc import Hashable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from upwell.models.arguments import needs_encoding
from upwell.models.base import Arguments
from upwell.models.copies import by_copies
from upwell.models.folds import internal_splits, majority_splits
from upwell.models.periods import by_period
from upwell.models.pipeline import ResamplingPipeline, SamplingClassifier, read_rows
from upwell.models.rows import Groups, LabelledRows
from upwell.models.training import (
    Fold,
    TrainingSet,
    per_row_taken,
    run_jobs,
    scoring_held_out_rows,
)
from upwell.runtime.random import subkey
from upwell.runtime.types import Floats, Seed, TableLike
from upwell.samplers.checks import check_positive
from upwell.samplers.default import Oversampler
from upwell.samplers.seeding import draw_seed, unseeded
from upwell.scoring.calibration import Calibration
from upwell.scoring.predictions import Outputs
from upwell.scoring.splits import CV, Split
from upwell.scoring.thresholds import HeldOut, Threshold
from upwell.tables.kinds import Kinds

_SOFTENING = 0.01
"""Keeps a tree's 0 and 1 finite without changing the order of any scores."""


@dataclass(eq=False, repr=False)
class ResampledClassifier(SamplingClassifier):
    """Oversample, fit a classifier, and calibrate it to the real class shares on real rows.

    Parameters
    ----------
    estimator : classifier
        Any scikit-learn classifier or pipeline. It gets series as features, unless it has a step
        that may read them itself: a `FunctionTransformer`, or a class from a library for series.
        Likewise it gets a frame with words or dates as an `Encoder`'s numbers, unless it has a
        transformer or is told which columns are categories.
    sampler : sampler, default=None
        Anything with `fit_resample`. None is `Oversampler()`, whose parameters can be set as
        ``sampler__spread`` all the same.
    threshold : float, str or callable, default="share"
        When `predict` calls a row rare. "share": when its probability is above the class's share
        of the training rows, which weighs all classes' recalls alike. A number: above that
        probability (two classes only). "g_mean", "balanced_accuracy", "f1", "f2", "f1_macro",
        "matthews_corrcoef", "accuracy" or a function of (y_true, y_pred): where
        that metric is best on held-out real rows. "f1" and "f2" are averaged over all classes
        but the one with the most rows. Setting it on a fitted model needs no refit.
    costs : dict, default=None
        Class, or label, to the cost of missing one of its rows, 1 if not given. `predict` then
        minimises the expected cost. Leave `threshold` at its default.
    false_alarm_rate : float, default=None
        The share of fresh rows of the largest class that `predict` may call anything else, set on
        held-out rows. Leave `threshold` at its default. Setting it needs no refit, though
        given before `fit` it makes each fold average `n_draws` fits, and so uses the budget better.
    n_draws : int, default=3
        How many classifiers are averaged, each fitted on synthetic rows of its own.
    cv : int, splitter or list of (train, test), default=4
        The splits that give held-out scores of real rows. Those whose training rows lack a class
        are skipped.
    column_kinds : dict, default=None
        Overrides how columns are read, as for the samplers, and adds to the sampler's own. The
        estimator gets 0 in place of an id, so give another kind to keep such a column.
    domain : str, default="auto"
        The kind of data, as for the samplers. It applies to a sampler that states none.
    n_jobs : int, default=None
        Parallel fits, as in joblib.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the folds, the draws, and the estimator where it has no seed of its own. None uses
        the sampler's.

    Attributes
    ----------
    estimators_ : list
        One fitted classifier per draw.
    costs_ : ndarray
        `predict` gives the class with the greatest probability times cost.
    ids_ : list
        The columns that were taken for ids and hidden from the estimator.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> from upwell import ResampledClassifier
    >>> X, y = make_classification(500, weights=[0.96], flip_y=0, random_state=0)
    >>> model = ResampledClassifier(LogisticRegression(), random_state=0).fit(X, y)
    >>> round(model.threshold_, 2)
    0.04
    >>> round(model.set_params(threshold=0.3).threshold_, 2)
    0.3
    """

    _: KW_ONLY
    threshold: Threshold = "share"
    costs: Mapping[Hashable, float] | None = None
    false_alarm_rate: float | None = None
    n_draws: int = 3
    cv: CV = 4
    column_kinds: Kinds | None = None
    domain: str = "auto"
    n_jobs: int | None = None
    random_state: Seed = None

    def set_params(self, **params: object) -> Self:
        """Set parameters. Those of the sampler also apply to the default one."""
        default = params.get("sampler", self.sampler) is None
        if default and any(name.startswith("sampler__") for name in params):
            params["sampler"] = Oversampler()
        return super().set_params(**params)

    @property
    def costs_(self) -> Floats:
        return np.exp(self.offsets_)

    def _fit(self, X: TableLike, y: ArrayLike, groups: Groups, arguments: Arguments) -> None:
        check_positive("n_draws", self.n_draws, whole=True)
        sampler = Oversampler() if self.sampler is None else self.sampler
        state = self.random_state
        seed = draw_seed(getattr(sampler, "random_state", None) if state is None else state)
        rows = read_rows(self, X, y, groups, arguments)
        in_columns = rows.domain.per_row_columns(rows.columns.names or ())
        if in_columns or per_row_taken(sampler, rows.domain_values):
            rows.domain.check_training(rows.y, rows.domain_values)
            rows, _ = rows.prepared(seed)
        encode = needs_encoding(self.estimator, rows)
        regroup = groups is None and isinstance(self.cv, Integral)
        rows = by_period(rows, regroup) if encode else rows
        grouped = by_copies(rows) if regroup and self.false_alarm_rate else rows
        grouped, splits = internal_splits(grouped, self.cv, seed, pooled=True)
        rows = rows if grouped.has_copies else grouped  # The estimator is not told of copies.
        calibrated = bool(splits)
        if self.false_alarm_rate and not splits:
            splits = majority_splits(rows, seed)
        self._learn_classes(real := rows.counted())
        self.ids_, self.held_out_ = rows.ids, None
        self._offsets_for(self._rule())  # One that does not suit the classes is refused now.

        pipeline = partial(ResamplingPipeline, self.estimator, unseeded(sampler), encode=encode)
        # One draw's scores have longer tails than an average's, which would waste the budget.
        per_fold = 1 if self.false_alarm_rate is None else self.n_draws
        fits = self.n_draws + per_fold * len(splits)
        draws = [pipeline(random_state=subkey(seed, number)) for number in range(fits)]
        final, of_folds = draws[: self.n_draws], draws[self.n_draws :]
        jobs: list[partial] = [
            partial(_score_fold, of_folds[number :: len(splits)], rows, split)
            for number, split in enumerate(splits)
        ]
        # The final fits come last, so that callbacks that record a fit are left with one of those.
        jobs += [partial(each.fit_on, TrainingSet(real, encode)) for each in final]
        results = run_jobs(jobs, self.n_jobs)
        held_out, fitted = results[: len(splits)], results[len(splits) :]
        self.estimators_ = [each.estimator_ for each in fitted]
        self._features, self._labels = fitted[0].features_, fitted[0]._labels
        self._features.columns.describe(self)

        if not calibrated:
            logs = self._evidence(real.X)
            self.calibration_ = Calibration.learn(logs, real.codes, real.weights, held_out=False)
        if splits:
            tested, logs = np.concatenate([test for _, test in splits]), np.concatenate(held_out)
            codes, weights = rows.codes[tested], rows.weights[tested]
            # Splits in time test only the later rows, whose classes may be in other proportions.
            tested_shares = np.bincount(codes, weights) / weights.sum()
            weights = weights * self.class_shares_[codes] / tested_shares[codes]
            if calibrated:
                self.calibration_ = Calibration.learn(logs, codes, weights, held_out=True)
            self.held_out_ = HeldOut(self.calibration_.log_probabilities(logs), codes, weights)
        self._decide_by()

    def _evidence(self, X: TableLike) -> Floats:
        X = self._features.of(X, {}, type(self).__name__)
        return _mean_evidence([Outputs(model, X, self._labels) for model in self.estimators_])

    def _logits(self, X: TableLike, per_row: Arguments) -> Floats:
        if per_row:
            raise TypeError(f"ResampledClassifier takes {min(per_row)} only in fit.")
        return self.calibration_.log_probabilities(self._evidence(X))


def _score_fold(pipelines: list[ResamplingPipeline], rows: LabelledRows, split: Split) -> Floats:
    fold = Fold(rows, split, pipelines[0].encode)
    outputs = [each.test_on(fold) for each in pipelines]
    with scoring_held_out_rows("ResampledClassifier"):
        return _mean_evidence(outputs)


def _mean_evidence(outputs: list[Outputs]) -> Floats:
    scores = np.mean([each.scores for each in outputs], axis=0)
    return np.log(scores + _SOFTENING) if outputs[0].probabilities else scores
