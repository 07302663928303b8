"""Encode, resample, fit and decide: the one pipeline that every model and study runs."""

from collections.abc import Mapping
from copy import copy
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from upwell.models.base import Rule, SamplingClassifier, read_rows
from upwell.models.boosting import declared_categories, labels_for
from upwell.models.rows import Groups, LabelledRows
from upwell.models.training import ClassWeight, Draw, Fold, Sampler, TrainingSet
from upwell.runtime.types import Floats, Seed, TableLike
from upwell.samplers.seeding import draw_seed, unseeded
from upwell.scoring.metrics import Codes
from upwell.scoring.predictions import Outputs
from upwell.scoring.thresholds import HeldOut, Threshold, margins
from upwell.tables.kinds import Kinds
from upwell.tables.labels import Labels


class ResamplingPipeline(SamplingClassifier):
    """Encode raw rows, resample them, fit a classifier, and decide by a threshold.

    This is what `compare` scores and returns. A frame's columns are matched by name, and ids are
    never features. Probabilities are the classifier's own, which resampling and class weights
    inflate: `ResampledClassifier` calibrates them.

    Parameters
    ----------
    estimator : classifier
        Any scikit-learn classifier or pipeline.
    sampler : sampler, default=None
        Anything with `fit_resample`. upwell's samplers get the rows as they are, and others get
        what the estimator gets. None adds no rows.
    encode : bool, default=True
        Give the estimator standardised numbers, from an `Encoder`. False gives it the rows as
        they are, with 0 in place of every id. So does an estimator that is told which columns
        are categories, as by `cat_features`.
    class_weight : "balanced", dict or None, default=None
        As in scikit-learn. "balanced" gives every class the same total weight.
    threshold : None, float, str or callable, default=None
        None leaves decisions to the estimator. "share" decides as if the classes were equally
        common. A number is the probability above which the smaller of two classes is predicted.
        A metric, as in `ResampledClassifier`, is maximised over three folds of the training rows.
        It can be changed without a refit, though to a metric only if it was one at `fit`.
    column_kinds : dict, default=None
        Overrides how columns are read, as for the samplers.
    domain : str, default="auto"
        The kind of data, as for the samplers. It decides the features, and applies to a sampler
        that states none.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the folds, and the sampler and the estimator where they have no seed of their own.

    Attributes
    ----------
    estimator_ : classifier
        The fitted estimator.
    encoder_ : Encoder or None
    classes_ : ndarray
    domain_ : str
        The kind of data that X was read as.
    threshold_ : float or None
        As in `ResampledClassifier`. None without a `threshold`, or without probabilities.
    offsets_ : ndarray or None
        What the threshold adds to each class's log probability or margin.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.svm import SVC
    >>> from upwell import Oversampler
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = ResamplingPipeline(SVC(), Oversampler(), random_state=0).fit(X[:135], y[:135])
    >>> model.predict(X[sorted(X.columns)][-3:]).tolist()
    [2, 2, 2]
    """

    def __init__(
        self,
        estimator: BaseEstimator,
        sampler: Sampler | None = None,
        *,
        encode: bool = True,
        class_weight: ClassWeight = None,
        threshold: Threshold | None = None,
        column_kinds: Kinds | None = None,
        domain: str = "auto",
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.sampler = sampler
        self.encode = encode
        self.class_weight = class_weight
        self.threshold = threshold
        self.column_kinds = column_kinds
        self.domain = domain
        self.random_state = random_state

    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: Groups = None,
        **params: object,
    ) -> Self:
        """Fit on raw rows, and on the new rows that the sampler makes from them.

        Parameters
        ----------
        X, y, sample_weight, groups, **params
            As for `ResampledClassifier.fit`.

        Returns
        -------
        self
        """
        rows = read_rows(self, X, y, groups, {"sample_weight": sample_weight, **params})
        rows, _ = rows.counted().prepared(self.seed())
        encode = self.encode and not declared_categories(self.estimator, params)
        return self.fit_on(TrainingSet(rows, encode))

    def fit_on(self, training: TrainingSet) -> Self:
        """Fit on rows that are already checked and encoded, and that other pipelines may share."""
        rows, seed, rule = training.rows, self.seed(), self._rule()
        self.features_, self.encoder_ = training.features, training.features.encoder
        self.features_.columns.describe(self)
        self.classes_, self._counts, self.domain_ = rows.classes, rows.counts, rows.domain.name
        self._labels = labels_for(self.estimator, rows)
        draw = training.draw(self.sampler, seed)
        self.estimator_ = self._fitted(training, draw, seed)
        self._shares = self._shares_seen(rows, draw)
        self._held_out = self._cross_validated(training, seed) if rule.needs_held_out else None
        self._set_offsets(rule)
        return self

    def test_on(self, fold: Fold) -> Outputs:
        """Fit on a fold's training rows, and give the outputs for its test rows."""
        self.fit_on(fold.training)
        return fold.outputs(self.estimator_, self._labels)

    def seed(self) -> int:
        """`random_state` as a number, drawn afresh unless it is one."""
        state = self.random_state
        return int(state) if isinstance(state, Integral) else draw_seed(state)

    def with_seed(self, seed: int) -> Self:
        """A shallow copy with another `random_state`."""
        pipeline = copy(self)
        pipeline.random_state = seed
        return pipeline

    def _rule(self) -> Rule:
        return Rule(self.threshold)

    def _fitted(self, training: TrainingSet, draw: Draw, seed: int) -> BaseEstimator:
        return training.fit(self.estimator, self._labels, draw, self.class_weight, seed)

    def _shares_seen(self, rows: LabelledRows, draw: Draw) -> Floats:
        """The classes' relative weights in the fit. Margins cannot be corrected for them."""
        if self.class_weight == "balanced" or not hasattr(self.estimator_, "predict_proba"):
            return np.ones(len(rows.classes))
        sizes, weights = Labels.read(draw.y).counts, self.class_weight or {}
        seen = [sizes.get(label, 0) * weights.get(label, 1) for label in rows.classes.tolist()]
        return rows.shares * seen / rows.counts

    def _cross_validated(self, training: TrainingSet, seed: int) -> HeldOut | None:
        parts = []
        for fold in training.folds(seed, resampled=self.sampler is not None):
            fitted = self._fitted(fold.training, fold.training.draw(self.sampler, seed), seed)
            parts.append((fold.outputs(fitted, self._labels).logits, fold.codes, fold.weights))
        return HeldOut(*map(np.concatenate, zip(*parts, strict=True))) if parts else None

    def _outputs(self, X: TableLike, per_row: Mapping[str, Any]) -> Outputs:
        """The estimator's scores for raw rows, in the order of `classes_`."""
        check_is_fitted(self)
        features = self.features_.of(X, per_row, type(self).__name__)
        return Outputs(self.estimator_, features, self._labels)

    def decide(self, outputs: Outputs) -> Codes:
        """Each row's class, as a position in `classes_`."""
        if self.offsets_ is None:
            return outputs.predicted
        return (outputs.logits + self.offsets_).argmax(axis=1)

    def predict(self, X: TableLike, **per_row: ArrayLike) -> NDArray[Any]:
        """Each row's class.

        Parameters
        ----------
        X : table, sparse matrix or array
            Raw rows. A frame's columns are matched by name.
        **per_row : array-like of shape (rows,)
            The per-row values that `fit` had, such as `live_time`.

        Returns
        -------
        ndarray of shape (rows,)
        """
        codes = self.decide(self._outputs(X, per_row))
        return self.classes_[codes]

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: TableLike, **per_row: ArrayLike) -> Floats:
        """The estimator's probabilities for each of `classes_`. The arguments are `predict`'s."""
        return self._outputs(X, per_row).scores

    def decision_function(self, X: TableLike, **per_row: ArrayLike) -> Floats:
        """Scores with the threshold taken off. With two classes, above 0 means the second."""
        logits = self._outputs(X, per_row).logits
        return margins(logits, 0 if self.offsets_ is None else self.offsets_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan |= self.encode
        tags.input_tags.string = self.encode
        return tags


def inner_pipeline(estimator: BaseEstimator, sampler: Sampler | None) -> ResamplingPipeline:
    """What `ResampledClassifier` and `OversamplerCV` fit many times, each with its own seed."""
    return ResamplingPipeline(estimator, unseeded(sampler), encode=False)
