"""Simulated columns in which the minority crowds a narrow band amid the other rows."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import average_precision_score

from upwell import SWIM, Oversampler, RareClassifier, load_model
from upwell.tables.bands import find_bands

N = 3000
Y = np.arange(N) % 150 == 0
COLUMNS = {
    "card tests": lambda r: (r.uniform(0.5, 2, N).round(2), r.lognormal(4.5, 1.8, N).round(2)),
    "under a limit": lambda r: (r.uniform(9500, 9999, N), r.lognormal(7.5, 1.3, N)),
    "p-values": lambda r: (10 ** r.uniform(-60, -20, N), 10 ** -r.exponential(4, N)),
}


def table(name, seed=0):
    """A fifth of the minority is like the majority."""
    rng = np.random.default_rng(seed)
    column = np.where(Y & (np.cumsum(Y) % 5 > 0), *COLUMNS[name](rng))
    return np.c_[column, rng.normal(size=(N, 5))]


def kept_shares(X, sampler):
    new = np.asarray(sampler.fit_resample(X, Y)[0])[N:]
    return (new == np.asarray(X)[sampler.seed_indices_[N:]]).mean(axis=0)


@pytest.mark.parametrize("name", COLUMNS)
def test_boosted_trees_lose_nothing_by_the_new_rows(name):
    X, fresh = table(name), np.vstack([table(name, seed) for seed in range(1, 6)])

    def precision(X, y):
        model = HistGradientBoostingClassifier(max_iter=40, early_stopping=False).fit(X, y)
        return average_precision_score(np.tile(Y, 5), model.predict_proba(fresh)[:, 1])

    assert precision(*Oversampler(random_state=0).fit_resample(X, Y)) > precision(X, Y) - 0.05


@pytest.mark.parametrize("find_rules", [True, False])
def test_only_the_band_s_column_is_kept(find_rules):
    X = pd.DataFrame(table("under a limit"))
    shares = kept_shares(X, Oversampler(find_rules=find_rules, random_state=0))
    assert shares[0] == 1 and shares[1:].max() < 0.05


def test_small_values_of_a_sparse_matrix_do_not_give_way_to_larger_ones():
    rng = np.random.default_rng(0)
    X = (rng.random((N, 30)) < 0.2) * rng.lognormal(4, 2, (N, 30))
    X[Y, 0] = rng.uniform(0.5, 1.5, Y.sum())
    new = Oversampler(random_state=0).fit_resample(sp.csr_array(X), Y)[0][N:].toarray()
    assert np.isin(new[:, 0], X[Y, 0]).all()


def test_a_middle_level_that_marks_the_minority_is_kept():
    X = np.random.default_rng(0).integers(1, 6, (N, 4))
    X[Y, :2] = 3
    shares = kept_shares(X, Oversampler(random_state=0))
    assert (shares[:2] == 1).all() and (shares[2:] < 0.8).all()


def test_each_class_keeps_its_own_band_wherever_it_lies_in_a_wide_table():
    rng, y = np.random.default_rng(0), np.minimum(np.arange(N) // 20, 6)
    X = rng.normal(size=(N, 300))
    X[np.arange(120), 140 + y[:120]] = rng.normal(0.3, 0.01, 120)
    X_all, y_all = Oversampler(random_state=0).fit_resample(X, y)
    for code in range(6):
        spreads = X_all[y_all == code, 140:146].std(axis=0)
        assert spreads[code] < 0.02 and np.delete(spreads, code).min() > 0.5


def emptied_accounts(seed):
    rng = np.random.default_rng(seed)
    balance, amount = rng.lognormal([8, 6], [2, 1.5], (N, 2)).round(2).T
    X = pd.DataFrame({"balance": balance, "amount": np.where(Y, balance, amount)})
    return X.assign(left=(X.balance - X.amount).clip(0), noise=rng.normal(size=N))


def test_columns_that_agree_in_the_minority_do_so_in_its_new_rows():
    new = Oversampler(random_state=0).fit_resample(emptied_accounts(0), Y)[0][N:]
    assert (new.amount == new.balance).all() and (new.left == 0).all()
    assert new.amount.nunique() > N / 2


@pytest.mark.parametrize("case", ["dates", "steps", "three", "sum"])
def test_columns_that_agree_stay_valid(case):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(100, 5000, (N, 4)), columns=list("abcd"))
    if case == "steps":
        X[["a", "b"]] *= np.where(Y[:, None], 50, [25, 10])
        X["a"] = X.a.mask(Y, X.a % 40_000)
    if case == "dates":
        days = pd.date_range("2005-01-01", periods=5000).strftime("%Y%m%d").astype(int).to_numpy()
        X[["a", "b"]] = days[X[["a", "b"]]]
    X["b"] = X.b.mask(Y, X.a)
    X["c"] = X.a + X.d if case == "sum" else X.c.mask(Y & (case == "three"), X.a)
    new = Oversampler(random_state=0).fit_resample(X, Y)[0][N:]
    assert (new.a == new.b).mean() > 0.95 and new.b.between(X.b.min(), X.b.max()).all()
    kept = {"steps": new.b % 10 == 0, "three": new.c == new.a, "sum": new.c == new.a + new.d}
    assert (new.b.isin(days) if case == "dates" else kept[case]).all()


@pytest.mark.filterwarnings("ignore::upwell.BrokenRuleWarning")
@pytest.mark.parametrize("decimals", [2, 15])
def test_a_declared_order_wins_over_the_minority_s_equal_cells(decimals):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"b": rng.uniform(100, 900, N), "noise": rng.normal(size=N)})
    X = X.assign(a=X.b * np.where(Y, 1, rng.uniform(0.1, 0.9, N))).round(decimals)
    new = Oversampler(rules=["a < b"], random_state=0).fit_resample(X, Y)[0][N:]
    assert (new.a <= new.b).all() and (new.a < new.b).mean() > 0.95


def test_a_saved_classifier_sees_that_two_columns_agree(tmp_path):
    model, X = RareClassifier(random_state=0).fit(emptied_accounts(0), Y), emptied_accounts(1)
    model.save(tmp_path / "model.upwell")
    scores = load_model(tmp_path / "model.upwell").predict_proba(X)[:, 1]
    assert average_precision_score(Y, scores) > 0.95
    assert (scores == model.predict_proba(X)[:, 1]).all()
    assert all({"amount", "balance"} <= set(each) for each in model.explain(X[Y], Y[Y]))
    nearly = X[Y].assign(amount=X.amount.astype("float32") - 0.01)
    assert model.predict(nearly).mean() > 0.9
    blank = model.predict(X.assign(amount=X.amount.mask(np.arange(N) % 3 == 0)))[::3]
    assert blank[~Y[::3]].mean() < 0.3


def test_small_amounts_in_a_long_tail_stay_small():
    rng, y = np.random.default_rng(0), np.arange(2000) < 40
    amounts = np.where(y, rng.uniform(0.5, 2, 2000), rng.lognormal(4.5, 1.8, 2000))
    X = np.c_[amounts, rng.normal(size=2000)]
    assert np.quantile(Oversampler(random_state=0).fit_resample(X, y)[0][2000:, 0], 0.8) < 5


def test_swim_is_left_as_it_was_published():
    assert kept_shares(table("under a limit"), SWIM(random_state=0)).max() < 0.05


def test_the_user_s_bounds_and_kinds_win():
    X = table("under a limit")
    new = Oversampler(bounds={0: (0, 9700)}, random_state=0).fit_resample(X, Y)[0][N:]
    assert new[:, 0].max() <= 9700
    new = Oversampler(column_kinds={0: "integer"}, random_state=0).fit_resample(X, Y)[0][N:]
    assert (new[:, 0] % 1 == 0).all()


@pytest.mark.parametrize("width", [2, 3, 6])
def test_a_class_that_is_tight_in_all_columns_is_not_copied(width):
    X = np.random.default_rng(0).normal(size=(N, width)) * np.where(Y, 0.01, 1)[:, None]
    assert kept_shares(X, Oversampler(random_state=0)).max() < 0.5


@settings(max_examples=8, deadline=None, derandomize=True)
@given(rare=st.integers(4, 200), width=st.integers(2, 60), tail=st.floats(0.1, 3))
def test_classes_that_are_alike_seldom_have_a_band(rare, width, tail):
    tables = np.random.default_rng(rare).lognormal(0, tail, (20, 600, width))
    y, columns = np.arange(600) < rare, np.ones(width, bool)
    found = [find_bands(X, y, y * 1, X.std(axis=0), columns, ~columns) for X in tables]
    assert sum(map(bool, found)) <= 2
