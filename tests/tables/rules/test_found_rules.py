"""Rules are planted in simulated tables, and checked in new rows by plain pandas."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import upwell
from upwell import Oversampler

N, M = 400, 10
Y = np.arange(N) < M
START = pd.Timestamp("2021-01-01")


def near(a, b, slack=1e-9):
    return ~(abs(a - b) > slack)


def days(rng, most=1200):
    return pd.Series(START + pd.to_timedelta(rng.integers(0, most, N), "D"))


def moments(rng):
    return pd.Series(START + pd.to_timedelta(rng.integers(0, 10**6, N), "min"))


def money(rng):
    return rng.lognormal(4, 0.7, N).round(2)


def words(rng, count):
    return pd.Series(rng.integers(0, count, N)).map("level {}".format)


def step(rng):
    size = rng.choice([0.25, 0.05, 7, 500])
    return {"a": (rng.integers(0, 200, N) * size).round(2)}, lambda t: near(
        t.a / size, (t.a / size).round()
    )


def ninety_nine(rng):
    a = np.where(rng.random(N) < 0.1, 0, rng.integers(1, 90, N) + 0.99)
    return {"a": a}, lambda t: (t.a == 0) | near(t.a % 1, 0.99)


def calendar(rng):
    allowed = pd.date_range(START, periods=150, freq=rng.choice(["MS", "ME", "B", "QS", "SMS"]))
    return {"a": rng.choice(allowed, N)}, lambda t: t.a.isin(allowed)


def office_hours(rng):
    a = days(rng) + pd.to_timedelta(rng.integers(9 * 60, 17 * 60, N), "min")
    return {"a": a.dt.tz_localize("Europe/Paris")}, lambda t: t.a.dt.hour.between(9, 16)


def midnight_in_utc(rng):
    a = days(rng).dt.tz_localize("Europe/Paris").dt.tz_convert("UTC")
    return {"a": a}, lambda t: t.a.dt.tz_convert("Europe/Paris").dt.hour == 0


def age_in_years(rng):
    b, c = days(rng), rng.integers(1930, 2000, N)
    return {"a": b.dt.year - c, "b": b, "c": c}, lambda t: t.a == t.b.dt.year - t.c


def invoice(rng):
    d, e = rng.integers(1, 9, N), money(rng)
    b = ((c := (d * e).round(2)) / 5).round(2)
    columns = {"a": (b + c).round(2), "b": b, "c": c, "d": d, "e": e}
    return (
        columns,
        lambda t: near(t.a, t.b + t.c) & near(t.b, t.c / 5, 0.005001) & near(t.c, t.d * t.e),
    )


def total(rng):
    parts = {name: money(rng) for name in "bcdef"[: rng.integers(2, 6)]}
    parts["b"] *= rng.random(N) < 0.3
    return {"a": sum(parts.values()).round(2), **parts}, lambda t: near(
        t.a, t[[*parts]].sum(axis=1)
    )


def balance(rng):
    b, c, d = rng.normal(size=(3, N)) * [[1000], [10], [1]]
    return {"a": b + c - d, "b": b, "c": c, "d": d}, lambda t: near(t.a, t.b + t.c - t.d)


def shares(rng):
    places = rng.choice([1, 12])
    parts = (100 * rng.dirichlet([0.8, 2, 3, 1], N)).round(places)
    slack = 2.001 * 10.0**-places + 1e-9
    return dict(zip("abcd", parts.T, strict=True)), lambda t: near(
        t.a + t.b + t.c + t.d, 100, slack
    )


def product(rng):
    b, c = rng.integers(0, 9, N), money(rng)
    return {"a": (b * c).round(2), "b": b, "c": c}, lambda t: near(t.a, t.b * t.c)


def percentage(rng):
    b, c = rng.integers(20, 500, N), rng.integers(500, 3000, N)
    return {"a": (100 * b / c).round(1), "b": b, "c": c}, lambda t: near(
        t.a, 100 * t.b / t.c, 0.050001
    )


def body_mass(rng):
    b, c = rng.normal(75, 12, N).round(1), rng.normal(172, 9, N).round()
    a = (b / (c / 100) ** 2).round(1)
    return {"a": a, "b": b, "c": c}, lambda t: near(t.a, t.b / (t.c / 100) ** 2, 0.050001)


def conversion(rng):
    b = rng.normal(15, 9, N).round(1)
    return {"a": (1.8 * b + 32).round(1), "b": b}, lambda t: near(t.a, 1.8 * t.b + 32, 0.050001)


def tax(rng):
    b = money(rng)
    return {"a": (0.0825 * b).round(2), "b": b}, lambda t: near(t.a, 0.0825 * t.b, 0.0050001)


def duration(rng):
    unit, zone = str(rng.choice(["D", "h", "min"])), str(rng.choice(["UTC", "America/Denver"]))
    a, c = moments(rng).dt.tz_localize("UTC").dt.tz_convert(zone), rng.integers(1, 90, N)
    b = a + pd.to_timedelta(c, unit)
    return {"a": a, "b": b, "c": c}, lambda t: near((t.b - t.a) / pd.Timedelta(1, unit), t.c)


def time_span(rng):
    b, long = moments(rng), rng.random(N) < 0.4
    c = pd.to_timedelta(15 * (rng.integers(1, 40, N) + 40 * long), "min")
    columns = {"a": b + c, "b": b, "c": c, "d": np.where(long, "long", "short")}
    return (
        columns,
        lambda t: (t.a - t.b == t.c) & ((t.c > pd.Timedelta(hours=10)) == (t.d == "long")),
    )


def whole_days(rng):
    a = moments(rng)
    b = a + pd.to_timedelta(rng.integers(0, 10**5, N), "min")
    return {"a": (b - a).dt.days, "b": b, "c": a}, lambda t: near(t.a, (t.b - t.c).dt.days)


def date_parts(rng):
    def parts(a):
        named = {"e": a.dt.day_name(), "f": a.dt.day_of_week > 4}
        return pd.DataFrame({"b": a.dt.year, "c": a.dt.month, "d": a.dt.day, **named})

    a = moments(rng)
    return {"a": a, **parts(a)}, lambda t: (t[[*"bcdef"]] == parts(t.a)).all(axis=1)


def order(rng):
    a, b, c = np.sort(rng.normal(size=(3, N)), axis=0) + 3 * rng.normal(size=N)
    return {"a": a, "b": b, "c": c}, lambda t: ~(t.a > t.b) & ~(t.b > t.c)


def compact_before_text(rng):
    a = days(rng)
    b = a + pd.to_timedelta(rng.integers(0, 9, N), "D")
    columns = {"a": a.dt.strftime("%Y%m%d").astype(int), "b": b.dt.strftime("%Y-%m-%d")}
    return (
        columns,
        lambda t: ~(pd.to_datetime(t.a.astype(str), format="%Y%m%d") > pd.to_datetime(t.b)),
    )


def zero_or_more(rng):
    b = money(rng)
    a = ((b + money(rng) / 9) * (rng.random(N) < 0.6)).round(2)
    return {"a": a, "b": b}, lambda t: (t.a == 0) | ~(t.a < t.b)


def decides(rng):
    level = rng.integers(0, count := rng.choice([5, 30, 90]), N)
    b = (
        pd.Series(level).map("town {}".format)
        if rng.random() < 0.7
        else pd.Series(level * 3 + level % 2)
    )
    a = words(rng, 40) if rng.random() < 0.5 else pd.Series(money(rng))
    a = a[level % max(count // 2, 4)].to_numpy()
    table = dict(zip(b, a, strict=True))
    return {"a": a, "b": b}, lambda t: (t.b.map(table) == t.a) | t.a.isna()


def never_meet(rng):
    a, b = words(rng, 3), words(rng, 3)
    b[(a == "level 0") & (b == "level 1")] = "level 2"
    return {"a": a, "b": b}, lambda t: (t.a != "level 0") | (t.b != "level 1")


def own_range(rng):
    a = rng.integers(0, 70, N)
    b = np.where(a < 18, "child", np.where(rng.random(N) < 0.5, "employed", "at home"))
    return {"a": a, "b": b}, lambda t: ((t.a < 18) == (t.b == "child")) | t.a.isna()


def zero_or_missing(rng):
    b = rng.random(N) < 0.4
    columns = {"a": money(rng) * b, "b": b, "c": np.where(b, money(rng), np.nan)}
    return columns, lambda t: (t.b == t.c.notna()) & ((t.b == (t.a > 0)) | t.a.isna())


PLANTS = [
    *(step, ninety_nine, calendar, office_hours, total, balance, shares, product, percentage),
    *(body_mass, conversion, tax, duration, whole_days, date_parts, order, compact_before_text),
    *(zero_or_more, decides, never_meet, own_range, zero_or_missing),
    *(midnight_in_utc, age_in_years, invoice, time_span),
]


def planted(plants, seed, dirty=0):
    """A table with the plants side by side, and a function that marks the rows that keep them."""
    rng = np.random.default_rng(seed)
    made = [(pd.DataFrame(columns), keeps) for columns, keeps in (plant(rng) for plant in plants)]
    for part, _ in made:
        rows = rng.choice(np.arange(M, N), dirty, replace=False)
        part.loc[rows, "a"] = part.a.to_numpy()[rng.integers(0, N, dirty)]
    X = pd.concat([part.add_prefix(f"p{i} ") for i, (part, _) in enumerate(made)], axis=1)
    X = X.assign(signal=rng.normal(size=N) + Y, noise=rng.normal(size=N))

    def kept(table):
        parts = [
            table.filter(like=f"p{i} ").rename(columns=lambda c: c[-1]) for i in range(len(made))
        ]
        return np.all([keeps(part) for part, (_, keeps) in zip(parts, made, strict=True)], axis=0)

    return X[rng.permutation(X.columns)], kept


def new_rows(X, y=Y, make=Oversampler, **settings):
    sampler = make(random_state=0, **settings)
    return sampler.fit_resample(X, y)[0][len(y) :], sampler


@pytest.mark.parametrize("dirty", [0, 3])
@pytest.mark.parametrize("plant", PLANTS)
def test_each_kind_of_rule_is_found_and_kept(plant, dirty):
    X, kept = planted([plant], 0, dirty)
    new, sampler = new_rows(X, spread=2)
    assert kept(new).all(), sampler.rules_
    assert sampler.rules_ and not any(
        "signal" in rule or "noise" in rule for rule in sampler.rules_
    )
    # The rules are kept by new values, and not by copying the parents.
    linked = new.drop(columns=["signal", "noise"]).drop_duplicates()
    assert len(linked) > M or plant in (decides, never_meet)
    assert new.dtypes.equals(X.dtypes)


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


@pytest.mark.parametrize("plant", [balance, product, order, decides, own_range, duration])
def test_missing_cells_neither_hide_a_rule_nor_are_filled(plant):
    X, kept = planted([plant], 1)
    X["p0 a"] = X["p0 a"].where(np.arange(N) % 7 > 0)
    new, sampler = new_rows(X, spread=2)
    assert kept(new).all()
    assert np.array_equal(new["p0 a"].isna(), X["p0 a"].isna()[sampler.seed_indices_[N:]])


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


def test_a_few_dirty_saturdays_do_not_make_a_working_day():
    X = pd.DataFrame({"day": pd.bdate_range(START, periods=N)}).sample(N, random_state=0)
    X.iloc[-4:, 0] = pd.date_range(START, periods=4, freq="9W-SAT")
    assert (new_rows(X)[0].day.dt.day_of_week < 5).all()


def test_a_ratio_that_marks_the_minority_stays_like_its_own():
    rng, y = np.random.default_rng(0), np.arange(N) < 25
    tries = rng.integers(5, 200, N)
    hits = rng.binomial(tries, 0.3 + 0.4 * y)
    X = pd.DataFrame({"tries": tries, "hits": hits, "rate": (hits / tries).round(3)})
    new, sampler = new_rows(X, y)
    assert "rate = hits / tries" in sampler.rules_
    assert near(new.rate, new.hits / new.tries, 0.00051).all()
    assert (new.rate > 0.5).mean() > 0.9


def test_a_level_limits_a_number_of_few_values():
    rng, y = np.random.default_rng(0), np.arange(N) < 25
    beds = rng.integers(1, 6, N)
    X = pd.DataFrame({"beds": beds, "baths": np.minimum(rng.integers(2, 14, N), 3 * beds) / 4})
    new, _ = new_rows(X.assign(noise=rng.normal(size=N)), y)
    assert (new.baths <= 0.75 * new.beds).all()


def test_formulas_lead_the_list_and_what_they_imply_ends_it():
    a, b = 5 * np.random.default_rng(0).integers(1, 300, (2, N))
    rules = new_rows(pd.DataFrame({"a": a, "b": b, "total": a + b}))[1].rules_
    assert rules[:2] == ["total = a + b", "a is a multiple of 5"] and "< total" in rules[-1]


def test_local_midnight_is_written_as_such_in_summer_and_winter(tmp_path):
    at = days(np.random.default_rng(0)).dt.tz_localize("America/New_York")
    pd.DataFrame({"at": at.where(np.arange(N) % 9 > 0), "y": Y}).to_csv(
        tmp_path / "in.csv", index=False
    )
    upwell.resample_file(tmp_path / "in.csv", tmp_path / "out.csv", "y")
    written = pd.read_csv(tmp_path / "out.csv")["at"][N:].dropna()
    assert set(written.str[11:]) == {"00:00:00-04:00", "00:00:00-05:00"}


def test_a_rule_binds_one_minority_and_spares_another():
    X, kept = planted([total], 0)
    y = np.where(Y, "keeps", "common").astype(object)
    y[-4:] = "breaks"
    X.loc[y == "breaks", "p0 a"] += 50
    sampler = Oversampler(random_state=0)
    X_all, y_all = sampler.fit_resample(X, y)
    assert kept(X_all[y_all == "keeps"]).all() and kept(X_all[y_all == "breaks"]).mean() < 0.05
    assert any("(not in class 'breaks')" in rule for rule in sampler.rules_)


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


def test_the_search_can_be_turned_off():
    X, kept = planted([total, step], 0)
    new, sampler = new_rows(X, find_rules=False)
    assert sampler.rules_ == [] and kept(new).mean() < 0.5


def test_independent_columns_get_no_rule():
    found = 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(
            {"low": rng.random(N), "high": rng.random(N) + 0.95, "far": money(rng) + 9}
        )
        X = X.assign(
            kind=words(rng, 4), town=words(rng, 50), count=rng.poisson(2, N), day=days(rng)
        )
        X = X.assign(debt=money(rng) * (rng.random(N) < 0.2), flag=rng.random(N) < 0.03)
        copies = rng.integers(0, N, N) if seed % 2 else np.arange(N)
        found += bool(
            Oversampler(random_state=0).fit(X.iloc[copies], Y[copies] | (copies < 20)).rules_
        )
    assert found <= 1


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


def test_new_values_heap_where_real_ones_do():
    rng = np.random.default_rng(0)
    hours = np.where(rng.random(N) < 0.5, 40, rng.integers(10, 80, N))
    X = pd.DataFrame({"hours": hours, "other": rng.normal(size=N)})
    new, sampler = new_rows(X)
    assert sampler.rules_ == ["hours heaps on a few values"]
    assert (new.hours == 40).sum() > 5 * new.hours.isin([39, 41]).sum()


def test_a_level_that_changed_does_not_drag_numbers_out_of_their_class():
    date = days(rng := np.random.default_rng(0), 730)
    date[Y] = pd.to_datetime(["2021-01-10", "2022-12-20"] * (M // 2)) + pd.to_timedelta(
        range(M), "D"
    )
    warmth = -20 * np.cos(date.dt.day_of_year / 58) + rng.normal(size=N)
    X = pd.DataFrame({"date": date, "month": date.dt.month, "warmth": warmth})
    new, _ = new_rows(X)
    assert new.warmth.mean() < -15 and (new.month == new.date.dt.month).all()


def test_the_ends_of_a_wide_table_are_searched():
    X = np.random.default_rng(0).normal(size=(N, 3000))
    X[:, 0], X[:, -1] = X[:, 1] + X[:, 2], X[:, -2] * X[:, -3]
    new, sampler = new_rows(X)
    assert len(sampler.rules_) == 2
    assert (
        near(new[:, 0], new[:, 1] + new[:, 2]).all()
        and near(new[:, -1], new[:, -2] * new[:, -3]).all()
    )


def test_pictures_are_not_searched():
    X = np.random.default_rng(0).random((N, 6, 6))
    X[:, 0, 0] = X[:, 0, 1] + X[:, 0, 2]
    assert new_rows(X, domain="table")[1].rules_ and not new_rows(X, domain="image")[1].rules_
