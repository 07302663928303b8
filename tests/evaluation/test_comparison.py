import io
import json
import sys
from functools import wraps

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import average_precision_score, balanced_accuracy_score, zero_one_loss
from sklearn.model_selection import KFold, StratifiedKFold, TimeSeriesSplit, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from upwell import Oversampler, SpectraOversampler, compare

ALWAYS = {"no resampling", "class weights", "moved threshold", "duplication", "SMOTE"}
QUICK = {"samplers": [], "classifiers": GaussianNB()}


def table(rare=12, rows=120, columns=4, shift=1.0, seed=0):
    y = np.arange(rows) < rare
    return np.random.default_rng(seed).normal(size=(rows, columns)) + shift * y[:, None], y


def halves(rows):
    return [(np.arange(0, rows, 2), np.arange(1, rows, 2))]


def value(result, method, metric):
    scores = result.scores
    return scores.value[(scores.method == method) & (scores.metric == metric)].to_numpy()


class Informed:
    def fit_resample(self, X, y):
        new = np.random.default_rng(0).normal(0.22, size=(len(X), X.shape[1]))
        return np.vstack([X, new + X[~y].mean(axis=0)]), np.r_[y, np.ones(len(X), bool)]


class Broken(BaseEstimator):
    def fit_resample(self, X, y):
        X[:] = 0
        raise RuntimeError("out of ideas")


def test_defaults_work_from_four_rare_rows_and_say_how_little_they_show():
    X, y = table(rare=4, rows=60)
    result = compare(X, y, cv=StratifiedKFold(2))
    assert list(result.scores) == ["method", "classifier", "split", "metric", "value"]
    assert set(result.scores.method) >= ALWAYS | {"Oversampler", "SWIM"}
    assert result.scores.metric.nunique() == 7 and result.scores.value.between(0, 1).all()
    assert result.helps is False and "Only 4 rows of class True" in result.verdict


def test_smote_is_compared_without_imbalanced_learn(monkeypatch):
    monkeypatch.setitem(sys.modules, "imblearn", None)
    result = compare(*table(), classifiers=GaussianNB(), cv=halves(120))
    assert set(result.scores.method) >= ALWAYS and "ADASYN" not in result.samplers
    assert result.failures.empty


def test_scores_equal_cross_validate_on_the_same_splits():
    X, y = table()
    result = compare(X, y, samplers=[], classifiers=LogisticRegression(), cv=StratifiedKFold(3))
    metrics = ["roc_auc", "average_precision", "balanced_accuracy", "recall"]
    for method, weight in [("no resampling", None), ("class weights", "balanced")]:
        model = make_pipeline(StandardScaler(), LogisticRegression(class_weight=weight))
        expected = cross_validate(model, X, y, cv=StratifiedKFold(3), scoring=metrics)
        for metric in metrics:
            assert value(result, method, metric) == pytest.approx(expected[f"test_{metric}"])


def test_class_weights_take_labels_that_are_digits():
    X, y = table()
    forest = ExtraTreesClassifier(2)
    result = compare(X, np.where(y, "4", "9"), samplers=[], classifiers=forest, cv=halves(120))
    assert result.failures.empty and "class weights" in set(result.scores.method)


def test_nothing_is_learned_from_test_rows():
    seen = []

    class Spy:
        def fit_resample(self, X, y):
            seen.append(X)
            return X, y

    X, y = table()
    changed = X.copy()
    changed[1::2] += 100
    for rows in (X, changed):
        compare(rows, y, samplers=[Spy()], classifiers=GaussianNB(), cv=halves(120))
    assert len(seen[0]) == 60 and np.array_equal(*seen)


def test_noise_is_no_gain_though_oversampling_raises_its_g_mean():
    X, y = table(40, rows=400, shift=0)
    result = compare(X, y, samplers=[], classifiers=KNeighborsClassifier(), metric="g_mean")
    assert value(result, "SMOTE", "g_mean").mean() > value(result, "no resampling", "g_mean").mean()
    assert not result.helps and "No method is shown to beat guessing" in result.verdict


def test_a_planted_gain_is_found():
    X, y = table(rare=60, rows=300, columns=150, shift=0.22)
    result = compare(X, y, samplers=[Informed()], classifiers=LogisticRegression())
    assert result.helps is True and result.winner == ("Informed", "LogisticRegression")
    assert result.verdict.startswith("Use LogisticRegression with Informed.")
    assert "Oversampling helps" in result.verdict
    assert result.tests["bayesian_signed"]["better"] > 0.95
    assert result.tests["five_by_two"]["statistic"] > 0
    ranks = result.tests["friedman"]["mean_ranks"]
    assert min(ranks, key=ranks.get) == "Informed"


