"""Parquet, workbooks, npz and libsvm, the marks of new rows, and the formats that are refused."""

import bz2
import datetime as dt
import json
import lzma
import os
import pickle
import signal
import sqlite3
import subprocess
import sys
import tarfile
import time
import uuid
import zipfile
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import joblib
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
import scipy.sparse
import xlsxwriter
import xlwt
from PIL import Image
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from upwell.cli.app import run
from upwell.files.atomic import check_output
from upwell.files.cells import as_text
from upwell.files.formats import open_source, write_table
from upwell.files.reading import Reading
from upwell.files.signatures import input_format
from upwell.files.source import Source

ROWS = 100
UPWELL = [sys.executable, "-c", "from upwell.cli.app import main; main()"]


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def frame(**columns):
    a, b = np.random.default_rng(0).normal(size=(2, ROWS))
    return pd.DataFrame({"a": a, "b": b, "y": (np.arange(ROWS) >= 88).astype(int), **columns})


def table(**columns):
    return pa.table({name: cells.to_numpy() for name, cells in frame().items()} | columns)


def resample(source, output, *options):
    assert run(["resample", source, "-t", "y", "-o", output, "-q", *options]) == 0


def stored(path):
    """A file's rows, and which of them it marks as synthetic."""
    with open_source(Path(path), Reading(), "y") as source:
        return pa.concat_tables(source.batches()), source.synthetic


def write(path, rows, real_rows=None):
    source = Source("parquet", rows.schema, lambda: [rows])
    batches = [rows.slice(start, 30) for start in range(0, len(rows), 30)]
    write_table(Path(path), Path(path).suffix[1:], batches, source, real_rows, "y")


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
        ("xlsx", ["a" * 40_000], "32,767"),
        ("xlsx", ["_x0041_x0042_"], "the text"),
        ("npz", ["a\0", "b"], "a cell that ends in a NUL"),
        ("npz", ["", None], "both empty and missing"),
        ("libsvm", ["a", "b"], "string"),
        ("libsvm", [1.5, None], "missing cells"),
        ("libsvm", [2**60 + 1], "whole numbers of over 15 digits"),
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


def workbook(rows, title="Data"):
    book = openpyxl.Workbook()
    book.active.title = title
    for row in [list(rows), *rows.astype(object).to_numpy().tolist()]:
        book.active.append(row)
    return book


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
def test_a_formula_without_a_result_is_refused(engine):
    frame(c=[1, "=A3*2"] * 50).to_excel("in.xlsx", index=False, engine=engine)
    with pytest.raises(ValueError, match="cell D3 has never been calculated"):
        stored("in.xlsx")


def test_a_formula_is_read_as_its_result_whatever_other_sheets_hold():
    with xlsxwriter.Workbook("in.xlsx") as book:
        book.add_worksheet().write_formula("A1", "=1+1")
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["c", "y"])
        for row, result in enumerate([0, 2, "#DIV/0!"], 1):
            sheet.write_formula(row, 0, "=B2", None, result)
            sheet.write(row, 1, 1)
    assert stored("in.xlsx")[0]["c"].to_pylist() == ["0", "2", "#DIV/0!"]


@pytest.mark.filterwarnings("ignore:Title is more than")
def test_a_long_sheet_name_is_cut():
    workbook(frame(), "Sensor readings for January to March").save("in.xlsx")
    resample("in.xlsx", "out.xlsx")
    assert openpyxl.load_workbook("out.xlsx").sheetnames == ["Sensor readings for January to "]


def test_a_stray_cell_in_the_far_corner_costs_nothing():
    book = workbook(frame().round(3))
    book.active["XFD1048576"] = " "
    book.save("in.xlsx")
    assert stored("in.xlsx")[0].select(["a", "b", "y"]).to_pandas().equals(frame().round(3))


def test_an_old_workbook_is_read():
    sheet = (book := xlwt.Workbook()).add_sheet("Old")
    for i, row in enumerate([list(frame()), *frame().to_numpy().tolist()]):
        for j, cell in enumerate(row):
            sheet.write(i, j, cell)
    book.save("in.xls")
    resample("in.xls", "out.xlsx")
    pd.testing.assert_frame_equal(
        pd.read_excel("out.xlsx", "Old", engine="openpyxl")[:ROWS], frame(), check_exact=True
    )


