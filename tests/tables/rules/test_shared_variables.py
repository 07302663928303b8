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


@pytest.mark.parametrize("seed", range(3))
def test_an_invoice_with_a_discount_and_a_tax(seed):
    def invoices(price, count, discount, rate):
        gross = (price * count).round(2)
        off = (gross * discount).round(2)
        tax = ((gross - off) * rate).round(2)
        return np.c_[price, count, discount, rate, gross, off, gross - off, tax, gross - off + tax]

    rng, options = np.random.default_rng(seed), ([1, 2, 5, 10], [0.05, 0.1, 0.25], [0.07, 0.19])
    given = rng.uniform(5, 300, len(Y)).round(2), *(rng.choice(each, len(Y)) for each in options)
    new, copied = resampled(invoices(*given).round(2))
    assert copied < 0.5
    np.testing.assert_allclose(new, invoices(*new[:, :4].T), atol=0.08)


@pytest.mark.parametrize("rules", [None, ["x2 == x0 * x1"]])
def test_a_formula_holds_with_a_value_that_looks_like_a_sentinel(rules):
    rng = np.random.default_rng(0)
    price, count = rng.integers(10, 800, len(Y)), rng.integers(1, 9, len(Y))
    price[:400:40] = 999
    new = Oversampler(rules=rules, random_state=0).fit_resample(
        np.c_[price, count, price * count], Y
    )[0]
    assert (new[:, 2] == new[:, 0] * new[:, 1]).all()


def test_a_fixed_amount_stays_within_its_sum():
    X = np.random.default_rng(0).uniform(0, 300, (len(Y), 2)).round(2)
    X[:480:40, 0] = 250.5
    new, _ = resampled(np.c_[X, X.sum(axis=1).round(2)])
    assert (new[:, 0] == 250.5).mean() > 0.5
    np.testing.assert_allclose(new[:, 2], new[:, :2].sum(axis=1), atol=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_rounded_shares_follow_from_their_counts(seed):
    def with_shares(counts):
        total = counts.sum(axis=1, keepdims=True)
        return np.c_[counts, total, (counts / total).round(3)]

    new, _ = resampled(with_shares(np.random.default_rng(seed).integers(5, 400, (len(Y), 3))))
    np.testing.assert_allclose(new[:, 4:], new[:, :3] / new[:, [3]], atol=0.000501)


@pytest.mark.parametrize("seed", range(8))
def test_pay_is_exactly_hours_times_wage(seed):
    rng = np.random.default_rng(seed)
    hours, wage = rng.integers(20, 200, len(Y)), rng.uniform(12, 60, len(Y)).round(2)
    tax, pension = (hours * wage * 0.22).round(), (hours * wage * 0.05).round(2)
    new, _ = resampled(
        np.c_[hours, wage, hours * wage, tax, pension, hours * wage - tax - pension].round(2)
    )
    np.testing.assert_allclose(new[:, 2], new[:, 0] * new[:, 1], atol=0.006)
