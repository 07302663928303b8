"""Windows of one simulated recording are found, and kept on one side of a split."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter1d
from sklearn.metrics import roc_auc_score

from upwell import RareClassifier, TimeSeries
from upwell.models.folds import split_rows
from upwell.models.rows import LabelledRows

from .simulated_series import Y, vibration, waves


@settings(max_examples=12, deadline=None)
@given(stride=st.integers(3, 25), form=st.sampled_from(["raw", "scaled", "whole"]))
def test_overlapping_windows_never_fall_on_both_sides_of_a_split(stride, form):
    rng = np.random.default_rng(stride)
    recording = rng.normal(size=(2, 6000)).cumsum(axis=1)
    starts = rng.permutation(np.arange(0, 160 * stride, stride))
    X = np.stack([recording[:, start : start + 50] for start in starts])
    scaled = (X - X.mean(2, keepdims=True)) / X.std(2, keepdims=True)
    X = {"raw": X, "scaled": scaled.astype("f4"), "whole": X.round()}[form]
    rows = LabelledRows.read(X, starts // stride % 80 > 64)
    splits = split_rows(rows, 2, seed=0, repeats=3)
    assert splits and "overlap" in rows.group_note
    for train, test in splits:
        assert np.abs(starts[train, None] - starts[test]).min() >= 50


def standardised(X, decimals):
    return ((X - X.mean(2, keepdims=True)) / X.std(2, keepdims=True)).round(decimals)


@pytest.mark.parametrize(("hold", "decimals"), [(5, None), (1, 3), (1, 2), (4, 3)])
def test_overlaps_are_found_in_held_and_rounded_readings(hold, decimals):
    recording = np.random.default_rng(0).normal(size=1200).cumsum().repeat(hold)
    starts = 16 * np.arange(66)
    X = np.stack([recording[None, start : start + 64] for start in starts])
    X = standardised(X, decimals) if decimals else X
    assert np.ptp(LabelledRows.read(X, Y).timeline[:, 0] - starts) == 0


@pytest.mark.parametrize("level", [np.min, np.median, np.mean])
@pytest.mark.parametrize("scale", [np.ptp, np.std])
def test_overlaps_are_found_however_windows_were_scaled_before_rounding(level, scale):
    rng = np.random.default_rng(0)
    recording = gaussian_filter1d(rng.normal(size=5000), 5)
    starts = 64 * rng.permutation(66)
    X = np.stack([recording[None, start : start + 128] for start in starts])
    X = (X - level(X, axis=2, keepdims=True)) / scale(X, axis=2, keepdims=True)
    found = LabelledRows.read(X.round(2), Y).timeline[:, 0]
    assert np.array_equal(found - found.min(), starts)


FORMS = {
    "raw": lambda x: x,
    "float32": lambda x: (1000 + x).astype("f4"),
    "two decimals": lambda x: x.round(2),
    "counts": lambda x: np.rint(20 * x),
    "standardised": lambda x: standardised(x[None], 2)[0],
    "0 to 1": lambda x: ((x - x.min(1, keepdims=True)) / np.ptp(x, 1, keepdims=True)).round(2),
    "scaled counts": lambda x: np.rint(20 * x) / (1 + abs(x).max()),
}


def found_timeline(X):
    return LabelledRows.read(X, np.arange(len(X)) % 2, domain=TimeSeries(time_axis=2)).timeline


def overlapping(starts, ends):
    return (starts[:, None] < ends) & (starts < ends[:, None])


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    shared=st.integers(8, 63),
    form=st.sampled_from(list(FORMS)),
    channels=st.integers(1, 5),
    shuffled=st.booleans(),
    rough=st.booleans(),
)
def test_windows_overlap_just_where_they_did_in_their_recordings(
    shared, form, channels, shuffled, rough
):
    rng, stride = np.random.default_rng(shared), 64 - shared
    noise = rng.normal(size=(channels, 20_000))
    recording = noise if rough else noise.cumsum(axis=1) / 3
    starts = np.add.outer([0, 10_000], stride * np.arange(50)).ravel()
    starts = rng.permutation(starts) if shuffled else starts
    found = found_timeline(np.stack([FORMS[form](recording[:, at : at + 64]) for at in starts]))
    assert np.array_equal(overlapping(*found.T), overlapping(starts, starts + 64))


@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 99),
    form=st.sampled_from(list(FORMS)),
    padding=st.sampled_from([(0, 1), (1, 0)]),
    filler=st.sampled_from([0, np.nan]),
)
def test_padded_windows_of_any_start_and_length_are_placed(seed, form, padding, filler):
    rng = np.random.default_rng(seed)
    recording = 9 + rng.normal(size=(2, 3000))
    starts, lengths = rng.permutation(rng.integers(1, 40, 60).cumsum()), rng.integers(60, 99, 60)
    cut = [FORMS[form](recording[:, at : at + n]) for at, n in zip(starts, lengths, strict=True)]
    widths = np.multiply.outer(99 - lengths, padding)
    X = [np.pad(x, [(0, 0), w], constant_values=filler) for x, w in zip(cut, widths, strict=True)]
    assert np.ptp(found_timeline(np.stack(X))[:, 0] - starts) == 0


@pytest.mark.parametrize("shared", [1, 2, 3])
def test_a_stride_shows_overlaps_of_very_few_counts(shared):
    recording, starts = (
        np.random.default_rng(0).integers(0, 50, 4000),
        (40 - shared) * np.arange(90),
    )
    found = found_timeline(np.stack([recording[None, at : at + 40] for at in starts]))
    assert np.array_equal(found[:, 0] - found[0, 0], starts)


def test_gaps_and_idle_spells_hide_no_overlap():
    rng, starts = np.random.default_rng(0), 30 * np.random.default_rng(1).permutation(80)
    recording = np.where(np.arange(2600) % 200 < 40, 5, rng.normal(size=2600))
    recording[rng.random(2600) < 0.03] = np.nan
    X = np.stack([[np.ones(100), recording[at : at + 100]] for at in starts])
    assert np.ptp(found_timeline(X)[:, 0] - starts) == 0


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "signal",
    [
        lambda t: np.sin(t / 5),
        lambda t: np.sin(t / 7) + np.sin(2 * t / 7 + 1) / 2,
        lambda t: 1.0 * (t % 20.3 < 9),
        lambda t: t % 23.7,
        lambda t: np.random.default_rng(0).normal(size=37)[t.astype(int) % 37],
    ],
    ids=["sine", "harmonics", "square", "sawtooth", "pattern"],
)
def test_periodic_signals_do_not_overlap(signal, form):
    times = np.arange(128) + np.random.default_rng(0).uniform(0, 1000, (200, 1, 1))
    assert found_timeline(np.stack([FORMS[form](x) for x in signal(times)])) is None


def test_flat_signals_do_not_overlap():
    levels = np.random.default_rng(0).integers(1, 4, (200, 2, 1))
    for X in (np.zeros((200, 1, 50)), levels.repeat(50, axis=2), levels * np.arange(50)):
        assert found_timeline(X) is None


def test_spells_of_work_between_idle_ones_do_not_overlap():
    rng = np.random.default_rng(0)
    since = np.arange(60) - rng.integers(8, 13, (300, 1, 1))
    assert found_timeline(((since >= 0) & (since < 20)) * rng.normal(100, 1, since.shape)) is None


def test_separate_series_do_not_overlap():
    walks = np.random.default_rng(0).normal(size=(66, 1, 99)).cumsum(axis=2)
    for X in (waves(), walks, walks.cumsum(axis=2), walks.repeat(5, axis=2)):
        for decimals in (1, 2, 3):
            assert LabelledRows.read(standardised(X, decimals), Y).timeline is None
    for X in (waves(), vibration(), np.rint(2 * vibration()), waves() > 0):
        assert LabelledRows.read(X, Y).timeline is None


def test_overlap_does_not_flatter_the_held_out_scores():
    noise, starts = np.random.default_rng(0).normal(size=4000).cumsum(), np.arange(0, 1200, 4)
    X, y = np.stack([noise[None, start : start + 80] for start in starts]), starts % 400 > 370
    X = X - X.mean(axis=2, keepdims=True)
    honest, leaky = (RareClassifier(random_state=0).fit(X, y, groups=g) for g in (None, False))
    scores = [roc_auc_score(m.held_out_.codes, m.held_out_.logits[:, 1]) for m in (honest, leaky)]
    assert scores[0] < 0.8 and scores[1] > 0.9


@pytest.mark.parametrize("stride", [10, 50, 92])
def test_long_idle_spells_join_no_windows_that_lie_apart(stride):
    rng, steps = np.random.default_rng(0), np.arange(20_000)
    recording = rng.normal(size=len(steps)) * (steps % 400 < 220)
    starts = stride * rng.permutation(200)
    found = found_timeline(np.stack([recording[None, at : at + 100] for at in starts]))
    worked = np.cumsum(recording != 0)[[starts, starts + 100]]
    shared = np.minimum.outer(worked[1], worked[1]) - np.maximum.outer(worked[0], worked[0])
    assert overlapping(*found.T)[shared >= 8].all()
    assert not overlapping(*found.T)[~overlapping(starts, starts + 100)].any()


def test_faint_noise_on_a_hum_shows_overlaps():
    rng = np.random.default_rng(0)
    recording = np.sin(np.arange(5000) / 3) + rng.normal(0, 0.003, 5000)
    starts = rng.permutation(rng.integers(1, 60, 80).cumsum())
    found = found_timeline(np.stack([recording[None, at : at + 100] for at in starts]))
    assert np.ptp(found[:, 0] - starts) == 0


@pytest.mark.parametrize("fill", [1e20, 9.97e36, -9.9e37])
def test_an_instruments_fill_value_is_a_gap(fill):
    X = np.random.default_rng(0).normal(size=(60, 2, 40)).cumsum(axis=2)
    filled, gapped, y = X.copy(), X.copy(), np.arange(60) < 5
    filled[::20, 0, 7], gapped[::20, 0, 7] = fill, np.nan
    model = RareClassifier(time_axis=2, random_state=0)
    scores = [model.fit(each, y).decision_function(each) for each in (filled, gapped)]
    np.testing.assert_allclose(*scores, atol=0.5)
