"""Dates and times as people write them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from upwell.files.notation import Notation

_TIME = (
    r"(?P<gap>^|T|,? )[0-9]{1,2}:[0-9]{2}(?P<seconds>:[0-9]{2})?(?P<fraction>\.[0-9]{1,9})?"
    r"(?P<noon> ?[AP]M)?(?P<zone> ?(?:Z|UTC|[-+][0-9]{2}(?::?[0-9]{2})?))?$"
)
_YEAR = r"(?:[0-9]{2}){1,2}"
_DAYS = {
    r"[0-9]{4}([-/.])[0-9]{1,2}\1[0-9]{1,2}": ["%Y{0}%m{0}%d"],
    r"(?:19|20)[0-9]{2}([-/])(?:0[1-9]|1[0-2])": ["%Y{0}%m"],
    rf"[0-9]{{1,2}}([-/])[0-9]{{1,2}}\1{_YEAR}": ["%d{0}%m{0}{year}", "%m{0}%d{0}{year}"],
    r"[0-9]{1,2}\.[0-9]{1,2}\.[0-9]{4}|[0-9]{2}\.[0-9]{2}\.[0-9]{2}": ["%d.%m.{year}"],
    rf"[0-9]{{1,2}}([- /])[A-Za-z]{{3,9}}\1{_YEAR}": ["%d{0}%b{0}{year}", "%d{0}%B{0}{year}"],
    r"[A-Za-z]{3,9} [0-9]{1,2}(,?) [0-9]{4}": ["%b %d{0} %Y", "%B %d{0} %Y"],
    "": [""],
}


@dataclass(frozen=True, kw_only=True)
class Date(Notation):
    """Days, instants or times of day."""

    format: str
    """As for `strftime`."""
    ragged: bool = False
    """ISO 8601, with seconds or their fractions left out in some cells."""
    fraction: int = 0
    zone: str = ""
    """The offset from UTC in which new cells are written."""
    unpadded: str = ""
    """The directives, out of d, m, H and I, that are written without a zero in front."""

    @property
    def dtype(self) -> pa.DataType:
        if not re.search("%[HIM]", self.format):
            return pa.date32()
        return pa.timestamp("ns" if self.fraction > 6 else "us", "UTC" if self.zone else None)

    @property
    def exact(self) -> bool:
        return "%d" in self.format and "%y" not in self.format and not re.search("[1-9]", self.zone)

    @property
    def meaning(self) -> object:
        return self.dtype, self.format

    def describe(self) -> str:
        return self.format

    def misfits(self, cells: Sequence[str]) -> list[str]:
        """Those of `cells` that are not written in this way."""
        values = self.values(pa.array(cells, pa.string()))
        return [cell for cell, value in zip(cells, values, strict=True) if not value.is_valid]

    def values(self, cells: pa.Array) -> pa.Array:
        encoded = cells.dictionary_encode()
        texts = pd.Index(encoded.dictionary.to_numpy(zero_copy_only=False), dtype=object)
        pattern = "ISO8601" if self.ragged else self.format
        # The first test keeps out "now" and "today", which pandas takes for dates.
        parsed = pd.to_datetime(
            texts.where(~texts.isin(["now", "today"])), format=pattern, errors="coerce", utc=True
        )
        return pa.array(parsed).cast(self.dtype, safe=False).take(encoded.indices)

    def texts(self, values: pa.Array) -> pa.Array:
        encoded = values.dictionary_encode()
        moments = encoded.dictionary
        if self.zone:
            offset = pd.Timestamp(f"2000-01-01 00:00{self.zone}").utcoffset()
            moments = pc.add(moments.cast(pa.timestamp(moments.type.unit)), pa.scalar(offset))
        pattern = self.format.replace(" %z", "%z").replace("%z", self.zone)
        for directive in self.unpadded:
            pattern = pattern.replace(f"%{directive}", f"~%{directive}")
        # Arrow writes a fraction with the seconds, as fine as the unit.
        if self.fraction:
            moments, pattern = moments.cast(pa.timestamp("ns")), pattern.replace(".%f", "")
        else:
            moments = moments.cast(pa.timestamp("s"), safe=False)
        texts = pc.strftime(moments, pattern)
        if self.fraction:
            digits = rf"(:[0-9]{{2}}\.[0-9]{{{self.fraction}}})[0-9]*"
            texts = pc.replace_substring_regex(texts, digits, r"\1")
        if self.unpadded:
            texts = pc.replace_substring_regex(texts, "~0?", "")
        return texts.take(encoded.indices)


def _formats(cell: str) -> list[str]:
    """The formats that `cell` may be in."""
    clock = ""
    if time := re.search(_TIME, cell):
        cell = cell[: time.start()]
        clock = time["gap"] + ("%I:%M" if time["noon"] else "%H:%M")
        clock += ":%S" * bool(time["seconds"]) + ".%f" * bool(time["fraction"])
        clock += re.sub(r"\S+", "%p", time["noon"] or "") + re.sub(r"\S+", "%z", time["zone"] or "")
    year = "%Y" if re.search("[0-9]{4}$", cell) else "%y"
    for shape, formats in _DAYS.items():
        if day := re.fullmatch(shape, cell):
            return [each.format(*day.groups(), year=year) + clock for each in formats]
    return []


def looks_like_date(cell: str) -> bool:
    """Whether `cell` has the shape of a day, whether or not there is such a day."""
    return any("%d" in each for each in _formats(cell))


def _unpadded(cells: Sequence[str], pattern: str) -> str:
    directives = re.findall("%([dmyYHIMSf])", pattern)
    short = {
        directive
        for cell in cells
        for directive, digits in zip(directives, re.findall("[0-9]+", cell), strict=False)
        if len(digits) == 1
    }
    return "".join(sorted(short & set("dmHI")))


def guess_dates(cells: Sequence[str], given: str | None) -> list[Date]:
    """The notations that `cells` may have as dates. One that the user gave overrules the rest."""
    formats = _formats(max(cells[:2], key=len)) or _formats(cells[0])
    if given is not None:
        clocks = [re.sub("^.*%[yY]", "", each) for each in formats[:1]]
        for pattern in [given, *(given + clock for clock in clocks)]:
            if any(_is_in_format(cell, pattern) for cell in cells[:5]):
                formats = [pattern]
    if not formats:
        return []
    times = [time for cell in cells if (time := re.search(_TIME, cell))]
    ragged = formats[0].startswith("%Y-%m-%d") and len({len(cell) for cell in cells}) > 1
    if ragged:
        formats = _formats(max(cells, key=lambda cell: (looks_like_date(cell), len(cell))))
        ragged = bool(times)
    fraction = max((len(time["fraction"] or ".") - 1 for time in times), default=0)
    zones = sorted({time["zone"] for time in times if time["zone"]})
    return [
        Date(
            format=pattern,
            ragged=ragged,
            fraction=fraction if "%f" in pattern else 0,
            zone=max(zones, key=lambda z: z.strip("+-:0 ZUTC"), default="")
            if "%z" in pattern
            else "",
            unpadded=_unpadded(cells, pattern),
        )
        for pattern in formats
    ]


def _is_in_format(cell: str, pattern: str) -> bool:
    try:
        datetime.strptime(cell, pattern)
    except ValueError:
        return False
    return True
