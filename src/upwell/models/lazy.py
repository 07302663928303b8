"""Dask and Spark tables as a classifier's input, and the columns that it adds to a table."""

import sys
import warnings
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from upwell.distributed import dask
from upwell.distributed.batches import Scan
from upwell.runtime.types import Floats
from upwell.synthesis.multilabel import NO_LABEL
from upwell.tables.kinds import Kinds
from upwell.tables.names import loosely

if TYPE_CHECKING:
    from upwell.models.base import BaseClassifier, Conversion


def is_lazy(X: object) -> bool:
    """Whether `X` is on Dask or Spark. This imports neither."""
    spark_frame = getattr(sys.modules.get("pyspark.sql"), "DataFrame", ())
    return isinstance(X, spark_frame) or dask.is_dask(X)


def scan_of(
    X: Any, y: Any, per_row: Mapping[str, Any], kinds: Kinds | None
) -> tuple[Scan, Kinds | None]:
    """How to read a Dask or Spark table, and the `kinds` with those that its schema states."""
    listed = isinstance(y, list) and set(map(str, y)) <= set(getattr(X, "columns", ()))
    if listed or (dask.is_dask(X) and (y.shape if dask.is_dask(y) else np.shape(y))[1:2] > (1,)):
        raise ValueError(
            "A multi-label target needs a table in memory. On Dask and Spark, fit one model for "
            "each label."
        )
    _refuse(per_row.keys() - {"sample_weight", "groups"})
    if dask.is_dask(X):
        return dask.scan(X, y, per_row), kinds
    from upwell.distributed.spark import SparkTable

    table = SparkTable(X, y, per_row)
    return table.scan, table.columns.kinds(kinds)


def scored(model: "BaseClassifier", convert: "Conversion", X: Any, per_row: Collection[str]) -> Any:
    """One of the model's outputs, made on the workers. Spark gets `new_columns` in its place."""
    check_is_fitted(model)
    _refuse(per_row)
    if dask.is_dask(X):
        return dask.scored(X, lambda rows: model._output(convert, rows, {}), _names(model))
    from upwell.distributed import spark

    def columns(rows: pa.Table) -> pa.Table:
        return pa.table(new_columns(model, model._all_logits(rows, {})))

    return spark.scored(X, columns, set(getattr(model, "feature_names_in_", ())), free_prefix)


def _names(model: "BaseClassifier") -> Any:
    """Those of the columns of probabilities."""
    return model.labels_ if model._members else model.classes_


def _refuse(arguments: Collection[str]) -> None:
    if arguments:
        raise ValueError(f"{min(arguments)} is not taken on Dask or Spark.")


def predictions(model: "BaseClassifier", logits: Floats) -> NDArray[Any]:
    """Each row's class, or a list of its labels such as "a; b"."""
    if not model._members:
        return model._predicted(logits)
    sets, which = np.unique(model._predicted(logits) > 0, axis=0, return_inverse=True)
    labels = np.array(list(map(str, model.labels_)))
    return np.array(["; ".join(labels[each]) or NO_LABEL for each in sets], str)[which]


def new_columns(model: "BaseClassifier", logits: Floats) -> dict[str, pa.Array]:
    """`prediction`, and the probability of each label or class. Of two, only the rarer has one."""
    columns = {"prediction": predictions(model, logits)}
    names = [f"probability_{name}" for name in _names(model)]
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
