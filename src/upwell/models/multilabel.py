"""Multi-label targets for a classifier, by binary relevance: one copy of it for each label."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, Self, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator, clone

from upwell.runtime.types import Indices, TableLike
from upwell.tables.labels import label_marks

Method = TypeVar("Method", bound=Callable[..., np.ndarray])
_NEED_NO_REFIT = {"false_alarm_rate", "threshold", "costs"}
CERTAIN = 1e3
"""The log odds of a label that never varied. Metrics refuse an infinity."""


class PerLabel(BaseEstimator):
    """A classifier whose `fit` starts with `_fit_per_label`, and whose outputs are `per_label`."""

    _members: dict[Hashable, Self | bool] | None = None
    """Each label's model or, where all training rows agree on it, their value."""
    _is_label = False

    def _as_decided(self, counts: Indices) -> Indices:
        """Class sizes for the decision rule. A label's presence is the alarm, however common."""
        return np.sort(counts)[::-1] if self._is_label else counts

    def _rule_for(self, label: Hashable) -> dict[str, object]:
        rule = {name: value for name, value in vars(self).items() if name in _NEED_NO_REFIT}
        return rule | ({"costs": {1: rule["costs"].get(label, 1)}} if rule.get("costs") else {})

    def _member(self, label: Hashable) -> Self:
        member = clone(self).set_params(**self._rule_for(label))
        member._is_label = True
        return member

    def _fit_per_label(self, X: TableLike, y: object, **arguments: object) -> bool:
        """Whether `y` has several labels. If so, the fit is done."""
        self.__dict__.pop("_members", None)
        if (target := label_marks(y)) is None:
            return False
        names, marks = target
        if not (varying := np.ptp(marks.astype(int), axis=0)).any():
            raise ValueError("No label of y is on some rows and off on others.")
        if unknown := set(getattr(self, "costs", None) or ()) - set(names):
            raise ValueError(f"costs names {unknown.pop()!r}, which is none of the labels {names}.")
        members = {
            name: self._member(name).fit(X, own * 1, **arguments) if varies else bool(own[0])
            for name, own, varies in zip(names, marks.T, varying, strict=True)
        }
        self._adopt_members(members)
        return True

    def _adopt_members(self, members: dict[Hashable, Self | bool]) -> Self:
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        self._members, self.classes_ = members, np.arange(len(members))
        self.labels_, first = list(members), self._models()[0]
        self.__dict__.update({k: v for k, v in vars(first).items() if k.endswith("_in_")})
        return self

    @property
    def per_label_(self) -> dict[Hashable, Self]:
        """The model of each label that varied in training."""
        if self._members is None:
            raise AttributeError("per_label_ needs a model that was fitted on several labels.")
        models = {name: each for name, each in self._members.items() if not isinstance(each, bool)}
        return {name: each.set_params(**self._rule_for(name)) for name, each in models.items()}

    def _models(self) -> list[Self]:
        """Those of the labels, or else this one."""
        return [*self.per_label_.values()] if self._members else [self]


def per_label(never: float, always: float) -> Callable[[Method], Method]:
    """Give a column for each label. One that was `never` or `always` on gets that value."""

    def decorate(method: Method) -> Method:
        @wraps(method)
        def columns(self: PerLabel, X: TableLike, **per_row: Any) -> np.ndarray:
            if self._members is None:
                return method(self, X, **per_row)
            found = {name: method(each, X, **per_row) for name, each in self.per_label_.items()}
            rows = len(next(iter(found.values())))
            return np.column_stack(
                [
                    found[name].reshape(rows, -1)[:, -1]
                    if name in found
                    else np.full(rows, always if member else never)
                    for name, member in self._members.items()
                ]
            )

        return cast(Method, columns)

    return decorate
