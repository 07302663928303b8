import numpy as np
import pytest
from sklearn.decomposition import PCA

from upwell import PCAOversampler


@pytest.mark.parametrize(("minority", "width"), [(30, 4), (5, 40)])
def test_the_noise_has_covariance_beta_lambda(minority, width):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100 + minority, width)) @ rng.normal(size=(width, width))
    y = np.repeat([0, 1], [100, minority])
    sampler = PCAOversampler(
        beta=0.4, sampling_strategy={1: 40_000}, bounds=(-np.inf, np.inf), random_state=0
    )
    noise = (sampler.fit_resample(X, y)[0] - X[sampler.seed_indices_])[len(X) :]
    pca = PCA(4).fit(X[100:])
    scaled = noise @ pca.components_.T / np.sqrt(0.4 * pca.explained_variance_)
    assert np.allclose(np.cov(scaled.T), np.eye(4), atol=0.03)
    assert np.allclose(noise, noise @ pca.components_.T @ pca.components_, atol=1e-3)


@pytest.mark.parametrize("components", [1, 0.9])
def test_rows_lie_in_the_kept_axes(components):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(220, 5)), np.repeat([0, 1], [200, 20])
    X[200:] = rng.normal(size=(20, 1)) + 0.05 * X[200:]
    sampler = PCAOversampler(n_components=components, bounds=(-np.inf, np.inf), random_state=0)
    assert PCA().fit(sampler.fit(X, y).sample(100)).explained_variance_ratio_[0] > 1 - 1e-8
