import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from scipy.stats import ks_2samp
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import upwell
from upwell import RareClassifier, SpectraOversampler, equally_long, iter_batches
from upwell.domains.registry import find_domain
from upwell.domains.spectra.smoothing import window_means

Y = np.repeat([0, 1], [4000, 1000])
SECONDS = np.where(Y, 300.0, 60.0)


@pytest.fixture
def counts():
    return np.random.default_rng(0).poisson(SECONDS[:, None] * np.full(16, 0.5))


def test_a_cut_spectrum_is_poisson_at_the_shorter_time(counts):
    cut, seconds = equally_long(counts, SECONDS, Y)
    assert (seconds == 60).all() and np.array_equal(cut[Y == 0], counts[Y == 0])
    assert [cut[Y == 1].mean(), cut[Y == 1].var()] == pytest.approx([30, 30], rel=0.04)


def test_ids_and_text_are_not_cut(counts):
    others = {"row": np.arange(len(Y)), "sample_id": 7 * np.arange(len(Y)), "site": "north"}
    others["start"] = 1_700_000_000 + SECONDS.cumsum()
    cut = equally_long(pd.DataFrame(counts).add_prefix("c").assign(**others), SECONDS, Y)[0]
    assert all((cut[name] == values).all() for name, values in others.items())
    assert cut["c0"][Y == 1].mean() == pytest.approx(30, rel=0.04)


@pytest.mark.parametrize("seconds", [60, np.nan, np.where(Y, 57.0, 60.0)])
def test_like_or_unknown_times_change_nothing(counts, seconds):
    assert equally_long(counts, seconds, Y)[0] is counts


@pytest.mark.parametrize(
    "container",
    [
        lambda X: X.astype(np.uint16),
        lambda X: X.astype(np.float32),
        np.ndarray.tolist,
        sp.csc_matrix,
        lambda X: pd.DataFrame(X, index=7 * np.arange(len(X))[::-1]),
        lambda X: pd.DataFrame(X, index=Y.astype(str)).astype({0: "Int32", 1: "f4", 2: object}),
        pl.DataFrame,
        lambda X: pl.DataFrame(X).to_arrow(),
    ],
)
def test_cut_spectra_keep_their_container_dtypes_and_index(counts, container):
    cut = equally_long(container(counts), SECONDS, Y)[0]
    expected = container(equally_long(counts, SECONDS, Y)[0])
    assert type(cut) is type(expected)
    if hasattr(cut, "equals"):
        assert cut.equals(expected)
    elif sp.issparse(cut):
        assert cut.dtype == expected.dtype and (cut != expected).nnz == 0
    else:
        np.testing.assert_array_equal(cut, expected, strict=True)


@pytest.mark.parametrize(
    "container",
    [np.asarray, np.ndarray.tolist, sp.csr_array, pd.DataFrame, pl.DataFrame],
)
def test_a_classifier_sees_roots_of_count_rates(counts, container):
    X, per_row = container(counts), {"live_time": SECONDS}
    features = np.asarray(find_domain(X, per_row=per_row).features(X, per_row))
    np.testing.assert_allclose(features**2, window_means(counts) / SECONDS[:, None])
    assert np.square(features[:, 1:-1]).mean(axis=0) == pytest.approx(0.5, rel=0.01)


def test_a_window_is_a_triangle_around_its_channel():
    weights = window_means(np.eye(128))[:, 100]
    expected = np.maximum(8 - np.abs(np.arange(128) - 100), 0)
    np.testing.assert_allclose(weights, expected / expected.sum())


def test_a_narrow_line_stands_out_of_a_finely_divided_spectrum():
    counts = np.full((1, 16384), 10.0)
    counts[0, 5000:5008] += 10
    assert window_means(counts).max() > 14


