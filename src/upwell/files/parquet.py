"""Parquet files, read and written a batch at a time."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from upwell.files.reading import Reading
from upwell.files.source import Source, batch_bytes, check_width, regroup

_MOST_BATCH_ROWS = 65_536
_ROW_GROUP_BYTES = 32 * 2**20


def read_parquet(path: Path, reading: Reading, target: str | None) -> Source:
    """Open a Parquet file."""
    with pq.ParquetFile(path) as file:
        schema, rows = file.schema_arrow, file.metadata.num_rows
    check_width(len(schema))
    # Parquet stores these alike, and Arrow cannot pick rows from a view.
    fields = [f.with_type(pa.large_string()) if f.type == pa.string_view() else f for f in schema]
    schema = pa.schema(fields, schema.metadata)
    if len(set(schema.names)) < len(schema):
        twice = next(name for name in schema.names if schema.names.count(name) > 1)
        raise ValueError(f"Two columns are named {twice!r}. Rename one.")

    def batches() -> Iterator[pa.Table]:
        # With these settings a row group is read a page at a time, however large it is.
        with pq.ParquetFile(path, pre_buffer=False, buffer_size=2**16) as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            stored = sum(group.total_byte_size for group in groups) // max(rows, 1)
            count = 2 * batch_bytes(len(schema)) // max(stored, 8 * len(schema)) + 1
            # Repeated text is stored once, so the stored size may say too little.
            for batch in file.iter_batches(min(count, _MOST_BATCH_ROWS)):
                table = pa.Table.from_batches([batch])
                yield table if table.schema == schema else table.cast(schema)

    index = (schema.pandas_metadata or {}).get("index_columns", [])
    carried = [name for name in index if name in schema.names]
    return Source("parquet", schema, batches, carried=carried, rows=rows)


def write_parquet(path: Path, batches: Iterable[pa.Table], source: Source) -> None:
    """Write batches that share a schema."""
    batches = iter(batches)
    first = next(batches)
    # Trying a dictionary on floats takes most of the time of writing, and rarely pays.
    repeating = [field.name for field in first.schema if not pa.types.is_floating(field.type)]
    with pq.ParquetWriter(path, first.schema, use_dictionary=repeating) as writer:
        for group in regroup(chain([first], batches), _ROW_GROUP_BYTES):
            writer.write_table(group)
