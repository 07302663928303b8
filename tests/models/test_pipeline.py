import gc
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
import skops.io
from imblearn.pipeline import make_pipeline as make_imblearn_pipeline
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, f1_score, recall_score, roc_curve
from sklearn.model_selection import (
    GridSearchCV,
    LeaveOneOut,
    ShuffleSplit,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_validate,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from upwell import Oversampler, OversamplerCV, ResampledClassifier
from upwell.models.pipeline import ResamplingPipeline
from upwell.models.training import Draw
from upwell.scoring.metrics import METRICS
from upwell.scoring.thresholds import HeldOut, offsets_for


def simulated(rows=400, every=10, shift=2.0, seed=0):
    y = (np.arange(rows) % every == 0).astype(int)
    X = np.random.default_rng(seed).normal(size=(rows, 3)) + shift * y[:, None] * [1, 0, 0]
    return pd.DataFrame(X, columns=list("abc")), y


def quick(estimator=None, **settings):
    estimator = LogisticRegression() if estimator is None else estimator
    return ResampledClassifier(estimator, **{"n_draws": 1, "cv": 2, "random_state": 0} | settings)


@parametrize_with_checks([ResamplingPipeline(LogisticRegression(), encode=False, random_state=0)])
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("estimator", "settings"),
    [
        (LogisticRegression(), {"threshold": "share"}),
        (LogisticRegression(), {"threshold": "share", "sampler": Oversampler()}),
        (LogisticRegression(), {"threshold": "balanced_accuracy"}),
        (LinearSVC(), {"threshold": "g_mean"}),
        (LinearSVC(), {"class_weight": "balanced"}),
    ],
)
def test_each_remedy_comes_close_to_the_best_rule(estimator, settings):
    X, y = simulated(10_000, every=40)
    predicted = ResamplingPipeline(estimator, random_state=0, **settings).fit(X, y).predict(X)
    assert balanced_accuracy_score(y, predicted) > balanced_accuracy_score(y, X.a > 1) - 0.015


def test_the_tuner_finds_youdens_best_cut():
    X, y = simulated()
    logits, counts = np.column_stack([0 * y, X.a]), np.bincount(y)
    held_out = HeldOut(logits, y, np.ones(len(y)))
    offsets = offsets_for("balanced_accuracy", np.arange(2), counts, counts / len(y), held_out)
    false, true, _ = roc_curve(y, X.a)
    score = balanced_accuracy_score(y, (logits + offsets).argmax(axis=1))
    assert score == pytest.approx((1 + (true - false).max()) / 2)


def test_tuning_copes_with_constant_scores():
    X, y = simulated(60)
    assert len(set(ResamplingPipeline(DummyClassifier(), threshold="f1").fit(X, y).predict(X))) == 1


@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas])
def test_columns_are_matched_by_name(container):
    X, y = simulated()
    model = quick().fit(container(X), y)
    reordered = container(X[["c", "b", "a"]].assign(extra="x"))
    assert np.allclose(model.predict_proba(reordered), model.predict_proba(container(X)), 1e-12, 0)
    with pytest.raises(ValueError, match="lacks the column 'b', which ResampledClassifier"):
        model.predict(container(X[["a", "c"]]))


def test_the_threshold_moves_without_a_refit():
    X, y = simulated()
    model = quick().fit(X, y)
    fitted, probability = model.estimators_, model.predict_proba(X)[:, 1]
    assert np.array_equal(model.set_params(threshold=0.6).predict(X), probability > 0.6)
    model.threshold_ = 0.3
    assert np.array_equal(model.decision_function(X) > 0, probability > 0.3)
    assert model.set_params(threshold="f1").threshold_ == quick(threshold="f1").fit(X, y).threshold_
    assert model.set_params(threshold="share", costs={1: 4}).threshold_ == pytest.approx(0.2)
    assert model.estimators_ is fitted


def test_the_threshold_holds_inside_one_vs_rest():
    X, y = simulated(1000, every=40, shift=1.5)
    labels = np.column_stack([y, 1 - y])
    predicted = OneVsRestClassifier(quick()).fit(X, labels).predict(X)
    assert np.array_equal(predicted[:, 0], quick().fit(X, y).predict(X))
    assert recall_score(y, predicted[:, 0]) > 0.6


def test_the_default_samplers_parameters_can_be_searched():
    search = GridSearchCV(quick(), {"sampler__spread": [0.2, 3]}, scoring="neg_log_loss", cv=2)
    scores = search.fit(*simulated()).cv_results_["mean_test_score"]
    assert scores[0] != scores[1] and search.estimator.sampler is None


