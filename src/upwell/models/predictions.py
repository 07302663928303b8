"""What a classifier says about rows, in one form for one label and for several."""

import warnings
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.special import logsumexp

from upwell.models.base import CERTAIN, Arguments, BaseClassifier
from upwell.runtime.types import Floats, Indices, TableLike
from upwell.synthesis.multilabel import NO_LABEL
from upwell.tables.names import loosely

Model = TypeVar("Model", bound=BaseClassifier)


def by_label(model: Model) -> dict[Hashable, Model]:
    """Each label's own model. A model of classes is its own, under None."""
    return getattr(model, "per_label_", {None: model})


@dataclass(frozen=True)
class Predictions:
    model: BaseClassifier
    logits: Floats
    """By row and class or, with several labels, by row, label, and absence or presence."""

    @classmethod
    def of(cls, model: BaseClassifier, X: TableLike, per_row: Arguments) -> Self:
        return cls(model, model._all_logits(X, per_row))

    @cached_property
    def names(self) -> NDArray[Any]:
        """Each row's class, or a list of its labels such as "a; b"."""
        if (predicted := self.model._predicted(self.logits)).ndim == 1:
            return predicted
        sets, which = np.unique(predicted > 0, axis=0, return_inverse=True)
        labels = np.array(list(map(str, self.model.labels_)))
        return np.array(["; ".join(labels[each]) or NO_LABEL for each in sets], str)[which]

    @property
    def alarms(self) -> Indices:
        raised = (self.logits + self.model.offsets_).argmax(axis=-1) != self.model.majority_
        return np.flatnonzero(raised.reshape(len(raised), -1).any(axis=1))

    @property
    def log_odds(self) -> Floats:
        """Of any alarm. They tell apart rows whose probabilities all round to 1."""
        logits, majority = self.logits, self.model.majority_
        odds = logsumexp(np.delete(logits, majority, -1), axis=-1) - logits[..., majority]
        return np.where(odds == CERTAIN, -np.inf, odds).reshape(len(odds), -1).max(axis=1)

    def columns(self) -> dict[str, pa.Array]:
        """`prediction`, and each label's or class's probability. Of two, only the rarer has one."""
        model = self.model
        names = [f"probability_{name}" for name in getattr(model, "labels_", model.classes_)]
        probabilities = np.exp(model._shown(self.logits)).T
        if self.logits.shape[1:] == (2,):
            names, probabilities = ["probability"], probabilities[[1 - model.majority_]]
        columns = {"prediction": self.names, **dict(zip(names, probabilities, strict=True))}
        return {name: pa.array(values) for name, values in columns.items()}


def free_prefix(present: Collection[str], added: Collection[str]) -> str:
    """What the names of `added` columns must start with, to differ from those `present`."""
    taken, prefix = set(map(loosely, present)), ""
    while clash := [name for name in added if loosely(prefix + name) in taken]:
        prefix += "upwell_"
        message = f"The input has a column {clash[0]!r}, so the new ones start with upwell_."
        warnings.warn(message, stacklevel=2)
    return prefix
