import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from sklearn.base import clone

from upwell import SpectraOversampler

CHANNELS = np.arange(128)
BACKGROUND = 20 * np.exp(-CHANNELS / 40) + 2


def line(at, width=2.5):
    shape = np.exp(-(((CHANNELS - at) / width) ** 2) / 2)
    return shape / shape.sum()


def table(*sources, common=400, level=0.0):
    """Backgrounds, then one spectrum for each source."""
    rng = np.random.default_rng(0)
    expected = rng.lognormal(0, level, (common + len(sources), 1)) * BACKGROUND
    expected[common:] += sources
    return rng.poisson(expected), np.repeat([0, 1], [common, len(sources)])


def new(X, y, live_time=None, n=3000, **settings):
    return SpectraOversampler(random_state=0, **settings).fit(X, y, live_time).sample(n)


def test_counts_have_poisson_variance_around_the_true_mean():
    X, y = table(*[600 * line(60)] * 8)
    made = new(X, y, strength_spread=0, gain_spread=0)
    np.testing.assert_allclose(made.mean(axis=0), BACKGROUND + 600 * line(60), rtol=0.15, atol=1)
    dispersion = made.var(axis=0) / made.mean(axis=0)
    assert dispersion.mean() == pytest.approx(1, abs=0.03)
    assert 0.85 < dispersion.min() < dispersion.max() < 1.3


def test_the_seeds_own_noise_is_not_repeated():
    X, y = table(400 * line(60))
    quiet = np.abs(CHANNELS - 60) > 15
    inherited = (new(X, y).mean(axis=0) - BACKGROUND)[quiet]
    assert inherited.std() < 0.25 * (X[-1] - BACKGROUND)[quiet].std()


def test_isotopes_in_one_class_stay_apart():
    X, y = table(*[200 * line(40), 200 * line(90)] * 4, level=0.1)
    sampler = SpectraOversampler(random_state=0)
    made = sampler.fit_resample(X, y)[0][len(X) :] - BACKGROUND
    second = sampler.seed_indices_[len(X) :] % 2 == 1
    windows = np.column_stack([made[:, 33:48].sum(axis=1), made[:, 83:98].sum(axis=1)])
    np.testing.assert_allclose(windows[~second].mean(axis=0), [200, 0], atol=40)
    np.testing.assert_allclose(windows[second].mean(axis=0), [0, 200], atol=40)


def test_strength_gain_and_background_vary():
    X, y = table(20_000 * line(80), level=0.2)
    made = new(X, y, strength_spread=0.3, gain_spread=0.02)
    peak = made[:, 65:96] - BACKGROUND[65:96]
    assert np.log(peak.sum(axis=1)).std() == pytest.approx(0.3, rel=0.1)
    assert (peak @ CHANNELS[65:96] / peak.sum(axis=1)).std() == pytest.approx(1.6, rel=0.1)
    assert made[:, :30].sum(axis=1).std() == pytest.approx(X[:, :30].sum(axis=1).std(), rel=0.15)


def test_narrow_peaks_stay_narrow():
    X, y = table(20_000 * line(100, width=0.6))
    assert (new(X, y).mean(axis=0) - BACKGROUND)[99:102].sum() > 0.93 * 20_000


def test_a_class_of_faint_sources_stays_faint():
    X, y = table(*[40 * line(90)] * 8)
    assert (new(X, y) - BACKGROUND)[:, 83:98].sum(axis=1).mean() < 80


def test_a_source_among_the_backgrounds_does_not_set_the_strength():
    X, y = table(*[80 * line(90)] * 5, 600 * line(90), common=1000)
    clean = new(X, y)[:, 83:98].mean()
    X[0] = X[-1]
    assert new(X, y)[:, 83:98].mean() == pytest.approx(clean, rel=0.2)  # not twice as much


@pytest.mark.parametrize("rare_seconds", [(0.25, 0.5), (8, 20)])
def test_rates_are_right_whatever_the_live_times(rare_seconds):
    rng = np.random.default_rng(0)
    seconds = np.append(rng.uniform(1, 3, 300), rare_seconds * 4)
    y = np.repeat([0, 1], [300, 8])
    X = rng.poisson(seconds[:, None] * (BACKGROUND + y[:, None] * 1000 * line(60)))
    sampler = SpectraOversampler(random_state=0)
    rates = (
        sampler.fit_resample(X, y, live_time=seconds)[0] / sampler.follow_seeds(seconds)[:, None]
    )
    mean = rates[len(X) :].mean(axis=0)
    assert mean[:40].sum() == pytest.approx(BACKGROUND[:40].sum(), rel=0.06)
    assert (mean - BACKGROUND)[48:73].sum() == pytest.approx(1000, rel=0.12)


def test_a_shielded_source_keeps_its_low_background():
    X, y = table(*[3000 * line(30) - 0.9 * BACKGROUND] * 3)
    assert new(X, y)[:, 60:].mean() == pytest.approx(0.1 * BACKGROUND[60:].mean(), rel=0.35)


@pytest.mark.parametrize(
    ("quiet", "size", "settings"),
    [("a", 60, {}), ("Background", 10, {}), ("a", 10, {"background": "a"})],
)
def test_other_sources_are_no_background(quiet, size, settings):
    X, _ = table(*[3000 * line(30)] * 40, *[500 * line(90)] * 3, common=size)
    y = np.repeat([quiet, "b", "c"], [size, 40, 3])
    sampler = SpectraOversampler(random_state=0, **settings).fit(X, y)
    assert sampler.sample(500, "c")[:, 25:36].mean() == pytest.approx(BACKGROUND[30], rel=0.1)


