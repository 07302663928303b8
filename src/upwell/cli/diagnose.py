"""`upwell diagnose`: what to use on a data set, and why."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from upwell.cli.options import Input, Seed, Target, as_arguments
from upwell.files.atomic import atomic_write, check_output
from upwell.files.class_folders import INSTRUMENT_SUFFIXES
from upwell.files.reading import Reading

PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def diagnose(
    path: Input,
    target: Target = None,
    estimator: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Run this estimator even where it is slow, such as cd or vss, or all. Repeatable.",
        ),
    ] = None,
    max_factors: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The largest dimension to consider.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of text.")] = False,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the scree plot: .png, .svg or .pdf.")
    ] = None,
    seed: Seed = 0,
    *,
    reading: Reading,
) -> None:
    """Say how imbalanced a data set is, how it was read, and whether to oversample it."""
    if plot is not None:
        if plot.suffix.lower() not in PLOT_SUFFIXES:
            raise ValueError(f"The plot's name must end in {', '.join(PLOT_SUFFIXES)}, not {plot}.")
        check_output(plot, path)

    from upwell.evaluation.diagnose import diagnosis
    from upwell.files.loading import load_dataset
    from upwell.report.diagnosis import print_code, print_diagnosis
    from upwell.report.terminal import terminal

    data = load_dataset(path, target, **vars(reading))
    result = diagnosis.diagnose(
        data.X,
        data.y,
        estimators=estimator or "quick",
        max_factors=max_factors,
        column_kinds=data.column_kinds,
        domain=data.domain,
        all_real=True,  # load_dataset has checked
        random_state=seed,
        **data.per_row,
    )
    found = result.to_dict()
    if plot is not None:
        from upwell.report.scree import DPI, scree_figure

        with atomic_write(plot) as draft:
            scree_figure(found).savefig(draft, dpi=DPI)
    if as_json:
        print(result.to_json())
        return
    console = terminal()
    print_diagnosis(found, console)
    if result.recommendation.command is not None:
        console.print("\nOr, from the shell:\n")
        print_code(_command(result.recommendation.command, path, target, reading), console)


def _command(name: str, path: Path, target: str | None, reading: Reading) -> str:
    """The next command to run, reading the input as this one did."""
    words = ["upwell", name, str(path), *(["--target", target] if target else [])]
    words += as_arguments(reading)
    if name == "resample":
        words += ["-o", _output_name(path)]
    return shlex.join(words)


def _output_name(path: Path) -> str:
    if path.is_dir():
        return f"{path.resolve()}-balanced"
    suffix = path.suffix if path.suffix.lower() in (".parquet", ".npz", ".tsv") else ".csv"
    if path.suffix.lower() in INSTRUMENT_SUFFIXES:
        suffix = ".n42"
    return f"{path.name.split('.')[0].lstrip('-') or 'data'}-balanced{suffix}"
