"""Random tables go through every pair of formats, and the real cells come out equal."""

import csv
import datetime as dt
import itertools
import math
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from upwell.cli.app import run

FORMATS = ["csv", "tsv", "parquet", "xlsx", "npz"]
ROWS = 8
TEXT = st.text("ab é漢\t\n\r\x01\x00,;\"'<&_", max_size=4).map("k{}".format) | st.sampled_from(
    [" k ", "k\x00k", "_x0041_", "<r>k</r>"]
)
NANOSECONDS = st.integers(-(2**62), 2**62)
COLUMNS = {
    pa.float64(): st.floats(-1e30, 1e30) | st.sampled_from([0.1 + 0.2, math.nan, 5e-324]),
    pa.int64(): st.integers(-(2**63), 2**63 - 1),
    pa.uint64(): st.integers(0, 2**64 - 1),
    pa.int16(): st.integers(-999, 999),
    pa.decimal128(30, 10): st.decimals(-(10**15), 10**15, places=10),
    pa.bool_(): st.booleans(),
    pa.string(): TEXT,
    pa.date32(): st.dates(dt.date(1700, 1, 1), dt.date(2200, 1, 1)),
    pa.timestamp("us"): st.datetimes(dt.datetime(1800, 1, 1), dt.datetime(2200, 1, 1)),
    pa.timestamp("ns"): NANOSECONDS,
    pa.timestamp("ns", "Europe/Amsterdam"): NANOSECONDS,
    pa.time64("us"): st.times(),
    pa.duration("us"): st.integers(-(10**13), 10**13),
}


@st.composite
def tables(draw):
    columns = {"x": pa.array(np.arange(ROWS) ** 2 % 7 + 0.25)}
    for i, dtype in enumerate(
        draw(st.lists(st.sampled_from(list(COLUMNS)), min_size=4, max_size=4))
    ):
        cells = st.none() | COLUMNS[dtype] if draw(st.booleans()) else COLUMNS[dtype]
        columns[f"c{i}"] = pa.array(draw(st.lists(cells, min_size=ROWS, max_size=ROWS)), dtype)
    return pa.table(columns | {"y": [0, 0, 1, 0, 1, 0, 0, 1]})


def read(path):
    """The cells of each column, by other code than upwell's."""
    if path.suffix == ".parquet":
        return pq.read_table(path).to_pydict()
    if path.suffix == ".npz":
        with np.load(path) as arrays:
            return {key: list(arrays[key]) for key in arrays}
    if path.suffix == ".xlsx":
        sheet = CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False)
        rows = sheet.to_python()
    else:
        with path.open(newline="", encoding="utf-8") as stream:
            rows = list(csv.reader(stream, delimiter="\t" if path.suffix == ".tsv" else ","))
    return {name: cells for name, *cells in zip(*rows, strict=True)}


def value(cell, dtype):
    """What a cell of any format means, in a column that began as `dtype`."""
    if pd.isna(cell) or str(cell) in ("", "NaN", "nan"):
        return None
    if pa.types.is_boolean(dtype):
        return {"true": 1, "false": 0}.get(str(cell).lower(), cell)
    if pa.types.is_floating(dtype):
        return float(cell)
    if pa.types.is_integer(dtype):
        return Decimal(cell.item() if isinstance(cell, np.generic) else cell)
    if pa.types.is_decimal(dtype):
        return Decimal(str(cell))
    if pa.types.is_time(dtype):
        return dt.time.fromisoformat(str(cell))
    if pa.types.is_duration(dtype):
        return pd.Timedelta(str(cell) if isinstance(cell, str) else cell)
    if pa.types.is_temporal(dtype):
        moment = pd.Timestamp(str(cell) if isinstance(cell, str) else cell)
        return moment.value if moment.tz else moment
    return str(cell)


@pytest.mark.parametrize(("first", "second"), list(itertools.product(FORMATS, FORMATS)))
@settings(max_examples=6)
@given(table=tables())
def test_real_cells_are_equal_after_any_two_formats(first, second, table, tmp_path, capsys):
    paths = [tmp_path / name for name in ("0.parquet", f"1.{first}", f"2.{second}")]
    pq.write_table(table, paths[0])
    # The first step only converts, since it asks for no more rare rows than there are.
    for (source, output), rare in zip(itertools.pairwise(paths), (3, 5), strict=True):
        status = run(
            ["resample", str(source), "-t", "y", "-o", str(output), "-s", f"1={rare}", "-q"]
        )
        error = capsys.readouterr().err
        if status:
            assert output.suffix == ".npz" and "ends in a NUL" in error, error
            return
        columns = read(output)
        assert len(columns["y"]) == 5 + rare
        for field in table.schema:
            cells = [value(cell, field.type) for cell in columns[field.name][:ROWS]]
            assert cells == [value(cell, field.type) for cell in table[field.name].to_pylist()]
