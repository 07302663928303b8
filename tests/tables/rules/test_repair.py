"""Rules hold together, in every container and beside the other settings."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import upwell
from upwell import Oversampler

from .planting import (
    PLANTS,
    M,
    N,
    Y,
    days,
    money,
    near,
    new_rows,
    order,
    own_range,
    planted,
    product,
    step,
    total,
    words,
    zero_or_missing,
)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from(PLANTS), min_size=2, max_size=4),
    st.integers(0, 1000),
    st.sampled_from([Oversampler, upwell.SWIM, upwell.PCAOversampler]),
)
def test_random_rules_hold_together_within_the_real_ranges(plants, seed, make):
    X, kept = planted(plants, seed)
    new, sampler = new_rows(X, make=make)
    assert len(new) == N - 2 * M
    assert kept(new).all(), sampler.rules_
    for name in X.select_dtypes(["number", "datetime", "datetimetz"]):
        assert new[name].dropna().between(X[name].min(), X[name].max()).all()


def test_local_midnight_is_written_as_such_in_summer_and_winter(tmp_path):
    at = days(np.random.default_rng(0)).dt.tz_localize("America/New_York")
    pd.DataFrame({"at": at.where(np.arange(N) % 9 > 0), "y": Y}).to_csv(
        tmp_path / "in.csv", index=False
    )
    sampler = Oversampler(sampling_strategy={True: 5000}, random_state=0)
    upwell.resample_file(tmp_path / "in.csv", tmp_path / "out.csv", "y", sampler=sampler)
    written = pd.read_csv(tmp_path / "out.csv")["at"][N:].dropna()
    assert set(written.str[11:]) == {"00:00:00-04:00", "00:00:00-05:00"}


def test_an_id_decides_through_a_category_to_a_product():
    rng = np.random.default_rng(0)
    item, count = rng.integers(0, 60, N), rng.integers(1, 30, N)
    price = money(rng)[item % 12]
    X = pd.DataFrame(
        {"item_id": item, "range": words(rng, 400)[item % 12].to_numpy(), "price": price}
    )
    X = X.assign(count=count, total=(price * count).round(2))
    new, _ = new_rows(X)
    assert len(pd.concat([X, new]).iloc[:, :3].drop_duplicates()) == X.item_id.nunique()
    assert near(new.total, new.price * new["count"]).all() and new["count"].nunique() > M


def test_every_container_gets_the_same_rows():
    X, kept = planted([total, order, product, step, zero_or_missing], 0)
    X = X.astype(float)
    expected, sampler = new_rows(X)
    for other in (X.to_numpy(), pl.from_pandas(X), pa.table(X)):
        new = Oversampler(random_state=0).fit_resample(other, Y)[0]
        new = new if isinstance(new, np.ndarray) else new.to_pandas().to_numpy()
        np.testing.assert_array_equal(new[N:], expected)
    sparse = Oversampler(random_state=0).fit_resample(sp.csr_array(X.to_numpy()), Y)[0]
    assert kept(pd.DataFrame(sparse.toarray(), columns=X.columns)).all()
    assert new_rows(X, n_jobs=3)[0].equals(expected) and kept(sampler.sample(20_000)).all()


def test_rules_hold_in_32_bits_and_among_one_hot_columns():
    X, _ = planted([total, own_range], 0)
    X = pd.get_dummies(X).astype(np.float32)
    new, _ = new_rows(X, spread=2)
    assert ((new["p1 a"] < 18) == new["p1 b_child"]).all()
    assert near(2 * new["p0 a"], new.filter(like="p0").sum(axis=1), 1e-3).all()


def test_bounds_hold_beside_rules():
    X, kept = planted([total], 0)
    top = X["p0 a"][Y].median()
    new, _ = new_rows(X, bounds={"p0 c": (None, X["p0 c"][Y].max())})
    assert kept(new).all() and new["p0 c"].max() <= X["p0 c"][Y].max()
    assert new_rows(X, bounds={"p0 a": (None, top)})[0]["p0 a"].max() <= top


def test_a_duration_holds_in_the_hour_that_the_clock_repeats():
    rng = np.random.default_rng(0)
    start = pd.Timestamp("2022-11-05", tz="America/Denver") + pd.to_timedelta(
        rng.integers(0, 1400, N), "min"
    )
    X = pd.DataFrame({"start": start, "hours": rng.integers(1, 30, N)})
    X["end"] = X.start + pd.to_timedelta(X.hours, "h")
    new, _ = new_rows(X)
    assert (new.end - new.start == pd.to_timedelta(new.hours, "h")).all()


def test_a_limit_on_the_hour_leaves_the_day_free():
    rng = np.random.default_rng(0)
    shift = rng.integers(0, 8, N)
    start = days(rng) + pd.to_timedelta(180 * shift + rng.integers(0, 120, N), "min")
    X = pd.DataFrame({"shift": [f"shift {k}" for k in shift], "start": start})
    new, _ = new_rows(X.assign(hour=start.dt.hour))
    assert (new.hour == new.start.dt.hour).all() and (new.hour % 3 < 2).all()
    assert (new.hour // 3 == new["shift"].str[-1].astype(int)).all()
    assert new.start.isin(start).mean() < 0.02


def test_a_months_figures_move_together_and_keep_the_minoritys_signal():
    rng = np.random.default_rng(0)
    month, figures = rng.integers(30, size=N), rng.normal(size=(30, 3))
    month[Y] = rng.choice(figures[:, 1].argsort()[-6:], M)
    X = pd.DataFrame(figures[month], columns=["prices", "mood", "jobs"])
    X["rate"] = X.jobs + 0.05 * rng.random(N)
    new, _ = new_rows(X)
    real, made = (set(map(tuple, rows.iloc[:, :3].to_numpy())) for rows in (X, new))
    assert made <= real
    assert (new.rate - new.jobs).between(0, 0.05).all()
    assert new.mood.mean() - X.mood.mean() > 0.5 * (X.mood[Y].mean() - X.mood.mean())
