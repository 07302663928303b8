import numpy as np
from sklearn.neighbors import NearestNeighbors

from upwell.generators import neighbours
from upwell.generators.manifolds.interpolation import fit_interpolation


def true_neighbours(rows, count):
    return NearestNeighbors(n_neighbors=count).fit(rows).kneighbors(return_distance=False)


def test_neighbours_are_scikit_learns():
    rows = np.random.default_rng(0).standard_normal((200, 7), np.float32)
    np.testing.assert_array_equal(neighbours.nearest_neighbours(rows, 5), true_neighbours(rows, 5))


def test_split_searches_find_most_neighbours(monkeypatch):
    monkeypatch.setattr(neighbours, "LEAF_ROWS", 256)
    rows = np.random.default_rng(0).standard_normal((2000, 3), np.float32)
    found, true = neighbours.nearest_neighbours(rows, 5), true_neighbours(rows, 5)
    assert (found[:, :, None] == true[:, None, :]).any(axis=2).mean() > 0.8


def test_a_new_row_lies_between_its_parent_and_a_neighbour():
    minority = np.random.default_rng(0).standard_normal((20, 6), np.float32)
    steps = fit_interpolation(minority).sample(np.zeros(2000, np.intp), 0) - minority[0]
    edges = minority[true_neighbours(minority, 5)[0]] - minority[0]
    shares = np.linalg.lstsq(edges.T, steps.T)[0].T
    assert ((np.abs(shares) > 1e-5).sum(axis=1) <= 1).all()
    np.testing.assert_allclose(np.bincount(shares.argmax(axis=1)) / 2000, 0.2, atol=0.03)
    quantiles = [0, 0.25, 0.5, 0.75, 1]
    np.testing.assert_allclose(np.quantile(shares.max(axis=1), quantiles), quantiles, atol=0.03)


def test_twins_are_not_neighbours():
    minority = np.repeat(np.float32([[0, 0], [1, 1]]), 10, axis=0)
    assert len(np.unique(fit_interpolation(minority).sample(np.arange(20), 0), axis=0)) == 20
