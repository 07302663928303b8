import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp

from upwell import equally_long
from upwell.domains.registry import find_domain

Y = np.repeat([0, 1], [4000, 1000])
SECONDS = np.where(Y, 300.0, 60.0)


@pytest.fixture
def counts():
    return np.random.default_rng(0).poisson(SECONDS[:, None] * np.full(16, 0.5))


def test_a_cut_spectrum_is_poisson_at_the_shorter_time(counts):
    cut, seconds = equally_long(counts, SECONDS, Y)
    assert (seconds == 60).all() and np.array_equal(cut[Y == 0], counts[Y == 0])
    assert [cut[Y == 1].mean(), cut[Y == 1].var()] == pytest.approx([30, 30], rel=0.04)


def test_ids_and_text_are_not_cut(counts):
    others = {"row": np.arange(len(Y)), "sample_id": 7 * np.arange(len(Y)), "site": "north"}
    others["start"] = 1_700_000_000 + SECONDS.cumsum()
    cut = equally_long(pd.DataFrame(counts).add_prefix("c").assign(**others), SECONDS, Y)[0]
    assert all((cut[name] == values).all() for name, values in others.items())
    assert cut["c0"][Y == 1].mean() == pytest.approx(30, rel=0.04)


@pytest.mark.parametrize("seconds", [60, np.nan, np.where(Y, 57.0, 60.0)])
def test_like_or_unknown_times_change_nothing(counts, seconds):
    assert equally_long(counts, seconds, Y)[0] is counts


@pytest.mark.parametrize(
    "container",
    [
        lambda X: X.astype(np.uint16),
        lambda X: X.astype(np.float32),
        np.ndarray.tolist,
        sp.csc_matrix,
        lambda X: pd.DataFrame(X, index=7 * np.arange(len(X))[::-1]),
        lambda X: pd.DataFrame(X, index=Y.astype(str)).astype({0: "Int32", 1: "f4", 2: object}),
        pl.DataFrame,
        lambda X: pl.DataFrame(X).to_arrow(),
    ],
)
def test_cut_spectra_keep_their_container_dtypes_and_index(counts, container):
    cut = equally_long(container(counts), SECONDS, Y)[0]
    expected = container(equally_long(counts, SECONDS, Y)[0])
    assert type(cut) is type(expected)
    if hasattr(cut, "equals"):
        assert cut.equals(expected)
    elif sp.issparse(cut):
        assert cut.dtype == expected.dtype and (cut != expected).nnz == 0
    else:
        np.testing.assert_array_equal(cut, expected, strict=True)


@pytest.mark.parametrize(
    "container",
    [np.asarray, np.ndarray.tolist, sp.csr_array, pd.DataFrame, pl.DataFrame],
)
def test_a_classifier_sees_count_rates(counts, container):
    X, per_row = container(counts), {"live_time": SECONDS}
    rates = find_domain(X, per_row=per_row).features(X, per_row)
    rates = rates.toarray() if sp.issparse(rates) else np.asarray(rates)
    np.testing.assert_allclose(rates, counts / SECONDS[:, None])