def test_libsvm_keeps_indices_digits_queries_and_comments():
    lines = ["1 qid:3 2:0.30000000000000004 900000:-1e-7 # doc 1\n", "-1 qid:4\n"]
    Path("in.bz2").write_bytes(bz2.compress("".join(["# About\n", *lines]).encode()))
    with open_source(Path("in.bz2"), Reading(), None) as source:
        assert source.array.gather(*source.batches()).shape == (2, 900_000)
        write_table(Path("out"), "libsvm", source.batches(), source, real_rows=1)
    assert Path("out").read_text() == lines[0] + "-1 qid:4 # upwell_synthetic\n"


def test_wide_libsvm_stays_sparse_in_every_command(capsys):
    X = scipy.sparse.random(
        ROWS, 200_000, density=1e-4, format="csr", random_state=np.random.default_rng(0)
    ).ceil()
    dump_svmlight_file(X, frame()["y"], "in.txt")
    assert run(["resample", "in.txt", "-o", "out.libsvm"]) == 0
    assert len(capsys.readouterr().out) < 2000
    out, y = load_svmlight_file("out.libsvm", n_features=X.shape[1], zero_based=True)
    assert (out[:ROWS] != X).nnz == 0 and y.sum() == 88 and out.nnz < 4 * X.nnz
    assert run(["diagnose", "in.txt"]) == 0
    assert run(["compare", "in.txt", "--method", "pca", "--jobs", "1"]) == 0


def test_libsvm_to_and_from_columns():
    frame().to_parquet("in.parquet")
    resample("in.parquet", "out.libsvm")
    X, y = load_svmlight_file("out.libsvm")
    np.testing.assert_array_equal(np.c_[X.toarray(), y][:ROWS], frame())
    resample("out.libsvm", "out.parquet")
    np.testing.assert_array_equal(pd.read_parquet("out.parquet")[:ROWS], frame())
    resample("out.libsvm", "out.npz")
    np.testing.assert_array_equal(np.load("out.npz")["X"][:ROWS], frame()[["a", "b"]])


@pytest.mark.parametrize("options", [(), ("--provenance",)])
@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "npz", "libsvm"])
def test_the_command_marks_its_new_rows(suffix, options):
    frame().to_csv("in.csv", index=False)
    resample("in.csv", f"out.{suffix}", *options)
    np.testing.assert_array_equal(stored(f"out.{suffix}")[1], np.arange(176) >= ROWS)
    with open_source(Path(f"out.{suffix}"), Reading(), "y") as source:
        real = pa.concat_tables(source.without_synthetic().batches())
    assert real["y"].to_pylist() == frame()["y"].tolist()
    resample(f"out.{suffix}", f"again.{suffix}", *options)
    assert stored(f"again.{suffix}")[1].tolist() == stored(f"out.{suffix}")[1].tolist()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda rows: rows.slice(1), "now number 99"),
        (lambda rows: rows.slice(6), "now number 94"),
        (lambda rows: pa.concat_tables([rows, rows]), "now number 200"),
        (lambda rows: rows.sort_by([("y", "ascending"), ("a", "ascending")]), "reordered"),
    ],
)
def test_a_mark_that_no_longer_fits_is_refused(change, words):
    write("out.parquet", table(), real_rows=94)
    pq.write_table(change(pq.read_table("out.parquet")), "out.parquet")
    with pytest.raises(ValueError, match=words):
        stored("out.parquet")


def test_a_file_whose_new_rows_were_deleted_is_real():
    write("out.parquet", table(), real_rows=94)
    pq.write_table(pq.read_table("out.parquet").slice(0, 94), "out.parquet")
    assert stored("out.parquet")[1] is None


def test_a_mark_is_about_one_sheet():
    write("out.xlsx", table(), real_rows=94)
    with pd.ExcelWriter("out.xlsx", mode="a", engine="openpyxl") as book:
        frame()[:50].to_excel(book, sheet_name="Test")
    for sheet, rows in {"Sheet1": 94, "Test": 50}.items():
        with open_source(Path("out.xlsx"), Reading(sheet=sheet), "y") as source:
            assert source.without_synthetic().rows == rows


