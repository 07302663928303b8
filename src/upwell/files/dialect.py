"""The encoding, the separator and the cells of a text file."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.csv as csv

from upwell.files.reading import Reading

_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_BYTES_SEARCHED = 2**26
"""The first letter that tells UTF-8 from Windows-1252 may lie far into a file."""
_LONGEST_ROW = 8_000_000
_LINE = re.compile(r'(?:"[^"]*+"|[^\r\n])++[\r\n]*')
_QUOTED_WORD = re.compile(r'(?m)(^|\t)"[^"\t\r\n]+"[^"\t\r\n]')
"""A cell such as `"Hi" she said`, which shows that a TSV file was written without quoting."""


@dataclass(frozen=True)
class Dialect:
    """How a text file is laid out."""

    separator: str = ","
    encoding: str = "utf-8"
    newline: str = "\n"
    quote: str = '"'
    arff: bool = False
    """Lines that start with % or @ hold no row, and a backslash escapes."""
    width: int = 1
    """The usual number of cells in a row. Other rows take longer to read."""

    @classmethod
    def detect(cls, path: Path, reading: Reading) -> "Dialect":
        import clevercsv  # Slow to import, and other formats do not need it.

        given = "\t" if reading.separator in ("tab", "\\t") else reading.separator
        if given is not None and (len(given) != 1 or not given.isascii()):
            raise ValueError(f"--separator takes one character or 'tab', not {given!r}.")
        with pa.input_stream(path) as stream:
            start = stream.read(_BYTES_SEARCHED)
        found = chardet.detect(start, max_bytes=_BYTES_SEARCHED, include_encodings=_ENCODINGS)
        encoding = (reading.encoding or found["encoding"] or "ascii").lower()
        try:
            text = start[: 2**16].decode(encoding, "ignore").replace("\0", "")
        except LookupError:
            raise ValueError(f"Unknown encoding {encoding!r}.") from None
        # The sniffer is slow on long words and many lines. It gets the first line and a few from
        # past any preamble, but not the last, which may be cut short.
        lines = [*filter(str.strip, _LINE.findall(re.sub(r"[\w.+-]{60,}", "x", text)))] or [","]
        count = min(30, 4 + 2**11 * len(lines) // (len(text) + 1))
        lines = lines if len(lines) <= count else [lines[0], *lines[-count:-1]]
        sniffed = clevercsv.Sniffer().sniff("".join(lines), list(given or ",;\t| "))
        separator = given or (sniffed and sniffed.delimiter) or ","
        return cls(
            separator,
            encoding="utf-8" if encoding == "ascii" else encoding,
            newline="\r\n" if lines[0].endswith("\r\n") else "\n",
            quote="" if separator == "\t" and _QUOTED_WORD.search(text) else '"',
            width=len(lines[-1].split(None if separator == " " else separator)),
        )

    @contextmanager
    def open(self, path: Path, errors: str = "strict") -> Iterator[io.TextIOWrapper]:
        """Open a text file, which may be compressed."""
        try:
            with io.TextIOWrapper(pa.input_stream(path), self.encoding, errors, "") as stream:
                yield stream
        except UnicodeError as error:
            raise ValueError(
                f"The file is not text in one encoding ({error}). If it is a CSV file, name its "
                "encoding with --encoding, such as cp1252 or shift_jis."
            ) from error

    def rows(self, path: Path) -> Iterator[list[str]]:
        """The cells of each row."""
        for table in self.blocks(path, 2**16):
            for row in zip(*table.to_pydict().values(), strict=True):
                yield [cell for cell in row if cell is not None]

    def blocks(self, path: Path, size: int) -> Iterator[pa.Table]:
        """The rows of about `size` characters at a time. The cells that a row lacks are null."""
        done, text = 0, ""
        with self.open(path) as stream:
            # A block that ends inside a quoted cell is read again, twice as long.
            while more := stream.read(max(size, len(text))):
                if len(rest := stream.readline(_LONGEST_ROW)) == _LONGEST_ROW:
                    raise ValueError(f"A line is past the limit of {_LONGEST_ROW:,} characters.")
                lines = self._tidy(text := text + more + rest)
                # An empty line at the end stays a row of its own unless a quoted cell is open.
                table = self._parse(lines + lines[-1], self.width)[:-1]
                quoted = self.quote and self.quote in lines
                count = _count_lines(lines) if quoted else len(table)
                cells = re.finditer(self._quoted_cell, lines) if count != len(table) else ()
                if not (broken := next((cell for cell in cells if not cell["end"]), None)):
                    done, text = done + count, ""
                    yield table
                elif broken.end() < len(lines) or len(broken[0]) > _LONGEST_ROW:
                    break
        if text and broken:
            raise ValueError(
                f"On line {done + 1 + _count_lines(lines[: broken.start()]):,}, a quotation mark "
                f"opens a cell that does not end with one within the limit of {_LONGEST_ROW:,} "
                'characters. Write a quotation mark inside a cell as "".'
            )

    @property
    def _quoted_cell(self) -> str:
        edge = r"\s" if self.separator == " " else rf"{re.escape(self.separator)}\r\n"
        quote = self.quote or '"'
        inside = rf"[^{quote}\\]++|\\." if self.arff else f"[^{quote}]++"
        end = f"(?P<end>{quote}(?= *[{edge}]))?"
        return f"(?<![^{edge}]) *+(?P<cell>{quote}(?:{inside}|{quote}{quote})*+{end})"

    def _tidy(self, text: str) -> str:
        """Whole lines, without the comments and the padding that Arrow does not know."""
        text = text.removesuffix("\x1a")  # DOS marked the end of a file so.
        text += "" if text.endswith(("\r", "\n")) else "\n"
        text = re.sub(r"(?m)^[ \t]*[%@][^\r\n]*", "", text) if self.arff else text
        sign, quote = re.escape(self.separator), self.quote or '"'
        if self.separator == " ":
            padding = rf"(?={quote}){self._quoted_cell}|(?<![^\r\n])[ \t]+|(?P<gap>[ \t]{{2,}}|\t)"
            return re.sub(padding, lambda found: " " if found["gap"] else found["cell"] or "", text)
        if quote in text and re.search(rf"{sign} +{quote}[^{quote}{sign}\r\n]", text):
            return re.sub(rf"{self._quoted_cell}|(?<![^{sign}\r\n]) +", r"\g<cell>", text)
        return text

    def _parse(self, text: str, width: int) -> pa.Table:
        """Arrow reads rows of one width, so the others are set aside and read width by width."""
        others: dict[int, list[csv.InvalidRow]] = defaultdict(list)

        def set_aside(row: csv.InvalidRow) -> str:
            others[row.actual_columns].append(row)
            return "skip"

        names = [str(column) for column in range(width)]
        data = text.encode("utf-8-sig")  # Arrow would drop a cell's own byte order mark.
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            csv.ParseOptions(
                delimiter=self.separator,
                quote_char=self.quote or False,
                escape_char=self.arff and "\\",
                newlines_in_values=self.quote in text or self.arff,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
        )
        if not others:
            return table
        parts = [self._parse("".join(f"{row.text}\n" for row in others[n]), n) for n in others]
        table = pa.concat_tables([table, *parts], promote_options="default")
        aside = [row.number - 1 for rows in others.values() for row in rows]
        return table.take(np.argsort(np.append(np.delete(np.arange(len(table)), aside), aside)))


def _count_lines(text: str) -> int:
    return text.count("\n") or text.count("\r")
