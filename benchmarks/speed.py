"""Time and memory of `fit_resample` on simulated tables, beside imbalanced-learn in the same run.

python benchmarks/speed.py [shapes|samplers|interfaces|growth|mixed]
"""

import sys
import time
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import scipy.sparse as sp
from imblearn.over_sampling import SMOTE, SMOTENC

import upwell

# Common rows, rare rows, columns.
SHAPES = [(3000, 10, 50), (39_000, 39, 512), (284_315, 492, 30), (1_000_000, 10_000, 50)]
OTHER_SHAPES = [(800, 25, 12), (150_000, 2000, 100)]
FAST = {"default": upwell.Oversampler, "PCA": upwell.PCAOversampler}
SWIMS = {
    f"SWIM {density}": partial(upwell.SWIM, density) for density in ("mahalanobis", "gmm", "rbf")
}
MANIFOLDS = {
    "DAE": upwell.DAEOversampler,
    "kernel PCA": upwell.KernelPCAOversampler,
    "local PCA": upwell.LocalPCAOversampler,
    "manifold": upwell.ManifoldOversampler,
}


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
    while len(next(iter(times.values()))) < 3 or time.perf_counter() - start < budget:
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


def show(*cells):
    print(
        "|",
        " | ".join(f"{c:.2f}" if isinstance(c, float) else str(c) for c in cells),
        "|",
        flush=True,
    )


def header(*names):
    print()
    show(*names)
    show(*["---"] * len(names))


def label(shape):
    return "{:,} + {:,} × {}".format(*shape)


def shapes():
    header(
        "Shape",
        "SMOTE, ms",
        *(
            f"{name}: {what}"
            for name in FAST
            for what in ("times as fast", "÷ floor", "peak ÷ output")
        ),
    )
    ratios = []
    for shape in SHAPES + OTHER_SHAPES:
        X, y = simulate(*shape)
        calls = {name: resampler(make) for name, make in {"SMOTE": SMOTE, **FAST}.items()}
        times = seconds({**calls, "floor": floor}, X, y, 2)
        cells = [
            (
                times["SMOTE"] / times[name],
                times[name] / times["floor"],
                np.divide(*peak(calls[name], X, y)),
            )
            for name in FAST
        ]
        show(label(shape), 1000 * times["SMOTE"], *(cell for three in cells for cell in three))
        ratios.append([three[0] for three in cells])
    print("\nGeometric mean of the first four:", np.exp(np.log(ratios[:4]).mean(axis=0)).round(2))


def samplers():
    others = SWIMS | MANIFOLDS
    header("Time ÷ SMOTE's (peak ÷ output)", *others)
    for shape in SHAPES:
        X, y = simulate(*shape)
        calls = {name: resampler(make) for name, make in {"SMOTE": SMOTE, **others}.items()}
        times = seconds(calls, X, y)
        show(
            label(shape),
            *(
                f"{times[name] / times['SMOTE']:.2f} ({np.divide(*peak(calls[name], X, y)):.2f})"
                for name in others
            ),
        )


def interfaces():
    forms = {
        "float32": lambda X: X.astype(np.float32),
        "few-valued": lambda X: np.clip(X.round(), -2, 2),
        "whole numbers": lambda X: (100 * X).astype(np.int64),
        "pandas": pd.DataFrame,
        "pandas, two dtypes": lambda X: pd.DataFrame(X).astype({0: np.float32}),
        "polars": pl.DataFrame,
        "sparse, 3% filled": lambda X: sp.csr_matrix(np.where(X > 2.65, X, 0)),
    }
    everyone = FAST | SWIMS | MANIFOLDS
    for shape in (SHAPES[0], (100_000, 300, 60)):
        header(f"Time ÷ SMOTE's, {label(shape)}", *everyone)
        plain, y = simulate(*shape)
        for form, convert in forms.items():
            calls = {name: resampler(make) for name, make in {"SMOTE": SMOTE, **everyone}.items()}
            if form == "polars":  # which SMOTE cannot take
                calls["SMOTE"] = lambda X, y: resampler(SMOTE)(X.to_numpy(), y)
            times = seconds(calls, convert(plain), y, 0.5)
            show(form, *(times[name] / times["SMOTE"] for name in everyone))


def growth():
    everyone = FAST | SWIMS | MANIFOLDS
    header("Ten times the rows", *everyone)
    calls = {name: resampler(make) for name, make in everyone.items()}
    small, large = (
        seconds(calls, *simulate(rows, rows // 100, 50)) for rows in (100_000, 1_000_000)
    )
    show("times the time", *(large[name] / small[name] for name in everyone))


def mixed():
    rng = np.random.default_rng(0)
    X, y = simulate(198_000, 2000, 20)
    frame = pd.DataFrame(X).add_prefix("x")
    for number in range(10):
        frame[f"c{number}"] = rng.choice(list("abcdefghijkl"[: 3 + number]), len(y))
    peer = partial(SMOTENC, list(frame.columns[20:]))
    calls = {"SMOTENC": resampler(peer), "default": resampler(upwell.Oversampler)}
    times = seconds(calls, frame, y)
    print(
        f"\n200,000 × 30 mixed: {times['SMOTENC'] / times['default']:.1f} times as fast as SMOTENC"
    )

    X, y = simulate(19_800, 200, 2)
    levels = pd.DataFrame(X).assign(town=[f"town {n}" for n in rng.integers(2000, size=len(y))])
    words = sp.random_array((20_000, 100_000), density=5e-4, format="csr", rng=rng)
    everyone = FAST | SWIMS | MANIFOLDS
    header("Peak ÷ (input + output)", *everyone)
    for name, table in {
        "20,000 rows, 2,000 levels": levels,
        "sparse 20,000 × 100,000": words,
    }.items():
        peaks = [peak(resampler(make), table, y) for make in everyone.values()]
        show(name, *(most / (size(table) + output) for most, output in peaks))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (shapes, samplers, interfaces, growth, mixed)}
    for name in sys.argv[1:] or ["shapes"]:
        parts[name]()
