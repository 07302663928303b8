"""Excel workbooks."""

import datetime as dt
import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from upwell.files.header import HEAD_ROWS, find_header, name_columns, skipped_note
from upwell.files.reading import Reading
from upwell.files.source import Source, check_unpacked_size, find_name, listing, loosely

MOST_ROWS = 1_048_575
MOST_COLUMNS = 16_384
LONGEST_TEXT = 32_767
_LARGEST_EXACT = 10**15
_FORMATS = {
    dt.date: "yyyy-mm-dd",
    dt.datetime: "yyyy-mm-dd hh:mm:ss",
    dt.time: "hh:mm:ss",
    dt.timedelta: "[h]:mm:ss",
}


def _is_whole(cell: float) -> bool:
    return abs(cell) < 2**53 and cell == int(cell)


def _text(cell: Any) -> str:
    return str(int(cell) if isinstance(cell, float) and _is_whole(cell) else cell)


def _cells(book: CalamineWorkbook, name: str, rows: int | None = None) -> list[list[Any]]:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    return sheet.to_python(nrows=rows)


def _head(book: CalamineWorkbook, name: str) -> list[list[str]]:
    rows = _cells(book, name, HEAD_ROWS)
    return [[_text(cell) for cell in row] for row in rows]


def _choose_sheet(book: CalamineWorkbook, wanted: str | None, target: str | None) -> str:
    names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is not None:
        return find_name(wanted, names, "sheet")
    if len(names) == 1:
        return names[0]
    holding = []
    for name in names:
        head = _head(book, name)
        with suppress(ValueError):
            if loosely(target or "") in map(loosely, head[find_header(head, target)]):
                holding.append(name)
    if len(holding) == 1:
        return holding[0]
    which = f"The sheets {listing(holding)} each have" if holding else "No sheet has"
    raise ValueError(f"{which} a column {target!r}. Choose from {listing(names)} with --sheet.")


def _typed(cells: tuple[Any, ...]) -> pa.Array | None:
    """The column, if all its cells are of one type and that is not text."""
    values = [None if cell == "" else cell for cell in cells]
    types = set(map(type, values)) - {type(None)}
    if types and types <= {int, float}:
        whole = all(value is None or _is_whole(value) for value in values)
        return pa.array(values, pa.float64()).cast(pa.int64() if whole else pa.float64())
    if types == {dt.date, dt.datetime}:
        midnight = dt.time()
        return pa.array(
            [dt.datetime.combine(v, midnight) if type(v) is dt.date else v for v in values]
        )
    return pa.array(values) if len(types) == 1 and str not in types else None


def read_workbook(path: Path, reading: Reading, target: str | None) -> Source:
    """Read the sheet that holds `target`. A formula is read as its last result."""
    check_unpacked_size(path)
    try:
        with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            sheet = _choose_sheet(book, reading.sheet, target)
            notes = [f"sheet {sheet!r}"] if len(book.sheet_names) > 1 else []
            rows = _cells(book, sheet)
    except CalamineError as error:
        raise ValueError(f"Cannot read the workbook: {error}.") from error
    head = [[_text(cell) for cell in row] for row in rows[:HEAD_ROWS]]
    position = find_header(head, target)
    names, headings = name_columns(head[position])
    body = [row for row in rows[position + 1 :] if any(str(cell).strip() for cell in row)]
    columns, written, mixed = {}, [], {}
    for name, cells in zip(names, list(zip(*body, strict=True)) or [()] * len(names), strict=True):
        columns[name] = _typed(cells)
        if columns[name] is None:
            columns[name] = pa.array([_text(cell) for cell in cells], pa.string())
            written.append(name)
            if not all(isinstance(cell, str) for cell in cells):
                mixed[name] = cells
    table = pa.table(columns)
    notes += skipped_note(head, position)
    details = (sheet, mixed)
    return Source(
        "xlsx", table.schema, lambda: [table], written, headings, (), len(table), notes, details
    )


