"""Equations that share their variables hold together, in rows that are no copies."""

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.preprocessing import PolynomialFeatures

from upwell import Oversampler

Y = np.arange(800) % 40 == 0


def resampled(X, y=Y):
    """The new rows, and the share of their cells that are the parent's."""
    sampler = Oversampler(random_state=0)
    new = sampler.fit_resample(X, y)[0][len(X) :]
    return new, np.isclose(new, X[sampler.seed_indices_[len(X) :]]).mean()


def amounts(columns):
    return np.random.default_rng(0).lognormal(0.4 * Y[:, None], 0.5, (len(Y), columns))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("informative", "redundant", "repeated"), [(5, 5, 0), (3, 8, 0), (5, 3, 4)]
)
@pytest.mark.parametrize("seed", range(3))
def test_redundant_features_stay_in_their_subspace(informative, redundant, repeated, dtype, seed):
    counts = {"n_informative": informative, "n_redundant": redundant, "n_repeated": repeated}
    X, y = make_classification(
        800, sum(counts.values()), **counts, weights=[0.97], random_state=seed
    )
    new, copied = resampled(X.astype(dtype), y)
    assert copied < 0.1
    assert np.linalg.matrix_rank(new.astype(float), tol=1e-2) == informative


def test_a_wide_table_of_low_rank():
    new, copied = resampled(amounts(4) @ np.random.default_rng(1).normal(size=(4, 90)))
    assert copied < 0.3
    assert np.linalg.matrix_rank(new, tol=1e-4) == 4


def test_parts_with_their_total_and_their_shares():
    def with_shares(parts):
        return np.c_[parts, parts / parts.sum(axis=1, keepdims=True), parts.sum(axis=1)]

    new, copied = resampled(with_shares(amounts(5)))
    assert copied < 0.1
    np.testing.assert_allclose(new, with_shares(new[:, :5]), rtol=1e-5)


def test_all_products_of_counts():
    products = PolynomialFeatures(include_bias=False).fit_transform
    new, copied = resampled(products(np.ceil(20 * amounts(4))))
    assert copied < 0.2
    np.testing.assert_array_equal(new, products(new[:, :4]))


def test_products_that_only_a_copy_could_keep_are_let_go():
    X = PolynomialFeatures(include_bias=False).fit_transform(amounts(15))
    assert resampled(X)[1] < 0.2
