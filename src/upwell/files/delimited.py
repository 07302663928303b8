"""CSV and TSV files. Cells stay text, so that real rows come out as they were."""

import codecs
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import replace
from itertools import islice, tee
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upwell.files.cells import as_text
from upwell.files.dialect import Dialect
from upwell.files.header import HEAD_ROWS, Head, read_head
from upwell.files.reading import Reading
from upwell.files.source import SYNTHETIC, Source, batch_bytes
from upwell.runtime.threads import read_ahead
from upwell.tables.notations.base import join, text_bytes

_FORMULA = r"^\s*(=.|[-+@].*([A-Za-z]\(|\|.*!))"
COMPRESSED = (".gz", ".bz2", ".zst")


def read_delimited(path: Path, reading: Reading, target: str | None) -> Source:
    """Open a text file of rows."""
    dialect = Dialect.detect(path, reading.encoding or "", reading.separator or "", target or "")
    rows = list(islice(dialect.rows(path), min(HEAD_ROWS, 5 + 50_000 // dialect.width)))
    head, dialect = read_head(rows, target, reading.header), replace(dialect, width=len(rows[-1]))
    notes = [f"cells separated by {dialect.separator!r}"] * (dialect.separator != ",")
    notes += [f"encoding {dialect.encoding}"] * (not dialect.encoding.startswith("utf-8"))
    # A small file is parsed only once: each copy of a tee starts again from the batches it holds.
    small = path.suffix not in COMPRESSED and path.stat().st_size < 8 * batch_bytes(1)
    (held,) = tee(_batches(path, dialect, head), 1)
    return Source(
        "tsv" if dialect.separator == "\t" and ".csv" not in path.name.lower() else "csv",
        pa.schema(dict.fromkeys(head.names, pa.string())),
        lambda: read_ahead(copy(held) if small else _batches(path, dialect, head)),
        written=head.names,
        headings=head.headings,
        notes=head.notes + notes,
        details=dialect,
    )


def _batches(path: Path, dialect: Dialect, head: Head) -> Iterator[pa.Table]:
    """The rows below the head. None may lack a cell, or have one past the last column."""
    done, width = 0, len(head.names)
    for table in dialect.blocks(path, batch_bytes(width)):
        kept = ~_blank(table.columns) & (np.arange(len(table)) >= head.data_start - done)
        short = table.num_columns < width or table.column(width - 1).is_null().to_numpy()
        for row in np.flatnonzero(kept & (short | ~_blank(table.columns[width:])))[:1]:
            cells = [column[row].as_py() for column in table if column[row].is_valid]
            raise ValueError(
                f"Line {done + row + 1:,} has {len(cells)} cell{'s' * (len(cells) != 1)}, but the "
                f"table has {width}: {dialect.separator.join(cells)[:60]!r}. Correct the line, "
                f"or pass --separator if it is not {dialect.separator!r}."
            )
        done += len(table)
        if kept.any():
            rows = table if kept.all() else table.filter(kept)
            yield pa.table(rows.columns[:width], head.names)


def _blank(columns: list[pa.ChunkedArray]) -> np.ndarray:
    """Which rows hold only spaces, or a rule of dashes. The first column or two usually tell."""
    blank = np.ones(len(columns[0]) if columns else 1, bool)
    for cells in columns:
        if blank.any():
            trimmed = pc.ascii_trim(pc.utf8_trim_whitespace(cells.filter(blank)), "-")
            blank[blank] = pc.equal(trimmed, "").fill_null(True)
    return blank


def write_delimited(path: Path, batches: Iterable[pa.Table], source: Source, format: str) -> None:
    """Write csv or tsv. A CSV input keeps its dialect, since that is what the user calls CSV."""
    from_text = isinstance(source.details, Dialect)
    dialect = source.details if from_text else Dialect()
    if format != source.format or dialect.separator == " ":
        dialect = replace(dialect, separator="\t" if format == "tsv" else ",", quoted=True)
    encode = codecs.getincrementalencoder(dialect.encoding)().encode
    signs, without_nulls = f'{dialect.separator}\r\n"'.encode(), set(source.written)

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
        if dialect.quoted and (empty or any(map(text_bytes(cells).__contains__, signs))):
            needed = pc.match_substring_regex(cells, f'[{dialect.edges}"]{empty}')
            quoted = join('"', pc.replace_substring(cells, '"', '""'), '"')
            cells = pc.if_else(needed, quoted, cells)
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
