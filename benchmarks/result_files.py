"""The result files in benchmarks/results, from which the manual's figures are generated.

A file is a tidy table: the columns that name a case, a column for each measure averaged over the
trials, `trials`, and the `commit` that was measured.
"""

import subprocess
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

RESULTS = Path(__file__).parent / "results"


def read_results(study: str) -> pd.DataFrame:
    # A commit may look like a number, and a method may be called "None".
    return pd.read_csv(
        RESULTS / f"{study}.csv", dtype={"commit": str}, keep_default_na=False, na_values=[""]
    )


def write_results(
    study: str, table: pd.DataFrame, trials: int | pd.Series, replace: Sequence[str] = ()
) -> None:
    """Print a study's table and write it, without its index, to its result file.

    A run that covers part of a study names in `replace` the columns that tell the parts apart.
    The file's rows for the other parts are then kept.
    """
    git = ["git", "-C", str(RESULTS.parent), "rev-parse", "--short=7", "HEAD"]
    table = table.assign(trials=trials, commit=subprocess.check_output(git, text=True).strip())
    print(table.round(3).to_string(index=False))
    path = RESULTS / f"{study}.csv"
    if replace and path.exists():
        earlier = read_results(study)
        old, new = (
            pd.MultiIndex.from_frame(t[list(replace)].astype(str)) for t in (earlier, table)
        )
        table = pd.concat([earlier[~old.isin(new)], table])
    RESULTS.mkdir(exist_ok=True)
    table.to_csv(path, index=False, float_format="%.6g", lineterminator="\n")
