"""A classifier that resamples inside `fit` alone."""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from joblib import Parallel, delayed
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.utils import Tags, column_or_1d, get_tags
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from upwell.domains.spectra.live_times import equally_long, refuse_short_classes
from upwell.models.training import fit_resampled, for_fold, held_out_fold, seeded, take_each
from upwell.runtime.random import subkey
from upwell.runtime.types import Floats, Seed
from upwell.samplers.checks import check_positive
from upwell.samplers.default import Oversampler
from upwell.samplers.seeding import draw_seed
from upwell.scoring.calibration import Calibration, best_costs, evidence
from upwell.scoring.decisions import decision_metric, with_weights
from upwell.scoring.metrics import Codes, class_scores
from upwell.scoring.splits import Split, make_splits, ranks, units_per_class
from upwell.tables.labels import Labels, check_classes, label_array
from upwell.tables.table import count_rows, take_rows


class ResampledClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Oversample, fit a classifier, and calibrate it to the real class shares on real rows.

    Parameters
    ----------
    estimator : classifier
        Any scikit-learn classifier or pipeline.
    sampler : sampler, default=None
        Anything with `fit_resample`. None is `Oversampler()`.
    threshold : float, str or callable, default="share"
        When `predict` calls a row rare. "share": when its probability is above the class's share
        of the training rows, which weighs all classes' recalls alike. A number: above that
        probability (two classes only). "g_mean", "balanced_accuracy", "f1", "f2", "f1_macro",
        "matthews_corrcoef", "accuracy" or a function of (y_true, y_pred): where
        that metric is best on held-out real rows. "f1" and "f2" are averaged over all classes
        but the one with the most rows.
    costs : dict, default=None
        Class to the cost of missing one of its rows, 1 if not given. `predict` then minimises the
        expected cost. Leave `threshold` at its default.
    n_draws : int, default=3
        How many classifiers are averaged, each fitted on synthetic rows of its own.
    cv : int, default=4
        The folds that give held-out scores of real rows.
    n_jobs : int, default=None
        Parallel fits, as in joblib.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the folds, the draws, and the estimator where it has no seed of its own. None uses
        the sampler's.

    Attributes
    ----------
    estimators_ : list
        One fitted classifier per draw.
    class_shares_ : ndarray
        Each class's share of the real rows, by weight.
    threshold_ : float or None
        With two classes, the rarer one's probability above which it is predicted.
    costs_ : ndarray
        `predict` gives the class with the greatest probability times cost.
    """

    def __init__(
        self,
        estimator: Any,
        sampler: Any = None,
        *,
        threshold: float | str | Callable[..., float] = "share",
        costs: Mapping[Any, float] | None = None,
        n_draws: int = 3,
        cv: int = 4,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.sampler = sampler
        self.threshold = threshold
        self.costs = costs
        self.n_draws = n_draws
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **per_row: Any
    ) -> Self:
        """Fit on X and y, and on the new rows that the sampler makes from them.

        A new row gets its seed's weight. Rows of one group stay on one side of each calibration
        fold. Further per-row values, such as `live_time`, go to the sampler or the estimator.
        A single number stands for every row. Classes of longer spectra than the commonest one are
        cut to its length.
        """
        check_positive("n_draws", self.n_draws, whole=True)
        check_positive("cv", self.cv, whole=True)
        X = X if hasattr(X, "shape") or isinstance(X, list) else np.asarray(X)
        validate_data(self, X, skip_check_array=True)
        X, y, per_row = _counted_rows(X, y, sample_weight, groups, per_row)
        labels = Labels.read(y, count_rows(X))
        check_classes(labels.counts)
        self.classes_ = np.unique(y)
        weights = per_row.get("sample_weight", np.ones(len(y)))
        self.class_shares_ = np.bincount(labels.codes, weights) / weights.sum()
        # By rows, since weights can give the rare class the greater share.
        common = int(np.bincount(labels.codes).argmax())
        costs, metric = self._decision_rule(common)

        sampler = Oversampler() if self.sampler is None else self.sampler
        state = self.random_state
        seed = draw_seed(getattr(sampler, "random_state", None) if state is None else state)
        if "live_time" in per_row and has_fit_parameter(sampler, "live_time"):
            refuse_short_classes(per_row["live_time"], labels)
            kinds = getattr(sampler, "column_kinds", None)
            X, per_row["live_time"] = equally_long(X, per_row["live_time"], y, kinds, seed)
        splits = self._splits(labels.codes, per_row.get("groups"), seed)
        trainings = [None] * self.n_draws + [train for train, _ in splits]
        models = Parallel(self.n_jobs)(
            delayed(_fit_draw)(self.estimator, sampler, X, y, per_row, rows, subkey(seed, number))
            for number, rows in enumerate(trainings)
        )
        self.estimators_ = models[: self.n_draws]

        logs = np.empty((len(y), len(self.classes_))) if splits else self._evidence(X)
        for model, (_, test) in zip(models[self.n_draws :], splits, strict=True):
            with held_out_fold(type(self).__name__):
                logs[test] = evidence(*class_scores(model, take_rows(X, test)))
        self.calibration_ = Calibration.learn(logs, labels.codes, weights, held_out=bool(splits))
        if metric is not None:
            if not splits:
                raise ValueError("Tuning the threshold needs two rows or groups of every class.")
            score = metric if sample_weight is None else with_weights(metric, weights)
            costs = best_costs(
                self.calibration_.probabilities(logs),
                costs,
                common,
                lambda codes: score(y, self.classes_[codes]),
            )
        self.costs_ = costs
        self.threshold_ = float(costs[common] / costs.sum()) if len(costs) == 2 else None
        return self

    def _decision_rule(self, common: int) -> tuple[Floats, Callable[..., float] | None]:
        """The cost of missing each class, and the metric to tune those by, if any."""
        threshold, classes, shares = self.threshold, self.classes_.tolist(), self.class_shares_
        if self.costs is not None:
            if threshold != "share":
                raise ValueError("Give either costs or a threshold, not both.")
            if not hasattr(self.costs, "items"):
                raise ValueError(f"costs must be a dict of class to cost, not {self.costs!r}.")
            for label, cost in self.costs.items():
                if label not in classes:
                    raise ValueError(f"costs names {label!r}, which is not among {classes}.")
                check_positive(f"The cost of class {label!r}", cost)
            return np.array([self.costs.get(label, 1) for label in classes], float), None
        if isinstance(threshold, Real):
            if len(classes) > 2 or not 0 < float(threshold) < 1:
                raise ValueError(
                    "A numeric threshold needs two classes and a value between 0 and 1, "
                    f"not {len(classes)} and {threshold}. With more classes, give costs."
                )
            cut = float(threshold)
            return np.where(np.arange(2) == common, cut, 1 - cut), None
        rare = classes[:common] + classes[common + 1 :]
        return 1 / shares, None if threshold == "share" else decision_metric(threshold, rare)

    def _splits(self, codes: Codes, groups: Any, seed: int) -> list[Split]:
        """Empty where a class has a single row or group, which cannot be held out."""
        units = np.arange(len(codes)) if groups is None else ranks(groups, len(codes), "groups")
        if units_per_class(codes, units).min() < 2:
            return []
        return make_splits(codes, folds=self.cv, repeats=1, groups=groups, random_state=seed)

    def _evidence(self, X: Any) -> Floats:
        scores, probabilities = zip(*(class_scores(m, X) for m in self.estimators_), strict=True)
        return evidence(np.mean(scores, axis=0), probabilities[0])

    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability where classes are as common as in the real training rows."""
        check_is_fitted(self)
        if len(getattr(X, "shape", ())) > 1:
            validate_data(self, X, reset=False, skip_check_array=True)
        return self.calibration_.probabilities(self._evidence(X))

    def predict(self, X: Any) -> NDArray[Any]:
        """The class by `threshold_` or `costs_`, which need not be the most probable one."""
        expected_costs = self.predict_proba(X) * self.costs_
        return self.classes_[expected_costs.argmax(axis=1)]

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags.sparse = inner.input_tags.sparse
        tags.input_tags.allow_nan = inner.input_tags.allow_nan
        tags.input_tags.positive_only = inner.input_tags.positive_only
        return tags


