"""NumPy archives: each array with one entry per row gives a column, or a column per cell."""

import math
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from upwell.domains.registry import domain_named
from upwell.files.cells import as_text, cannot_hold, decoded
from upwell.files.reading import Reading
from upwell.files.source import SYNTHETIC, Source, check_width, find_name
from upwell.tables.names import loosely

MOST_UNPACKED_BYTES = 4 * 2**30
_MARK = "synthetic"
_ARROW_TIMES = ("M8[D]", *(f"{kind}8[{unit}]" for kind in "Mm" for unit in ("s", "ms", "us", "ns")))


def _arrow_dtype(dtype: np.dtype) -> np.dtype | None:
    """The nearest dtype that Arrow takes without loss."""
    if dtype.kind in "Mm":
        return next((np.dtype(each) for each in _ARROW_TIMES if np.can_cast(dtype, each)), None)
    if dtype.kind in "US":
        return np.dtype(object)  # Arrow would end each cell of the array itself at its first NUL.
    return dtype.newbyteorder("=") if dtype.kind in "biuf" and dtype.itemsize <= 8 else None


@dataclass(frozen=True)
class Block:
    """An array of the archive, as columns."""

    names: list[str]
    shape: tuple[int, ...]
    dtype: np.dtype

    def scatter(self, array: NDArray) -> dict[str, pa.Array]:
        """The columns of `array`."""
        cells = array.reshape(len(array), len(self.names)).T
        native = np.ascontiguousarray(cells, _arrow_dtype(array.dtype))
        # An array of text has no other way to mark a missing cell.
        masks = native == "" if array.dtype.kind == "U" else [None] * len(native)
        dtype = {"U": pa.string(), "S": pa.binary()}.get(array.dtype.kind)
        columns = [pa.array(each, dtype, mask) for each, mask in zip(native, masks, strict=True)]
        return dict(zip(self.names, columns, strict=True))

    def gather(self, table: pa.Table) -> NDArray:
        """The array for the rows of `table`."""
        stacked = np.stack([_to_numpy(name, table[name]) for name in self.names], axis=1)
        dtype = self.dtype
        if dtype.kind in "US":  # A new number held as text may be longer than any real one.
            stacked = stacked.astype(dtype.kind)
            dtype = max(dtype, stacked.dtype, key=lambda each: each.itemsize)
        return stacked.astype(dtype, copy=False).reshape(len(table), *self.shape)


def check_unpacked_size(path: Path) -> None:
    """Refuse an archive that is read whole and is past the stated limit."""
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MOST_UNPACKED_BYTES:
            raise ValueError("The file unpacks to over the limit of 4 GB. Use Parquet or CSV.")


def load_arrays(path: Path) -> dict[str, NDArray]:
    """Every array of an archive that is within the size limit and holds no pickle."""
    check_unpacked_size(path)
    with np.load(path, allow_pickle=False) as archive:
        try:
            return {(last := key): np.asarray(archive[key]) for key in archive}
        except ValueError as error:
            raise ValueError(
                f"Cannot read the array {last!r} ({error}). Python objects are never loaded, "
                "since that could run code. Save it with astype(str) or astype(float)."
            ) from error


