import json
import re
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier

from upwell import Oversampler, RareClassifier, assess, compare, diagnose, train_file
from upwell.evaluation.leaks import giveaway_columns
from upwell.models.folds import split_rows
from upwell.models.rows import LabelledRows

NEAREST = {"samplers": [], "classifiers": KNeighborsClassifier(1)}


def visits(ill=12, patients=80):
    """Five like visits of each patient, shuffled. Who is ill is pure chance."""
    rng = np.random.default_rng(0)
    patient = rng.permutation(np.repeat(np.arange(patients), 5))
    X = rng.normal(size=(patients, 8))[patient] + 0.05 * rng.normal(size=(len(patient), 8))
    return pd.DataFrame(X).add_prefix("x").assign(patient_id=patient), patient < ill


def best_auc(result):
    return result.summary.query("metric == 'roc_auc'")["mean"].max()


def giveaways(X, y, **options):
    return giveaway_columns(LabelledRows.read(X, y, **options))


@pytest.mark.parametrize("cv", [None, StratifiedKFold(3), GroupKFold(2)])
def test_an_id_that_repeats_sets_the_groups_of_any_split(cv):
    result = compare(*visits(), cv=cv, **NEAREST)
    assert best_auc(result) < 0.7
    assert result.group_column == "patient_id" and "'patient_id' repeats" in result.verdict


def test_a_splitter_that_knows_no_groups_still_tests_each_patient_once_in_even_folds():
    rows = LabelledRows.read(*visits())
    splits = split_rows(rows, StratifiedKFold(4), seed=0)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(400))
    for train, test in splits:
        assert 50 <= len(test) <= 150 and not set(rows.units[train]) & set(rows.units[test])


def test_patients_who_come_and_go_stay_together_in_time_order():
    X, _ = visits()
    y = X.patient_id % 4 == 0
    result = compare(X, y, time=X.patient_id + X.groupby("patient_id").cumcount(), **NEAREST)
    assert result.group_column == "patient_id" and best_auc(result) < 0.7


def test_the_users_word_overrides_a_repeating_id():
    X, y = visits()
    for groups in False, np.arange(len(y)):
        result = compare(X, y, groups=groups, **NEAREST)
        assert best_auc(result) > 0.9 and result.group_column is None


def test_a_class_of_one_patient_is_still_studied_with_a_warning():
    result = compare(*visits(ill=1), **NEAREST)
    assert "Class True has too few values of 'patient_id'" in result.verdict


def test_time_order_wins_where_every_patient_spans_it():
    X, y = visits()
    result = compare(X, y, time=X.groupby("patient_id").cumcount(), **NEAREST)
    assert result.group_column is None and "The splits ignore 'patient_id'" in result.verdict


@pytest.mark.parametrize(("name", "rows"), [("CUSTOMERID", 300), ("row", 60_000), ("ticket", 300)])
def test_a_number_that_follows_a_table_sorted_by_class_is_no_feature(name, rows):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: rng.integers(1, 9, rows).cumsum(), "noise": rng.normal(size=rows)})
    y = np.arange(rows) >= rows - 40
    result = compare(X, y, samplers=[], classifiers=LogisticRegression(), max_rows=2000)
    assert best_auc(result) < 0.7 and result.left_out == {name: "id"}