def test_new_backgrounds_hold_no_source():
    X, y = table(*[30_000 * line(30)] * 40, common=4)
    sampler = SpectraOversampler(random_state=0).fit(X, np.where(y, "Am-241", "background"))
    assert sampler.sample(500)[:, 27:34].mean() == pytest.approx(BACKGROUND[30], rel=0.2)


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.float32, np.float64])
def test_real_rows_and_dtype_are_kept(dtype):
    X, y = table(1200 * line(60), common=50)
    X[:, :3] = 0
    out, labels = SpectraOversampler(random_state=0).fit_resample(X.astype(dtype), y)
    assert (out.dtype, np.bincount(labels).tolist()) == (dtype, [50, 50])
    np.testing.assert_array_equal(out[:51], X)
    assert (out[51:, 60] > 40).all()
    assert not out[:, :3].any()


def test_containers_clone_and_pickle():
    X, y = table(300 * line(60), 400 * line(60), common=30)
    sampler = SpectraOversampler(random_state=0)
    expected = sampler.fit_resample(X, y)[0]
    frame = pd.DataFrame(X).add_prefix("ch").assign(file=[f"run {i}.spe" for i in range(32)])
    out = clone(sampler).fit_resample(frame, y)[0]
    assert out.dtypes.equals(frame.dtypes)
    assert out["ch60"][32:].mean() == pytest.approx(expected[32:, 60].mean(), rel=0.3)
    assert clone(sampler).fit_resample(sparse.csr_array(X), y)[0].shape == expected.shape
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(sampler)).sample(28), expected[32:])


@settings(max_examples=40)
@given(
    arrays(np.int64, st.tuples(st.integers(3, 9), st.integers(1, 20)), elements=st.integers(0, 9)),
    st.sampled_from([1, 10**6]),
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_any_counts_give_counts(X, scale):
    y = np.arange(len(X)) < (len(X) - 1) // 2
    made = new(X * scale, y, n=20)
    assert made.min() >= 0
    assert made.sum(axis=1).max() <= 20 * (X * scale).sum(axis=1).max()


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, sparse.csr_array])
@pytest.mark.parametrize("value", [-1, 0.5, np.nan])
def test_other_values_are_refused(container, value):
    X, y = table(300 * line(60), common=30)
    X = X.astype(float)
    X[7, 5] = value
    with pytest.raises(ValueError, match=r"needs counts.*row 7, channel 5"):
        SpectraOversampler().fit(container(X), y)


def with_column(library, X, name, values):
    return library.DataFrame({name: values, **{f"c{j}": X[:, j] for j in CHANNELS}})


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize(
    ("name", "values", "kinds"),
    [
        ("start", np.arange(32).astype("datetime64[ms]"), None),
        ("site", np.array(["a", "b"] * 16), None),
        ("raining", np.arange(32) % 2 == 0, None),
        ("spectrum_id", np.arange(32) + 1000, None),
        ("spectrum_id", np.where(np.arange(32) == 5, np.nan, -1.0), None),
        ("start", 1_700_000_000 + 60 * np.arange(32), None),
        ("Unnamed: 0", np.arange(32), None),
        ("site", np.arange(32) % 3, {"site": "category"}),
        ("celsius", np.linspace(-3, 9, 32), {"celsius": "id"}),
        ("celsius", np.arange(32) - 9, {"celsius": "id"}),
        ("celsius", np.where(np.arange(32) == 5, np.nan, np.linspace(-3, 9.1, 32)), None),
        ("celsius", np.arange(32) % 7 + 18, None),
        ("raining", np.arange(32) % 2, None),
    ],
)
def test_a_column_that_is_no_channel_follows_the_seed(library, name, values, kinds):
    X, y = table(300 * line(60), 300 * line(60), common=30)
    sampler = SpectraOversampler(column_kinds=kinds, random_state=0)
    out, _ = sampler.fit_resample(with_column(library, X, name, values), y)
    np.testing.assert_array_equal(out[name].to_numpy(), sampler.follow_seeds(values))
    assert out["c60"].to_numpy()[32:].mean() == pytest.approx(X[30:, 60].mean(), rel=0.3)


@pytest.mark.parametrize("library", [pd, pl])
def test_a_missing_count_in_a_frame_is_not_filled_in(library):
    X, y = table(300 * line(60), common=30)
    frame = with_column(library, X, "c128", [3] * 7 + [None] + [3] * 23)
    with pytest.raises(ValueError, match=r"row 7, channel 0 .* holds nan"):
        SpectraOversampler().fit(frame, y)


def test_a_word_among_a_channels_counts_is_named():
    X, y = table(300 * line(60), common=30)
    with pytest.raises(ValueError, match="'c128' holds numbers, but also 'lost'"):
        SpectraOversampler().fit(with_column(pd, X, "c128", ["3"] * 30 + ["lost"]), y)


@pytest.mark.parametrize(
    ("settings", "live_time", "message"),
    [
        ({}, [60] * 30, "30 values for 31"),
        ({}, [60] * 30 + [0], "row 30"),
        ({}, [np.nan] + [60] * 30, "row 0"),
        ({"background": 5}, None, "not one of the classes"),
        ({"gain_spread": 2}, None, "gain_spread"),
    ],
)
def test_bad_arguments(settings, live_time, message):
    with pytest.raises(ValueError, match=message):
        SpectraOversampler(**settings).fit(*table(300 * line(60), common=30), live_time)
