"""The default's quality, pinned: each step has a task whose floor is missed without that step.

The tasks were chosen to show their steps, so they say nothing of the average gain; the benchmarks
do. A floor lies about halfway between the scores with and without the step.
"""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import average_precision_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from upwell import Oversampler
from upwell.generators.default.fit import Borrowing
from upwell.generators.default.tuning import STEPS, TUNING

TRIALS = 16
CLASSIFIERS = {
    "bayes": GaussianNB,
    "knn": partial(KNeighborsClassifier, algorithm="brute"),
    "svm": SVC,
}
# For a large majority. step: majority rows, minority rows, columns, minority clusters, least gain
CROWDED_TASKS = {
    "fading": (2000, 20, 6, 6, 0.08),
    "drift": (3000, 10, 4, 0, 0.007),
    "crossover": (3000, 10, 10, 0, 0.002),
    "mixup_by_crowding": (3000, 6, 3, 0, 0.01),
    "reach_by_size": (4000, 300, 6, 30, 0.005),
}
# step: table, minority rows, classifier, metric, floor
TASKS = {
    "compression": ("skewed", 4, "knn", "gmean", 0.722),
    "interpolation": ("two signals", 25, "knn", "gmean", 0.91),
    "shrinkage": ("skewed", 25, "knn", "gmean", 0.746),
    "minority_noise": ("wide", 25, "bayes", "gmean", 0.5),
    "majority_noise": ("wide", 25, "svm", "gmean", 0.43),
    "local_noise": ("wide", 25, "bayes", "gmean", 0.32),
    "mixup": ("cancer", 4, "knn", "gmean", 0.862),
    "swap_noise": ("wide", 4, "svm", "gmean", 0.14),
    "noise_by_column": ("sharp signal", 10, "bayes", "gmean", 0.892),
    "mixup_by_column": ("two signals", 4, "knn", "precision", 0.945),
    "by_variance_ratio": ("tight", 10, "bayes", "precision", 0.9),
    "by_discriminant": ("two signals", 4, "knn", "gmean", 0.88),
    "by_purity": ("digits", 25, "knn", "gmean", 0.919),
    "wide_damping": ("wide, uneven", 4, "svm", "precision", 0.55),
    "wide_discriminant": ("wide, low rank", 10, "svm", "precision", 0.919),
}


class Without(Oversampler):
    def __init__(self, step, random_state):
        super().__init__(random_state=random_state)
        self.step = step

    def _method(self):
        return Borrowing(tuning=replace(TUNING, **{self.step: 0.0}))


@cache
def tables():
    """Two of scikit-learn's tables, and simulated ones. True marks the minority."""
    rng, y = np.random.default_rng(0), np.arange(800) < 300
    noise, minority = rng.normal(size=(800, 200)), y[:, None]
    factors = noise[:, 150:160] @ rng.normal(size=(10, 150))
    simulated = {
        "skewed": np.exp(1.2 * (noise[:, :10] + 0.7 * minority)),
        "two signals": noise[:, :20] + 2.5 * minority * (np.arange(20) < 2),
        "sharp signal": np.where(
            minority & (np.arange(6) == 0), 1.5 + 0.1 * noise[:, :6], noise[:, :6]
        ),
        "tight": np.where(minority, 0.3 * noise[:, :6] + 0.3, noise[:, :6]),
        "wide": noise + 0.2 * minority,
        "wide, uneven": noise * rng.lognormal(0, 0.25, (800, 1)) + 0.15 * minority,
        "wide, low rank": 0.5 * noise[:, :150] + 0.3 * (factors + minority * rng.normal(size=150)),
    }
    cancer, digits = load_breast_cancer(), load_digits()
    return {name: (X, y) for name, X in simulated.items()} | {
        "cancer": (cancer.data, cancer.target == 0),
        "digits": (digits.data, digits.target == 8),
    }


