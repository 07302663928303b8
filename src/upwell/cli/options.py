"""Arguments and options that several commands share.

A command that reads a table declares a keyword-only parameter `reading: Reading` and passes it to
`load_dataset`. The application turns that one parameter into all of `READING_OPTIONS`.
"""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from upwell.cli.methods import METHODS
from upwell.files.reading import Reading

Input = Annotated[
    Path,
    typer.Argument(
        metavar="INPUT",
        help="A table (CSV, TSV, Parquet, xlsx or npz; - for standard input), "
        "or a folder of spectra or pictures.",
        show_default=False,
    ),
]
Target = Annotated[
    str | None,
    typer.Option("--target", "-t", metavar="COLUMN", help="The column that holds the class."),
]
Method = Annotated[
    str | None,
    typer.Option("--method", "-m", metavar="NAME", help=f"One of {', '.join(METHODS)}."),
]
Seed = Annotated[
    int,
    typer.Option(
        "--seed", min=0, max=2**32 - 1, metavar="N", help="The same seed gives the same result."
    ),
]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Show no summary and no progress bar.")]


def _reading_option(kind: Any, metavar: str, text: str) -> Any:
    return Annotated[kind | None, typer.Option(metavar=metavar, help=text)]


READING_OPTIONS = {
    "separator": _reading_option(str, "CHAR", "The character between cells, or 'tab'."),
    "encoding": _reading_option(str, "NAME", "The text encoding, such as cp1250 or shift_jis."),
    "decimal": _reading_option(str, "CHAR", "The decimal mark: '.' or ','."),
    "date_format": _reading_option(str, "FORMAT", "How dates are written, such as %d/%m/%Y."),
    "missing": _reading_option(
        list[str], "TEXT", "Marks a missing cell, as ? and NA do. Repeatable."
    ),
    "sheet": _reading_option(str, "NAME", "The sheet of a workbook."),
    "text": _reading_option(
        list[str], "COLUMN", "Take this column as text, whatever it looks like. Repeatable."
    ),
}


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's `reading` parameter, if it has one, by an option for each field."""
    signature = inspect.signature(command, eval_str=True)
    if "reading" not in signature.parameters:
        return command

    @functools.wraps(command)
    def expanded(**arguments: Any) -> None:
        reading = Reading(**{name: arguments.pop(name) for name in READING_OPTIONS})
        command(**arguments, reading=reading)

    parameters = [p for p in signature.parameters.values() if p.name != "reading"] + [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=option)
        for name, option in READING_OPTIONS.items()
    ]
    expanded.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    expanded.__annotations__ = {p.name: p.annotation for p in parameters}
    return expanded
