"""What sets a minority apart survives the rules of the other rows."""

import numpy as np
import pandas as pd
import pytest

import upwell
from upwell import Oversampler

from .planting import (
    START,
    M,
    N,
    Y,
    calendar,
    days,
    near,
    new_rows,
    order,
    own_range,
    planted,
    product,
    step,
    total,
)


@pytest.mark.parametrize("plant", [total, order, product, step, calendar, own_range])
def test_a_rule_that_the_minority_breaks_is_not_imposed(plant):
    X, kept = planted([plant], 2)
    other = planted([plant], 3)[0]["p0 a"]
    if plant in (step, calendar):
        other = X["p0 a"] + (0.01 if plant is step else pd.Timedelta(days=5))
    for seed in range(100):  # until the real minority rows break it
        X.loc[Y, "p0 a"] = other.sample(M, random_state=seed).to_numpy()
        if kept(X[Y]).mean() <= 0.7:
            break
    assert kept(X[Y]).mean() <= 0.7
    assert kept(new_rows(X)[0]).mean() < 0.92


@pytest.mark.parametrize("make", [Oversampler, upwell.SWIM])
@pytest.mark.parametrize("size", [4, 25])
def test_a_minority_that_breaks_the_others_rules_has_new_rows_that_do(make, size):
    rng, y = np.random.default_rng(0), np.arange(N) < size
    billed, age = (
        rng.integers(0, 6, N),
        np.where(y, rng.integers(25, 60, N), rng.integers(2, 70, N)),
    )
    saturdays = rng.choice(pd.date_range(START, periods=70, freq="W-SAT"), N)
    X = pd.DataFrame(
        {
            "billed": pd.Series(billed).map("land {}".format),
            "shipped": pd.Series((billed + y * rng.integers(1, 6, N)) % 6).map("land {}".format),
            "age": age,
            "ticket": np.where(y | (age < 16), "child", "adult"),
            "day": np.where(y, saturdays, rng.choice(pd.bdate_range(START, periods=350), N)),
        }
    )
    new = make(random_state=0).fit_resample(X, y)[0][N:]
    assert (new.billed != new.shipped).all()
    assert ((new.ticket == "child") & (new.age >= 16)).all()
    assert (new.day.dt.day_of_week == 5).all()
    assert new.day.nunique() > size and new.age.nunique() > size


def test_a_minority_of_the_night_stays_in_the_night():
    rng = np.random.default_rng(0)
    minutes = np.where(Y, rng.integers(0, 180, N), rng.integers(0, 1440, N))
    new, _ = new_rows(pd.DataFrame({"at": days(rng) + pd.to_timedelta(minutes, "min")}))
    assert (new["at"].dt.hour < 3).all() and new["at"].dt.time.nunique() > 5 * M


def test_a_ratio_that_marks_the_minority_stays_like_its_own():
    rng, y = np.random.default_rng(0), np.arange(N) < 25
    tries = rng.integers(5, 200, N)
    hits = rng.binomial(tries, 0.3 + 0.4 * y)
    X = pd.DataFrame({"tries": tries, "hits": hits, "rate": (hits / tries).round(3)})
    new, sampler = new_rows(X, y)
    assert "rate = hits / tries" in sampler.rules_
    assert near(new.rate, new.hits / new.tries, 0.00051).all()
    assert (new.rate > 0.5).mean() > 0.9


def test_a_rule_binds_one_minority_and_spares_another():
    X, kept = planted([total], 0)
    y = np.where(Y, "keeps", "common").astype(object)
    y[-4:] = "breaks"
    X.loc[y == "breaks", "p0 a"] += 50
    sampler = Oversampler(random_state=0)
    X_all, y_all = sampler.fit_resample(X, y)
    assert kept(X_all[y_all == "keeps"]).all() and kept(X_all[y_all == "breaks"]).mean() < 0.05
    assert any("(not in class 'breaks')" in rule for rule in sampler.rules_)


def test_a_level_that_changed_does_not_drag_numbers_out_of_their_class():
    date = days(rng := np.random.default_rng(0), 730)
    date[Y] = pd.to_datetime(["2021-01-10", "2022-12-20"] * (M // 2)) + pd.to_timedelta(
        range(M), "D"
    )
    warmth = -20 * np.cos(date.dt.day_of_year / 58) + rng.normal(size=N)
    X = pd.DataFrame({"date": date, "month": date.dt.month, "warmth": warmth})
    new, _ = new_rows(X)
    assert new.warmth.mean() < -15 and (new.month == new.date.dt.month).all()


def test_an_order_is_kept_mostly_with_the_values_that_were_drawn():
    moved = broken = 0
    for rng in map(np.random.default_rng, range(5)):
        price, y = rng.uniform(500, 1500, 3000), np.arange(3000) < 25
        X = pd.DataFrame({"price": price, "loan": price * rng.uniform(0.8, 1, 3000)})
        kept, free = new_rows(X, y)[0], new_rows(X, y, find_rules=False)[0]
        assert (kept.loan <= kept.price).all()
        moved += np.sum(~(kept.price.isin(free.price) & kept.loan.isin(free.loan)))
        broken += np.sum(free.loan > free.price)
    assert moved < broken / 2
