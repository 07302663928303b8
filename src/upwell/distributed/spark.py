"""Fit on a Spark DataFrame, and extend it lazily."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from upwell.distributed.spark_columns import Columns, numbered
from upwell.distributed.spark_summary import Partitions, RowsMovedError, summarise
from upwell.files.source import BATCH_BYTES, SEED_ROW, SYNTHETIC, refuse_resampled
from upwell.runtime.threads import one_thread
from upwell.synthesis.summary import Summary
from upwell.synthesis.synthesiser import Chunk, Synthesiser

_CHECKPOINT_DIR = "spark.checkpoint.dir"


@dataclass(frozen=True)
class SparkTable:
    """A DataFrame that has been summarised."""

    df: DataFrame
    columns: Columns
    partitions: Partitions
    summary: Summary
    provenance: bool

    @classmethod
    def read(cls, df: DataFrame, target: str, seed: int, provenance: bool) -> "SparkTable":
        if not isinstance(df, DataFrame):
            raise ValueError(
                f"resample_spark takes a Spark DataFrame, not {type(df).__name__}. "
                "For other tables, call a sampler's fit_resample."
            )
        if df.isStreaming:
            raise ValueError("A streaming DataFrame has no class counts. Give a batch one.")
        refuse_resampled(df.columns)
        columns = Columns.of(df, target)

        def read(source: DataFrame) -> tuple[Partitions, Summary]:
            partitions = Partitions.measure(source)
            return partitions, summarise(columns.to_plain(source), columns, partitions, seed)

        if provenance:
            # The positions in the output must be those that the fit saw.
            df = _checkpointed(df)
        try:
            return cls(df, columns, *read(df), provenance)
        except RowsMovedError:
            # After a sort or a join, Spark may cut the partitions anew for each query.
            return cls(df, columns, *read(_checkpointed(df)), provenance)

    def extend(self, synthesiser: Synthesiser) -> DataFrame:
        """The real rows, which never pass through Python, and then the new ones."""
        real, new, names = numbered(self.df), self._new_rows(synthesiser), self.columns.names
        if not self.provenance:
            return real.union(new.drop("position")).toDF(*names)
        real, columns = self.partitions.with_positions(real), real.columns
        real = real.select(*columns, F.lit(False), "position")
        new = new.select(*columns, F.lit(True), "position")
        return real.union(new).toDF(*names, SYNTHETIC, SEED_ROW)

    def _new_rows(self, synthesiser: Synthesiser) -> DataFrame:
        """In partitions about as long as the longest real one."""
        longest = max(self.partitions.lengths)
        chunks = synthesiser.chunks(min(longest, int(BATCH_BYTES // synthesiser.row_bytes)))
        tasks = min(len(chunks), -(-sum(synthesiser.to_add.values()) // longest))
        empty = (
            self.columns.to_plain(self.df).limit(0).withColumn("position", F.lit(0).cast("long"))
        )
        # Spark broadcasts a large function, and this one holds the synthesiser.
        generate = partial(_generate, synthesiser, chunks, self.columns, empty.toArrow().schema)
        numbers = self.df.sparkSession.range(len(chunks), numPartitions=max(tasks, 1))
        return self.columns.from_plain(numbers.mapInArrow(generate, empty.schema))


def _checkpointed(df: DataFrame) -> DataFrame:
    """A copy whose rows stay where they are. Spark frees a local one when nothing refers to it."""
    context = getattr(df.sparkSession, "sparkContext", None)  # Spark Connect has none
    if context.getCheckpointDir() if context else df.sparkSession.conf.get(_CHECKPOINT_DIR, None):
        return df.checkpoint()
    return df.localCheckpoint(storageLevel=StorageLevel.DISK_ONLY)


def _generate(
    synthesiser: Synthesiser,
    chunks: list[Chunk],
    columns: Columns,
    schema: pa.Schema,
    numbers: Iterable[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    for batch in numbers:
        for number in batch[0].to_pylist():
            with one_thread():
                X, parents = synthesiser.generate(chunks[number])
            arrays = [*columns.new_rows(X, chunks[number].label, schema), pa.array(parents)]
            yield pa.record_batch(arrays, schema.names)
