"""Windows of one simulated recording are found, and kept on one side of a split."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter1d
from sklearn.metrics import roc_auc_score

from upwell import RareClassifier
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
    assert np.array_equal(LabelledRows.read(X, Y).timeline[:, 0], starts)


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
