"""Encode, resample, fit and decide: the one pipeline that every model and study runs."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.utils import Tags, column_or_1d, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from upwell.models.arguments import labels_for, router_to
from upwell.models.rows import Groups, LabelledRows
from upwell.models.training import ClassWeight, Sampler, TrainingSet
from upwell.runtime.types import Floats, Seed, TableLike
from upwell.samplers.seeding import draw_seed
from upwell.scoring.metrics import Codes
from upwell.scoring.predictions import Outputs
from upwell.scoring.thresholds import HeldOut, Threshold, margins, needs_tuning, offsets_for
from upwell.tables.kinds import Kinds

TUNING_FOLDS = 3


class SamplingClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """What scikit-learn asks of a classifier that wraps an `estimator` and a `sampler`."""

    estimator: BaseEstimator
    sampler: Sampler | None

    # Both change how the model is validated, so they are taken without being requested.
    __metadata_request__fit = {"sample_weight": True, "groups": True}  # noqa: RUF012

    def get_metadata_routing(self) -> MetadataRouter:
        """How the arguments of `fit` reach the estimator and the sampler."""
        router = router_to(self.estimator, type(self).__name__).add_self_request(self)
        mapping = MethodMapping().add(caller="fit", callee="fit")
        return router.add(sampler=self.sampler, method_mapping=mapping)

    @staticmethod
    def _read(
        X: TableLike,
        y: ArrayLike,
        groups: Groups,
        kinds: Kinds | None,
        arguments: dict[str, Any],
        domain: str = "auto",
    ) -> LabelledRows:
        y = column_or_1d(y, warn=True) if np.asarray(y).ndim == 2 else y
        return LabelledRows.read(
            X, y, groups=groups, column_kinds=kinds, domain=domain, arguments=arguments
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            inner = get_tags(self.estimator).input_tags
            tags.input_tags.sparse = inner.sparse
            tags.input_tags.allow_nan = inner.allow_nan
            tags.input_tags.positive_only = inner.positive_only
        return tags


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
        they are, with 0 in place of every id.
    class_weight : "balanced", dict or None, default=None
        As in scikit-learn. "balanced" gives every class the same total weight.
    threshold : None, float, str or callable, default=None
        None leaves decisions to the estimator. "share" decides as if the classes were equally
        common. A number is the probability above which the smaller of two classes is predicted.
        A metric, as in `ResampledClassifier`, is maximised over three folds of the training rows.
    column_kinds : dict, default=None
        Overrides how columns are read, as for the samplers.
    domain : str, default="auto"
        The kind of data, which decides the features.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the folds, and the sampler and the estimator where they have no seed of their own.

    Attributes
    ----------
    estimator_ : classifier
        The fitted estimator.
    encoder_ : Encoder or None
    classes_ : ndarray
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
        **params: Any,
    ) -> Self:
        """Fit on raw rows. The arguments are those of `ResampledClassifier.fit`."""
        arguments = {"sample_weight": sample_weight, **params}
        rows = self._read(X, y, groups, self.column_kinds, arguments, self.domain)
        return self.fit_on(TrainingSet(rows.counted().prepared(self.seed())[0], self.encode))

    def fit_on(self, training: TrainingSet) -> Self:
        """Fit on rows that are already checked and encoded, and that other pipelines may share."""
        rows, seed = training.rows, self.seed()
        self.features_, self.encoder_ = training.features, training.features.encoder
        self.features_.columns.describe(self)
        self.classes_, self._labels = rows.classes, labels_for(self.estimator, rows)
        self.estimator_ = self._fitted(training, seed)
        self.offsets_ = None
        if self.threshold is not None:
            held_out = self._held_out(training, seed) if needs_tuning(self.threshold) else None
            probabilities = hasattr(self.estimator_, "predict_proba")
            if isinstance(self.threshold, Real) and not probabilities:
                raise ValueError("A numeric threshold needs an estimator with predict_proba.")
            # What the estimator took the shares for. Margins have no scale to correct them on.
            drawn = np.unique(training.draw(self.sampler, seed).y, return_counts=True)[1]
            shares = rows.shares * drawn / rows.counts
            if self.class_weight == "balanced" or not probabilities:
                shares = np.ones(len(shares))
            elif self.class_weight is not None:
                shares *= [self.class_weight.get(label, 1) for label in rows.classes.tolist()]
            self.offsets_ = offsets_for(self.threshold, rows.classes, rows.counts, shares, held_out)
        return self

    def seed(self) -> int:
        """`random_state` as a number, drawn afresh unless it is one."""
        state = self.random_state
        return int(state) if isinstance(state, Integral) else draw_seed(state)

    def _fitted(self, training: TrainingSet, seed: int) -> BaseEstimator:
        draw = training.draw(self.sampler, seed)
        return training.fit(self.estimator, draw, self.class_weight, seed)

    def _held_out(self, training: TrainingSet, seed: int) -> HeldOut | None:
        parts = [
            (fold.outputs(self._fitted(fold.training, seed)).logits, fold.codes, fold.weights)
            for fold in training.folds(TUNING_FOLDS, seed, resampled=self.sampler is not None)
        ]
        return HeldOut(*map(np.concatenate, zip(*parts, strict=True))) if parts else None

    def outputs(self, X: TableLike, **per_row: Any) -> Outputs:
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
        """Each row's class. Per-row values that `fit` had, such as `live_time`, are needed too."""
        codes = self.decide(self.outputs(X, **per_row))
        return self.classes_[codes]

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: TableLike, **per_row: ArrayLike) -> Floats:
        """The estimator's probabilities, a column for each of `classes_`."""
        return self.outputs(X, **per_row).scores

    def decision_function(self, X: TableLike, **per_row: ArrayLike) -> Floats:
        """Scores with the threshold taken off. With two classes, above 0 means the second."""
        logits = self.outputs(X, **per_row).logits
        return margins(logits, 0 if self.offsets_ is None else self.offsets_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan |= self.encode
        tags.input_tags.string = self.encode
        return tags
