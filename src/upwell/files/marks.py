"""The record of new rows in the metadata of a Parquet file or a workbook.

Real rows come first, so the record counts the real rows and all rows. Some tools keep metadata
while they filter or sort, so it also holds a checksum per column of the rows around the boundary.
"""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from upwell.files.cells import decoded

KEY = "upwell_rows"
_ROWS_EACH_SIDE = 32
_MOST_CHECKSUMS = 16  # A workbook's property holds 255 characters.


class Marker:
    """Watches rows go by, of which the first `real_rows` are real."""

    def __init__(self, real_rows: int | None) -> None:
        self.real_rows, self.rows = real_rows, 0
        self._boundary: list[pa.Table] = []

    def watch(self, batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """Pass `batches` on unchanged."""
        for table in batches:
            if self.real_rows is not None:
                first = self.real_rows - self.rows - _ROWS_EACH_SIDE
                rows = range(max(first, 0), min(first + 2 * _ROWS_EACH_SIDE, len(table)))
                if rows:
                    self._boundary.append(table.take(list(rows)))
            self.rows += len(table)
            yield table

    def checksums(self) -> Iterator[int]:
        """One for each column of numbers or text that varies around the boundary."""
        for parts in zip(*(table.columns for table in self._boundary), strict=True):
            arrays = [decoded(part) for part in parts]
            if str(arrays[0].type).startswith(("int", "uint", "double", "float", "str", "large_s")):
                cells = [_plain(cell) for array in arrays for cell in array.to_pylist()]
                if len(set(cells)) > 1:
                    yield zlib.crc32("\n".join(cells).encode())

    def record(self) -> str | None:
        """What to store under `KEY` once all rows have gone by, if any were new."""
        if self.real_rows is None or self.real_rows == self.rows:
            return None
        checksums = list(self.checksums())[:_MOST_CHECKSUMS]
        return " ".join(map(str, [self.real_rows, self.rows, *checksums]))


def _plain(cell: float | str | None) -> str:
    """The same for a cell in any format, and after a spreadsheet has rounded its last digits."""
    with suppress(ValueError, TypeError):
        return f"{float(cell) + 0.0:.6g}"  # type: ignore[arg-type]
    return str(cell or "")


def synthetic_rows(record: str, batches: Iterable[pa.Table]) -> NDArray[np.bool_]:
    """Which rows of `batches` are new by `record`. Refuses rows that it no longer describes."""
    real_rows, rows, *checksums = map(int, record.split())
    marker = Marker(real_rows)
    for _ in marker.watch(batches):
        pass
    # Most columns must agree, so that correcting a cell or dropping a column is no obstacle.
    found = set(marker.checksums())
    in_order = not checksums or 2 * sum(each in found for each in checksums) > len(checksums)
    if in_order and marker.rows == rows:
        synthetic = np.ones(rows, bool)
        synthetic[:real_rows] = False
        return synthetic
    change = "were reordered or edited" if marker.rows == rows else f"now number {marker.rows:,}"
    raise ValueError(
        f"upwell wrote this file with {real_rows:,} real rows and then {rows - real_rows:,} "
        f"synthetic ones, but its rows {change}, so synthetic ones would pass for real. "
        "Use the original file."
    )
