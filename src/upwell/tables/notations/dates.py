"""Dates and times as people write them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from upwell.runtime.types import Floats, Indices
from upwell.tables.notations.base import Typed, Written, blank_out

_TIME = re.compile(
    r"(?P<gap>^|T|,? |(?<=[A-Za-z][0-9]{4}):)(?:[0-9]{1,2}(?P<colon>:)|(?<=.T)[0-9]{2})[0-9]{2}"
    r"(?P<seconds>:?[0-9]{2})?(?P<fraction>\.[0-9]{1,9})?(?P<noon> ?[AP]M|)"
    r"(?P<zone> ?(?:Z|UTC|[-+][0-9]{2}(?::?[0-9]{2})?)|)$"
)
_OFFSET = r"(?P<clock>[:T][0-9.]+(?: ?[AP]M)?)(?P<zone> ?(?:Z|UTC|[-+][0-9]{2}(?::?[0-9]{2})?))\s*$"
_DAY = 86_400
FIRST_YEAR = 1940
"""Of the hundred that two digits stand for."""
_SHAPE = str.maketrans("123456789", "0" * 9)
_YEAR = r"(?:[0-9]{2}){1,2}"
_DAYS = {
    r"[0-9]{4}([-/.])[0-9]{1,2}\1[0-9]{1,2}": ["%Y{0}%m{0}%d"],
    r"(?:19|20)[0-9]{2}([-/])(?:0[1-9]|1[0-2])": ["%Y{0}%m"],
    rf"[0-9]{{1,2}}([-/])[0-9]{{1,2}}\1{_YEAR}": ["%d{0}%m{0}{year}", "%m{0}%d{0}{year}"],
    r"[0-9]{1,2}\.[0-9]{1,2}\.[0-9]{4}|[0-9]{2}\.[0-9]{2}\.[0-9]{2}": ["%d.%m.{year}"],
    r"[0-9]{1,2}\. [0-9]{1,2}\. [0-9]{4}": ["%d. %m. %Y"],
    r"[0-9]{4}年[0-9]{1,2}月[0-9]{1,2}日": ["%Y年%m月%d日"],
    rf"[0-9]{{1,2}}([- /]?)[A-Za-z]{{3,9}}\1{_YEAR}": ["%d{0}%b{0}{year}", "%d{0}%B{0}{year}"],
    r"[A-Za-z]{3,9}([- ])(?:19|20)[0-9]{2}": ["%b{0}%Y", "%B{0}%Y"],
    r"[A-Za-z]{3,9} [0-9]{1,2}(,?) [0-9]{4}": ["%b %d{0} %Y", "%B %d{0} %Y"],
}
_DAYS_WITH_TIME = {"[0-9]{8}": ["%Y%m%d"], "": [""]}


@dataclass(frozen=True, kw_only=True)
class Date(Typed):
    """Days, instants or times of day."""

    pattern: str
    """As for `strftime`."""
    fraction: int = 0
    zone: str = ""
    """The offset from UTC in which new cells are written."""
    unpadded: tuple[str, ...] = ()
    """The directives, out of %d, %m, %H and %I, that are written without a zero in front."""

    def holds_all(self, cells: pa.Array, values: pa.Array) -> bool:
        if self.zone and pc.match_substring_regex(cells, "[-+][0:]*[1-9][0-9:]*$").true_count:
            return False
        return "%d" in self.pattern and "%y" not in self.pattern

    def on_the_clock(self, cells: pa.Array) -> tuple["Date", pa.Array]:
        """This notation and these cells without their offsets from UTC."""
        plain = replace(self, pattern=re.sub(" ?%z", "", self.pattern), zone="")
        return plain, pc.replace_substring_regex(cells, _OFFSET, r"\1") if self.zone else cells

    def values(self, cells: pa.Array, first_year: int = FIRST_YEAR) -> pa.Array:
        encoded = cells.dictionary_encode()
        # ISO 8601 lets some cells leave out the seconds, their fraction or the whole time.
        iso = re.match("%Y-%m-%d[ T]%H", self.pattern)
        # pandas would take "now", "today" and a bare year for dates.
        dated = pc.match_substring_regex(encoded.dictionary, "^[0-9]{4}-.*-" if iso else "[0-9]")
        texts = pc.replace_substring(blank_out(encoded.dictionary, pc.invert(dated)), "UTC", "Z")
        pattern = "ISO8601" if iso else self.pattern
        at = pd.to_datetime(texts.to_numpy(False), "coerce", utc=True, format=pattern, cache=False)
        if "%y" in pattern:  # pandas would have people born up to 2068.
            at = at.where(at.year < first_year + 100, at - pd.DateOffset(years=100))
        dtype = pa.timestamp("ns" if self.fraction > 6 else "us", "UTC" if self.zone else None)
        dtype = dtype if re.search("%[HIM]", self.pattern) else pa.date32()
        return pa.array(at).cast(dtype, safe=False).take(encoded.indices)

    def format(self, values: pa.Array, real: Written) -> pa.Array:
        """With two offsets, as for summer time, a cell takes that of the nearest real instant."""
        zones = Zones.of(real.texts, real.values) if self.zone else None
        if zones is None or len(zones.names) != 2:
            return self._texts(values)
        nearest = zones.codes[zones.borders.searchsorted(_seconds(values))]
        options = (replace(self, zone=zone)._texts(values) for zone in zones.names)
        return pc.if_else(pa.array(nearest == 0), *options)

    def _texts(self, values: pa.Array) -> pa.Array:
        encoded = values.dictionary_encode()
        # Arrow writes a fraction with the seconds, as fine as the unit.
        unit = "s" if not self.fraction else "us" if self.fraction <= 6 else "ns"
        moments = encoded.dictionary.cast(pa.timestamp(unit), safe=False)
        if self.zone:
            offset = pd.Timestamp(f"2000-01-01 00:00{self.zone}").utcoffset()
            moments = pc.add(moments, pa.scalar(offset, pa.duration(unit)))
        pattern = re.sub(" ?%z", self.zone, self.pattern).replace(".%f", "")
        for directive in self.unpadded:  # Arrow always pads, so these are tagged with ~.
            pattern = pattern.replace(directive, f"~{directive}")
        texts = pc.strftime(moments, self.indent + pattern)
        if self.unpadded:
            texts = pc.replace_substring_regex(texts, "~0?", "")
        if self.fraction:
            surplus = rf"([0-9]{{2}}\.[0-9]{{{self.fraction}}})[0-9]*([^.]*)$"
            texts = pc.replace_substring_regex(texts, surplus, r"\1\2")
        return texts.take(encoded.indices)


class Zones(NamedTuple):
    """The offsets from UTC that a column's cells have in the course of time."""

    names: list[str]
    seconds: Floats
    codes: Indices
    """Of each cell's offset, from the earliest cell on."""
    borders: Floats
    """The instants between those cells."""

    @classmethod
    def of(cls, texts: pa.Array, instants: pa.Array) -> "Zones":
        zones = pc.extract_regex(texts, _OFFSET).flatten()[1]
        known = pa.table([instants, zones], ["at", "zone"]).drop_null().sort_by("at")
        codes, names = pd.factorize(known["zone"].to_numpy())
        seconds = np.array([-pd.Timestamp(f"1970-01-01 00:00{name}").timestamp() for name in names])
        at, offsets = _seconds(known["at"]), seconds[codes[:-1]]
        middles = (at[1:] + at[:-1]) / 2
        # Clocks change at night. Halfway between two midnights, a change would skip a third.
        nights = (middles + offsets) // _DAY * _DAY + _DAY / 12 - offsets
        return cls([*names], seconds, codes, np.where(np.diff(at) > 1.9 * _DAY, nights, middles))


