import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from scipy import sparse

from upwell import conformance, intrinsic_dimension
from upwell.dimension import correlation, criteria, factors
from upwell.dimension.analysis import METHODS, DimensionAnalysis
from upwell.dimension.correlation import Correlations
from upwell.dimension.outcome import DimensionCapWarning, UndefinedDimensionError

QUICK = [method for method in METHODS if method != "cd"]


def planted(rows, columns, count, seed=0):
    """Columns that each follow one of `count` independent factors."""
    rng = np.random.default_rng(seed)
    signal = rng.standard_normal((rows, count))[:, np.arange(columns) % count]
    return signal + 0.7 * rng.standard_normal((rows, columns))


def counts(X, methods=QUICK):
    analysis = DimensionAnalysis(X)
    return {method: analysis.estimate(method).count for method in methods}


@pytest.mark.parametrize(
    "method", ["pl", "fact", "comp", "map", "bic", "abic", "pa", "kaiser", "af"]
)
def test_finds_more_than_eight_factors_by_default(method):
    found = intrinsic_dimension(planted(1000, 60, 12), method)
    assert found == 12
    assert type(found) is int


@pytest.mark.parametrize(("method", "cap"), [("comp", 2), ("map", 4), ("vss", 3), ("cd", 2)])
def test_a_hit_cap_is_said(method, cap):
    with pytest.warns(DimensionCapWarning, match=f"max_factors={cap}"):
        assert intrinsic_dimension(planted(300, 16, 4), method, max_factors=cap) == cap


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("method", "cap"), [("comp", 4), ("map", 5), ("bic", 5)])
def test_a_cap_that_cut_nothing_off_is_silent(method, cap):
    assert intrinsic_dimension(planted(300, 16, 4), method, max_factors=cap) == 4


def test_conformance_is_the_share_of_the_varying_columns():
    X = planted(300, 20, 4)
    assert conformance(X) == 4 / 20
    assert conformance(np.hstack([X, np.full((300, 30), 0.1), np.full((300, 1), np.nan)])) == 4 / 20
    assert conformance(np.random.default_rng(0).standard_normal((300, 20))) == 0


def test_units_offsets_and_containers_change_nothing():
    X = planted(200, 12, 3)
    expected = counts(X)
    names = [f"x{i}" for i in range(12)]
    assert counts(X * np.logspace(-200, 200, 12)) == expected
    assert counts(X + 1e9) == expected
    assert counts(sparse.csr_matrix(X + 1e9)) == expected
    assert counts(X.reshape(200, 3, 4).astype(np.float32)) == expected
    assert counts(X.tolist()) == expected
    assert counts(pd.DataFrame(X, columns=names)) == expected
    assert counts(pl.DataFrame(X, schema=names)) == expected


def test_mixed_frame():
    X = planted(400, 12, 3)
    frame = pd.DataFrame(X[:, 1:]).add_prefix("x")
    frame["level"] = np.where(X[:, 0] > 0, "high", "low")
    frame["name"] = [f"patient {i}" for i in range(400)]
    frame["site"] = "north"
    frame.loc[::9, "x3"] = None
    assert conformance(frame) == 3 / 12
    assert intrinsic_dimension(frame, "bic") == 3


def test_missing_cells_neither_hide_factors_nor_invent_them():
    X = planted(400, 20, 4)
    X[np.random.default_rng(1).random(X.shape) < 0.3] = np.nan
    X[:5] = np.nan
    before = X.copy()
    assert intrinsic_dimension(X) == 4
    assert_allclose(X, before)


@pytest.mark.parametrize("shape", [(60, 15), (15, 60), (15, 15)])
def test_sparse_and_dense_give_numpys_eigenvalues(shape):
    X = np.maximum(planted(*shape, 3), 0)
    expected = np.linalg.eigvalsh(np.corrcoef(X.T))[::-1]
    padded = np.hstack([X, np.zeros((len(X), 2))])
    for table in (Correlations(padded), Correlations(sparse.coo_array(padded))):
        assert_allclose(table.eigenvalues, expected, atol=1e-9)
        assert_allclose(table.loadings @ table.loadings.T, np.corrcoef(X.T), atol=1e-9)
    padded[2, 3] = np.nan
    assert_allclose(
        Correlations(sparse.csr_array(padded)).eigenvalues,
        Correlations(padded).eigenvalues,
        atol=1e-9,
    )


