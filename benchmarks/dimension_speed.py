"""Time the dimension estimators and `diagnose` on simulated ten-factor tables.

Run as `python benchmarks/dimension_speed.py`. It prints two Markdown tables.
"""

import time
from collections.abc import Callable
from functools import partial
from statistics import median

import numpy as np

from upwell import diagnose, intrinsic_dimension

FACTORS = 10
COMP_SHAPES = [(2_000, 166), (1_000, 500), (39_000, 512)]
DIAGNOSE_SHAPES = [(569, 30), (2_000, 166), (39_000, 512), (30, 23_028)]


def simulate(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """A table with ten factors, whose first ten rows are the rare class."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, FACTORS)) @ rng.standard_normal((FACTORS, columns))
    return X + 2 * rng.standard_normal(X.shape), (np.arange(rows) < 10).astype(int)


def seconds(call: Callable[[], object], repeats: int) -> float:
    """The median time of a call, after one to warm up."""
    call()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return median(times)


def plain_eigenvalues(X: np.ndarray) -> np.ndarray:
    """The yardstick: one correlation matrix and its eigenvalues."""
    return np.linalg.eigvalsh(np.corrcoef(X.T))


def main() -> None:
    print("| Table | `eigvalsh(corrcoef)` | Comp | Ratio |\n|---|---|---|---|")
    for rows, columns in COMP_SHAPES:
        X, _ = simulate(rows, columns)
        yardstick = seconds(partial(plain_eigenvalues, X), 5)
        comp = seconds(partial(intrinsic_dimension, X), 5)
        print(
            f"| {rows:,} × {columns:,} | {1000 * yardstick:.1f} ms | {1000 * comp:.1f} ms "
            f"| {comp / yardstick:.1f} |"
        )
    print("\n| Table | `diagnose` | Left for request |\n|---|---|---|")
    for rows, columns in DIAGNOSE_SHAPES:
        run = partial(diagnose, *simulate(rows, columns))
        skipped = [name for name, each in run().estimates.items() if each.status == "skipped"]
        print(
            f"| {rows:,} × {columns:,} | {seconds(run, 3):.2f} s | {', '.join(skipped) or 'none'} |"
        )


if __name__ == "__main__":
    main()
