"""A table that is read a batch at a time, and the summary of one that arrives as Arrow batches."""

import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Protocol, TypeVar

import pyarrow as pa

from upwell.distributed.dask_parts import is_dask
from upwell.files.source import regroup
from upwell.runtime.types import TableLike
from upwell.synthesis.summary import Summary

# A merge copies the whole sample, so it should bring in about as many bytes as that holds.
_BYTES_PER_MERGE = 32 * 2**20

Merged = TypeVar("Merged", bound=Summary)


class Batch(NamedTuple):
    """Consecutive rows, the first of which is row `start` of their table."""

    X: TableLike
    y: Any
    per_row: Mapping[str, Any]
    start: int


class Scan(Protocol):
    """One pass over a table, wherever it is, which merges the summaries of its batches."""

    def __call__(self, summarise: Callable[[Batch], Merged], /) -> Merged: ...


def is_lazy(X: object) -> bool:
    """Whether `X` is on Dask or Spark. This imports neither."""
    return is_dask(X) or isinstance(X, getattr(sys.modules.get("pyspark.sql"), "DataFrame", ()))


def summarise_batches(
    batches: Iterable[pa.Table], summarise: Callable[[pa.Table, int], Merged], start: int = 0
) -> Merged:
    """Merge `summarise(rows, position_of_first)` of batches that follow on from row `start`."""
    summary: Any = None
    for rows in regroup(filter(len, batches), _BYTES_PER_MERGE):
        part = summarise(rows, start)
        summary = part if summary is None else summary.merge(part)
        start += len(rows)
    if summary is None:
        raise ValueError("The table is empty: it has 0 rows.")
    return summary