def test_a_gain_that_a_threshold_also_gives_is_none():
    X, y = table(rare=200, rows=3000, columns=2)
    result = compare(X, y, **QUICK)
    gain = value(result, "SMOTE", "g_mean") - value(result, "no resampling", "g_mean")
    assert gain.min() > 0.2
    assert "Oversampling does not help" in result.verdict
    assert result.winner.method not in result.samplers


@pytest.mark.parametrize("column", ["patient_id", "Unnamed: 0", "code"])
def test_ids_that_give_the_class_away_reach_no_classifier(column):
    X, y = table(rare=30, rows=200, shift=0)
    ids = [f"P{i:04}" for i in range(200)] if column == "code" else np.arange(200)
    frame = pd.DataFrame(X).add_prefix("x")
    options = {"samplers": [Oversampler()], "classifiers": GaussianNB(), "cv": halves(200)}
    with_id, without = (compare(f, y, **options) for f in (frame.assign(**{column: ids}), frame))
    for method in ("no resampling", "SMOTE"):
        assert value(with_id, method, "roc_auc") == value(without, method, "roc_auc")
    assert value(with_id, "Oversampler", "roc_auc") < 0.75


def test_groups_remove_the_leak_between_repeated_measurements():
    X, y = table(rare=10, rows=40, shift=0)
    patient = np.repeat(np.arange(40), 5)
    X, y = X[patient] + np.random.default_rng(1).normal(0, 0.01, (200, 4)), y[patient]
    options = {"samplers": [], "classifiers": KNeighborsClassifier(1)}
    leaky, grouped = compare(X, y, **options), compare(X, y, groups=patient, **options)
    assert (
        value(leaky, "SMOTE", "roc_auc").mean()
        > 0.9
        > 0.7
        > value(grouped, "SMOTE", "roc_auc").mean()
    )
    assert "Only 10 groups" in grouped.verdict


@pytest.mark.parametrize(
    "write", [np.asarray, lambda days: pd.to_datetime(days, unit="D").strftime("%d/%m/%Y")]
)
def test_time_order_shows_that_a_rule_has_flipped(write):
    X, _ = table(rows=400, columns=1, shift=0)
    y = np.arange(400) % 10 == 0
    X[y] += np.where(np.arange(400) < 200, 4, -4)[y, None]
    shuffled = np.random.default_rng(0).permutation(400)
    result = compare(
        X[shuffled],
        y[shuffled],
        time=write(shuffled),
        samplers=[],
        classifiers=LogisticRegression(),
    )
    areas = value(result, "no resampling", "roc_auc")
    assert areas[0] > 0.9 and areas[2] < 0.1
    assert "five_by_two" not in result.tests


def test_failures_are_reported_and_change_nothing_else():
    X, y = table()
    classifiers = {"bayes": GaussianNB(), "greedy": KNeighborsClassifier(1000)}
    result = compare(
        X, y, samplers=[Broken(), Oversampler()], classifiers=classifiers, cv=halves(120)
    )
    assert "Broken (RuntimeError: out of ideas)" in result.verdict and "greedy (" in result.verdict
    clean = compare(
        X, y, samplers=[Oversampler()], classifiers={"bayes": GaussianNB()}, cv=halves(120)
    )
    pd.testing.assert_frame_equal(result.scores, clean.scores)


def test_a_large_table_is_sampled_and_scored_at_its_real_class_shares():
    X, y = table(rare=100, rows=50_000, shift=0)
    result = compare(X, y, max_rows=1000, **QUICK)
    assert "of the 50,000 rows" in result.verdict and "Only" not in result.verdict
    assert value(result, "moved threshold", "precision").mean() == pytest.approx(0.002, abs=0.001)


def mixed_frame(X):
    frame = pd.DataFrame(X).add_prefix("x").mask(X > 2.2)
    return frame.assign(id=np.arange(len(X)), kind=np.where(X[:, 0] > 0.5, "it's", 'a "b"'))


