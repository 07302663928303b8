import numpy as np
import pytest
from imblearn.utils.estimator_checks import estimator_checks_generator
from sklearn.dummy import DummyClassifier
from sklearn.naive_bayes import GaussianNB

from upwell import Oversampler, OversamplerCV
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
