"""Numeric columns without nulls, which are read and written as NumPy arrays."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from upwell import Oversampler


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_mixed_dtypes_get_the_rows_of_the_same_numbers_in_an_array(rng, convert):
    X, y = rng.normal(100, 20, (300, 4)), np.arange(300) % 30 == 0
    X[:, 1::2] = X[:, 1::2].round()
    frame = pd.DataFrame(X, columns=list("abcd")).astype({"b": "int64", "d": "uint8"})
    made = Oversampler(random_state=0).fit_resample(convert(frame), y)[0]
    made = made if isinstance(made, pd.DataFrame) else made.to_pandas()
    assert made.dtypes.equals(frame.dtypes)
    assert np.array_equal(made, Oversampler(random_state=0).fit_resample(X, y)[0])


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table])
def test_a_null_that_the_sample_misses_stays_in_its_real_row(rng, make):
    y, columns = np.arange(20_000) < 10, {"x": rng.normal(size=20_000)}
    counts = rng.integers(1000, size=20_000).tolist()
    sampler = Oversampler(random_state=0).fit(make(columns | {"n": counts}), y)
    counts[np.setdiff1d(range(20_000), sampler.synthesiser_.positions)[0]] = None
    made = sampler.fit_resample(make(columns | {"n": counts}), y)[0]
    cells = pa.table(made)["n"].to_pylist()
    assert cells[:20_000] == counts
    assert all(isinstance(cell, int) for cell in cells[20_000:])


def test_many_classes_are_fitted_alike_on_any_number_of_threads(rng):
    y = np.repeat(range(14), range(80, 10, -5))
    X = rng.normal(size=(len(y), 200)) + y[:, None]
    one, three = (Oversampler(random_state=0, n_jobs=n).fit(X, y) for n in (1, 3))
    assert list(one.models_) == list(three.models_) == list(range(1, 14))
    assert all(np.array_equal(one.sample(9, k), three.sample(9, k)) for k in one.models_)
