"""Dask and Spark tables as a classifier's input, and the columns that it adds to a table."""

import sys
import warnings
from collections.abc import Collection, Mapping
from copy import copy
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pyarrow as pa

from upwell.distributed import dask
from upwell.distributed.batches import Scan
from upwell.models.multilabel import Method
from upwell.runtime.types import TableLike
from upwell.scoring.thresholds import margins
from upwell.tables.kinds import Kinds
from upwell.tables.names import loosely

if TYPE_CHECKING:
    from upwell.models.rare.classifier import RareClassifier


def is_lazy(X: object) -> bool:
    """Whether `X` is on Dask or Spark. This imports neither."""
    spark_frame = getattr(sys.modules.get("pyspark.sql"), "DataFrame", ())
    return isinstance(X, spark_frame) or dask.is_dask(X)


def scan_of(
    X: Any, y: Any, per_row: Mapping[str, Any], kinds: Kinds | None
) -> tuple[Scan, Kinds | None]:
    """How to read a Dask or Spark table, and the `kinds` with those that its schema states."""
    listed = isinstance(y, list) and set(map(str, y)) <= set(getattr(X, "columns", ()))
    has_columns = dask.is_dask(X) and (y.shape if dask.is_dask(y) else np.shape(y))[1:2] > (1,)
    _refuse(listed or has_columns, per_row.keys() - {"sample_weight", "groups"})
    if dask.is_dask(X):
        return dask.scan(X, y, per_row), kinds
    from upwell.distributed.spark import SparkTable

    table = SparkTable(X, y, per_row)
    return table.scan, table.columns.kinds(kinds)


def _refuse(several_labels: bool, values: Collection[str]) -> None:
    if several_labels:
        raise ValueError(
            "A multi-label target needs a table in memory. On Dask and Spark, use one model for "
            "each label."
        )
    if values:
        raise ValueError(f"{min(values)} is not taken on Dask or Spark.")


def on_workers(method: Method) -> Method:
    """Let a method score Dask and Spark tables lazily, with the model as it is now."""

    @wraps(method)
    def anywhere(model: "RareClassifier", X: Any, **per_row: Any) -> Any:
        if not is_lazy(X):
            return method(model, X, **per_row)
        _refuse(model._members is not None, per_row)
        model = copy(model)._adopt(model.offsets_)
        if dask.is_dask(X):
            return dask.scored(X, getattr(model, method.__name__), model.classes_)
        from upwell.distributed.spark import scored

        names = (encoded := model.features_.encoded).columns.names
        timing = {names[j] for j in encoded.per_row_columns.values()} if names else set()
        used = names and set(names).difference(model.features_.unused) | timing
        return scored(X, partial(_new_columns, model, method.__name__), used, free_prefix)

    return cast(Method, anywhere)


def _new_columns(model: "RareClassifier", method: str, X: TableLike) -> pa.Table:
    logs, offsets = model.predict_log_proba(X), model.offsets_
    columns = {"prediction": model.classes_[(logs + offsets).argmax(axis=1)]}
    for suffix, code in class_suffixes(model).items():
        columns[f"probability{suffix}"] = np.exp(logs[:, code])
        if method == "decision_function":
            decision = margins(logs, offsets)
            columns[f"decision{suffix}"] = decision[:, code] if suffix else decision
    return pa.table(columns)


def class_suffixes(model: "RareClassifier") -> dict[str, int]:
    """The classes that get a column, by the end of its name. Of two, only the rarer one does."""
    if len(model.classes_) == 2:
        return {"": 1 - model.majority_}
    return {f"_{label}": code for code, label in enumerate(model.classes_)}


def free_prefix(present: Collection[str], added: Collection[str]) -> str:
    """What the names of `added` columns must start with, to differ from those `present`."""
    taken, prefix = set(map(loosely, present)), ""
    while clash := [name for name in added if loosely(prefix + name) in taken]:
        prefix += "upwell_"
        message = f"The input has a column {clash[0]!r}, so the new ones start with upwell_."
        warnings.warn(message, stacklevel=2)
    return prefix
