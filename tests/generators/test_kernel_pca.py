import numpy as np
from sklearn.decomposition import KernelPCA
from sklearn.metrics.pairwise import rbf_kernel

from upwell.generators.manifolds.kernel_pca import fit_kernel_pca, pre_image


def test_noise_is_beta_times_scikit_learns_eigenvalues():
    rng = np.random.default_rng(0)
    minority = rng.standard_normal((40, 5), np.float32)
    model = fit_kernel_pca(minority, rng, gamma=0.1, n_components=6, beta=0.3)
    scores = KernelPCA(6, kernel="rbf", gamma=0.1).fit_transform(minority.astype(float))
    np.testing.assert_allclose(model.noise**2, 0.3 * scores.var(axis=0), rtol=1e-3)


def test_without_noise_a_seed_is_its_own_pre_image():
    rng = np.random.default_rng(0)
    minority = rng.standard_normal((20, 50), np.float32)
    model = fit_kernel_pca(minority, rng, n_components=19, beta=1e-12)
    np.testing.assert_allclose(model.sample(np.arange(20), 0), minority, atol=1e-3)


def test_the_pre_image_of_an_image_is_found_from_nearby():
    rng = np.random.default_rng(0)
    landmarks = rng.standard_normal((30, 4), np.float32)
    starts = landmarks + 0.5 * rng.standard_normal((30, 4), np.float32)
    found = pre_image(np.eye(30, dtype=np.float32), landmarks, 0.5, starts)
    np.testing.assert_allclose(found, landmarks, atol=1e-4)


def test_negative_weights_still_bring_the_image_closer():
    rng = np.random.default_rng(0)
    landmarks = rng.standard_normal((30, 3), np.float32)
    weights = np.eye(30, dtype=np.float32) + 0.3 * rng.standard_normal((30, 30), np.float32)
    found = pre_image(weights, landmarks, 0.3, landmarks)

    def likeness(points):
        return np.sum(weights * rbf_kernel(points, landmarks, gamma=0.3), axis=1)

    assert (likeness(found) > likeness(landmarks)).all()
    assert np.abs(found).max() < 2 * np.abs(landmarks).max()


def test_rows_follow_a_circle():
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 2 * np.pi, 100)
    minority = np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32)
    parents = np.arange(1000) % 100
    rows = fit_kernel_pca(minority, rng).sample(parents, 0)
    off = np.abs(np.linalg.norm(rows, axis=1) - 1).mean()
    assert off < np.linalg.norm(rows - minority[parents], axis=1).mean() / 5
