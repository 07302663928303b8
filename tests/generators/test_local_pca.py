import numpy as np
import pytest
from imblearn.over_sampling import SMOTE
from scipy.spatial import KDTree

from upwell import LocalPCAOversampler
from upwell.generators.manifolds.local_pca import fit_local_pca


def sphere(count, dimension, rng):
    points = rng.standard_normal((count, dimension + 1))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


@pytest.mark.parametrize("columns", [4, 100])
@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_a_spheres_dimension_is_found_and_rows_move_along_it(dimension, columns):
    rng = np.random.default_rng(0)
    embedding = np.linalg.qr(rng.standard_normal((columns, dimension + 1)))[0].T
    minority = (sphere(300, dimension, rng) @ embedding).astype(np.float32)
    model = fit_local_pca(minority, rng)
    rows = model.sample(np.arange(300), 0)
    assert model.n_components == dimension
    off = np.abs(np.linalg.norm(rows, axis=1) - 1).mean()
    assert off < np.linalg.norm(rows - minority, axis=1).mean() / 20


def test_a_cloud_is_not_flattened_into_a_sheet():
    rng = np.random.default_rng(0)
    minority = rng.standard_normal((100, 5), np.float32)
    model = fit_local_pca(minority, rng)
    rows = model.sample(np.zeros(4000, np.intp), 0)
    assert np.linalg.matrix_rank(rows - minority[0], tol=0.1) == 5
    np.testing.assert_allclose(rows.mean(axis=0), minority[0], atol=0.03)


def test_given_sizes_are_kept():
    rng = np.random.default_rng(0)
    minority = rng.standard_normal((50, 6), np.float32)
    model = fit_local_pca(minority, rng, n_neighbors=10, n_components=2)
    rows = model.sample(np.zeros(100, np.intp), 0)
    assert model.neighbourhoods.shape == (50, 11)
    assert np.linalg.matrix_rank(rows - rows.mean(axis=0), tol=0.01) == 2


def helix(count, rng):
    t = rng.uniform(0, 2 * np.pi, count)
    return np.column_stack([np.cos(t), np.sin(t), t])


def swiss_roll(count, rng):
    t = rng.uniform(1.5 * np.pi, 4.5 * np.pi, count)
    return np.column_stack([t * np.cos(t), t * np.sin(t), rng.uniform(0, 15, count)])


@pytest.mark.parametrize(
    ("shape", "noise", "reach", "measured"), [(helix, 0.1, 0.06, 3), (swiss_roll, 0, 0.84, 2)]
)
def test_it_covers_more_than_smote_and_strays_less(shape, noise, reach, measured):
    rng = np.random.default_rng(0)
    truth = shape(20_000, rng)
    true_points = KDTree(truth[:, :measured])

    def distance_and_coverage(sampler, seed):
        rng = np.random.default_rng(seed)
        minority = shape(200, rng) + rng.normal(0, noise, (200, 3))
        X = np.vstack(
            [minority, rng.uniform(minority.min(axis=0), minority.max(axis=0), (2200, 3))]
        )
        rows = sampler.fit_resample(X, np.repeat([1, 0], [200, 2200]))[0][len(X) :]
        covered = KDTree(rows).query(truth[:2000])[0] < reach
        return true_points.query(rows[:, :measured])[0].mean(), covered.mean()

    ours, smotes = (
        np.mean([distance_and_coverage(kind(random_state=0), seed) for seed in range(1, 6)], axis=0)
        for kind in (LocalPCAOversampler, SMOTE)
    )
    assert ours[0] < smotes[0] / 2
    assert ours[1] > smotes[1]
