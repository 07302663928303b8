"""Parquet files and folders of them, read and written a batch at a time."""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from upwell.files import marks
from upwell.files.reading import Reading
from upwell.files.source import Source, batch_bytes, check_width, regroup
from upwell.tables.series import without_views

_MOST_BATCH_ROWS = 65_536
_ROW_GROUP_BYTES = 32 * 2**20
_SUFFIXES = (".parquet", ".parq", ".pq")
_TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.avro": "Iceberg"}
_SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"
_SPARK_TYPES = {"bool": "boolean", "int64": "long", "date32[day]": "date", "string": "string"}
_RANGE_INDEX = "__index_level_0__"


class _Part:
    """One file of a data set."""

    def __init__(self, path: Path, alone: bool) -> None:
        self.path, self.int96_unit = path, "us"
        with self._open(self.int96_unit) as file:
            self.schema, self.rows = file.schema_arrow, file.metadata.num_rows
            groups = [file.metadata.row_group(i) for i in range(file.num_row_groups)]
            self.groups, self.bytes = len(groups), sum(each.total_byte_size for each in groups)
            int96 = [leaf.path for leaf in file.schema if leaf.physical_type == "INT96"]
        if len(set(names := self.schema.names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise ValueError(f"Two columns are named {twice!r}. Rename one.")
        self.metadata = self.schema.metadata or {}
        if int96 and _SPARK_SCHEMA not in self.metadata:
            self._choose_int96_unit(int96)
        # pandas stores an evenly spaced index as its start and step, which new rows would void.
        self.index = None
        for index in (self.schema.pandas_metadata or {}).get("index_columns", []):
            if isinstance(index, dict):
                values = range(index["start"], index["stop"], index["step"])
                telling = index["name"] is not None or (alone and values != range(self.rows))
                if telling and len(values) == self.rows:
                    name = index["name"]
                    column = _RANGE_INDEX if name is None or str(name) in names else str(name)
                    self.index = (name, column, values)
                    self.schema = self.schema.append(pa.field(column, pa.int64()))

    def _open(self, int96_unit: str) -> pq.ParquetFile:
        # With these settings a row group is read a page at a time, however large it is.
        return pq.ParquetFile(
            self.path, pre_buffer=False, buffer_size=2**16, coerce_int96_timestamp_unit=int96_unit
        )

    def _choose_int96_unit(self, columns: list[str]) -> None:
        """Nanoseconds wrap around outside the years 1677 to 2262, so use them only if needed."""
        with self._open("us") as coarse, self._open("ns") as fine:
            pairs = (file.iter_batches(columns=columns) for file in (coarse, fine))
            fits, needed = True, False
            for micro, nano in zip(*pairs, strict=True):
                wrapped = micro.cast(nano.schema, safe=False)
                needed |= not wrapped.equals(nano)
                fits &= wrapped.cast(micro.schema, safe=False).equals(micro)
            if needed and not fits:
                raise ValueError(
                    f"The times in {self.path.name} have both nanoseconds and years outside 1677 "
                    "to 2262, which no column can hold. Round them to microseconds."
                )
            if needed:
                self.int96_unit, self.schema = "ns", fine.schema_arrow

    def batches(self, columns: list[str] | None = None) -> Iterator[pa.Table]:
        width, index = len(self.schema), self.index[2] if self.index else range(0)
        # Repeated text is stored once, so the stored size may say too little.
        count = 2 * batch_bytes(width) // max(self.bytes // max(self.rows, 1), 8 * width) + 1
        with self._open(self.int96_unit) as file:
            for batch in file.iter_batches(min(count, _MOST_BATCH_ROWS), columns=columns):
                table, here, index = pa.table(batch), index[: len(batch)], index[len(batch) :]
                cells = np.arange(here.start, here.stop, here.step)
                yield table.append_column(self.index[1], [cells]) if self.index else table


def _files_in(folder: Path) -> tuple[list[Path], list[str]]:
    """The Parquet files, with part 2 before part 10, and a note on them."""
    for log, system in _TABLE_LOGS.items():
        if any(folder.glob(log)):
            raise ValueError(
                f"The folder is a table of {system}, whose files may hold deleted rows. "
                "Export it as plain Parquet."
            )

    def visible(path: Path) -> bool:
        hidden = (re.fullmatch(r"\..*|_[^=]*", name) for name in path.relative_to(folder).parts)
        return path.is_file() and not any(hidden)

    def is_parquet(path: Path) -> bool:
        with path.open("rb") as stream:
            return path.suffix.lower() in _SUFFIXES or stream.read(4) == b"PAR1"

    found = list(filter(visible, folder.rglob("*")))
    files = list(filter(is_parquet, found))
    if not files:
        raise ValueError(f"The folder {folder} holds no Parquet files.")
    files.sort(key=lambda path: re.sub(r"\d+", lambda number: number[0].zfill(20), str(path)))
    others = len(found) - len(files)
    left_out = f", and {others:,} of other kinds left out" if others else ""
    return files, [f"{len(files):,} Parquet file{'s' * (len(files) > 1)}{left_out}"]


def _partitions(files: list[Path], folder: Path) -> dict[str, pa.Array]:
    """The columns in folder names such as year=2024, with a cell for each file."""
    levels = [file.relative_to(folder).parts[:-1] for file in files]
    split = [[name.split("=", 1) for name in names if "=" in name] for names in levels]
    pairs = [{unquote(key): unquote(value) for key, value in each} for each in split]
    columns = {}
    for name in dict.fromkeys(chain.from_iterable(pairs)):
        cells = [each.get(name) for each in pairs]
        cells = [None if cell == "__HIVE_DEFAULT_PARTITION__" else cell for cell in cells]
        columns[name] = texts = pa.array(cells, pa.string())
        for dtype in (pa.int64(), pa.bool_(), pa.date32()):
            # Arrow's own guess would turn the code 007 into 7.
            with suppress(pa.ArrowInvalid):
                if texts.cast(dtype).cast(pa.string()).equals(texts):
                    columns[name] = texts.cast(dtype)
    return columns


def _with_room_for_levels(field: pa.Field, parts: list[_Part]) -> pa.Field:
    """Each row group has its own categories, which together may outgrow the codes' type."""
    dtype = field.type
    if not pa.types.is_dictionary(dtype) or dtype.bit_width >= 32:
        return field
    levels: set[object] = set()
    for part in parts:
        for table in part.batches([field.name]) if field.name in part.schema.names else ():
            levels.update(table[field.name].chunk(0).dictionary.to_pylist())
            if len(levels) >= 2 ** (dtype.bit_width - 1):
                return field.with_type(pa.dictionary(pa.int32(), dtype.value_type, dtype.ordered))
    return field


def _common_schema(parts: list[_Part]) -> pa.Schema:
    schemas = [pa.schema(map(without_views, part.schema), part.metadata) for part in parts]
    try:
        schema = pa.unify_schemas(schemas, promote_options="permissive")
    except (pa.ArrowTypeError, pa.ArrowInvalid) as error:
        raise ValueError(f"The files of the folder are not one table: {error}") from error
    fields, metadata = list(schema), dict(schema.metadata or {})
    if len(parts) > 1 or parts[0].groups > 1:
        fields = [_with_room_for_levels(field, parts) for field in fields]
    if len({frozenset(each.names) for each in schemas}) > 1:
        fields = [field.with_nullable(True) for field in fields]
    metadata.pop(marks.KEY.encode(), None)
    if pandas := schema.pandas_metadata:
        stored = [each for each in pandas["columns"] if each.get("field_name") in schema.names]
        if index := parts[0].index:
            types = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
            stored.append({"name": index[0], "field_name": index[1], **types})
            pandas["index_columns"] = [index[1]]
        metadata[b"pandas"] = json.dumps(pandas | {"columns": stored})
    return pa.schema(fields, metadata)


def read_parquet(path: Path, reading: Reading, target: str | None) -> Source:
    """Open a Parquet file, or a folder of them as Spark, Dask and pandas write one."""
    pa.array(pd.array([], "period[D]"))  # Makes Arrow know the periods and intervals of pandas.
    files, notes = _files_in(path) if path.is_dir() else ([path], [])
    parts = [_Part(file, alone=len(files) == 1) for file in files]
    schema = _common_schema(parts)
    partitions = _partitions(files, path) if path.is_dir() else {}
    for name, cells in partitions.items():
        if name not in schema.names:
            schema = schema.append(pa.field(name, cells.type))
    check_width(len(schema))

    def batches_of(i: int) -> Iterator[pa.Table]:
        for table in parts[i].batches():
            if table.schema != schema:
                columns = dict(zip(table.column_names, table.columns, strict=True))
                for name in set(schema.names) - set(columns):
                    cell = partitions[name][i] if name in partitions else None
                    columns[name] = pa.repeat(cell, len(table))
                table = pa.table(columns).select(schema.names).cast(schema)
            yield table.replace_schema_metadata(schema.metadata)

    def batches() -> Iterator[pa.Table]:
        tables = chain.from_iterable(map(batches_of, range(len(parts))))
        return regroup(tables, batch_bytes(len(schema))) if len(parts) > 1 else tables

    records = [part.metadata.get(marks.KEY.encode(), b"").decode() for part in parts]
    synthetic = [
        marks.synthetic_rows(record, batches_of(i)) if record else np.zeros(parts[i].rows, bool)
        for i, record in enumerate(records)
    ]
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    return Source(
        "parquet",
        schema,
        batches,
        carried=[name for name in index if name in schema.names],
        rows=sum(part.rows for part in parts),
        notes=notes,
        synthetic=np.concatenate(synthetic),
    )


def _with_spark_columns(schema: pa.Schema) -> pa.Schema:
    """Spark reads only the columns in its own record, which lacks partitions and provenance."""
    if _SPARK_SCHEMA not in (schema.metadata or {}):
        return schema
    spark = json.loads(schema.metadata[_SPARK_SCHEMA])
    known = {field["name"]: field for field in spark["fields"]}
    spark["fields"] = [
        known.get(f.name)
        or {"name": f.name, "type": _SPARK_TYPES.get(str(f.type)), "nullable": True, "metadata": {}}
        for f in schema
    ]
    metadata = schema.metadata | {_SPARK_SCHEMA: json.dumps(spark)}
    if not all(field["type"] for field in spark["fields"]):
        del metadata[_SPARK_SCHEMA]
    return schema.with_metadata(metadata)


def write_parquet(
    path: Path, batches: Iterable[pa.Table], source: Source, real_rows: int | None
) -> None:
    """Write batches that share a schema."""
    marker = marks.Marker(real_rows)
    batches = marker.watch(batches)
    first = next(batches)
    schema = _with_spark_columns(first.schema)
    # Trying a dictionary on floats takes most of the time of writing, and rarely pays.
    repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
    with pq.ParquetWriter(path, schema, use_dictionary=repeating) as writer:
        for group in regroup(chain([first], batches), _ROW_GROUP_BYTES):
            writer.write_table(group)
        if record := marker.record():
            # Arrow hands on only the metadata that is also in its own copy of the schema.
            marked = schema.with_metadata((schema.metadata or {}) | {marks.KEY: record})
            copy = base64.b64encode(marked.serialize())
            writer.add_key_value_metadata({marks.KEY: record, "ARROW:schema": copy})
