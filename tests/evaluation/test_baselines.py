import numpy as np
import pytest
from scipy import sparse

from upwell.evaluation.compare.baselines import SMOTE, SMOTEOneSided, baselines


def table(rare, common=120):
    X = np.random.default_rng(0).normal(size=(common + rare, 5))
    return X, np.array(["common"] * common + ["rare"] * rare)


@pytest.mark.parametrize("name", baselines())
@pytest.mark.parametrize("rare", [2, 12])
def test_every_baseline_works_on_a_tiny_class_and_repeats(name, rare):
    X, y = table(rare)
    first, second = (baselines(random_state=0)[name].fit_resample(X, y) for _ in range(2))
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


def test_one_sided_selection_drops_easy_common_rows_alone():
    pytest.importorskip("imblearn")
    X, y = table(6)
    X[y == "rare"] += 4
    labels = SMOTEOneSided(random_state=0).fit_resample(X, y)[1]
    assert (labels == "rare").sum() == 120 > 2 * (labels == "common").sum()
