"""Parquet files and folders of them, read and written a batch at a time."""

import base64
import json
import re
from collections import Counter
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
from upwell.files.class_folders import walk
from upwell.files.reading import Reading
from upwell.files.source import SYNTHETIC, Source, batch_bytes, regroup
from upwell.tables.series import without_views

_MOST_BATCH_ROWS, _ROW_GROUP_BYTES = 65_536, 32 * 2**20
_TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.avro": "Iceberg"}
_SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"
_SPARK_TYPES = {"bool": "boolean", "int64": "long", "date32[day]": "date", "string": "string"}


class _Part:
    """One file of a data set."""

    def __init__(self, path: Path, alone: bool) -> None:
        self.path, self.int96_unit = path, "us"
        with self._open("us") as file:
            self.schema, self.rows = file.schema_arrow, file.metadata.num_rows
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            self.sizes = [group.total_byte_size for group in groups]
            int96 = [leaf.path for leaf in file.schema if leaf.physical_type == "INT96"]
        if twice := [name for name, count in Counter(self.schema.names).items() if count > 1]:
            raise ValueError(f"Two columns are named {twice[0]!r}. Rename one.")
        metadata, self.index = self.schema.metadata or {}, None
        if int96 and _SPARK_SCHEMA not in metadata:
            self._choose_int96_unit(int96)
        self.record = SYNTHETIC not in self.schema.names and metadata.get(marks.KEY.encode())
        # pandas stores an evenly spaced index as its start and step, which new rows would void.
        for index in (pandas := self.schema.pandas_metadata or {}).get("index_columns", []):
            values = isinstance(index, dict) and range(index["start"], index["stop"], index["step"])
            default = values and index["name"] is None and (values == range(self.rows) or not alone)
            if values and len(values) == self.rows and not default:
                self.index, name = values, index["name"]
                column = "__index_level_0__" if name in (None, *self.schema.names) else str(name)
                types = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
                pandas["columns"].append({"name": name, "field_name": column, **types})
                metadata[b"pandas"] = json.dumps(pandas | {"index_columns": [column]})
                self.schema = pa.schema([*self.schema, (column, pa.int64())], metadata)

    def _open(self, int96_unit: str) -> pq.ParquetFile:
        # With these settings a row group is read a page at a time, however large it is.
        return pq.ParquetFile(
            self.path, pre_buffer=False, buffer_size=2**16, coerce_int96_timestamp_unit=int96_unit
        )

    def _choose_int96_unit(self, columns: list[str]) -> None:
        """Nanoseconds wrap around outside the years 1677 to 2262, so use them only if needed."""
        with self._open("us") as coarse, self._open("ns") as fine:
            pairs, fits = (file.iter_batches(columns=columns) for file in (coarse, fine)), True
            for micro, nano in zip(*pairs, strict=True):
                wrapped = micro.cast(nano.schema, safe=False)
                fits &= wrapped.cast(micro.schema, safe=False).equals(micro)
                if not wrapped.equals(nano):
                    self.int96_unit, self.schema = "ns", fine.schema_arrow
        if self.int96_unit == "ns" and not fits:
            raise ValueError(
                f"The times in {self.path.name} have both nanoseconds and years outside 1677 to "
                "2262, which no column can hold. Round them to microseconds."
            )

    def batches(self) -> Iterator[pa.Table]:
        width, index = len(self.schema), self.index or range(0)
        # Repeated text is stored once, so the stored size may say too little.
        count = 2 * batch_bytes(width) // max(sum(self.sizes) // max(self.rows, 1), 8 * width) + 1
        with self._open(self.int96_unit) as file:
            for batch in file.iter_batches(min(count, _MOST_BATCH_ROWS)):
                table, here, index = pa.table(batch), index[: len(batch)], index[len(batch) :]
                cells = np.arange(here.start, here.stop, here.step)
                yield table.append_column(self.schema[-1], [cells]) if here else table


def _files_in(folder: Path) -> list[Path]:
    """The files that Spark would read, with part 2 before part 10."""
    for system in (system for log, system in _TABLE_LOGS.items() if any(folder.glob(log))):
        raise ValueError(f"A table of {system} may hold deleted rows. Export it as plain Parquet.")
    hidden = re.compile(r"(^|/)_[^=/]*(/|$)|\.(md|txt|json)$").search
    files = [path for path in walk(folder) if not hidden(path.relative_to(folder).as_posix())]
    if not files:
        raise ValueError(f"The folder {folder} holds no Parquet files.")
    return files


