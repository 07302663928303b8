"""`upwell resample`: a file in, and the same file with new rare rows out."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from upwell.cli import arguments
from upwell.cli.display import progress, show_columns, show_counts, show_rules
from upwell.cli.options import Input, Method, Quiet, Seed, Target
from upwell.files.reading import STANDARD_STREAM, Reading

Output = Annotated[
    Path | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        help="Ends in .csv, .tsv, .parquet, .xlsx, .npz or .libsvm. Use - for standard output.",
    ),
]
Strategy = Annotated[
    list[str] | None,
    typer.Option(
        "--strategy",
        "--sampling-strategy",
        "-s",
        metavar="HOW",
        help="Which classes grow, and how far: auto (all, to the largest's size), minority, "
        "not-minority, a ratio to the largest such as 0.5, or sizes such as fraud=500.",
    ),
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="A setting of the method. Repeatable."),
]
Bounds = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COLUMN=LOW:HIGH",
        help="Keep new values within bounds, instead of the real range. Repeatable.",
    ),
]
Rules = Annotated[
    list[str] | None,
    typer.Option(
        "--rule",
        metavar="RULE",
        help="A rule for new rows, such as 'end >= start' or 'total == a + b'. Repeatable.",
    ),
]
NoSearch = Annotated[
    bool, typer.Option("--no-find-rules", help="Do not search the real rows for rules.")
]
Provenance = Annotated[
    bool,
    typer.Option(
        "--provenance", help="Add columns that say which rows are new, and from which real row."
    ),
]
Report = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Write an HTML page that shows new rows beside real ones."),
]
Format = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="csv, tsv, parquet, xlsx, npz or libsvm, if no suffix says so."
    ),
]


def resample(
    path: Input,
    target: Target = None,
    output: Output = None,
    strategy: Strategy = None,
    method: Method = None,
    settings: Settings = None,
    seed: Seed = 0,
    bounds: Bounds = None,
    rules: Rules = None,
    no_find_rules: NoSearch = False,
    provenance: Provenance = False,
    report: Report = None,
    format: Format = None,
    quiet: Quiet = False,
    *,
    reading: Reading,
) -> None:
    """Write the real rows as they are, and then new rare rows.

    Example: upwell resample train.csv --target label -o balanced.csv

    Resample training rows only. Scores on new rows, or on their seeds, are too good to be true.
    """
    if output is None and path != STANDARD_STREAM:
        raise ValueError("Name the output with -o FILE, or pass -o - for standard output.")
    output = output or STANDARD_STREAM
    parameters = arguments.parse_settings(settings or ()) | {
        "sampling_strategy": arguments.parse_strategy(strategy or ()),
        "random_state": seed,
        "bounds": arguments.parse_bounds(bounds or ()),
        "rules": rules,
        "find_rules": not no_find_rules,
    }

    from upwell.resampling import resample_file

    with progress(quiet) as stage:
        done = resample_file(
            path,
            output,
            target,
            method,
            settings=parameters,
            format=format,
            provenance=provenance,
            report=report,
            progress=stage,
            **vars(reading),
        )
    if not quiet:
        # Standard output may carry the table itself.
        stream = sys.stderr if output == STANDARD_STREAM else sys.stdout
        if done.columns:
            show_columns(done.columns, done.notes, stream)
        show_rules(done.rules, stream)
        show_counts(done.counts, done.added, output, stream)
        if report:
            print(f"See the new rows in {report}.", file=stream)
