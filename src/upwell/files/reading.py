"""What a user can say about a file where the file itself leaves doubt."""

import codecs
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

STANDARD_STREAM = Path("-")


@dataclass
class Reading:
    """How to read a table file. Whatever is None is worked out from the file."""

    separator: str | None = None
    encoding: str | None = None
    header: bool | None = None
    decimal: str | None = None
    date_format: str | None = None
    missing: Sequence[str] | None = None
    sheet: str | None = None
    text: Sequence[str] | None = None
    column_kinds: Mapping[Hashable, str] | None = None
    all_real: bool = False
    domain: str | None = None
    time_axis: int | None = None
    channels: int | None = None

    def __post_init__(self) -> None:
        self.separator = given = "\t" if self.separator in ("tab", "\\t") else self.separator
        if given is not None and (len(given) != 1 or not given.isascii()):
            raise ValueError(f"--separator takes one character or 'tab', not {given!r}.")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal takes . or , and not {self.decimal!r}.")
        try:
            self.encoding = self.encoding and codecs.lookup(self.encoding).name
        except LookupError:
            raise ValueError(f"Unknown encoding {self.encoding!r}.") from None
