import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier, VotingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, fbeta_score, recall_score
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.estimator_checks import parametrize_with_checks

from upwell import Oversampler, OversamplerCV, ResampledClassifier, SpectraOversampler

# TunedThresholdClassifierCV declares the same ones.
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": "a repeated row seeds more new rows",
    "check_sample_weight_equivalence_on_sparse_data": "a repeated row seeds more new rows",
}


def simulated(common, rare, seed=0, shift=1.0):
    y = np.repeat([0, 1], [common, rare])
    return np.random.default_rng(seed).normal(size=(len(y), 4)) + shift * y[:, None], y


def classifier(estimator=None, **settings):
    estimator = LogisticRegression() if estimator is None else estimator
    return ResampledClassifier(estimator, random_state=0, **settings)


@parametrize_with_checks(
    [classifier(n_draws=1, cv=2)], expected_failed_checks=lambda _: EXPECTED_FAILURES
)
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("sampler", [None, SMOTE()])
def test_probabilities_match_the_true_posterior_while_predict_finds_the_rare_class(sampler):
    model = classifier(sampler=sampler).fit(*simulated(4900, 100))
    X, y = simulated(49_000, 1000, seed=1)
    truth = 1 / (1 + 49 * np.exp(2 - X.sum(axis=1)))
    probability = model.predict_proba(X)[:, 1]
    assert probability.mean() == pytest.approx(0.02, abs=0.003)
    assert np.abs(probability - truth).mean() < 0.006
    assert model.threshold_ == pytest.approx(0.02)
    assert np.array_equal(model.predict(X), probability > model.threshold_)
    assert recall_score(y, model.predict(X)) > 0.75


@pytest.mark.parametrize("given_to_fit", [True, False])
@pytest.mark.parametrize(
    "estimator", [LogisticRegression(), ExtraTreesClassifier(10), DecisionTreeClassifier()], ids=str
)
def test_the_false_alarm_rate_holds_on_fresh_rows_and_moves_without_a_refit(
    estimator, given_to_fit
):
    rates, alarms = np.array([0.02, 0.05, 0.12, 0.2]), []
    fresh = simulated(4000, 0, seed=99)[0]
    for seed in range(4):
        model = classifier(estimator, false_alarm_rate=0.01 if given_to_fit else None)
        model.fit(*simulated(600, 10, seed))
        alarms.append([model.set_params(false_alarm_rate=r).predict(fresh).mean() for r in rates])
    # Three standard errors of a rate that was measured on 2,400 rows.
    noise = 3 * np.sqrt(rates * (1 - rates) / 2400)
    assert np.all(np.mean(alarms, axis=0) < rates + noise)
    # A lone tree has too few distinct scores to spend a budget.
    if given_to_fit and not isinstance(estimator, DecisionTreeClassifier):
        assert np.all((np.mean(alarms, axis=0) > 0.5 * rates)[rates >= 0.05])


@pytest.mark.parametrize(
    ("settings", "rare", "cause"),
    [
        ({"false_alarm_rate": 5}, 10, "between 0 and 1"),
        ({"false_alarm_rate": 0.1, "threshold": 0.2}, 10, "give no other"),
        ({"false_alarm_rate": 0.1, "costs": {1: 2}}, 10, "nor costs"),
        ({"threshold": "f1"}, 1, "two rows or groups"),
    ],
)
def test_a_false_alarm_rate_that_cannot_be_set_is_refused(settings, rare, cause):
    with pytest.raises(ValueError, match=cause):
        classifier(**settings).fit(*simulated(60, rare))


def test_thresholds_by_number_cost_and_metric():
    train, (X, y) = simulated(2000, 60), simulated(20_000, 600, seed=1)
    assert classifier(threshold=0.3).fit(*train).threshold_ == pytest.approx(0.3)
    assert classifier(costs={1: 9}).fit(*train).threshold_ == pytest.approx(0.1)
    tuned, plain = (classifier(threshold=t).fit(*train).predict(X) for t in ("f1", "share"))
    assert f1_score(y, tuned) > f1_score(y, plain) + 0.1


@pytest.mark.parametrize("rare", [1, 2, 4])
def test_a_handful_of_rare_rows_and_margins_without_probabilities(rare):
    model = classifier(SVC()).fit(*simulated(200, rare, shift=2))
    X, y = simulated(500, 500, seed=1, shift=2)
    assert (model.predict(X) == y).mean() > 0.8
    assert model.predict_proba(X[:500])[:, 1].mean() < 0.03


