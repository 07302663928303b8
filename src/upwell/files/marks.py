"""The record of new rows in the metadata of a Parquet file or a workbook.

Real rows come first, so the record counts the real rows and all rows. Some tools keep metadata
while they filter or sort, so it also holds checksums of the last real rows.
"""

import json
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

import numpy as np
import pyarrow as pa

from upwell.files.cells import decoded
from upwell.files.source import SYNTHETIC

KEY = "upwell_rows"
_CHECKED_ROWS, _MOST_CHECKSUMS = 32, 16  # A workbook's property holds 255 characters.
_CHECKED = (pa.types.is_integer, pa.types.is_floating, pa.types.is_string, pa.types.is_large_string)


class Marker:
    """Watches rows go by, of which the first `real_rows` are real."""

    def __init__(self, real_rows: int) -> None:
        self.real_rows, self.rows = real_rows, 0
        self.last_real: list[pa.Table] = []

    def watch(self, batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
        for table in batches:
            real = self.real_rows - self.rows
            if rows := range(max(real - _CHECKED_ROWS, 0), min(real, len(table))):
                self.last_real.append(table.take(list(rows)))
            self.rows += len(table)
            yield table

    def checksums(self) -> Iterator[int]:
        """One for each column of numbers or text that varies."""
        columns = map(decoded, pa.concat_tables(self.last_real) if self.last_real else ())
        checked = (each for each in columns if any(is_type(each.type) for is_type in _CHECKED))
        texts = ([_plain(cell) for cell in each.to_pylist()] for each in checked)
        return (zlib.crc32("\n".join(cells).encode()) for cells in texts if len(set(cells)) > 1)

    def record(self) -> str | None:
        """What to store under `KEY` once all rows have gone by, if any were new."""
        record = [self.real_rows, self.rows, [*islice(self.checksums(), _MOST_CHECKSUMS)]]
        return None if self.real_rows in (0, self.rows) else json.dumps(record)


def _plain(cell: float | str | None) -> str:
    """The same for a cell in any format, and after a spreadsheet has rounded its last digits."""
    with suppress(ValueError):
        return "" if cell is None else f"{float(cell) + 0.0:.6g}"
    return str(cell)


def marked(record: str | bytes, batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """`batches` with the column `SYNTHETIC`. Refuses rows that `record` no longer describes."""
    real, rows, expected = json.loads(record)
    for table in (marker := Marker(real)).watch(batches):
        yield table.append_column(SYNTHETIC, [marker.rows - np.arange(len(table), 0, -1) >= real])
    # Only most must agree, so that correcting a cell or dropping a column is no obstacle.
    in_order = not expected or 2 * len({*expected} & {*marker.checksums()}) > len({*expected})
    if not in_order or marker.rows not in (rows, real):
        now = marker.rows
        change = "were reordered or edited" if now == rows else f"now number {now:,}"
        raise ValueError(
            f"upwell wrote this file with {real:,} real rows and then {rows - real:,} synthetic "
            f"ones, but its rows {change}, so synthetic ones could pass for real. Use the original."
        )