def test_verdict_page_json_and_diagnosis_name_the_columns():
    X, y = visits(ill=20)
    X = X.assign(
        note=[f"seen on visit {i}" for i in range(len(y))], site=1, drug=np.where(y, "given", None)
    )
    result = compare(X, y, **NEAREST)
    saved = json.loads(result.to_json())
    assert saved["group_column"] == "patient_id" and saved["giveaways"] == ["drug"]
    assert {each["name"]: each["kind"] for each in saved["left_out"]}.items() >= {
        "patient_id": "id",
        "note": "text",
        "site": "constant",
    }.items()
    for text in result.verdict, result.to_html().replace("&#39;", "'"):
        assert "'drug' alone gives the class away" in text
        assert "'patient_id' (id); 'note' (text); 'site'" in text
    found = diagnose(X, y)
    assert (found.giveaways, found.group_column) == (["drug"], "patient_id")
    assert "'drug' alone gives" in repr(found).split("\n\n")[0]
    assert "patient_id&#39; repeats" in found.to_html()
    assert re.search(r"text \(only RareClassifier\) +1 +note", repr(found))


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame])
def test_each_kind_of_giveaway_is_found(container):
    rng = np.random.default_rng(0)
    y = rng.permutation(400) < 20
    noise = rng.normal(size=400)
    leaks = {
        "high": noise + 12 * y,
        "digits": (noise + 12 * y).round(3).astype(str),
        "band": np.where(y, noise / 100, np.sign(noise) + noise),
        "missing": np.where(y, np.nan, noise),
        "levels": np.where(y, rng.choice(["a", "z"], 400), rng.choice(["b", "m"], 400)),
        "codes": np.where(y, rng.choice([1, 9], 400), rng.choice([2, 5], 400)),
        "date": np.datetime64("2020-01-01") + rng.integers(0, 90, 400) + 200 * y,
    }
    honest = {
        "noise": noise,
        "useful": noise + 2.5 * y,
        "zip": rng.integers(0, 150, 400).astype(str),
    }
    assert giveaways(container(leaks | honest), y) == list(leaks)


def test_times_that_a_few_minority_rows_share_are_no_giveaway():
    rng = np.random.default_rng(0)
    y, minute = np.arange(3000) < 600, rng.choice(10**7, 3000, replace=False)
    minute[:200] = minute[200:400]
    assert giveaways(pd.DataFrame({"start": pd.to_datetime(minute, unit="m")}), y) == []


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_giveaway_is_found_in_a_matrix(container):
    rng = np.random.default_rng(0)
    y, X = rng.permutation(300) < 15, rng.poisson(0.2, (300, 40))
    X[:, 7] = y
    assert giveaways(container(X), y) == [7]


@pytest.mark.parametrize(("minority", "repeats"), [(1, 1), (2, 1), (3, 1), (2, 6)])
def test_chance_among_many_columns_is_no_giveaway(minority, repeats):
    group = np.repeat(np.arange(30), repeats)
    for seed in range(5):
        X = np.random.default_rng(seed).normal(size=(30, 5000))
        assert minority > 2 or (X[:minority].min(axis=0) > X[minority:].max(axis=0)).any()
        assert giveaways(X[group], group < minority, groups=group) == []


@pytest.mark.parametrize("study", [diagnose, lambda *a, **k: compare(*a, **k, **NEAREST)])
def test_a_samplers_output_is_not_taken_for_real(study):
    X, y = visits()
    X_all, y_all = Oversampler(random_state=0).fit_resample(X, y)
    with pytest.raises(ValueError, match="looks resampled: from row"):
        study(X_all, y_all)
    with pytest.raises(ValueError, match="has the column 'upwell_synthetic'"):
        study(X.assign(upwell_synthetic=False), y)
    study(X_all, y_all, all_real=True)


def test_an_id_of_an_unknown_name_reaches_neither_the_scores_nor_the_model_file(tmp_path):
    X, y = visits()
    X = X.assign(who="P" + X.pop("patient_id").astype(str))
    result = compare(X, y, **NEAREST)
    assert best_auc(result) < 0.7 and result.left_out == {"who": "id"}
    RareClassifier(random_state=0).fit(X, y).save(tmp_path / "model.upwell")
    with zipfile.ZipFile(tmp_path / "model.upwell") as archive:
        documents = [archive.read(name) for name in archive.namelist() if name.endswith(".json")]
    assert documents and not re.search(rb'"P\d+"', b"".join(documents))


def test_a_few_rows_beyond_all_others_are_a_giveaway_only_with_a_gap():
    noise, y = np.sort(np.random.default_rng(0).normal(size=254)), np.arange(254) >= 250
    X = pd.DataFrame({"useful": noise + 0.5 * y, "leak": noise + 12 * y, "flag": y})
    order = np.random.default_rng(1).permutation(254)
    assert giveaways(X.iloc[order], y[order]) == ["leak", "flag"]


