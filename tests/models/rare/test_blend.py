from dataclasses import fields, is_dataclass
from functools import reduce
from itertools import pairwise
from unittest.mock import patch

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import ks_2samp
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression
from sklearn.metrics import average_precision_score, roc_auc_score

from upwell import RareClassifier
from upwell.distributed.batches import Batch
from upwell.models.rare import sampling
from upwell.models.rare.blend import Blend
from upwell.models.rare.distances import References
from upwell.models.rare.newton import _kuiper
from upwell.models.rare.residuals import Residuals
from upwell.models.rare.trees import Trees
from upwell.scoring.thresholds import HeldOut, offsets_for_rate


def arrays_of(stored, prefix=""):
    if not is_dataclass(stored):
        return {prefix[:-1]: stored}
    parts = [arrays_of(getattr(stored, f.name), f"{prefix}{f.name}.") for f in fields(stored)]
    return {name: array for part in parts for name, array in part.items()}


def simulated(sizes, seed=0):
    codes = np.repeat(np.arange(len(sizes)), sizes)
    X = np.random.default_rng(seed).normal(size=(len(codes), 5)) + 2 * np.eye(5)[codes]
    return X.astype(np.float32), codes


@pytest.fixture(scope="module")
def blend():
    X, codes = simulated([6, 80, 1])
    folds, rng = np.arange(len(X)) % 5, np.random.default_rng(0)
    return Blend.fit(X, X, codes, np.ones(len(X)), folds, lambda train, _: train, None, rng)[0]


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_flat_trees_predict_as_scikit_learn_does(container):
    forest = ExtraTreesClassifier(7, random_state=0).fit(*simulated([90, 30, 9]))
    trees = Trees.flatten(forest.estimators_, [t.tree_.value[:, 0] / 7 for t in forest.estimators_])
    # Cells on and just above the thresholds would show any rounding of them.
    edges = np.r_[trees.thresholds, np.nextafter(trees.thresholds, np.float32(np.inf))]
    X = np.r_[simulated([50, 50, 1], seed=1)[0], np.repeat(edges[:, None], 5, axis=1)]
    assert np.allclose(trees.predict(container(X)), forest.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_references_give_kernel_ridge_regression_and_nearest_distances(container):
    (X, codes), new = simulated([70, 3]), simulated([40, 40], seed=1)[0]
    targets, weights = codes[:, None].astype(float), 1.0 + 9 * codes
    fitted = References.fit(container(X), targets, weights, np.bincount(codes), np.ones(5))
    regression, nearest = fitted.predict(container(new))

    def distances(rows):
        return np.hypot(cdist(rows, X) / np.sqrt(X.var(axis=0).sum()), 0.05)

    ridge = KernelRidge(alpha=2, kernel="precomputed")
    ridge.fit(np.exp(-distances(X)), targets - np.average(codes, weights=weights), weights)
    assert np.allclose(regression, ridge.predict(np.exp(-distances(new))), atol=1e-4)
    expected = [np.sort(part)[:, :5].mean(axis=1) for part in np.hsplit(distances(new), [70])]
    assert np.allclose(np.exp(nearest).T, expected, atol=1e-4)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_residuals_are_those_of_a_regression_on_the_other_columns(container):
    X, codes = simulated([3000, 5])
    X = X @ np.triu(np.ones((5, 5), np.float32))
    fitted = Residuals.fit(container(X), codes, np.ones(len(X)), np.ones(5))
    majority = X[codes == 0]
    found = majority[:, fitted.columns] @ fitted.projection - fitted.centres[0]
    for j in range(5):
        others, column = np.delete(majority, j, axis=1), majority[:, j]
        expected = column - LinearRegression().fit(others, column).predict(others)
        assert np.allclose(found[:, j], expected / expected.std(), atol=0.15)


def test_a_class_in_a_narrow_direction_is_found():
    """Simulated: ten measures of one size, two of which the minority sets slightly apart."""
    rng = np.random.default_rng(0)
    y = np.tile(np.repeat([0, 1], [1000, 8]), 6)
    X = rng.normal(size=(len(y), 1)) + 0.05 * rng.normal(size=(len(y), 10))
    X[:, :2] += np.outer(y, [0.1, -0.1])
    model = RareClassifier(random_state=0).fit(X[:1008], y[:1008])
    best = roc_auc_score(y[1008:], X[1008:, 0] - X[1008:, 1])
    assert roc_auc_score(y[1008:], model.decision_function(X[1008:])) > best - 0.03


@given(st.lists(st.integers(-3, 3), min_size=1), st.lists(st.integers(-3, 3), min_size=1))
def test_kuiper_s_statistic_is_the_sum_of_smirnov_s_two(first, second):
    sides = (ks_2samp(first, second, side, "asymp").statistic for side in ("less", "greater"))
    assert _kuiper(np.c_[first], np.c_[second]) == pytest.approx([sum(sides)], abs=1e-9)


def hotspots(rng, y):
    cities = np.array([[40.7, -74], [34, -118.2], [41.9, -87.6]])[rng.integers(3, size=len(y))]
    return cities + rng.normal(0.1 * y, np.where(y, 0.01, 0.1), (2, len(y))).T


def small_stored_values(rng, y):
    X = (rng.random((len(y), 30)) < 0.2) * rng.lognormal(4, 2, (len(y), 30))
    X[y, 0] = rng.uniform(0.5, 1.5, y.sum())
    return sp.csr_array(X)


def one_band_among_many_columns(rng, y):
    X = rng.normal(size=(len(y), 200))
    X[y, 100] = rng.normal(0.5, 0.003, y.sum())
    return X


@pytest.mark.parametrize("simulate", [hotspots, small_stored_values, one_band_among_many_columns])
def test_a_class_in_a_small_place_is_found(simulate):
    rng, y = np.random.default_rng(0), np.arange(2000) % 50 == 0
    scores = RareClassifier(random_state=0).fit(simulate(rng, y), y).predict_proba(simulate(rng, y))
    assert average_precision_score(y, scores[:, 1]) > 0.5  # Chance gives 0.02.


def test_a_blend_is_rebuilt_from_plain_arrays(blend, tmp_path):
    np.savez(tmp_path / "blend.npz", **arrays_of(blend))
    with np.load(tmp_path / "blend.npz", allow_pickle=False) as arrays:
        rebuilt = Blend.from_arrays(arrays)
    X = simulated([9, 9, 9], seed=1)[0]
    assert np.array_equal(rebuilt.log_probabilities(X), blend.log_probabilities(X))


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.data())
def test_damaged_arrays_are_refused_or_harmless(blend, data):
    arrays = {name: array.copy() for name, array in arrays_of(blend).items()}
    name = data.draw(st.sampled_from(sorted(arrays)))
    damage = data.draw(st.sampled_from(["drop", "cut", "retype", 0, 1, -1, 10**6]))
    if damage == "drop":
        del arrays[name]
    elif damage == "cut":
        arrays[name] = arrays[name][:-1]
    elif damage == "retype":
        arrays[name] = arrays[name].astype(np.int16)
    else:
        cell = data.draw(st.integers(0, arrays[name].size - 1))
        arrays[name].flat[cell] = np.array(damage).astype(arrays[name].dtype)
    try:
        rebuilt = Blend.from_arrays(arrays)
    except ValueError as error:
        assert "is not valid" in str(error)
    else:
        assert np.isfinite(rebuilt.log_probabilities(simulated([9, 9, 9])[0])).all()


