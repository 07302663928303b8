"""The columns of predictions that a classifier adds to a file or a Spark DataFrame."""

import warnings
from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from upwell.models.base import BaseClassifier
from upwell.runtime.types import Floats
from upwell.synthesis.multilabel import NO_LABEL
from upwell.tables.names import loosely


def predictions(model: BaseClassifier, logits: Floats) -> NDArray[Any]:
    """Each row's class, or a list of its labels such as "a; b"."""
    if not model._members:
        return model._predicted(logits)
    sets, which = np.unique(model._predicted(logits) > 0, axis=0, return_inverse=True)
    labels = np.array(list(map(str, model.labels_)))
    return np.array(["; ".join(labels[each]) or NO_LABEL for each in sets], str)[which]


def new_columns(model: BaseClassifier, logits: Floats) -> dict[str, pa.Array]:
    """`prediction`, and the probability of each label or class. Of two, only the rarer has one."""
    columns = {"prediction": predictions(model, logits)}
    names = [f"probability_{name}" for name in getattr(model, "labels_", model.classes_)]
    probabilities = np.exp(model._shown(logits)).T
    if logits.shape[1:] == (2,):
        names, probabilities = ["probability"], probabilities[[1 - model.majority_]]
    columns |= zip(names, probabilities, strict=True)
    return {name: pa.array(values) for name, values in columns.items()}


def free_prefix(present: Collection[str], added: Collection[str]) -> str:
    """What the names of `added` columns must start with, to differ from those `present`."""
    taken, prefix = set(map(loosely, present)), ""
    while clash := [name for name in added if loosely(prefix + name) in taken]:
        prefix += "upwell_"
        message = f"The input has a column {clash[0]!r}, so the new ones start with upwell_."
        warnings.warn(message, stacklevel=2)
    return prefix
