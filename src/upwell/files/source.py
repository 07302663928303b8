"""A table file, whatever its format, as batches of rows that can be read more than once."""

import difflib
import zipfile
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from upwell.tables.names import listed, loosely

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

BATCH_BYTES = 8 * 2**20
SYNTHETIC, SEED_ROW = "upwell_synthetic", "upwell_seed_row"
MOST_COLUMNS = 50_000
MOST_UNPACKED_BYTES = 4 * 2**30


class Features(Protocol):
    """The one array, dense or sparse, in which a file holds all its features."""

    @property
    def names(self) -> list[str]:
        """A name for each feature. Only a dense array's are columns of the file's schema."""

    def gather(self, table: pa.Table) -> "NDArray | csr_matrix":
        """The array for the rows of `table`."""

    def scatter(self, array: "NDArray | csr_matrix", /) -> dict[str, pa.Array]:
        """The columns of the schema that hold `array`."""


@dataclass(frozen=True)
class Source:
    """The rows of a file as it stores them."""

    format: str
    schema: pa.Schema
    batches: Callable[[], Iterable[pa.Table]]
    written: Sequence[str] = ()
    """The columns whose text may stand for numbers, dates or booleans."""
    headings: dict[str, str] = field(default_factory=dict)
    """The header cell of each column whose name differs from it, being trimmed or made unique."""
    carried: Sequence[str] = ()
    """Columns that are no features, such as a stored index."""
    rows: int | None = None
    notes: Sequence[str] = ()
    """What the reader chose or left out, for the user to check."""
    details: Any = None
    """What the same format's writer needs to write a file like this one."""
    target: str | None = None
    """The column of classes, where the format needs no name for it."""
    labels: Sequence[str] = ()
    """The columns of a multi-label target, where the format holds them as one array."""
    kinds: Mapping[str, str] = field(default_factory=dict)
    """The kinds of columns that the file states, as ARFF does for nominal attributes."""
    array: Features | None = None
    """The features, if they are one array. Such a file is one batch."""
    synthetic: NDArray[np.bool_] | None = None
    """Which rows the file marks as made by upwell. None if it marks none."""
    filled: int | None = None
    """How many columns there are before those that separators at the end of a line give."""

    def __post_init__(self) -> None:
        if self.synthetic is not None and not self.synthetic.any():
            object.__setattr__(self, "synthetic", None)

    @property
    def has_header(self) -> bool:
        return len(self.headings) < len(self.schema) or any(self.headings.values())

    def heading(self, name: str) -> str:
        """What stands above a column in an output."""
        return self.headings.get(name, name) if self.has_header else name

    def without_synthetic(self) -> "Source":
        """The rows that are not marked as synthetic, without any columns of provenance."""
        marks = provenance_columns(self.schema.names)
        if self.synthetic is None and not marks:
            return self
        schema = pa.schema([f for f in self.schema if f.name not in marks], self.schema.metadata)
        real = None if self.synthetic is None else ~self.synthetic

        def batches() -> Iterator[pa.Table]:
            start = 0
            for table in self.batches():
                rows = table.select(schema.names)
                yield rows if real is None else rows.filter(real[start : start + len(rows)])
                start += len(rows)
                if real is not None and not real[start:].any():
                    return

        return replace(
            self,
            schema=schema,
            batches=batches,
            written=[name for name in self.written if name not in marks],
            carried=[name for name in self.carried if name not in marks],
            rows=self.rows if real is None else int(real.sum()),
            synthetic=None,
        )


def provenance_columns(names: Iterable[Hashable]) -> list[str]:
    """Those of `names` that `--provenance` added. Spark and databases may change their case."""
    return [str(name) for name in names if str(name).lower() in (SYNTHETIC, SEED_ROW)]


def refuse_resampled(names: Iterable[Hashable]) -> None:
    """Keep upwell's own rows from passing for real ones, where they cannot be left out."""
    if marks := provenance_columns(names):
        raise ValueError(
            f"The column {marks[0]!r} shows that this table was resampled. Keep the rows where "
            f"{SYNTHETIC} is false, and drop that column and {SEED_ROW}."
        )


def check_width(columns: int) -> None:
    """Refuse a table past the stated limit."""
    if columns > MOST_COLUMNS:
        raise ValueError(
            f"The table has {columns:,} columns, and the command takes at most {MOST_COLUMNS:,}. "
            "Use upwell from Python, with an array or a sparse matrix."
        )


def batch_bytes(columns: int) -> int:
    """The size of a batch. Each costs some calls per column, so wide tables get larger ones."""
    return min(max(BATCH_BYTES, columns * BATCH_BYTES // 512), 4 * BATCH_BYTES)


def regroup(batches: Iterable[pa.Table], size: int) -> Iterator[pa.Table]:
    """Join batches until each has about `size` bytes."""
    held: list[pa.Table] = []
    for batch in batches:
        held.append(batch)
        if sum(table.get_total_buffer_size() for table in held) >= size:
            joined, held = pa.concat_tables(held), []
            yield joined
    if held:
        yield pa.concat_tables(held)


def check_unpacked_size(path: Path) -> None:
    """Refuse an archive that is read whole and is past the stated limit."""
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > MOST_UNPACKED_BYTES:
        raise ValueError(
            f"The file unpacks to {size / 2**30:.1f} GB, and the limit for a workbook or npz is "
            f"{MOST_UNPACKED_BYTES / 2**30:.0f} GB. Save it as Parquet or CSV, which are streamed."
        )


def find_name(wanted: str, names: Sequence[str], what: str = "column") -> str:
    """The one of `names` that the user means by `wanted`."""
    if wanted in names:
        return wanted
    alike = [name for name in names if loosely(name) == loosely(wanted)]
    if len(alike) == 1:
        return alike[0]
    close = difflib.get_close_matches(wanted, names, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"There are: {listed(names, 20)}."
    raise ValueError(f"There is no {what} {wanted!r}. {hint}")
