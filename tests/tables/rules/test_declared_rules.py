import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.linear_model import LogisticRegression

import upwell
from upwell import Oversampler
from upwell.cli.app import run
from upwell.tables.rules.declared import BrokenRuleWarning

N = 300
Y = np.arange(N) < 10


@pytest.fixture
def X():
    rng = np.random.default_rng(0)
    start = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 700, N), "D")
    hours, age = rng.integers(1, 200, N), rng.integers(1, 80, N)
    price, count, cut = (
        rng.lognormal(3, 1, N).round(2),
        rng.integers(1, 40, N),
        rng.integers(0, 30, N),
    )
    return pd.DataFrame(
        {
            "start": start,
            "end": start + pd.to_timedelta(hours, "h"),
            "stay": hours,
            "age": age,
            "kind": np.where(age < 18, "child", "adult"),
            "unit price ($)": price,
            "count": count,
            "cut %": cut,
            "total": (price * count * (1 - cut / 100)).round(2),
            "class": age + rng.integers(0, 5, N),
        }
    )


def new_rows(X, *rules, **settings):
    sampler = Oversampler(rules=list(rules), find_rules=False, spread=2, random_state=0, **settings)
    return sampler.fit_resample(X, Y)[0][N:]


def charged(t):
    return abs(t.total - t["unit price ($)"] * t["count"] * (1 - t["cut %"] / 100)) < 0.00501


@pytest.mark.parametrize(
    ("rule", "kept"),
    [
        ("end > start", lambda t: t.end > t.start),
        ("start ≤ end <= start + 9", lambda t: (t.end - t.start).dt.days.between(0, 9)),
        ("end == start + stay", lambda t: t.end - t.start == pd.to_timedelta(t.stay, "h")),
        ("hours(stay) = end - start", lambda t: t.end - t.start == pd.to_timedelta(t.stay, "h")),
        ("total == unit price ($) * count * (1 - cut % / 100)", charged),
        ("total / count == `unit price ($)` * (1 - `cut %` / 100)", charged),
        ("total == round(unit price ($) * count * (1 - cut % / 100), 2)", charged),
        (
            "round(class / 10) >= round(age / 10)",
            lambda t: round(t["class"], -1) >= round(t.age, -1),
        ),
        ("kind not in ('child',) or age < 18", lambda t: (t.kind != "child") | (t.age < 18)),
        ("if kind == 'child' then age < 18", lambda t: (t.kind != "child") | (t.age < 18)),
        ("kind in ['child'] or age >= 18", lambda t: (t.kind == "child") | (t.age >= 18)),
        ("abs(class - age) < 5", lambda t: abs(t["class"] - t.age) < 5),
    ],
)
def test_a_declared_rule_is_kept(X, rule, kept):
    assert not kept(new_rows(X)).all()
    new = new_rows(X, rule)
    assert kept(new).all() and not new.duplicated().any()


def test_real_rows_that_break_a_rule_are_reported_and_new_ones_keep_it(X):
    X.loc[[3, 250], "end"] = X.start[[3, 250]] - pd.Timedelta(days=2)
    X.loc[[4], "total"] += 1
    with pytest.warns(BrokenRuleWarning) as caught:
        new = new_rows(X, "end >= start", "total == unit price ($) * count * (1 - cut % / 100)")
    assert "2 of 300 real rows: rows 3, 250" in str(caught[0].message)
    assert caught[1].message.rows.tolist() == [4]
    assert (new.end >= new.start).all() and charged(new).all()


def test_a_limit_that_most_parents_break_leaves_no_pile(X):
    with pytest.warns(BrokenRuleWarning):
        new = new_rows(X, "age >= 60", "start > '2024-06-01'")
    assert new.age.min() >= 60 and new.age.value_counts(normalize=True).max() < 0.15
    assert (new.start > "2024-06-01").all()


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        ("__import__('pathlib').Path('ran').touch() == age", "may hold only"),
        ("age.__class__ == 1", "may hold only"),
        ("height > 3", "no column 'height'"),
        ("age >", "not well formed"),
        ("", "not well formed"),
        ("age + 1", "must compare"),
        ("1 < 2", "must compare a column"),
        ("kind == 'baby'", "level 'baby'"),
        ("kind > 3", "holds levels"),
        ("start > 'soon'", "soon"),
        ("age > " + "1+" * 500 + "1", "parts"),
    ],
)
def test_what_is_no_rule_is_refused_and_never_run(X, rule, reason, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=reason):
        new_rows(X, rule)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("settings", [{"rules": "a > b"}, {"rules": False}, {"find_rules": "no"}])
def test_the_parameters_are_checked(X, settings):
    with pytest.raises(ValueError, match="find_rules"):
        Oversampler(**settings).fit(X, Y)


@pytest.mark.parametrize(
    "rule",
    ["origin != dest", "(origin <> dest) & (km^2 >= 0)", "IF origin = dest THEN km IN {-1}"],
)
def test_two_columns_of_levels_compare_in_any_usual_spelling(rule):
    rng, ports = np.random.default_rng(0), np.array(list("ABCD"))
    origin = rng.integers(0, 4, 200)
    dest = (origin + rng.integers(1, 4, 200)) % 4
    X = pd.DataFrame({"origin": ports[origin], "dest": ports[dest], "km": rng.random(200)})
    sampler = Oversampler(rules=[rule], find_rules=False, random_state=0)
    new = sampler.fit_resample(X, np.arange(200) < 6)[0]
    assert (new.origin != new.dest).all()


