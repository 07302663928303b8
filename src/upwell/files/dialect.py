"""The encoding, the separator and the cells of a text file."""

import io
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.csv

from upwell.files.reading import Reading
from upwell.runtime.types import Indices

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_BYTES_SEARCHED = 2**26
"""The first letter that tells UTF-8 from Windows-1252 may lie far into a file."""


class OpenQuote(ValueError):
    """A quoted cell that starts at `position` of a text does not end as it should."""

    def __init__(self, position: int, at_end: bool) -> None:
        self.position, self.at_end = position, at_end


@dataclass(frozen=True)
class Dialect:
    """How a text file is laid out."""

    separator: str = ","
    encoding: str = "utf-8"
    newline: str = "\n"
    quote: str = '"'
    escape: str = ""
    comment: str = ""
    """A pattern for the start of a line that holds no row."""

    @classmethod
    def detect(cls, path: Path, reading: Reading) -> "Dialect":
        import clevercsv  # Slow to import, and other formats do not need it.

        with pa.input_stream(path) as stream:
            start = stream.read(_BYTES_SEARCHED)
        found = chardet.detect(start, max_bytes=_BYTES_SEARCHED, include_encodings=_ENCODINGS)
        encoding = (reading.encoding or found["encoding"] or "utf-8").lower()
        try:
            lines = start[: 2**16].decode(encoding, "ignore").replace("\0", "").splitlines(True)
        except LookupError:
            raise ValueError(f"Unknown encoding {encoding!r}.") from None
        # Enough lines to outweigh a preamble, but few long ones, on which the sniffer is slow.
        count = max(4, min(300, len("".join(lines)[: 2**13].splitlines()) - 1))
        sample = "".join([line for line in lines if line.strip()][:count])
        given = {"tab": "\t", "\\t": "\t"}.get(reading.separator or "", reading.separator)
        if given is not None and (len(given) != 1 or not given.isascii()):
            raise ValueError(f"--separator takes one character or 'tab', not {given!r}.")
        sniffed = clevercsv.Sniffer().sniff(sample, list(given or ",;\t| ")) if sample else None
        separator = given or (sniffed and sniffed.delimiter) or ","
        # Many programs write TSV without quoting, so that a cell may start with a quotation mark.
        unquoted = separator == "\t" and sniffed and sniffed.quotechar != '"'
        bare = unquoted and re.search(r'(?m)(^|\t)"[^"\t]*"[^"\t\r\n]', sample)
        newline = "\r\n" if lines and lines[0].endswith("\r\n") else "\n"
        return cls(separator, encoding, newline, "" if bare else '"')

    def open(self, path: Path, errors: str = "strict") -> io.TextIOWrapper:
        """Open a text file, which may be compressed."""
        return io.TextIOWrapper(pa.input_stream(path), self.encoding, errors, newline="")

    def parse(self, text: str, width: int) -> tuple[pa.Table, Indices]:
        """The rows of `text`, padded to at least `width` cells, and how many cells each had."""
        sign, quote = re.escape(self.separator), self.quote or '"'
        escaped = r"|\\." * bool(self.escape)
        cell = rf"{quote}(?:[^{quote}{self.escape * 2}]++|{quote}{quote}{escaped})*+"
        start = rf"(?<![^{sign}\r\n])"
        text += "" if text.endswith(("\r", "\n")) else "\n"
        if self.comment:
            text = re.sub(rf"(?m)^[ \t]*{self.comment}[^\r\n]*", "", text)
        # Arrow knows no padding between cells, nor before a quotation mark.
        spaced = quote in text and re.search(rf"{sign} +{quote}[^{quote}{sign}\r\n]", text)
        if spaced or self.separator == " ":
            text = re.sub(rf"{start} *+({cell}{quote})?", r"\1", text)
        # An empty line at the end stays a row of its own unless a quoted cell is still open.
        table, widths = self._split(text + text[-1], width)
        if self.quote and len(table) != (text.count("\n") or text.count("\r")) + 1:
            for quoted in re.finditer(rf"{start}{cell}(?:{quote} *(?=[{sign}\r\n])|())", text):
                if quoted[1] is not None:
                    raise OpenQuote(quoted.start(), quoted.end() == len(text))
        return table[:-1], widths[:-1]

    def _split(self, text: str, width: int) -> tuple[pa.Table, Indices]:
        others: dict[int, list[pyarrow.csv.InvalidRow]] = defaultdict(list)

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            others[row.actual_columns].append(row)
            return "skip"

        def read(text: str, width: int) -> pa.Table:
            names = [str(column) for column in range(width)]
            # A byte order mark in the midst of a file is no mark, so one is put in front.
            data = ("\ufeff" + text).encode()
            return pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(data) + 1, column_names=names
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator,
                    quote_char=self.quote or False,
                    escape_char=self.escape or False,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=set_aside,
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False, column_types=dict.fromkeys(names, pa.string())
                ),
            )

        table = read(text, width)
        if not others:
            return table, np.full(len(table), width)
        groups = list(others.items())
        parts = [table, *(read("".join(r.text + "\n" for r in rows), n) for n, rows in groups)]
        aside = [row.number - 1 for _, rows in groups for row in rows]
        order = np.argsort([*np.setdiff1d(range(len(table) + len(aside)), aside), *aside])
        widths = np.repeat([part.num_columns for part in parts], [len(part) for part in parts])
        table = pa.concat_tables(parts, promote_options="default").take(order)
        return pa.table([cells.fill_null("") for cells in table], table.schema), widths[order]