def check_fits_sheet(rows: int, columns: int) -> None:
    """Refuse a table that Excel could not open."""
    if rows > MOST_ROWS or columns > MOST_COLUMNS:
        raise ValueError(
            f"The output has {rows:,} rows and {columns:,} columns, but a sheet holds at most "
            f"{MOST_ROWS:,} and {MOST_COLUMNS:,}. Write CSV or Parquet."
        )


def _restorer(real_cells: tuple[Any, ...]) -> Callable[[int, str], Any]:
    """For a column of mixed types that was read as text, give each cell its type back."""
    cell_of = {_text(cell): cell for cell in real_cells}

    def restore(row: int, text: str) -> Any:
        if row < len(real_cells):
            return real_cells[row]
        if text not in cell_of:
            for convert in (float, dt.date.fromisoformat, dt.datetime.fromisoformat):
                with suppress(ValueError):
                    return convert(text)
        return cell_of.get(text, text)

    return restore


def _storable(cell: Any) -> Any:
    """`cell`, or its text where Excel would alter it."""
    if isinstance(cell, float):
        return cell if math.isfinite(cell) else "" if math.isnan(cell) else str(cell)
    if isinstance(cell, int):
        return cell if abs(cell) < _LARGEST_EXACT else str(cell)
    if isinstance(cell, Decimal):
        return float(cell) if Decimal(f"{cell:.15g}") == cell else str(cell)
    if isinstance(cell, dt.date) and (cell.year <= 1900 or getattr(cell, "tzinfo", None)):
        return cell.isoformat()
    return "" if cell is None else cell


def write_workbook(path: Path, batches: Iterable[pa.Table], source: Source) -> None:
    """Write one sheet. Text is stored as text, never as a formula, a link or a number."""
    import xlsxwriter  # Slow to import, and reading does not need it.

    title, mixed = source.details if source.format == "xlsx" else (None, {})
    restorers = {name: _restorer(cells) for name, cells in mixed.items()}
    options = {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True}
    with xlsxwriter.Workbook(path, options) as book:
        sheet = book.add_worksheet(title)
        styles = {kind: book.add_format({"num_format": code}) for kind, code in _FORMATS.items()}

        def write(row: int, column: int, name: str, cell: Any) -> None:
            if isinstance(cell, str):
                if len(cell) > LONGEST_TEXT:
                    raise ValueError(
                        f"Column {name!r} has a text of {len(cell):,} characters, but a sheet's "
                        f"cell holds at most {LONGEST_TEXT:,}. Write CSV or Parquet."
                    )
                if cell.startswith("<r>") and cell.endswith("</r>"):
                    # XlsxWriter would take this for its own markup of rich text.
                    sheet.write_rich_string(row, column, cell[:1], cell[1:2], cell[2:])
                elif cell:
                    sheet.write_string(row, column, cell)
            elif isinstance(cell, bool):
                sheet.write_boolean(row, column, cell)
            elif isinstance(cell, int | float):
                sheet.write_number(row, column, _AllDigits(cell))
            elif kind := next((kind for kind in type(cell).__mro__ if kind in styles), None):
                sheet.write_datetime(row, column, cell, styles[kind])
            else:
                raise ValueError(f"Column {name!r} holds what a sheet cannot. Write Parquet.")

        done = 0
        for batch in batches:
            names = batch.column_names
            if not done:
                for column, name in enumerate(names):
                    write(0, column, name, source.headings.get(name, name))
                    if pa.types.is_temporal(batch.field(column).type):
                        sheet.set_column(column, column, 19)
            for cells in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                for column, (name, cell) in enumerate(zip(names, cells, strict=True)):
                    value = restorers[name](done, cell) if name in restorers else cell
                    write(done + 1, column, name, _storable(value))
                done += 1


class _AllDigits(float):
    """XlsxWriter formats numbers with 16 digits, and some real values need 17."""

    def __format__(self, specification: str) -> str:
        return repr(float(self)).removesuffix(".0")
