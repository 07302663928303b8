import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from upwell import load_model
from upwell.models.rare import newton, sampling, trees
from upwell.models.rare.classifier import RareClassifier
from upwell.models.rare.features import BlendFeatures
from upwell.models.rows import LabelledRows
from upwell.runtime.threads import thread_limit

EXPECTED_FAILURES = {
    "check_complex_data": "a complex column is read as two, as by the samplers",
    "check_sample_weight_equivalence_on_dense_data": "a repeated row can be in several folds",
    "check_sample_weight_equivalence_on_sparse_data": "a repeated row can be in several folds",
}


def simulated(majority, minority, seed=0, shift=1.0):
    y = np.repeat([0, 1], [majority, minority])
    return np.random.default_rng(seed).normal(size=(len(y), 4)) + shift * y[:, None], y


def fitted(X, y, **arguments):
    return RareClassifier(random_state=0).fit(X, y, **arguments)


@pytest.fixture
def few_trees(monkeypatch):
    monkeypatch.setattr(trees, "_FOREST_TREES", 6)
    for boosting in (newton.RANDOM_CUTS, newton.BEST_CUTS):
        monkeypatch.setitem(vars(boosting), "rounds", 6)


@parametrize_with_checks([RareClassifier()], expected_failed_checks=lambda _: EXPECTED_FAILURES)
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks(estimator, check, few_trees):
    check(estimator)


def test_probabilities_false_alarms_and_recall_hold_on_fresh_rows():
    model = RareClassifier(false_alarm_rate=0.02, random_state=0).fit(*simulated(2940, 60))
    X, y = simulated(19_600, 400, seed=1)
    truth = 1 / (1 + 49 * np.exp(2 - X.sum(axis=1)))
    probability, alarms = model.predict_proba(X)[:, 1], model.predict(X)
    assert probability.mean() == pytest.approx(0.02, abs=0.004)
    assert np.abs(probability - truth).mean() < 0.01
    assert np.array_equal(alarms, probability > model.threshold_)
    assert alarms[y == 0].mean() == pytest.approx(0.02, abs=0.007)
    assert alarms[y == 1].mean() == pytest.approx(model.recall_[1], abs=0.15)
    model.set_params(false_alarm_rate=0.1)
    assert model.predict(X)[y == 0].mean() == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize("rare", ["a", "z"])
def test_one_row_is_enough_and_claims_no_recall(rare):
    (X, y), (new, truth) = simulated(600, 1, shift=2.5), simulated(2000, 200, 1, shift=2.5)
    model = RareClassifier(false_alarm_rate=0.05, random_state=0).fit(X, np.where(y, rare, "m"))
    alarms = model.predict(new) == rare
    assert alarms[truth == 1].mean() > 0.8
    assert alarms[truth == 0].mean() == pytest.approx(0.05, abs=0.025)
    assert np.array_equal(np.isnan(model.recall_), model.classes_ == rare)


def test_groups_keep_the_recall_honest():
    # Each subject's rows are nearly equal, and the class has nothing to do with them.
    X, y = simulated(100, 10, shift=0)
    subject = np.repeat(np.arange(110), 5)
    X, y = X[subject] + 0.01 * simulated(550, 0, seed=1)[0], y[subject]
    model = RareClassifier(false_alarm_rate=0.05, random_state=0)
    assert model.fit(X, y).recall_[1] > 0.9
    assert model.fit(X, y, groups=subject).recall_[1] < 0.35


def test_weights_set_the_shares(few_trees):
    X, y = simulated(300, 100)
    model = fitted(X, y, sample_weight=np.where(y, 0.1, 1))
    mean = np.average(model.predict_proba(X)[:, 1], weights=np.where(y, 0.1, 1))
    assert mean == pytest.approx(10 / 310, abs=0.012)


def messages(majority, minority, seed):
    rng, y = np.random.default_rng(seed), np.repeat([0, 1], [majority, minority])
    words = [f"word{number}" for number in range(60)]
    texts = [" ".join(rng.choice(words, 6)) + " refund" * label for label in y]
    ids = [f"C{seed}-{row}" for row in range(len(y))]
    columns = {"case_id": ids, "note": texts, "ward": rng.choice(["a", "b"], len(y))}
    return pd.DataFrame(columns | {"age": rng.normal(50, 9, len(y))}), y


