import numpy as np
import pytest
from imblearn.over_sampling import SMOTE
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from upwell import Oversampler
from upwell.generators.straightening import learn_bends, straighten


def new_rows(common, rare, **settings):
    X, y = (
        np.vstack([*common, rare]),
        np.repeat(range(len(common) + 1), [*map(len, common), len(rare)]),
    )
    sampler = Oversampler(random_state=0, bounds=(-np.inf, np.inf), **settings)
    return sampler.fit(X, y).sample(4000)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_one_rare_row_borrows_the_majoritys_correlation(rng):
    common = rng.multivariate_normal([0, 0], [[1, 0.95], [0.95, 1]], 1000)
    assert np.corrcoef(new_rows([common], np.zeros((1, 2))).T)[0, 1] > 0.6


def test_many_rare_rows_keep_their_own_mean_and_covariance(rng):
    covariance = np.array([[1, -0.8], [-0.8, 1]])
    rare = rng.multivariate_normal([3, 3], covariance, 1000)
    new = new_rows([rng.normal(size=(3000, 2))], rare)
    assert np.allclose(new.mean(axis=0), 3, atol=0.1)
    assert np.allclose(np.cov(new.T), covariance, atol=0.15)


def test_clusters_of_rare_rows_stay_apart(rng):
    rare = rng.normal(0, 0.3, (60, 3)) + np.repeat([[6], [-6]], 30, axis=0)
    new = new_rows([rng.normal(size=(500, 3))], rare)
    assert np.mean(np.linalg.norm(new, axis=1) < 4) < 0.02


def test_variation_is_borrowed_within_each_common_class(rng):
    common = [rng.normal(size=(300, 2)) + [shift, 0] for shift in (-50, 50)]  # noqa: RUF005
    quartiles = np.percentile(
        new_rows(common, rng.normal(size=(4, 2)), spread=0.1), [25, 75], axis=0
    )
    assert np.ptp(quartiles[:, 0]) < 3


def test_straightening_solves_its_quadratic_and_leaves_normal_columns_nearly_alone(rng):
    rows = np.column_stack([rng.normal(size=256), rng.lognormal(0, 1.5, 256)]).astype(np.float32)
    medians, bends = learn_bends(rows, 1.0)
    y, mean, scatter = straighten(rows, medians, bends)
    assert bends[0] < 0.1 < 0.5 < bends[1]
    assert np.allclose(medians + y + bends * y * np.abs(y), rows, atol=1e-4)
    assert np.allclose([mean, scatter / 256], [y.mean(axis=0), y.var(axis=0)], atol=1e-4)


@pytest.mark.parametrize(("load", "rare"), [(load_breast_cancer, 0), (load_digits, 8)])
def test_four_real_rows_go_further_than_with_smote(rng, load, rare):
    X, y = load(return_X_y=True)
    X, y, gains = StandardScaler().fit_transform(X), y == rare, []
    for seed in range(5):
        train = np.r_[
            rng.permutation(np.flatnonzero(y))[:4], rng.permutation(np.flatnonzero(~y))[:200]
        ]
        test = np.delete(np.arange(len(y)), train)
        models = [
            SVC().fit(*sampler.fit_resample(X[train], y[train]))
            for sampler in (Oversampler(random_state=seed), SMOTE(k_neighbors=3, random_state=seed))
        ]
        ours, smote = (balanced_accuracy_score(y[test], model.predict(X[test])) for model in models)
        gains.append(ours - smote)
    assert np.mean(gains) > 0.05
