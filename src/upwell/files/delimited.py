"""CSV and TSV files. Cells stay text here, so that real rows come out as they were written."""

import codecs
import csv
import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from upwell.files.dialect import Dialect, detect_dialect, open_text, read_line
from upwell.files.header import find_header, name_columns, skipped_note
from upwell.files.notation import join
from upwell.files.reading import Reading
from upwell.files.source import Source, batch_bytes


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise ValueError(
            f"The file is not text in one encoding ({error}). If it is a CSV file, name its "
            "encoding with --encoding, such as cp1252 or shift_jis."
        ) from error


def read_delimited(path: Path, reading: Reading, target: str | None) -> Source:
    """Open a CSV or TSV file."""
    try:
        codecs.lookup(reading.encoding or "utf-8")
    except LookupError as error:
        raise ValueError(f"Unknown encoding {reading.encoding!r}.") from error
    with _decoding():
        dialect, lines = detect_dialect(path, reading)
    reader = dialect.reader(lines, skipinitialspace=dialect.has_spaced_quotes("".join(lines)))
    rows, ends = [], []
    for row in reader:
        rows.append(row)
        ends.append(reader.line_num)
    position = find_header(rows, target)
    header = rows[position]
    names, headings = name_columns(header)
    schema = pa.schema([(name, pa.string()) for name in names])
    named = max(i for i, cell in enumerate(header, 1) if cell.strip())
    body = _Body(path, dialect, schema, ends[position], named)
    notes = skipped_note(rows, position)
    if dialect.separator != ",":
        notes.append(f"cells separated by {dialect.separator!r}")
    if not codecs.lookup(dialect.encoding).name.startswith("utf-8"):
        notes.append(f"encoding {codecs.lookup(dialect.encoding).name}")
    tsv = dialect.separator == "\t" and ".csv" not in path.name.lower()
    format = "tsv" if tsv else "csv"
    return Source(format, schema, body.batches, names, headings, notes=notes, details=dialect)


@dataclass(frozen=True)
class _Body:
    """The lines below the header."""

    path: Path
    dialect: Dialect
    schema: pa.Schema
    lines_above: int
    named: int
    """The number of columns up to the last that has a name."""

    def batches(self) -> Iterator[pa.Table]:
        with _decoding(), open_text(self.path, self.dialect.encoding) as stream:
            for _ in range(line := self.lines_above):
                read_line(stream)
            while text := stream.read(batch_bytes(len(self.schema))) + read_line(stream):
                table = self._parse_regular(text)
                if table is None:
                    table, count = self._parse_any(text, stream, line)
                else:
                    count = len(table)
                line += count
                del text
                yield _without_empty_rows(table)

    def _parse_regular(self, text: str) -> pa.Table | None:
        """Parse with Arrow, at its speed, if each line is one row with every cell."""
        if self.dialect.has_spaced_quotes(text):
            return None
        data = text.encode() if text.endswith(("\n", "\r")) else (text + "\n").encode()
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    column_names=self.schema.names, use_threads=False, block_size=len(data) + 1
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.dialect.separator,
                    quote_char=self.dialect.quoted and '"',
                    ignore_empty_lines=False,
                ),
                pyarrow.csv.ConvertOptions(column_types=self.schema, check_utf8=False),
            )
        except pa.ArrowInvalid:
            return None
        broken = '"' in text and any(_holds(cells.combine_chunks(), "\r\n") for cells in table)
        return None if broken else table

    def _parse_any(self, text: str, stream: io.TextIOWrapper, line: int) -> tuple[pa.Table, int]:
        """Parse row by row, reading on if `text` ends inside a cell. Also count the lines."""
        lines = io.StringIO(text, newline="").readlines()
        reader = self.dialect.reader(
            chain(lines, iter(lambda: read_line(stream), "")),
            skipinitialspace=self.dialect.has_spaced_quotes(text),
            strict=True,
        )
        rows, width = [], len(self.schema)
        while (done := reader.line_num) < len(lines):
            try:
                row = next(reader)
            except csv.Error as error:
                raise ValueError(
                    f"In the row that starts on line {line + done + 1:,}, a quotation mark is not "
                    'closed at the end of its cell. Write a quotation mark inside a cell as "".'
                ) from error
            if len(row) != width:
                if not "".join(row).strip():
                    continue
                if len(row) < self.named or "".join(row[width:]).strip():
                    raise ValueError(
                        f"Line {line + done + 1:,} has {len(row)} cell{'s' * (len(row) != 1)}, but "
                        f"the header has {self.named}: {lines[done].strip()[:60]!r}. Correct the "
                        f"line, or pass --separator if it is not {self.dialect.separator!r}."
                    )
                row = (row + [""] * width)[:width]
            rows.append(row)
        columns = [pa.array(cells, pa.string()) for cells in zip(*rows, strict=True)]
        return pa.table(columns or [[]] * width, self.schema), reader.line_num


