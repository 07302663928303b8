"""`upwell train` and `upwell predict`: from a labelled file to alarms on a new one."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from upwell.cli.display import progress, show
from upwell.cli.options import Input, Quiet, Seed, Target
from upwell.files.reading import STANDARD_STREAM, Reading


def _share(text: str) -> float:
    try:
        share = float(text.replace(",", ".").removesuffix("%")) / (100 if "%" in text else 1)
    except ValueError:
        share = 0
    if not 0 < share < 1:
        raise typer.BadParameter("Give a share between 0 and 1, such as 0.01 or 1%.")
    return share


FalseAlarmRate = Annotated[
    float | None,
    typer.Option(
        parser=_share,
        metavar="SHARE",
        help="The share of common rows that may raise an alarm, such as 0.01 or 1%.",
    ),
]


def train(
    path: Input,
    target: Target = None,
    *,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Such as model.upwell.")
    ],
    false_alarm_rate: FalseAlarmRate = None,
    groups: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN",
            help="Rows with the same value, such as a patient's, are held out together. By default "
            "a repeated id is used; `none` turns that off.",
        ),
    ] = None,
    weights: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="How many rows each row stands for.")
    ] = None,
    seed: Seed = 0,
    quiet: Quiet = False,
    reading: Reading,
) -> None:
    """Learn to find the rare cases, and say how well that will work.

    Example: upwell train data.csv --target label -o model.upwell
    """
    from upwell.detection.training import train_file

    with progress(quiet) as stage:
        found = train_file(
            path,
            output,
            target,
            false_alarm_rate=false_alarm_rate,
            groups=groups,
            weights=weights,
            random_state=seed,
            progress=stage,
            **vars(reading),
        )
    if not quiet:
        new = "new-folder" if path.is_dir() else f"new{path.suffix or '.csv'}"
        command = shlex.join(["upwell", "predict", str(output), new, "-o", "predictions.csv"])
        print(f"{found}\n\nWrote {output}. To find the rare cases among new rows:\n  {command}")
        print("Add --explain for reasons, or --false-alarm-rate to trade misses against alarms.")


def predict(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="The file that `upwell train` wrote.")
    ],
    path: Input,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Ends in .csv, .tsv, .parquet, .xlsx or .npz. Use - for standard output.",
        ),
    ] = None,
    top: Annotated[
        int | None, typer.Option(min=1, metavar="K", help="Only the K likeliest rows, ranked.")
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Name the columns that raised each alarm.")
    ] = False,
    false_alarm_rate: FalseAlarmRate = None,
    format: Annotated[
        str | None, typer.Option(metavar="NAME", help="The output's format, if no suffix says so.")
    ] = None,
    quiet: Quiet = False,
    *,
    reading: Reading,
) -> None:
    """Write new rows as they are, with a prediction and a probability for each.

    Example: upwell predict model.upwell new.csv -o predictions.csv
    """
    if output is None and path != STANDARD_STREAM:
        raise ValueError("Name the output with -o FILE, or pass -o - for standard output.")
    output = output or STANDARD_STREAM

    from upwell.detection.predicting import predict_file

    with progress(quiet) as stage:
        counts = predict_file(
            model,
            path,
            output,
            top=top,
            explain=explain,
            false_alarm_rate=false_alarm_rate,
            format=format,
            progress=stage,
            **vars(reading),
        )
    if not quiet:
        # Standard output may carry the table itself.
        piped, total = output == STANDARD_STREAM, sum(counts.values())
        stream = sys.stderr if piped else sys.stdout
        rows = [[str(label), f"{n:,}", f"{n / total:.1%}"] for label, n in counts.items()]
        show(["prediction", "rows", "share"], rows, text_columns=1, file=stream)
        written = f"the {top:,} likeliest of {total:,}" if top and top < total else f"{total:,}"
        where = "standard output" if piped else output
        print(f"\nWrote {written} row{'s' * (total > 1)} to {where}.", file=stream)
