"""Columns and labels mean the same in Python as in a file of any format."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from upwell import Oversampler, load_dataset, resample_file

RNG = np.random.default_rng(0)
Y = np.arange(120) % 12 == 5
DAYS = pd.Series(RNG.permutation(pd.date_range("1990-03-01", periods=120, freq="17D")))
CHARGES = [f"{v:.2f}" for v in RNG.normal(50, 9, 120)]


def resampled(X, y=Y, **parameters):
    sampler = Oversampler(random_state=0, **parameters)
    return sampler.fit_resample(X, y)[0], sampler


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_python_and_files_give_the_same_new_rows(suffix, tmp_path):
    X = pd.DataFrame(
        {
            "charges": [
                " " if i == 7 else "<5" if i % 9 == 5 else c for i, c in enumerate(CHARGES)
            ],
            "day": DAYS.dt.strftime("%Y%m%d").astype(int),
            "sold": DAYS.dt.strftime("%d %b %Y"),
            "zipcode": RNG.choice(np.arange(98001, 98200, 7), 120),
            "town": RNG.choice(["Rome", "Oslo", "?"], 120),
        }
    )
    path = tmp_path / f"in.{suffix}"
    getattr(X.assign(y=Y), f"to_{suffix.replace('xlsx', 'excel')}")(path, index=False)
    expected, sampler = resampled(X)
    assert list(sampler.columns_.values()) == [
        "continuous",
        "datetime",
        "datetime",
        "category",
        "category",
    ]
    resample_file(path, tmp_path / "out.csv", "y", Oversampler(random_state=0))
    out = pd.read_csv(tmp_path / "out.csv", dtype=str, keep_default_na=False)
    assert out.drop(columns="y").to_numpy().tolist() == expected.astype(str).to_numpy().tolist()
    assert resampled(load_dataset(path, "y").X)[1].columns_ == sampler.columns_


@pytest.mark.parametrize("pattern", ["%Y%m", "%Y%m%d", "%Y%m%d%H%M", "%Y%m%d%H%M%S"])
@pytest.mark.parametrize("dtype", [int, float])
def test_dates_held_as_numbers_stay_dates(pattern, dtype):
    moments = DAYS + pd.to_timedelta(RNG.integers(0, 86400, 120), "s")
    X = np.column_stack([moments.dt.strftime(pattern).astype(int), RNG.integers(0, 99, 120)])
    X[5, 0] = 0
    out, sampler = resampled(X.astype(dtype))
    new, parents = out[120:, 0].astype(int), sampler.seed_indices_[120:]
    assert ((new == 0) == (parents == 5)).all()
    dates = pd.to_datetime(new[new > 0].astype(str), format=pattern)
    assert dates.nunique() > 30 and dates.max() <= moments.max()
    assert np.array_equal(dates.strftime(pattern).astype(int), new[new > 0])


def test_such_dates_take_bounds():
    X = pd.DataFrame({"day": DAYS.dt.strftime("%Y%m%d").astype(int), "b": RNG.normal(size=120)})
    assert (
        resampled(X, bounds={"day": (19920101, 19921231)})[0]
        .day[120:]
        .between(19920101, 19921231)
        .all()
    )


def test_numbers_beside_a_mark_in_an_object_column():
    cells = ["T" if i % 24 == 5 else float(cell) for i, cell in enumerate(CHARGES)]
    out, sampler = resampled(pd.DataFrame({"rain": cells}))
    assert [c == "T" for c in out.rain] == [cells[row] == "T" for row in sampler.seed_indices_]
    assert {type(cell) for cell in out.rain} == {str, float} and out.rain[120:].nunique() > 20


def test_decimals_gain_no_digits_and_stay_in_their_type():
    cents = [Decimal(cell) for cell in CHARGES]
    limit = [Decimal("9999999999999999.99") if i % 5 == 0 else Decimal(i) for i in range(120)]
    X = pa.table(
        {
            "amount": pa.array(cents, pa.decimal128(38, 18)),
            "same": [Decimal("12345678901234567.89")] * 120,
            "limit": pa.array(limit, pa.decimal128(18, 2)),
        }
    )
    new = resampled(X)[0].slice(120).to_pydict()
    assert all(v == round(v, 2) for v in new["amount"]) and len(set(new["amount"])) > 50
    assert set(new["same"]) == {Decimal("12345678901234567.89")}
    assert {v for v in new["limit"] if v > 120} == {Decimal("9999999999999999.99")}


def test_masked_arrays():
    X = np.ma.masked_array(2**55 + RNG.integers(0, 10**6, (120, 2)), RNG.random((120, 2)) < 0.2)
    for given in (X, X / 7):
        out, sampler = resampled(given)
        assert out.dtype == given.dtype and out[:120].tolist() == given.tolist()
        assert np.array_equal(out.mask, X.mask[sampler.seed_indices_])
    with pytest.raises(ValueError, match=r"row 5 .* is missing"):
        resampled(X, np.ma.masked_equal(Y * -9 + np.arange(120) % 2 * ~Y, -9))


def test_uncommon_types():
    b = RNG.normal(size=120)
    for X in (
        pa.table(pl.DataFrame({"c": ["a", "b"] * 60, "d": [["a"]] * 120, "b": b})),
        pl.DataFrame({"c": pl.Series(RNG.integers(0, 99, 120), dtype=pl.Int128), "b": b}),
    ):
        out = resampled(X)[0]
        assert out.schema == X.schema and len(out) == 220
    for column in (np.r_[np.inf, b[1:]].astype("f2"), np.r_[1e308, -1e308, b[2:] * 4e307]):
        with pytest.raises(ValueError, match="Column 'c'"):
            resampled(pd.DataFrame({"c": column, "b": b}))


@pytest.mark.parametrize("way", ["python", "csv", "parquet", "xlsx"])
def test_a_typo_in_a_label_is_never_multiplied(way, tmp_path):
    def labels_after(*typos):
        frame = pd.DataFrame({"b": RNG.normal(size=60), "y": ["No"] * 52 + ["Yes"] * 6 + [*typos]})
        if way == "python":
            return Oversampler().fit_resample(frame[["b"]], frame.y)[1].tolist()
        path = tmp_path / f"in.{way}"
        getattr(frame, f"to_{way.replace('xlsx', 'excel')}")(path, index=False)
        resample_file(path, tmp_path / "out.csv", "y")
        return pd.read_csv(tmp_path / "out.csv").y.tolist()

    assert labels_after("Yes ", " Yes")[58:] == ["Yes ", " Yes"] + ["Yes"] * 44
    with pytest.raises(ValueError, match="both 'Yes' and 'YES'"):
        labels_after("Yes", "YES")