@pytest.mark.parametrize(
    ("container", "classifier"),
    [
        (mixed_frame, make_pipeline(StandardScaler(), GaussianNB(var_smoothing=np.float64(0.1)))),
        (lambda X: sparse.csr_array(np.maximum(X, 0)), RidgeClassifier()),
        (lambda X: X.reshape(-1, 4, 4), LogisticRegression(class_weight={"a": 2})),
        (np.ndarray.tolist, make_pipeline(FunctionTransformer(lambda X: X), RidgeClassifier())),
        (lambda X: pytest.importorskip("polars").DataFrame(X), KNeighborsClassifier(3)),
    ],
)
@pytest.mark.parametrize("classes", [2, 3])
def test_each_pipelines_code_runs_and_gives_the_score_reported(container, classifier, classes):
    X, rare = table(rare=24, columns=16, shift=0.5)
    y = np.where(rare, np.where(np.arange(120) < 12 * (classes - 2), "b", "a"), "c")
    result = compare(
        container(X), y, samplers=[Oversampler()], classifiers={"c": classifier}, cv=halves(120)
    )
    assert result.failures.empty
    for method in result.scores.method.unique():
        names = {"X": container(X[::2]), "y": pd.Series(y[::2]), "result": result}
        exec(result.code_for(method, "c"), names)
        score = balanced_accuracy_score(y[1::2], names["predict"](container(X[1::2])))
        assert value(result, method, "balanced_accuracy") == pytest.approx(score)


@pytest.mark.parametrize("metric", ["balanced_accuracy", "f1"])
def test_scikit_learn_gives_the_returned_pipelines_the_scores_reported(metric):
    X, y = table(rare=24, columns=6)
    X, folds, forest = mixed_frame(X), StratifiedKFold(2), ExtraTreesClassifier(5, max_depth=3)
    result = compare(
        X, y, samplers=[Oversampler()], classifiers={"c": forest}, cv=folds, metric=metric
    )
    models = [(method, result.pipeline(method, "c")) for method in result.scores.method.unique()]
    assert len(models) == 7
    for method, model in [*models, (result.winner.method, result.best_estimator_)]:
        expected = cross_validate(model, X, y, cv=folds, scoring=[metric, "neg_brier_score"])
        assert value(result, method, metric) == pytest.approx(expected[f"test_{metric}"])
        assert value(result, method, "brier") == pytest.approx(-expected["test_neg_brier_score"])


def test_the_best_estimator_and_the_code_fit_all_rows_and_match_columns_by_name():
    X, y = table(rare=30, rows=600, shift=3)
    X = mixed_frame(X)
    result = compare(X, y, max_rows=200, **QUICK)
    names = {"X": X, "y": y}
    exec(result.code, names)
    assert len(result.code.splitlines()) < 16 and "result." not in result.code
    expected = result.best_estimator_.predict(X)
    assert result.best_estimator_.estimator_.class_count_.max() == 570
    for predict in result.best_estimator_.predict, names["predict"]:
        assert np.array_equal(
            predict(X.iloc[:, ::-1].assign(note="new").drop(columns="id")), expected
        )
        with pytest.raises(ValueError, match="lacks the column 'x1'"):
            predict(X.drop(columns="x1"))


def test_fits_and_draws_are_shared_within_a_fold(monkeypatch):
    fits, fit = [], GaussianNB.fit
    monkeypatch.setattr(
        GaussianNB, "fit", wraps(fit)(lambda *a, **k: fits.append(1) or fit(*a, **k))
    )
    draws, draw = [], Oversampler.fit_resample
    monkeypatch.setattr(Oversampler, "fit_resample", lambda *a: draws.append(1) or draw(*a))
    compare(
        *table(),
        samplers=Oversampler(),
        classifiers=[GaussianNB(), RidgeClassifier()],
        cv=halves(120),
    )
    # One for no resampling and both thresholds, three to tune, one weighted, and three samplers.
    assert (len(fits), len(draws)) == (8, 1)


def test_splits_in_time_that_lack_a_class_are_skipped_and_counted():
    X, _ = table()
    y = (np.arange(120) % 6 == 0) & (np.arange(120) > 30)
    result = compare(X, y, cv=TimeSeriesSplit(4), **QUICK)
    assert result.scores.split.nunique() == 3 and "1 lacked a class" in result.verdict


def test_sparse_columns_that_only_the_rare_class_uses_are_kept():
    X = sparse.random(200, 3000, density=0.1, random_state=0, format="lil")
    y = np.arange(200) < 10
    X[:, -20:] = y[:, None] * np.ones(20)
    result = compare(X, y, samplers=[], classifiers=LogisticRegression(), cv=halves(200))
    assert value(result, "no resampling", "roc_auc") > 0.99


