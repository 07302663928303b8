"""The record of new rows in the metadata of a Parquet file or a workbook.

Real rows come first, so the record counts the real rows and all rows. Some tools keep metadata
while they filter or sort, so it also holds checksums of the last real rows and the first new ones.
"""

import json
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from upwell.files.cells import decoded

KEY = "upwell_rows"
_ROWS_EACH_SIDE = 32
_MOST_CHECKSUMS = 8  # For each side. A workbook's property holds 255 characters.
_CHECKED = (pa.types.is_integer, pa.types.is_floating, pa.types.is_string, pa.types.is_large_string)


class Marker:
    """Watches rows go by, of which the first `real_rows` are real."""

    def __init__(self, real_rows: int | None) -> None:
        self.real_rows, self.rows = real_rows, 0
        self.last_real: list[pa.Table] = []
        self.first_new: list[pa.Table] = []

    def watch(self, batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """Pass `batches` on unchanged."""
        for table in batches:
            if self.real_rows is not None:
                for side, offset in ((self.last_real, -_ROWS_EACH_SIDE), (self.first_new, 0)):
                    first = self.real_rows + offset - self.rows
                    if rows := range(max(first, 0), min(first + _ROWS_EACH_SIDE, len(table))):
                        side.append(table.take(list(rows)))
            self.rows += len(table)
            yield table

    def record(self) -> str | None:
        """What to store under `KEY` once all rows have gone by, if any were new."""
        if self.real_rows in (None, self.rows):
            return None
        sides = [_checksums(side)[:_MOST_CHECKSUMS] for side in (self.last_real, self.first_new)]
        return json.dumps([self.real_rows, self.rows, *sides])


def _checksums(tables: list[pa.Table]) -> list[int]:
    """One for each column of numbers or text that varies."""
    checksums = []
    for parts in zip(*(map(decoded, table.columns) for table in tables), strict=True):
        if any(is_type(parts[0].type) for is_type in _CHECKED):
            cells = [_plain(cell) for part in parts for cell in part.to_pylist()]
            if len(set(cells)) > 1:
                checksums.append(zlib.crc32("\n".join(cells).encode()))
    return checksums


def _plain(cell: float | str | None) -> str:
    """The same for a cell in any format, and after a spreadsheet has rounded its last digits."""
    with suppress(ValueError):
        return "" if cell is None else f"{float(cell) + 0.0:.6g}"
    return str(cell)


def synthetic_rows(record: str, batches: Iterable[pa.Table]) -> NDArray[np.bool_]:
    """Which rows of `batches` are new by `record`. Refuses rows that it no longer describes."""
    real_rows, rows, last_real, first_new = json.loads(record)
    marker = Marker(real_rows)
    for _ in marker.watch(batches):
        pass
    expected = last_real if marker.rows == real_rows else last_real + first_new
    found = {*_checksums(marker.last_real), *_checksums(marker.first_new)}
    # Only most must agree, so that correcting a cell or dropping a column is no obstacle.
    in_order = not expected or 2 * sum(each in found for each in expected) > len(expected)
    if in_order and marker.rows in (rows, real_rows):
        return np.repeat([False, True], [real_rows, marker.rows - real_rows])
    change = "were reordered or edited" if marker.rows == rows else f"now number {marker.rows:,}"
    raise ValueError(
        f"upwell wrote this file with {real_rows:,} real rows and then {rows - real_rows:,} "
        f"synthetic ones, but its rows {change}, so synthetic ones could pass for real. "
        "Use the original file."
    )
