"""Time series. All data here is simulated, unless a test takes the `shared` fixture."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter1d
from scipy.signal import welch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import upwell
from upwell import SWIM, Oversampler, RareClassifier, ResampledClassifier, TimeSeries
from upwell.domains.registry import find_domain
from upwell.domains.series.features import describe, feature_names
from upwell.models.folds import split_rows
from upwell.models.rows import LabelledRows

Y = np.repeat([0, 1], [60, 6])


def waves(y=Y, channels=2, steps=60, seed=0):
    """Noisy sines of any phase, with 2 cycles in the majority and 3 in the minority."""
    rng, time = np.random.default_rng(seed), np.linspace(0, 2 * np.pi, steps)
    phases = rng.uniform(0, 2 * np.pi, (len(y), 1, 1)) + np.arange(channels)[:, None]
    X = np.sin((2 + y[:, None, None]) * time + phases)
    return X + 0.02 * rng.normal(size=X.shape)


def vibration(y=Y, steps=1024, seed=0):
    """A shaft's tone in noise. A fault adds a higher one."""
    rng, time = np.random.default_rng(seed), 2 * np.pi * np.arange(steps)
    shaft, fault = (np.sin(f * time + rng.uniform(0, 7, (len(y), 1, 1))) for f in (0.05, 0.21))
    return shaft + 0.5 * y[:, None, None] * fault + 0.3 * rng.normal(size=shaft.shape)


def new_series(X, y=Y, **settings):
    sampler = Oversampler(random_state=0, **settings)
    return sampler.fit_resample(X, y)[0][len(y) :], sampler.seed_indices_[len(y) :]


def roughness(X):
    return np.abs(np.diff(X, 2)).mean()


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


def test_features_never_change():
    """Saved models rely on them."""
    time = np.arange(80.0)
    features = describe(np.array([[np.sin(time / 3) + time / 50, np.cos(time**1.3 / 9)]]), 80)[0]
    assert len(features) == len(feature_names(2, 80))
    assert np.allclose(
        [len(features), features.sum(), features @ np.arange(len(features))],
        [552, 1654.02, 509804],
        rtol=1e-4,
    )