def readings(sites, patients=240):
    """Noise that shows its patient and device. Within a site, any patient meets any device."""
    rng = np.random.default_rng(0)
    patient = np.arange(patients).repeat(5)
    device = patient % sites + sites * rng.integers(0, 120 // sites, len(patient))
    X = np.c_[rng.normal(size=(patients, 6))[patient], rng.normal(size=(120, 3))[device]]
    X = pd.DataFrame(X + 0.05 * rng.normal(size=X.shape)).add_prefix("x")
    y = (rng.random(patients) < 0.12)[patient] | np.isin(device, rng.choice(120, 8, False))
    return X.assign(patient_id=patient, device_id=device), y


def test_ids_that_cross_are_both_kept_apart():
    X, y = readings(sites=40)
    result, model = compare(X, y, **NEAREST), RareClassifier(random_state=0).fit(X, y)
    assert best_auc(result) < 0.55 and model.recall_.mean() < 0.6
    for name in ("patient_id", "device_id"):
        held = X[name].to_numpy()[model.held_out_rows_]
        assert pd.Series(model.held_out_groups_).groupby(held).nunique().max() == 1
        assert name in model.grouping_
    assert "too good" not in model.grouping_ and model.grouping_ in " ".join(result.verdict.split())


def test_an_id_that_cannot_be_kept_apart_as_well_is_named(tmp_path):
    X, y = readings(sites=1)
    caveat = "too good for a new 'device_id'"
    assert caveat in " ".join(compare(X, y, **NEAREST).verdict.split())
    assert caveat in diagnose(X, y).warnings[0]
    X.assign(y=y).to_csv(path := tmp_path / "readings.csv", index=False)
    with pytest.warns(UserWarning, match=caveat):
        report = train_file(path, tmp_path / "model.upwell", "y")
    assert "'patient_id' repeats" in str(report) and caveat in " ".join(str(report).split())


def test_one_id_is_kept_apart_in_time_order_where_two_cannot_be():
    X, y = readings(sites=20)
    y = X["patient_id"].isin(range(0, 240, 7)) | (X["device_id"] % 20 == 3) & (X["device_id"] < 40)
    verdict = " ".join(compare(X, y, time=np.arange(len(y)), **NEAREST).verdict.split())
    assert "'patient_id' repeats" in verdict and "too good for a new 'device_id'" in verdict


@pytest.mark.parametrize("by_site", [False, True])
def test_a_site_is_kept_apart_only_if_its_patients_are_alike(by_site):
    rng, patient = np.random.default_rng(0), np.arange(600).repeat(5)
    X = pd.DataFrame({"x": rng.normal(size=3000), "patient_id": patient, "site_id": patient % 20})
    risk = np.where(np.arange(600) % 20 < 6, 0.4, 0.01) if by_site else 0.1
    rows = LabelledRows.read(X, (rng.random(600) < risk)[patient], column_kinds={"site_id": "id"})
    assert len(set(rows.groups)) == (20 if by_site else 600) and not rows.group_caveat


@pytest.mark.parametrize("index", [["patient_id"], ["patient_id", "visit"]])
def test_an_id_in_the_index_sets_the_groups(index, tmp_path):
    X = readings(sites=1)[0].iloc[:, :6].assign(patient_id=np.arange(1200) // 5)
    y = X["patient_id"].to_numpy() % 9 == 0
    X = X.assign(visit=np.arange(1200) % 5).set_index(index)
    result = compare(X, y, **NEAREST)
    assert result.group_column == "patient_id" and best_auc(result) < 0.65
    X.assign(y=y).to_parquet(path := tmp_path / "visits.parquet")
    assert "'patient_id' repeats" in str(train_file(path, tmp_path / "model.upwell", "y"))


def test_a_word_that_gives_the_class_away_is_named():
    rng, y = np.random.default_rng(0), np.arange(400) % 20 == 0
    notes = np.array([" ".join(rng.choice(["web", "shop", "atm", "fuel", "gift"], 6)) for _ in y])
    for word, expected in (("chargeback ", ["notes"]), ("", [])):
        X = pd.DataFrame({"a": rng.normal(size=400), "notes": np.where(y, word, "") + notes})
        assert assess(RareClassifier(random_state=0).fit(X, y), X, y).giveaways == expected
