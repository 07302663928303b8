"""New values of one column fall where the real ones do."""

import numpy as np
import pandas as pd
import pytest

from .planting import N, Y, new_rows


@pytest.mark.parametrize("places", [0, 1, 2])
def test_a_columns_unit_changes_no_row(places):
    X = np.random.default_rng(0).normal(50, 9, (N, 3)).round(places)
    np.testing.assert_allclose(new_rows(X * [100, 1, 1])[0] / [100, 1, 1], new_rows(X)[0])


def test_rows_pile_up_only_at_an_end_where_real_ones_do():
    rng = np.random.default_rng(0)
    age = np.where(Y, rng.integers(75, 91, N), rng.integers(18, 91, N))
    capped = np.minimum(rng.normal(80 + 20 * Y, 15).round(), 100)
    new = new_rows(pd.DataFrame({"age": age, "capped": capped}), spread=2)[1].sample(5000)
    assert (new.age == 90).mean() < 1.3 * new.age.between(85, 89).mean() / 5
    assert (new.capped == 100).mean() > 0.15


def test_months_do_not_pile_up_at_an_end():
    rng = np.random.default_rng(0)
    months = pd.date_range("2018-01-01", periods=72, freq="MS")
    X = pd.DataFrame({"month": months[rng.integers(62 * Y, 72)], "other": rng.normal(size=N)})
    shares = new_rows(X, spread=2)[1].sample(5000).month.value_counts(normalize=True)
    assert shares[months[-1]] < 1.3 * shares[months[-4:-1]].mean()


def test_new_values_heap_where_real_ones_do():
    rng = np.random.default_rng(0)
    hours = np.where(rng.random(N) < 0.5, 40, rng.integers(10, 80, N))
    X = pd.DataFrame({"hours": hours, "other": rng.normal(size=N)})
    new, sampler = new_rows(X)
    assert sampler.rules_ == ["hours heaps on a few values"]
    assert (new.hours == 40).sum() > 5 * new.hours.isin([39, 41]).sum()


def test_an_imputed_mean_is_a_heap_also_once_standardised():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(N, 2)), columns=["level", "other"])
    X["level"] = X.level.where(rng.random(N) > 0.2, 0.0)
    X = (X - X.mean()) / X.std()
    new, sampler = new_rows(X)
    assert sampler.rules_ == ["level heaps on a few values"]
    assert new.level.mode().tolist() == X.level.mode().tolist()
