import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from upwell import SWIM, Oversampler, PCAOversampler

Y = np.repeat([0, 1], [300, 6])


def table():
    return np.random.default_rng(0).normal(50, 5, (len(Y), 3)) + 10 * Y[:, None]


def new_rows(X, sampler=Oversampler, **settings):
    return np.asarray(sampler(random_state=0, **settings).fit_resample(X, Y)[0])[len(Y) :]


@pytest.mark.parametrize("sampler", [Oversampler, PCAOversampler, SWIM])
@given(
    codes=st.sampled_from([[9999], [-999], [7777, 9999], [1e12], [9.96921e36], [-999, 1e6]]),
    count=st.integers(6, 200),
)
def test_codes_act_as_missing_cells_do(sampler, codes, count):
    coded, missing = table(), table()
    coded[:count, 0], missing[:count, 0] = np.resize(codes, count), np.nan
    np.testing.assert_array_equal(new_rows(coded, sampler), new_rows(missing, sampler))


def test_one_fill_value_is_a_code_but_one_large_value_is_not():
    X = table()
    X[300, :2] = 1e20, 400
    new = new_rows(X)
    assert set(new[new[:, 0] > 100, 0]) == {1e20}
    assert len(set(new[new[:, 1] > 80, 1])) > 10


@pytest.mark.parametrize("container", [np.asarray, lambda X: pd.DataFrame(X).astype({0: "int16"})])
def test_a_new_row_has_a_code_only_where_its_seed_does(container):
    X = table().round()
    X[[0, 1, 2, 301], 0] = 999
    sampler = Oversampler(random_state=0)
    ages = np.asarray(sampler.fit_resample(container(X), Y)[0])[:, 0]
    np.testing.assert_array_equal(ages == 999, sampler.follow_seeds(X[:, 0] == 999))
    assert ages[ages != 999].max() <= X[X[:, 0] != 999, 0].max()


def test_bounds_hold_for_a_code_too():
    X = table()
    X[[0, 1, 301], 0] = 999
    assert new_rows(X, bounds={0: (0, 120)})[:, 0].max() <= 120


@pytest.mark.parametrize(
    ("code", "low", "high"),
    [(-1, 100, 400), (-1, 0, 400), (-9, 1, 90), (99, 18, 85), (999, 0, 400)],
)
def test_a_usual_code_needs_no_wide_gap(code, low, high):
    coded, missing = table(), table()
    coded[:, 0] = missing[:, 0] = np.random.default_rng(1).integers(low, high, len(Y))
    coded[::7, 0], missing[::7, 0] = code, np.nan
    np.testing.assert_array_equal(new_rows(coded), np.nan_to_num(new_rows(missing), nan=code))


@pytest.mark.parametrize(("end", "low", "high"), [(99, 0, 99), (-1, -0.99, 1)])
def test_the_end_of_a_scale_is_no_code(end, low, high):
    X = table()
    X[:, 0] = np.random.default_rng(1).uniform(low, high, len(Y))
    X[[*range(70), *range(300, 306)], 0] = end
    assert len(np.unique(new_rows(X, SWIM)[:, 0])) > 20
