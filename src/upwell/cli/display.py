"""Tables and progress bars in the terminal."""

import sys
import textwrap
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from upwell.files.reading import STANDARD_STREAM

MOST_NAMES, MOST_RULES = 100, 10

Advance = Callable[[int], None]
Stage = Callable[[str, int | None], Advance]
"""Starts a stage of the work, given its name and its size if that is known."""


def printable(text: str) -> str:
    """A file's text without the control characters that a terminal would obey."""
    return "".join(sign if sign.isprintable() else repr(sign)[1:-1] for sign in text)


def show(
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    text_columns: int,
    file: TextIO | None = None,
) -> None:
    """Print a table, with the first `text_columns` flush left and the others flush right."""
    from rich.console import Console

    from upwell.report.terminal import TEXT_WIDTH, print_table

    titles, *cells = ([printable(cell) for cell in row] for row in (header, *rows))
    numeric = range(text_columns, len(header))
    with (console := Console(file=file, width=TEXT_WIDTH)).capture() as padded:
        print_table(titles, cells, numeric, console)
    print(*map(str.rstrip, padded.get().splitlines()), sep="\n", file=file)


@contextmanager
def progress(quiet: bool) -> Iterator[Stage]:
    """A progress bar on standard error, if that is a terminal. It vanishes when done."""
    if quiet or not sys.stderr.isatty():
        yield lambda name, size: lambda amount: None
        return

    from rich.console import Console
    from rich.progress import Progress, TextColumn

    with Progress(
        *Progress.get_default_columns(),
        TextColumn("{task.completed:,}"),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:

        def stage(name: str, size: int | None) -> Advance:
            for finished in bar.task_ids:
                bar.remove_task(finished)
            task = bar.add_task(name, total=size)
            return lambda amount: bar.advance(task, amount)

        yield stage


def show_columns(columns: Mapping[str, str], notes: Sequence[str], file: TextIO) -> None:
    """Print how a file and each of its columns was read, with a line or a few per kind."""
    if notes:
        print(printable(f"Input: {'; '.join(notes)}.") + "\n", file=file)
    by_kind: dict[str, list[str]] = {}
    for name, kind in columns.items():
        by_kind.setdefault(kind, []).append(name)
    rows = []
    for kind, names in by_kind.items():
        more = [f"and {len(names) - MOST_NAMES:,} more"] if len(names) > MOST_NAMES else []
        text = ", ".join([*map(printable, names[:MOST_NAMES]), *more])
        lines = textwrap.wrap(text, 64, break_long_words=False, break_on_hyphens=False)
        rows += [[kind * (i == 0), line] for i, line in enumerate(lines)]
    show(["read as", "columns"], rows, text_columns=2, file=file)
    print(file=file)


def show_rules(rules: Sequence[str], file: TextIO) -> None:
    """Print the first rules that the new rows keep, if there are any."""
    more = [f"and {len(rules) - MOST_RULES:,} more, which --report lists"] * (
        len(rules) > MOST_RULES
    )
    lines = [
        textwrap.fill(printable(rule), 98, initial_indent="  ", subsequent_indent="      ")
        for rule in (*rules[:MOST_RULES], *more)
    ]
    if lines:
        print("New rows keep these rules:", *lines, "", sep="\n", file=file)


def show_counts(
    counts: Mapping[Hashable, int], added: Mapping[Hashable, int], output: Path, file: TextIO
) -> None:
    """Print each class's size before and after."""
    sizes = {label: (count, added.get(label, 0)) for label, count in counts.items()}
    rows = [[str(c), f"{old:,}", f"{new:,}", f"{old + new:,}"] for c, (old, new) in sizes.items()]
    show(["class", "before", "new", "after"], rows, text_columns=1, file=file)
    where = "standard output" if output == STANDARD_STREAM else output
    real, new = sum(counts.values()), sum(added.values())
    print(f"\nWrote {real:,} real and {new:,} new rows to {where}.", file=file)