def timed(largest="background"):
    """Simulated. The small class has a line or lacks it, and was measured five times as long."""
    rng = np.random.default_rng(0)
    small = np.arange(1504) >= 1500
    seconds = np.where(small, 300, rng.integers(40, 80, len(small)))
    source = small == (largest == "background")
    rates = 0.5 + np.outer(source, 2 * (np.abs(np.arange(128) - 80) < 3))
    return rng.poisson(seconds[:, None] * rates), np.where(source, "Cs", "background"), seconds


@pytest.mark.parametrize("largest", ["background", "Cs"])
def test_new_spectra_are_as_long_as_the_largest_classs(largest):
    X, y, seconds = timed(largest)
    sampler = SpectraOversampler(random_state=0)
    out, new = sampler.fit_resample(X, y, live_time=seconds)[0], slice(len(X), None)
    times = sampler.live_time_
    assert np.array_equal(out[: len(X)], X) and np.array_equal(times[: len(X)], seconds)
    assert ks_2samp(times[new], seconds[:1500]).statistic < 0.02
    # Each spectrum has the counts of the time that is stated for it, within counting noise.
    expected = 0.5 * 60 * times[new]
    assert np.std((out[new, :60].sum(axis=1) - expected) / expected**0.5) < 1.5


def test_follow_seeds_gives_new_spectra_their_own_times_and_all_else_from_the_parent():
    X, y, seconds = timed()
    sampler = SpectraOversampler(random_state=0).fit(X, y, live_time=seconds)
    followed = sampler.follow_seeds(pd.Series(seconds))
    assert followed.dtype == seconds.dtype and np.array_equal(followed, sampler.live_time_)
    assert set(sampler.follow_seeds(2 * seconds)[len(X) :]) == {600}
    assert SpectraOversampler().fit(X, y).live_time_ is None


def test_the_long_real_spectra_are_cut_after_resampling():
    X, y, seconds = timed()
    sampler = SpectraOversampler(random_state=0)
    X, y = sampler.fit_resample(X, y, live_time=seconds)
    cut = equally_long(X, sampler.live_time_, y)[1]
    assert np.array_equal(cut, np.minimum(sampler.live_time_, 79))


def test_batches_come_with_their_live_times():
    X, y, seconds = timed()
    sampler = SpectraOversampler(random_state=0)
    stream = iter_batches(X, y, 400, sampler=sampler, live_time=seconds, with_live_time=True)
    counts, labels, times = next(stream)
    assert np.median(times[labels == "Cs"]) == pytest.approx(60, abs=5)
    np.testing.assert_allclose(counts[:, :60].mean(axis=1) / times, 0.5, rtol=0.12)


@pytest.mark.parametrize("library", [pd, pl])
def test_a_column_of_live_times_is_kept_true_and_never_learned_from(library):
    X, y, seconds = (each[1400:] for each in timed())
    beside = {"live_time": seconds, "celsius": np.linspace(-3, 9, len(y)) % 2}
    frame = library.DataFrame({f"c{j}": X[:, j] for j in range(128)} | beside)
    sampler = SpectraOversampler(random_state=0)
    out = sampler.fit_resample(frame, y, live_time=seconds)[0]
    assert np.array_equal(out["live_time"], sampler.live_time_)
    cut, times = equally_long(frame, seconds, y)
    assert np.array_equal(cut["live_time"], np.rint(times))
    assert np.array_equal(cut["celsius"], beside["celsius"])
    features = find_domain(frame, "spectra").features(frame, {"live_time": seconds})
    assert np.array_equal(features["celsius"], beside["celsius"])
    model = RareClassifier(random_state=0).fit(frame, y, live_time=seconds)
    assert model.features_.unused == ["live_time"]


def timed_table(sources, seconds, seed=0):
    """Simulated spectra, with a line where `sources` is 1, and their times as columns."""
    channel, seconds = np.arange(32), np.broadcast_to(seconds, len(sources))
    rates = np.exp(-channel / 15) + 0.5 * np.outer(sources, np.exp(-((channel - 20) ** 2) / 4))
    counts = np.random.default_rng(seed).poisson(seconds[:, None] * rates)
    return pd.DataFrame(counts).add_prefix("ch").assign(real_time=2 * seconds, live_time=seconds)


