"""The marks of new rows in each format."""

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.datasets import dump_svmlight_file

from upwell import load_dataset

from .helpers import ROWS, frame, resample, stored, table, write


@pytest.mark.parametrize("options", [(), ("--provenance",)])
@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "npz", "libsvm"])
def test_the_command_marks_its_new_rows(suffix, options):
    frame().to_csv("in.csv", index=False)
    dump_svmlight_file(frame()[["a", "b"]], frame()["y"], "in.libsvm")
    resample("in.libsvm" if suffix == "libsvm" else "in.csv", f"out.{suffix}", *options)
    np.testing.assert_array_equal(stored(f"out.{suffix}")[1], np.arange(176) >= ROWS)
    with pytest.warns(UserWarning, match="76 rows are marked synthetic"):
        assert load_dataset(f"out.{suffix}", "y").y.tolist() == frame()["y"].tolist()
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
    assert not stored("out.parquet")[1].any()


@pytest.mark.filterwarnings("ignore:6 rows are marked")
def test_a_mark_is_about_one_sheet():
    write("out.xlsx", table(), real_rows=94)
    with pd.ExcelWriter("out.xlsx", mode="a", engine="openpyxl") as book:
        frame()[50:].to_excel(book, sheet_name="Test")
    for sheet, rows in {"Sheet1": 94, "Test": 50}.items():
        assert len(load_dataset("out.xlsx", "y", sheet=sheet).y) == rows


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


@pytest.mark.parametrize("name", ["upwell_synthetic", "UPWELL_SYNTHETIC"])
@pytest.mark.parametrize("flags", ["false true", "0.0 1.0", "FALSCH WAHR", "f t"])
@pytest.mark.parametrize("blank", ["", "NA"])
def test_rewritten_flags_are_understood_and_rows_without_one_are_real(name, flags, blank):
    no, yes = flags.split()
    frame(**{name: [no] * 90 + [yes] * 6 + [blank] * 4}).to_csv("in.csv", index=False)
    with pytest.warns(UserWarning, match="6 rows are marked synthetic"):
        X = load_dataset("in.csv", "y").X
    np.testing.assert_array_equal(X, frame()[["a", "b"]].drop(range(90, 96)))


def test_a_flag_that_is_not_understood_loses_no_row():
    frame(upwell_synthetic=["false"] * 99 + ["real"]).to_csv("in.csv", index=False)
    with pytest.raises(ValueError, match=r"has 'real'\. Write true or false"):
        load_dataset("in.csv", "y")
