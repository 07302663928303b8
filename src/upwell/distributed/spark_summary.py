"""The summary of a Spark DataFrame, merged in a tree on the executors."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from itertools import accumulate, chain
from typing import cast

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from upwell.distributed.batches import Batch, Merged, summarise_batches
from upwell.distributed.spark_columns import Columns
from upwell.synthesis.summary import Summary

_SUMMARIES_PER_MERGE = 8
# Spark's row ids hold the partition's number above these bits, and the row's within them.
_ROW_BITS = 33
_PACKED = "packed binary"


class RowsMovedError(ValueError):
    """Two reads of a DataFrame gave partitions of different lengths."""


@dataclass(frozen=True)
class Partitions:
    """The lengths of a DataFrame's partitions, which give each row its position."""

    lengths: list[int]

    @classmethod
    def measure(cls, df: DataFrame) -> "Partitions":
        partition = F.shiftright(F.monotonically_increasing_id(), _ROW_BITS)
        tally = df.select(partition.alias("number")).groupBy("number").count()
        found = {row["number"]: row["count"] for row in tally.collect()}
        if not found:
            raise ValueError("The DataFrame is empty: it has 0 rows.")
        return cls([found.get(number, 0) for number in range(max(found) + 1)])

    def with_positions(self, df: DataFrame) -> DataFrame:
        """`df` with each row's position as a last column, or -1 if it has no place in these."""
        # A projection of its own, since each mention of the id would advance it.
        marked = df.withColumn("position", F.monotonically_increasing_id())
        number = (F.shiftright("position", _ROW_BITS) + 1).cast("int")
        within = F.col("position").bitwiseAND(2**_ROW_BITS - 1)
        edges = F.from_json(F.lit(str([0, *accumulate(self.lengths)])), "array<bigint>")
        position = F.try_element_at(edges, number) + within
        fits = position < F.try_element_at(edges, number + 1)
        return marked.withColumn("position", F.when(fits, position).otherwise(-1))


def merged(
    df: DataFrame, columns: Columns, partitions: Partitions, summarise: Callable[[Batch], Merged]
) -> Merged:
    """Only the last merge's result comes to the driver."""
    read = partial(_packed, partial(_summarise_partition, columns, summarise))
    level = partitions.with_positions(columns.to_plain(df)).mapInArrow(read, _PACKED)
    width = len(partitions.lengths)
    while True:
        width = -(-width // _SUMMARIES_PER_MERGE)
        level = level.repartition(width).mapInArrow(partial(_packed, _merge_partition), _PACKED)
        if width == 1:
            break
    results = [_unpacked(packed) for (packed,) in level.collect()]
    if not results or sum(results[0].counts.values()) != sum(partitions.lengths):
        raise RowsMovedError
    return cast(Merged, results[0])


def _summarise_partition(
    columns: Columns, summarise: Callable[[Batch], Summary], batches: Iterator[pa.RecordBatch]
) -> Summary:
    def summary(rows: pa.Table, start: int) -> Summary:
        if start < 0 or rows["position"][-1].as_py() != start + len(rows) - 1:
            raise RowsMovedError
        per_row = {name: rows[j] for name, j in columns.aside.items()}
        return summarise(Batch(columns.features(rows, start), per_row.pop("y"), per_row, start))

    first = next(batches)
    tables = map(pa.table, chain([first], batches))
    return summarise_batches(tables, summary, first["position"][0].as_py())


def _merge_partition(batches: Iterator[pa.RecordBatch]) -> Summary:
    cells = (cell.as_buffer() for batch in batches for cell in batch[0])
    return reduce(lambda left, right: left.merge(right), map(_unpacked, cells))


def _packed(
    work: Callable[[Iterator[pa.RecordBatch]], Summary], batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """The summary of a partition that has rows. A refusal is a value, or Spark would bury it."""
    filled = filter(len, batches)
    if (first := next(filled, None)) is None:
        return
    result: Summary | ValueError
    try:
        result = work(chain([first], filled))
    except ValueError as refusal:
        result = refusal
    yield pa.record_batch({"packed": [pickle.dumps(result, pickle.HIGHEST_PROTOCOL)]})


def _unpacked(packed: bytes) -> Summary:
    result = pickle.loads(packed)
    if isinstance(result, ValueError):
        raise result
    return result
