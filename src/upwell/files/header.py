"""Finding the header among the first rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import median_low

from upwell.files.source import check_width, loosely

HEAD_ROWS = 200
_NUMBER = re.compile(r"[-+]?[0-9.,]+")


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def find_header(rows: Sequence[Sequence[str]], target: str | None) -> int:
    """The position of the header: below any title, export details or row of group names."""
    filled = [_filled(row) for row in rows]
    if not any(filled):
        raise ValueError("The file is empty.")
    usual = median_low([count for count in filled if count > 1] or [1])
    wide = [i for i, count in enumerate(filled) if count >= min(usual, 2) and 2 * count > usual]
    if target is not None:
        for i in wide[:30]:
            names = [loosely(cell) for cell in rows[i]]
            if loosely(target) in names and (i == wide[0] or _could_be_header(rows, i, target)):
                return i
    return wide[0]


def _could_be_header(rows: Sequence[Sequence[str]], i: int, target: str) -> bool:
    """Tell a header from a data row in which `target` happens to be a value."""
    column = [loosely(cell) for cell in rows[i]].index(loosely(target))
    below = [loosely(row[column]) for row in rows[i + 1 :] if len(row) > column]
    widest = all(_filled(row) < _filled(rows[i]) for row in rows[:i])
    numbers = any(_NUMBER.fullmatch(cell.strip()) for cell in rows[i])
    return loosely(target) not in below and (widest or not numbers)


def name_columns(header: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """A distinct name for each column, and the header cell of those whose name is another."""
    check_width(len(header))
    names = [cell.strip() or f"column {i}" for i, cell in enumerate(header, 1)]
    counts = Counter(names)
    names = [
        f"{name} (column {i})" if counts[name] > 1 else name for i, name in enumerate(names, 1)
    ]
    return names, {name: cell for name, cell in zip(names, header, strict=True) if name != cell}


def skipped_note(rows: Sequence[Sequence[str]], header: int) -> list[str]:
    """Tell the user of any text above the header, which the output will not have."""
    count = sum(_filled(row) > 0 for row in rows[:header])
    return [f"{count} line{'s' * (count > 1)} above the header left out"] if count else []
