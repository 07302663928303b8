"""CSV, TSV, ARFF and KEEL files. Cells stay text, so that real rows come out as they were."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upwell.files.arff import Declarations
from upwell.files.cells import as_text
from upwell.files.dialect import Dialect, OpenQuote, count_lines
from upwell.files.header import HEAD_ROWS, Head, name_columns, split_head
from upwell.files.reading import Reading
from upwell.files.source import SYNTHETIC, Source, batch_bytes
from upwell.runtime.threads import read_ahead
from upwell.runtime.types import Indices
from upwell.tables.notations.base import join

LONGEST_ROW = 8_000_000
_HEAD_CELLS = 50_000
_FORMULA = r"^\s*(=.|[-+@].*([A-Za-z]\(|\|.*!))"


def _blocks(path: Path, dialect: Dialect, size: int) -> Iterator[tuple[pa.Table, Indices]]:
    """The rows of about `size` characters at a time, and how many cells each row has."""
    line = 1
    try:
        with dialect.open(path) as stream:
            text = ""
            # A block that ends inside a quoted cell is read again, twice as long.
            while more := _read_lines(stream, max(size, len(text))):
                text += more
                try:
                    table, widths = dialect.parse(text)
                    line += count_lines(text) if dialect.quote in text else len(table)
                    text = ""
                    yield table, widths
                except OpenQuote as quote:
                    start = line + len(f"{text[: quote.position]}.".splitlines()) - 1
                    if not quote.at_end or len(text) - quote.position > LONGEST_ROW:
                        break
    except UnicodeError as error:
        raise ValueError(
            f"The file is not text in one encoding ({error}). If it is a CSV file, name its "
            "encoding with --encoding, such as cp1252 or shift_jis."
        ) from error
    if text:
        raise ValueError(
            f"On line {start:,}, a quotation mark opens a cell that does not end with one within "
            f'the limit of {LONGEST_ROW:,} characters. Write a quotation mark inside a cell as "".'
        )


def _read_lines(stream: io.TextIOWrapper, size: int) -> str:
    start, rest = stream.read(size), stream.readline(LONGEST_ROW)
    if len(rest) == LONGEST_ROW:
        raise ValueError(f"The file has a line past the limit of {LONGEST_ROW:,} characters.")
    return start + rest


def _rows(path: Path, dialect: Dialect) -> Iterator[list[str]]:
    for table, widths in _blocks(path, dialect, 2**16):
        for row, width in zip(zip(*table.to_pydict().values(), strict=True), widths, strict=True):
            yield list(row[:width])


def read_rows(path: Path) -> list[list[str]]:
    """The cells of each row of a small text file, whose rows may differ in length."""
    return list(_rows(path, Dialect.detect(path, Reading())))


def read_delimited(path: Path, reading: Reading, target: str | None) -> Source:
    """Open a text file of rows."""
    dialect = Dialect.detect(path, reading)
    if declared := Declarations.read(path, dialect):
        dialect, head = declared.dialect, Head(declared.names, 0, len(declared.names), [])
    else:
        count = min(HEAD_ROWS, max(5, _HEAD_CELLS // dialect.width))
        head = split_head(list(islice(_rows(path, dialect), count)), target, reading.header)
    names, headings = name_columns(head.cells)
    dialect, notes = replace(dialect, width=len(names)), list(head.notes)
    if dialect.separator != ",":
        notes.append(f"cells separated by {dialect.separator!r}")
    if not dialect.encoding.startswith("utf-8"):
        notes.append(f"encoding {dialect.encoding}")
    tsv = dialect.separator == "\t" and ".csv" not in path.name.lower()
    return Source(
        "tsv" if tsv else "csv",
        pa.schema([(name, pa.string()) for name in names]),
        lambda: read_ahead(_batches(path, dialect, names, head.data_start, head.needed)),
        written=names,
        headings=headings,
        notes=notes,
        details=dialect,
        target=declared.target if declared else None,
        kinds=declared.kinds if declared else {},
    )


def _batches(
    path: Path, dialect: Dialect, names: list[str], above: int, needed: int
) -> Iterator[pa.Table]:
    """The rows after the first `above`. Each must have `needed` cells, and none past the names."""
    done, width = 0, len(names)
    for table, widths in _blocks(path, dialect, batch_bytes(width)):
        kept = ~_blank(table) & (np.arange(done, done + len(table)) >= above)
        wrong = kept & ((widths < needed) | ~_blank(table.select(range(width, table.num_columns))))
        if wrong.any():
            row = int(wrong.argmax())
            cells = [column[row].as_py() for column in table.columns[: widths[row]]]
            raise ValueError(
                f"Line {done + row + 1:,} has {len(cells)} cell{'s' * (len(cells) != 1)}, but the "
                f"table has {needed}: {dialect.separator.join(cells)[:60]!r}. Correct the line, "
                f"or pass --separator if it is not {dialect.separator!r}."
            )
        done += len(table)
        table = table.select(range(width)).rename_columns(names)
        yield table if kept.all() else table.filter(kept)


def _blank(table: pa.Table) -> np.ndarray:
    blank = np.ones(len(table), bool)
    for cells in table.itercolumns():
        if not (rows := np.flatnonzero(blank)).size:
            break
        blank[rows] = pc.equal(pc.utf8_trim_whitespace(cells.take(rows)), "").to_numpy()
    return blank


def _bytes(cells: pa.Array) -> pa.Buffer:
    """The text of all cells, end to end."""
    _, offsets, data = cells.buffers()
    start, stop = np.frombuffer(offsets, np.int32)[[cells.offset, cells.offset + len(cells)]]
    return data[start:stop]


def _quoted(cells: pa.Array, dialect: Dialect) -> pa.Array:
    """Arrow's own writer quotes either all text or none, and here numbers are text too."""
    signs = dialect.separator + '\r\n"'
    text = _bytes(cells).to_pybytes()
    if dialect.quote and any(sign in text for sign in signs.encode()):
        quoted = join('"', pc.replace_substring(cells, '"', '""'), '"')
        cells = pc.if_else(pc.match_substring_regex(cells, f"[{re.escape(signs)}]"), quoted, cells)
    return cells


