"""Measure the peak memory of `upwell resample` on a simulated file of several gigabytes.

Needs a Unix, and room in the temporary folder for about three times the file. It fails
if the peak reaches 1 GB.

    python benchmarks/streaming.py [--gigabytes 4] [--formats csv parquet] [--strategy auto]
"""

import argparse
import io
import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

UPWELL = [sys.executable, "-c", "from upwell.cli.app import main; main()"]
BLOCK_ROWS = 500_000


def simulate(path: Path, size: float) -> None:
    """Write one block of rows again and again: 24 floats, 4 counts and a category, 0.1% rare."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.parquet

    rng = np.random.default_rng(0)
    rare = np.arange(BLOCK_ROWS) % 1000 == 0
    columns = {f"x{j}": rng.normal(rare, 1) for j in range(24)}
    columns |= {f"n{j}": rng.integers(0, 10_000, BLOCK_ROWS) for j in range(4)}
    columns["site"] = rng.choice(["north", "south", "east", "west"], BLOCK_ROWS)
    block = pa.table(columns | {"label": np.where(rare, "rare", "common")})
    with path.open("wb") as file:
        if path.suffix == ".parquet":
            with pyarrow.parquet.ParquetWriter(file, block.schema) as writer:
                while file.tell() < size:
                    writer.write_table(block)
        else:
            pyarrow.csv.write_csv(block, text := io.BytesIO())
            header, _, lines = text.getvalue().partition(b"\n")
            file.write(header + b"\n")
            while file.tell() < size:
                file.write(lines)


def measure(path: Path, output: Path, strategy: str) -> float:
    """The command's peak resident memory in bytes."""
    command = [*UPWELL, "resample", path, "-t", "label", "-s", strategy, "-o", output]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The command failed.")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=4)
    parser.add_argument("--formats", nargs="+", default=["csv", "parquet"])
    parser.add_argument("--strategy", default="auto")
    options = parser.parse_args()
    lines = []
    for format in options.formats:
        with tempfile.TemporaryDirectory() as folder:
            path, output = Path(folder) / f"in.{format}", Path(folder) / f"out.{format}"
            # A child's peak starts from its parent's, so this process must stay small.
            with multiprocessing.Pool(1) as pool:
                pool.apply(simulate, (path, options.gigabytes * 2**30))
            peak = measure(path, output, options.strategy)
            lines.append(
                (format, path.stat().st_size / 1e9, output.stat().st_size / 1e9, peak / 1e6)
            )

    import pandas as pd
    from result_files import write_results

    table = pd.DataFrame(lines, columns=["format", "input_gb", "output_gb", "peak_mb"])
    write_results("streaming", table, trials=1, replace=["format"])
    if table["peak_mb"].max() >= 1000:
        sys.exit("The peak reached 1 GB.")


if __name__ == "__main__":
    main()
