"""Single columns of pandas, polars and Arrow frames, to and from Arrow."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
from narwhals.dependencies import get_polars, is_polars_dataframe, is_polars_series
from numpy.typing import NDArray

from upwell.runtime.threads import in_any_slice, row_slices
from upwell.runtime.types import Indices
from upwell.tables.notations.base import is_text

_NUMBERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_NUMBERS += ["float32", "float64"]
_PLAIN = {name: np.dtype(name) for name in _NUMBERS}
_ARROW = {pa.from_numpy_dtype(dtype).id: dtype for dtype in _PLAIN.values()}
_PLAIN_DTYPES = set(_PLAIN.values())
_LONG = 1 << 14


def is_frame(X: Any) -> bool:
    return isinstance(X, pd.DataFrame | pa.Table) or is_polars_dataframe(X)


def is_series(X: Any) -> bool:
    return isinstance(X, pd.Series | pa.ChunkedArray) or is_polars_series(X)


def column_names(frame: Any) -> list[Hashable]:
    if not isinstance(frame, pa.Table):
        return list(frame.columns.tolist() if isinstance(frame, pd.DataFrame) else frame.columns)
    names: list[Hashable] = frame.schema.names
    if len(set(names)) < len(names):
        twice = Counter(names).most_common(1)[0][0]
        raise ValueError(f"Expected unique column names, but {twice!r} is repeated.")
    return names


def split_columns(frame: Any) -> list[Any]:
    if isinstance(frame, pd.DataFrame):
        return [series for _, series in frame.items()]
    return list(frame.columns if isinstance(frame, pa.Table) else frame.get_columns())


def column_at(frame: Any, position: int) -> Any:
    if isinstance(frame, pd.DataFrame):
        return frame.iloc[:, position]
    return frame[position] if isinstance(frame, pa.Table) else frame.to_series(position)


def plain_columns(frame: Any) -> dict[np.dtype[Any], list[int]]:
    """By dtype, the positions of the columns that hold NumPy's numbers, and no null."""
    if isinstance(frame, pd.DataFrame):
        dtypes = [each if isinstance(each, np.dtype) else None for each in frame.dtypes.tolist()]
    elif isinstance(frame, pa.Table):
        dtypes = [None if each.null_count else _ARROW.get(each.type.id) for each in frame.columns]
    else:
        cells = zip(frame.dtypes, frame.null_count().row(0), strict=True)
        dtypes = [
            None if nulls else _PLAIN.get(type(each).__name__.lower()) for each, nulls in cells
        ]
    groups = defaultdict(list)
    for j, dtype in enumerate(dtypes):
        groups[dtype].append(j)
    return {dtype: at for dtype, at in groups.items() if dtype in _PLAIN_DTYPES}


def number_blocks(frame: Any, columns: list[int]) -> Iterator[tuple[slice, NDArray[Any]]]:
    """Plain `columns` of one dtype, as lines of matrices that fit the cache, and which each has.

    This is far quicker than taking many short columns one by one.
    """
    names = frame.columns if is_polars_dataframe(frame) else []
    parts = row_slices(len(columns), len(frame))
    if len(frame) >= _LONG:  # A long column is quicker to take by itself, which needs no copy.
        parts = [slice(j, j + 1) for j in range(len(columns))]
    for part in parts:
        if len(chosen := columns[part]) == 1 or not len(frame):
            block = np.atleast_2d(column_at(frame, chosen[0]).to_numpy())
        elif isinstance(frame, pd.DataFrame):
            block = frame.take(chosen, axis=1).to_numpy().T
        elif isinstance(frame, pa.Table):
            batch = frame.select(chosen).combine_chunks().to_batches()[0]
            block = batch.to_tensor(row_major=False).to_numpy().T
        else:
            block = frame[[names[j] for j in chosen]].to_numpy().T
        yield part, block


def floats_hold(array: NDArray[Any]) -> bool:
    """Whether 64-bit floats hold these numbers exactly."""
    if array.dtype.kind == "f" or array.dtype.itemsize < 8 or not array.size:
        return True
    return not in_any_slice(lambda part: max(-int(part.min()), int(part.max())) > 2**53, array)


def block_columns(block: NDArray[Any], like: Any) -> Iterable[Any]:
    """The lines of a matrix as columns for a frame `like` another, without a copy."""
    if isinstance(like, pd.DataFrame):
        return block
    # Slicing one long column is several times as quick as converting each line.
    whole = (pa.array if isinstance(like, pa.Table) else get_polars().Series)(block.ravel())
    return (whole.slice(line * block.shape[1], block.shape[1]) for line in range(len(block)))


def join_columns(columns: Sequence[Any], like: Any) -> Any:
    """A frame of `columns`, of the library and with the names and metadata of `like`."""
    if isinstance(like, pd.DataFrame):
        frame = pd.DataFrame(dict(enumerate(columns)), copy=False)
        frame.columns, frame.attrs = like.columns, like.attrs
        return frame
    if isinstance(like, pa.Table):
        return pa.Table.from_arrays(columns, schema=like.schema)
    # Twice as quick as a dict of columns. In a list, polars would rename one without a name.
    frame = get_polars().DataFrame([column.alias(str(j)) for j, column in enumerate(columns)])
    frame.columns = like.columns
    return frame


