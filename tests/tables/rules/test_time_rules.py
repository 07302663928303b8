"""Ages and nights follow the calendar, and times follow the clock as it is written."""

import numpy as np
import pandas as pd
import pytest

from .planting import M, N, days, moments, new_rows


def birthdays(born, at):
    early = 100 * at.dt.month + at.dt.day < 100 * born.dt.month + born.dt.day
    return at.dt.year - born.dt.year - early


AGES = {
    "years": birthdays,
    "periods of 365 days": lambda born, at: (at - born).dt.days // 365,
    "periods of 365.25 days": lambda born, at: (at - born).dt.days // 365.25,
    "periods of 7 days": lambda born, at: (at - born).dt.days // 7,
}


@pytest.mark.parametrize("fixed", [True, False])
@pytest.mark.parametrize("unit", AGES)
def test_an_age_follows_from_the_date_of_birth(unit, fixed):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"seen": pd.Timestamp("2024-03-15") if fixed else days(rng)}, range(N))
    X["born"] = X.seen - pd.to_timedelta(rng.integers(7000, 32000, N), "D")
    X["age"] = AGES[unit](X.born, X.seen)
    X.loc[N - 3 :, "age"] += 9  # dirty rows
    new, sampler = new_rows(X)
    errors = abs(new.age - AGES[unit](new.born, new.seen))
    # The real rows give a fixed date, and tell similar units apart, only to a day or so.
    assert errors.max() <= 1 and errors.mean() < 0.01 and new.born.nunique() > 10 * M
    assert len(sampler.rules_) == 1 and sampler.rules_[0].startswith("age = ")


@pytest.mark.parametrize("extra", [0, 1])
def test_nights_count_the_midnights_between_two_times(extra):
    def nights(t):
        return (t.left.dt.normalize() - t.came.dt.normalize()).dt.days + extra

    X = pd.DataFrame({"came": moments(rng := np.random.default_rng(0))})
    X["left"] = X.came + pd.to_timedelta(rng.integers(60, 20000, N), "min")
    new, sampler = new_rows(X.assign(nights=nights(X)))
    assert (new.nights == nights(new)).all() and not new.came.isin(X.came).any()
    assert sampler.rules_[0] == "nights = days from date(came) to date(left)" + ", plus 1" * extra