def test_the_length_of_a_measurement_does_not_give_the_class_away():
    y = np.arange(120) < 20
    live_time = np.where(y, 110.0, 100.0)
    counts = np.random.default_rng(0).poisson(np.outer(live_time, np.linspace(9, 1, 32)))
    result = compare(
        counts, y, live_time=live_time, samplers=[SpectraOversampler()],
        classifiers=LogisticRegression(), cv=halves(120),
    )  # fmt: skip
    assert result.failures.empty and result.scores.query("metric == 'roc_auc'").value.max() < 0.8
    names = {"X": counts[::2], "y": y[::2], "live_time": live_time[::2]}
    exec(result.code_for("SpectraOversampler", "LogisticRegression"), names)
    scores = names["model"].predict_proba(counts[1::2], live_time=live_time[1::2])
    assert value(result, "SpectraOversampler", "average_precision") == pytest.approx(
        average_precision_score(y[1::2], scores[:, 1])
    )
    assert len(names["predict"](counts, live_time)) == 120


@pytest.mark.parametrize("library", [pd, pl])
def test_nor_does_the_smoothness_of_a_longer_one_in_a_table_with_other_columns(library):
    y = np.arange(200) < 40
    live_time = np.where(y, 600.0, 60.0)
    counts = np.random.default_rng(0).poisson(np.outer(live_time, np.linspace(0.5, 0.1, 32)))
    X = library.DataFrame(
        {"id": np.arange(200), "site": ["a", "b"] * 100}
        | {f"c{j}": counts[:, j] for j in range(32)}
    )
    result = compare(
        X, y, live_time=live_time, samplers=[SpectraOversampler()],
        classifiers=GaussianNB(), cv=halves(200),
    )  # fmt: skip
    assert result.failures.empty and result.scores.query("metric == 'roc_auc'").value.max() < 0.7
    assert "cut to 60 s" in result.verdict
    names = {"X": X, "y": y, "live_time": live_time}
    exec(result.code_for("SpectraOversampler", "GaussianNB"), names)
    assert len(names["predict"](X, live_time)) == 200


def test_processes_and_the_progress_bar_change_no_score(capsys):
    X, y = table()
    parallel = compare(X, y, n_jobs=2, progress=True, cv=StratifiedKFold(2), **QUICK)
    assert "100%" in capsys.readouterr().err
    pd.testing.assert_frame_equal(
        parallel.scores, compare(X, y, cv=StratifiedKFold(2), **QUICK).scores
    )


def test_csv_and_json_hold_the_scores_and_no_formula():
    result = compare(*table(), samplers=[], classifiers={"=1+1": GaussianNB()}, cv=halves(120))
    from_csv = pd.read_csv(io.StringIO(result.to_csv()))
    assert set(from_csv.classifier) == {"'=1+1"}
    assert from_csv.value.to_numpy() == pytest.approx(result.scores.value.to_numpy())
    saved = json.loads(result.to_json())
    pd.testing.assert_frame_equal(pd.DataFrame(saved["scores"]), result.scores)
    assert saved["helps"] is result.helps


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": np.zeros(120)}, "only one class"),
        ({"y": np.arange(60) % 2}, "120 rows, but y has 60"),
        ({"X": np.full((120, 2), np.inf)}, "infinity in row 0"),
        ({"X": np.ones((120, 2))}, "No column is left"),
        ({"metric": "recall"}, "metric must be one of"),
        ({"metric": "recall_at_5"}, "between 0 and 1"),
        ({"metric": "precision_at_500"}, "under the 120 rows"),
        ({"metric": lambda model, X, y: 0}, "a function of"),
        ({"metric": zero_one_loss}, "higher must be better"),
        ({"metric": lambda truth, said: np.mean(truth == said), "max_rows": 100}, "sample_weight"),
        ({"cv": KFold(3)}, "no training row of class True"),
        ({"cv": [(np.arange(120), np.arange(20))]}, "tests on rows that it trains on"),
        ({"cv": StratifiedKFold(2), "groups": np.arange(120) % 7}, "tests on groups"),
        ({"cv": KFold(2), "time": np.arange(120)}, "either time or a cv"),
        ({"samplers": [Oversampler]}, "must be an instance"),
        ({"classifiers": KNeighborsClassifier(1000)}, "Nothing could be fitted"),
        ({"live_time": np.zeros(120)}, "a time above 0"),
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_bad_input_names_its_cause(options, message):
    X, y = table()
    with pytest.raises((ValueError, TypeError), match=message):
        compare(**{"X": X, "y": y, **QUICK, **options})


def test_live_times_that_are_all_missing_are_refused():
    X, y = np.random.default_rng(0).poisson(5, (60, 8)), np.repeat([0, 1], [50, 10])
    with pytest.raises(ValueError, match="live_time is missing in every row"):
        compare(X, y, live_time=np.full(60, np.nan))