def _inert(name: str, column: pa.ChunkedArray) -> pa.Array:
    """A typed file's cells as text, unless a spreadsheet would then run one of them."""
    cells = as_text(name, column)
    if not pa.types.is_primitive(column.type):
        for formula in cells.filter(pc.match_substring_regex(cells, _FORMULA))[:1]:
            raise ValueError(
                f"Column {name!r} has the text {formula.as_py()[:40]!r}, which a spreadsheet "
                "would run as a formula if it stood in a text file. Write xlsx or Parquet."
            )
    return cells


def write_delimited(
    path: Path, batches: Iterable[pa.Table], source: Source, separator: str | None = None
) -> None:
    """Write text in the dialect of `source`, if it has one, or with another `separator`."""
    from_text = isinstance(source.details, Dialect) and not source.details.comment
    dialect = source.details if from_text else Dialect()
    if separator not in (None, dialect.separator) or dialect.separator == " ":
        dialect = replace(dialect, separator=separator or ",", quote='"')
    encode = codecs.getincrementalencoder(dialect.encoding)().encode
    without_nulls = set(source.written)

    def spell(name: str, column: pa.ChunkedArray) -> pa.Array:
        cells = _quoted(as_text(name, column) if from_text else _inert(name, column), dialect)
        if name not in without_nulls and not pa.types.is_primitive(column.type):
            # As databases do, so that an empty text differs from a missing cell.
            cells = pc.if_else(pc.equal(cells, ""), '""', cells)
        return cells.fill_null("")

    with pa.output_stream(path) as stream:

        def write(columns: list[pa.Array]) -> None:
            columns[-1] = join(columns[-1], dialect.newline)
            lines = _bytes(pc.binary_join_element_wise(*columns, dialect.separator))
            stream.write(lines if dialect.encoding == "utf-8" else encode(str(lines, "utf-8")))

        for i, batch in enumerate(batches):
            names = batch.column_names
            # Columns of provenance are known by their names, so they need a header.
            if i == 0 and (source.has_header or SYNTHETIC in names):
                write([spell(n, pa.chunked_array([[source.heading(n)]])) for n in names])
            write(list(map(spell, names, batch.columns)))