@pytest.mark.parametrize(
    "cv", [TimeSeriesSplit(5), ShuffleSplit(3, test_size=0.4, random_state=0), StratifiedKFold(3)]
)
def test_any_splitter_calibrates_and_searches(cv):
    X, y = simulated(1200, every=20)
    y[:250] = 0
    model = quick(cv=cv, threshold="f1").fit(X, y)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.3)
    assert f1_score(y, model.predict(X)) > 0.3
    search = OversamplerCV(GaussianNB(), cv=cv, candidates={"only": Oversampler()}).fit(X, y)
    assert search.cv_results_.splits["only"] == min(cv.get_n_splits(), 4)


def test_one_row_at_a_time_calibrates_too():
    X, y = simulated(24, every=4)
    assert quick(cv=LeaveOneOut()).fit(X, y).calibration_.slope != 1


@pytest.mark.parametrize("name", METRICS)
def test_every_metric_can_choose_a_sampler(name):
    candidates = {"none": None}
    search = OversamplerCV(GaussianNB(), scoring=name, candidates=candidates, cv=2, n_repeats=1)
    score = search.fit(*simulated(200, shift=9)).cv_results_.score["none"]
    assert score == pytest.approx(0 if name == "brier" else 1, abs=1e-6)


def test_routed_weights_reach_only_the_steps_that_ask():
    X, y = simulated()
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))

    def steps(asks):
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        return make_pipeline(scaler, LogisticRegression().set_fit_request(sample_weight=asks))

    def coefficients(model):
        return model.estimators_[0][-1].coef_

    plain = quick(make_pipeline(StandardScaler(), LogisticRegression()))
    weighted, unweighted = (coefficients(plain.fit(X, y, w)) for w in (weights, None))
    with sklearn.config_context(enable_metadata_routing=True):
        assert np.array_equal(coefficients(quick(steps(True)).fit(X, y, weights)), weighted)
        assert np.array_equal(coefficients(quick(steps(False)).fit(X, y, weights)), unweighted)
        outer = quick(steps(True)).set_score_request(sample_weight=False)
        scores = cross_validate(outer, X, y, params={"sample_weight": weights}, cv=2)
        assert scores["test_score"].min() > 0.7
        with pytest.raises(TypeError, match="typo"):
            outer.fit(X, y, typo=1)
        balanced = ResamplingPipeline(make_pipeline(LinearSVC()), class_weight="balanced")
        assert recall_score(y, balanced.fit(X, y).predict(X)) > 0.7


def test_set_config_reaches_the_workers():
    X, y = simulated(200)
    by_name = make_column_transformer(("passthrough", ["a"]))
    steps = make_pipeline(StandardScaler(), by_name, LogisticRegression())
    with sklearn.config_context(transform_output="pandas"):
        assert quick(steps, n_jobs=2).fit(X, y).score(X, y) > 0.7
        search = OversamplerCV(steps, candidates={"none": None}, cv=2, n_jobs=2).fit(X, y)
        assert search.cv_results_.score["none"] > 0.5
        assert ResamplingPipeline(steps[-1], Oversampler()).fit(X, y).score(X, y) > 0.7


class Spy(ClassifierMixin, BaseEstimator):
    seen = []  # noqa: RUF012

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.seen.append(X)
        return self

    def predict(self, X):
        self.seen.append(X)
        return np.zeros(X.shape[0], int)


@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas, np.array, sparse.csr_array])
@pytest.mark.parametrize("wrap", [quick, lambda e: OversamplerCV(e, cv=2, n_repeats=1)])
def test_an_id_reaches_no_estimator_and_the_columns_keep_their_places(container, wrap):
    X, y = simulated(200)
    X = container(X.assign(b=np.arange(200) + 1))
    Spy.seen.clear()
    model = wrap(Spy()).fit(X, y)
    if hasattr(model, "predict"):
        model.predict(X)
    assert len(Spy.seen) > 4
    for rows in Spy.seen:
        assert type(rows) is type(X)
        cells = rows.toarray() if sparse.issparse(rows) else np.asarray(rows)
        assert cells.any(axis=0).tolist() == [True, False, True]


def test_free_text_stays_and_column_kinds_keep_an_id():
    X, y = simulated(200, shift=0)
    X = X.assign(
        note=[f"{'fire' if rare else 'calm'} at {i}" for i, rare in enumerate(y)], id=X.index
    )
    words = make_pipeline(
        make_column_transformer((TfidfVectorizer(), "note")), LogisticRegression()
    )
    model = quick(words).fit(X, y)
    assert model.score(X, y) == 1 and model.ids_ == ["id"]
    quick(Spy(), column_kinds={"id": "integer"}).fit(X, y).predict(X)
    assert Spy.seen[-1].id.equals(X.id)


