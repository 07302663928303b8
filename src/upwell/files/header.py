"""Finding the header among the first rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

from upwell.tables.names import loosely
from upwell.tables.notations.inference import MISSING

HEAD_ROWS, _FEWEST_ROWS = 200, 10
POSITION = re.compile(r"(?:column )?(-?[0-9]+|first|last)")
_NUMBER = re.compile(r"\s*[-+]?[0-9.,]*[0-9][0-9.,]*([eE][-+]?[0-9]+)?\s*")
Rows = Sequence[Sequence[str]]


class Head(NamedTuple):
    """A distinct name for each column, and the header's cell where that differs from it."""

    names: list[str]
    headings: dict[str, str]
    data_start: int
    notes: list[str]


def column_at(position: str, width: int) -> int | None:
    """The index of the column that a number from 1, or a word such as `last`, stands for."""
    found = POSITION.fullmatch(loosely(position))
    number = int({"first": 1, "last": -1}.get(found[1], found[1])) if found else 0
    return (number - (number > 0)) % width if 0 < abs(number) <= width else None


def read_head(rows: Rows, target: str | None, named: bool | None) -> Head:
    """Tell the header from the data. `named` is whether there is one, if the user has said so."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise ValueError("The file is empty.")
    first = _first_row(rows, filled, target)
    named = _is_header(rows[first:], target) if named is None else named
    # With no header below it, a row with many empty cells is data and no title.
    while (
        not named and first and filled[first - 1] > 1 and len(rows[first - 1]) == len(rows[first])
    ):
        first -= 1
    above = sum(map(bool, filled[:first]))
    notes = [f"{above} line{'s' * (above > 1)} above the table left out"] if above else []
    cells, *below = (row for row, count in zip(rows[first:], filled[first:], strict=True) if count)
    lengths, starts = {len(row) for row in below}, {row[0] for row in below}
    # Separators at the end of each line give no columns.
    width = max(i for row in (cells, *below) for i, cell in enumerate(row, 1) if cell.strip())
    if not named:
        cells, notes = [""] * len(cells), [*notes, "no header"]
    elif cells[0] == "#" and lengths == {len(cells) - 1}:  # As NumPy writes a header.
        cells = cells[1:]
    elif len(starts) == len(below) >= 5 and lengths == {len(cells) + 1} == {width}:
        cells, notes = ["", *cells], [*notes, "row names in the first column"]  # As R writes them.
    names = [cell.strip() or f"column {i}" for i, cell in enumerate(cells[:width], 1)]
    commented = re.fullmatch(r"# \S+", names[0]) and names[0] != target
    if commented and all(map(_NUMBER.fullmatch, starts)):
        names[0] = names[0][2:]  # NumPy's again, with another separator than a space.
    if named and not cells[0].strip():  # Row names, which pandas reads under this name.
        names[0] = "Unnamed: 0"
    counts = Counter(names)
    names = [f"{n} (column {i})" if counts[n] > 1 else n for i, n in enumerate(names, 1)]
    headings = {name: cell for name, cell in zip(names, cells, strict=False) if name != cell}
    return Head(names, headings, first + named, notes)


def _first_row(rows: Rows, filled: list[int], target: str | None) -> int:
    """Where the table starts: below any title, export details or row of group names."""
    usual = median_low([count for count in filled if count > 1] or [1])
    wide = [i for i, count in enumerate(filled) if count >= min(usual, 2) and 2 * count > usual]
    for i in wide[:30]:
        like_names = max(filled[:i], default=0) < filled[i]
        like_names |= not any(map(_NUMBER.fullmatch, rows[i]))
        if (like_names or i == wide[0]) and _names_target(rows[i:], target):
            return i
    return wide[0]


def _below(rows: Rows, column: int) -> list[str]:
    return [loosely(row[column]) for row in rows if len(row) > column and row != rows[0]]


def _names_target(rows: Rows, target: str | None) -> bool:
    """Whether `target` is in the first row, as a name and not as a value of its column."""
    names, wanted = [loosely(cell) for cell in rows[0]], loosely(target or "")
    return bool(wanted) and wanted in names and wanted not in _below(rows, names.index(wanted))


def _is_header(rows: Rows, target: str | None) -> bool:
    """The first row holds names unless it looks like the rows below."""
    cells = [loosely(cell) for cell in rows[0][:HEAD_ROWS]]
    counted = [str(column) for column in range(len(cells) + 1)]
    if cells in (counted[:-1], counted[1:], ["", *counted[:-2]]):  # As pandas numbers columns.
        return True
    if not POSITION.fullmatch(loosely(target or "")) and _names_target(rows, target):
        return True
    alike = words = numbers = 0
    for column, cell in enumerate(cells):
        below = list(filter(None, _below(rows, column)))
        numeric = 2 * sum(map(bool, map(_NUMBER.fullmatch, below))) > len(below)
        worded = bool(re.search(r"[^\W\d]", cell)) and not _NUMBER.fullmatch(cell)
        words += numeric and worded and cell not in (*below, *map(loosely, MISSING))
        numbers += numeric
        alike += numeric or _shape(cell) in map(_shape, below)
    # Beside a class that recurs, a word among numbers is a mark such as T for a trace.
    at = column_at(target or "", len(rows[0]))
    if at is not None and loosely(rows[0][at]) in _below(rows, at):
        return 2 * words > numbers
    if words > 0 or 2 * alike < len(cells):
        return True
    if at is None or _NUMBER.fullmatch(rows[0][at]) or len(rows) < _FEWEST_ROWS:
        return False
    # A word that no other row has may head the classes, beside names such as 2019, 2020, 2021.
    steps = [b - a for a, b in pairwise(map(int, filter(str.isdecimal, cells)))]
    if len(steps) > 1 and len(set(steps)) == 1 and steps[0]:
        return True
    raise ValueError(
        f"The first row could hold names, or be a row of the class {rows[0][at][:80]!r}. "
        "Pass --header or --no-header."
    )


def _shape(cell: str) -> str:
    """What ids and dates have in common with the rest of their column."""
    return re.sub("[0-9]+", "0", cell)
