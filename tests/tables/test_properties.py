"""Random schemas: real rows unchanged, dtypes kept, counts exact, every new value valid."""

from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

import upwell

COLUMNS = {
    "float": lambda rng, n: rng.normal(size=n) * 10.0 ** rng.integers(-30, 30),
    "cents": lambda rng, n: rng.lognormal(size=n).round(2),
    "single": lambda rng, n: rng.normal(size=n).astype(np.float32),
    "zeros": lambda rng, n: rng.exponential(900, n).round() * (rng.random(n) < 0.2),
    "int": lambda rng, n: pd.array(rng.integers(-500, 500, n), "Int16"),
    "hash": lambda rng, n: pd.array(rng.integers(0, 2**64, n, np.uint64), "UInt64"),
    "flag": lambda rng, n: pd.array(rng.random(n) < 0.3, "boolean"),
    "text": lambda rng, n: pd.array(
        "w" + rng.integers(0, rng.integers(1, 60), n).astype(str), "string"
    ),
    "category": lambda rng, n: pd.Categorical(rng.choice(list("abc"), n)),
    "time": lambda rng, n: pd.to_datetime(rng.integers(0, 2 * 10**18, n), utc=True),
    "constant": lambda rng, n: np.full(n, 2.5),
}


@settings(max_examples=80)
@given(
    kinds=st.lists(st.sampled_from(list(COLUMNS)), max_size=6),
    sizes=st.lists(st.integers(1, 25), min_size=1, max_size=3),
    missing=st.sampled_from([0, 0, 0.3, 1]),
    sampler=st.sampled_from(
        [
            upwell.Oversampler(),
            upwell.PCAOversampler(),
            *map(upwell.SWIM, ("mahalanobis", "gmm", "rbf")),
        ]
    ),
    polars=st.booleans(),
    seed=st.integers(0, 2**32),
)
def test_random_schemas(kinds, sizes, missing, sampler, polars, seed):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(range(len(sizes) + 1), [40, *sizes]))
    frame = pd.DataFrame({"float": COLUMNS["float"](rng, len(y))})
    for number, kind in enumerate(kinds):
        column = pd.Series(COLUMNS[kind](rng, len(y)))
        frame[f"{kind} {number}"] = column.mask(rng.random(len(y)) < missing)
    X = pl.from_pandas(frame) if polars else frame
    X_all, y_all = sampler.set_params(random_state=seed).fit_resample(X, y)

    assert set(Counter(y_all).values()) == {40}
    assert X_all[: len(y)].equals(X) and list(X_all.dtypes) == list(X.dtypes)
    table = X_all.to_pandas(use_pyarrow_extension_array=True) if polars else X_all
    assert np.array_equal(table.isna(), table.isna().iloc[sampler.seed_indices_])
    for name, column in table.items():
        real, new = column[: len(y)].dropna().tolist(), column[len(y) :].dropna().tolist()
        if name.startswith(("text", "category", "flag", "constant")):
            assert set(new) <= set(real)
        elif new:
            assert min(real) <= min(new) and max(new) <= max(real)
        if name.startswith(("cents", "zeros")):
            assert new == [round(value, 2 if name[0] == "c" else 0) for value in new]
