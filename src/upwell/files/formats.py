"""Which reader and which writer a file gets, and standard input and output."""

import shutil
import sys
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from upwell.files.arff import read_arff
from upwell.files.atomic import atomic_write
from upwell.files.delimited import COMPRESSED, read_delimited, write_delimited
from upwell.files.libsvm import SparseRows, read_libsvm, write_libsvm
from upwell.files.npz import Block, read_npz, write_npz
from upwell.files.parquet import read_parquet, write_parquet
from upwell.files.reading import STANDARD_STREAM, Reading
from upwell.files.signatures import input_format
from upwell.files.source import MOST_COLUMNS, Source
from upwell.files.workbook import check_fits_sheet, read_workbook, write_workbook

MOST_NPZ_CELLS = 500_000_000
_OTHER_SUFFIXES = {"txt": "csv", "data": "csv", "tab": "tsv", "pq": "parquet"}
_OTHER_SUFFIXES |= {"svm": "libsvm", "svmlight": "libsvm"}
_READERS = {"parquet": read_parquet, "xlsx": read_workbook, "npz": read_npz, "libsvm": read_libsvm}
_READERS |= {"csv": read_delimited, "arff": read_arff}
_TYPED = {"parquet": write_parquet, "xlsx": write_workbook, "npz": write_npz}
_TYPED |= {"libsvm": write_libsvm}


@contextmanager
def rereadable(path: Path) -> Iterator[Path]:
    """`path` itself, or a copy of what a pipe holds, since a table is read more than once."""
    if (path.is_file() or path.is_dir()) and path != STANDARD_STREAM:
        yield path
        return
    opened = nullcontext(sys.stdin.buffer) if path == STANDARD_STREAM else path.open("rb")
    with opened as pipe, tempfile.TemporaryDirectory(prefix="upwell-") as folder:
        with (path := Path(folder, "input")).open("wb") as copy:
            shutil.copyfileobj(pipe, copy)
        yield path


@contextmanager
def open_source(
    path: Path, reading: Reading, target: str | None, labelled: bool = True
) -> Iterator[Source]:
    """Open a table file, a folder of Parquet files, or standard input for -.

    If it is not `labelled`, the `target` is any column that helps to find the header or sheet.
    """
    with rereadable(path) as path:
        try:
            format = input_format(path, reading)
            target = target if labelled or format in ("csv", "xlsx") else None
            source = _READERS[format](path, reading, target)
        except (zipfile.BadZipFile, pa.ArrowInvalid) as error:
            raise ValueError(f"The input is damaged or incomplete: {error}") from error
        yield source


def output_format(path: Path, given: str | None) -> str | None:
    """The format that `given` or the suffix of `path` asks for, or None if neither does."""
    if path.is_dir():
        raise ValueError(f"The output {path} is a folder. Name a file.")
    name = path.stem if path.suffix in COMPRESSED else path.name
    asked = (given or Path(name).suffix).lower().removeprefix(".")
    if (format := _OTHER_SUFFIXES.get(asked, asked)) not in ("", "csv", "tsv", *_TYPED):
        raise ValueError(
            f"Cannot write the format {asked!r}. Use csv, tsv, parquet, xlsx, npz or libsvm."
        )
    if name != path.name and format in ("parquet", "xlsx", "npz"):
        raise ValueError(f"Only CSV, TSV and libsvm can be written as {path.suffix}. Leave it out.")
    return format or None


def check_room(path: Path, format: str, rows: int, columns: int) -> None:
    """Refuse an output that its format or the disk could not hold."""
    if format == "xlsx":
        check_fits_sheet(rows, columns)
    if format == "npz" and rows * columns > MOST_NPZ_CELLS:
        raise ValueError(f"An npz of {rows:,} rows is too large for memory. Write CSV or Parquet.")
    folder = tempfile.gettempdir() if path == STANDARD_STREAM else path.parent
    # A cell takes at least a character, and hardly less than a bit when compressed.
    least = rows * columns // (8 if format in _TYPED or path.suffix in COMPRESSED else 1)
    if least > shutil.disk_usage(folder).free:
        raise ValueError(f"The output would have {rows:,} rows, more than {folder} has room for.")


def write_table(
    path: Path, format: str, batches: Iterable[pa.Table], source: Source, real_rows: int = 0
) -> None:
    """Write all of `batches` to `path`, or to standard output for -, or else nothing.

    Any rows after the first `real_rows` are marked as synthetic, where the format can.
    """
    if isinstance(source.array, SparseRows) and format != "libsvm":
        if (width := len(names := source.array.names)) > MOST_COLUMNS:
            raise ValueError(f"{width:,} sparse features are too many for {format}. Write libsvm.")
        check_room(path, format, source.rows or 0, width)
        batches = source.array.spread(batches)
        source = replace(source, details=({"X": Block(names, (width,), np.dtype(float))}, {}))
    piped = path == STANDARD_STREAM
    with tempfile.TemporaryDirectory(prefix="upwell-") if piped else atomic_write(path) as place:
        draft = Path(place, "output") if piped else Path(place)
        if format in _TYPED:
            _TYPED[format](draft, batches, source, real_rows)
        else:
            write_delimited(draft, batches, source, format)
        if piped:
            with draft.open("rb") as stream:
                shutil.copyfileobj(stream, sys.stdout.buffer)
            sys.stdout.buffer.flush()
