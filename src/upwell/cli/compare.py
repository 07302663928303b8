"""`upwell compare`: does oversampling help on this file?"""

import dataclasses
import shutil
import sys
import textwrap
from pathlib import Path
from typing import Annotated, Any

import typer

from upwell.cli.options import Input, Quiet, Seed, Target
from upwell.files.atomic import check_output
from upwell.files.reading import Reading
from upwell.samplers.methods import METHODS, make_sampler


def _option(metavar: str, text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, **settings)


def compare(
    path: Input,
    target: Target = None,
    report: Annotated[Path | None, _option("FILE", "Write the report, an HTML page.")] = None,
    scores: Annotated[
        list[Path] | None, _option("FILE", "Write the scores, as .csv or .json. Repeatable.")
    ] = None,
    groups: Annotated[
        str | None, _option("COLUMN", "Keep rows with the same value on one side of each split.")
    ] = None,
    time: Annotated[str | None, _option("COLUMN", "Train on earlier rows, test on later.")] = None,
    metric: Annotated[
        str, _option("NAME", "Decides: balanced_accuracy, g_mean, roc_auc or average_precision.")
    ] = "balanced_accuracy",
    method: Annotated[
        list[str] | None,
        _option(
            "NAME", f"Try these, beside duplication and SMOTE: {', '.join(METHODS)}. Repeatable."
        ),
    ] = None,
    folds: Annotated[int | None, _option("N", "Folds, in place of 5 times 2.", min=2)] = None,
    max_rows: Annotated[
        int | None, _option("N", "Sample down to this size, in place of 2,000 to 20,000.", min=100)
    ] = None,
    jobs: Annotated[int, _option("N", "Processes; -1 is one per core.")] = -1,
    checkpoint: Annotated[
        Path | None,
        _option(
            "FOLDER", "Keep finished fits here. Otherwise they lie beside the output until done."
        ),
    ] = None,
    seed: Seed = 0,
    quiet: Quiet = False,
    *,
    reading: Reading,
) -> None:
    """Find out whether oversampling beats class weights and a moved threshold on your data."""
    outputs = _check_outputs(path, report, scores or [])
    if jobs == 0:
        raise ValueError("--jobs must be 1 or more, or -1 for one per core.")

    from upwell.evaluation.compare import comparison
    from upwell.evaluation.compare.candidates import default_samplers
    from upwell.evaluation.compare.checkpoint import Checkpoint
    from upwell.files.loading import load_dataset

    data = load_dataset(path, target, aside=[groups, time], **vars(reading))
    extras = {k: v for k, v in {"groups": data.groups, **data.per_row}.items() if v is not None}
    if time is not None:
        _check_time(data.aside[time], time)
    per_row: dict[str, str] = {
        name: f"extras[{name!r}]" for name in ("groups", "live_time") if name in extras
    }
    if groups is not None:
        per_row["groups"] = f"aside[{groups!r}]"
    samplers: Any = [make_sampler(name) for name in dict.fromkeys(method)] if method else None
    if samplers is None and "sampler" in extras:
        suited = extras["sampler"]
        samplers = default_samplers(sparse=False) | {type(suited).__name__: suited}
    folder = checkpoint or (Path(f"{outputs[0]}.partial") if outputs else None)
    result = comparison.compare(
        data.X,
        data.y,
        samplers=samplers,
        metric=metric,
        groups=extras.get("groups") if groups is None else data.aside[groups],
        time=None if time is None else data.aside[time],
        live_time=extras.get("live_time"),
        cv=folds,
        max_rows=max_rows or "auto",
        n_jobs=jobs,
        progress=False if quiet else None,
        checkpoint=folder,
        random_state=seed,
    )
    result.code = _loading_code(result.code, path, target, [groups, time], reading, per_row)
    # Files come first, since printing fails where a pipe such as `| head` has closed.
    for output in scores or []:
        (result.to_json if output.suffix.lower() == ".json" else result.to_csv)(output)
    if report is not None:
        result.to_html(report)
    if folder is not None and checkpoint is None:
        Checkpoint(folder).discard()
    width = min(shutil.get_terminal_size().columns, 100)
    print("\n\n".join(textwrap.fill(part, width) for part in result.verdict.split("\n\n")))
    if not quiet:
        print(f"\n{_leaderboard(result)}\n\nCode for the winner:\n\n{result.code}")
    if outputs and not quiet:
        print(f"Wrote {', '.join(map(str, outputs))}", file=sys.stderr)


def _check_outputs(path: Path, report: Path | None, scores: list[Path]) -> list[Path]:
    """Refuse now what would fail only after the study."""
    outputs = [output for output in (report, *scores) if output is not None]
    for output in outputs:
        check_output(output, path)
        suffixes = (".html", ".htm") if output is report else (".csv", ".json")
        if output.is_dir() or output.suffix.lower() not in suffixes:
            raise ValueError(f"{output} must be a file whose name ends in {' or '.join(suffixes)}.")
    return outputs


def _check_time(values: Any, column: str) -> None:
    import pandas as pd

    if pd.api.types.infer_dtype(values) in ("string", "mixed", "mixed-integer", "categorical"):
        raise ValueError(
            f"The time column {column!r} holds text, such as {next(iter(values))!r}, which has no "
            "sure order. Use numbers or dates, and say how dates are written with --date-format."
        )


def _leaderboard(result: Any) -> str:
    """Each method with its best classifier."""
    rows = result.summary[result.summary.metric == result.metric]
    best = rows.sort_values("mean", ascending=False, kind="stable").drop_duplicates("method")
    left, middle = best.method.str.len().max(), max(best.classifier.str.len().max(), 15)
    lines = [f"{'method':{left}}  {'best classifier':{middle}}  {result.metric} (95% interval)"]
    lines += [
        f"{method:{left}}  {classifier:{middle}}  {mean:.3f} ({low:.2f} to {high:.2f})"
        for method, classifier, _, mean, low, high in best.itertuples(index=False)
    ]
    return "\n".join(lines)


def _loading_code(
    code: str,
    path: Path,
    target: str | None,
    aside: list[str | None],
    reading: Reading,
    per_row: dict[str, str],
) -> str:
    """The library's code, with the lines that read the file as this command did."""
    imports, body = code.split("\n\n", 1)
    lines = ["from pathlib import Path", imports, "from upwell.cli.inputs import load_dataset"]
    arguments = [f"Path({str(path)!r})", repr(target)]
    if names := [name for name in aside if name is not None]:
        arguments.append(f"aside={names!r}")
    if said := [f"{k}={v!r}" for k, v in dataclasses.asdict(reading).items() if v is not None]:
        lines.append("from upwell.files.reading import Reading")
        arguments.append(f"reading=Reading({', '.join(said)})")
    lines += ["", f"data = load_dataset({', '.join(arguments)})", "X, y = data.X, data.y"]
    return "\n".join([*lines, *(f"{name} = data.{at}" for name, at in per_row.items()), "", body])
