import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from sklearn.exceptions import NotFittedError

from upwell import SWIM, Oversampler, PCAOversampler

X = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 2)), columns=["a", "b"])
y = np.repeat([0, 1], [45, 5])
INFINITE = X.assign(b=X.b.mask(X.index == 7, -np.inf))


@pytest.mark.parametrize(
    ("table", "target", "message"),
    [
        (X, np.zeros(50), "only one class"),
        (X, X.a, "looks continuous"),
        (X, np.arange(50), "50 values in 50 rows"),
        (X, np.arange(100).reshape(50, 2), "Multioutput"),
        (X, [*y[:3], None, *y[4:]], "row 3 .* is missing"),
        (X, ["a"] * 49 + [np.nan], "row 49 .* is missing"),
        (X, pl.Series([None, *y[1:].tolist()]), "row 0 .* is missing"),
        (X, ["a"] * 45 + [1] * 5, "mix text and numbers"),
        (X, y[:-1], "50 rows, but y has 49"),
        (X, None, "y is None"),
        (INFINITE, y, "'b' holds an infinity in row 7"),
        (INFINITE.assign(c="text"), y, "'b' holds an infinity in row 7"),
        (pl.from_pandas(INFINITE), y, "'b' holds an infinity in row 7"),
        (INFINITE.to_numpy().astype(object), y, "1 holds an infinity in row 7"),
        (sp.csc_array(INFINITE), y, "1 holds an infinity in row 7"),
        (X.a, y, "reshape"),
        (X[:0], y[:0], "empty"),
        ([[1, 2], [3]], [0, 1], "Row 1 of X has 1 values"),
        (pl.from_pandas(X).lazy(), y, "collect"),
        (pd.DataFrame({"name": [f"n{row}" for row in range(50)]}), y, "nothing to vary"),
        (np.zeros((2, 1_000_001), np.uint8), [0, 1], "past the limit"),
    ],
)
def test_bad_data(table, target, message):
    with pytest.raises(ValueError, match=message):
        Oversampler().fit_resample(table, target)


@pytest.mark.parametrize(
    ("sampler", "message"),
    [
        (Oversampler(sampling_strategy="most"), "Unknown sampling_strategy 'most'"),
        (Oversampler(sampling_strategy=1.5), "up to 1"),
        (Oversampler(sampling_strategy=0.05), "already has 5"),
        (Oversampler(sampling_strategy={2: 9}), "class 2"),
        (Oversampler(sampling_strategy={1: 3}), "which has 5"),
        (Oversampler(sampling_strategy={1: 10**13}), "upwell resample"),
        (Oversampler(column_kinds={"c": "id"}), "no column 'c'"),
        (Oversampler(column_kinds={"a": "number"}), "Unknown kind 'number'"),
        (Oversampler(column_kinds={"a": "boolean"}), "more than two values"),
        (Oversampler(bounds={"a": (2, 1)}), "no valid value"),
        (Oversampler(bounds={"a": 2}), "pair"),
        (Oversampler(spread=-1), "spread"),
        (Oversampler(spread=np.inf), "spread"),
        (SWIM("knn"), "density must be one of"),
        (SWIM(alpha=0), "alpha"),
        (PCAOversampler(n_components=1.5), "n_components"),
    ],
)
def test_bad_options(sampler, message):
    with pytest.raises(ValueError, match=message):
        sampler.fit_resample(X, y)


def test_sample_needs_a_fit_and_a_modelled_class():
    with pytest.raises(NotFittedError):
        Oversampler().sample(3)
    with pytest.raises(ValueError, match="no model of class 0"):
        Oversampler().fit(X, y).sample(3, label=0)
