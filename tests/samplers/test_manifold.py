import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.decomposition import NMF, PCA, FastICA, KernelPCA
from sklearn.manifold import Isomap
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from upwell import (
    DAEOversampler,
    KernelPCAOversampler,
    LocalPCAOversampler,
    ManifoldOversampler,
    conformance,
)

SAMPLERS = [DAEOversampler, KernelPCAOversampler, LocalPCAOversampler, ManifoldOversampler]


def labels(rare, common):
    return np.repeat([1, 0], [rare, common])


def factors(count, columns, rare=25, common=200):
    """Columns that follow `count` independent factors."""
    rng = np.random.default_rng(0)
    latent = rng.standard_normal((rare + common, count))
    X = latent[:, np.arange(columns) % count] + rng.normal(0, 0.1, (rare + common, columns))
    return X, labels(rare, common)


def new_rows(sampler, X, y):
    return sampler.fit_resample(X, y)[0][len(X) :]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", SAMPLERS)
@settings(max_examples=30)
@given(
    different=st.sampled_from([1, 2, 3, 5, 12]),
    repeats=st.sampled_from([1, 4]),
    columns=st.sampled_from([1, 2, 5, 40]),
    tightness=st.sampled_from([1, 1e-3]),
)
def test_degenerate_classes_give_varied_rows(kind, different, repeats, columns, tightness):
    rng = np.random.default_rng(0)
    rare = np.tile(tightness * rng.standard_normal((different, columns)), (repeats, 1))
    X = np.vstack([rare, 3 * rng.standard_normal((100, columns))])
    X = np.column_stack([X, 2 * X[:, 0], np.full(len(X), 7.5)])
    rows = new_rows(kind(random_state=0), X, labels(len(rare), 100))
    assert len(rows) == 100 - len(rare)
    assert np.isfinite(rows).all()
    assert len(np.unique(rows, axis=0)) > 0.8 * len(rows)
    assert (rows[:, -1] == 7.5).all()


@pytest.mark.parametrize("kind", SAMPLERS)
def test_one_row_moves_as_the_majority_varies(kind):
    rng = np.random.default_rng(0)
    common = rng.standard_normal((1000, 1)) + rng.normal(0, 0.05, (1000, 2))
    rows = new_rows(kind(random_state=0), np.vstack([[1, -1], common]), labels(1, 1000))
    assert np.corrcoef(rows.T)[0, 1] > 0.95
    np.testing.assert_allclose(rows.mean(axis=0), [1, -1], atol=0.1)


