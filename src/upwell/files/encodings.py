"""Turning a file's bytes into text."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import chardet
import pyarrow as pa

_CANDIDATES = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "koi8-r", "cp874"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("cp932", "cp949", "euc_jis_2004", "gb18030", "big5hkscs"),
)
_BLOCK_BYTES, _BLOCKS_SEARCHED = 2**17, 2048
_BETWEEN_WORDS = re.compile(
    rb"(?s)(?<!\0)[\1-?]+(?!\0)|(?<!\0.)\0(?!.\0)|(?<![^\1-~])[\xb0-\xb3\xb5](?![^\1-~])"
)
"""Digits, punctuation and the signs of units such as °C, unless zero bytes recur as in UTF-16."""


def find_encoding(path: Path) -> str:
    """chardet's choice. Figures and repeats mislead it, so it gets each word of a block once."""
    with io.BufferedReader(pa.input_stream(path)) as stream:
        blocks = (stream.read(_BLOCK_BYTES) + stream.readline(999) for _ in range(_BLOCKS_SEARCHED))
        telling = next((each for each in blocks if b"\0" in each or not each.isascii()), b"")
    words = b" ".join(dict.fromkeys(_BETWEEN_WORDS.split(telling + b"\n")))
    found = chardet.detect(words, include_encodings=_CANDIDATES, compat_names=False)
    plain = "utf-8" if telling.isascii() else "cp1252"
    return (found["encoding"] or "utf-8").replace("ascii", plain)


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[io.TextIOWrapper]:
    """Open a text file, which may be compressed."""
    try:
        with io.TextIOWrapper(pa.input_stream(path), encoding, newline="") as stream:
            yield stream
    except UnicodeError as error:
        raise ValueError(f"The file is not {encoding} ({error}). Pass --encoding.") from error
