from functools import reduce
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from imblearn.utils import check_sampling_strategy
from scipy import stats
from sklearn.base import clone

import upwell
from upwell.runtime.random import normals, uniforms
from upwell.synthesis.strategy import rows_to_add
from upwell.synthesis.summary import Summary
from upwell.synthesis.synthesiser import Synthesiser
from upwell.tables.labels import Labels

rng = np.random.default_rng(0)
y = rng.permutation(np.repeat([0, 1, 2], [24_000, 300, 9]))
X = rng.normal(size=(len(y), 50)) + y[:, None]


@pytest.mark.parametrize(
    "strategy",
    ["auto", "minority", "not minority", "not majority", "all", {1: 400}, lambda y: {2: len(y)}],
)
def test_strategies_agree_with_imbalanced_learn(strategy):
    expected = check_sampling_strategy(strategy, y, "over-sampling")
    assert rows_to_add(Labels.read(y).counts, strategy) == dict(expected)


@settings(max_examples=6)
@given(cuts=st.sets(st.integers(1, len(y) - 1), min_size=1, max_size=4), rows=st.integers(1, 9000))
def test_any_split_and_any_chunks_give_the_rows_of_one_call(cuts, rows):
    sampler = upwell.Oversampler(random_state=1)
    whole, _ = sampler.fit_resample(X, y)
    recipe = sampler.recipe()
    parts = [
        Summary.of(X[start:stop], y[start:stop], seed=recipe.seed, start=start)
        for start, stop in pairwise([0, *sorted(cuts), len(y)])
    ]
    synthesiser = Synthesiser.learn(reduce(Summary.merge, parts[::-1]), recipe)
    new = [synthesiser.generate(chunk).X for chunk in synthesiser.chunks(rows)]
    assert np.array_equal(np.vstack(new), whole[len(y) :])


@pytest.mark.parametrize(
    "sampler", [upwell.Oversampler(), upwell.PCAOversampler(), upwell.SWIM("gmm")]
)
def test_threads_change_nothing(sampler):
    sampler = clone(sampler).set_params(random_state=0)
    results = [sampler.set_params(n_jobs=count).fit_resample(X, y)[0] for count in (1, 3)]
    assert np.array_equal(*results)


def test_each_of_many_classes_learns_from_a_few_rows_of_the_largest():
    y = np.repeat(range(40), range(100, 20, -2))
    X = rng.normal(size=(len(y), 3)) + 100 * y[:, None]
    model = upwell.Oversampler(random_state=0).fit(X, y).models_[39]
    sizes = np.bincount(model.donors.classes)
    assert len(sizes) == 16 and sizes.min() >= 13 and 256 <= sizes.sum() <= 256 + 16
    # The classes lie evenly along a line, so a mean's distance gives its class.
    means = model.donors.class_means[:, 0]
    assert np.allclose(
        (model.mean[0] - means) / (means[1] - means[0]), range(39, 23, -1), rtol=0.02
    )


def test_the_sample_of_a_class_is_uniform_over_the_table():
    summary = Summary.of(X, y, seed=3, needed={0: 2000})
    assert summary.sizes == {0: 2000, 1: 300, 2: 9}
    assert np.array_equal(summary.rows, X[summary.positions])
    assert stats.kstest(summary.positions[:2000] / len(y), "uniform").pvalue > 0.01


@pytest.mark.parametrize(("draw", "law"), [(normals, "norm"), (uniforms, "uniform")])
def test_draws_follow_their_law_and_are_uncorrelated(draw, law):
    values = draw(7, 5000, 20)
    assert stats.kstest(values.ravel(), law).pvalue > 0.01
    assert np.abs(np.corrcoef(np.hstack([values, draw(8, 5000, 20)]).T) - np.eye(40)).max() < 0.06


def test_the_output_must_fit_the_memory_that_the_process_may_use(monkeypatch):
    monkeypatch.setattr("upwell.synthesis.synthesiser.memory_limit", lambda: X.nbytes)
    with pytest.raises(MemoryError, match="this process may use"):
        upwell.Oversampler().fit_resample(X, y)


def test_a_class_borrows_only_from_the_classes_that_outnumber_it():
    y = np.repeat(range(3), [300, 100, 5])
    X = rng.normal(size=(len(y), 3)) + 10 * y[:, None]
    models = upwell.Oversampler(random_state=0).fit(X, y).models_
    lenders = {k: set(model.donors.classes[model.order].tolist()) for k, model in models.items()}
    assert lenders == {1: {0}, 2: {0, 1}}


def test_a_class_far_from_all_others_is_not_winsorised_towards_them():
    y = np.repeat(range(4), [900, 200, 100, 5])
    X = rng.normal(size=(len(y), 2)) + 500 * (y == 3)[:, None]
    new = upwell.Oversampler(random_state=0).fit(X, y).sample(200, 3)
    assert abs(np.median(new) - 500) < 5
