"""A new file's columns mean what training's did, or the user is told."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import upwell

ROWS = 300
RARE = np.arange(ROWS) % 15 == 0


def signal(seed=0):
    """Simulated, from about 5 to 20."""
    return (np.random.default_rng(seed).normal(10, 1, ROWS) + 5 * RARE).round(2)


def table(**columns):
    return pd.DataFrame({**columns, "noise": np.sin(np.arange(ROWS) ** 2).round(3)})


@pytest.fixture
def alarms(tmp_path):
    def alarms(known, new, suffix="csv"):
        path, model, out = (tmp_path / name for name in (f"known.{suffix}", "m.upwell", "out.csv"))
        getattr(known.assign(y=RARE), f"to_{suffix}")(path, index=False)
        new.to_csv(tmp_path / "new.csv", index=False)
        upwell.train_file(path, model, "y")
        upwell.predict_file(model, tmp_path / "new.csv", out)
        return pd.read_csv(out)["prediction"].to_numpy()

    return alarms


def test_fractions_and_percentages_are_not_mixed_up(alarms):
    shown, held = table(rate=[f"{x}%" for x in signal()]), table(rate=signal() / 100)
    for known, new in ((shown, held), (held, shown)):
        with pytest.raises(ValueError, match=r"'rate' has percentages .* may be fractions"):
            alarms(known, new)
    assert np.mean(alarms(shown, table(rate=signal())) == RARE) > 0.95


def test_a_header_of_years_is_no_row(alarms):
    known = pd.DataFrame({"2023": signal(), "2024": np.sin(np.arange(ROWS) ** 2).round(3)})
    assert np.mean(alarms(known, known[["2024", "2023"]]) == RARE) > 0.95


def test_a_flagged_result_counts_as_its_number(alarms):
    known, new = (table(x=[f"{x}{' H' * (x > 12)}" for x in signal(s).tolist()]) for s in (0, 1))
    assert np.mean(alarms(known, new) == RARE) > 0.95
    model = upwell.RareClassifier(random_state=0).fit(known, RARE)
    assert np.allclose(model.predict_proba(new), model.predict_proba(table(x=signal(1))))


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_durations_are_read_alike_from_text(suffix, alarms):
    known = table(took=pd.to_timedelta((signal() * 7200).round(), "s"))
    assert np.mean(alarms(known, known, suffix) == RARE) > 0.95


def test_short_durations_are_no_times_of_day(alarms):
    known = table(took=[f"{int(2 * x)}:{int(100 * x) % 60:02}" for x in signal()])
    assert not alarms(known, known[signal() < 11]).any()


def test_a_uuid_names_a_suspect_row(tmp_path):
    ids = pa.array([np.random.default_rng(n).bytes(16) for n in range(ROWS)], pa.uuid())
    known = pa.table(table(x=signal(), y=RARE & (np.arange(ROWS) > 0))).append_column("id", ids)
    pq.write_table(known, path := tmp_path / "known.parquet")
    report = upwell.train_file(path, tmp_path / "m.upwell", "y")
    first = ids[0].as_py()  # Older releases of Arrow give pandas a UUID's bytes.
    assert report.suspects[0].row == 1 and report.suspects[0].id in (str(first), str(first.bytes))


NIGHTS = pd.Timestamp("2024-01-01") + pd.to_timedelta(24 * np.arange(ROWS) + 13 - 10 * RARE, "h")


@pytest.mark.parametrize(
    ("known", "new", "words"),
    [
        (signal(), 100 * signal(), "Check its unit"),
        (NIGHTS, NIGHTS.normalize(), "no times of day"),
        ([f"{'leak' if rare else 'fine'} at {n}" for n, rare in enumerate(RARE)], "", "is empty"),
    ],
)
def test_a_column_that_lost_its_meaning_is_named(known, new, words):
    model = upwell.RareClassifier(random_state=0).fit(table(x=known), RARE)
    with pytest.warns(UserWarning, match=f"'x'.*{words}"):
        model.predict(table(x=new))


def test_an_empty_column_is_named_although_training_had_gaps(alarms):
    known = table(lactate=np.where(np.arange(ROWS) % 50 == 1, np.nan, signal()))
    with pytest.warns(UserWarning, match="'lactate' is empty"):
        alarms(known, known.assign(lactate=None))


def test_far_more_alarms_than_in_training_are_remarked(alarms):
    with pytest.warns(UserWarning, match="of the rows raise an alarm, against"):
        alarms(table(lactate=signal()), table(lactate=1.8 * signal()))


def test_an_offset_leaves_the_written_hour(alarms):
    minutes = np.where(RARE, 60, 400) + np.random.default_rng(0).integers(0, 200, ROWS)
    times = pd.Timestamp("2024") + pd.to_timedelta(np.arange(ROWS) // 3 * 1440 + minutes, "min")
    known = table(time=times.astype(str))
    assert np.mean(alarms(known, known.assign(time=known.time + "+05:00")) == RARE) > 0.95


def test_short_years_fall_in_the_century_of_training(alarms):
    days = np.where(RARE, 0, 9000) + np.random.default_rng(0).integers(0, 4000, ROWS)
    born = pd.Timestamp("1925") + pd.to_timedelta(days, "D")
    found = alarms(table(dob=born), table(dob=born.strftime("%d-%b-%y")))
    assert np.mean(found == RARE) > 0.95


def test_a_placeholder_date_does_not_move_the_century(alarms):
    days = np.where(RARE, 19_500, 0) + np.random.default_rng(0).integers(0, 1500, ROWS)
    born = pd.Timestamp("1950") + pd.to_timedelta(days + 9000 * (np.arange(ROWS) % 15 > 7), "D")
    known = table(dob=born.where(np.arange(ROWS) != 1, pd.Timestamp("1900")))
    assert np.mean(alarms(known, table(dob=born.strftime("%d-%b-%y"))) == RARE) > 0.95
