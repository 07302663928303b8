"""Rules are planted in simulated tables, and checked in new rows by plain pandas."""

import numpy as np
import pandas as pd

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
