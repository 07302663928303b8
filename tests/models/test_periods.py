import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import roc_auc_score

import upwell
from upwell.models.periods import by_period
from upwell.models.rare.timings import find_timings
from upwell.models.rows import LabelledRows

START = pd.Timestamp("2022-01-01")


def storms(days, first=0, seed=0, clustered=True):
    """Simulated. A day's rows share its weather, and one day in ten has most of the rare rows."""
    rng = np.random.default_rng(seed)
    day = np.arange(days).repeat(12)
    X = rng.normal(size=(len(day), 5))
    y = rng.random(len(day)) < 0.05
    if clustered:
        X[:, 1:] = 0.1 * X[:, 1:] + rng.normal(size=(days, 4))[day]
        y = rng.random(len(day)) < np.where(rng.random(days) < 0.1, 0.5, 0.002)[day]
    X[:, 0] += 1.5 * y
    return pd.DataFrame(X).add_prefix("x").assign(date=START + pd.to_timedelta(first + day, "D")), y


def found(X, y, **arguments):
    return by_period(LabelledRows.read(X, y, **arguments), regroup=True)


def test_the_report_holds_on_later_rows():
    (X, y), (later, truth) = storms(120), storms(600, first=120, seed=1)
    model = upwell.RareClassifier(false_alarm_rate=0.02, random_state=0).fit(X, y)
    report, alarms = upwell.assess(model, X, y), model.predict(later)
    assert report.recall[True].low < alarms[truth].mean() < report.recall[True].high
    assert alarms[~truth].mean() < report.false_alarms.high < 0.06
    assert "judged on periods" in str(report) and report.left_out == {"date": "time"}
    at_random = upwell.RareClassifier(false_alarm_rate=0.02, random_state=0).fit(X, y, groups=False)
    assert at_random.recall_[1] > at_random.predict(later)[truth].mean() + 0.25


def test_a_study_holds_on_later_rows():
    (X, y), (later, truth) = storms(120), storms(600, first=120, seed=1)
    forest = ExtraTreesClassifier(20, min_samples_leaf=3)
    result = upwell.compare(X, y, samplers=[], classifiers=forest, metric="roc_auc")
    summary = result.summary.set_index(["method", "classifier", "metric"])
    _, low, high = summary.loc[(*result.winner, "roc_auc")]
    scores = result.best_estimator_.decision_function(later.drop(columns="date"))
    assert low < np.mean(scores[truth][:, None] > scores[~truth]) < high
    assert "whole periods" in result.verdict and result.left_out == {"date": "time"}


def test_where_time_is_of_no_account_the_model_is_that_without_it():
    X, y = storms(40, clustered=False)
    dated, plain = (
        upwell.RareClassifier(random_state=0).fit(each, y) for each in (X, X.drop(columns="date"))
    )
    assert dated.group_column_ is None and dated.time_columns_ == ["date"]
    np.testing.assert_array_equal(dated.held_out_groups_, plain.held_out_groups_)
    assert np.corrcoef(dated.decision_function(X), plain.decision_function(X))[0, 1] > 0.95


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("when", lambda date: date),
        ("when", lambda date: date.dt.strftime("%d/%m/%Y")),
        ("when", lambda date: date.dt.strftime("%Y%m%d").astype(int)),
        ("created_at", lambda date: date.dt.as_unit("s").astype("int64")),
        ("timestamp", lambda date: date.dt.as_unit("ms").astype("int64")),
        ("timestamp", lambda date: date.dt.as_unit("ns").astype("int64")),
    ],
)
@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas])
def test_a_time_is_found_however_it_is_written(name, write, container):
    X, y = storms(120)
    order = np.random.default_rng(0).permutation(len(y))
    X = X.assign(**{name: write(X.pop("date"))}).iloc[order]
    rows = found(container(X), y[order])
    assert rows.times == rows.ids == [name] and rows.group_column == name
    assert pd.Series(rows.groups).groupby(X[name].to_numpy()).nunique().max() == 1


def test_times_that_describe_a_subject_stay_features():
    X, y = storms(120)
    ago = np.random.default_rng(0).integers(0, 1000, len(y))
    others = {
        "signup_date": START - pd.to_timedelta(ago, "D"),
        "d": START - pd.to_timedelta(20 * ago, "D"),
        "year": 1950 + ago // 20,
        "response_time": np.sort(ago) / 7,
    }
    assert not found(X.drop(columns="date").assign(**others), y).times
    X = X.assign(**others, older=others["signup_date"], end=X["date"] + pd.Timedelta("1D"))
    assert found(X, y).times == ["end", "date"]
    assert not found(X[["x0", "date"]], y, column_kinds={"date": "datetime"}).times


