"""A Spark DataFrame's columns as the Arrow table that the core reads, and back."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.ml.functions import array_to_vector, vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructField, TimestampType

from upwell.files.source import find_name
from upwell.runtime.types import Floats
from upwell.tables.kinds import CATEGORY, Kinds

MOST_VECTOR_ENTRIES = 10_000
_TIME_ZONE = "spark.sql.session.timeZone"


@dataclass(frozen=True)
class Columns:
    """Spark knows the columns only by number, so that no user's name is ever parsed."""

    names: list[str]
    aside: dict[str, int]
    """The position of the column that each argument names, such as "y". These are no features."""
    vector_sizes: dict[int, int]
    """A Spark ML vector is read as one column for each entry."""
    time_zone: str
    """The session's, on whose clock whole days stay whole."""
    nominal: list[str]
    """The features whose metadata says that their numbers stand for categories."""

    @classmethod
    def of(cls, df: DataFrame, named: Mapping[str, str]) -> "Columns":
        if df.isStreaming:
            raise ValueError("A streaming DataFrame is not taken. Give a batch one.")
        names = df.columns
        if len(set(names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise ValueError(f"The DataFrame has two columns named {twice!r}. Rename or drop one.")
        aside = {key: names.index(find_name(name, names)) for key, name in named.items()}
        features = {j: field for j, field in enumerate(df.schema) if j not in aside.values()}
        if not features:
            raise ValueError(f"The DataFrame has no column beside the target {named['y']!r}.")
        vectors = [j for j, field in enumerate(df.schema) if isinstance(field.dataType, VectorUDT)]
        if wrong := [names[j] for j in vectors if j not in features]:
            raise ValueError(f"The column {wrong[0]!r} holds vectors. Give one value per row.")
        nominal = [name for field in features.values() for name in _nominal(field)]
        return cls(names, aside, {j: _vector_size(df, j) for j in vectors}, _time_zone(df), nominal)

    def kinds(self, given: Kinds | None) -> Kinds | None:
        """The user's column kinds, and those that the schema states."""
        if not isinstance(given or {}, Mapping):
            return given
        return {**dict.fromkeys(self.nominal, CATEGORY), **(given or {})} or None

    def to_plain(self, df: DataFrame) -> DataFrame:
        """The frame with numbered columns, and arrays in place of vectors."""
        plain = numbered(df)
        for j in self.vector_sizes:
            vector = plain[j]
            plain = plain.withColumn(f"c{j}", F.when(vector.isNotNull(), vector_to_array(vector)))
        return plain

    def from_plain(self, plain: DataFrame) -> DataFrame:
        """Vectors again. The columns stay numbered."""
        for j in self.vector_sizes:
            plain = plain.withColumn(f"c{j}", array_to_vector(plain[j]))
        return plain

    def features(self, rows: pa.Table, first_row: int) -> pa.Table:
        columns: list[pa.ChunkedArray | Floats] = []
        names: list[str] = []
        for j, name in enumerate(self.names):
            if j in self.vector_sizes:
                columns += list(_entries(rows[j], name, self.vector_sizes[j], first_row))
                names += [f"{name}[{k}]" for k in range(self.vector_sizes[j])]
            elif j not in self.aside.values():
                zoned = getattr(rows[j].type, "tz", None)
                columns.append(
                    rows[j].cast(pa.timestamp("us", self.time_zone)) if zoned else rows[j]
                )
                names.append(name)
        return pa.table(columns, names)

    def new_rows(self, X: pa.Table, label: Hashable, schema: pa.Schema) -> list[pa.Array]:
        """Generated features and their label, as the columns of the plain frame."""
        features = (column.combine_chunks() for column in X.columns)
        columns = []
        for j in range(len(self.names)):
            if j == self.aside["y"]:
                columns.append(pa.repeat(pa.scalar(label, schema[j].type), len(X)))
            elif size := self.vector_sizes.get(j):
                cells = np.column_stack([next(features) for _ in range(size)]).ravel()
                columns.append(pa.FixedSizeListArray.from_arrays(cells, size).cast(schema[j].type))
            else:
                columns.append(next(features))
        return columns


def numbered(df: DataFrame) -> DataFrame:
    return df.toDF(*(f"c{j}" for j in range(len(df.columns))))


def _nominal(field: StructField) -> list[str]:
    """The column, or the entries of its vectors, as marked by StringIndexer and the like."""
    attribute = field.metadata.get("ml_attr", {})
    if isinstance(field.dataType, VectorUDT):
        entries = attribute.get("attrs", {}).get("nominal", [])
        return [f"{field.name}[{entry['idx']}]" for entry in entries]
    return [field.name] if attribute.get("type") == "nominal" else []


def _time_zone(df: DataFrame) -> str:
    """Arrow's name for it, such as "+08:00" for Java's "GMT+8"."""
    zone = str(df.sparkSession.conf.get(_TIME_ZONE))
    if offset := re.fullmatch(r"(?:GMT|UTC)?([+-])(\d\d?):?(\d\d)?", zone):
        return f"{offset[1]}{offset[2]:0>2}:{offset[3] or '00'}"
    if any(isinstance(field.dataType, TimestampType) for field in df.schema):
        try:
            pc.local_timestamp(pa.array([0], pa.timestamp("us", zone)))
        except pa.ArrowInvalid:
            raise ValueError(
                f"Arrow does not know the session's time zone {zone!r}. Set {_TIME_ZONE} to a "
                "region such as 'America/Los_Angeles', or to an offset such as '-08:00'."
            ) from None
    return zone


def _vector_size(df: DataFrame, position: int) -> int:
    name = df.columns[position]
    first = numbered(df).select(f"c{position}").dropna().first()
    size = 1 if first is None else first[0].size
    if not 0 < size <= MOST_VECTOR_ENTRIES:
        raise ValueError(
            f"The vectors in column {name!r} have {size:,} entries, and the limit is 1 to "
            f"{MOST_VECTOR_ENTRIES:,}. Resample before the step that makes them."
        )
    return size


def _entries(vectors: pa.ChunkedArray, name: str, size: int, first_row: int) -> Floats:
    wrong = pc.not_equal(pc.list_value_length(vectors).fill_null(0), size)
    if (row := pc.index(wrong, True).as_py()) >= 0:
        raise ValueError(
            f"The vector in column {name!r}, row {first_row + row} (counting from 0), is missing "
            f"or does not have {size} entries as the first one has."
        )
    return np.ascontiguousarray(pc.list_flatten(vectors).to_numpy().reshape(-1, size).T)
