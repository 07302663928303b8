"""Workbooks: xlsx, xls, xlsb and ods are read, and xlsx is written."""

import datetime as dt
import math
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import python_calamine as calamine
from python_calamine import CalamineWorkbook, CellError

from upwell.files import marks
from upwell.files.cells import as_text, cannot_hold, decoded
from upwell.files.header import HEAD_ROWS, POSITION, Head, read_head
from upwell.files.reading import Reading
from upwell.files.source import SYNTHETIC, Source, find_name
from upwell.files.workbook_xml import UNCOMPUTED, repaired
from upwell.tables.names import listed, loosely

Cell = float | str | dt.date | dt.time | dt.timedelta | CellError

MOST_ROWS, MOST_COLUMNS, LONGEST_TEXT = 1_048_575, 16_384, 32_767
_MARKED_SHEET = "upwell_sheet"
_FORMATS = {
    dt.date: "yyyy-mm-dd",
    dt.datetime: "yyyy-mm-dd hh:mm:ss",
    dt.time: "hh:mm:ss",
    dt.timedelta: "[h]:mm:ss",
}
_HELD_TIME = r"^((190[1-9]|19[1-9]\d|[2-9]\d{3})-\d\d-\d\d|\d{1,5} days)? ?[\d:]*(\.\d{3}0*)?$"
"""A sheet holds whole milliseconds with no zone, and dates from 1901 to 9999."""
# XlsxWriter escapes these wrongly: one _x0041_ running into another, or any inside <r></r>.
_CONTROL = "[\x00-\x08\x0b-\x1f\ufffe\uffff]"
_GARBLED = re.compile(
    rf"_x[\dA-Fa-f]{{4}}(_x[\dA-Fa-f]{{4}}_|{_CONTROL})|^<r>.*(_x|{_CONTROL}).*</r>$", re.DOTALL
)


def _is_whole(cell: float) -> bool:
    return abs(cell) < 2**53 and cell == int(cell)


def _text(cell: Cell) -> str:
    if isinstance(cell, CellError):
        return cell.value
    return str(int(cell) if isinstance(cell, float) and _is_whole(cell) else cell)


def _cells(book: CalamineWorkbook, name: str) -> Sequence[Sequence[Cell]]:
    return book.get_sheet_by_name(name, load_merged_cells=False).to_python(preserve_errors=True)


def _choose_sheet(book: CalamineWorkbook, reading: Reading, target: str | None) -> str:
    sheets = [each for each in book.sheets_metadata if each.typ == calamine.SheetTypeEnum.WorkSheet]
    names, wanted, columns = [each.name for each in sheets], loosely(target or ""), {}
    if reading.sheet is not None or len(names) == 1:
        return find_name(reading.sheet or names[0], names, "sheet")
    for name in names:
        with suppress(ValueError):  # An empty sheet has no head.
            columns[name] = {*map(loosely, _head(_cells(book, name), target, True).names)}
    holding = [name for name in columns if wanted in columns[name]]
    holding = holding or ([*columns] if POSITION.fullmatch(wanted) else [])
    shown = {each.name for each in sheets if each.visible == calamine.SheetVisibleEnum.Visible}
    if len(holding := [name for name in holding if name in shown] or holding) == 1:
        return holding[0]
    which = f"The sheets {listed(holding)} each have" if holding else "No sheet has"
    raise ValueError(f"{which} a column {target!r}. Choose from {listed(names)} with --sheet.")


def _head(rows: Sequence[Sequence[Cell]], target: str | None, named: bool | None) -> Head:
    # A column without a name may hold nothing until far down.
    late = [next(filter(None, cells), "") for cells in zip(*rows[HEAD_ROWS:], strict=True)]
    return read_head([list(map(_text, row)) for row in (*rows[:HEAD_ROWS], late)], target, named)


def _typed(cells: Sequence[Cell]) -> pa.Array | None:
    """The column, if all its cells are of one type and that is not text."""
    values: list = [None if cell == "" else cell for cell in cells]
    types = set(map(type, values)) - {type(None)}
    if types and types <= {int, float}:
        whole = all(value is None or _is_whole(value) for value in values)
        return pa.array(values, pa.float64()).cast(pa.int64() if whole else pa.float64())
    if types == {dt.date, dt.datetime}:
        return pa.array([value and dt.datetime.fromisoformat(str(value)) for value in values])
    return pa.array(values) if len(types) == 1 and not types & {str, CellError} else None


def read_workbook(path: Path, reading: Reading, target: str | None) -> Source:
    """Read the sheet that holds `target`. A formula is read as its last result."""
    try:
        with CalamineWorkbook.from_filelike(repaired(path)) as book:
            sheet = _choose_sheet(book, reading, target)
            rows, properties = _cells(book, sheet), book.workbook_properties.custom_properties
            others = set(book.sheet_names) - {sheet}
    except calamine.CalamineError as error:
        raise ValueError(f"The workbook is damaged or has a password ({error}).") from error
    names, headings, start, notes = _head(rows, target, reading.header)
    body = [row for row in rows[start:] if any(str(cell).strip() for cell in row)]
    cells_of = {name: [row[j] for row in body] for j, name in enumerate(names)}
    columns = {name: _typed(cells) for name, cells in cells_of.items()}
    written = {name: [*map(_text, cells_of[name])] for name in names if columns[name] is None}
    for text in (each for each in chain(names, *written.values()) if each.startswith(UNCOMPUTED)):
        raise ValueError(
            f"The formula in cell {text.removeprefix(UNCOMPUTED)} has never been calculated. "
            "Open the workbook in a spreadsheet program, recalculate and save it."
        )
    table = pa.table(columns | {name: pa.array(written[name], pa.string()) for name in written})
    # The mark says nothing of a sheet that was added beside the one that upwell wrote.
    unmarked = reading.all_real or SYNTHETIC in names or properties.get(_MARKED_SHEET) in others
    if marks.KEY in properties and not unmarked:
        (table,) = marks.marked(properties[marks.KEY], [table])
    mixed = {name: cells_of[name] for name in written if cells_of[name] != written[name]}
    notes, details = [f"sheet {sheet!r}"] * bool(others) + notes, (sheet, mixed)
    return Source.of(
        "xlsx", table, written=[*written], headings=headings, notes=notes, details=details
    )


