"""`upwell diagnose`: what to use on a data set, and why."""

from pathlib import Path
from typing import Annotated

import typer

from upwell.cli.arguments import option
from upwell.cli.options import Input, Seed, Target
from upwell.cli.train import train_command
from upwell.files.atomic import atomic_write, check_output
from upwell.files.reading import Reading

PLOT_SUFFIXES = (".png", ".svg", ".pdf")

_ESTIMATOR = "Run this estimator even where it is slow, such as cd or vss, or all. Repeatable."


def diagnose(
    path: Input,
    target: Target = None,
    estimator: Annotated[list[str] | None, option("NAME", _ESTIMATOR)] = None,
    max_factors: Annotated[int | None, option("N", "The most dimensions to try.", min=1)] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of text.")] = False,
    plot: Annotated[Path | None, option("FILE", "Draw the scree plot: .png, .svg or .pdf.")] = None,
    seed: Seed = 0,
    *,
    reading: Reading,
) -> None:
    """Say what to use on a data set, how imbalanced it is, and how it was read."""
    if plot is not None:
        if plot.suffix.lower() not in PLOT_SUFFIXES:
            raise ValueError(f"The plot's name must end in {', '.join(PLOT_SUFFIXES)}, not {plot}.")
        check_output(plot, path)

    from upwell.evaluation.diagnose import diagnosis, sections
    from upwell.files.loading import load_dataset
    from upwell.report.pages import new_axes

    data = load_dataset(path, target, **vars(reading))
    result = diagnosis.diagnose(
        data.table,
        data.y,
        estimators=estimator or "quick",
        max_factors=max_factors,
        column_kinds=data.column_kinds,
        domain=data.domain,
        all_real=True,  # load_dataset has checked
        random_state=seed,
        **data.per_row,
    )
    if plot is not None:
        with atomic_write(plot) as draft:
            result.plot(new_axes((7, 4.2))).figure.savefig(draft)  # type: ignore[union-attr]
    code = f"To train it:\n\n{train_command(path, target, reading)}\n\nIn Python:\n\n{result.code}"
    report = [sections.advice(result)._replace(code=code), *sections.findings(result)]
    print(*([result.to_json()] if as_json else report), sep="\n\n")
