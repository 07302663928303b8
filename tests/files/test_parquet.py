"""Parquet files and folders."""

import datetime as dt
import json
import uuid
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from upwell import load_dataset

from .helpers import ROWS, frame, resample, stored, table


def test_a_partitioned_folder_is_one_table():
    real = frame(code=["007", "a/b", None, "12"] * 25, year=[2023, 2024] * 50)
    real.to_parquet("in", partition_cols=["y", "code", "year"])
    for name in ("_SUCCESS", "y=0/.part-0.parquet.crc"):
        Path("in", name).write_text("x")
    resample("in", "out.parquet")
    out = pd.read_parquet("out.parquet")
    assert out["y"].value_counts().tolist() == [88, 88]
    out, real = (rows[:ROWS].sort_values("a", ignore_index=True) for rows in (out, real))
    pd.testing.assert_frame_equal(out, real)


def test_parts_keep_their_order_and_may_differ_in_type():
    Path("in").mkdir()
    for i in range(12):
        pq.write_table(
            pa.table({"n": [i], "note": [f"n{i}" if i else None]}), f"in/part.{i}.parquet"
        )
    assert stored("in")[0].to_pydict() == {
        "n": list(range(12)),
        "note": [None, *(f"n{i}" for i in range(1, 12))],
    }
    Path("in/_delta_log").mkdir()
    with pytest.raises(ValueError, match="Delta Lake"):
        stored("in")


@pytest.mark.parametrize(
    "times",
    [
        pa.array([dt.datetime(9999, 12, 31), dt.datetime(1, 1, 1), None]),
        pa.array([1_700_000_000_123_456_789, 1, None], pa.timestamp("ns")),
    ],
)
def test_int96_keeps_far_years_and_nanoseconds(times):
    old = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    pq.write_table(pa.table({"t": times}), "in.parquet", **old)
    assert stored("in.parquet")[0]["t"].chunk(0).equals(times)


@pytest.mark.parametrize("name", ["id", None, "a"])
def test_an_evenly_spaced_index_is_kept(name):
    real = frame().set_axis(pd.RangeIndex(1001, 1001 + 2 * ROWS, 2, name=name))
    real.to_parquet("in.parquet")
    resample("in.parquet", "out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet")[:ROWS], real)


@pytest.mark.parametrize(
    "column",
    [
        pa.array([b"a", b"\xff"] * 50, pa.binary_view()),
        pa.array([["a"], ["b"]] * 50, pa.list_(pa.string_view())),
        pa.array([{"k": "a"}, None] * 50, pa.struct({"k": pa.string_view()})),
        pa.array([[("k", "a")], []] * 50, pa.map_(pa.string_view(), pa.string_view())),
        pa.array([uuid.UUID(int=i).bytes for i in range(ROWS)], pa.uuid()),
        pa.array(pd.period_range("2020-01", periods=ROWS, freq="M").array),
        pa.array(pd.interval_range(0, ROWS).array),
    ],
    ids=lambda column: str(column.type)[:25],
)
def test_parquet_keeps_any_type(column):
    pq.write_table(table(c=column), "in.parquet")
    resample("in.parquet", "out.parquet")
    assert pq.read_table("out.parquet")["c"][:ROWS].to_pylist() == column.to_pylist()


def test_row_groups_with_their_own_categories():
    groups = [frame(c=pd.Categorical([f"{g}-{i % 50}" for i in range(ROWS)])) for g in range(4)]
    with pq.ParquetWriter("in.parquet", pa.table(groups[0]).schema) as writer:
        for group in groups:
            writer.write_table(pa.table(group))
    resample("in.parquet", "out.parquet")
    assert list(pd.read_parquet("out.parquet")["c"][:400]) == list(pd.concat(groups)["c"])


def test_columns_that_allow_no_nulls_stay_so():
    schema = pa.schema([pa.field("x", pa.float64(), False), pa.field("y", pa.bool_(), False)])
    cells = [[i * 37 % 101 / 2 for i in range(30)], [i % 6 == 0 for i in range(30)]]
    pq.write_table(pa.table(cells, schema=schema), "in.parquet")
    resample("in.parquet", "out.parquet")
    assert pq.read_schema("out.parquet").equals(schema)


def test_columns_that_spark_marks_as_nominal_are_categories():
    rows = table(town=[float(k % 44 * 2) for k in range(ROWS)])
    nominal = {"ml_attr": {"type": "nominal"}}
    fields = [{"name": name, "type": "double", "metadata": nominal} for name in ("town", "y")]
    record = {"org.apache.spark.sql.parquet.row.metadata": json.dumps({"fields": fields})}
    pq.write_table(rows.replace_schema_metadata(record), "in.parquet")
    assert load_dataset("in.parquet", "y").column_kinds == {"town": "category"}
    resample("in.parquet", "out.parquet", "--kind", "town=continuous", "--no-find-rules")
    assert (pd.read_parquet("out.parquet").town % 2).any()