def _partitions(files: list[Path], folder: Path) -> dict[str, pa.Array]:
    """The columns in folder names such as year=2024, with a cell for each file."""
    paths = (file.relative_to(folder).as_posix() for file in files)
    pairs = [dict(re.findall("([^/=]+)=(?!__HIVE_DEFAULT_PARTITION__)([^/]*)/", p)) for p in paths]
    columns = {}
    for key in dict.fromkeys(chain.from_iterable(pairs)):
        texts = pa.array([unquote(each[key]) if key in each else None for each in pairs])
        for dtype in (pa.string(), pa.int64(), pa.bool_(), pa.date32()):
            with suppress(pa.ArrowInvalid):  # Arrow's own guess would turn the code 007 into 7.
                if texts.cast(dtype).cast(pa.string()).equals(texts):
                    columns[unquote(key)] = texts.cast(dtype)
    return columns


def _common_schema(parts: list[_Part], added: dict[str, pa.Array]) -> pa.Schema:
    schemas = [pa.schema(map(without_views, part.schema), part.schema.metadata) for part in parts]
    try:
        schema = pa.unify_schemas(schemas, promote_options="permissive")
    except (pa.ArrowTypeError, pa.ArrowInvalid) as error:
        raise ValueError(f"The files of the folder are not one table: {error}") from error
    fields = [*schema, *(pa.field(n, added[n].type) for n in added if n not in schema.names)]
    for i, field in enumerate(fields):
        # Each row group has its own categories, which together may outgrow the codes' type.
        if pa.types.is_dictionary(kind := field.type) and sum(len(p.sizes) for p in parts) > 1:
            fields[i] = field.with_type(pa.dictionary(pa.int32(), kind.value_type, kind.ordered))
    if len({frozenset(each.names) for each in schemas}) > 1:
        fields = [field.with_nullable(True) for field in fields]
    metadata = {k: v for k, v in (schema.metadata or {}).items() if k != marks.KEY.encode()}
    return pa.schema(fields, metadata)


def read_parquet(path: Path, reading: Reading, target: str | None) -> Source:
    """Open a Parquet file, or a folder of them as Spark, Dask and pandas write one."""
    pa.array(pd.array([], "period[D]"))  # Makes Arrow know the periods and intervals of pandas.
    files = _files_in(path) if path.is_dir() else [path]
    parts, added = [_Part(file, alone=len(files) == 1) for file in files], _partitions(files, path)
    if any(part.record for part in parts) and not reading.all_real:
        added[SYNTHETIC] = pa.repeat(False, len(files))
    schema = _common_schema(parts, added)

    def tables() -> Iterator[pa.Table]:
        for i, part in enumerate(parts):
            record = SYNTHETIC in added and part.record
            for table in marks.marked(record, part.batches()) if record else part.batches():
                for name in set(schema.names) - set(table.column_names):
                    cell = added[name][i] if name in added else None
                    table = table.append_column(name, pa.repeat(cell, len(table)))
                table = table if table.schema == schema else table.select(schema.names).cast(schema)
                yield table.replace_schema_metadata(schema.metadata)

    index = (schema.pandas_metadata or {}).get("index_columns", [])
    return Source(
        "parquet",
        schema,
        lambda: regroup(tables(), batch_bytes(len(schema))),
        carried=[name for name in index if name in schema.names],
        nominal=[name for name in _spark_nominal(schema) if name in schema.names],
        rows=sum(part.rows for part in parts),
        notes=[f"{len(files):,} Parquet files"] * (len(files) > 1),
    )


def _spark_nominal(schema: pa.Schema) -> list[str]:
    """The columns that StringIndexer and the like have marked as categories."""
    fields = json.loads((schema.metadata or {}).get(_SPARK_SCHEMA, "{}")).get("fields", [])
    stated = {field["name"]: field.get("metadata", {}).get("ml_attr", {}) for field in fields}
    return [name for name, attribute in stated.items() if attribute.get("type") == "nominal"]


def _with_spark_columns(schema: pa.Schema) -> pa.Schema:
    """Spark reads only the columns in its own record, which lacks partitions and provenance."""
    metadata = dict(schema.metadata or {})
    if record := metadata.pop(_SPARK_SCHEMA, None):
        known = {field["name"]: field for field in json.loads(record)["fields"]}
        plain = ({"name": f.name, "type": _SPARK_TYPES.get(str(f.type))} for f in schema)
        fields = [known.get(f["name"], f | {"nullable": True, "metadata": {}}) for f in plain]
        if all(field["type"] for field in fields):
            metadata[_SPARK_SCHEMA] = json.dumps({"type": "struct", "fields": fields})
    return schema.with_metadata(metadata)


def write_parquet(path: Path, batches: Iterable[pa.Table], source: Source, real_rows: int) -> None:
    """Write batches that share a schema."""
    first = next(batches := (marker := marks.Marker(real_rows)).watch(batches))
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