def test_the_classifier_finds_a_faulty_channel_at_like_lengths_and_is_saved(tmp_path):
    def machines(seed, steps):
        return np.hstack([vibration(0 * Y, steps, seed), vibration(Y, steps, seed + 1)])

    model = RareClassifier(random_state=0).fit(machines(0, 200), Y)
    new = [x[:, : 185 + i // 2] for i, x in enumerate(machines(2, 300))]
    assert roc_auc_score(Y, model.decision_function(new)) > 0.98
    reasons = model.explain(new[60:], Y[60:])
    assert all(next(iter(each)).startswith("channel 1: ") for each in reasons)
    model.save(tmp_path / "model.upwell")
    loaded = upwell.load_model(tmp_path / "model.upwell")
    assert np.array_equal(loaded.predict_proba(new), model.predict_proba(new))
    with pytest.raises(ValueError, match="2 channel"):
        loaded.predict(vibration())
    for steps in (150, 300):
        with pytest.raises(ValueError, match=f"has {steps} steps.*had 200. Cut"):
            loaded.predict(machines(2, steps))


def test_an_estimator_gets_features_unless_it_reads_series_itself():
    X, new = vibration(steps=128), vibration(steps=128, seed=1)
    plain = ResampledClassifier(LogisticRegression(), n_draws=1, cv=2, random_state=0).fit(X, Y)
    assert roc_auc_score(Y, plain.decision_function(new)) > 0.98
    own = make_pipeline(FunctionTransformer(lambda X: X.std(axis=2)), LogisticRegression())
    assert (
        ResampledClassifier(own, n_draws=1, cv=2).fit(X, Y).estimators_[0][-1].n_features_in_ == 1
    )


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


def test_compare_diagnose_and_the_plot_take_series():
    X = [x[:, : 50 + i % 9] for i, x in enumerate(waves())]
    result = upwell.compare(X, Y, samplers=Oversampler(), classifiers=LogisticRegression())
    assert (result.best_estimator_.predict(waves(seed=1)) == Y).mean() > 0.95
    assert upwell.diagnose(X, Y).domain == "series"
    ax = upwell.plot_samples(X, Y, ax=Figure().subplots())
    assert [label.get_text() for label in ax.get_yticklabels()] == ["channel 0", "channel 1"]


@pytest.mark.parametrize("name", ["in.npz", "in.csv"])
def test_files_are_resampled_trained_on_and_predicted(tmp_path, name):
    path, X = tmp_path / name, waves().swapaxes(1, 2).round(3)
    options = {"channels": 2, "time_axis": 1} if name == "in.csv" else {}
    frame = pd.DataFrame(X.reshape(66, -1)).add_prefix("t").assign(y=Y, id=range(66), site="a")
    frame.to_csv(path, index=False) if options else np.savez(path, X=X, y=Y)
    output, report = tmp_path / f"out{path.suffix}", tmp_path / "page.html"
    upwell.resample_file(path, output, "y", report=report, **options)
    rows = pd.read_csv(output).filter(regex=r"t\d").to_numpy() if options else np.load(output)["X"]
    assert roughness(rows[66:].reshape(-1, 60, 2).T.swapaxes(1, 2)) < 1.3 * roughness(waves()[60:])
    assert report.read_text().count("<img") > 2
    upwell.train_file(path, tmp_path / "model.upwell", "y", **options)
    upwell.predict_file(tmp_path / "model.upwell", path, tmp_path / "scores.csv")
    assert (pd.read_csv(tmp_path / "scores.csv")["prediction"] == Y).all()


def test_batches_of_unequal_series_are_lists():
    X = [x[:, : 50 + i % 9] for i, x in enumerate(waves())]
    rows, labels = next(iter(upwell.iter_batches(X, Y, 16, random_state=0)))
    assert len(rows) == len(labels) == 16 and all(np.isfinite(row).all() for row in rows)


def test_an_archive_with_its_axes_swapped_is_refused(tmp_path):
    np.savez(path := tmp_path / "in.npz", X=waves(), y=Y)
    upwell.train_file(path, model := tmp_path / "model.upwell", "y")
    np.savez(path, X=waves().swapaxes(1, 2))
    with pytest.raises(ValueError, match=r"shape \(60, 2\).*trained on \(2, 60\)"):
        upwell.predict_file(model, path, tmp_path / "scores.csv")


def test_zeros_at_both_ends_are_readings(tmp_path):
    def power(seed):
        """A machine that is off but for 20 steps, which come late in the minority."""
        rng = np.random.default_rng(seed)
        since = np.arange(60) - (10 + 20 * Y + rng.integers(-2, 3, 66))[:, None]
        return (((since >= 0) & (since < 20)) * rng.normal(100, 1, since.shape))[:, None]

    RareClassifier(random_state=0).fit(power(0), Y).save(tmp_path / "model.upwell")
    model = upwell.load_model(tmp_path / "model.upwell")
    assert (model.predict(power(1)) == Y).all()
    padded = np.pad(waves(), [(0, 0), (0, 0), (0, 9)])
    assert find_domain(padded).padding == "end"
    assert find_domain(padded, model.domain).padding == "nowhere"


def test_a_saturated_sensor_is_a_fault_and_no_gap():
    X = np.random.default_rng(0).normal(size=(66, 1, 60))
    X[Y == 1, :, 20:24] = 1023
    assert (RareClassifier(domain="series", random_state=0).fit(X, Y).predict(X) == Y).all()


def test_stray_columns_and_sentinels_are_no_readings(tmp_path):
    rng, frame = np.random.default_rng(0), pd.DataFrame(waves()[:, 0]).add_prefix("t")
    gaps, rpm = rng.random(frame.shape) < 0.01, rng.integers(900, 1800, 66)
    dirty = frame.mask(gaps, -9999).assign(rpm=rpm, on=rpm > 1200, stamp=1.7e9 + rng.random(66))
    RareClassifier(domain="series", random_state=0).fit(dirty, Y).save(tmp_path / "model.upwell")
    model = upwell.load_model(tmp_path / "model.upwell")
    features = model.domain.features(dirty[:1], {})
    assert gaps[0].any() and np.array_equal(
        features, describe(frame.mask(gaps).values[:1, None], 60)
    )
    assert (model.predict(dirty) == Y).all()
    with pytest.raises(ValueError, match="needs column names"):
        model.predict(dirty.to_numpy(float))
    new, parents = new_series(dirty, domain="series")
    assert np.array_equal(new["rpm"], rpm[parents])
    assert np.array_equal(new[frame.columns].abs() > 2, gaps[parents])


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


def test_a_short_series_that_the_first_sample_lacks_does_not_stop_a_fit(monkeypatch):
    monkeypatch.setattr("upwell.models.rare.sampling.MOST_ROWS", 30)
    for short in (0, 1, 2):
        X = [x[:, : 20 if i == short else 60] for i, x in enumerate(waves())]
        model = RareClassifier(random_state=0).fit(X, Y)
        assert roc_auc_score(Y, model.decision_function(waves(seed=1))) > 0.95


def test_a_series_without_readings_is_not_judged():
    model, new = ResampledClassifier(LogisticRegression(), n_draws=1).fit(waves(), Y), waves(seed=1)
    new[3] = np.nan
    with pytest.raises(ValueError, match="no reading at all"):
        model.predict(new)
