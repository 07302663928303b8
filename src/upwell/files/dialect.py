"""How a text file is encoded and laid out, and its cells as Arrow parses them."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as csv

from upwell.tables.names import loosely

_CANDIDATES = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "koi8-r", "cp874"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("cp932", "cp949", "euc_jis_2004", "gb18030", "big5hkscs"),
)
_detect = partial(
    chardet.detect, include_encodings=_CANDIDATES, compat_names=False, prefer_superset=True
)
_BLOCK_BYTES, _BLOCKS_SEARCHED = 2**17, 2048
_BETWEEN_WORDS = re.compile(
    rb"(?s)(?<!\0)[\1-?]+(?!\0)|(?<!\0.)\0(?!.\0)|(?<![^\1-~])[\xb0-\xb3\xb5](?![^\1-~])"
)
"""Digits, punctuation and signs such as ° say nothing of a language, and drown the letters."""
_LONGEST_ROW = 8_000_000
_LINE = re.compile(r'(?:"[^"]*+"|[^\r\n])++[\r\n]*')
_QUOTED_WORD = re.compile(r'(?m)(^|\t)"[^"\t\r\n]+(?<!\\)"[^"\t\r\n]')
"""A cell such as `"Hi" she said`, which shows that a TSV file was written without quoting."""


def _words(path: Path) -> bytes:
    """A sample: the distinct words of the first block that is more than plain ASCII."""
    with io.BufferedReader(pa.input_stream(path)) as stream:
        blocks = (stream.read(_BLOCK_BYTES) + stream.readline(999) for _ in range(_BLOCKS_SEARCHED))
        block = next((b for b in blocks if 4 * b.count(0) > len(b) or not b.isascii()), b"")
    return b" ".join(dict.fromkeys(_BETWEEN_WORDS.split(block)))


@contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[io.TextIOWrapper]:
    """Open a text file, which may be compressed."""
    encoding = encoding or _detect(_words(path))["encoding"]
    try:
        with io.TextIOWrapper(pa.input_stream(path), encoding, newline="") as stream:
            yield stream
    except UnicodeError as error:
        raise ValueError(
            f"The file is not {stream.encoding} ({error}). Pass --encoding."
        ) from error


def _without_backslashes(cell: re.Match[str]) -> str:
    return re.sub(r'\\"|\\(\\)', lambda pair: pair[1] or '""', cell[0]) if cell[1] else cell[0]


def _with_own_quotes(cell: re.Match[str]) -> str:
    """Arrow would drop the quotation marks of `"Big" 3`. Across lines, one is more likely lost."""
    is_text = cell["rest"].strip(" ") and not re.search("[\r\n]", cell[0])
    return '"' + cell[0].replace('"', '""') + '"' if is_text else cell[0]


@dataclass(frozen=True)
class Dialect:
    """`width` is the usual number of cells in a row. Other rows take longer to read."""

    separator: str = ","
    encoding: str = "utf-8"
    newline: str = "\n"
    quoted: bool = True
    width: int = 1

    @classmethod
    def detect(cls, path: Path, encoding: str = "", given: str = "", column: str = "") -> "Dialect":
        """`given` is the user's separator, and `column` a name that the header may have."""
        import clevercsv  # Slow to import, and other formats do not need it.

        with open_text(path, encoding) as stream:
            text = stream.read(2**16).replace("\0", "")
        # The sniffer is slow on long words and many lines. It gets the first line and a few from
        # past any preamble, but not the last, which may be cut short.
        lines = [*filter(str.strip, _LINE.findall(re.sub(r"[\w.+-]{60,}", "x", text)))] or [","]
        count = min(30, 4 + 2**11 * len(lines) // (len(text) + 1))
        lines = lines if len(lines) <= count else [lines[0], *lines[-count:-1]]
        sniffed = clevercsv.Sniffer().sniff("".join(lines), list(given or ",;\t| "))
        # Under a header that is the expected `column` alone, spaces part words and not cells.
        alone = column and loosely(lines[0].strip('"\r\n')) == loosely(column)
        found = sniffed and not (alone and sniffed.delimiter == " ") and sniffed.delimiter
        separator = given or found or ","
        newline = "\r\n" if lines[0].endswith("\r\n") else "\n"
        quoted = not (separator == "\t" and _QUOTED_WORD.search(text))
        width = len(lines[-1].split(None if separator == " " else separator))
        return cls(separator, stream.encoding, newline, quoted, width)

    @property
    def edges(self) -> str:
        """The characters that end a cell, for a set in a regular expression."""
        return rf"\x{ord(self.separator):02x}\r\n"

    def rows(self, path: Path) -> Iterator[list[str]]:
        """The cells of each row."""
        for table in self.blocks(path, 2**16):
            for row in zip(*table.to_pydict().values(), strict=True):
                yield [cell for cell in row if cell is not None]

    def blocks(self, path: Path, size: int) -> Iterator[pa.Table]:
        """The rows of about `size` characters at a time. The cells that a row lacks are null."""
        edge, done, text = self.edges, 0, ""
        whole_rows = rf'^(?:(?:"(?:[^"]|"")*" *|[^"{edge}][^{edge}]*)?[{edge}])*'
        opened = rf'(?<![^{edge}])"(?:[^"]++|"")*+"?(?P<rest>[^{edge}]*)'

        def is_sound(lines: str) -> bool:
            quoted = self.quoted and '"' in lines
            return not quoted or pc.match_substring_regex([lines], whole_rows + "$")[0].as_py()

        with open_text(path, self.encoding) as stream:
            while len(text) < size + 2 * _LONGEST_ROW and (more := stream.read(size + len(text))):
                if len(rest := stream.readline(_LONGEST_ROW)) == _LONGEST_ROW:
                    raise ValueError(f"A line is past the limit of {_LONGEST_ROW:,} characters.")
                lines = self._tidy(text := text + more + rest)
                # A block that ends inside a quoted cell is read again, with more lines.
                if is_sound(lines) or is_sound(lines := re.sub(opened, _with_own_quotes, lines)):
                    yield (table := self._parse(lines, self.width))
                    done, text = done + len(table), ""
        if text:
            sound = pc.extract_regex([lines], f"(?P<sound>{whole_rows})")[0]["sound"].as_py()
            raise ValueError(
                f"On line {done + len(f'{sound}.'.splitlines()):,}, a quotation mark opens a cell "
                f"that does not end with one within the limit of {_LONGEST_ROW:,} characters. "
                'Write a quotation mark inside a cell as "".'
            )

    def _tidy(self, text: str) -> str:
        """Whole lines, without the padding and escapes that Arrow does not know."""
        text = text.removesuffix("\x1a")  # DOS marked the end of a file so.
        text += "" if text.endswith(("\r", "\n")) else "\n"
        sign = re.escape(self.separator)
        if self.quoted and '\\"' in text:  # Spark and R write \" for "", but C:\" may end a cell.
            cell = rf'(?<![^\s{sign}])"(?:(?:[^"]|"")*+|((?:[^"\\]|\\.)*+))"(?= *[{self.edges}])'
            text = re.sub(cell, _without_backslashes, text)
        quoted = rf'(?<![^\s{sign}])(?P<cell>"(?:[^"]++|"")*+"?)'
        if self.separator == " ":
            padding = rf"{quoted}|(?<![^\r\n])[ \t]+|(?P<gap>[ \t]{{2,}}|\t)"
            return re.sub(padding, lambda found: " " if found["gap"] else found["cell"] or "", text)
        if self.quoted and '"' in text and re.search(rf'{sign} +"[^"{sign}\r\n]', text):
            return re.sub(rf"(?<![^{sign}\r\n]) *+(?:{quoted})?", r"\g<cell>", text)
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
                quote_char=self.quoted and '"',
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