def test_a_repeating_id_keeps_a_model_from_trusting_its_memory():
    rng, patient = np.random.default_rng(0), np.repeat(np.arange(120), 5)
    X = rng.normal(size=(120, 6))[patient] + 0.02 * rng.normal(size=(600, 6))
    X, y = pd.DataFrame(X).add_prefix("x").assign(patient_id=patient), patient % 5 == 0
    nearest = KNeighborsClassifier(1)
    grouped, leaky = (quick(nearest, cv=4).fit(X, y, groups=g) for g in (None, False))
    assert grouped.group_column_ == "patient_id" and leaky.group_column_ is None
    assert grouped.predict_proba(X)[y, 1].mean() < 0.5 < leaky.predict_proba(X)[y, 1].mean()
    search = OversamplerCV(nearest, scoring="roc_auc", candidates={"none": None}).fit(X, y)
    assert search.cv_results_.score["none"] < 0.65 and "'patient_id'" in search.reason_
    with pytest.warns(UserWarning, match="too few values of 'patient_id'"):
        quick(nearest, threshold="f1").fit(X, patient == 0)


def test_the_pipelines_threshold_moves_without_a_refit():
    X, y = simulated()
    model = ResamplingPipeline(LogisticRegression(), Oversampler(), random_state=0).fit(X, y)
    probability = model.predict_proba(X)[:, 1]
    assert np.array_equal(model.set_params(threshold=0.9).predict(X), probability > 0.9)
    model.threshold_ = 0.2
    assert np.array_equal(model.predict(X), probability > 0.2)
    with pytest.raises(ValueError, match="Give it before fit"):
        model.set_params(threshold="f1").predict(X)


@pytest.mark.parametrize("kind", [ResampledClassifier, ResamplingPipeline])
def test_a_stated_domain_reaches_the_sampler(kind):
    class Watched(Oversampler):
        def fit_resample(self, X, y):
            resampled = super().fit_resample(X, y)
            seen.add(self.domain_)
            return resampled

    seen, y = set(), np.arange(40) < 6
    noise = np.random.default_rng(0).random((40, 8, 8))
    model = kind(DummyClassifier(), Watched(), domain="image").fit(noise, y)
    assert seen == {model.domain_} == {"image"}
    assert kind(DummyClassifier(), Oversampler(domain="image")).fit(noise, y).domain_ == "image"


def test_a_pipeline_of_a_mixed_frame_saves_with_skops():
    X, y = simulated()
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(400) * 7 % 90, "D")
    X = X.assign(ward=["east", "west", "east", "north"] * 100, day=days)
    model = ResamplingPipeline(LogisticRegression(), Oversampler(), threshold="f1").fit(X, y)
    stored = skops.io.dumps(model)
    loaded = skops.io.loads(stored, trusted=skops.io.get_untrusted_types(data=stored))
    assert np.array_equal(loaded.decision_function(X), model.decision_function(X))


def test_a_pipeline_routes_weights_through_the_search():
    class Weighed(GaussianNB):
        def fit(self, X, y, sample_weight=None):
            seen.update(sample_weight.tolist())
            return super().fit(X, y, sample_weight)

    seen, (X, y) = set(), simulated()
    with sklearn.config_context(enable_metadata_routing=True):
        search = OversamplerCV(Weighed().set_fit_request(sample_weight=True), cv=2, n_repeats=1)
        last = GaussianNB().set_fit_request(sample_weight=False)
        search.set_params(candidates={"only": Oversampler()})
        make_imblearn_pipeline(search, last).fit(X, y, sample_weight=2.0 + y)
    assert seen == {2, 3}


def test_a_fit_leaves_the_warning_filters_of_other_threads_alone():
    class Watched(Oversampler):
        def fit_resample(self, X, y):
            assert warnings.filters is filters
            return super().fit_resample(X, y)

    X, y = simulated(every=2)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        filters = warnings.filters
        assert quick(sampler=Watched()).fit(X, y).score(X, y) > 0.7


def test_a_draw_is_freed_without_the_garbage_collector():
    gc.collect()
    gc.disable()
    try:
        quick().fit(*simulated())
        assert not any(type(each) is Draw for each in gc.get_objects())
    finally:
        gc.enable()
