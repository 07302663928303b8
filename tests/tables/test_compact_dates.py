"""Dates held as six digits, and numbers that only look like them."""

import numpy as np
import pandas as pd
import pytest

from upwell import Oversampler

RNG = np.random.default_rng(0)
Y = RNG.permutation(200) < 10


def test_a_year_of_two_digits_gives_real_days():
    days = pd.Timestamp("1993") + pd.to_timedelta(RNG.integers(0, 2000, 200), "D")
    X = pd.DataFrame({"day": days.strftime("%y%m%d").astype(int), "x": RNG.normal(size=200)})
    new = Oversampler(random_state=0).fit_resample(X, Y)[0].day[200:]
    assert pd.to_datetime(new.astype(str), format="%y%m%d").between(days.min(), days.max()).all()
    assert new.nunique() > 50


@pytest.mark.parametrize(("low", "high"), [(100_101, 100_129), (100_000, 999_999)])
def test_other_numbers_of_six_digits_are_no_dates(low, high):
    X = pd.DataFrame({"pressure": RNG.integers(low, high, 200), "x": RNG.normal(size=200)})
    assert Oversampler(random_state=0).fit(X, Y).columns_["pressure"] == "integer"
