from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.neighbors import KNeighborsClassifier

import upwell
from upwell.models.copies import find_copies


def noise(times):
    """Simulated: 200 common rows and 10 rare ones, each so many times, in no order."""
    rng = np.random.default_rng(0)
    rows = rng.permutation(np.repeat(np.arange(210), times))
    return rng.normal(size=(210, 6))[rows], (rows >= 200).astype(int), rows


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_copies_are_found(form):
    X, y, rows = noise(np.where(np.arange(210) < 200, 1, 30))
    units = find_copies(form(X), y)
    assert np.array_equal(units[:, None] == units, rows[:, None] == rows)


def test_rows_that_fresh_ones_would_repeat_too_are_no_copies():
    X, y, _ = noise(1)
    assert find_copies(X, y) is None
    assert find_copies(X.round()[:, :3] + 0, y) is None
    X[np.flatnonzero(y == 0)[:80]] = 1
    assert find_copies(X, y) is None


def test_copies_flatter_neither_recall_nor_false_alarms():
    X, y, _ = noise(3)
    model = upwell.RareClassifier(false_alarm_rate=0.05, random_state=0).fit(X, y)
    fresh = np.random.default_rng(1).normal(size=(2000, 6))
    assert model.predict(fresh).mean() < 0.09
    found = upwell.assess(model, X, y)
    assert found.recall[1].units == 10
    assert found.recall[1].value < 0.6
    assert not found.giveaways
    assert "copies" in str(found)

    ungrouped = upwell.RareClassifier(random_state=0).fit(X, y, groups=False)
    assert ungrouped.recall_[1] > 0.9
    assert model.predict_proba(fresh)[:, 1].std() < 0.1  # the classes are noise


def test_compare_keeps_copies_together():
    X, y, rows = noise(3)
    study = partial(upwell.compare, X, y, samplers=[], classifiers=KNeighborsClassifier(1))
    found, told = study(random_state=0), study(groups=pd.factorize(rows)[0], random_state=0)
    assert found.scores.equals(told.scores)
    assert "copies" in found.verdict


def test_copies_do_not_break_the_budget_of_any_classifier():
    X, y, _ = noise(3)
    trees = ExtraTreesClassifier(20, random_state=0)
    model = upwell.ResampledClassifier(trees, false_alarm_rate=0.05, n_draws=2, random_state=0)
    assert model.fit(X, y).predict(np.random.default_rng(1).normal(size=(2000, 6))).mean() < 0.09
