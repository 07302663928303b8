"""Single columns of pandas, polars and Arrow frames, to and from Arrow."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
from narwhals.dependencies import get_polars, is_polars_dataframe, is_polars_series
from numpy.typing import NDArray

from upwell.runtime.threads import row_slices
from upwell.runtime.types import Indices
from upwell.tables.notations.base import is_text

_PLAIN = {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
_PLAIN |= {"float32", "float64", "float", "double"}
_PLAIN_DTYPES = set(map(np.dtype, _PLAIN))


def is_frame(X: Any) -> bool:
    return isinstance(X, pd.DataFrame | pa.Table) or is_polars_dataframe(X)


def is_series(X: Any) -> bool:
    return isinstance(X, pd.Series | pa.ChunkedArray) or is_polars_series(X)


def column_names(frame: Any) -> list[Hashable]:
    if not isinstance(frame, pa.Table):
        return list(frame.columns.tolist() if isinstance(frame, pd.DataFrame) else frame.columns)
    if twice := [name for name, count in Counter(frame.column_names).items() if count > 1]:
        raise ValueError(f"Expected unique column names, but {twice[0]!r} is repeated.")
    return list(frame.column_names)


def split_columns(frame: Any) -> list[Any]:
    if isinstance(frame, pd.DataFrame):
        return [series for _, series in frame.items()]
    return list(frame.columns if isinstance(frame, pa.Table) else frame.get_columns())


def column_at(frame: Any, position: int) -> Any:
    if isinstance(frame, pd.DataFrame):
        return frame.iloc[:, position]
    return frame[position] if isinstance(frame, pa.Table) else frame.to_series(position)


def unwrapped_columns(frame: Any) -> Iterator[Any]:
    """The columns, with a NumPy array for each that one can stand for. It is far cheaper to use."""
    if not isinstance(frame, pd.DataFrame):
        for series in split_columns(frame):
            if isinstance(series, pa.ChunkedArray):
                plain = str(series.type) in _PLAIN and not series.null_count
            else:
                plain = str(series.dtype).lower() in _PLAIN and not series.null_count()
            yield series.to_numpy() if plain else series
        return
    # pandas is slow to make a series, so columns of one dtype are taken together. That may copy.
    dtypes = frame.dtypes.tolist()
    for part in row_slices(len(dtypes), len(frame) // 4):
        columns, groups = range(part.start, part.stop), defaultdict(list)
        for j in columns:
            if isinstance(dtypes[j], np.dtype) and dtypes[j] in _PLAIN_DTYPES:
                groups[dtypes[j]].append(j)
        arrays: dict[int, NDArray[Any]] = {}
        for group in groups.values():
            arrays |= zip(group, frame.take(group, axis=1).to_numpy().T, strict=True)
        yield from (arrays[j] if j in arrays else column_at(frame, j) for j in columns)


def floats_hold(array: NDArray[Any]) -> bool:
    """Whether 64-bit floats hold these numbers exactly."""
    if array.dtype.kind == "f" or array.dtype.itemsize < 8 or not array.size:
        return True
    return max(-int(array.min()), int(array.max())) <= 2**53


def join_columns(columns: Sequence[Any], like: Any) -> Any:
    """A frame of `columns`, of the library and with the names and metadata of `like`."""
    if isinstance(like, pd.DataFrame):
        frame = pd.DataFrame(dict(enumerate(columns)), copy=False)
        frame.columns, frame.attrs = like.columns, like.attrs
        return frame
    if isinstance(like, pa.Table):
        return pa.Table.from_arrays(columns, schema=like.schema)
    return get_polars().DataFrame(dict(zip(like.columns, columns, strict=True)))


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
        if "_view" not in "".join(map(str, data.schema.types)):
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
    return array.cast(pa.string())


def floats_in(series: Any) -> NDArray[np.floating] | None:
    """The cells, if they are floats."""
    if isinstance(series, np.ndarray):
        return series if series.dtype.kind == "f" else None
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
    return sum(
        dtype.itemsize * len(frame) if isinstance(dtype, np.dtype) else column_at(frame, j).nbytes
        for j, dtype in enumerate(frame.dtypes)
    )
