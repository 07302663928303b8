"""`upwell compare`: what is best on this file, and does oversampling help?"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from upwell.cli.arguments import option
from upwell.cli.options import Input, Quiet, Seed, Target
from upwell.cli.train import GROUPS, train_command
from upwell.files.atomic import check_output
from upwell.files.reading import Reading
from upwell.report.text import wrapped
from upwell.samplers.methods import METHODS, make_sampler

if TYPE_CHECKING:
    from upwell.files.loading import Dataset

_SCORES = "Write the scores, as .csv or .json. Repeatable."
_METRIC = (
    "The metric that decides, such as g_mean, roc_auc, average_precision, f1, recall_at_1% (of "
    "false alarms) or precision_at_50 (top rows)."
)
_METHOD = f"Try these, beside duplication and SMOTE: {', '.join(METHODS)}. Repeatable."
_MAX_ROWS = "Sample down to this size, in place of 2,000 to 20,000."
_CHECKPOINT = "Keep finished fits here. Otherwise they lie beside the output until done."


def compare(
    path: Input,
    target: Target = None,
    report: Annotated[Path | None, option("FILE", "Write the report, an HTML page.")] = None,
    scores: Annotated[list[Path] | None, option("FILE", _SCORES)] = None,
    groups: Annotated[str | None, option("COLUMN", GROUPS)] = None,
    time: Annotated[str | None, option("COLUMN", "Train on earlier rows, test on later.")] = None,
    metric: Annotated[str, option("NAME", _METRIC)] = "balanced_accuracy",
    method: Annotated[list[str] | None, option("NAME", _METHOD)] = None,
    folds: Annotated[int | None, option("N", "Folds, in place of 5 times 2.", min=2)] = None,
    max_rows: Annotated[int | None, option("N", _MAX_ROWS, min=100)] = None,
    jobs: Annotated[int, option("N", "Processes; -1 is one per core.")] = -1,
    checkpoint: Annotated[Path | None, option("FOLDER", _CHECKPOINT)] = None,
    seed: Seed = 0,
    quiet: Quiet = False,
    *,
    reading: Reading,
) -> None:
    """Find the model that is likeliest to be best on your data, and test oversampling."""
    outputs = [output for output in (report, *(scores or [])) if output is not None]
    for output in outputs:  # Refuse now what would fail only after the study.
        check_output(output, path)
        suffixes = (".html", ".htm") if output is report else (".csv", ".json")
        if output.is_dir() or output.suffix.lower() not in suffixes:
            raise ValueError(f"{output} must be a file whose name ends in {' or '.join(suffixes)}.")
    if jobs == 0:
        raise ValueError("--jobs must be 1 or more, or -1 for one per core.")

    from pandas.api.types import infer_dtype

    from upwell.evaluation.advice import FAVOURITE
    from upwell.evaluation.compare import comparison, page
    from upwell.evaluation.compare.checkpoint import discard
    from upwell.files.loading import load_dataset

    ungrouped = groups == "none"
    aside = [name for name in (None if ungrouped else groups, time) if name is not None]
    data = load_dataset(path, target, aside=aside, **vars(reading))
    times = None if time is None else data.aside[time]
    if time and infer_dtype(times) in ("string", "mixed", "mixed-integer", "categorical"):
        raise ValueError(
            f"The time column {time!r} holds text, which has no sure order. Use numbers or dates, "
            "and say how dates are written with --date-format."
        )
    samplers = [make_sampler(name) for name in dict.fromkeys(method)] if method else None
    folder = checkpoint or (Path(f"{outputs[0]}.partial") if outputs else None)
    result = comparison.compare(
        data.table,
        data.y,
        samplers=samplers,
        metric=metric,
        groups=False if ungrouped else data.groups if groups is None else data.aside[groups],
        time=times,
        column_kinds=data.column_kinds,
        domain=data.domain,
        all_real=True,  # load_dataset has checked
        cv=folds,
        max_rows=max_rows or "auto",
        n_jobs=jobs,
        progress=False if quiet else None,
        checkpoint=folder,
        random_state=seed,
        **data.per_row,
    )
    result.code = _loading_code(path, target, reading, data, groups) + result.code
    # Files come first, since printing fails where a pipe such as `| head` has closed.
    for output in scores or []:
        (result.to_json if output.suffix.lower() == ".json" else result.to_csv)(output)
    if report is not None:
        result.to_html(report)
    if folder is not None and checkpoint is None:
        discard(folder)
    print(*map(wrapped, result.verdict.split("\n\n")), sep="\n\n")
    if quiet:
        return
    if result.winner.method == FAVOURITE:
        options = [] if groups is None else ["--groups", groups]
        if rate := result.pipeline(*result.winner).get_params()["false_alarm_rate"]:
            options += ["--false-alarm-rate", f"{rate:g}"]
        print(f"\nTo train it:\n\n{train_command(path, target, reading, *options)}")
    if not result.scores.empty:
        print(f"\n{page.ranking(result)}")
    print(f"\nCode for the winner:\n\n{result.code}")
    if outputs:
        print(f"Wrote {', '.join(map(str, outputs))}", file=sys.stderr)


def _loading_code(
    path: Path, target: str | None, reading: Reading, data: "Dataset", groups: str | None
) -> str:
    """The lines that read the input as this command did, for the library's code to follow."""
    options = {"aside": list(data.aside)} if data.aside else {}
    options |= {k: v for k, v in vars(reading).items() if v != getattr(Reading, k)}
    arguments = [repr(str(path)), repr(target), *(f"{k}={v!r}" for k, v in options.items())]
    lines = ["from upwell import load_dataset", "", f"data = load_dataset({', '.join(arguments)})"]
    lines += ["X, y = data.X, data.y", *(f"{n} = data.per_row[{n!r}]" for n in data.per_row)]
    if groups in data.aside:
        lines.append(f"groups = data.aside[{groups!r}]")
    elif groups is None and data.groups is not None:
        lines.append("groups = data.groups")
    return "\n".join(lines) + "\n\n"
