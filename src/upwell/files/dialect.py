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

_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_BYTES_SEARCHED = 2**26
"""The first letter that tells UTF-8 from Windows-1252 may lie far into a file."""
_SNIFFED_BYTES, _SNIFFED_LINES = 2**16, 30
_LINE = re.compile(r'(?:"[^"]*+"|[^\r\n])++[\r\n]*')
_QUOTED_WORD = re.compile(r'(?m)(^|\t)"[^"\t\r\n]+"[^"\t\r\n]')
"""A cell such as `"Hi" she said`, which shows that a TSV file was written without quoting."""


class OpenQuote(ValueError):
    """A quoted cell that starts at `position` of a text does not end as it should."""

    def __init__(self, position: int, at_end: bool) -> None:
        self.position, self.at_end = position, at_end


def count_lines(text: str) -> int:
    return text.count("\n") or text.count("\r")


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
    width: int = 1
    """The usual number of cells in a row. Other rows take longer to read."""

    @classmethod
    def detect(cls, path: Path, reading: Reading) -> "Dialect":
        import clevercsv  # Slow to import, and other formats do not need it.

        with pa.input_stream(path) as stream:
            start = stream.read(_BYTES_SEARCHED)
        found = chardet.detect(start, max_bytes=_BYTES_SEARCHED, include_encodings=_ENCODINGS)
        encoding = (reading.encoding or found["encoding"] or "ascii").lower()
        encoding = "utf-8" if encoding == "ascii" else encoding
        try:
            text = start[:_SNIFFED_BYTES].decode(encoding, "ignore").replace("\0", "")
        except LookupError:
            raise ValueError(f"Unknown encoding {encoding!r}.") from None
        given = "\t" if reading.separator in ("tab", "\\t") else reading.separator
        if given is not None and (len(given) != 1 or not given.isascii()):
            raise ValueError(f"--separator takes one character or 'tab', not {given!r}.")
        # The sniffer's time grows with the square of a word's length, as in a gene sequence.
        if not (lines := _typical_lines(re.sub(r"[\w.+-]{60,}", "x", text))):
            return cls()
        sniffed = clevercsv.Sniffer().sniff("".join(lines), list(given or ",;\t| "))
        separator = given or (sniffed and sniffed.delimiter) or ","
        return cls(
            separator,
            encoding,
            newline="\r\n" if lines[0].endswith("\r\n") else "\n",
            quote="" if separator == "\t" and _QUOTED_WORD.search(text) else '"',
            width=len(lines[-1].split(None if separator == " " else separator)),
        )

    def open(self, path: Path, errors: str = "strict") -> io.TextIOWrapper:
        """Open a text file, which may be compressed."""
        return io.TextIOWrapper(pa.input_stream(path), self.encoding, errors, newline="")

    def parse(self, text: str) -> tuple[pa.Table, Indices]:
        """The rows of `text`, padded to at least `width` cells, and how many cells each had."""
        sign, quote = re.escape(self.separator), self.quote or '"'
        inside = rf"[^{quote}\\]++|\\." if self.escape else f"[^{quote}]++"
        opened = f"{quote}(?:{inside}|{quote}{quote})*+"
        cell_start = rf"(?<![^{sign}\r\n])"
        text = text.removesuffix("\x1a")  # DOS marked the end of a file so.
        text += "" if text.endswith(("\r", "\n")) else "\n"
        if self.comment:
            text = re.sub(rf"(?m)^[ \t]*{self.comment}[^\r\n]*", "", text)
        # Arrow knows no padding between cells, nor before a quotation mark.
        if self.separator == " ":
            padding = rf"(?<!\S)({opened}{quote})|(?<![^\r\n])[ \t]+|([ \t]{{2,}}|\t)"
            text = re.sub(padding, lambda found: " " if found[2] else found[1] or "", text)
        elif quote in text and re.search(rf"{sign} +{quote}[^{quote}{sign}\r\n]", text):
            text = re.sub(rf"{cell_start} *+({opened}{quote})?", r"\1", text)
        # An empty line at the end stays a row of its own unless a quoted cell is still open.
        table, widths = self._split(text + text[-1])
        if self.quote and quote in text and len(table) != count_lines(text) + 1:
            closed = rf"{quote} *(?=[{sign}\r\n])"
            for cell in re.finditer(f"{cell_start}{opened}({closed})?", text):
                if not cell[1]:
                    raise OpenQuote(cell.start(), cell.end() == len(text))
        return table[:-1], widths[:-1]

    def _split(self, text: str) -> tuple[pa.Table, Indices]:
        """Arrow reads rows of one width, so the others are set aside and read width by width."""
        others: dict[int, list[pyarrow.csv.InvalidRow]] = defaultdict(list)

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            others[row.actual_columns].append(row)
            return "skip"

        def read(text: str, width: int) -> pa.Table:
            names = [str(column) for column in range(width)]
            # A byte order mark in the midst of a file is no mark, so one is put in front.
            data = text.encode("utf-8-sig")
            return pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(data) + 1, column_names=names
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator,
                    quote_char=self.quote or False,
                    escape_char=self.escape or False,
                    newlines_in_values=self.quote in text or bool(self.escape),
                    ignore_empty_lines=False,
                    invalid_row_handler=set_aside,
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False, column_types=dict.fromkeys(names, pa.string())
                ),
            )

        parts = [read(text, self.width)]
        if not others:
            return parts[0], np.full(len(parts[0]), self.width)
        parts += [read("".join(f"{row.text}\n" for row in others[n]), n) for n in list(others)]
        widths = np.repeat([part.num_columns for part in parts], [len(part) for part in parts])
        aside = [row.number - 1 for rows in others.values() for row in rows]
        order = np.argsort(np.append(np.delete(np.arange(len(widths)), aside), aside))
        table = pa.concat_tables(parts, promote_options="default").take(order)
        return pa.table([cells.fill_null("") for cells in table], table.schema), widths[order]


def _typical_lines(text: str) -> list[str]:
    """The first line, and a few from further on, where a preamble is over."""
    lines = [line for line in _LINE.findall(text) if line.strip()]
    # The sniffer is slow on long lines, and the last one may be cut short.
    count = min(_SNIFFED_LINES, max(3, 2**13 * len(lines) // (len(text) or 1)))
    return lines if len(lines) <= count + 1 else [lines[0], *lines[-count - 1 : -1]]
