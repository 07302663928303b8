"""NumPy archives: each array with one entry per row gives a column, or a column per cell."""

import math
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from upwell.files.reading import Reading
from upwell.files.source import Source, check_unpacked_size, check_width, find_name


@dataclass(frozen=True)
class Block:
    """An array of the archive, as columns."""

    names: list[str]
    shape: tuple[int, ...]
    dtype: np.dtype

    def scatter(self, array: NDArray) -> dict[str, pa.Array]:
        """The columns of `array`."""
        cells = array.reshape(len(array), len(self.names)).T
        native = np.ascontiguousarray(cells, array.dtype.newbyteorder("="))
        # An array of text has no other way to mark a missing cell.
        masks = native == "" if array.dtype.kind == "U" else [None] * len(native)
        columns = [pa.array(each, mask=mask) for each, mask in zip(native, masks, strict=True)]
        return dict(zip(self.names, columns, strict=True))

    def gather(self, table: pa.Table) -> NDArray:
        """The array for the rows of `table`."""
        stacked = np.stack([_to_numpy(name, table[name]) for name in self.names], axis=1)
        return stacked.astype(self.dtype, copy=False).reshape(len(table), *self.shape)


@dataclass(frozen=True)
class Archive:
    """How the columns go back into arrays."""

    blocks: dict[str, Block]
    others: dict[str, NDArray]
    """Arrays that are not about single rows, such as the names of features."""

    @property
    def features(self) -> Block | None:
        """The one array of more than one dimension, as X is beside y."""
        blocks = [block for block in self.blocks.values() if math.prod(block.shape) > 1]
        return blocks[0] if len(blocks) == 1 else None


def _load(path: Path) -> dict[str, NDArray]:
    check_unpacked_size(path)
    arrays = {}
    with np.load(path, allow_pickle=False) as archive:
        for key in archive:
            try:
                arrays[key] = np.asarray(archive[key])
            except ValueError as error:
                raise ValueError(
                    f"Cannot read the array {key!r} ({error}). Python objects are never loaded, "
                    "since that could run code. Save it with astype(str) or astype(float)."
                ) from error
    return arrays


def read_npz(path: Path, reading: Reading, target: str | None) -> Source:
    """Read an archive whose array `target` holds the classes."""
    arrays = _load(path)
    target = find_name(target or "y", list(arrays), "array")
    labels = arrays[target]
    if labels.ndim == 0 or labels.size != len(labels):
        raise ValueError(f"The array {target!r} has shape {labels.shape}, not one class per row.")
    columns: dict[str, pa.Array] = {}
    blocks, others = {}, {}
    for key, array in arrays.items():
        if array.shape[:1] != (len(labels),):
            if key.casefold() == "x":
                raise ValueError(f"{key!r} has shape {array.shape}, but {target!r} {labels.shape}.")
            others[key] = array
            continue
        if array.dtype.kind not in "biufUSMm":
            raise ValueError(f"The array {key!r} holds {array.dtype}. Use numbers, text or dates.")
        width = math.prod(array.shape[1:])
        check_width(len(columns) + width)
        names = [key] if width == 1 else [f"{key}_{i}" for i in range(width)]
        if twice := columns.keys() & names:
            raise ValueError(f"Two arrays give a column {min(twice)!r}. Rename one.")
        blocks[key] = Block(names, array.shape[1:], array.dtype)
        columns |= blocks[key].scatter(array)
    table, archive = pa.table(columns), Archive(blocks, others)
    inside = {target, *archive.features.names} if archive.features else set(columns)
    carried = [name for name in columns if name not in inside]
    notes = [f"the array {key!r} has no entry per row" for key in others]
    return Source("npz", table.schema, lambda: [table], (), {}, carried, len(table), notes, archive)


def _to_numpy(name: str, column: pa.ChunkedArray) -> NDArray:
    """An array that loads without pickle: a missing cell becomes NaN, NaT or an empty text."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_null(column.type) or (pa.types.is_boolean(column.type) and column.null_count):
        column = column.cast(pa.float64())
    if pa.types.is_integer(column.type) and column.null_count:
        try:
            column = column.cast(pa.float64())
        except pa.ArrowInvalid:  # Too large for a float to hold exactly.
            column = column.cast(pa.string())
    values = column.to_numpy()
    if values.dtype != object:
        return values
    if pa.types.is_nested(column.type):
        raise ValueError(f"Column {name!r} holds {column.type}, which npz cannot. Write Parquet.")
    binary = pa.types.is_binary(column.type)
    texts = column if binary else column.cast(pa.string())
    return texts.fill_null("").to_numpy().astype(bytes if binary else str)


def write_npz(path: Path, batches: Iterable[pa.Table], source: Source) -> None:
    """Write the arrays that `source` had, or else an array per column."""
    table = pa.concat_tables(batches)
    archive = source.details if isinstance(source.details, Archive) else Archive({}, {})
    arrays = {key: block.gather(table) for key, block in archive.blocks.items()} | archive.others
    gathered = {name for block in archive.blocks.values() for name in block.names}
    for name in table.column_names:
        if name not in gathered:
            arrays[name] = _to_numpy(name, table[name])
    write_arrays(path, arrays)


def write_arrays(path: Path, arrays: dict[str, NDArray], *, compress: bool = False) -> None:
    """Save arrays under any names."""
    # numpy.savez takes names as keywords, and so refuses a column that is called "file".
    with zipfile.ZipFile(
        path, "w", zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
    ) as zipped:
        for key, array in arrays.items():
            with zipped.open(f"{key}.npy", "w", force_zip64=True) as stream:
                np.save(stream, array, allow_pickle=False)
