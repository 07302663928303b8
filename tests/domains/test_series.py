"""New time series, in every layout. All data here is simulated."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import welch
from sklearn.metrics import roc_auc_score

import upwell
from upwell import SWIM, Oversampler, RareClassifier, TimeSeries
from upwell.domains.registry import find_domain

from .simulated_series import Y, new_series, roughness, vibration, waves


@pytest.mark.parametrize("X", [waves(), vibration(), np.random.default_rng(0).random((66, 3, 99))])
def test_new_series_are_as_rough_as_real_ones_but_no_copies(X):
    new, parents = new_series(X)
    assert 0.85 < roughness(new) / roughness(X[Y == 1]) < 1.2
    assert np.abs(new - X[parents]).mean() > 0.03 * X.std()


def test_vibration_keeps_its_tones_and_their_power():
    X = vibration()
    (frequencies, real), (_, new) = (
        welch(each, nperseg=128) for each in (X[60:], new_series(X)[0])
    )
    assert np.abs(10 * np.log10(new.mean(axis=0) / real.mean(axis=0))).mean() < 1
    high = frequencies > 0.1
    assert np.allclose(frequencies[high][new[:, 0, high].argmax(axis=1)], 0.21, atol=0.01)


def test_a_spike_is_aligned_before_it_is_mixed():
    places = np.random.default_rng(0).uniform(35, 65, (66, 1, 1))
    new, _ = new_series(np.exp(-(((np.arange(100) - places) / 3) ** 2)))
    assert new.max(axis=2).min() > 0.9
    assert (np.abs(np.diff(new > 0.2)).sum(axis=2) == 2).all()


def test_channels_move_together_and_keep_their_ranges_and_kinds():
    wave = waves(channels=1)
    X = np.hstack([wave, 1e6 + wave, np.rint(50 * wave), wave > 0, np.full_like(wave, 7)])
    new, _ = new_series(X)
    assert np.allclose(new[:, 1] - 1e6, new[:, 0], atol=0.02)
    assert (new[:, 2] % 1 == 0).all() and set(new[:, 3].flat) == {0, 1} and (new[:, 4] == 7).all()
    assert np.mean((new[:, 0] > 0) == new[:, 3]) > 0.95
    assert (new.min((0, 2)) >= X.min((0, 2))).all() and (new.max((0, 2)) <= X.max((0, 2))).all()


def test_steady_series_are_also_reversed():
    X = vibration(steps=200)
    X[60:] += 2 * np.random.default_rng(1).normal(size=(6, 1, 200))
    new, parents = new_series(X, spread=1e-6)
    assert Oversampler().fit(X, Y).models_[1].views == 2
    ahead, back = (np.sum(new * each, axis=2) for each in (X[parents], X[parents, :, ::-1]))
    assert 0.1 < np.mean(back > ahead) < 0.5


@pytest.mark.parametrize(
    "fault",
    [
        lambda since: 3 * (since > 0) * np.exp(-abs(since) / 15) * np.sin(1.3 * since),
        lambda since: 3 * np.exp(-(since % 50) / 8) * np.sin(1.3 * since),
        lambda since: since % 30 / 10,
        lambda since: since > 0,
    ],
    ids=["knock", "knocks", "sawtooth", "step"],
)
@pytest.mark.parametrize("rare", [1, 4])
def test_a_fault_with_a_direction_is_never_reversed(fault, rare):
    X, y = vibration(0 * Y, 256), np.arange(66) < rare
    X[y] += fault(np.arange(256) - np.random.default_rng(0).integers(60, 180, (rare, 1, 1)))
    assert Oversampler().fit(X, y).models_[True].views == 1


@pytest.mark.parametrize("seed", range(4))
def test_a_fault_that_always_comes_early_stays_early(seed):
    rng, y = np.random.default_rng(seed), np.arange(154) >= 150
    places = np.where(y, rng.uniform(18, 26, 154), rng.uniform(10, 90, 154))[:, None, None]
    X = np.exp(-(((np.arange(100) - places) / 4) ** 2)) + rng.normal(0, 0.01, (154, 1, 100))
    assert (new_series(X, y)[0].argmax(axis=2) < 50).all()


def test_outlines_start_anywhere_but_beats_keep_their_place():
    rng, angle = np.random.default_rng(0), np.linspace(0, 2 * np.pi, 120, endpoint=False)
    outlines = np.cos(angle - rng.uniform(0, 7, (66, 1, 1)))
    new, parents = new_series(outlines)
    moved = abs(new.argmax(axis=2) - outlines[parents].argmax(axis=2))
    assert np.mean((moved > 20) & (moved < 100)) > 0.2
    assert abs(np.diff(new)).max() < 2 * abs(np.diff(outlines)).max()
    beats = np.exp(-(((np.arange(120) - rng.uniform(40, 80, (66, 1, 1))) / 3) ** 2))
    assert (abs(new_series(beats)[0].argmax(axis=2) - 60) < 35).all()


def test_every_layout_gives_the_same_series():
    X = waves()
    new = new_series(X)[0]
    assert np.allclose(new_series(X.swapaxes(1, 2))[0].swapaxes(1, 2), new, atol=1e-4)
    flat = new_series(X.reshape(66, -1), domain=TimeSeries(channels=2))[0]
    assert np.allclose(flat, new.reshape(len(new), -1), atol=1e-4)


@pytest.mark.parametrize("sampler", [Oversampler, SWIM])
@pytest.mark.parametrize(("filler", "side"), [(0, 1), (np.nan, 1), (0, -1)])
def test_padding_stays_padding(sampler, filler, side):
    lengths = np.random.default_rng(0).integers(30, 61, (66, 1, 1))
    padding = np.broadcast_to(np.arange(60)[::side] >= lengths, (66, 2, 60))
    sampler = sampler(random_state=0)
    X, _ = sampler.fit_resample(np.where(padding, filler, 10 + waves()), Y)
    padding = padding[sampler.seed_indices_]
    assert np.array_equal(X[padding], np.full(padding.sum(), filler), equal_nan=True)
    assert X[~padding].min() > 8.9


@settings(max_examples=15, deadline=None)
@given(
    form=st.sampled_from([lambda x: x, np.transpose, lambda x: x[0], lambda x: x.tolist()]),
    dtype=st.sampled_from(["f4", "f8", "i2"]),
    shortest=st.integers(1, 30),
)
def test_lists_of_unequal_lengths_come_back_as_such(form, dtype, shortest):
    X = [form((99 * x[:, : shortest + i % 29]).astype(dtype)) for i, x in enumerate(waves())]
    sampler = Oversampler(random_state=0)
    rows, _ = sampler.fit_resample(X, Y)
    assert sampler.domain_ == "series" and len(rows) == 120 and type(rows) is list
    for row, parent in zip(rows, sampler.seed_indices_, strict=True):
        assert type(row) is type(X[0]) and np.shape(row) == np.shape(X[parent])
        assert np.asarray(row).dtype == np.asarray(X[0]).dtype and np.isfinite(row).all()


def test_tables_and_spectra_are_not_taken_for_series():
    rng = np.random.default_rng(0)
    counts = rng.poisson(200 * np.exp(-np.arange(256) / 40), (66, 3, 256))
    for X in (waves()[:, 0], counts, counts[:, 0], rng.random((66, 4, 5)), rng.random((66, 9, 9))):
        assert find_domain(X).name == "table"


@pytest.mark.parametrize("steps", [24, 288])
def test_counts_that_peak_at_the_same_hour_are_series(steps):
    rates = 1 + 30 * np.exp(-((np.linspace(0, 24, steps) - 13) ** 2) / 8)
    assert find_domain(np.random.default_rng(0).poisson(rates, (66, 2, steps))).name == "series"


@pytest.mark.parametrize(
    ("X", "settings", "message"),
    [
        (np.random.default_rng(0).random((66, 9, 9)), {"domain": "series"}, "unclear.*time_axis=1"),
        (waves(), {"time_axis": 0}, "time_axis must be 1 or 2"),
        (waves(), {"time_axis": 1, "domain": "image"}, "time_axis is for series"),
        (waves()[:, 0], {"domain": TimeSeries(channels=7)}, "not 7 channel"),
        ([x[: 1 + i % 2, : 30 + i % 9] for i, x in enumerate(waves())], {}, "same channels"),
    ],
)
def test_doubt_and_bad_layouts_are_errors(X, settings, message):
    with pytest.raises(ValueError, match=message):
        Oversampler(**settings).fit(X, Y)


@pytest.mark.parametrize("y", [np.arange(66) == 65, np.arange(66) > 0])
@pytest.mark.parametrize("X", [waves(), np.ones((66, 1, 20)), waves(steps=2)])
def test_tiny_classes_and_flat_series_work(X, y):
    assert np.isfinite(new_series(X, y, time_axis=2)[0]).all()


def test_batches_of_unequal_series_are_lists():
    X = [x[:, : 50 + i % 9] for i, x in enumerate(waves())]
    rows, labels = next(iter(upwell.iter_batches(X, Y, 16, random_state=0)))
    assert len(rows) == len(labels) == 16 and all(np.isfinite(row).all() for row in rows)


def test_a_pandas_series_of_arrays_is_taken_like_a_list():
    listed = [x[0, : 50 + i % 9] for i, x in enumerate(waves())]
    X = pd.Series(listed, range(100, 166), name="signal")
    out, _ = Oversampler(random_state=0).fit_resample(X, Y)
    assert out.name == "signal" and out.index.equals(pd.RangeIndex(100, 220))
    assert all(map(np.array_equal, out, listed + new_series(listed)[0]))
    assert (RareClassifier(random_state=0).fit(X, Y).predict(X) == Y).all()
    with pytest.raises(ValueError, match='give domain="series"'):
        new_series([x.tolist() for x in listed])


def test_an_array_of_arrays_and_a_list_of_frames_come_back_as_such():
    listed = [x.T[: 50 + i % 9] for i, x in enumerate(waves())]
    expected = new_series(listed)[0]
    cells = new_series(np.fromiter(listed, object))[0]
    assert cells.dtype == object and all(map(np.array_equal, cells, expected))
    frames = new_series([pd.DataFrame(x, columns=["a", "b"]) for x in listed])[0]
    assert all(np.array_equal(x[["a", "b"]], e) for x, e in zip(frames, expected, strict=True))
    with pytest.raises(ValueError, match="an array in each cell"):
        new_series(pd.Series(list(waves()[:, 0])))


@pytest.mark.parametrize("empty", [0, 65])
def test_a_series_without_readings_spoils_no_other(empty):
    X = waves()
    X[empty] = np.nan
    new, parents = new_series(X)
    assert np.array_equal(np.isnan(new).any(axis=(1, 2)), parents == empty)
    model = RareClassifier(random_state=0).fit(X, Y)
    assert roc_auc_score(Y, model.decision_function(waves(seed=1))) > 0.95


def test_numbers_held_as_objects_are_readings():
    X = pd.DataFrame(waves()[:, 0])
    new = new_series(X.astype(object), domain="series")[0]
    assert np.allclose(new.astype(float), new_series(X, domain="series")[0], atol=1e-4)
    model = RareClassifier(domain="series", random_state=0).fit(X.astype(object), Y)
    assert (model.predict(X.astype(object)) == Y).all()


def named(X, form="{channel}_{step}"):
    names = [
        form.format(channel="xyz"[c], number=c, step=t, count=c * X.shape[2] + t)
        for c, t in np.ndindex(X.shape[1:])
    ]
    return pd.DataFrame(X.reshape(len(X), -1), columns=names)


@pytest.mark.parametrize(
    ("form", "domain"),
    [
        ("{channel}_{step}", "series"),
        ("{channel}-{step}", TimeSeries(channels=3, time_axis=1)),
        ("ch{number}_t{step}", TimeSeries(channels=3)),
        ("t{step}_ch{number}", TimeSeries(channels=3)),
        ("t{count}", TimeSeries(channels=3)),
    ],
)
def test_flat_frames_follow_their_names(form, domain):
    frame, expected = named(X := waves(channels=3), form), new_series(X)[0]
    for names in (sorted(frame), frame.columns.to_numpy().reshape(3, -1).T.ravel()):
        new = new_series(frame[names].assign(site="a"), domain=domain)[0]
        assert np.allclose(new[frame.columns], expected.reshape(len(new), -1), atol=1e-4)


def test_names_that_contradict_the_channels_are_an_error():
    frame = named(waves(channels=3))
    for X, channels in ((frame, 2), (frame.iloc[:, :-3], 3), (frame.iloc[:, :-3], 1)):
        with pytest.raises(ValueError, match=f"'x_0' to .* do not show {channels} channel"):
            find_domain(X, TimeSeries(channels=channels))


def test_times_of_day_and_countdowns_are_one_channel_in_their_order():
    clock = [f"{t // 4:02}:{t % 4 * 15:02}" for t in range(60)]
    for names in (clock, [f"lag{60 - t}" for t in range(60)], [f"t{t - 9:+}" for t in range(60)]):
        found = find_domain(pd.DataFrame(waves()[:, 0], columns=names), "series")
        assert (found.channels, found.order) == (1, ())


def test_flat_arrays_show_whether_channels_take_turns_or_are_refused():
    domain, noise = TimeSeries(channels=3), np.random.default_rng(0).normal(size=(66, 3, 60))
    for X in (waves(channels=3), noise + np.array([[0], [9], [50]])):
        assert find_domain(X.reshape(66, -1), domain).time_axis == 2
        assert find_domain(X.swapaxes(1, 2).reshape(66, -1), domain).time_axis == 1
    tone = np.sin(2 * np.pi / 3 * np.arange(60) + 9 * noise[..., :1])  # It repeats as turns do.
    for X in (noise, tone):
        with pytest.raises(ValueError, match=r"unclear.*channels=3, time_axis=2"):
            find_domain(X.reshape(66, -1), domain)


@pytest.mark.parametrize("unequal", [0, 1])
def test_listed_frames_keep_their_dtypes_and_name_a_column_that_is_no_channel(unequal):
    dtypes = {"a": "float32", "on": "bool", "n": "int16", "gappy": "Int64"}
    frames = [
        pd.DataFrame({"a": a, "on": a > 0, "n": 99 * b, "gappy": np.rint(9 * b)}).astype(dtypes)
        for a, b in (x[:, : 50 + unequal * i % 9] for i, x in enumerate(waves()))
    ]
    frames[60].loc[3, "gappy"], frames[61] = pd.NA, frames[61].iloc[:, ::-1]
    for new in new_series(frames)[0]:
        assert new.dtypes.to_dict() == dtypes and ((new["a"] > 0) == new["on"]).mean() > 0.7
    assert (RareClassifier(random_state=0).fit(frames, Y).predict(frames) == Y).all()
    for stray in ("a", pd.Timestamp("2020"), pd.Timedelta("1s")):
        with pytest.raises(ValueError, match="'stray' is no channel"):
            new_series([each.assign(stray=stray) for each in frames])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_counters_keep_their_direction_and_their_rests(dtype):
    rng = np.random.default_rng(0)
    counts, energy = rng.poisson(0.5, (66, 60)).cumsum(1), rng.exponential(1, (66, 60)).cumsum(1)
    odometer = rng.integers(0, 10**5, (66, 1)) / 10 + counts / 10
    stage = np.array([0, 1, 5])[np.minimum(counts // 10, 2)]
    X = np.stack([waves()[:, 0], counts, energy, odometer, stage, -counts], axis=1).astype(dtype)
    X[60:63, :, 20:25] = X[63, :, 50:] = np.nan
    new, parents = new_series(X)
    rising = new[:, 1:] * np.array([1, 1, 1, 1, -1])[:, None]
    assert not (rising < np.fmax.accumulate(rising, axis=2)).any()
    assert (new[:, 1, 0] <= counts[:, 0].max()).all() and len(set(new[:, 2, 40])) > 50
    for measure in (
        lambda x: np.nanmean(np.diff(x[:, 1:4]), (0, 2)),
        lambda x: np.mean(np.diff(x[:, 1]) == 0),
    ):
        assert np.allclose(measure(new), measure(X[parents]), rtol=0.15)


def test_a_direction_needs_many_series_and_no_exception():
    X = np.random.default_rng(0).random((66, 3, 60)).cumsum(axis=2)
    X[3:, 1], X[65, 2, 30:] = 0, 0
    assert Oversampler().fit(X, Y).models_[1].counters[:, 0].tolist() == [1, 0, 0]
