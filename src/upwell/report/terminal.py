"""Tables in the terminal."""

from collections.abc import Collection, Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

TEXT_WIDTH = 100
"""The width of output that goes to no terminal."""


def terminal(stderr: bool = False) -> Console:
    """Standard output, or standard error."""
    console = Console(stderr=stderr)
    return console if console.is_terminal else Console(stderr=stderr, width=TEXT_WIDTH)


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], numeric: Collection[int], console: Console
) -> None:
    """Print cells as plain text, with the `numeric` columns flush right."""
    table = Table(box=None, pad_edge=False, header_style="dim")
    for position, title in enumerate(header):
        if position in numeric:
            table.add_column(Text(title), justify="right", no_wrap=True)
        else:
            table.add_column(Text(title), overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    console.print(table)
