"""Time `upwell resample` beside a script that does the same with pandas and imbalanced-learn.

Each run is a new process on simulated data, so start-up counts.

    python benchmarks/command_speed.py [--rows 1000 200000] [--repeats 3]
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from result_files import write_results

UPWELL = [sys.executable, "-c", "from upwell.cli.app import main; main()"]
SCRIPT = """
import sys
import pandas as pd
from imblearn.over_sampling import SMOTE

path, output, format = sys.argv[1:]
frame = getattr(pd, f"read_{format}")(path)
X, y = SMOTE(random_state=0).fit_resample(frame.drop(columns="label"), frame["label"])
getattr(X.assign(label=y), f"to_{format}")(output, index=False)
"""


def simulate(rows: int, seed: int = 0) -> pd.DataFrame:
    """20 measurements and 10 counts, with one row in 50 rare."""
    rng = np.random.default_rng(seed)
    rare = np.arange(rows) % 50 == 0
    columns = {f"x{j}": rng.normal(rare, 1).round(6) for j in range(20)}
    columns |= {f"n{j}": rng.integers(0, 10_000, rows) for j in range(10)}
    return pd.DataFrame(columns).assign(label=rare.astype(int))


def median_seconds(commands: list[list], repeats: int) -> list[float]:
    """Run the commands in turn, so that a change in the machine's load hits all alike."""
    times = [[] for _ in commands]
    for _ in range(repeats):
        for command, taken in zip(commands, times, strict=True):
            start = time.perf_counter()
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken) for taken in times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 200_000])
    parser.add_argument("--parquet-rows", type=int, nargs="+", default=[1000, 1_000_000])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        for format, sizes in (("csv", options.rows), ("parquet", options.parquet_rows)):
            path, output = Path(folder) / f"in.{format}", Path(folder) / f"out.{format}"
            commands = [
                [*UPWELL, "resample", path, "--target", "label", "-o", output],
                [sys.executable, "-c", SCRIPT, path, output, format],
            ]
            for rows in sizes:
                getattr(simulate(rows), f"to_{format}")(path, index=False)
                if rows == sizes[0]:
                    median_seconds(commands, 1)  # Fills the caches of compiled code.
                ours, theirs = median_seconds(commands, options.repeats)
                lines.append((format, rows, ours, theirs))
    table = pd.DataFrame(lines, columns=["format", "rows", "upwell", "pandas and SMOTE"])
    write_results("command_speed", table, options.repeats)


if __name__ == "__main__":
    main()
