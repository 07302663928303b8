import numpy as np
import pytest
from imblearn.utils.estimator_checks import estimator_checks_generator
from sklearn.dummy import DummyClassifier
from sklearn.naive_bayes import GaussianNB

from upwell import Oversampler, OversamplerCV, SpectraOversampler
from upwell.samplers.base import NothingToAddWarning


def simulated(rare):
    y = np.repeat([0, 1], [400, rare])
    return np.random.default_rng(0).normal(size=(len(y), 3)) + y[:, None], y


def test_few_rare_rows_keep_the_default():
    X, y = simulated(4)
    search = OversamplerCV(GaussianNB(), random_state=3)
    expected = Oversampler(random_state=3).fit_resample(X, y)[0]
    assert np.array_equal(search.fit_resample(X, y)[0], expected)
    assert search.best_name_ == "default" and "too few" in search.reason_


def test_a_clearly_better_candidate_replaces_the_first():
    candidates = {"first": None, "second": Oversampler()}
    search = OversamplerCV(GaussianNB(), scoring="g_mean", candidates=candidates, random_state=0)
    X_all, _ = search.fit_resample(*simulated(44), groups=np.arange(444) // 2)
    assert search.best_name_ == "second" and len(X_all) == 800
    assert (
        search.cv_results_.loc["second", "gain"] > search.cv_results_.loc["second", "gain_needed"]
    )


def test_no_resampling_wins_on_the_brier_score_and_says_so():
    search = OversamplerCV(GaussianNB(), scoring="neg_brier_score", random_state=0)
    with pytest.warns(NothingToAddWarning, match="Chose 'none'"):
        X_all, _ = search.fit_resample(*simulated(30))
    assert len(X_all) == 430 and not search.synthetic_mask_.any()


@pytest.mark.filterwarnings("ignore::upwell.samplers.base.NothingToAddWarning")
def test_imbalanced_learns_checks_pass():
    candidates = {"default": Oversampler(), "none": None}
    search = OversamplerCV(DummyClassifier(), candidates=candidates, cv=2, random_state=0)
    checks = list(estimator_checks_generator(search))
    assert len(checks) >= 15
    for estimator, check in checks:
        check(estimator)


@pytest.mark.parametrize(("strategy", "rows"), [("auto", 600), (0.25, 500)])
def test_a_candidate_keeps_its_strategy_unless_the_search_sets_one(strategy, rows):
    candidates = {"half": Oversampler(sampling_strategy=0.5)}
    search = OversamplerCV(GaussianNB(), candidates=candidates, sampling_strategy=strategy)
    assert len(search.fit_resample(*simulated(5))[0]) == rows


@pytest.mark.parametrize("scoring", ["f1", "recall", "precision"])
@pytest.mark.parametrize("names", [["ok", "fraud"], [1, 0]])
def test_one_class_scores_are_those_of_the_rare_class(scoring, names):
    X, y = simulated(20)
    always_rare = DummyClassifier(strategy="constant", constant=names[1])
    search = OversamplerCV(always_rare, scoring=scoring, candidates={"none": None})
    score = search.fit(X, np.array(names)[y]).cv_results_.loc["none", "score"]
    assert score == pytest.approx({"f1": 1 / 11, "recall": 1, "precision": 1 / 21}[scoring])


@pytest.mark.parametrize("settings", [{"estimator": "nonsense"}, {"scoring": "nonsense"}])
def test_bad_settings_are_named_even_without_a_search(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        OversamplerCV(GaussianNB()).set_params(**settings).fit(*simulated(4))


def test_live_times_reach_a_spectra_candidate_in_the_folds_and_the_final_fit():
    rng, y = np.random.default_rng(0), np.repeat([0, 1], [60, 20])
    seconds = rng.uniform(1, 4, 80)
    X = rng.poisson(seconds[:, None] * (5 + 20 * np.outer(y, np.arange(32) // 4 == 3)))
    search = OversamplerCV(
        GaussianNB(),
        scoring=lambda model, X, y: model.theta_.sum(),  # Shows any change in the new rows.
        candidates={"spectra": SpectraOversampler(), "same": Oversampler()},
        cv=2,
        n_repeats=1,
        random_state=0,
    )
    timed, untimed = (search.fit(X, y, live_time=t).cv_results_["score"] for t in (seconds, None))
    assert (timed != untimed).tolist() == [True, False]

    search.set_params(candidates={"spectra": SpectraOversampler()})
    expected = SpectraOversampler(random_state=0).fit_resample(X, y, live_time=seconds)[0]
    assert np.array_equal(search.fit_resample(X, y, live_time=seconds)[0], expected)
    with pytest.raises(ValueError, match="live_time has 79 values"):
        search.fit(X, y, live_time=seconds[1:])
    with pytest.raises(ValueError, match="live_time needs a SpectraOversampler"):
        OversamplerCV(GaussianNB()).fit(X, y, live_time=60)
