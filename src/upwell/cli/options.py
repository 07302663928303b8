"""Arguments and options that several commands share.

A command that reads a table declares a keyword-only parameter `reading: Reading` and passes on
`**vars(reading)`. The application turns that one parameter into all of `READING_OPTIONS`.
"""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from upwell.cli.arguments import option, parse_kinds
from upwell.files.reading import Reading
from upwell.samplers.methods import METHODS

_INPUT = (
    "A table (CSV, TSV, Parquet, Excel, npz, ARFF, KEEL or libsvm; - for standard input), "
    "or a folder of spectra or pictures."
)
_TARGET = (
    "The column that holds the class: its name, its number from 1, or `last`. "
    "For several labels to a row, their columns of 0 and 1: a,b,c."
)
_SEED = "The same seed gives the same result."

Input = Annotated[Path, typer.Argument(metavar="INPUT", help=_INPUT, show_default=False)]
Target = Annotated[str | None, option("COLUMN", _TARGET, "--target", "-t")]
Method = Annotated[str | None, option("NAME", f"One of {', '.join(METHODS)}.", "--method", "-m")]
Seed = Annotated[int, option("N", _SEED, "--seed", min=0, max=2**32 - 1)]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Show no summary and no progress bar.")]


def _reading_option(kind: Any, metavar: str | None, text: str, *names: str) -> Any:
    return Annotated[kind | None, typer.Option(*names, metavar=metavar, help=text)]


READING_OPTIONS = {
    "column_kinds": _reading_option(
        list[str],
        "COLUMN=KIND",
        "Read a column as continuous, integer, few-valued, boolean, category, one-hot, datetime, "
        "id or text. Ids are no features, and new rows copy them. Repeatable.",
        "--kind",
    ),
    "separator": _reading_option(str, "CHAR", "The character between cells, or 'tab'."),
    "encoding": _reading_option(str, "NAME", "The text encoding, such as cp1250 or shift_jis."),
    "header": _reading_option(bool, None, "Whether the table's first row holds names."),
    "decimal": _reading_option(str, "CHAR", "The decimal mark: '.' or ','."),
    "date_format": _reading_option(str, "FORMAT", "How dates are written, such as %d/%m/%Y."),
    "missing": _reading_option(
        list[str], "TEXT", "Marks a missing cell, as ? and NA do. Repeatable."
    ),
    "sheet": _reading_option(str, "NAME", "The sheet of a workbook."),
    "text": _reading_option(
        list[str], "COLUMN", "Take this column as text, whatever it looks like. Repeatable."
    ),
    "all_real": _reading_option(
        bool, None, "Take every row as real, even if the file looks resampled.", "--all-real"
    ),
    "domain": _reading_option(str, "NAME", "What the rows are: table, series, image or text."),
    "time_axis": _reading_option(int, "N", "The axis of time in series: 1, or 2 if it is last."),
    "channels": _reading_option(int, "N", "How many channels each flat row of series holds."),
}


def as_arguments(reading: Reading) -> list[str]:
    """The options that give `reading`, for a command that the user is told to run."""
    words = [f"--kind={name}={kind}" for name, kind in (reading.column_kinds or {}).items()]
    words += {True: ["--header"], False: ["--no-header"], None: []}[reading.header]
    for name, given in vars(reading).items():
        for value in [given] if type(given) in (str, int) else given if type(given) is list else []:
            words += [f"--{name.replace('_', '-')}", str(value)]
    return words + ["--all-real"] * reading.all_real


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's `reading` parameter, if it has one, by an option for each field."""
    signature = inspect.signature(command, eval_str=True)
    if "reading" not in signature.parameters:
        return command

    @functools.wraps(command)
    def expanded(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in READING_OPTIONS}
        given["column_kinds"] = parse_kinds(given["column_kinds"] or ()) or None
        command(**arguments, reading=Reading(**{k: v for k, v in given.items() if v is not None}))

    parameters = [p for p in signature.parameters.values() if p.name != "reading"] + [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=each)
        for name, each in READING_OPTIONS.items()
    ]
    expanded.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    expanded.__annotations__ = {p.name: p.annotation for p in parameters}
    return expanded
