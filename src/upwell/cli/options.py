"""Arguments and options that several commands share.

A command that reads a table declares a keyword-only parameter `reading: Reading` and passes on
`**vars(reading)`. The application turns that one parameter into all of `READING_OPTIONS`.
"""

import functools
from collections.abc import Callable
from inspect import Parameter, signature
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


READING_OPTIONS: dict[str, tuple[Any, ...]] = {
    "column_kinds": (
        list[str],
        "COLUMN=KIND",
        "Read a column as continuous, integer, few-valued, boolean, category, one-hot, datetime, "
        "id or text. Ids are no features, and new rows copy them. Repeatable.",
        "--kind",
    ),
    "separator": (str, "CHAR", "The character between cells, or 'tab'."),
    "encoding": (str, "NAME", "The text encoding, such as cp1250 or shift_jis."),
    "header": (bool, None, "Whether the table's first row holds names."),
    "decimal": (str, "CHAR", "The decimal mark: '.' or ','."),
    "date_format": (str, "FORMAT", "How dates are written, such as %d/%m/%Y."),
    "missing": (list[str], "TEXT", "Marks a missing cell, as ? and NA do. Repeatable."),
    "sheet": (str, "NAME", "The sheet of a workbook."),
    "text": (list[str], "COLUMN", "Take this column as text, whatever it looks like. Repeatable."),
    "all_real": (
        bool,
        None,
        "Take every row as real, even if the file looks resampled.",
        "--all-real",
    ),
    "domain": (str, "NAME", "What the rows are: table, series, image or text."),
    "time_axis": (int, "N", "The axis of time in series: 1, or 2 if it is last."),
    "channels": (int, "N", "How many channels each flat row of series holds."),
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
    declared = signature(command, eval_str=True)
    if "reading" not in declared.parameters:
        return command

    @functools.wraps(command)
    def expanded(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in READING_OPTIONS}
        given["column_kinds"] = parse_kinds(given["column_kinds"] or ()) or None
        command(**arguments, reading=Reading(**{k: v for k, v in given.items() if v is not None}))

    parameters = [p for p in declared.parameters.values() if p.name != "reading"]
    for name, (kind, metavar, text, *names) in READING_OPTIONS.items():
        typed = Annotated[kind | None, option(metavar, text, *names)]  # type: ignore[valid-type]
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=typed))
    expanded.__signature__ = declared.replace(parameters=parameters)  # type: ignore[attr-defined]
    expanded.__annotations__ = {p.name: p.annotation for p in parameters}
    return expanded
