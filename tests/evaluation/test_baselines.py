import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

from upwell.evaluation.compare.baselines import (
    SMOTE,
    Duplication,
    SMOTEOneSided,
    SMOTETomek,
    variants,
)

BASELINES = {"duplication": Duplication(), "SMOTE": SMOTE(), **variants(for_sparse=False)}


def table(rare, common=120):
    X = np.random.default_rng(0).normal(size=(common + rare, 5))
    return X, np.array(["common"] * common + ["rare"] * rare)


@pytest.mark.parametrize("name", BASELINES)
@pytest.mark.parametrize("rare", [2, 12])
def test_every_baseline_works_on_a_tiny_class_and_repeats(name, rare):
    X, y = table(rare)
    sampler = clone(BASELINES[name]).set_params(random_state=0)
    first, second = (sampler.fit_resample(X, y) for _ in range(2))
    assert np.array_equal(first[0], second[0])
    assert (first[1] == "rare").sum() >= (rare if name == "Borderline SMOTE" else 100)


def test_smote_draws_from_the_same_distribution_as_imbalanced_learn():
    reference = pytest.importorskip("imblearn.over_sampling").SMOTE(random_state=0)
    X, y = table(15, common=20_000)
    ours, theirs = (s.fit_resample(X, y)[0][len(X) :] for s in (SMOTE(random_state=0), reference))
    assert ours.mean(axis=0) == pytest.approx(theirs.mean(axis=0), abs=0.03)
    assert np.cov(ours.T) == pytest.approx(np.cov(theirs.T), abs=0.04)


def test_smote_gives_the_same_rows_for_a_sparse_matrix():
    X, y = table(6)
    X[X < 0.3], X[:, 1] = 0, 0
    dense = SMOTE(random_state=0).fit_resample(X, y)[0]
    rows = SMOTE(random_state=0).fit_resample(sparse.csr_array(X), y)[0]
    assert sparse.issparse(rows) and rows.toarray() == pytest.approx(dense)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("sizes", [(200, 40), (200, 60, 30)])
def test_tomek_links_are_those_of_imbalanced_learn(sizes, container):
    links = pytest.importorskip("imblearn.under_sampling").TomekLinks(sampling_strategy="all")
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = container(np.random.default_rng(0).normal(size=(len(y), 2)))
    expected, _ = links.fit_resample(*SMOTE(random_state=0).fit_resample(X, y))
    rows, labels = SMOTETomek(random_state=0).fit_resample(X, y)
    assert len(labels) < 200 * len(sizes)
    assert np.array_equal(*(np.sort(sparse.csr_array(each).data) for each in (rows, expected)))


def test_one_sided_selection_keeps_as_many_rows_as_imbalanced_learn():
    selection = pytest.importorskip("imblearn.under_sampling").OneSidedSelection
    X, y = table(40)
    X, y = X[::-1, :2], y[::-1]  # Of classes that tie, it protects the first that it meets.
    ours, theirs = [], []
    for seed in range(10):
        ours.append(len(SMOTEOneSided(random_state=seed).fit_resample(X, y)[1]))
        grown = SMOTE(random_state=seed).fit_resample(X, y)
        thinning = selection(sampling_strategy=["common"], random_state=seed)
        theirs.append(len(thinning.fit_resample(*grown)[1]))
    assert np.mean(ours) == pytest.approx(np.mean(theirs), abs=2) and max(ours) < 235


def test_one_sided_selection_drops_easy_common_rows_alone():
    X, y = table(6)
    X[y == "rare"] += 4
    labels = SMOTEOneSided(random_state=0).fit_resample(X, y)[1]
    assert (labels == "rare").sum() == 120 > 2 * (labels == "common").sum()