def _seconds(instants: pa.Array) -> Floats:
    return np.asarray(instants.to_numpy(zero_copy_only=False).astype("M8[us]").astype(float) / 1e6)


def _split(cell: str) -> tuple[str, str]:
    """The day in `cell`, and the pattern of its time of day."""
    if not (time := _TIME.search(cell)):
        return cell, ""
    fields = ["%I" if time["noon"] else "%H", "%M", *(["%S"] if time["seconds"] else [])]
    clock = time["gap"] + (time["colon"] or "").join(fields) + (".%f" if time["fraction"] else "")
    clock += re.sub(r"\S+", "%p", time["noon"]) + re.sub(r"\S+", "%z", time["zone"])
    return cell[: time.start()], clock


def guess_dates(cells: Sequence[str], given: str | None) -> list[Date]:
    """The notations that `cells` may have as dates. One that the user gave overrules the rest."""
    shapes = [*{cell.translate(_SHAPE): cell for cell in cells}.values()][:20]
    # The longest cell comes first, as it has the finest pattern.
    probes = [_split(cell) for cell in sorted(shapes, key=len, reverse=True)]
    patterns = [
        each.format(*found.groups(), year="%Y" if re.search("[0-9]{4}$", day) else "%y") + clock
        for day, clock in probes
        for shape, options in (_DAYS | _DAYS_WITH_TIME if clock else _DAYS).items()
        if (found := re.fullmatch(shape, day))
        for each in options
    ]
    # Its order of day and month also serves columns with another clock, or none.
    for pattern in (re.sub("[T, ]*%[HI].*", "", given) + probes[0][1], given) if given else ():
        if pattern and Date(pattern=pattern).values(pa.array(cells)).null_count <= len(cells) / 2:
            patterns = [pattern]
    return [_styled_like(cells, pattern) for pattern in dict.fromkeys(patterns)]


def _styled_like(cells: Sequence[str], pattern: str) -> Date:
    times = list(filter(None, map(_TIME.search, cells)))
    fields = zip(*(re.findall("[0-9]+", cell) + ["00"] * 5 for cell in cells), strict=False)
    pairs = zip(re.findall("%[dmyYHI]", pattern), fields, strict=False)
    return Date(
        pattern=pattern,
        fraction=max([0, *(len(t["fraction"] or "") - 1 for t in times if "%f" in pattern)]),
        zone=max(["", *(time["zone"] for time in times if "%z" in pattern)]),
        unpadded=tuple(directive for directive, digits in pairs if min(map(len, digits)) == 1),
    )
