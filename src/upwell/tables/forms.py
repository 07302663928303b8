"""Bring any container to one of three cores, and back: a numeric matrix, CSR, or a frame."""

from collections.abc import Callable
from functools import partial
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp
from numpy.typing import NDArray

from upwell.tables import series as native
from upwell.tables.names import named_like_code

# Each step is picklable and holds no data, since fitted samplers keep them.
Steps = tuple[Callable[[Any], Any], ...]

_RAW_TEXT = (
    "X holds one string per row. Text must be vectorised first, for example by a TfidfVectorizer "
    "ahead of this step. If the strings are categories, give them as a column of a table."
)


def to_core(X: Any, by_column: bool) -> tuple[Any, Steps]:
    """The core, and the steps that lead back. `by_column` asks for a frame where one can be."""
    if sp.issparse(X):
        if X.ndim != 2 or X.dtype.kind == "c":
            raise ValueError("A sparse X must be two-dimensional and hold real numbers.")
        return sp.csr_array(X), (type(X),)
    if isinstance(X, pa.RecordBatch):
        return pa.Table.from_batches([X]), (_to_batch,)
    if isinstance(X, pd.DataFrame):
        dtypes = set(X.dtypes.tolist())
        plain = len(dtypes) == 1 and not by_column and _is_plain(dtypes.pop())
        if plain and not any(map(named_like_code, X.columns.tolist())):
            # One block of numbers is several times faster than its columns one by one.
            core, steps = _array_to_core(X.to_numpy(), by_column)
            return core, (*steps, partial(_to_pandas, columns=X.columns, attrs=X.attrs))
    if native.is_frame(X):
        return X, ()
    if isinstance(X, nw.DataFrame):
        return to_core(X.to_native(), by_column)
    if hasattr(X, "npartitions"):
        raise ValueError(
            "X is a Dask collection, and this needs a table in memory. "
            "Call .compute() on it, or on a sample of it."
        )
    if hasattr(X, "collect"):
        raise ValueError(
            "X is a lazy frame. Call .collect() on it, or use upwell.resample_spark for Spark."
        )
    if isinstance(X, list | tuple):
        core, steps = _array_to_core(_list_to_array(X), by_column)
        return core, (*steps, np.ndarray.tolist)
    if isinstance(X, np.ma.MaskedArray):
        return _masked_to_core(X, by_column)
    return _array_to_core(np.asarray(X), by_column)


def _masked_to_core(X: np.ma.MaskedArray, by_column: bool) -> tuple[Any, Steps]:
    if X.dtype.kind == "f" or X.ndim < 2:
        filled = np.ma.filled(X.astype(np.result_type(X, np.float32)), np.nan)
        core, steps = _array_to_core(filled, by_column)
        return core, (*steps, np.ma.masked_invalid)
    masked = X.reshape(len(X), -1).T
    columns = [pa.array(cells.data, mask=np.ma.getmaskarray(cells)) for cells in masked]
    table = pa.table(columns, names=[str(j) for j in range(len(columns))])
    frame = table.to_pandas(types_mapper=pd.ArrowDtype).set_axis(range(len(columns)), axis=1)
    return frame, (partial(_to_masked, dtype=X.dtype), partial(_reshape, trailing=X.shape[1:]))


def _to_masked(frame: pd.DataFrame, dtype: np.dtype[Any]) -> NDArray[Any]:
    cells = [series.to_numpy(dtype, na_value=dtype.type()) for _, series in frame.items()]
    return np.ma.masked_array(np.column_stack(cells), frame.isna().to_numpy())


def _is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "fiu"


def _list_to_array(rows: Any) -> NDArray[Any]:
    if rows and isinstance(rows[0], str | bytes):
        raise ValueError(_RAW_TEXT)
    lengths = [len(row) if hasattr(row, "__len__") else -1 for row in rows]
    for number, length in enumerate(lengths):
        if length != lengths[0]:
            raise ValueError(
                f"Row {number} of X has {length} values, but row 0 has {lengths[0]}. "
                'For time series of unequal lengths, give domain="series".'
            )
    cells = np.array(rows, dtype=object)
    # NumPy would turn numbers beside text into text, and integers beside floats into floats.
    uniform = pd.api.types.infer_dtype(cells.ravel(), skipna=False) == "floating"
    return np.array(rows) if uniform or cells.ndim > 2 else cells


def _array_to_core(array: NDArray[Any], by_column: bool) -> tuple[Any, Steps]:
    dtype = array.dtype
    if dtype.names and array.ndim == 1:
        return pd.DataFrame(array), (partial(_to_records, dtype=dtype),)
    if array.ndim == 1 and any(isinstance(cell, str | bytes) for cell in array):
        raise ValueError(_RAW_TEXT)
    if array.ndim < 2:
        raise ValueError(
            f"X must have rows and columns, but its shape is {array.shape}. "
            "For a single feature, use X.reshape(-1, 1)."
        )
    steps: Steps = ()
    if array.ndim > 2:
        steps = (partial(_reshape, trailing=array.shape[1:]),)
        array = array.reshape(len(array), int(np.prod(array.shape[1:])))
    if dtype.kind == "c":
        parts = np.ascontiguousarray(array).view(array.real.dtype)
        return parts, (partial(np.ndarray.view, dtype=dtype), *steps)
    if not dtype.isnative:
        core, inner = _array_to_core(array.astype(dtype.newbyteorder("=")), by_column)
        return core, (*inner, partial(np.asarray, dtype=dtype), *steps)
    if not by_column and (dtype.kind == "b" or dtype == np.float16):
        wider = np.uint8 if dtype.kind == "b" else np.float32
        return array.astype(wider), (partial(np.asarray, dtype=dtype), *steps)
    if not by_column and _is_plain(dtype) and native.floats_hold(array):
        return array, steps
    # dtype=object stops pandas from converting the cells, so real rows come back as they were.
    frame = pd.DataFrame(array, dtype=object if dtype.kind in "OUST" else None, copy=False)
    return frame, (partial(_to_array, dtype=dtype), *steps)


def _reshape(matrix: NDArray[Any], trailing: tuple[int, ...]) -> NDArray[Any]:
    return matrix.reshape(len(matrix), *trailing)


def _to_array(frame: pd.DataFrame, dtype: np.dtype[Any]) -> NDArray[Any]:
    return np.array(frame.to_numpy(), dtype=dtype, order="C")


def _to_records(frame: pd.DataFrame, dtype: np.dtype[Any]) -> NDArray[Any]:
    return np.asarray(frame.to_records(index=False)).astype(dtype)


def _to_pandas(matrix: NDArray[Any], columns: pd.Index, attrs: dict[Any, Any]) -> pd.DataFrame:
    frame = pd.DataFrame(matrix, columns=columns, copy=False)
    frame.attrs = attrs
    return frame


def _to_batch(table: pa.Table) -> pa.RecordBatch:
    columns = [column.combine_chunks() for column in table.columns]
    return pa.RecordBatch.from_arrays(columns, schema=table.schema)
