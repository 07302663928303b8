"""Time and memory of `fit_resample` on simulated tables, beside imbalanced-learn in the same run.

python benchmarks/speed.py [drawn shapes first samplers growth mixed rules] [--seed 0] [--cases 24]

Each part writes benchmarks/results/speed_<part>.csv, and `drawn` also speed_summary.csv. Times are
by the clock, so run it on a quiet machine.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import scipy.sparse as sp
from imblearn.over_sampling import SMOTE, SMOTENC
from result_files import write_results
from scipy.stats import gmean

import upwell

# Common rows, rare rows, columns.
SHAPES = [(3000, 10, 50), (39_000, 39, 512), (284_315, 492, 30), (1_000_000, 10_000, 50)]
OTHER_SHAPES = [(800, 25, 12), (150_000, 2000, 100)]
FAST = {"Oversampler": upwell.Oversampler, "PCA": upwell.PCAOversampler}
SWIMS = {
    f"SWIM {density}": partial(upwell.SWIM, density) for density in ("mahalanobis", "gmm", "rbf")
}
MANIFOLDS = {
    "DAE": upwell.DAEOversampler,
    "kernel PCA": upwell.KernelPCAOversampler,
    "local PCA": upwell.LocalPCAOversampler,
    "manifold": upwell.ManifoldOversampler,
}
EVERYONE = FAST | SWIMS | MANIFOLDS
TRIALS = 3  # at least: quick calls are repeated more often


def simulate(common, rare, width):
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat([0, 1], [common, rare]))
    X = rng.standard_normal((len(y), width))
    X += rng.standard_normal((len(y), 1)) + y[:, None]
    return X, y


def floor(X, y):
    """Allocate the output and copy the input into it."""
    out = np.empty((2 * np.sum(y == 0), X.shape[1]), X.dtype)
    out[: len(X)] = X


def resampler(make):
    return make(random_state=0).fit_resample


def seconds(calls, X, y, budget=1.0):
    """The median time of each call, warm, taking turns so that drift hits all alike."""
    for call in calls.values():
        call(X, y)
    times = {name: [] for name in calls}
    start = time.perf_counter()
    while len(next(iter(times.values()))) < TRIALS or time.perf_counter() - start < budget:
        for name, call in calls.items():
            before = time.perf_counter()
            call(X, y)
            times[name].append(time.perf_counter() - before)
    return {name: np.median(values) for name, values in times.items()}


def size(X):
    if sp.issparse(X):
        return X.data.nbytes + X.indices.nbytes + X.indptr.nbytes
    return X.memory_usage(deep=True).sum() if isinstance(X, pd.DataFrame) else X.nbytes


def peak(call, X, y):
    """Peak extra bytes, as NumPy, Numba and Arrow report them, and the size of the output."""
    call(X, y)
    default_pool = pa.default_memory_pool()
    pool = pa.proxy_memory_pool(default_pool)
    pa.set_memory_pool(pool)
    tracemalloc.start()
    output = sum(map(size, call(X, y)))
    most = tracemalloc.get_traced_memory()[1] + pool.max_memory()
    tracemalloc.stop()
    pa.set_memory_pool(default_pool)
    POOLS.append(pool)
    return most, output


POOLS = []  # Arrow's buffers must not outlive their pool


def write(part, rows, trials=TRIALS):
    write_results(f"speed_{part}", pd.DataFrame(rows), trials)


def beside_smote(methods, shape, budget=1.0):
    """A row for each method."""
    X, y = simulate(*shape)
    calls = {name: resampler(make) for name, make in {"SMOTE": SMOTE, **methods}.items()}
    times = seconds({**calls, "floor": floor}, X, y, budget)
    return [
        {
            "shape": "{:,} + {:,} × {}".format(*shape),
            "method": name,
            "smote_ms": 1000 * times["SMOTE"],
            "times_as_fast": times["SMOTE"] / times[name],
            "over_floor": times[name] / times["floor"],
            "peak_over_output": np.divide(*peak(calls[name], X, y)),
        }
        for name in methods
    ]


def shapes():
    write("shapes", [row for each in SHAPES + OTHER_SHAPES for row in beside_smote(FAST, each, 2)])


def samplers():
    write("samplers", [row for each in SHAPES for row in beside_smote(SWIMS | MANIFOLDS, each)])


CONTAINERS = ("array", "pandas", "polars", "Arrow", "sparse")
DTYPES = ("float64", "float32", "int64", "mixed")
MOST_CELLS = 40_000_000  # of the output, or its stored values if it is sparse
MOST_PAIRS = 50_000_000  # of rows within a growing class: with more, SMOTE's search is too slow


@dataclass(frozen=True)
class Case:
    """A simulated table. Its classes fall in size geometrically."""

    container: str
    dtypes: str
    sizes: tuple[int, ...]
    columns: int
    filled: float

    @classmethod
    def draw(cls, rng):
        """Sizes are uniform in their logarithms. A case that is too large is redrawn."""

        def between(low, high):
            return float(np.exp(rng.uniform(np.log(low), np.log(high))))

        container = str(rng.choice(CONTAINERS))
        dtypes = str(rng.choice(DTYPES[:3] if container in ("array", "sparse") else DTYPES))
        classes = 2 if rng.random() < 0.5 else round(between(3, 100))
        while True:
            rows, columns = between(300, 2_000_000), round(between(5, 5000))
            filled = max(between(0.001, 0.1), 2 / columns) if container == "sparse" else 1.0
            shares = np.geomspace(1, between(0.001, 0.1), classes)
            # SMOTE needs six rows of each class.
            sizes = np.maximum(rows * shares / shares.sum(), 6).astype(int)
            cells, pairs = classes * sizes[0] * columns * filled, sizes[1:] @ sizes[1:]
            if cells <= MOST_CELLS and pairs <= MOST_PAIRS and sizes[0] > 2 * sizes[-1]:
                return cls(container, dtypes, tuple(sizes.tolist()), columns, filled)

    def simulate(self, rng):
        """The table, the same as SMOTE can take it, and the labels."""
        y = rng.permutation(np.repeat(np.arange(len(self.sizes)), self.sizes))
        if self.container == "sparse":
            X = sp.random_array((len(y), self.columns), density=self.filled, format="csr", rng=rng)
            X.data = np.ceil(5 * X.data) if self.dtypes == "int64" else X.data
            return (X := X.astype(self.dtypes)), X, y
        X = rng.standard_normal((len(y), self.columns))
        X += rng.standard_normal((len(y), 1)) + y[:, None] / y.max()
        mixed = self.dtypes == "mixed"
        dtypes = np.array(rng.choice(DTYPES[:3], self.columns) if mixed else [self.dtypes])
        X *= np.where(dtypes == "int64", 100, 1)
        if self.container == "array":
            return (X := X.astype(self.dtypes)), X, y
        frame = pd.DataFrame(X).add_prefix("x")
        frame = frame.astype(dict(zip(frame, dtypes, strict=True)) if mixed else self.dtypes).copy()
        if self.container == "pandas":
            return frame, frame, y
        convert = pl.from_pandas if self.container == "polars" else pa.table
        return convert(frame), frame.to_numpy(), y

    def __str__(self):
        filled = f", {self.filled:.1%} filled" * (self.filled < 1)
        return f"{self.container}, {self.dtypes}{filled}"


def drawn(seed, cases):
    """SMOTE gets an array in place of a polars or Arrow table, and the copy is not timed."""
    rows = []
    for rng in np.random.default_rng(seed).spawn(cases):
        case = Case.draw(rng)
        X, plain, y = case.simulate(rng)
        ours = resampler(upwell.Oversampler)
        calls = {"SMOTE": lambda _, y, plain=plain: resampler(SMOTE)(plain, y), "ours": ours}
        times = seconds(calls, X, y, 0.5)
        # polars allocates out of sight of both tracers.
        memory = np.nan if case.container == "polars" else np.divide(*peak(ours, X, y))
        speedup = times["SMOTE"] / times["ours"]
        shape = len(y), case.columns, len(case.sizes)
        rows.append((seed, str(case), *shape, 1000 * times["SMOTE"], speedup, memory))
    names = "seed input rows columns classes smote_ms times_as_fast peak_over_output"
    write("drawn", table := pd.DataFrame(rows, columns=names.split()))
    table["smote_takes"] = np.where(table.smote_ms > 20, "Over 20 ms", "Up to 20 ms")
    summary = table.groupby(["seed", "smote_takes"], as_index=False).agg(
        cases=("times_as_fast", "size"),
        least=("times_as_fast", "min"),
        geometric_mean=("times_as_fast", gmean),
        median_peak=("peak_over_output", "median"),
        greatest_peak=("peak_over_output", "max"),
    )
    write("summary", summary)


SCRIPT = """
import time
start = time.perf_counter()
import numpy as np
from {} as Sampler
X, y = np.random.default_rng(0).normal(size=(3010, 50)), np.arange(3010) < 10
imported = time.perf_counter()
Sampler(random_state=0).fit_resample(X, y)
print(imported - start, time.perf_counter() - imported)
"""


def first():
    """New processes, the first of which has no compiled code."""
    ours, theirs = "upwell import Oversampler", "imblearn.over_sampling import SMOTE"
    sources, rows = {"Oversampler, compiling": ours, "Oversampler": ours, "SMOTE": theirs}, []
    for _ in range(TRIALS):
        with tempfile.TemporaryDirectory() as cache:
            env = os.environ | {"NUMBA_CACHE_DIR": cache}
            for name, source in sources.items():
                command = [sys.executable, "-c", SCRIPT.format(source)]
                rows.append((name, *map(float, subprocess.check_output(command, env=env).split())))
    table = pd.DataFrame(rows, columns=["process", "imports_s", "first_call_s"])
    write("first", table.groupby("process", as_index=False, sort=False).median())


def growth():
    """The time for ten times the rows."""
    calls = {name: resampler(make) for name, make in EVERYONE.items()}
    small, large = (
        seconds(calls, *simulate(rows, rows // 100, 50)) for rows in (100_000, 1_000_000)
    )
    write("growth", [{"method": name, "ratio": large[name] / small[name]} for name in calls])


def mixed():
    """Time beside SMOTENC with categories, and memory with many levels or sparse columns."""
    rng = np.random.default_rng(0)
    X, y = simulate(198_000, 2000, 20)
    frame = pd.DataFrame(X).add_prefix("x")
    for number in range(10):
        frame[f"c{number}"] = rng.choice(list("abcdefghijkl"[: 3 + number]), len(y))
    peer = partial(SMOTENC, list(frame.columns[20:]))
    times = seconds({"SMOTENC": resampler(peer), "ours": resampler(upwell.Oversampler)}, frame, y)
    speedup = times["SMOTENC"] / times["ours"]
    write("mixed", [{"input": "200,000 × 30, 10 categories", "times_as_fast": speedup}])

    X, y = simulate(19_800, 200, 2)
    levels = pd.DataFrame(X).assign(town=[f"town {n}" for n in rng.integers(2000, size=len(y))])
    words = sp.random_array((20_000, 100_000), density=5e-4, format="csr", rng=rng)
    tables, rows = {"20,000 rows, 2,000 levels": levels, "sparse 20,000 × 100,000": words}, []
    for (name, table), (method, make) in product(tables.items(), EVERYONE.items()):
        most, output = peak(resampler(make), table, y)
        rows.append((name, method, most / (size(table) + output)))
    write("memory", pd.DataFrame(rows, columns=["input", "method", "peak_over_in_and_out"]), 1)


def rules():
    """The share of a call on 5,000 columns that the search for rules takes."""
    calls = {on: resampler(partial(upwell.Oversampler, find_rules=on)) for on in (True, False)}
    rows = []
    for common in (300, 3000):
        # The columns are independent, so no time goes into keeping rules.
        X = np.random.default_rng(0).standard_normal((common + 20, 5000))
        for name, table in {"Floats": X, "Cents": X.round(2), "Few values": X.round()}.items():
            times = seconds(calls, table, np.arange(len(X)) < 20)
            rows.append({"columns": name, "rows": len(X), "share": 1 - times[False] / times[True]})
    write("rules", rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["drawn", "shapes"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", type=int, default=24)
    options = parser.parse_args()
    parts = {part.__name__: part for part in (shapes, first, samplers, growth, mixed, rules)}
    parts["drawn"] = partial(drawn, options.seed, options.cases)
    for name in options.parts:
        parts[name]()