FEW = np.repeat([0, 1], [80, 5])
TIMED = timed_table(FEW, np.where(FEW, 300, 60))


def test_a_column_of_live_times_is_as_good_as_the_argument():
    new, plain = timed_table(FEW, 200, seed=1), TIMED.filter(like="ch")
    model = RareClassifier(domain="spectra", random_state=0).fit(TIMED, FEW)
    told = RareClassifier(random_state=0).fit(TIMED, FEW, live_time=TIMED["live_time"])
    assert np.allclose(
        model.predict_proba(new), told.predict_proba(new.filter(like="ch"), live_time=200)
    )
    with pytest.raises(ValueError, match="fitted with live_time"):
        model.predict(plain)
    out = (sampler := SpectraOversampler(random_state=0)).fit_resample(TIMED, FEW)[0]
    told = SpectraOversampler(random_state=0).fit_resample(TIMED, FEW, TIMED["live_time"])[0]
    assert out.equals(told)
    assert set(out["live_time"][85:]) == set(sampler.sample(9)["live_time"]) == {60}
    for sampler in (None, SpectraOversampler()):
        model = upwell.ResampledClassifier(
            LogisticRegression(), sampler=sampler, domain="spectra", n_draws=1, random_state=0
        )
        scores = model.fit(TIMED, FEW).predict_proba(timed_table(FEW, 60, seed=1))[:, 1]
        assert roc_auc_score(FEW, scores) > 0.95


def test_live_times_may_be_durations_but_no_name():
    durations = pd.to_timedelta(TIMED["live_time"], unit="s")
    assert set(SpectraOversampler().fit(TIMED, FEW, durations).live_time_) == {60, 300}
    with pytest.raises(ValueError, match=r"not a name. Give X\['live_time'\]"):
        SpectraOversampler().fit(TIMED, FEW, live_time="live_time")


@pytest.mark.parametrize(
    "spoil", [lambda s: pd.to_timedelta(s, unit="s"), lambda s: s.astype(str), lambda s: s.shift()]
)
def test_a_column_of_live_times_is_not_passed_over_unless_it_is_empty(spoil):
    with pytest.raises(ValueError, match="'live_time' needs a number of seconds"):
        SpectraOversampler().fit(TIMED.assign(live_time=spoil(TIMED["live_time"])), FEW)
    for empty in (None, np.nan, 0):
        assert SpectraOversampler().fit(TIMED.assign(live_time=empty), FEW).live_time_ is None


def test_the_commands_read_a_column_of_live_times(tmp_path):
    path, out, model = (tmp_path / name for name in ("in.csv", "out.csv", "model.upwell"))
    TIMED.assign(y=FEW).to_csv(path, index=False)
    upwell.resample_file(path, out, "y", domain="spectra")
    new = pd.read_csv(out)[85:]
    assert set(new["live_time"]) == {60} and set(new["real_time"]) == {120}
    assert new["ch0"].mean() == pytest.approx(60, rel=0.15)
    upwell.train_file(path, model, "y", domain="spectra")
    timed_table(FEW, 300, seed=1).to_csv(path, index=False)
    upwell.predict_file(model, path, tmp_path / "scores.csv")
    assert (pd.read_csv(tmp_path / "scores.csv")["prediction"] == FEW).all()


def test_a_sampled_table_is_read_with_its_column_of_live_times(monkeypatch):
    monkeypatch.setattr("upwell.models.rare.sampling.MOST_ROWS", 60)
    model = RareClassifier(domain="spectra", random_state=0).fit(TIMED, FEW)
    assert len(model.held_out_rows_) < len(FEW)
    assert roc_auc_score(FEW, model.decision_function(timed_table(FEW, 300, seed=1))) > 0.95