def test_a_mark_outlasts_a_corrected_cell_but_not_a_sort():
    write("out.xlsx", table(), real_rows=94)
    book = openpyxl.load_workbook("out.xlsx")
    book.active["A95"] = 7
    book.save("out.xlsx")
    assert stored("out.xlsx")[1].sum() == 6
    book.active.move_range("A2:C2", rows=ROWS)
    book.save("out.xlsx")
    with pytest.raises(ValueError, match="reordered"):
        stored("out.xlsx")


@pytest.mark.parametrize("own", [np.arange(ROWS), np.arange(ROWS) < 5])
def test_a_users_column_named_synthetic_is_no_mark(own):
    write("out.npz", table(synthetic=own), real_rows=94)
    rows, synthetic = stored("out.npz")
    assert rows.equals(table(synthetic=own)) and synthetic.sum() == 6


def to_sqlite(rows, path):
    with closing(sqlite3.connect(path)) as database:
        rows.to_sql("rows", database)


def to_tar(rows, path):
    rows.to_csv("rows.csv")
    with tarfile.open(path, "w") as archive:
        archive.add("rows.csv")


def to_zip(rows, path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("rows.csv", rows.to_csv())


def raw(content):
    return lambda rows, path: path.write_bytes(content)


@pytest.mark.parametrize(
    ("words", "save"),
    [
        ("MATLAB", lambda rows, path: scipy.io.savemat(path, {"X": rows.to_numpy()})),
        ("Stata", lambda rows, path: rows.to_stata(path)),
        ("Stata", lambda rows, path: rows.to_stata(path, version=118)),
        ("ORC", pd.DataFrame.to_orc),
        ("Feather", pd.DataFrame.to_feather),
        ("JSON", pd.DataFrame.to_json),
        ("JSON", lambda rows, path: rows.to_json(path, orient="values")),
        ("JSON", lambda rows, path: rows.to_json(path, orient="records", lines=True)),
        ("JSON", lambda rows, path: path.write_text(json.dumps(rows.to_dict("records"), indent=1))),
        ("XML", pd.DataFrame.to_xml),
        ("HTML", pd.DataFrame.to_html),
        *(("pickle", raw(pickle.dumps(frame(), protocol))) for protocol in range(6)),
        ("joblib", joblib.dump),
        ("joblib", lambda rows, path: joblib.dump(rows, path, compress=3)),
        ("SQLite", to_sqlite),
        ("tar", to_tar),
        ("zip", to_zip),
        ("xz", raw(lzma.compress(b"a,y\n"))),
        ("bzip2", raw(bz2.compress(b"a,y\n"))),
        ("HDF5", raw(b"\x89HDF\r\n\x1a\n\0")),
        ("picture", lambda rows, path: Image.new("L", (4, 4)).save(path, "JPEG")),
        ("binary", raw(frame().to_numpy().tobytes())),
        ("binary", raw(np.arange(500).tobytes())),
    ],
)
def test_other_formats_are_refused_by_name(words, save):
    save(frame(), Path("in.csv"))
    with pytest.raises(ValueError, match=f"The input is .*{words}"):
        stored("in.csv")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("first", ["ORC", "BMI", "[mg]", "<5", "{a}", "x", "Жар", "1 12:30"])
def test_text_is_not_taken_for_another_format(first, encoding):
    Path("in").write_text(f"{first},y\n" + "1.5,a\n" * 20, encoding)
    assert input_format(Path("in"), Reading()) == "csv"


def test_an_output_may_not_replace_standard_input_or_join_an_input_folder():
    frame().to_csv("in.csv")
    with Path("in.csv").open() as stream:
        command = [*UPWELL, "resample", "-", "-t", "y", "-o", "in.csv"]
        assert b"is the input" in subprocess.run(command, stdin=stream, capture_output=True).stderr
    with pytest.raises(ValueError, match="inside the input"):
        check_output(Path("out.parquet"), Path.cwd())


@pytest.mark.skipif(os.name != "posix", reason="only POSIX has hangups")
def test_a_hangup_leaves_no_draft():
    frame().to_csv("in.csv", index=False)
    job = subprocess.Popen(
        [*UPWELL, "resample", "in.csv", "-t", "y", "-o", "out.csv", "-s", "1=20000000"],
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    )
    while job.poll() is None and not list(Path().glob(".upwell-*/*")):
        time.sleep(0.01)
    job.send_signal(signal.SIGHUP)
    assert job.wait() == 128 + signal.SIGHUP
    assert list(Path().iterdir()) == [Path("in.csv")]
