"""A fitted estimator's state without frames, whose compiled parts only pickle can store.

skops stores plain values and named classes, and so loads without running code. `pack` replaces
what it cannot store by `Packed` values, and `unpack` brings those back.
"""

import copyreg
from collections.abc import Callable
from copy import copy
from dataclasses import is_dataclass
from functools import partial
from importlib import import_module
from types import MethodDescriptorType
from typing import Any, NamedTuple, SupportsIndex

import numpy as np
import pandas as pd
import pyarrow as pa

from upwell.tables import series as native


class Saveable:
    """Lets skops save a scikit-learn estimator. List it before `BaseEstimator`."""

    def __getstate__(self) -> dict[str, Any]:
        return pack(super().__getstate__())

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(unpack(state))  # type: ignore[misc]

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        # Only skops needs the packed state. Pickle stores any dtype as it is.
        return copyreg.__newobj__, (type(self),), super().__getstate__()  # type: ignore[attr-defined]


class Packed(NamedTuple):
    """The name of a builder, and its arguments."""

    builder: str
    parts: list[Any]


def pack(value: Any) -> Any:
    """A copy of `value` that skops can store."""
    found = _parts(value)
    return _map(pack, value) if found is None else Packed(found[0], pack(list(found[1:])))


def unpack(value: Any) -> Any:
    """The inverse of `pack`."""
    if isinstance(value, Packed):
        return _BUILDERS[value.builder](*unpack(value.parts))
    return _map(unpack, value)


def _parts(value: Any) -> tuple[Any, ...] | None:
    if isinstance(value, pd.DataFrame):
        return "frame", native.split_columns(value), value.index, value.columns, value.attrs
    if isinstance(value, pd.Index):
        return "index", pd.Series(value.to_flat_index()), list(value.names)
    if isinstance(value, pd.Series):
        if isinstance(value.dtype, pd.CategoricalDtype):
            return "category", value.cat.codes, value.cat.categories, value.cat.ordered
        if isinstance(value.dtype, np.dtype):
            return "column", value.tolist() if value.dtype == object else value.to_numpy()
        table = pa.Table.from_pandas(value.to_frame("cells"), preserve_index=False)
        return "arrow column", table, isinstance(value.dtype, pd.ArrowDtype)
    if value is pd.NA or value is pd.NaT:
        return "missing", value is pd.NA
    if isinstance(value, pd.Timestamp | pd.Timedelta):
        return "cell", pd.Series([value])
    if isinstance(value, np.dtype) and value.names:
        return "record type", (value.type, value.descr)
    if isinstance(value, pa.DataType):
        return "type", pa.table({"cells": pa.nulls(0, value)})
    if isinstance(value, pa.Table):
        with pa.ipc.new_stream(sink := pa.BufferOutputStream(), value.schema) as stream:
            stream.write(value)
        return "arrow", np.frombuffer(sink.getvalue(), np.uint8)
    if native.is_frame(value):
        return "polars", value.to_arrow()
    if isinstance(value, partial):
        return "partial", value.func, value.args, value.keywords
    if isinstance(value, MethodDescriptorType) and value.__objclass__ is np.ndarray:
        return "array method", value.__name__
    if isinstance(value, dict) and not all(type(key) in (str, int) for key in value):
        return "dict", list(value.items())
    return None


def _frame(columns: list[pd.Series], index: pd.Index, names: pd.Index, attrs: Any) -> pd.DataFrame:
    frame = pd.DataFrame(dict(enumerate(columns))).set_axis(index).set_axis(names, axis=1)
    frame.attrs = attrs
    return frame


def _index(labels: pd.Series, names: list[Any]) -> pd.Index:
    if len(names) > 1:
        return pd.MultiIndex.from_tuples(labels, names=names)
    return pd.Index(labels, dtype=labels.dtype).rename(names[0])


_BUILDERS: dict[str, Callable[..., Any]] = {
    "frame": _frame,
    "index": _index,
    "category": lambda *parts: pd.Series(pd.Categorical.from_codes(*parts)),
    "column": lambda cells: pd.Series(cells, dtype=getattr(cells, "dtype", object)),
    "arrow column": lambda table, backed: table.to_pandas(
        types_mapper=pd.ArrowDtype if backed else None
    )["cells"],
    "missing": lambda is_na: pd.NA if is_na else pd.NaT,
    "cell": lambda column: column[0],
    "record type": np.dtype,
    "type": lambda table: table["cells"].type,
    "arrow": lambda stored: pa.ipc.open_stream(stored.tobytes()).read_all(),
    "polars": lambda table: import_module("polars").from_arrow(table),
    "array method": {"tolist": np.ndarray.tolist, "view": np.ndarray.view}.__getitem__,
    "partial": lambda function, args, keywords: partial(function, *args, **keywords),
    "dict": dict,
}


def _map(change: Callable[[Any], Any], value: Any) -> Any:
    """A copy of a container with `change` applied to what it holds. Other values pass through."""
    if type(value) is dict:
        return {key: change(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(change, value))
    if is_dataclass(value) and not isinstance(value, type) and hasattr(value, "__dict__"):
        value = copy(value)
        vars(value).update(change(vars(value)))
    return value