def test_three_classes_with_text_labels():
    X, _ = simulated(330, 0)
    y = np.repeat(["well", "ill", "hurt"], [300, 20, 10])
    X[300:320, 0] += 4
    X[320:, 1] += 4
    model = classifier().fit(pd.DataFrame(X), pd.Series(y))
    assert recall_score(y, model.predict(X), average=None).min() > 0.85
    assert np.allclose(model.predict_proba(X).mean(axis=0), model.class_shares_, atol=0.015)


def test_noise_scores_as_noise_in_scikit_learns_pipeline():
    X, y = np.random.default_rng(0).normal(size=(440, 30)), np.repeat([0, 1], [400, 40])
    pipeline = make_pipeline(StandardScaler(), classifier(n_draws=1, cv=2))
    assert abs(cross_val_score(pipeline, X, y, scoring="roc_auc").mean() - 0.5) < 0.12


class Spy(ClassifierMixin, BaseEstimator):
    fits = []  # noqa: RUF012

    def fit(self, X, y, sample_weight=None, groups=None):
        self.fits.append((X, sample_weight, groups))
        return self

    def decision_function(self, X):
        return X[:, 0]


def test_weights_and_groups_follow_seeds_and_groups_stay_whole():
    X, y = simulated(80, 16)
    groups = np.arange(96) // 2
    X[:, 3] = groups
    sampler = Oversampler(column_kinds={3: "text"})  # copied from the parent, and not hidden
    classifier(Spy(), sampler=sampler).fit(X, y, sample_weight=groups * 0.5, groups=groups)
    assert len(Spy.fits) == 7
    for rows, weights, seen in Spy.fits:
        assert np.array_equal(seen, rows[:, 3]) and np.array_equal(weights, seen * 0.5)
        assert 0 not in seen and set(np.bincount(seen[seen < 40])) <= {0, 2}


