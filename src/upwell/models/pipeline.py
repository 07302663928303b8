"""Encode, resample, fit and decide: the one pipeline that every model and study runs."""

from collections.abc import Hashable
from copy import copy
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.validation import check_is_fitted

from upwell.models.arguments import router_to
from upwell.models.base import Arguments, BaseClassifier
from upwell.models.boosting import columns_among, declared_categories, labels_for
from upwell.models.rows import Groups, LabelledRows
from upwell.models.training import ClassWeight, Draw, Fold, Sampler, TrainingSet
from upwell.runtime.types import Floats, Seed, TableLike
from upwell.samplers.base import BaseOversampler
from upwell.samplers.seeding import cloned, draw_seed
from upwell.scoring.metrics import Codes
from upwell.scoring.predictions import Outputs
from upwell.scoring.thresholds import HeldOut, Threshold
from upwell.tables.kinds import CATEGORY, Kinds
from upwell.tables.labels import Labels
from upwell.tables.matching import as_rows
from upwell.tables.table import Table


def read_rows(
    model: Any, X: TableLike, y: ArrayLike, groups: Groups, arguments: Arguments
) -> LabelledRows:
    """The training rows, read by the settings of the `model`, its sampler and its estimator."""
    sampler, X = getattr(model, "sampler", None), as_rows(X)
    kinds: dict[Hashable, str] = {}
    # A sampler would take numbered levels for quantities, and invent some in between.
    if declared := declared_categories(model.estimator, arguments):
        kinds = dict.fromkeys(columns_among(declared, Table.open(X).names, arguments), CATEGORY)
    kinds |= getattr(sampler, "column_kinds", None) or {}
    kinds |= model.column_kinds or {}
    domain = model.domain
    if domain == "auto" and isinstance(sampler, BaseOversampler):
        domain = sampler._domain()
    return LabelledRows.read(
        X, y, groups=groups, column_kinds=kinds, domain=domain, arguments=arguments
    )


@dataclass(eq=False, repr=False)
class SamplingClassifier(MetaEstimatorMixin, BaseClassifier):
    """A classifier around the user's estimator and sampler."""

    estimator: BaseEstimator
    sampler: Sampler | None = None

    def get_metadata_routing(self) -> MetadataRouter:
        """How the arguments of `fit` reach the estimator and the sampler."""
        router = router_to(self.estimator, type(self).__name__).add_self_request(self)
        mapping = MethodMapping().add(caller="fit", callee="fit")
        return router.add(sampler=self.sampler, method_mapping=mapping)

    def __sklearn_clone__(self) -> Self:
        """Searches and folds can then copy a CatBoost model that names its `cat_features`."""
        twin = BaseEstimator.__sklearn_clone__(copy(self).set_params(estimator=None))
        twin.estimator = cloned(self.estimator)
        return twin

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            inner = get_tags(self.estimator).input_tags
            tags.input_tags.sparse = inner.sparse
            tags.input_tags.allow_nan = inner.allow_nan
            tags.input_tags.positive_only = inner.positive_only
        return tags


@dataclass(eq=False, repr=False)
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

    _: KW_ONLY
    encode: bool = True
    class_weight: ClassWeight = None
    threshold: Threshold | None = None
    column_kinds: Kinds | None = None
    domain: str = "auto"
    random_state: Seed = None

    _multi_label = False

    def _fit(self, X: TableLike, y: ArrayLike, groups: Groups, arguments: Arguments) -> None:
        rows, _ = read_rows(self, X, y, groups, arguments).counted().prepared(self._seed())
        encode = self.encode and not declared_categories(self.estimator, arguments)
        self.fit_on(TrainingSet(rows, encode))

    def fit_on(self, training: TrainingSet) -> Self:
        """Fit on rows that are already checked and encoded, and that other pipelines may share."""
        rows, seed, rule = training.rows, self._seed(), self._rule()
        self._learn_classes(rows)
        self.features_, self.encoder_ = training.features, training.features.encoder
        self.features_.columns.describe(self)
        self._labels = labels_for(self.estimator, rows)
        draw = training.draw(self.sampler, seed)
        self.estimator_ = training.fit(self.estimator, self._labels, draw, self.class_weight, seed)
        self.class_shares_ = self._shares_seen(rows, draw)
        self.held_out_ = self._cross_validated(training, seed) if rule.needs_held_out else None
        self._decide_by(self._offsets_for(rule))
        return self

    def test_on(self, fold: Fold) -> Outputs:
        """Fit on a fold's training rows, and give the outputs for its test rows."""
        return fold.outputs(self.fit_on(fold.training).estimator_, self._labels)

    def decide(self, outputs: Outputs) -> Codes:
        """Each row's class, as a position in `classes_`."""
        if self._estimator_decides():
            return outputs.predicted
        return (outputs.logits + self.offsets_).argmax(axis=1)

    def predict(self, X: TableLike, **per_row: ArrayLike) -> NDArray[Any]:
        """As `BaseClassifier.predict`. Without a threshold, the estimator decides."""
        codes = self.decide(self._outputs(X, per_row))
        return self.classes_[codes]

    def _seed(self) -> int:
        state = self.random_state
        return int(state) if isinstance(state, Integral) else draw_seed(state)

    def _shares_seen(self, rows: LabelledRows, draw: Draw) -> Floats:
        """The classes' shares of the fit's weight. Margins cannot be corrected for them."""
        seen = np.ones(len(rows.classes))
        if self.class_weight != "balanced" and hasattr(self.estimator_, "predict_proba"):
            sizes, weights = Labels.read(draw.y).counts, self.class_weight or {}
            seen *= [sizes.get(label, 0) * weights.get(label, 1) for label in rows.classes.tolist()]
            seen *= rows.shares / rows.counts
        return seen / seen.sum()

    def _cross_validated(self, training: TrainingSet, seed: int) -> HeldOut | None:
        parts = []
        for fold in training.folds(seed, resampled=self.sampler is not None):
            draw = fold.training.draw(self.sampler, seed)
            fitted = fold.training.fit(self.estimator, self._labels, draw, self.class_weight, seed)
            parts.append((fold.outputs(fitted, self._labels).logits, fold.codes, fold.weights))
        return HeldOut(*map(np.concatenate, zip(*parts, strict=True))) if parts else None

    def _outputs(self, X: TableLike, per_row: Arguments) -> Outputs:
        check_is_fitted(self)
        features = self.features_.of(X, per_row, type(self).__name__)
        return Outputs(self.estimator_, features, self._labels)

    def _logits(self, X: TableLike, per_row: Arguments) -> Floats:
        return self._outputs(X, per_row).logits

    def _has_probabilities(self) -> bool:
        return hasattr(self.estimator, "predict_proba")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan |= self.encode
        tags.input_tags.string = self.encode
        return tags