def _without_empty_rows(table: pa.Table) -> pa.Table:
    empty = pa.scalar(True)
    for cells in table.itercolumns():
        empty = pc.and_(empty, pc.or_(pc.equal(cells, ""), pc.utf8_is_space(cells)))
        if not pc.any(empty).as_py():
            return table
    return table.filter(pc.invert(empty))


def _bytes(cells: pa.Array) -> pa.Buffer:
    """The text of all cells, end to end."""
    _, offsets, data = cells.buffers()
    start, stop = np.frombuffer(offsets, np.int32)[[cells.offset, cells.offset + len(cells)]]
    return data[start:stop]


def _holds(cells: pa.Array, signs: str) -> bool:
    text = _bytes(cells).to_pybytes()
    return any(sign in text for sign in signs.encode())


def _as_text(name: str, column: pa.ChunkedArray) -> pa.Array:
    if pa.types.is_duration(column.type):
        # Arrow would write a count of its own unit, and not say which.
        spans = column.to_pandas()
        return pa.array(spans.astype(str).where(spans.notna(), ""), pa.string())
    try:
        return column.combine_chunks().cast(pa.string()).fill_null("")
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid) as error:
        raise ValueError(
            f"Column {name!r} holds {column.type}, which a text file cannot. Write Parquet."
        ) from error


def _lines(columns: list[pa.Array], dialect: Dialect) -> pa.Buffer:
    """Arrow's own writer quotes either all text or none, and here numbers are text too."""
    signs = dialect.separator + '\r\n"'
    for i, cells in enumerate(columns):
        if dialect.quoted and _holds(cells, signs):
            quoted = join('"', pc.replace_substring(cells, '"', '""'), '"')
            pattern = "[" + "".join(rf"\x{ord(sign):02x}" for sign in signs) + "]"
            columns[i] = pc.if_else(pc.match_substring_regex(cells, pattern), quoted, cells)
    columns[-1] = join(columns[-1], dialect.newline)
    return _bytes(pc.binary_join_element_wise(*columns, dialect.separator))


def write_delimited(
    path: Path, batches: Iterable[pa.Table], source: Source, separator: str | None = None
) -> None:
    """Write text in the dialect of `source`, if it has one, or with another `separator`."""
    dialect = source.details if isinstance(source.details, Dialect) else Dialect()
    if separator not in (None, dialect.separator) or dialect.separator == " ":
        dialect = replace(dialect, separator=separator or ",", quoted=True)
    encode = codecs.getincrementalencoder(dialect.encoding)().encode
    with pa.output_stream(path) as stream:

        def write(columns: list[pa.Array]) -> None:
            lines = _lines(columns, dialect)
            stream.write(lines if dialect.encoding == "utf-8" else encode(str(lines, "utf-8")))

        for i, batch in enumerate(batches):
            if i == 0:
                write([pa.array([source.headings.get(n, n)]) for n in batch.column_names])
            write(list(map(_as_text, batch.column_names, batch.columns)))