def check_fits_sheet(rows: int, columns: int) -> None:
    if rows > MOST_ROWS or columns > MOST_COLUMNS:
        raise ValueError(
            f"The output has {rows:,} rows and {columns:,} columns, but a sheet holds at most "
            f"{MOST_ROWS:,} and {MOST_COLUMNS:,}. Write CSV or Parquet."
        )


def _restorer(real_cells: Sequence[Cell]) -> Callable[[int, str], Cell]:
    """For a column of mixed types that was read as text, give each cell its type back."""
    cell_of = {_text(cell): cell for cell in real_cells}

    def restore(row: int, text: str) -> Cell:
        if row < len(real_cells) and _text(real_cells[row]) == text:
            return real_cells[row]
        if text not in cell_of:
            for convert in (float, dt.date.fromisoformat, dt.datetime.fromisoformat):
                with suppress(ValueError):
                    return convert(text)
        return cell_of.get(text, text)

    return restore


def _storable(name: str, chunks: pa.ChunkedArray) -> list[Cell | None]:
    """The cells of a column, each as its text where Excel would alter it."""
    column = decoded(chunks)
    dtype, types = column.type, pa.types
    if types.is_floating(dtype) or types.is_boolean(dtype):
        cells = column.to_pylist()
        return [c if c is None or math.isfinite(c) else str(c).replace("nan", "NaN") for c in cells]
    if types.is_integer(dtype):
        return [c if c is None or abs(c) < 10**15 else str(c) for c in column.to_pylist()]
    cells = (texts := as_text(name, column)).to_pylist()
    if types.is_decimal(dtype):
        return [float(c) if c and Decimal(f"{float(c):.15g}") == Decimal(c) else c for c in cells]
    if types.is_temporal(dtype):
        times = pc.if_else(pc.match_substring_regex(texts, _HELD_TIME), column, None).to_pylist()
        return [text if time is None else time for time, text in zip(times, cells, strict=True)]
    return cells


def write_workbook(path: Path, batches: Iterable[pa.Table], source: Source, real_rows: int) -> None:
    """Write one sheet. Text is stored as text, never as a formula, a link or a number."""
    import xlsxwriter  # Slow to import, and reading does not need it.

    title, mixed = source.details if source.format == "xlsx" else ("", {})
    restorers = {name: _restorer(cells) for name, cells in mixed.items()}
    marker = marks.Marker(real_rows)
    options = {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True}
    with xlsxwriter.Workbook(path, options) as book:
        # Excel's rules for a name, which other programs do not all keep.
        title = re.sub(r"[][:*?/\\]", " ", title).encode("utf-16-le")[:62]
        sheet = book.add_worksheet(title.decode("utf-16-le", "ignore").strip("'"))
        styles = {kind: book.add_format({"num_format": code}) for kind, code in _FORMATS.items()}

        def write(row: int, column: int, name: str, cell: Cell | None) -> None:
            if isinstance(cell, int | float):
                sheet.write(row, column, cell if isinstance(cell, bool) else _AllDigits(cell))
            elif isinstance(cell, dt.date | dt.time | dt.timedelta):
                kind = next(kind for kind in type(cell).__mro__ if kind in styles)
                sheet.write_datetime(row, column, cell, styles[kind])
            elif cell or (cell == "" and name not in source.written):
                text = _text(cell)
                if len(text) > LONGEST_TEXT or _GARBLED.search(text):
                    what = f"the text {text[:40]!r}, of {len(text):,} characters"
                    raise cannot_hold(name, what, "xlsx")
                if text.startswith("<r>") and text.endswith("</r>"):
                    # XlsxWriter would take this for its own markup of rich text.
                    sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
                else:
                    sheet.write_string(row, column, text)

        done = 0
        for batch in marker.watch(batches):
            check_fits_sheet(marker.rows, len(names := batch.column_names))
            for column, field in enumerate([] if done else batch.schema):
                write(0, column, field.name, source.heading(field.name))
                if pa.types.is_temporal(field.type):
                    sheet.set_column(column, column, 19)
            for cells in zip(*map(_storable, names, batch.columns), strict=True):
                for column, (name, cell) in enumerate(zip(names, cells, strict=True)):
                    if name in restorers and isinstance(cell, str):
                        cell = restorers[name](done, cell)
                    write(done + 1, column, name, cell)
                done += 1
        if record := marker.record():
            book.set_custom_property(marks.KEY, record)
            book.set_custom_property(_MARKED_SHEET, sheet.name)


class _AllDigits(float):
    """XlsxWriter formats numbers with 16 digits, and some real values need 17."""

    def __format__(self, specification: str) -> str:
        return repr(float(self)).removesuffix(".0")
