"""`upwell diagnose`: what to use on a data set, and why."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from upwell.cli.options import Input, Seed, Target, as_arguments
from upwell.files.atomic import atomic_write, check_output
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
    """Say what to use on a data set, how imbalanced it is, and how it was read."""
    if plot is not None:
        if plot.suffix.lower() not in PLOT_SUFFIXES:
            raise ValueError(f"The plot's name must end in {', '.join(PLOT_SUFFIXES)}, not {plot}.")
        check_output(plot, path)

    from upwell.evaluation.advice import FAVOURITE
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
    console.print(f"\nTo train {FAVOURITE} from the shell:\n")
    print_code(train_command(path, target, reading), console)


def train_command(path: Path, target: str | None, reading: Reading, *options: str) -> str:
    """`upwell train`, reading the input as this command did."""
    words = ["upwell", "train", str(path), *(["--target", target] if target else [])]
    return shlex.join([*words, *as_arguments(reading), *options, "-o", "model.upwell"])
