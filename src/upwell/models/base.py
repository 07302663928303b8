"""What upwell's classifiers share: the decision rule, several labels, and the public methods."""

from collections.abc import Callable, Hashable, Mapping
from copy import copy
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from upwell.distributed.batches import is_lazy
from upwell.models.rows import Groups, LabelledRows
from upwell.runtime.types import Floats, TableLike
from upwell.scoring import thresholds
from upwell.tables.labels import label_marks
from upwell.tables.matching import as_rows

Arguments = Mapping[str, Any]
Conversion = Callable[[Any, Floats], NDArray[Any]]
"""From a classifier and its logits to one of its outputs."""
CERTAIN = 1e3
"""The log odds of a label that never varied. Metrics refuse an infinity."""


@dataclass(frozen=True)
class Rule:
    """The parameters that say how to decide. A threshold of None leaves that to the estimator."""

    threshold: thresholds.Threshold | None = "share"
    costs: Mapping[Hashable, float] | None = None
    false_alarm_rate: float | None = None

    def __post_init__(self) -> None:
        rate = thresholds.check_rate(self.false_alarm_rate)
        if self.costs is not None and self.threshold != "share":
            raise ValueError("Give either costs or a threshold, not both.")
        if rate is not None and (self.costs is not None or self.threshold != "share"):
            raise ValueError("false_alarm_rate sets the threshold, so give no other, nor costs.")

    @property
    def needs_held_out(self) -> bool:
        is_metric = self.threshold is not None and thresholds.needs_tuning(self.threshold)
        return is_metric or self.false_alarm_rate is not None


