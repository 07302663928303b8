"""Workbooks as spreadsheets and libraries save them."""

import openpyxl
import pandas as pd
import pytest
import xlsxwriter
import xlwt

from upwell import load_dataset

from .helpers import ROWS, frame, resample, stored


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


@pytest.mark.parametrize("target", ["y", "last"])
def test_empty_and_hidden_sheets_leave_no_doubt(target):
    book = workbook(frame())
    book.copy_worksheet(book.active).sheet_state = "hidden"
    book.create_sheet("Sheet3")
    book.save("in.xlsx")
    assert len(load_dataset("in.xlsx", target).y) == ROWS
