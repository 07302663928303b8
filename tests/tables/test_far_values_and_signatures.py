"""Simulated columns in which a few values are unlike all the others."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from upwell import Encoder, Oversampler, PCAOversampler, RareClassifier, load_model

N = 1000
Y = np.arange(N) % 40 == 0


def ratios(seed=0):
    """A ratio whose denominator is sometimes 0 plus 1e-6."""
    rng = np.random.default_rng(seed)
    debt, income = rng.lognormal(9 + 3 * Y, 0.7), rng.lognormal(10, 0.7, N)
    income[1::50] = 0
    return np.c_[debt / (income + 1e-6), rng.normal(size=N)]


def new_rows(X, make=Oversampler, **settings):
    sampler = make(random_state=0, **settings)
    return sampler.fit_resample(X, Y)[0][N:], X[sampler.seed_indices_[N:]]


@pytest.mark.parametrize("make", [Oversampler, PCAOversampler])
def test_far_values_leave_new_rows_among_the_ordinary_ones(make):
    X = ratios()
    X[0, 0] = 3e10
    new, parents = new_rows(X, make)
    far = parents[:, 0] > 1e6
    assert (new[far, 0] == 3e10).all() and new[~far, 0].max() < 100
    assert 0.5 < np.median(new[:, 0]) / np.median(X[Y, 0]) < 2


def test_the_encoder_keeps_the_order_of_all_values():
    X = ratios()
    encoded = Encoder().fit_transform(X)[X[:, 0].argsort(), 0]
    assert (np.diff(encoded) >= 0).all() and len(np.unique(encoded)) > 0.99 * N
    assert encoded[:-20].std() == pytest.approx(1, rel=1e-3) and encoded.max() < 100


def test_a_saved_classifier_sees_the_ordinary_values(tmp_path):
    model, X = RareClassifier(random_state=0).fit(ratios(), Y), ratios(1)
    model.save(tmp_path / "model.upwell")
    scores = load_model(tmp_path / "model.upwell").predict_proba(X)[:, 1]
    assert roc_auc_score(Y, scores) > 0.95 and (scores == model.predict_proba(X)[:, 1]).all()


def test_a_long_tail_has_no_far_values():
    X = np.random.default_rng(0).lognormal(0, 3, (N, 20))
    assert not Encoder().fit(X).ordinary_spans_


def amounts(fixed):
    rng = np.random.default_rng(0)
    X = np.c_[rng.lognormal(6, 1.5, N).round(), rng.normal(size=N)]
    X[np.flatnonzero(Y)[: len(fixed)], 0] = fixed
    return X


def test_a_minoritys_fixed_amounts_pass_to_their_new_rows():
    new, parents = new_rows(amounts([520] * 8 + [1032] * 6))
    fixed = np.isin(parents[:, 0], [520, 1032])
    assert (new[fixed, 0] == parents[fixed, 0]).all()
    assert (new[~fixed, 0] == parents[~fixed, 0]).mean() < 0.3
    assert (new[:, 1] == parents[:, 1]).mean() < 0.1


def test_neither_copied_rows_nor_a_narrow_class_are_signatures():
    copied = amounts([])
    copied[Y] = copied[Y][np.arange(25) % 4]
    for X in (copied, amounts(9000 + np.arange(25) % 5)):
        new, parents = new_rows(X)
        assert (new[:, 0] == parents[:, 0]).mean() < 0.6


def test_bounds_win_over_a_signature():
    assert new_rows(amounts([520] * 10), bounds={0: (0, 400)})[0][:, 0].max() <= 400


def test_a_minority_that_is_all_far_still_varies():
    X = amounts(np.random.default_rng(1).uniform(1e9, 9e9, 25).round())
    assert len(np.unique(new_rows(X)[0][:, 0])) > 500
