"""Cells that must survive a change of format, or be refused."""

import datetime as dt
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from upwell.files.cells import as_text

from .helpers import ROWS, frame, resample, write


@pytest.mark.parametrize(
    ("column", "text"),
    [
        (pa.array(pd.array(["2020-01", None], "period[M]")), "2020-01"),
        (pa.array(pd.arrays.IntervalArray.from_tuples([(0.5, 1.0), None])), "(0.5, 1.0]"),
        (pa.array([uuid.UUID(int=1).bytes, None], pa.uuid()), str(uuid.UUID(int=1))),
        (pa.array([1, None], pa.bool8()), "true"),
        (pa.array(['{"a": 1}', None], pa.json_()), '{"a": 1}'),
        (pa.array([5400, None], pa.duration("s")), "0 days 01:30:00"),
        (pa.array([0.1 + 0.2, None]), "0.30000000000000004"),
        (pa.array(["", None]).dictionary_encode(), ""),
        (pa.array([-(10**10), None], pa.timestamp("s", "Europe/Paris")), "1653-02-10 06:13:20Z"),
    ],
    ids=lambda value: str(getattr(value, "type", ""))[:25],
)
def test_a_cell_as_text(column, text):
    assert as_text("c", pa.chunked_array([column])).to_pylist() == [text, None]


@pytest.mark.parametrize(
    ("suffix", "cells", "words"),
    [
        ("csv", [[1], [2]], "list"),
        ("xlsx", [b"\xff", b"a"], "binary that is not text"),
        ("xlsx", ["a" * 40_000], "40,000 characters"),
        ("xlsx", ["_x0041_x0042_"], "the text"),
        ("npz", ["a\0", "b"], "a cell that ends in a NUL"),
        ("npz", ["", None], "both empty and missing"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_a_format_cannot_hold_is_refused(suffix, cells, words):
    with pytest.raises(ValueError, match=f"'c' holds.*{words}"):
        write(f"out.{suffix}", pa.table({"c": cells, "y": [0] * len(cells)}))
    assert not list(Path().iterdir())


def test_a_sheet_holds_as_text_what_it_would_alter():
    columns = {
        "nan": [np.nan, None, 0.1 + 0.2],
        "decimal": [Decimal("0.12345678901234567891"), None, Decimal("0.1")],
        "time": [
            dt.datetime(2024, 1, 1, 0, 0, 0, 1),
            dt.datetime(1899, 1, 1),
            dt.datetime(2024, 1, 1),
        ],
    }
    write("out.xlsx", pa.table(columns))
    assert list(openpyxl.load_workbook("out.xlsx").active.values)[1:] == [
        ("NaN", "0.12345678901234567891", "2024-01-01 00:00:00.000001"),
        (None, None, "1899-01-01 00:00:00.000000"),
        (0.1 + 0.2, 0.1, dt.datetime(2024, 1, 1)),
    ]


@pytest.mark.parametrize(
    "cells",
    [
        *(np.arange(ROWS).astype(dtype) for dtype in ("M8[m]", "M8[M]", "M8[W]", "m8[D]", ">i4")),
        np.array([b"\0\xff%d" % i for i in range(ROWS)]),
        np.array([f"a\0{i}" for i in range(ROWS)]),
    ],
    ids=lambda cells: str(cells.dtype),
)
def test_npz_keeps_any_dtype(cells):
    np.savez("in.npz", X=frame()[["a", "b"]], y=frame()["y"], key=cells)
    resample("in.npz", "out.npz")
    np.testing.assert_array_equal(np.load("out.npz")["key"][:ROWS], cells, strict=True)
