"""Measure the peak memory of `upwell resample` on a simulated file of several gigabytes.

Needs a Unix, and room in the temporary folder for about three times the file. Prints a Markdown
table, and fails if the peak reaches 1 GB.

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


def measure(path: Path, output: Path, strategy: str) -> tuple[str, float]:
    """The command's last line, and its peak resident memory in bytes."""
    command = [*UPWELL, "resample", path, "-t", "label", "-s", strategy, "-o", output]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The command failed.")
    return printed.splitlines()[-1], usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=4)
    parser.add_argument("--formats", nargs="+", default=["csv", "parquet"])
    parser.add_argument("--strategy", default="auto")
    options = parser.parse_args()
    print("| Format | Input (GB) | Output (GB) | Rows | Peak memory (MB) |\n|---|--:|--:|---|--:|")
    peaks = []
    for format in options.formats:
        with tempfile.TemporaryDirectory() as folder:
            path, output = Path(folder) / f"in.{format}", Path(folder) / f"out.{format}"
            # A child's peak starts from its parent's, so this process must stay small.
            with multiprocessing.Pool(1) as pool:
                pool.apply(simulate, (path, options.gigabytes * 2**30))
            line, peak = measure(path, output, options.strategy)
            rows = line.removeprefix("Wrote ").partition(" rows to ")[0]
            sizes = " | ".join(f"{file.stat().st_size / 1e9:.1f}" for file in (path, output))
            print(f"| {format} | {sizes} | {rows} | {peak / 1e6:.0f} |", flush=True)
            peaks.append(peak)
    if max(peaks) >= 1e9:
        sys.exit("The peak reached 1 GB.")


if __name__ == "__main__":
    main()
