"""The encoding and the separator of a text file."""

import csv
import io
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import charset_normalizer
import pyarrow as pa

from upwell.files.header import HEAD_ROWS
from upwell.files.reading import Reading

LONGEST_ROW = 8_000_000
_MEGABYTES_SEARCHED = 256


@dataclass(frozen=True)
class Dialect:
    """How a text file is laid out."""

    separator: str = ","
    encoding: str = "utf-8"
    newline: str = "\n"
    quoted: bool = True

    def has_spaced_quotes(self, text: str) -> bool:
        """Whether a quoted cell may start after spaces, which then belong to no cell."""
        if self.separator == " ":
            return True
        # Not the doubled or closing quotation mark of a cell that holds a separator and a space.
        sign = re.escape(self.separator)
        return '"' in text and re.search(f'{sign} +"[^"{sign}\r\n]', text) is not None

    def reader(self, lines: Iterable[str], **options: Any) -> Any:
        """A `csv.reader` of `lines`."""
        csv.field_size_limit(LONGEST_ROW)
        quoting: Any = csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE
        return csv.reader(lines, delimiter=self.separator, quoting=quoting, **options)


def open_text(path: Path, encoding: str) -> io.TextIOWrapper:
    """Open a text file, which may be compressed."""
    return io.TextIOWrapper(pa.input_stream(path), encoding, newline="")


def read_line(stream: io.TextIOWrapper) -> str:
    """The rest of the current line."""
    line = stream.readline(LONGEST_ROW)
    if len(line) == LONGEST_ROW:
        raise ValueError(f"The file has a line past the limit of {LONGEST_ROW:,} characters.")
    return line


def _detect_encoding(path: Path) -> str:
    with pa.input_stream(path) as stream:
        sample = stream.read(2**16)
        if sample[:100].count(0) > 2 or sample.startswith((b"\xff\xfe", b"\xfe\xff")):
            candidates = ["utf_16", "utf_16_le", "utf_16_be"]
        else:
            # The first letter that tells these two apart may lie far into the file.
            candidates = ["utf_8", "cp1252"]
            for _ in range(_MEGABYTES_SEARCHED):
                if sample.isascii():
                    sample = stream.read(2**20)
            sample += re.match(b"[\x80-\xff]*", stream.read(2**12))[0]  # type: ignore[index]
            sample = b" ".join(re.findall(b"[\x80-\xff]+[ -~]{0,20}", sample)[:1000])
    # Tables are no prose, so the detector must not reject an encoding for giving odd words.
    matches = charset_normalizer.from_bytes(sample, cp_isolation=candidates, threshold=100)
    best = matches.best()
    if best is None or any(match.encoding == "utf_8" for match in matches):
        return "utf-8-sig" if best and best.bom else "utf-8"
    return best.encoding


def detect_dialect(path: Path, reading: Reading) -> tuple[Dialect, list[str]]:
    """The file's dialect and its first lines."""
    encoding = reading.encoding or _detect_encoding(path)
    lines: list[str] = []
    with open_text(path, encoding) as stream:
        while len(lines) < HEAD_ROWS and sum(map(len, lines)) < LONGEST_ROW // 8:
            if not (line := read_line(stream)):
                break
            lines.append(line)
    head = "".join(lines)
    separator = {"tab": "\t", "\\t": "\t", None: _sniff(head)}.get(
        reading.separator, reading.separator
    )
    if separator is None or len(separator) != 1 or not separator.isascii():
        raise ValueError(f"--separator takes one character or 'tab', not {separator!r}.")
    # Many programs write TSV without quoting, so that a cell may start with a quotation mark.
    quoted = not (separator == "\t" and re.search(r'(?m)(^|\t)"[^"\t]*"[^"\t\r\n]', head))
    newline = "\r\n" if lines and lines[0].endswith("\r\n") else "\n"
    return Dialect(separator, encoding, newline, quoted), lines


def _sniff(head: str) -> str:
    lines = head.replace("\0", "").splitlines(keepends=True)
    count = max(4, len(head[: 2**13].splitlines()) - 1)
    sample = "".join(lines[:count])
    candidates = [sign for sign in ",;\t|" if sign in sample] or [" "]
    if len(candidates) == 1:
        return candidates[0]
    import clevercsv  # Slow to import, and most files hold only one of the candidates.

    found = clevercsv.Sniffer().sniff(sample, delimiters=candidates)
    return (found and found.delimiter) or max(candidates, key=sample.count)
