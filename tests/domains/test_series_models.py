"""Classifiers, studies and commands on simulated time series."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import upwell
from upwell import Oversampler, RareClassifier, ResampledClassifier
from upwell.domains.registry import find_domain
from upwell.domains.series.features import describe, feature_names

from .simulated_series import Y, new_series, roughness, vibration, waves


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


def test_models_and_commands_follow_the_names_of_flat_columns(tmp_path):
    names = [f"{channel}_{step}" for channel in "xy" for step in range(60)]
    frame = pd.DataFrame(waves().reshape(66, -1), columns=names)[sorted(names)]
    frame.assign(y=Y).to_csv(path := tmp_path / "in.csv", index=False)
    upwell.train_file(path, tmp_path / "model.upwell", "y", channels=2)
    model = upwell.load_model(tmp_path / "model.upwell")
    for X in (frame, frame[names], frame.to_numpy(), waves()):
        features = model.domain.features(model.features_.match(X), {})
        assert np.array_equal(features, describe(waves(), 60))
    upwell.resample_file(path, tmp_path / "out.csv", "y", channels=2)
    new = pd.read_csv(tmp_path / "out.csv")[names].to_numpy()[66:].reshape(-1, 2, 60)
    assert roughness(new) < 1.3 * roughness(waves()[60:])


def test_listed_frames_are_matched_by_name(tmp_path):
    frames = [pd.DataFrame(each.T * [1, 50], columns=["a", "b"]) for each in waves()]
    RareClassifier(random_state=0).fit(frames, Y).save(tmp_path / "model.upwell")
    model = upwell.load_model(tmp_path / "model.upwell")
    moved = [each[["b", "a"]].assign(site="x") for each in frames]
    assert np.array_equal(model.predict_proba(moved), model.predict_proba(frames))
    with pytest.raises(ValueError, match="lacks the column 'b'"):
        model.predict([each.rename(columns={"b": "c"}) for each in frames])