def read_npz(path: Path, reading: Reading, target: str | None) -> Source:
    """Read an archive whose array `target`, or y, holds the classes if any does."""
    arrays = load_arrays(path)
    if target or not arrays or "y" in map(loosely, arrays):
        target = find_name(target or "y", list(arrays), "array")
    counted = target or max(arrays, key=lambda key: (arrays[key].ndim, arrays[key].shape))
    labels = arrays[counted]
    several = labels.ndim == 2 and np.isin(labels, (0, 1)).all()
    if labels.ndim == 0 or (target and labels.size != len(labels) and not several):
        raise ValueError(f"The array {counted!r} has shape {labels.shape}, not one class per row.")
    mark = arrays.get(_MARK, np.zeros(0)) if counted != _MARK else np.zeros(0)
    if mark.dtype == bool and np.array_equal(mark, arrays.get(SYNTHETIC, mark)):
        arrays[SYNTHETIC] = arrays.pop(_MARK)
    columns: dict[str, pa.Array] = {}
    blocks, others = {}, {}
    for key, array in arrays.items():
        if array.shape[:1] != (len(labels),):
            if key.casefold() == "x":
                raise ValueError(f"{key!r} has shape {array.shape}, but {target!r} {labels.shape}.")
            others[key] = array
            continue
        if _arrow_dtype(array.dtype) is None:
            raise ValueError(
                f"The array {key!r} holds {array.dtype}. Use real numbers of up to 64 bits, text, "
                "or times in a unit of fixed length down to nanoseconds."
            )
        width = math.prod(array.shape[1:])
        check_width(len(columns) + width)
        names = [key] if width == 1 else [f"{key}_{i}" for i in range(width)]
        if twice := columns.keys() & names:
            raise ValueError(f"Two arrays give a column {min(twice)!r}. Rename one.")
        blocks[key] = Block(names, array.shape[1:], array.dtype)
        columns |= blocks[key].scatter(array)
    wide = {key: block for key, block in blocks.items() if len(block.names) > 1}
    marks = wide.pop(target).names if target in wide else []
    features = wide.popitem()[1] if len(wide) == 1 else None  # as X is beside y
    inside = {target, *marks, *features.names} if features else set(columns)
    domain, names = domain_named(reading.domain), list(columns)
    if domain and (read := domain.per_row_columns(names)):  # These join X, as in a CSV file.
        inside, features = inside | {names[j] for j in read.values()}, None
    return Source.of(
        "npz",
        pa.table(columns),
        carried=[name for name in columns if name not in inside],
        notes=[f"the array {key!r} has no entry per row" for key in others],
        details=(blocks, others),
        target=target,
        labels=marks,
        array=features,
    )


def _to_numpy(name: str, chunks: pa.ChunkedArray) -> NDArray:
    """An array that loads without pickle: a missing cell becomes NaN, NaT or an empty text."""
    column, types = decoded(chunks), pa.types
    dtype = column.type
    if types.is_floating(dtype):
        if not (column.null_count and pc.any(pc.is_nan(column)).as_py()):
            return column.to_numpy(zero_copy_only=False)
    elif types.is_boolean(dtype) and not column.null_count:
        return column.to_numpy(zero_copy_only=False)
    elif types.is_integer(dtype) or types.is_null(dtype):
        with suppress(pa.ArrowInvalid):  # Too large for a float to hold exactly.
            exact = column.cast(pa.float64()) if column.null_count else column
            return exact.to_numpy(zero_copy_only=False)
    elif types.is_temporal(dtype) and not (types.is_time(dtype) or getattr(dtype, "tz", None)):
        return column.to_numpy(zero_copy_only=False)
    binary = "binary" in str(dtype) and not types.is_nested(dtype)
    cells = column.cast(pa.large_binary()) if binary else as_text(name, column)
    if pc.any(pc.ends_with(cells, "\0")).as_py():
        raise cannot_hold(name, "a cell that ends in a NUL character", "npz")
    if cells.null_count and pc.any(pc.equal(pc.binary_length(cells), 0)).as_py():
        raise cannot_hold(name, "both empty and missing cells", "npz")
    return cells.fill_null("").to_numpy(zero_copy_only=False).astype(bytes if binary else str)


def write_npz(path: Path, batches: Iterable[pa.Table], source: Source, real_rows: int) -> None:
    """Write the arrays that `source` had, or else an array per column."""
    table = pa.concat_tables(batches)
    blocks, others = source.details if source.format in ("npz", "libsvm") else ({}, {})
    blocks = {key: b for key, b in blocks.items() if set(b.names) <= set(table.column_names)}
    rest = table.drop_columns([name for block in blocks.values() for name in block.names])
    arrays = {key: block.gather(table) for key, block in blocks.items()} | others
    arrays |= {name: _to_numpy(name, rest[name]) for name in rest.column_names}
    if real_rows:  # The user's own array keeps its name.
        arrays[SYNTHETIC if _MARK in arrays else _MARK] = np.arange(len(table)) >= real_rows
    write_arrays(path, arrays)


def write_arrays(path: Path, arrays: dict[str, NDArray], *, compress: bool = False) -> None:
    """Save arrays under any names."""
    # numpy.savez takes names as keywords, and so refuses a column that is called "file".
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED * compress) as zipped:
        for key, array in arrays.items():
            with zipped.open(f"{key}.npy", "w", force_zip64=True) as stream:
                np.save(stream, array, allow_pickle=False)
