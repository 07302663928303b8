"""`upwell resample`: a file in, and the same file with new rare rows out."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from upwell.cli import arguments
from upwell.cli.display import progress, show_columns, show_counts
from upwell.cli.media import is_media, resample_media
from upwell.cli.methods import make_sampler
from upwell.cli.options import Input, Method, Quiet, Seed, Target
from upwell.files.atomic import check_output
from upwell.files.reading import STANDARD_STREAM, Reading

Output = Annotated[
    Path | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        help="Ends in .csv, .tsv, .parquet, .xlsx or .npz. Use - for standard output.",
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
Kinds = Annotated[
    list[str] | None,
    typer.Option(
        "--kind",
        metavar="COLUMN=KIND",
        help="Read a column as continuous, integer, few-valued, boolean, category, one-hot, "
        "datetime, id or text. A new row copies its seed's id, so use id for groups and weights. "
        "Repeatable.",
    ),
]
Bounds = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COLUMN=LOW:HIGH",
        help="Keep new values within bounds, instead of the real range. Repeatable.",
    ),
]
Provenance = Annotated[
    bool,
    typer.Option(
        "--provenance", help="Add columns that say which rows are new, and from which real row."
    ),
]
Format = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="csv, tsv, parquet, xlsx or npz, if no suffix says so."),
]


def resample(
    path: Input,
    target: Target = None,
    output: Output = None,
    strategy: Strategy = None,
    method: Method = None,
    settings: Settings = None,
    seed: Seed = 0,
    kinds: Kinds = None,
    bounds: Bounds = None,
    provenance: Provenance = False,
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
    if output != STANDARD_STREAM:
        check_output(output, Path("/dev/stdin") if path == STANDARD_STREAM else path)
    parameters = arguments.parse_settings(settings or ()) | {
        "sampling_strategy": arguments.parse_strategy(strategy or ()),
        "random_state": seed,
    }
    if is_media(path):
        if kinds or bounds or provenance or format or reading != Reading():
            raise ValueError(
                "Spectra and pictures take only --target, --strategy, --method, --set and --seed."
            )
        _resample_media(path, output, target, method, parameters, quiet)
        return
    parameters["column_kinds"] = arguments.parse_kinds(kinds or ())
    parameters["bounds"] = arguments.parse_bounds(bounds or ())

    from upwell.cli.streaming import resample_file
    from upwell.files.formats import output_format

    format = output_format(output, format)
    recipe = make_sampler(method, **parameters).recipe()
    with progress(quiet) as stage:
        done = resample_file(path, output, format, target, reading, recipe, provenance, stage)
    if not quiet:
        # Standard output may carry the table itself.
        stream = sys.stderr if output == STANDARD_STREAM else sys.stdout
        show_columns(done.columns, done.notes, stream)
        show_counts(done.counts, done.added, output, stream)


def _resample_media(
    path: Path,
    output: Path,
    target: str | None,
    method: str | None,
    parameters: dict[str, Any],
    quiet: bool,
) -> None:
    if isinstance(sizes := parameters["sampling_strategy"], dict):
        parameters["sampling_strategy"] = lambda y: arguments.name_classes(sizes, set(y.tolist()))
    with progress(quiet) as stage:
        stage("Resampling", None)
        sampler = resample_media(path, output, target=target, method=method, **parameters)
    if not quiet:
        show_counts(sampler.synthesiser_.counts, sampler.sampling_strategy_, output, sys.stdout)
