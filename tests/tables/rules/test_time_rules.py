"""Ages and nights follow the calendar, and times follow the clock as it is written."""

import numpy as np
import pandas as pd
import pytest

import upwell
from upwell.cli.app import run

from .planting import M, N, days, duration, moments, new_rows, planted, step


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
    errors = []
    for rng in map(np.random.default_rng, range(5)):
        X = pd.DataFrame({"seen": pd.Timestamp("2024-03-15") if fixed else days(rng)}, range(N))
        X["born"] = X.seen - pd.to_timedelta(rng.integers(7000, 32000, N), "D")
        X["age"] = AGES[unit](X.born, X.seen)
        X.loc[N - 3 :, "age"] += 9  # dirty rows
        new, sampler = new_rows(X)
        # The real rows give a fixed date, and tell similar units apart, only to a day or so.
        early, late = (AGES[unit](new.born, new.seen + pd.Timedelta(days=k)) for k in (-2, 2))
        assert new.age.between(early, late).all() and new.born.nunique() > 10 * M
        assert len(sampler.rules_) == 1 and sampler.rules_[0].startswith("age = ")
        errors += list(abs(new.age - AGES[unit](new.born, new.seen)))
    assert np.max(errors) <= 1 and np.mean(errors) < 0.01


@pytest.mark.parametrize("extra", [0, 1])
def test_nights_count_the_midnights_between_two_times(extra):
    def nights(t):
        return (t.left.dt.normalize() - t.came.dt.normalize()).dt.days + extra

    X = pd.DataFrame({"came": moments(rng := np.random.default_rng(0))})
    X["left"] = X.came + pd.to_timedelta(rng.integers(60, 20000, N), "min")
    new, sampler = new_rows(X.assign(nights=nights(X)))
    assert (new.nights == nights(new)).all() and not new.came.isin(X.came).any()
    assert sampler.rules_[0] == "nights = days from date(came) to date(left)" + ", plus 1" * extra


def written(times, style):
    texts = times.astype(str)
    return {"full": texts, "short": texts.str[:-3], "Z": texts.str.replace("+00:00", "Z")}[style]


ZONES = [("Asia/Kolkata", "full"), ("America/New_York", "short"), ("Europe/London", "Z")]


@pytest.mark.parametrize(("zone", "style"), ZONES)
def test_the_parts_of_a_time_with_an_offset_are_those_that_are_written(zone, style):
    at = moments(np.random.default_rng(0)).dt.tz_localize("UTC").dt.tz_convert(zone)
    X = pd.DataFrame({"at": written(at, style), "hour": at.dt.hour, "day": at.dt.day_name()})
    new, _ = new_rows(X)
    clock = pd.to_datetime(new["at"].str[:19])
    assert (clock.dt.hour == new.hour).all() and (clock.dt.day_name() == new.day).all()
    assert clock.nunique() > 10 * M


@pytest.mark.parametrize("output", ["csv", "parquet"])
@pytest.mark.parametrize(("zone", "style"), ZONES)
def test_a_file_s_times_keep_their_clock_too(zone, style, output, tmp_path):
    at = moments(np.random.default_rng(0)).dt.tz_localize("UTC").dt.tz_convert(zone)
    X = pd.DataFrame({"at": written(at, style), "hour": at.dt.hour, "y": np.arange(N) < M})
    X.to_csv(tmp_path / "in.csv", index=False)
    upwell.resample_file(tmp_path / "in.csv", path := tmp_path / f"out.{output}", "y")
    options = ["-t", "y", "-o", str(tmp_path / "again.csv"), "--report", str(tmp_path / "r.html")]
    assert run(["resample", str(tmp_path / "in.csv"), *options]) == 0
    rows = getattr(pd, f"read_{output}")(path)
    assert (rows["at"][:N] == X["at"]).all() and rows["at"][N:].nunique() > 10 * M
    assert (rows["at"].str[11:13].astype(int) == rows.hour).mean() > 0.995


@pytest.mark.parametrize(("zone", "style"), ZONES)
def test_office_hours_and_durations_hold_across_summer_time(zone, style):
    rng = np.random.default_rng(0)
    start = (days(rng) + pd.to_timedelta(rng.integers(540, 1020, N), "min")).dt.tz_localize(zone)
    end = start + pd.to_timedelta(minutes := rng.integers(5, 50_000, N), "min")
    X = pd.DataFrame({"start": written(start, style), "end": written(end, style), "long": minutes})
    new, _ = new_rows(X)
    assert new.start.str[11:13].astype(int).between(9, 16).all()
    start, end = (pd.to_datetime(new[name], utc=True, format="ISO8601") for name in X.columns[:2])
    assert (end - start == pd.to_timedelta(new.long, "min")).all()


@pytest.mark.parametrize("month", ["%m", "%b", "%B"])
def test_a_date_in_separate_columns_exists(month):
    at = days(np.random.default_rng(0), 3000)
    at[:M] = pd.date_range("2021-01-01", periods=M, freq="3ME") - pd.Timedelta("1D")
    X = pd.DataFrame({"Sale year": at.dt.year, "Sale day": at.dt.day, "x": np.sin(np.arange(N))})
    X["Sale month"] = at.dt.month if month == "%m" else at.dt.strftime(month)
    new = new_rows(X)[0].astype(str)
    texts = new["Sale year"] + " " + new["Sale month"] + " " + new["Sale day"]
    assert pd.to_datetime(texts, format=f"%Y {month} %d").nunique() > 5 * M


def test_a_fixed_term_is_given_in_days():
    start = days(np.random.default_rng(0))
    rules = new_rows(pd.DataFrame({"start": start, "end": start + pd.Timedelta("30D")}))[1].rules_
    assert rules[0] in ("end = start + days(30)", "start = end - days(30)")


@pytest.mark.parametrize("seed", [0, 11, 37, 53])
def test_an_exact_duration_is_found_however_short_beside_the_dates(seed):
    X, kept = planted([duration, step], seed)
    assert kept(new_rows(X)[0]).all()