def without_views(field: pa.Field) -> pa.Field:
    """The field with plain types in place of views, from which Arrow cannot pick rows."""
    dtype = field.type
    inner = [without_views(dtype.field(i)) for i in range(dtype.num_fields)]
    if pa.types.is_struct(dtype):
        dtype = pa.struct(inner)
    elif pa.types.is_map(dtype):
        dtype = pa.map_(*inner[0].type, dtype.keys_sorted)
    elif pa.types.is_list(dtype) or pa.types.is_fixed_size_list(dtype):
        dtype = pa.list_(inner[0], getattr(dtype, "list_size", -1))
    elif pa.types.is_large_list(dtype):
        dtype = pa.large_list(inner[0])
    plain = {"string_view": pa.large_string(), "binary_view": pa.large_binary()}
    return field.with_type(plain.get(str(dtype), dtype))


def take(data: Any, rows: Indices) -> Any:
    """Rows of a frame or a series, by position."""
    if isinstance(data, pd.DataFrame | pd.Series):
        return data.take(rows)
    if isinstance(data, pa.ChunkedArray):
        return take(pa.table({"": data}), rows)[0]
    if isinstance(data, pa.Table):
        with suppress(pa.ArrowNotImplementedError):
            return data.take(rows)
        return data.cast(pa.schema(map(without_views, data.schema))).take(rows).cast(data.schema)
    return data[rows] if len(rows) else data[:0]


def stack(parts: Sequence[Any]) -> Any:
    """Frames or series, end to end."""
    first = parts[0]
    if isinstance(first, pd.DataFrame | pd.Series):
        return pd.concat(parts, ignore_index=True)
    if isinstance(first, pa.ChunkedArray):
        return pa.chunked_array([chunk for part in parts for chunk in part.chunks], first.type)
    if isinstance(first, pa.Table):
        return pa.concat_tables(parts)
    if is_polars_dataframe(first):  # `concat` would first compare all their schemas in Python.
        return reduce(type(first).vstack, parts)
    return get_polars().concat(parts, rechunk=False)


def to_arrow(series: Any) -> pa.Array | None:
    """None for a pandas column that Arrow cannot hold, such as one of mixed Python types."""
    if isinstance(series, pa.ChunkedArray):
        return series.combine_chunks()
    if isinstance(series, np.ndarray):
        return pa.array(series)
    if not isinstance(series, pd.Series):
        if str(series.dtype).endswith("Int128"):  # Arrow has no such integers.
            return series.cast(str).to_arrow().cast(pa.decimal128(38, 0))
        return series.to_arrow()
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    try:
        array = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return None
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def from_arrow(array: pa.Array, like: Any) -> Any:
    """A column of the library and dtype of `like`."""
    if isinstance(like, pa.ChunkedArray):
        return pa.chunked_array([array])
    if not isinstance(like, pd.Series):
        return type(like)(like.name, array).cast(like.dtype)
    if hasattr(like.dtype, "__from_arrow__"):
        return pd.Series(like.dtype.__from_arrow__(array), copy=False)
    if like.dtype == object:
        return pd.Series(array.to_pylist(), dtype=object)
    return pd.Series(array.to_numpy(zero_copy_only=False), copy=False).astype(like.dtype)


def to_numpy(series: Any) -> NDArray[Any]:
    if isinstance(series, np.ndarray | pd.Series):
        return series.to_numpy() if isinstance(series, pd.Series) else series
    column = nw.from_native(series, series_only=True)
    if column.dtype.is_numeric() or column.dtype == nw.Boolean:
        return column.to_numpy()
    return np.fromiter(column.to_list(), object, len(column))


def may_hold_text(series: Any, array: pa.Array | None) -> bool:
    """True for text, also beside numbers. A categorical's levels are taken as they are."""
    if array is not None:
        return is_text(array.type)
    return all(isinstance(cell, str | Real) for cell in series.dropna())


def to_text(series: Any) -> pa.Array:
    array = to_arrow(series)
    if array is None:
        return pa.array(series.map(str, na_action="ignore"), pa.string(), from_pandas=True)
    try:
        return array.cast(pa.string())
    except pa.ArrowInvalid:  # UUIDs and other bytes
        return pa.array([cell and str(cell) for cell in array.to_pylist()], pa.string())


def floats_in(series: Any) -> NDArray[np.floating] | None:
    """The cells, if they are floats."""
    name = str(series.type if isinstance(series, pa.ChunkedArray) else series.dtype).lower()
    if isinstance(series, pd.Series) and name == "object":
        name = pd.api.types.infer_dtype(series)
    array = to_arrow(series) if "float" in name or "double" in name else None
    return array.to_numpy(False) if array is not None and pa.types.is_floating(array.type) else None


def byte_size(frame: Any) -> int:
    if isinstance(frame, pa.Table):  # Older releases of Arrow have no nbytes for views.
        return frame.get_total_buffer_size()
    if not isinstance(frame, pd.DataFrame):
        return int(frame.estimated_size())
    rows = len(frame)
    return sum(
        dtype.itemsize * rows if isinstance(dtype, np.dtype) else column_at(frame, j).nbytes
        for j, dtype in enumerate(frame.dtypes.tolist())
    )