def test_an_arrays_columns_are_named_by_position():
    X = np.sort(np.random.default_rng(0).normal(size=(N, 400)), axis=1)
    new = new_rows(X, "x200 <= x201")
    assert (new[:, 200] <= new[:, 201]).all() and not (new[:, 202] <= new[:, 203]).all()


def test_a_fitted_sampler_is_saved_with_its_rules(X):
    sampler = Oversampler(rules=["kind != 'child' or age < 18"], random_state=0).fit(X, Y)
    stored = skops.io.dumps(sampler)
    trusted = skops.io.get_untrusted_types(data=stored)
    for loaded in (pickle.loads(pickle.dumps(sampler)), skops.io.loads(stored, trusted)):
        assert loaded.rules_ == sampler.rules_ and loaded.sample(99).equals(sampler.sample(99))


def test_files_and_dask_get_the_rows_that_memory_gets(X, tmp_path, capsys):
    rule = "total <= unit price ($) * count"
    sampler = Oversampler(rules=[rule], random_state=0)
    expected = sampler.fit_resample(X, Y)[0]
    assert {f"{rule} (declared)", "end = start + hours(stay)"} <= set(sampler.rules_)
    lazy = dd.from_pandas(X.assign(y=Y), npartitions=3)
    pd.testing.assert_frame_equal(
        sampler.fit_resample(lazy[list(X)], lazy.y)[0].compute().reset_index(drop=True),
        expected,
        check_dtype=False,
    )
    X.assign(y=Y).to_parquet(tmp_path / "in.parquet")
    command = ["resample", str(tmp_path / "in.parquet"), "-t", "y", "-o"]
    assert run([*command, str(tmp_path / "a.parquet"), "--rule", rule]) == 0
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "a.parquet")[list(X)], expected)
    assert "end = start + hours(stay)" in capsys.readouterr().out
    assert run([*command, str(tmp_path / "b.parquet"), "--no-find-rules"]) == 0
    assert "keep these rules" not in capsys.readouterr().out


def test_diagnose_lists_the_rules(X):
    found = upwell.diagnose(X, Y)
    assert "end = start + hours(stay)" in found.rules
    assert "end = start + hours(stay)" in repr(found)


def test_the_search_over_samplers_passes_rules_on(X):
    search = upwell.OversamplerCV(
        LogisticRegression(), candidates={"default": Oversampler()}, cv=2, n_repeats=1,
        rules=["end > start"], find_rules=False, random_state=0,
    )  # fmt: skip
    assert search.fit(X, Y).rules_ == ["end > start (declared)"]


@pytest.mark.parametrize("limit", ["gross <= 900", "net > 400", "gross + count < 1500"])
def test_a_limit_on_a_computed_column_moves_its_inputs(limit):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"count": rng.integers(1, 30, N), "price": rng.uniform(3, 200, N).round(2)})
    X["net"] = (X["count"] * X.price).round(2)
    X["tax"] = (0.08 * X.net).round(2)
    X["gross"] = (X.net + X.tax).round(2)
    assert not X[Y].eval(limit).all()
    with pytest.warns(BrokenRuleWarning):
        new = Oversampler(rules=[limit], random_state=0).fit_resample(X, Y)[0][N:]
    assert new.eval(limit).all() and new.gross.nunique() > 200
    np.testing.assert_allclose(new.net, new["count"] * new.price, atol=0.00501)
    np.testing.assert_allclose(new.gross, new.net + new.tax, atol=1e-9)


def test_a_limit_on_a_span_moves_the_duration_and_not_both_ends():
    hours = np.random.default_rng(0).integers([0, 2], [9000, 300], (N, 2))
    start, end = (pd.Timestamp("2022") + pd.to_timedelta(each, "h") for each in hours.cumsum(1).T)
    X = pd.DataFrame({"start": start, "hours": hours[:, 1], "end": end})
    with pytest.warns(BrokenRuleWarning):
        sampler = Oversampler(rules=["end - start <= days(5)"], random_state=0)
        new = sampler.fit_resample(X, Y)[0][N:]
    assert X.hours[Y].max() > 120 >= new.hours.max()
    assert (new.end - new.start == pd.to_timedelta(new.hours, "h")).all()


@pytest.mark.filterwarnings("error")
def test_equations_under_conditions_hold_to_rounding_and_are_solved(X):
    def fee(t):
        return t.total * np.where(t.kind == "child", 0.07, 0.19)

    X = X.assign(fee=fee(X).round(2), paid=(X.total + fee(X).round(2)).round(2))
    new = new_rows(
        X,
        "if kind == 'child' then fee == 0.07 * total and paid == total + fee",
        "if kind != 'child' then fee == 0.19 * total and paid == total + fee",
    )
    assert (abs(new.fee - fee(new)) < 0.00501).all() and np.allclose(new.paid, new.total + new.fee)
    assert new.total.isin(X.total[Y]).mean() < 0.1
