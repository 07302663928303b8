"""Dask and Spark tables as a classifier's input."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.utils.validation import check_is_fitted

from upwell.distributed import dask
from upwell.distributed.batches import Scan
from upwell.models.base import BaseClassifier, Conversion
from upwell.models.predictions import Predictions, free_prefix
from upwell.tables.kinds import Kinds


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


def scored(model: BaseClassifier, convert: Conversion, X: Any, per_row: Collection[str]) -> Any:
    """One of the model's outputs, made on the workers. Spark gets new columns in its place."""
    check_is_fitted(model)
    _refuse(per_row)
    if dask.is_dask(X):
        names = getattr(model, "labels_", model.classes_)
        return dask.scored(X, lambda rows: model._output(convert, rows, {}), names)
    from upwell.distributed import spark

    def columns(rows: pa.Table) -> pa.Table:
        return pa.table(Predictions.of(model, rows, {}).columns())

    return spark.scored(X, columns, set(getattr(model, "feature_names_in_", ())), free_prefix)


def _refuse(arguments: Collection[str]) -> None:
    if arguments:
        raise ValueError(f"{min(arguments)} is not taken on Dask or Spark.")