def test_wide_table_needs_no_square_matrix():
    X = planted(8, 4000, 1)
    tracemalloc.start()
    found = counts(X, METHODS)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000**2 * 8 / 20
    assert found["comp"] == found["fact"] == 1
    assert {method for method, count in found.items() if count is None} == {"bic", "abic", "cd"}


def test_low_rank_fits_match_full_ones():
    table = Correlations(planted(20, 260, 3))
    full, low_rank = (factors.FactorProblem(table.loadings) for _ in range(2))
    assert low_rank.low_rank
    full.low_rank = False
    assert_allclose(
        factors.factor_eigenvalues(low_rank, 10), factors.factor_eigenvalues(full, 10), atol=1e-3
    )
    scores = [criteria.simple_structure(each, factors.minres(each, 4)) for each in (full, low_rank)]
    assert scores[0] == pytest.approx(scores[1], abs=1e-4)


@pytest.mark.parametrize("shape", [(200, 30), (20, 50)])
def test_maps_early_stop_finds_the_global_minimum(shape):
    table = Correlations(planted(*shape, 5))
    everything = list(criteria.average_partials(table))
    assert criteria.minimum_average_partial(table, None).factors == np.argmin(everything) + 1


def test_estimators_share_one_decomposition(monkeypatch):
    analysis = DimensionAnalysis(planted(100, 10, 2))
    calls, eigh = [], np.linalg.eigh
    monkeypatch.setattr(np.linalg, "eigh", lambda *a, **k: calls.append(a) or eigh(*a, **k))
    for method in ("comp", "pa", "pl", "map", "kaiser", "oc", "af"):
        analysis.estimate(method)
    assert len(calls) == 1


def test_a_seed_fixes_the_reference_whatever_is_asked_first():
    X = planted(50, 6, 2)
    first, second = (DimensionAnalysis(X, random_state=7) for _ in range(2))
    second.estimate("fact")
    assert_allclose(first.reference.component_mean, second.reference.component_mean, rtol=0)
    for state in (None, 8, np.random.default_rng(0), np.random.RandomState(0)):
        other = DimensionAnalysis(X, random_state=state).reference.component_mean
        assert not np.array_equal(other, first.reference.component_mean)


@pytest.mark.parametrize(
    ("X", "method", "reason"),
    [
        (planted(10, 30, 2), "bic", "more rows than columns"),
        (planted(30, 30, 2), "abic", "more rows than columns"),
        (np.tile(planted(50, 5, 2), 2), "bic", "exact combinations"),
        (planted(50, 3, 1), "bic", "at least 4 columns"),
        (planted(50, 2, 1), "oc", "at least 3 columns"),
        (planted(2, 9, 1), "comp", "at least 3 rows"),
        (np.ones((9, 9)), "comp", "columns that vary"),
        (np.empty((0, 4)), "comp", "at least 3 rows"),
    ],
)
def test_undefined_is_said(X, method, reason):
    with pytest.raises(UndefinedDimensionError, match=reason):
        intrinsic_dimension(X, method)


def test_bad_input_is_named(monkeypatch):
    X = planted(20, 6, 2)
    with pytest.raises(ValueError, match=r"'pca'.*comp"):
        intrinsic_dimension(X, "pca")
    with pytest.raises(ValueError, match="max_factors"):
        intrinsic_dimension(X, max_factors=0)
    with pytest.raises(ValueError, match="column 6 holds an infinity"):
        intrinsic_dimension(np.c_[X, np.full(20, np.inf)])
    monkeypatch.setattr(correlation, "MAX_SHORTER_SIDE", 5)
    with pytest.raises(ValueError, match="sample of the rows"):
        intrinsic_dimension(X)


@pytest.mark.filterwarnings("error")
@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    arrays(
        float,
        st.tuples(st.integers(1, 12), st.integers(1, 7)),
        elements=st.sampled_from([0, 1, 2, -3.5, 1e6, np.nan]),
    )
)
def test_any_small_table_gets_a_count_in_range_or_a_reason(X):
    try:
        analysis = DimensionAnalysis(X)
    except UndefinedDimensionError:
        return
    assert analysis.correlations.eigenvalues.sum() == pytest.approx(analysis.correlations.columns)
    for estimate in map(analysis.estimate, QUICK):
        if estimate.count is None:
            assert estimate.note
        else:
            assert 0 <= estimate.count <= analysis.correlations.rank