def test_text_is_a_feature_and_new_frames_may_differ():
    model, (X, y) = fitted(*messages(300, 8, 0)), messages(200, 30, 1)
    expected = model.predict_proba(X)
    assert roc_auc_score(y, expected[:, 1]) > 0.97
    changed = X[["age", "ward", "note"]].assign(extra=1)
    assert np.array_equal(model.predict_proba(changed), expected)
    assert np.array_equal(model.predict_proba(pl.from_pandas(changed)), expected)
    assert np.isfinite(model.predict_proba(X.assign(ward="new", age=np.nan, note=None))).all()
    with pytest.raises(ValueError, match="lacks the column 'note'"):
        model.predict(X.drop(columns="note"))
    assert b"refund" not in pickle.dumps(model) and b"C0-17" not in pickle.dumps(model)


def test_text_alone_is_enough():
    (X, y), (new, truth) = messages(300, 8, 0), messages(200, 30, 1)
    assert roc_auc_score(truth, fitted(X[["note"]], y).decision_function(new)) > 0.97


def test_a_missing_cell_can_be_the_sign(few_trees):
    (X, y), (new, truth) = simulated(300, 8, shift=0), simulated(200, 30, 1, shift=0)
    X[y == 1, 0] = new[truth == 1, 0] = np.nan
    assert roc_auc_score(truth, fitted(X, y).decision_function(new)) > 0.97


def test_a_wide_sparse_matrix_with_a_long_tail():
    def rows(sizes, seed):
        y = np.repeat(np.arange(len(sizes)), sizes)
        noise = sp.random_array(
            (len(y), 200_000), density=2e-5, random_state=np.random.default_rng(seed)
        )
        return sp.hstack([noise, sp.csr_array(2 * np.eye(4)[y])], format="csr"), y

    new, truth = rows([20] * 4, 1)
    assert np.mean(fitted(*rows([150, 30, 4, 2], 0)).predict(new) == truth) > 0.9


def test_pictures():
    digits = load_digits()
    X, y = digits.images, digits.target == 4
    train = np.r_[np.flatnonzero(~y)[:300], np.flatnonzero(y)[:4]]
    assert roc_auc_score(y[900:], fitted(X[train], y[train]).decision_function(X[900:])) > 0.95


def test_spectra_are_judged_by_their_rates(few_trees):
    def spectra(majority, minority, seed):
        rng, y = np.random.default_rng(seed), np.repeat([0, 1], [majority, minority])
        channels, time = np.arange(64), rng.uniform(30, 90, len(y))
        rates = 5 * np.exp(-channels / 30) + y[:, None] * np.exp(-((channels - 40) ** 2) / 8)
        return rng.poisson(rates * time[:, None]), y, time

    (X, y, time), (new, truth, new_time) = spectra(200, 4, 0), spectra(200, 30, 1)
    model = fitted(X, y, live_time=time)
    assert roc_auc_score(truth, model.decision_function(new, live_time=new_time)) > 0.97
    with pytest.raises(ValueError, match="live_time"):
        model.predict(new)


def test_a_large_majority_is_sampled_and_the_rate_still_holds(monkeypatch, few_trees):
    monkeypatch.setattr(sampling, "MOST_ROWS", 1500)
    model = RareClassifier(false_alarm_rate=0.005, random_state=0).fit(*simulated(30_000, 60))
    X, y = simulated(30_000, 60, seed=1)
    assert len(model.held_out_.codes) < 1700
    assert model.predict(X)[y == 0].mean() == pytest.approx(0.005, abs=0.003)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(0.002, abs=0.001)


def test_a_path_is_pointed_to_the_calls_for_files():
    with pytest.raises(ValueError, match="train_file"):
        RareClassifier().fit("table.csv", "label")


def test_rates_that_cannot_be_met(few_trees):
    with pytest.raises(ValueError, match="between 0 and 1"):
        RareClassifier(false_alarm_rate=5).fit(*simulated(50, 5))
    with pytest.warns(UserWarning, match="too few to hold false alarms"):
        RareClassifier(false_alarm_rate=0.001).fit(*simulated(50, 5))