def _counted_rows(
    X: Any, y: Any, sample_weight: Any, groups: Any, per_row: dict[str, Any]
) -> tuple[Any, NDArray[Any], dict[str, Any]]:
    """Check the per-row arguments, and drop rows of weight 0 so that they seed nothing."""
    y = column_or_1d(y, warn=True) if np.asarray(y).ndim == 2 else label_array(y)
    X = X.tocsr() if sp.issparse(X) else X
    per_row = {
        name: np.full(count_rows(X), values) if np.ndim(values) == 0 else values
        for name, values in per_row.items()
        if values is not None
    }
    if groups is not None:
        per_row["groups"] = groups
    if sample_weight is not None:
        weights = per_row["sample_weight"] = np.asarray(sample_weight, float)
        if weights.ndim != 1 or not np.all(np.isfinite(weights) & (weights >= 0)):
            raise ValueError("sample_weight must hold one finite number from 0 up for each row.")
        if not weights.any():
            raise ValueError("Every sample weight is zero.")
    for name, values in {"y": y, **per_row}.items():
        if len(values) != count_rows(X):
            raise ValueError(f"X has {count_rows(X)} rows, but {name} has {len(values)}.")
    if sample_weight is None or weights.all():
        return X, y, per_row
    kept = np.flatnonzero(weights)
    return take_rows(X, kept), y[kept], take_each(per_row, kept)


def _fit_draw(
    estimator: Any, sampler: Any, X: Any, y: Any, per_row: dict[str, Any], rows: Any, seed: int
) -> Any:
    sampler = seeded(sampler, seed, always=True)
    if rows is not None:
        sampler = for_fold(sampler, y, rows)
        X, y, per_row = take_rows(X, rows), y[rows], take_each(per_row, rows)
    return fit_resampled(seeded(estimator, seed), sampler, X, y, per_row)
