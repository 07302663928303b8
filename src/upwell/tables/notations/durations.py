"""Lengths of time as a stopwatch, a spreadsheet or pandas writes them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from upwell.tables.notations.base import Typed, Written, blank_out, join

_CELL = r"^(-?[0-9]{1,5} days? \+?)?([0-9]{1,6}):[0-5][0-9](:[0-5][0-9](?:\.[0-9]{1,9})?)"


@dataclass(frozen=True, kw_only=True)
class Duration(Typed):
    """28:10 counts as hours and minutes. If it means minutes and seconds, only the scale is off."""

    days: bool = False
    seconds: bool = True
    hour_digits: int = 1

    def holds_all(self, cells: pa.Array, values: pa.Array) -> bool:
        return False

    def values(self, cells: pa.Array) -> pa.Array:
        cells = cells if self.seconds else join(cells, ":00")
        cells = blank_out(cells, pc.invert(pc.match_substring_regex(cells, f"{_CELL}$")))
        lengths = pd.to_timedelta(cells.to_numpy(False), errors="coerce")
        return pa.array(lengths).cast(pa.duration("us"), safe=False)

    def format(self, values: pa.Array, real: Written) -> pa.Array:
        def spell(length: pd.Timedelta) -> str:
            hours, rest = 24 * length.days + length.seconds // 3600, str(length).partition(":")[2]
            return f"{hours:0{self.hour_digits}}:{rest if self.seconds else rest[:2]}"

        texts = values.to_pandas().map(str if self.days else spell, "ignore").astype(object)
        return join(self.indent, pa.array(texts, pa.string(), from_pandas=True))


def guess_durations(cells: Sequence[str]) -> list[Duration]:
    """The notation that `cells` would have as durations, if any is one."""
    parts = re.findall(f"(?m){_CELL}?$", "\n".join(cells))
    # Beside 1:02:10, 59:30 could be minutes or hours.
    if len({bool(seconds) for *_, seconds in parts}) != 1:
        return []
    days, hours, seconds = zip(*parts, strict=True)
    digits = 2 if min(map(len, hours)) > 1 else 1
    return [Duration(days=any(days), seconds=any(seconds), hour_digits=digits)]