def test_a_tree_with_a_loop_is_refused(blend):
    arrays = arrays_of(blend.members.forest) | {"children": blend.members.forest.children.copy()}
    arrays["children"][1] = 0
    with pytest.raises(ValueError, match="'children' is not valid"):
        Trees.from_arrays(arrays)


@settings(max_examples=4, deadline=None, derandomize=True)
@given(edges=st.sets(st.integers(1, 20_199), min_size=1, max_size=6))
def test_a_sample_keeps_small_classes_and_hard_rows_however_the_table_is_cut(edges):
    y = np.repeat([0, 1], [20_000, 200])
    X = np.random.default_rng(0).normal(size=(len(y), 2))
    X[500:520] += 8
    X[20_000:] += 8

    def drawn(*edges):
        batches = [Batch(X[a:b], y[a:b], {}, a) for a, b in pairwise([0, *edges, len(y)])]

        def scan(summarise):
            return reduce(lambda left, right: right.merge(left), map(summarise, batches))

        with patch.object(sampling, "MOST_ROWS", 1000):
            return sampling.draw(scan, None, None, seed=0)

    whole, cut = drawn(), drawn(*sorted(edges))
    weights = whole.per_row["sample_weight"]
    assert np.array_equal(cut.positions, whole.positions)
    assert np.array_equal(cut.per_row["sample_weight"], weights)
    assert np.array_equal(cut.X, X[whole.positions])
    assert np.isin([*range(500, 520), *range(20_000, 20_200)], whole.positions).all()
    assert len(weights) < 1000
    assert np.bincount(whole.y, weights) == pytest.approx([20_000, 200])
    assert weights[whole.X[:, 0] > 5].sum() == pytest.approx(220, abs=3)


@pytest.mark.parametrize(("rate", "alarms"), [(0.01, 1), (0.05, 9), (0.5, 99)])
def test_the_threshold_is_the_conformal_one(rate, alarms):
    logits = np.c_[np.zeros(199), np.random.default_rng(0).normal(size=199)]
    held_out = HeldOut(logits, np.zeros(199, int), np.ones(199))
    assert (logits + offsets_for_rate(rate, np.zeros(2), 0, held_out)).argmax(1).sum() == alarms
