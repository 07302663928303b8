"""CSV, TSV, ARFF and KEEL files. Cells stay text, so that real rows come out as they were."""

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upwell.files.arff import read_declarations
from upwell.files.cells import as_text, blank_cells
from upwell.files.dialect import Dialect
from upwell.files.header import HEAD_ROWS, Head, name_columns, split_head
from upwell.files.reading import Reading
from upwell.files.source import SYNTHETIC, Source, batch_bytes
from upwell.runtime.threads import read_ahead
from upwell.tables.notations.base import join, text_bytes

_FORMULA = r"^\s*(=.|[-+@].*([A-Za-z]\(|\|.*!))"


def read_rows(path: Path) -> list[list[str]]:
    """The cells of each row of a small text file, whose rows may differ in length."""
    return list(Dialect.detect(path, Reading()).rows(path))


def read_delimited(path: Path, reading: Reading, target: str | None) -> Source:
    """Open a text file of rows."""
    dialect, head = read_declarations(path, Dialect.detect(path, reading))
    count = min(HEAD_ROWS, 5 + 50_000 // dialect.width)
    head = head or split_head(list(islice(dialect.rows(path), count)), target, reading.header)
    names, headings = name_columns(head.cells)
    dialect, notes = replace(dialect, width=len(names)), list(head.notes)
    if dialect.separator != ",":
        notes.append(f"cells separated by {dialect.separator!r}")
    if not dialect.encoding.startswith("utf-8"):
        notes.append(f"encoding {dialect.encoding}")
    return Source(
        "tsv" if dialect.separator == "\t" and ".csv" not in path.name.lower() else "csv",
        pa.schema([(name, pa.string()) for name in names]),
        lambda: read_ahead(_batches(path, dialect, names, head)),
        written=names,
        headings=headings,
        notes=notes,
        details=dialect,
        target=head.target,
        filled=head.needed,
        kinds=dict.fromkeys(head.categories, "category"),
    )


def _batches(path: Path, dialect: Dialect, names: list[str], head: Head) -> Iterator[pa.Table]:
    """The rows below the head. None may lack a needed cell, or have one past the names."""
    done, width = 0, len(names)
    for table in dialect.blocks(path, batch_bytes(width)):
        kept = ~_blank(table.columns) & (np.arange(len(table)) >= head.data_start - done)
        short = table.column(head.needed - 1).is_null().to_numpy()
        for row in np.flatnonzero(kept & (short | ~_blank(table.columns[width:])))[:1]:
            cells = [column[row].as_py() for column in table if column[row].is_valid]
            raise ValueError(
                f"Line {done + row + 1:,} has {len(cells)} cell{'s' * (len(cells) != 1)}, but the "
                f"table has {head.needed}: {dialect.separator.join(cells)[:60]!r}. Correct the "
                f"line, or pass --separator if it is not {dialect.separator!r}."
            )
        done += len(table)
        columns = (table if kept.all() else table.filter(kept)).columns[:width]
        yield pa.table([each.fill_null("") if each.null_count else each for each in columns], names)


def _blank(columns: list[pa.ChunkedArray]) -> np.ndarray:
    """Which rows hold nothing. The first column or two usually tell."""
    blank = np.ones(len(columns[0]) if columns else 1, bool)
    for cells in columns:
        if blank.any():
            blank[blank] = blank_cells(cells.filter(blank))
    return blank


def write_delimited(path: Path, batches: Iterable[pa.Table], source: Source, format: str) -> None:
    """Write csv or tsv. A CSV input keeps its dialect, since that is what the user calls CSV."""
    from_text = isinstance(source.details, Dialect) and not source.details.arff
    dialect = source.details if from_text else Dialect()
    if format != source.format or dialect.separator == " ":
        dialect = replace(dialect, separator="\t" if format == "tsv" else ",", quote='"')
    encode = codecs.getincrementalencoder(dialect.encoding)().encode
    signs, without_nulls = dialect.separator + '\r\n"', set(source.written)

    def spell(name: str, column: pa.ChunkedArray) -> pa.Array:
        """Arrow's own writer quotes either all text or none, and here numbers are text too."""
        cells, is_text = as_text(name, column), not pa.types.is_primitive(column.type)
        if is_text and not from_text:
            for formula in cells.filter(pc.match_substring_regex(cells, _FORMULA))[:1]:
                raise ValueError(
                    f"Column {name!r} has the text {formula.as_py()[:40]!r}, which a spreadsheet "
                    "would run as a formula if it stood in a text file. Write xlsx or Parquet."
                )
        # As in databases, an empty text is quoted so that it differs from a missing cell.
        empty = "|^$" if is_text and name not in without_nulls else ""
        if dialect.quote and (empty or any(map(text_bytes(cells).__contains__, signs.encode()))):
            needed = pc.match_substring_regex(cells, f"[{re.escape(signs)}]{empty}")
            cells = pc.if_else(
                needed, join('"', pc.replace_substring(cells, '"', '""'), '"'), cells
            )
        return cells.fill_null("")

    with pa.output_stream(path) as stream:

        def write(columns: list[pa.Array]) -> None:
            columns[-1] = join(columns[-1], dialect.newline)
            lines = text_bytes(pc.binary_join_element_wise(*columns, dialect.separator))
            stream.write(lines if dialect.encoding == "utf-8" else encode(lines.decode()))

        for i, batch in enumerate(batches):
            names = batch.column_names
            # Columns of provenance are known by their names, so they need a header.
            if i == 0 and (source.has_header or SYNTHETIC in names):
                write([spell(n, pa.chunked_array([[source.heading(n)]])) for n in names])
            write(list(map(spell, names, batch.columns)))
