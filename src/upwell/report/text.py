"""Users' names and tables as plain text. No control character reaches a terminal."""

import io
import shutil
import textwrap
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any


def printable(value: object) -> str:
    return "".join(sign if sign.isprintable() else repr(sign)[1:-1] for sign in str(value))


def first(items: Sequence[object], most: int) -> list[str]:
    """At `most` items, and then how many more there are."""
    more = [f"and {len(items) - most:,} more"] if len(items) > most else []
    return [*map(printable, items[:most]), *more]


def names_by_kind(columns: Mapping[Any, str]) -> dict[str, list[Any]]:
    groups: dict[str, list[Any]] = {}
    for name, kind in columns.items():
        groups.setdefault(kind, []).append(name)
    return groups


def _width() -> int:
    return min(shutil.get_terminal_size((100, 0)).columns, 100)


def wrapped(paragraph: str) -> str:
    return textwrap.fill(paragraph, _width(), break_on_hyphens=False)


def table(
    header: Sequence[str], rows: Iterable[Sequence[object]], numeric: Collection[int] = ()
) -> str:
    """Aligned cells, with the `numeric` columns flush right."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid, text = Table(box=None, pad_edge=False), io.StringIO()
    for position, title in enumerate(header):
        right = position in numeric
        grid.add_column(title, justify="right" if right else "left", overflow="fold", no_wrap=right)
    for row in rows:
        grid.add_row(*(Text(printable(cell)) for cell in row))
    Console(file=text, width=_width(), color_system=None, force_jupyter=False).print(grid)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())