@pytest.mark.parametrize(
    "settings",
    [{"threshold": "best"}, {"threshold": 2}, {"costs": {5: 1}}, {"costs": [1, 5]}, {"n_draws": 0}],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        classifier(**settings).fit(*simulated(40, 5))


def quick(estimator=None, **settings):
    return classifier(estimator, n_draws=1, cv=2, **settings)


def test_weights_do_not_change_which_class_is_rare():
    X, y = simulated(300, 25)
    weights = compute_sample_weight("balanced", y) * (1 + y)
    model = quick(threshold=0.9).fit(X, y, sample_weight=weights)
    assert model.threshold_ == pytest.approx(0.9)
    assert np.array_equal(model.predict(X), model.predict_proba(X)[:, 1] > 0.9)

    def f2_of_rare(y, predicted, sample_weight):
        return fbeta_score(y, predicted, beta=2, sample_weight=sample_weight)

    named, own = (quick(threshold=t).fit(X, y, sample_weight=weights) for t in ("f2", f2_of_rare))
    assert named.threshold_ == own.threshold_


def test_f_scores_are_tuned_for_every_rare_class():
    X, _ = simulated(350, 0)
    y = np.repeat([0, 1, 2], [300, 40, 10])
    X[y == 1, 0] += 2
    X[y == 2, 1] += 1

    def costs(threshold):
        return quick(threshold=threshold).fit(X, y).costs_.tolist()

    def f1_of(*labels):
        return lambda y, predicted: f1_score(y, predicted, labels=labels, average="macro")

    assert costs("f1") == costs(f1_of(1, 2)) != costs(f1_of(2))


def test_a_threshold_function_need_not_take_weights():
    X, y = simulated(60, 12)
    model = quick(threshold=lambda y, predicted: np.mean(y == predicted))
    expected = model.fit(X, y).threshold_
    assert model.fit(X, y, sample_weight=np.ones(72)).threshold_ == pytest.approx(expected)


def test_weights_and_groups_reach_estimators_that_take_keywords():
    X, y = simulated(80, 16)
    per_row = {"sample_weight": 1 + 9.0 * y, "groups": np.arange(96) % 8}
    voting = VotingClassifier([("only", LogisticRegression())], voting="soft")
    expected = quick().fit(X, y, **per_row).predict_proba(X)
    for estimator in voting, GridSearchCV(LogisticRegression(), {"C": [1]}, cv=GroupKFold(2)):
        assert np.allclose(quick(estimator).fit(X, y, **per_row).predict_proba(X), expected)


@pytest.mark.parametrize("wrap", [quick, lambda e: OversamplerCV(e, candidates={"a": None}, cv=2)])
def test_a_level_missing_from_a_fold_is_explained(wrap):
    X, y = simulated(60, 20)
    frame = pd.DataFrame({"size": X[:, 0], "town": ["Rye"] + ["Ayr"] * 40 + ["Ely"] * 39})

    def pipeline(**settings):
        encoder = make_column_transformer((OneHotEncoder(**settings), ["town"]))
        return make_pipeline(encoder, LogisticRegression())

    with pytest.raises(ValueError, match=r'internal folds.*handle_unknown="ignore"'):
        wrap(pipeline()).fit(frame, y)
    wrap(pipeline(handle_unknown="ignore")).fit(frame, y)


@pytest.mark.parametrize("container", [list, np.array, pd.Series])
def test_raw_text_must_be_vectorised_first(container):
    texts, y = container(["all is well"] * 20 + ["fire alarm"] * 4), [0] * 20 + [1] * 4
    with pytest.raises(ValueError, match="vectorised first"):
        quick(make_pipeline(TfidfVectorizer(), LogisticRegression())).fit(texts, y)
    assert make_pipeline(TfidfVectorizer(), quick()).fit(texts, y).score(texts, y) == 1


def test_one_live_time_stands_for_every_row():
    y = np.repeat([0, 1], [40, 6])
    X = np.random.default_rng(0).poisson(5 + 20 * np.outer(y, np.arange(32) // 4 == 3))
    model = quick(SVC(), sampler=SpectraOversampler())
    expected = model.fit(X, y, live_time=np.full(46, 60)).predict_proba(X)
    assert np.array_equal(model.fit(X, y, live_time=60).predict_proba(X), expected)


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, np.ndarray.tolist])
def test_a_longer_measurement_is_not_taken_for_a_source(container):
    rng, y = np.random.default_rng(0), np.repeat([0, 1], [300, 8])
    line, seconds = np.arange(32) // 2 == 9, np.where(y, 5, 1)
    X = rng.poisson(seconds[:, None] * (20 + 30 * np.outer(y, line)))
    model = quick(SVC(), sampler=SpectraOversampler()).fit(container(X), y, live_time=seconds)
    assert model.predict(rng.poisson(20 + 30 * line, (100, 32))).mean() > 0.95
    assert model.predict(rng.poisson(20, (100, 32))).mean() < 0.05


def test_a_rare_class_of_shorter_spectra_is_refused():
    y = np.repeat(["background", "Cs-137"], [40, 6])
    X = np.random.default_rng(0).poisson(5, (46, 16))
    with pytest.raises(ValueError, match=r"'Cs-137' last about 10 s.* 60 s"):
        quick(sampler=SpectraOversampler()).fit(X, y, live_time=np.repeat([60, 10], [40, 6]))


@pytest.mark.parametrize("classes", [3, 4])
def test_margins_of_pairs_of_classes_are_refused(classes):
    X, y = simulated(40, 12)
    model = quick(make_pipeline(StandardScaler(), SVC(decision_function_shape="ovo")))
    model.fit(X, y)
    with pytest.raises(ValueError, match="decision_function_shape='ovr'"):
        model.fit(X, y * (1 + np.arange(52) % (classes - 1)))


@pytest.mark.parametrize("dtype", ["str", object, "category"])
def test_a_plain_estimator_learns_from_words_and_dates(dtype):
    def frame(X, y):
        ward = pd.Series(np.where(y, "a", np.resize(["b", "c"], len(y))), dtype=dtype)
        day = pd.Timestamp("2024") + pd.to_timedelta(np.arange(len(y)) % 7, "D")
        return pd.DataFrame(X).assign(ward=ward, day=day), y

    model = classifier().fit(*frame(*simulated(200, 8, shift=0)))
    assert model.score(*frame(*simulated(100, 100, seed=1, shift=0))) > 0.95


def test_a_false_alarm_rate_holds_with_one_minority_row():
    model = classifier(false_alarm_rate=0.05).fit(*simulated(1000, 1, shift=2))
    X, y = simulated(5000, 200, seed=1, shift=2)
    assert model.predict(X[y == 0]).mean() == pytest.approx(0.05, abs=0.02)
    assert model.predict(X[y == 1]).mean() > 0.5