@pytest.mark.parametrize(
    "X",
    [
        np.array([[0.0], [1.0]]),
        sp.csr_array([[1e200, 0], [0, 1e200]]),
        pl.DataFrame({"size": [0.5, 1.5], "tags": [[1, 2], [3]]}),
    ],
)
def test_one_row_of_each_class(X):
    probability = fitted(X, [0, 1]).predict_proba(X)[:, 1]
    assert 0 < probability[0] < probability[1] < 1


@pytest.mark.parametrize("spell", ["INV-{}-{:04}", "{} {}", "./{}/img_{}.png", r"C:\{}\{}.nii.gz"])
def test_the_parts_of_serial_numbers_are_no_words(few_trees, spell):
    X, y = simulated(100, 8, shift=0)
    X = pd.DataFrame(X).assign(ref=[*map(spell.format, np.where(y, "case", "well"), range(108))])
    model = fitted(X, y)
    assert np.array_equal(model.predict_proba(X), model.predict_proba(X.drop(columns="ref")))


def test_a_huge_number_beside_text_still_has_a_probability(few_trees):
    X, y = simulated(100, 8, shift=3)
    X = pd.DataFrame(X, columns=list("abcd")).assign(note=[f"seen by no{i}" for i in range(108)])
    assert fitted(X, y).predict_proba(X[:1].assign(a=1e300)).sum() == pytest.approx(1)


@pytest.mark.parametrize("written", [None, "%d/%m/%Y", "%Y%m%d"])
def test_a_bad_last_week_is_not_carried_on_to_later_rows(written, tmp_path):
    def dated(X, start, days):
        day = pd.Timestamp(start) + pd.to_timedelta(days, "D")
        day = day.strftime(written) if written else day
        return pd.DataFrame(X).add_prefix("x").assign(day=day)

    (X, y), (new, truth) = simulated(1000, 10, shift=1.5), simulated(2000, 100, 1, shift=1.5)
    known = dated(X, "2024-01-01", np.where(y, 99, np.arange(len(y)) % 100))
    model = RareClassifier(false_alarm_rate=0.01, column_kinds={"day": "datetime"}, random_state=0)
    model.fit(known, y).save(tmp_path / "model")
    later = dated(new, "2024-05-01", np.arange(len(new)) % 100)
    alarms = load_model(tmp_path / "model").predict(later)
    assert alarms[truth == 0].mean() < 0.02
    assert alarms[truth == 1].mean() > 10 * 0.01


def test_a_column_that_is_written_otherwise_than_in_training_is_named():
    X, y = simulated(200, 8)
    days = pd.Timestamp("2024") + pd.to_timedelta(np.arange(len(y)) % 90, "D")
    known = pd.DataFrame(X).assign(day=days.strftime("%d/%m/%Y"), ward=np.resize([*"abc"], len(y)))
    model = RareClassifier(column_kinds={"day": "datetime"}).fit(known, y)
    with pytest.warns(UserWarning, match="'day' is empty, or is not written as"):
        model.predict(known.assign(day=days.strftime("%Y-%m-%d")))
    with pytest.warns(UserWarning, match="values of column 'ward' are new"):
        model.predict(known.assign(ward=known["ward"].str.upper()))


def test_a_held_out_text_knows_only_words_that_two_others_have():
    shared = ["pair"] * 2 + ["trio"] * 3 + ["usual"] * 55
    X = pd.DataFrame({"note": [f"{word} w{n}x" for n, word in enumerate(shared)]})
    rows = LabelledRows.read(X, np.arange(60) % 10 == 0, column_kinds={"note": "text"})
    features = BlendFeatures.learn(rows)
    assert features.of(X, {}).sum(axis=1).all()
    assert (features.held_out(rows).sum(axis=1) == 0).tolist() == [True] * 2 + [False] * 58


def test_threads_change_neither_the_model_nor_the_warning_filters(few_trees):
    X, y = simulated(400, 20)
    scores = []
    for threads in (1, 3):
        with thread_limit(threads):
            filters = list(warnings.filters)
            scores.append(fitted(X, y).predict_proba(X))
            assert warnings.filters == filters
    np.testing.assert_array_equal(*scores)
