"""What a user can say about a file where the file itself leaves doubt."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

STANDARD_STREAM = Path("-")


@dataclass(frozen=True)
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
