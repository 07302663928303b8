"""What the classifiers that wrap an estimator and a sampler have in common."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.utils import Tags, column_or_1d, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.validation import check_is_fitted

from upwell.models.arguments import router_to
from upwell.models.boosting import columns_among, declared_categories
from upwell.models.rows import Groups, LabelledRows
from upwell.models.training import Sampler
from upwell.runtime.types import Floats, Indices, TableLike
from upwell.samplers.base import BaseOversampler
from upwell.scoring.thresholds import (
    HeldOut,
    Threshold,
    check_rate,
    needs_tuning,
    offsets_for,
    offsets_for_costs,
    offsets_for_rate,
)
from upwell.tables.kinds import CATEGORY
from upwell.tables.matching import as_rows
from upwell.tables.table import Table


def read_rows(
    model: Any, X: TableLike, y: ArrayLike, groups: Groups, arguments: Mapping[str, Any]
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
    if isinstance(model, ClassifierMixin) and np.asarray(y).ndim == 2:
        y = column_or_1d(y, warn=True)
    return LabelledRows.read(
        X, y, groups=groups, column_kinds=kinds, domain=domain, arguments=arguments
    )


@dataclass(frozen=True)
class Rule:
    """The parameters that say how to decide. A threshold of None leaves that to the estimator."""

    threshold: Threshold | None
    costs: Mapping[Hashable, float] | None = None
    false_alarm_rate: float | None = None

    def __post_init__(self) -> None:
        rate = check_rate(self.false_alarm_rate)
        if self.costs is not None and self.threshold != "share":
            raise ValueError("Give either costs or a threshold, not both.")
        if rate is not None and (self.costs is not None or self.threshold != "share"):
            raise ValueError("false_alarm_rate sets the threshold, so give no other, nor costs.")

    @property
    def needs_held_out(self) -> bool:
        is_metric = self.threshold is not None and needs_tuning(self.threshold)
        return is_metric or self.false_alarm_rate is not None


class SamplingClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Metadata routing, tags, and a threshold that moves without a refit."""

    estimator: BaseEstimator
    sampler: Sampler | None
    classes_: NDArray[Any]
    _counts: Indices
    _shares: Floats
    """The class shares that the scores assume."""
    _held_out: HeldOut | None

    # Both change how the model is validated, so they are taken without being requested.
    __metadata_request__fit = {"sample_weight": True, "groups": True}  # noqa: RUF012

    def _rule(self) -> Rule:
        raise NotImplementedError

    def _offsets_for(self, rule: Rule) -> Floats | None:
        if rule.threshold is None:
            return None
        if rule.costs is not None:
            return offsets_for_costs(rule.costs, self.classes_)
        if isinstance(rule.threshold, Real) and not hasattr(self, "predict_proba"):
            raise ValueError("A numeric threshold needs an estimator with predict_proba.")
        held_out, majority = self._held_out, int(self._counts.argmax())
        offsets = offsets_for(rule.threshold, self.classes_, self._counts, self._shares, held_out)
        if rule.false_alarm_rate is None or held_out is None:
            return offsets
        return offsets_for_rate(rule.false_alarm_rate, offsets, majority, held_out)

    def _set_offsets(self, rule: Rule) -> None:
        """Decide by `rule` until the parameters change."""
        self._offsets, self._applied = self._offsets_for(rule), self._rule()

    def _check_held_out(self) -> None:
        if self._rule().needs_held_out and self._held_out is None:
            raise ValueError(
                "The threshold is tuned on held-out rows, and there are none. Give it before fit, "
                "with two rows or groups of every class."
            )

    @property
    def offsets_(self) -> Floats | None:
        check_is_fitted(self)
        if self._applied != self._rule():
            self._check_held_out()
            self._set_offsets(self._rule())
        return self._offsets

    @property
    def threshold_(self) -> float | None:
        offsets = self.offsets_
        if offsets is None or len(offsets) > 2 or not hasattr(self, "predict_proba"):
            return None
        # The majority goes by rows, since weights can give the minority the greater share.
        return float(softmax(offsets)[self._counts.argmax()])

    @threshold_.setter
    def threshold_(self, value: float) -> None:
        self._set_offsets(Rule(value))

    def get_metadata_routing(self) -> MetadataRouter:
        """How the arguments of `fit` reach the estimator and the sampler."""
        router = router_to(self.estimator, type(self).__name__).add_self_request(self)
        mapping = MethodMapping().add(caller="fit", callee="fit")
        return router.add(sampler=self.sampler, method_mapping=mapping)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            inner = get_tags(self.estimator).input_tags
            tags.input_tags.sparse = inner.sparse
            tags.input_tags.allow_nan = inner.allow_nan
            tags.input_tags.positive_only = inner.positive_only
        return tags