def mean_score(sampler, table, m, classifier, metric):
    X, y = tables()[table]
    scores = []
    for trial in range(TRIALS):
        rng = np.random.default_rng(trial)
        minority, majority = (rng.permutation(np.flatnonzero(y == kind)) for kind in (True, False))
        train = np.r_[minority[:m], majority[:150]]
        test = np.r_[minority[m : m + 150], majority[150:350]]
        rows, truth = StandardScaler().fit(X[train]).transform(X), y[test]
        resampled = sampler(random_state=trial).fit_resample(rows[train], y[train])
        model = CLASSIFIERS[classifier]().fit(*resampled)
        if metric == "gmean":
            found = model.predict(rows[test])
            scores.append(np.sqrt(found[truth].mean() * (~found[~truth]).mean()))
        elif classifier == "svm":
            scores.append(average_precision_score(truth, model.decision_function(rows[test])))
        else:
            scores.append(average_precision_score(truth, model.predict_proba(rows[test])[:, 1]))
    return np.mean(scores)


@pytest.mark.parametrize(
    "step",
    sorted(set(STEPS) - {"inheritance", "reach_by_clusters", *CROWDED_TASKS}),
)
def test_the_default_reaches_a_floor_that_it_misses_without_the_step(step):
    *task, floor = TASKS[step]
    assert mean_score(Oversampler, *task) > floor, "the default got worse"
    assert mean_score(partial(Without, step), *task) < floor, "the floor does not guard the step"


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("step", CROWDED_TASKS)
def test_boosting_beside_a_large_majority_ranks_worse_without_the_step(step):
    n, m, d, clusters, gain = CROWDED_TASKS[step]
    centres = np.random.default_rng(1).normal(size=(clusters, d))

    def simulated(rng, majority, minority):
        X, y = rng.normal(size=(majority + minority, d)), np.arange(majority + minority) >= majority
        X[y] = X[y] / 4 + rng.choice(centres, minority) if clusters else 0.7 * X[y] + 0.9
        return X, y

    def score(sampler, trial):
        rng = np.random.default_rng(trial)
        model = LGBMClassifier(n_estimators=25, learning_rate=0.3, max_bin=63, verbose=-1, n_jobs=1)
        model.fit(*sampler(random_state=trial).fit_resample(*simulated(rng, n, m)))
        X, y = simulated(rng, 2000, 200)
        return average_precision_score(y, model.predict_proba(X)[:, 1])

    gains = [score(Oversampler, t) - score(partial(Without, step), t) for t in range(24)]
    assert np.mean(gains) > gain


def test_clusters_that_show_in_two_of_ten_columns_are_kept():
    def simulated(rng, majority, minority):
        X, y = rng.normal(size=(majority + minority, 10)), np.arange(majority + minority) < minority
        X[y, :2] = X[y, :2] / 4 + 2.5 * np.eye(2)[np.arange(minority) % 2]
        return X, y

    def score(resample):
        for rng in map(np.random.default_rng, range(4)):
            model = ExtraTreesClassifier(30, random_state=0)
            model.fit(*resample(*simulated(rng, 2000, 20)))
            X, y = simulated(rng, 2000, 200)
            yield average_precision_score(y, model.predict_proba(X)[:, 1])

    samplers = Oversampler(random_state=0), Without("reach_by_clusters", 0)
    default, without = (np.mean([*score(each.fit_resample)]) for each in samplers)
    assert default > max(without, np.mean([*score(lambda X, y: (X, y))])) + 0.04


def test_inheritance_spares_classes_that_lie_in_an_interaction_of_columns():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 6, (4000, 4))
    y = np.abs(X[:, 0] - X[:, 1]) // 2 * 3 + np.abs(X[:, 2] - X[:, 3]) // 2  # simulated
    sizes = np.geomspace(300, 4, 9).astype(int)
    train = np.concatenate([np.flatnonzero(y[:3000] == k)[:n] for k, n in enumerate(sizes)])

    def score(sampler):
        model = ExtraTreesClassifier(30, random_state=0)
        model.fit(*sampler.fit_resample(X[train], y[train]))
        return average_precision_score(np.eye(9)[y[3000:]], model.predict_proba(X[3000:]))

    assert score(Oversampler(random_state=0)) > score(Without("inheritance", 0)) + 0.02
