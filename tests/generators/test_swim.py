import numpy as np
import pytest
from scipy.special import logsumexp
from sklearn.covariance import LedoitWolf, ledoit_wolf_shrinkage
from sklearn.mixture import GaussianMixture

from upwell import SWIM
from upwell.generators.swim.whitening import Whitening

OPEN = (-np.inf, np.inf)


def new_rows_and_parents(sampler, majority, minority):
    X, y = np.vstack([majority, minority]), np.repeat([0, 1], [len(majority), len(minority)])
    new = sampler.set_params(random_state=0, bounds=OPEN).fit_resample(X, y)[0][len(X) :]
    return new, X[sampler.seed_indices_[len(X) :]]


def test_mahalanobis_rows_keep_their_parents_distance_and_move():
    rng = np.random.default_rng(0)
    mixing = np.eye(6) + 0.3 * rng.normal(size=(6, 6))
    majority, minority = (
        rng.normal(size=(4000, 6)) @ mixing + 50,
        rng.normal(1, 1, (5, 6)) @ mixing + 50,
    )
    new, parents = new_rows_and_parents(SWIM(), majority, minority)
    precision = np.linalg.inv(np.cov(majority.T))

    def length(rows):
        return np.sqrt(np.einsum("ij,jk,ik->i", rows, precision, rows))

    mean = majority.mean(axis=0)
    assert np.allclose(length(new - mean), length(parents - mean), rtol=0.03)
    assert np.median(length(new - parents)) > 1


@pytest.mark.parametrize("density", ["gmm", "rbf"])
def test_flexible_densities_follow_two_clusters_where_one_gaussian_cannot(density):
    rng = np.random.default_rng(0)
    majority = rng.normal(size=(1000, 3)) + np.repeat([[0, 0, 0], [9, 9, 0]], 500, axis=0)
    minority = np.array([[2.5, -1, 1], [-1, 2.5, -1], [7, 10, 2], [10, 7, -2.0]])
    truth = GaussianMixture(2, random_state=0).fit(majority).score_samples

    def error(sampler):
        new, parents = new_rows_and_parents(sampler, majority, minority)
        assert np.median(np.linalg.norm(new - parents, axis=1)) > 0.8
        return np.abs(truth(new) - truth(parents)).mean()

    assert error(SWIM(density)) < 0.5 * error(SWIM())


@pytest.mark.parametrize("width", [3, 40, 400])
def test_rbf_rows_are_on_their_parents_contour_without_underflow(width):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(206, width)), np.repeat([0, 1], [200, 6])
    X[200:] += 1.5
    model = SWIM("rbf", random_state=0).fit(X, y).models_[1]
    mixture = model.contours[-1]
    means, precision = mixture.means.astype(float), mixture.precisions[0]

    def log_density(white):
        return logsumexp(-precision / 2 * ((white[:, None] - means) ** 2).sum(axis=2), axis=1)

    parents = np.arange(60) % 6
    new = model.whitening.whiten(model.sample(parents, 1))
    expected = log_density(model.starts + model.contours[0])[parents]
    assert np.allclose(log_density(new), expected, atol=0.02)


@pytest.mark.parametrize("shape", [(300, 8), (20, 90)])
def test_whitening_is_by_the_ledoit_wolf_covariance(shape):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=shape) + rng.normal(size=(shape[0], 1))
    rows = (rows - rows.mean(axis=0)) / rows.std(axis=0, ddof=1)
    assert 0 < ledoit_wolf_shrinkage(rows) < 1
    whitening, points = Whitening.learn(rows.astype(np.float32), 2), rng.normal(size=(5, shape[1]))
    white = whitening.whiten(points.astype(np.float32))
    expected = LedoitWolf().fit(rows).mahalanobis(points) * (shape[0] - 1) / shape[0]
    assert np.allclose((white**2).sum(axis=1), expected, rtol=1e-3)
    assert np.allclose(whitening.unwhiten(white), points, atol=1e-4)