@pytest.mark.parametrize("kind", SAMPLERS)
@pytest.mark.parametrize(("rare", "common", "columns"), [(30, 60, 23_028), (16_000, 16_100, 6)])
def test_no_square_matrix_of_rows_or_columns_is_built(kind, rare, common, columns):
    X, y = factors(3, columns, rare, common)
    tracemalloc.start()
    try:
        rows = new_rows(kind(random_state=0), X, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(rows) == common - rare
    assert peak < 400e6


def curve(rare, columns=20):
    """A bent line in many columns, in a cloud of common rows."""
    rng = np.random.default_rng(0)
    t = rng.uniform(0, 2 * np.pi, rare)
    bent = np.column_stack([np.cos(t), np.sin(t)]) @ rng.standard_normal((2, columns))
    X = np.vstack([bent, rng.standard_normal((200, columns))])
    return X + rng.normal(0, 0.01, X.shape), labels(rare, 200)


@pytest.mark.parametrize(
    ("table", "method", "score", "reason"),
    [
        (factors(2, 20), "pca", 0.1, "below 0.176"),
        (factors(2, 20, rare=100), "pca", 0.1, "stay near the real ones"),
        (factors(3, 9, rare=100), "smote", 1 / 3, "not below 0.176"),
        (factors(3, 9, rare=4), "pca", None, "too few rows"),
        (factors(3, 9, rare=1), "pca", None, "no variation"),
        (curve(100), "dae", 0.1, "times as far"),
        (curve(20), "pca", 0.1, "20 different rare rows are too few"),
    ],
)
def test_the_choice_is_recorded_and_followed(table, method, score, reason):
    sampler = ManifoldOversampler(random_state=0)
    rows = new_rows(sampler, *table)
    assert (sampler.manifold_, sampler.conformance_) == (method, score)
    assert reason in sampler.reason_
    named = ManifoldOversampler(method, random_state=0)
    np.testing.assert_array_equal(rows, new_rows(named, *table))


def test_the_threshold_moves_the_choice():
    assert ManifoldOversampler(threshold=0.1).fit(*factors(2, 20)).manifold_ == "smote"
    assert ManifoldOversampler(threshold=0.5).fit(*factors(3, 9)).manifold_ == "pca"


def test_an_undefined_estimate_is_given_as_the_reason():
    sampler = ManifoldOversampler(dimension_method="bic").fit(*factors(2, 40))
    assert sampler.conformance_ is None
    assert "BIC is undefined" in sampler.reason_


def test_each_class_gets_its_own_choice():
    X, y = factors(3, 9, rare=104)
    y[:4] = 2
    sampler = ManifoldOversampler().fit(X, y)
    assert {label: one.method for label, one in sampler.choices_.items()} == {1: "smote", 2: "pca"}
    assert sampler.manifold_ == "pca"


def test_conformance_counts_a_category_as_the_public_function_does():
    X, y = factors(2, 6)
    frame = pd.DataFrame(X).add_prefix("x").assign(side=np.where(np.arange(225) % 2, "l", "r"))
    sampler = ManifoldOversampler(tested_rows="all", random_state=0).fit(frame, y)
    assert sampler.conformance_ == pytest.approx(conformance(frame)) == pytest.approx(2 / 7)


@pytest.mark.parametrize("name", ["pca", "dae", "kernel_pca", "local_pca", "smote"])
def test_a_named_method_skips_the_test(name):
    sampler = ManifoldOversampler(name, random_state=0)
    assert len(new_rows(sampler, *factors(2, 8))) == 175
    assert (sampler.manifold_, sampler.conformance_) == (name, None)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "transformer",
    [
        PCA(2),
        PCA(2).set_output(transform="pandas"),
        FastICA(2),
        NMF(3),
        KernelPCA(4, kernel="rbf", gamma=0.02, alpha=0.01, fit_inverse_transform=True),
        make_pipeline(StandardScaler(), FastICA(2)),
    ],
)
def test_any_transformer_is_a_manifold(transformer):
    X, y = factors(2, 8)
    sampler = ManifoldOversampler(transformer, random_state=0)
    rows = new_rows(sampler, X, y)
    assert sampler.manifold_ == type(transformer).__name__
    assert np.corrcoef(rows[:, 0], rows[:, 2])[0, 1] > 0.98
    assert len(np.unique(rows, axis=0)) > 170
    assert not hasattr(transformer, "n_features_in_")
    np.testing.assert_array_equal(new_rows(pickle.loads(pickle.dumps(sampler)), X, y), rows)


class FirstColumn:
    """A manifold that owes nothing to scikit-learn."""

    def fit(self, X):
        self.width = X.shape[1]

    def transform(self, X):
        return X[:, :1]

    def inverse_transform(self, scores):
        return np.tile(scores, self.width)


def test_a_transformers_noise_is_beta_times_its_scores_variance():
    X, y = factors(1, 3, common=5000)
    sampler = ManifoldOversampler(FirstColumn(), beta=0.1, random_state=0)
    steps = new_rows(sampler, X, y) - X[sampler.seed_indices_[len(X) :]]
    assert steps[:, 0].var() == pytest.approx(0.1 * X[:25, 0].var(), rel=0.1)


@pytest.mark.parametrize(
    ("sampler", "message"),
    [
        (ManifoldOversampler(Isomap()), "Isomap has no inverse_transform"),
        (ManifoldOversampler(PCA), "must be an instance"),
        (ManifoldOversampler(PCA(30)), "PCA cannot learn a manifold from 25 rare rows"),
        (ManifoldOversampler(KernelPCA(2)), "fit_inverse_transform"),
        (ManifoldOversampler("lle"), "manifold must be one of 'auto'"),
        (ManifoldOversampler(threshold=np.nan), "threshold"),
        (ManifoldOversampler(tested_rows="some"), "tested_rows"),
        (ManifoldOversampler(dimension_method="guess"), "unknown method"),
        (DAEOversampler(epochs=(9, 3)), "epochs must be one number or a pair"),
        (DAEOversampler(hidden_units=2.5), "hidden_units must be a whole number"),
        (DAEOversampler(selection="best"), "selection"),
        (KernelPCAOversampler(gamma=0), "gamma"),
        (KernelPCAOversampler(gamma=1e-30), "gamma"),
        (LocalPCAOversampler(n_neighbors=0), "n_neighbors"),
    ],
)
def test_bad_settings_are_named(sampler, message):
    with pytest.raises(ValueError, match=message):
        sampler.fit(*factors(2, 8))
