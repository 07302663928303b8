"""The summary of a table that arrives as Arrow batches, from a file or a Spark partition."""

from collections.abc import Callable, Iterable

import pyarrow as pa

from upwell.files.source import regroup
from upwell.synthesis.summary import Summary

# A merge copies the whole sample, so it should bring in about as many bytes as that holds.
_BYTES_PER_MERGE = 32 * 2**20


def summarise_batches(
    batches: Iterable[pa.Table],
    split: Callable[[pa.Table, int], tuple[object, object]],
    seed: int,
    start: int = 0,
) -> Summary:
    """Summarise consecutive batches, the first of which begins at row `start` of the table.

    `split(rows, position_of_first)` gives the X and y of some rows.
    """
    summary = None
    for rows in regroup(filter(len, batches), _BYTES_PER_MERGE):
        part = Summary.of(*split(rows, start), seed=seed, start=start)
        summary = part if summary is None else summary.merge(part)
        start += len(rows)
    if summary is None:
        raise ValueError("The table is empty: it has 0 rows.")
    return summary
