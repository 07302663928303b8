"""`upwell train` and `upwell predict`: from a labelled file to alarms on a new one."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from upwell.cli.arguments import destination, option
from upwell.cli.options import Input, Quiet, Seed, Target, as_arguments
from upwell.files.reading import Reading
from upwell.report.progress import progress
from upwell.report.text import table

GROUPS = (
    "Rows with the same value, such as a patient's, are held out together. By default a repeated "
    "id is used; `none` turns that off."
)
_RATE = "The share of common rows that may raise an alarm, such as 0.01 or 1%."
_OUTPUT = "Ends in .csv, .tsv, .parquet, .xlsx or .npz. Use - for standard output."
_MODEL = "The file that `upwell train` wrote."
_MOST_LINES = 20
_EXPLAIN = "Name the columns that raised each alarm."


def _share(text: str) -> float:
    try:
        share = float(text.replace(",", ".").removesuffix("%")) / (100 if "%" in text else 1)
    except ValueError:
        share = 0
    if not 0 < share < 1:
        raise typer.BadParameter("Give a share between 0 and 1, such as 0.01 or 1%.")
    return share


FalseAlarmRate = Annotated[float | None, typer.Option(parser=_share, metavar="SHARE", help=_RATE)]


def train(
    path: Input,
    target: Target = None,
    *,
    output: Annotated[Path, option("FILE", "Such as model.upwell.", "--output", "-o")],
    false_alarm_rate: FalseAlarmRate = None,
    groups: Annotated[str | None, option("COLUMN", GROUPS)] = None,
    weights: Annotated[str | None, option("COLUMN", "How many rows each row stands for.")] = None,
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


def train_command(path: Path, target: str | None, reading: Reading, *options: str) -> str:
    """`upwell train`, reading the input as another command did."""
    words = ["upwell", "train", str(path), *(["--target", target] if target else [])]
    return shlex.join([*words, *as_arguments(reading), *options, "-o", "model.upwell"])


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help=_MODEL)],
    path: Input,
    output: Annotated[Path | None, option("FILE", _OUTPUT, "--output", "-o")] = None,
    top: Annotated[int | None, option("K", "Only the K likeliest rows, ranked.", min=1)] = None,
    explain: Annotated[bool, typer.Option("--explain", help=_EXPLAIN)] = False,
    false_alarm_rate: FalseAlarmRate = None,
    format: Annotated[str | None, option("NAME", "The output's, if no suffix says so.")] = None,
    quiet: Quiet = False,
    *,
    reading: Reading,
) -> None:
    """Write new rows as they are, with a prediction and a probability for each.

    Example: upwell predict model.upwell new.csv -o predictions.csv
    """
    output, where, stream = destination(path, output)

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
        total = sum(counts.values())
        rows = [(label, f"{n:,}", f"{n / total:.1%}") for label, n in counts.items()]
        if len(rows) > _MOST_LINES:
            rows[_MOST_LINES:] = [(f"({len(rows) - _MOST_LINES} more)", "", "")]
        print(table(["prediction", "rows", "share"], rows, {1, 2}), file=stream)
        written = f"the {top:,} likeliest of {total:,}" if top and top < total else f"{total:,}"
        print(f"\nWrote {written} row{'s' * (total > 1)} to {where}.", file=stream)
