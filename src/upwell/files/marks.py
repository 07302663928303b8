"""The record of new rows in the metadata of a Parquet file or a workbook.

Real rows come first, so the record counts the real rows and all rows. Some tools keep metadata
while they filter or sort, so it also holds checksums of the last real rows.
"""

import json
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from upwell.files.cells import decoded

KEY = "upwell_rows"
_CHECKED_ROWS = 32
_MOST_CHECKSUMS = 16  # A workbook's property holds 255 characters.
_CHECKED = (pa.types.is_integer, pa.types.is_floating, pa.types.is_string, pa.types.is_large_string)


class Marker:
    """Watches rows go by, of which the first `real_rows` are real."""

    def __init__(self, real_rows: int | None) -> None:
        self.real_rows, self.rows = real_rows, 0
        self.last_real: list[pa.Table] = []

    def watch(self, batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """Pass `batches` on unchanged."""
        for table in batches:
            real = (self.real_rows or 0) - self.rows
            if rows := range(max(real - _CHECKED_ROWS, 0), min(real, len(table))):
                self.last_real.append(table.take(list(rows)))
            self.rows += len(table)
            yield table

    def checksums(self) -> list[int]:
        """One for each column of numbers or text that varies."""
        columns = map(decoded, pa.concat_tables(self.last_real) if self.last_real else ())
        checked = (each for each in columns if any(is_type(each.type) for is_type in _CHECKED))
        texts = ([_plain(cell) for cell in each.to_pylist()] for each in checked)
        return [zlib.crc32("\n".join(cells).encode()) for cells in texts if len(set(cells)) > 1]

    def record(self) -> str | None:
        """What to store under `KEY` once all rows have gone by, if any were new."""
        record = [self.real_rows, self.rows, self.checksums()[:_MOST_CHECKSUMS]]
        return None if self.real_rows in (None, self.rows) else json.dumps(record)


def _plain(cell: float | str | None) -> str:
    """The same for a cell in any format, and after a spreadsheet has rounded its last digits."""
    with suppress(ValueError):
        return "" if cell is None else f"{float(cell) + 0.0:.6g}"
    return str(cell)


def synthetic_rows(record: str, batches: Iterable[pa.Table]) -> NDArray[np.bool_]:
    """Which rows of `batches` are new by `record`. Refuses rows that it no longer describes."""
    real_rows, rows, expected = json.loads(record)[:3]
    marker = Marker(real_rows)
    deque(marker.watch(batches), maxlen=0)
    # Only most must agree, so that correcting a cell or dropping a column is no obstacle.
    in_order = not expected or 2 * len({*expected} & {*marker.checksums()}) > len({*expected})
    if in_order and marker.rows in (rows, real_rows):
        return np.repeat([False, True], [real_rows, marker.rows - real_rows])
    change = "were reordered or edited" if marker.rows == rows else f"now number {marker.rows:,}"
    raise ValueError(
        f"upwell wrote this file with {real_rows:,} real rows and then {rows - real_rows:,} "
        f"synthetic ones, but its rows {change}, so synthetic ones could pass for real. "
        "Use the original file."
    )
