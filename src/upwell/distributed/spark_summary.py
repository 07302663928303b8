"""The summary of a Spark DataFrame, merged in a tree on the executors."""

import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from itertools import accumulate

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from upwell.distributed.spark_columns import Columns
from upwell.files.source import regroup
from upwell.synthesis.summary import Summary

_SUMMARIES_PER_MERGE = 8
# A merge copies the whole sample, so it should bring in about as many bytes as that holds.
_BYTES_PER_MERGE = 32 * 2**20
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


def summarise(plain: DataFrame, columns: Columns, partitions: Partitions, seed: int) -> Summary:
    """Only the last merge's result comes to the driver."""
    read = partial(_summarise_partition, columns=columns, seed=seed)
    level = partitions.with_positions(plain).mapInArrow(read, _PACKED)
    width = len(partitions.lengths)
    while True:
        width = -(-width // _SUMMARIES_PER_MERGE)
        level = level.repartition(width).mapInArrow(_merge_partition, _PACKED)
        if width == 1:
            break
    results = [pickle.loads(packed) for (packed,) in level.collect()]
    if results and isinstance(results[0], Exception):
        raise results[0]
    if not results or sum(results[0].counts.values()) != sum(partitions.lengths):
        raise RowsMovedError
    return results[0]


def _summarise_partition(
    batches: Iterable[pa.RecordBatch], columns: Columns, seed: int
) -> Iterator[pa.RecordBatch]:
    def summaries() -> Iterator[Summary]:
        tables = (pa.Table.from_batches([batch]) for batch in batches if len(batch))
        for rows in regroup(tables, _BYTES_PER_MERGE):
            start, last = rows["position"][0].as_py(), rows["position"][-1].as_py()
            if start < 0 or last != start + len(rows) - 1:
                raise RowsMovedError
            X, y = columns.features(rows, start), rows[columns.target]
            yield Summary.of(X, y, seed=seed, start=start)

    return _merged(summaries())


def _merge_partition(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    def summaries() -> Iterator[Summary]:
        for batch in batches:
            for packed in batch[0]:
                result = pickle.loads(packed.as_buffer())
                if isinstance(result, Exception):
                    raise result
                yield result

    return _merged(summaries())


def _merged(summaries: Iterator[Summary]) -> Iterator[pa.RecordBatch]:
    """At most one packed summary. A refusal is sent as a value, or Spark would bury it."""
    result: Summary | ValueError
    try:
        first = next(summaries, None)
        if first is None:
            return
        result = reduce(Summary.merge, summaries, first)
    except ValueError as refusal:
        result = refusal
    yield pa.record_batch({"packed": [pickle.dumps(result, pickle.HIGHEST_PROTOCOL)]})
