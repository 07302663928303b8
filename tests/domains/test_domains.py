"""Which domain a sampler takes its rows for, and what every domain gives."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy.sparse import csr_array
from sklearn.datasets import load_digits, load_sample_images

from upwell import SWIM, Oversampler, PCAOversampler, SpectraOversampler
from upwell.domains.images.method import PictureModel
from upwell.domains.registry import DOMAINS, find_domain

Y = np.repeat([0, 1], [60, 6])
DIGITS = load_digits().images[:66]
PEAK = 40 * np.exp(-((np.arange(48) - 30) ** 2) / 8)
COUNTS = np.random.default_rng(0).poisson(25 + np.outer(Y, PEAK))
EXAMPLES = {"table": DIGITS.reshape(66, -1), "image": DIGITS, "spectra": COUNTS}
EXAMPLES["series"] = np.random.default_rng(0).normal(size=(66, 2, 40)).cumsum(axis=2)


def windows(steps=32, channels=6, seed=0):
    """Simulated sensors that share a drift. The last is a pressure."""
    rng = np.random.default_rng(seed)
    walks = rng.normal(size=(66, steps, channels + 1)).cumsum(axis=1)
    X = walks[..., 1:] + walks[..., :1]
    X[..., -1] = 1000 + 50 * X[..., -1]
    return X


@given(
    shape=st.sampled_from([(32, 6), (12, 6), (8, 8), (24, 12), (64, 16), (100, 30)]),
    time_last=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_sensor_windows_are_no_pictures_in_any_channel_order(shape, time_last, seed):
    X = np.random.default_rng(seed).permutation(windows(*shape, seed), axis=2)
    assert find_domain(X.swapaxes(1, 2) if time_last else X).name == "series"


@given(
    shape=st.sampled_from([(100, 30), (48, 36), (30, 30)]),
    group=st.integers(2, 6),
    time_last=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_windows_of_sensors_in_correlated_groups_are_no_pictures(shape, group, time_last, seed):
    own, shared = np.random.default_rng(seed).normal(size=(2, 66, *shape)).cumsum(axis=2)
    X = 0.4 * own + shared.repeat(group, axis=2)[..., : shape[1]]
    assert find_domain(X.swapaxes(1, 2) if time_last else X).name == "series"


@pytest.mark.parametrize(
    "X",
    [DIGITS.repeat(3, 1).repeat(3, 2), np.block([[DIGITS, DIGITS[::-1]], [DIGITS[::-1], DIGITS]])],
)
def test_enlarged_and_tiled_pictures_are_pictures(X):
    assert find_domain(X).name == "image"


def test_windows_keep_their_flags_levels_and_sentinels():
    X, rng = windows(), np.random.default_rng(0)
    X[..., 0], X[..., 1] = rng.integers(2, size=(66, 32)), rng.choice([1, 5, 20], (66, 32))
    X[[0, 1, 2, 61], :, 2] = 9999
    sampler = Oversampler(random_state=0).fit(X, Y)
    new = sampler.sample(300)
    assert sampler.domain_ == "series" and set(new[..., 0].flat) == {0, 1}
    assert set(new[..., 1].flat) == {1, 5, 20}
    assert set(new[..., 2][new[..., 2] > 100]) == {9999}


@pytest.mark.parametrize("size", [(6, 6), (8, 8), (12, 16), (32, 32), (32, 100)])
@pytest.mark.parametrize("form", ["grey", "one channel", "last", "first"])
def test_crops_of_a_photo_are_pictures(size, form):
    photo, corners = (
        load_sample_images().images[0],
        np.random.default_rng(0).integers(0, 320, (66, 2)),
    )
    X = np.stack([photo[i : i + size[0], j : j + size[1]] for i, j in corners])
    forms = {"grey": X[..., 1], "one channel": X[..., :1], "last": X, "first": np.moveaxis(X, 3, 1)}
    assert find_domain(forms[form]).name == "image"


@pytest.mark.parametrize("name", ["mnist", "coil20", "cifar10_grey", "teapot"])
def test_real_pictures_are_pictures(shared, name):
    data = np.load(shared / "data" / "images" / f"{name}.npz")
    assert find_domain(data["X"].reshape(-1, *data["shape"])).name == "image"


@pytest.mark.parametrize("name", ["japanese_vowels", "epilepsy", "osu_leaf"])
def test_real_series_are_not(shared, name):
    assert find_domain(np.load(shared / "data" / "series" / f"{name}.npz")["X"]).name == "series"


@pytest.mark.parametrize(
    ("X", "domain", "found"),
    [
        (DIGITS, "auto", "image"),
        (DIGITS > 7, "auto", "image"),
        (da.from_array(DIGITS, (20, 8, 8)), "auto", "image"),
        (DIGITS, "table", "table"),
        (windows(), "image", "image"),
        (DIGITS[:, 3:5, 2:5], "image", "image"),
    ],
)
def test_the_domain_is_guessed_overridden_and_reported(X, domain, found):
    sampler = Oversampler(domain=domain, random_state=0).fit(X, Y)
    assert sampler.domain_ == found
    assert isinstance(sampler.models_[1], PictureModel) == (found == "image")
    assert sampler.sample(3).shape == (3, *X.shape[1:])


@pytest.mark.parametrize(
    ("sampler", "message"),
    [
        (
            SWIM(domain="pictures"),
            "'auto', 'table', 'text', 'series', 'image', 'spectra', not 'pictures'",
        ),
        (Oversampler(domain="image"), r"height, width.*shape \(48,\)"),
        (SpectraOversampler(domain="table"), "'auto', 'spectra', not"),
        (Oversampler(n_jobs=0), "n_jobs"),
    ],
)
def test_a_parameter_that_cannot_act_is_refused(sampler, message):
    with pytest.raises(ValueError, match=message):
        sampler.fit(COUNTS, Y)


@pytest.mark.parametrize("domain", EXAMPLES)
@pytest.mark.parametrize("least", [0, 0.1])
def test_spread_acts_in_every_domain(domain, least):
    X = EXAMPLES[domain]
    narrow, wide = (
        Oversampler(spread=spread, domain=domain, random_state=0).fit(X, Y).sample(600)
        for spread in (least, 3)
    )
    # Parents take turns, so every sixth row has the same one.
    assert wide[::6].var(axis=0).sum() > 1.2 * narrow[::6].var(axis=0).sum()


@pytest.mark.parametrize("sampler", [Oversampler, PCAOversampler, SWIM])
@pytest.mark.parametrize("domain", EXAMPLES)
def test_bounds_and_column_kinds_act_in_every_domain(sampler, domain):
    X, bounds = EXAMPLES[domain], {28: (2, 9)}
    sampler = sampler(domain=domain, bounds=bounds, column_kinds={20: "id"}, random_state=0)
    rows = sampler.fit_resample(X, Y)[0].reshape(120, -1)
    assert 2 <= rows[66:, 28].min() <= rows[66:, 28].max() <= 9
    assert np.array_equal(rows[:, 20], rows[sampler.seed_indices_, 20])


@pytest.mark.parametrize("domain", DOMAINS, ids=lambda domain: domain.name)
def test_every_domain_draws_the_new_rows(domain):
    if domain.name == "text":
        X = csr_array(COUNTS)
    else:
        X = EXAMPLES[domain.name]
        X = X if X.ndim > 2 else pd.DataFrame(X).assign(site="north")
    sampler = Oversampler(domain=domain.name).fit(X, Y)

    def drawn(seed):
        ax = Figure().subplots()
        find_domain(X, domain).plot(ax, X[:60], X[60:], sampler.sample(10, random_state=seed))
        return [line.get_xydata() for line in ax.lines] + [im.get_array() for im in ax.images]

    assert all(map(np.array_equal, drawn(0), drawn(0)))
    assert not all(map(np.array_equal, drawn(0), drawn(1)))


def test_spectra_advise_their_sampler_only_for_counts_and_say_when_they_are_cut():
    spectra = find_domain(COUNTS, per_row=["live_time"])
    assert spectra.sampler_name(pd.DataFrame(COUNTS).assign(site="a")) == "SpectraOversampler"
    assert spectra.sampler_name(COUNTS / 7) == "Oversampler"
    for seconds, note in ((60, ""), (np.where(Y, 300, 60), "cut to 60 s.")):
        per_row = spectra.check_per_row({"live_time": seconds, "groups": Y}, len(Y))
        prepared = spectra.prepare(COUNTS, Y, per_row, None, 0)
        assert prepared.note[-12:] == note and set(prepared.per_row["live_time"]) == {60}
