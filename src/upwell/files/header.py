"""Finding the header among the first rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import median_low
from typing import NamedTuple

from upwell.files.source import check_width
from upwell.tables.names import loosely

HEAD_ROWS = 200
_NUMBER = re.compile(r"\s*[-+]?[0-9.,]*[0-9][0-9.,]*([eE][-+]?[0-9]+)?\s*")
_POSITION = re.compile(r"(?:column )?(-?[0-9]+|first|last)")
Rows = Sequence[Sequence[str]]


class Head(NamedTuple):
    """What the first rows say about a table."""

    cells: Sequence[str]
    """The header's cells, which are blank if there is none."""
    data_start: int
    needed: int
    """How many cells a row must have. Those past it come from separators at the end of a line."""
    notes: list[str]
    target: str | None = None
    categories: Sequence[str] = ()
    """These two are stated only by ARFF and KEEL."""


def _length(row: Sequence[str]) -> int:
    return max((i for i, cell in enumerate(row, 1) if cell.strip()), default=0)


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _below(rows: Rows, row: int, column: int) -> list[str]:
    others = (cells for cells in rows[row + 1 :] if len(cells) > column and cells != rows[row])
    return [loosely(cells[column]) for cells in others]


def find_header(rows: Rows, target: str | None) -> int:
    """The table's first row: below any title, export details or row of group names."""
    filled = [_filled(row) for row in rows]
    if not any(filled):
        raise ValueError("The file is empty.")
    usual = median_low([count for count in filled if count > 1] or [1])
    wide = [i for i, count in enumerate(filled) if count >= min(usual, 2) and 2 * count > usual]
    if not _names_target(rows, wide[0], target):
        for i in wide[1:30]:
            like_names = max(filled[:i]) < filled[i] or not any(map(_NUMBER.fullmatch, rows[i]))
            if like_names and _names_target(rows, i, target):
                return i
    return wide[0]


def _names_target(rows: Rows, row: int, target: str | None) -> bool:
    """Whether `target` is in a row, and is a name there and not a value of its column."""
    names, wanted = [loosely(cell) for cell in rows[row]], loosely(target or "")
    return bool(wanted) and wanted in names and wanted not in _below(rows, row, names.index(wanted))


def is_header(rows: Rows, row: int, target: str | None) -> bool:
    """Whether the table's first row holds names. It does unless it looks like the rows below."""
    cells = [loosely(cell) for cell in rows[row]]
    counted = [str(column) for column in range(len(cells) + 1)]
    if cells in (counted[:-1], counted[1:], ["", *counted[:-2]]):  # As pandas numbers columns.
        return True
    if not _POSITION.fullmatch(loosely(target or "")) and _names_target(rows, row, target):
        return True
    alike = 0
    for column, cell in enumerate(cells[:HEAD_ROWS]):
        below = [each for each in _below(rows, row, column) if each]
        numeric = 2 * sum(map(bool, map(_NUMBER.fullmatch, below))) > len(below)
        if numeric and re.search(r"[^\W\d]", cell) and not _NUMBER.fullmatch(cell):
            if cell not in (*below, "na", "nan", "null"):
                return True
        else:
            alike += numeric or cell in below
    return 2 * alike < len(cells[:HEAD_ROWS])


def split_head(rows: Rows, target: str | None, named: bool | None) -> Head:
    """Tell the header from the data. `named` is whether there is one, if the user has said so."""
    first = find_header(rows, target)
    above = sum(_filled(row) > 0 for row in rows[:first])
    notes = [f"{above} line{'s' if above > 1 else ''} above the table left out"] if above else []
    cells, below = rows[first], [row for row in rows[first + 1 :] if _filled(row)]
    longest = max(map(_length, below), default=_length(cells))
    if not (is_header(rows, first, target) if named is None else named):
        return Head([""] * len(cells), first, min(longest, len(cells)), [*notes, "no header"])
    lengths, starts = {len(row) for row in below}, {row[0] for row in below}
    if cells[0] == "#" and lengths == {len(cells) - 1}:  # As NumPy writes a header.
        cells = cells[1:]
    elif len(starts) == len(below) >= 5 and lengths == {len(cells) + 1} == {longest}:
        cells, notes = ["", *cells], [*notes, "row names in the first column"]  # As R writes them.
    return Head(cells, first + 1, _length(cells), notes)


def column_at(position: str, names: Sequence[str]) -> str | None:
    """The column that a number from 1, a negative number, "first" or "last" stands for."""
    if not (found := _POSITION.fullmatch(loosely(position))):
        return None
    number = int({"first": 1, "last": -1}.get(found[1], found[1]))
    return names[number - (number > 0)] if 0 < abs(number) <= len(names) else None


def name_columns(header: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """A distinct name for each column, and the header cell of those whose name is another."""
    check_width(len(header))
    names = [cell.strip() or f"column {i}" for i, cell in enumerate(header, 1)]
    if any(header) and not header[0].strip():  # Row names, which pandas reads under this name.
        names[0] = "Unnamed: 0"
    counts = Counter(names)
    names = [
        f"{name} (column {i})" if counts[name] > 1 else name for i, name in enumerate(names, 1)
    ]
    return names, {name: cell for name, cell in zip(names, header, strict=True) if name != cell}
