"""`upwell resample`: a file in, and the same file with new rare rows out."""

from pathlib import Path
from typing import Annotated

import typer

from upwell.cli import arguments
from upwell.cli.arguments import destination, option
from upwell.cli.options import Input, Method, Quiet, Seed, Target
from upwell.files.reading import Reading
from upwell.report.progress import progress
from upwell.report.text import first, names_by_kind, printable, table

MOST_NAMES, MOST_RULES = 30, 20

_OUTPUT = "Ends in .csv, .tsv, .parquet, .xlsx, .npz or .libsvm. Use - for standard output."
_STRATEGY = (
    "Which classes grow, and how far: auto (all, to the largest's size), minority, not-minority, "
    "a ratio to the largest such as 0.5, or sizes such as fraud=500."
)
_SET = "A setting of the method. Repeatable."
_BOUNDS = "Keep new values within bounds, instead of the real range. Repeatable."
_RULE = "A rule for new rows, such as 'end >= start' or 'total == a + b'. Repeatable."
_NO_SEARCH = "Do not search the real rows for rules."
_PROVENANCE = "Add columns that say which rows are new, and from which real row."
_REPORT = "Write an HTML page that shows new rows beside real ones."
_FORMAT = "csv, tsv, parquet, xlsx, npz or libsvm, if no suffix says so."


def resample(
    path: Input,
    target: Target = None,
    output: Annotated[Path | None, option("FILE", _OUTPUT, "--output", "-o")] = None,
    strategy: Annotated[
        list[str] | None, option("HOW", _STRATEGY, "--strategy", "--sampling-strategy", "-s")
    ] = None,
    method: Method = None,
    settings: Annotated[list[str] | None, option("NAME=VALUE", _SET, "--set")] = None,
    seed: Seed = 0,
    bounds: Annotated[list[str] | None, option("COLUMN=LOW:HIGH", _BOUNDS)] = None,
    rules: Annotated[list[str] | None, option("RULE", _RULE, "--rule")] = None,
    no_find_rules: Annotated[bool, typer.Option("--no-find-rules", help=_NO_SEARCH)] = False,
    provenance: Annotated[bool, typer.Option("--provenance", help=_PROVENANCE)] = False,
    report: Annotated[Path | None, option("FILE", _REPORT)] = None,
    format: Annotated[str | None, option("NAME", _FORMAT)] = None,
    quiet: Quiet = False,
    *,
    reading: Reading,
) -> None:
    """Write the real rows as they are, and then new rare rows.

    Example: upwell resample train.csv --target label -o balanced.csv

    Resample training rows only. Scores on new rows, or on their parents, are far too good.
    """
    output, where, stream = destination(path, output)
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
    if quiet:
        return
    parts = [printable(f"Input: {'; '.join(done.notes)}.")] if done.notes else []
    if kinds := names_by_kind(done.columns):
        lines = [(kind, ", ".join(first(names, MOST_NAMES))) for kind, names in kinds.items()]
        parts.append(table(["read as", "columns"], lines))
    if done.rules:
        parts.append("\n  ".join(["New rows keep these rules:", *first(done.rules, MOST_RULES)]))
    sizes = [(label, old, done.added.get(label, 0)) for label, old in done.counts.items()]
    rows = [(label, f"{old:,}", f"{new:,}", f"{old + new:,}") for label, old, new in sizes]
    parts.append(table(["class", "before", "new", "after"], rows, {1, 2, 3}))
    real, added = sum(done.counts.values()), sum(done.added.values())
    parts.append(f"Wrote {real:,} real and {added:,} new rows to {where}.")
    print(*parts, sep="\n\n", file=stream)
    if report:
        print(f"See the new rows in {report}.", file=stream)