class BaseClassifier(ClassifierMixin, BaseEstimator):
    """The methods and attributes of `RareClassifier`, `ResampledClassifier` and the pipeline.

    Attributes
    ----------
    classes_ : ndarray
    class_shares_ : ndarray
        The share of each class that the probabilities assume. Unless they are uncalibrated, it is
        that of the real training rows, by weight.
    majority_ : int
        The position of the class with the most rows in `classes_`.
    threshold_ : float or None
        With two classes, the rarer one's probability above which it is predicted. It can be
        assigned to, which with several labels sets each one's.
    offsets_ : ndarray
        What the threshold adds to each class's log probability or margin.
    domain_ : str
        The kind of data that X was read as.
    group_column_ : str or None
        The id that set the groups of the folds.
    labels_, per_label_ : list, dict
        With several labels: their names, and each one's own model, which has the attributes above.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only where the columns have names.
    """

    held_out_: thresholds.HeldOut | None
    _members: dict[Hashable, Self | bool] | None = None
    """With several labels, each one's model or, where all training rows agree on it, its value."""
    _is_label = False
    _multi_label: ClassVar[bool] = True

    # Both change how the model is validated, so they are taken without being requested.
    __metadata_request__fit = {"sample_weight": True, "groups": True}  # noqa: RUF012

    def _fit(self, X: Any, y: Any, groups: Groups, arguments: Arguments) -> None:
        """Fit on one label. This starts with `_learn_classes` and ends with `_decide_by`."""
        raise NotImplementedError

    def _logits(self, X: TableLike, per_row: Arguments) -> Floats:
        """A log probability, or else a margin, for each row and class of one label."""
        raise NotImplementedError

    def _has_probabilities(self) -> bool:
        return True

    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: Groups = None,
        **params: object,
    ) -> Self:
        """Fit on raw rows, and on new rows that are made from them.

        Parameters
        ----------
        X : table, sparse matrix or array
            Anything that the samplers take in memory. `RareClassifier` also takes Dask and Spark
            tables, and then `y`, `sample_weight` and `groups` may name columns. On Spark they must.
        y : labels
            Two or more classes. With a column of 0 and 1 for each of several labels, every output
            has such a column too. `ResamplingPipeline` takes one label.
        sample_weight : array-like, optional
            How many rows each row stands for. A new row gets its parent's weight.
        groups : array-like or False, optional
            Rows of one group are held out together. By default an id that repeats sets the
            groups, or else periods of time or overlapping windows do. False turns that off.
        **params
            What the domain takes for each row, such as the `live_time` of spectra, and further
            arguments of the sampler's or the estimator's `fit`, such as `eval_set`. One with a
            value for each row follows the rows into folds and draws.

        Returns
        -------
        self
        """
        self._rule()  # A bad rule is refused before the fits.
        self._members, arguments = None, {"sample_weight": sample_weight, **params}
        if not is_lazy(X):
            as_rows(X)  # A path is refused before its y is.
            if self._multi_label and (target := label_marks(y)):
                return self._fit_labels(X, *target, {**arguments, "groups": groups})
            y = column_or_1d(y, warn=True) if np.asarray(y).ndim == 2 else y
        self._fit(X, y, groups, {k: v for k, v in arguments.items() if v is not None})
        return self

    def predict(self, X: TableLike, **per_row: ArrayLike) -> NDArray[Any]:
        """Each row's class by the threshold, which need not be the most probable one.

        Parameters
        ----------
        X : table, sparse matrix or array
            Raw rows. A frame's columns are matched by name, and others are ignored.
        **per_row
            The domain's values that `fit` had, such as `live_time`. `ResampledClassifier` takes
            none.

        Returns
        -------
        ndarray of shape (rows,)
            Like all scores of `RareClassifier`, it is lazy for a Dask array or frame, and a Spark
            DataFrame comes back with the columns that `upwell predict` adds.
        """
        return self._output(BaseClassifier._predicted, X, per_row)

    @available_if(lambda self: self._has_probabilities())
    def predict_proba(self, X: TableLike, **per_row: ArrayLike) -> Floats:
        """Each class's probability, where the classes are as common as `class_shares_` says.

        Parameters
        ----------
        X, **per_row
            As for `predict`.

        Returns
        -------
        ndarray of shape (rows, classes)
        """
        return self._output(lambda model, logits: np.exp(model._shown(logits)), X, per_row)

    @available_if(lambda self: self._has_probabilities())
    def predict_log_proba(self, X: TableLike, **per_row: ArrayLike) -> Floats:
        """The logarithm of `predict_proba`, with the same arguments."""
        return self._output(BaseClassifier._shown, X, per_row)

    def decision_function(self, X: TableLike, **per_row: ArrayLike) -> Floats:
        """Log odds with the threshold taken off. With two classes, above 0 means the second.

        Parameters
        ----------
        X, **per_row
            As for `predict`.

        Returns
        -------
        ndarray of shape (rows,) or (rows, classes)
        """
        return self._output(BaseClassifier._margins, X, per_row)

    def _output(self, convert: Conversion, X: TableLike, per_row: Arguments) -> Any:
        return convert(self, self._all_logits(X, per_row))

    def _all_logits(self, X: TableLike, per_row: Arguments) -> Floats:
        """By row and class or, with several labels, by row, label, and absence or presence."""
        check_is_fitted(self)
        if not self._members:
            return self._logits(X, per_row)
        found = [
            np.where([each, not each], -CERTAIN, 0)
            if isinstance(each, bool)
            else each._logits(X, per_row)
            for each in self._members.values()
        ]
        return np.stack(np.broadcast_arrays(*found), axis=1)

    def _predicted(self, logits: Floats) -> NDArray[Any]:
        codes = (logits + self.offsets_).argmax(axis=-1)
        return codes if self._members else self.classes_[codes]

    def _shown(self, logits: Floats) -> Floats:
        return logits[..., 1] if self._members else logits

    def _margins(self, logits: Floats) -> Floats:
        scores = logits + self.offsets_
        return scores[..., 1] - scores[..., 0] if scores.shape[-1] == 2 else scores

    def _learn_classes(self, rows: LabelledRows) -> None:
        self.classes_, self.class_shares_ = rows.classes, rows.shares
        self.domain_, self.group_column_ = rows.domain.name, rows.group_column
        # A label's presence is the alarm, however common it is.
        self.majority_ = 0 if self._is_label else int(rows.table_counts.argmax())

    def _settings(self) -> dict[str, Any]:
        """Those of a rule's parameters that this classifier has."""
        return {name: value for name, value in vars(self).items() if name in Rule.__annotations__}

    def _rule(self) -> Rule:
        settings = self._settings()
        return Rule(**settings | {"costs": copy(settings.get("costs"))})

    def _offsets_for(self, rule: Rule) -> Floats:
        classes, majority, held_out = self.classes_, self.majority_, self.held_out_
        if rule.threshold is None:
            return np.zeros(len(classes))
        if rule.costs is not None:
            return thresholds.offsets_for_costs(rule.costs, classes)
        if isinstance(rule.threshold, Real) and not self._has_probabilities():
            raise ValueError("A numeric threshold needs an estimator with predict_proba.")
        # The majority goes by rows, since weights can give the minority the greater share.
        sizes = self.class_shares_ + (np.arange(len(classes)) == majority)
        offsets = thresholds.offsets_for(
            rule.threshold, classes, sizes, self.class_shares_, held_out
        )
        if rule.false_alarm_rate is None or held_out is None:
            return offsets
        return thresholds.offsets_for_rate(rule.false_alarm_rate, offsets, majority, held_out)

    def _decide_by(self, offsets: Floats | None = None) -> None:
        """Use these offsets, or else those of the parameters, until the parameters change."""
        rule = self._rule()
        if offsets is None and rule.needs_held_out and self.held_out_ is None:
            raise ValueError(
                "The threshold is tuned on held-out rows, and there are none. Give it before fit. "
                "A metric also needs two rows or groups of every class."
            )
        self._offsets, self._applied = self._offsets_for(rule) if offsets is None else offsets, rule

    @property
    def offsets_(self) -> Floats:
        check_is_fitted(self)
        if self._members:
            own = {label: each.offsets_ for label, each in self.per_label_.items()}
            return np.array([own.get(label, (0, 0)) for label in self._members])
        if self._applied != self._rule():
            self._decide_by()
        return self._offsets

    @property
    def threshold_(self) -> float | None:
        offsets = self.offsets_
        if offsets.shape != (2,) or self._estimator_decides() or not self._has_probabilities():
            return None
        return float(softmax(offsets)[self.majority_])

    @threshold_.setter
    def threshold_(self, value: float) -> None:
        check_is_fitted(self)
        for each in self.per_label_.values() if self._members else [self]:
            each._decide_by(each._offsets_for(Rule(value)))

    def _estimator_decides(self) -> bool:
        return self._rule().threshold is None and not self.offsets_.any()

    def _fit_labels(
        self, X: TableLike, labels: list[Hashable], marks: NDArray[np.bool_], arguments: Arguments
    ) -> Self:
        """Binary relevance: one copy of this classifier for each label."""
        if not (varying := np.ptp(marks.astype(int), axis=0)).any():
            raise ValueError("No label of y is on some rows and off on others.")
        if unknown := set(self._rule().costs or ()) - set(labels):
            raise ValueError(
                f"costs names {unknown.pop()!r}, which is none of the labels {labels}."
            )
        members: dict[Hashable, Self | bool] = {}
        for label, present, varies in zip(labels, marks.T, varying, strict=True):
            member = self._with_rule(clone(self), label)
            member._is_label = True
            members[label] = member.fit(X, present * 1, **arguments) if varies else bool(present[0])
        return self._adopt_members(members)

    def _with_rule(self, member: Self, label: Hashable) -> Self:
        settings = self._settings()
        if costs := settings.get("costs"):
            settings["costs"] = {1: costs.get(label, 1)}
        return member.set_params(**settings)

    def _adopt_members(self, members: dict[Hashable, Self | bool]) -> Self:
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        self._members = members
        self.classes_, self.majority_ = np.arange(len(members)), 0
        first = next(iter(self.per_label_.values()))
        self.__dict__.update({k: v for k, v in vars(first).items() if k.endswith("_in_")})
        return self

    def _label_members(self) -> dict[Hashable, Self | bool]:
        if self._members is None:
            raise AttributeError("labels_ and per_label_ need a fit on several labels.")
        return self._members

    @property
    def labels_(self) -> list[Hashable]:
        return list(self._label_members())

    @property
    def per_label_(self) -> dict[Hashable, Self]:
        members = self._label_members().items()
        return {k: self._with_rule(each, k) for k, each in members if not isinstance(each, bool)}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_offsets") or self._members is not None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = self._multi_label
        return tags
