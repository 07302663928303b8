"""A table file, whatever its format, as batches of rows that can be read more than once."""

import difflib
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from upwell.tables.names import listed, loosely

if TYPE_CHECKING:
    from upwell.files.libsvm import SparseRows
    from upwell.files.npz import Block

BATCH_BYTES = 8 * 2**20
SYNTHETIC, SEED_ROW = "upwell_synthetic", "upwell_seed_row"
MOST_COLUMNS = 50_000


@dataclass(frozen=True)
class Source:
    """The rows of a file as it stores them. Any mark of new rows is the column `SYNTHETIC`."""

    format: str
    schema: pa.Schema
    batches: Callable[[], Iterable[pa.Table]]
    written: Sequence[str] = ()
    """The columns whose text may stand for numbers, dates or booleans."""
    headings: dict[str, str] = field(default_factory=dict)
    """The header cell of each column whose name differs from it, being trimmed or made unique."""
    days: dict[str, str] = field(default_factory=dict)
    """How the file says that a column writes its days, as for `strftime`."""
    carried: Sequence[str] = ()
    """Columns that are no features, such as a stored index."""
    nominal: Sequence[str] = ()
    """Columns whose numbers stand for categories, by the file's own word."""
    rows: int | None = None
    notes: Sequence[str] = ()
    """What the reader chose or left out, for the user to check."""
    details: Any = None
    """What the same format's writer needs to write a file like this one."""
    target: str | None = None
    labels: Sequence[str] = ()
    """The classes' column, or the columns of several labels, where the file states them."""
    array: "Block | SparseRows | None" = None
    """The features, if they are one array. Such a file is one batch."""

    @classmethod
    def of(cls, format: str, table: pa.Table, **fields: Any) -> "Source":
        """A file that is read whole."""
        return cls(format, table.schema, lambda: [table], rows=len(table), **fields)

    def __post_init__(self) -> None:
        check_width(len(self.schema))

    @property
    def has_header(self) -> bool:
        return len(self.headings) < len(self.schema) or any(self.headings.values())

    def heading(self, name: str) -> str:
        """What stands above a column in an output."""
        return self.headings.get(name, name) if self.has_header else name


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


def find_name(wanted: str, names: Sequence[str], what: str = "column") -> str:
    """The one of `names` that the user means by `wanted`."""
    alike = [wanted] if wanted in names else [n for n in names if loosely(n) == loosely(wanted)]
    if len(alike) == 1:
        return alike[0]
    close = difflib.get_close_matches(wanted, names, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"There are: {listed(names, 20)}."
    raise ValueError(f"There is no {what} {wanted!r}. {hint}")
