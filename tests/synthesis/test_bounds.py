"""Bounds and sentinels in one column."""

import numpy as np
import pytest

from upwell import Oversampler, PCAOversampler

Y = np.repeat([0, 1], [300, 6])


def table():
    return np.random.default_rng(0).normal(50, 5, (len(Y), 3)) + 10 * Y[:, None]


def new_rows(X, sampler=Oversampler, **settings):
    return np.asarray(sampler(random_state=0, **settings).fit_resample(X, Y)[0])[len(Y) :]


@pytest.mark.parametrize("sampler", [Oversampler, PCAOversampler])
@pytest.mark.parametrize(
    ("sentinel", "bounds"),
    [(9999, (0, None)), (9999, (-np.inf, np.inf)), (9999, (0, 120)), (-999, {0: (None, 120)})],
)
def test_a_bound_leaves_a_sentinel_a_sentinel(sampler, sentinel, bounds):
    X = table()
    X[[0, 1, 2, 3, 301], 0] = sentinel
    ages = new_rows(X, sampler, bounds=bounds)[:, 0]
    assert ((ages == sentinel) | (abs(ages - 60) < 40)).all()
    assert (ages == sentinel).mean() == pytest.approx(0 if bounds == (0, 120) else 1 / 6, abs=0.01)


def test_a_finite_bound_that_includes_a_far_value_makes_it_a_measurement():
    X = table()
    X[[0, 1, 2, 3, 301], 0] = 9999
    ages = new_rows(X, PCAOversampler, bounds={0: (0, 20_000)})[:, 0]
    assert ((ages > 200) & (ages != 9999)).any()
