"""Fit on a Spark DataFrame, and extend or score it lazily."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial

import pyarrow as pa
from pyspark import StorageLevel
from pyspark.ml.functions import vector_to_array
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from upwell.distributed.batches import Batch, Merged
from upwell.distributed.spark_columns import Columns, numbered
from upwell.distributed.spark_summary import Partitions, RowsMovedError, merged
from upwell.files.source import BATCH_BYTES, SEED_ROW, SYNTHETIC, refuse_resampled
from upwell.runtime.threads import one_thread
from upwell.synthesis.synthesiser import Chunk, Synthesiser

_CHECKPOINT_DIR = "spark.checkpoint.dir"


class SparkTable:
    """A DataFrame with its class in the column `y`, and other `per_row` values in columns too."""

    def __init__(
        self, df: DataFrame, y: str, per_row: Mapping[str, str], provenance: bool = False
    ) -> None:
        if not isinstance(df, DataFrame):
            raise ValueError(
                f"resample_spark takes a Spark DataFrame, not {type(df).__name__}. "
                "For other tables, call a sampler's fit_resample."
            )
        for argument, name in (named := {"y": y, **per_row}).items():
            if not isinstance(name, str):
                raise ValueError(f"On Spark, {argument} must be the name of a column.")
        refuse_resampled(df.columns)
        self.columns, self.provenance = Columns.of(df, named), provenance
        # The positions in the output must be those that the fit saw.
        self.df = self.source = _checkpointed(df) if provenance else df
        self.partitions = Partitions.measure(self.source)

    def scan(self, summarise: Callable[[Batch], Merged]) -> Merged:
        try:
            return merged(self.source, self.columns, self.partitions, summarise)
        except RowsMovedError:
            # After a sort or a join, Spark may cut the partitions anew for each query.
            self.source = _checkpointed(self.df)
            self.partitions = Partitions.measure(self.source)
            return merged(self.source, self.columns, self.partitions, summarise)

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


def scored(
    df: DataFrame,
    score: Callable[[pa.Table], pa.Table],
    used: set[str],
    prefix: Callable[[list[str], list[str]], str],
) -> DataFrame:
    """`df` with the columns that `score` makes of those `used`, under a `prefix` if they clash."""
    given, width = numbered(df), len(df.columns)
    needed = [j for j, n in enumerate(df.columns) if {n, f"{n}[0]"} & used]
    needed = needed or list(range(width))
    features = given.select(*(given[j] for j in needed)).toDF(*(df.columns[j] for j in needed))
    columns = Columns.of(features, {})
    # The model reads copies, so that the rows themselves come back as they were.
    copies = [
        (vector_to_array(given[j]) if k in columns.vector_sizes else given[j]).alias(f"copy{k}")
        for k, j in enumerate(needed)
    ]

    def add(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            rows = pa.table(batch).select(range(width, batch.num_columns))
            with one_thread():
                new = score(columns.features(rows, 0))
            arrays = [*batch.columns[:width], *(each.combine_chunks() for each in new.columns)]
            yield pa.record_batch(arrays, [*batch.schema.names[:width], *new.column_names])

    new = score(columns.features(given.select(*copies).limit(0).toArrow(), 0)).schema
    schema = StructType([*given.schema, *from_arrow_schema(new)])
    start = prefix(df.columns, new.names)
    names = [*df.columns, *(start + name for name in new.names)]
    return given.select("*", *copies).mapInArrow(add, schema).toDF(*names)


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