def test_periods_and_subjects():
    X, y = storms(120)
    row = np.arange(len(y))
    stays = found(X.assign(patient_id=row // 7), y)
    assert stays.group_column == "date"
    assert pd.Series(stays.groups).groupby(row // 7).nunique().max() == 1
    assert found(X.assign(route_id=row % 50), y).group_column == "date"
    assert found(X.assign(patient_id=row % 50), row % 50 < 4).group_column == "patient_id"
    np.testing.assert_array_equal(found(X, y, groups=row % 50).groups, row % 50)


def test_an_index_of_dates_sets_the_periods_too():
    X, y = storms(120)
    indexed = found(X.set_index("date"), y)
    np.testing.assert_array_equal(indexed.groups, found(X, y).groups)
    assert not indexed.kinds


def test_a_year_is_a_time_only_in_a_sorted_record_or_beside_a_date():
    X, y = storms(120)
    year, order = 2010 + X["date"].dt.day_of_year // 12, np.random.default_rng(0).permutation(1440)
    X, undated = X.assign(year=year), X.drop(columns="date").assign(year=year)
    assert found(undated, y).group_column == "year"
    assert found(X.iloc[order], y[order]).times == ["date", "year"]
    assert not found(undated.iloc[order], y[order]).times
    assert not found(undated.assign(year=5 * year - 8100), y).times


def test_a_model_year_is_learned_and_its_trend_is_not_carried_on():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=1000), "year": rng.integers(2005, 2024, 1000)})
    y = rng.random(1000) < np.where(X["year"] > 2020, 0.3, 0.003)
    model = upwell.RareClassifier(random_state=0).fit(X, y)
    assert model.predict(pd.DataFrame({"x": 0.0, "year": [2010, 2022, 2030]})).tolist() == [0, 1, 0]


def test_a_date_that_is_the_only_column_stays():
    X, y = storms(120)
    assert not upwell.RareClassifier(random_state=0).fit(X[["date"]], y).time_columns_


def test_the_report_on_several_labels_names_a_time_that_was_left_out():
    X, y = storms(20, clustered=False)
    Y = np.c_[y, X["x1"] > 1.5]
    report = upwell.assess(upwell.RareClassifier(random_state=0).fit(X, Y), X, Y)
    assert "Left out as times" in str(report)


def orders(cause):
    """Simulated. The rare rows come at night, on Sundays, or after a long wait."""
    rng = np.random.default_rng(0)
    time = START + pd.to_timedelta(np.sort(rng.integers(0, 300 * 86_400, 2000)), "s")
    wait = pd.to_timedelta(rng.exponential(5 * 86_400, 2000).round(), "s")
    risky = {"night": time.hour < 4, "day": time.day_of_week == 6, "wait": wait.days > 10}[cause]
    X = pd.DataFrame({"x": rng.normal(size=2000), "placed_at": time, "sent": time + wait})
    return X, rng.random(2000) < np.where(risky, 0.3, 0.002)


@pytest.mark.parametrize(
    ("cause", "write"),
    [
        ("night", lambda time: time.dt.as_unit("ms").astype("int64")),
        ("day", lambda time: time.dt.strftime("%d/%m/%Y")),
        ("wait", lambda time: time),
    ],
)
def test_the_hour_the_weekday_and_a_wait_help_on_later_rows(cause, write, tmp_path):
    X, y = orders(cause)
    X["placed_at"] = write(X["placed_at"])
    X[:1000].assign(y=y[:1000]).to_csv(known := tmp_path / "known.csv", index=False)
    X[1000:].to_csv(new := tmp_path / "new.csv", index=False)
    report = upwell.train_file(known, saved := tmp_path / "model.upwell", "y")
    assert next(iter(report.important)) == "placed_at" and "placed_at" not in report.left_out
    said = " ".join(str(report).split())
    assert "only the hour, weekday or gap" in said and "A season or a change" in said
    upwell.predict_file(saved, new, tmp_path / "out.csv", explain=True)
    scores = pd.read_csv(tmp_path / "out.csv")["probability"]
    assert roc_auc_score(y[1000:], scores) > 0.85

    upwell.RareClassifier(random_state=0).fit(pl.from_pandas(X[:1000]), y[:1000]).save(saved)
    assert roc_auc_score(y[1000:], upwell.load_model(saved).decision_function(X[1000:])) > 0.85
    with pytest.raises(ValueError, match="lacks the column 'placed_at'"):
        upwell.load_model(saved).predict(X.drop(columns="placed_at"))


def test_no_timing_comes_from_an_id_or_from_storms():
    X, y = orders("night")
    assert not find_timings(found(X, y, column_kinds={"placed_at": "id"}))
    assert sum(len(find_timings(found(*storms(120, seed=seed)))) for seed in range(10)) <= 1


@pytest.mark.parametrize("clustered", [False, True])
def test_a_diagnosis_names_the_time_that_models_leave_out(clustered):
    found = upwell.diagnose(*storms(120, clustered=clustered))
    assert found.columns["date"] == "time" and "time (only hour, weekday, gaps)" in str(found)
    assert found.group_column == ("date" if clustered else None)
    assert ("whole periods" in " ".join(found.warnings)) == clustered
    assert "column_kinds" not in found.code


def test_a_loaded_model_knows_its_times_and_groups(tmp_path):
    model = upwell.RareClassifier(random_state=0).fit(*storms(120))
    model.save(tmp_path / "model.upwell")
    loaded = upwell.load_model(tmp_path / "model.upwell")
    assert loaded.time_columns_ == ["date"] and loaded.grouping_ == model.grouping_ != ""
    assert set(vars(model)) - set(vars(loaded)) <= {
        "held_out_rows_",
        "held_out_groups_",
        "_members",
    }
