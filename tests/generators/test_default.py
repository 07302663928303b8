import numpy as np
import pytest
from imblearn.over_sampling import SMOTE
from scipy.spatial.distance import cdist
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from upwell import Oversampler
from upwell.generators.default.donors import _peers
from upwell.generators.default.fit import _in_company, _neighbourhoods
from upwell.generators.default.straightening import learn_straightening


def new_rows(common, rare, **settings):
    X, y = (
        np.vstack([*common, rare]),
        np.repeat(range(len(common) + 1), [*map(len, common), len(rare)]),
    )
    sampler = Oversampler(random_state=0, bounds=(-np.inf, np.inf), **settings)
    return sampler.fit(X, y).sample(4000)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_one_rare_row_borrows_the_majoritys_correlation(rng):
    common = rng.multivariate_normal([0, 0], [[1, 0.95], [0.95, 1]], 1000)
    assert np.corrcoef(new_rows([common], np.zeros((1, 2))).T)[0, 1] > 0.6


@pytest.mark.parametrize("columns", [5, 100])
def test_one_rare_row_gives_more_different_rows_than_there_are_donors(rng, columns):
    new = new_rows([rng.normal(size=(100, columns))], np.ones((1, columns)))
    assert len(np.unique(new, axis=0)) > 0.99 * len(new)


def test_many_rare_rows_keep_their_own_mean_and_covariance(rng):
    covariance = np.array([[1, -0.8], [-0.8, 1]])
    rare = rng.multivariate_normal([3, 3], covariance, 1000)
    new = new_rows([rng.normal(size=(3000, 2))], rare)
    assert np.allclose(new.mean(axis=0), 3, atol=0.1)
    assert np.allclose(np.cov(new.T), covariance, atol=0.15)


def test_clusters_of_rare_rows_stay_apart(rng):
    rare = rng.normal(0, 0.3, (60, 3)) + np.repeat([[6], [-6]], 30, axis=0)
    new = new_rows([rng.normal(size=(500, 3))], rare)
    assert np.mean(np.linalg.norm(new, axis=1) < 4) < 0.02


def test_variation_is_borrowed_within_each_common_class(rng):
    common = [rng.normal(size=(300, 2)) + [shift, 0] for shift in (-50, 50)]  # noqa: RUF005
    quartiles = np.percentile(
        new_rows(common, rng.normal(size=(4, 2)), spread=0.1), [25, 75], axis=0
    )
    assert np.ptp(quartiles[:, 0]) < 3


@pytest.mark.parametrize("count", [2, 31, 32, 70])
def test_a_peer_is_the_nearest_other_row_of_its_group(rng, count):
    rows = rng.normal(size=(count, 5)).astype(np.float32)
    distances = cdist(rows, rows) + np.diag(np.full(count, np.inf))
    peers = _peers(rows)
    assert np.array_equal(peers[:32], distances[:32, :32].argmin(axis=1))
    assert (distances[np.arange(count), peers] <= np.median(distances, axis=1)).all()


def test_donors_take_turns_across_blocks(rng):
    # From one rare row, a narrow table's new row is its donor's, but for the few swapped cells.
    X = np.vstack([rng.normal(size=(1000, 1)), [[0.0]]])
    sampler = Oversampler(spread=0.01, random_state=0, bounds=(-np.inf, np.inf))
    new = sampler.fit_resample(X, np.arange(1001) == 1000)[0][1001:]
    assert len(np.unique(new)) > 0.97 * len(new)  # drawn at random, 63% would differ


def test_no_trail_of_rows_crosses_a_wide_gap(rng):
    new = new_rows([rng.normal(size=(500, 4))], rng.normal(40, 1, (10, 4)))
    assert np.quantile(np.median(new, axis=1), 0.05) > 35


@pytest.mark.parametrize("outlier", [-999, 9999, 1e6])
@pytest.mark.parametrize("count", [1, 5])
def test_a_code_for_unknown_among_the_common_rows_hardly_moves_the_new_rows(rng, outlier, count):
    common, rare = rng.normal(size=(200, 3)), rng.normal([4, 0, 0], 1, (5, 3))
    clean = np.median(new_rows([common], rare), axis=0)
    common[:count, 0] = outlier
    np.testing.assert_allclose(np.median(new_rows([common], rare), axis=0), clean, atol=0.7)


@pytest.mark.parametrize("far", [-40, 40, 1000])
@pytest.mark.parametrize("count", [40, 140])
def test_a_far_cluster_of_common_rows_hardly_moves_the_new_rows(rng, far, count):
    common, rare = rng.normal(size=(200, 3)), rng.normal([2, 0, 0], 1, (6, 3))
    clean = np.percentile(new_rows([common], rare)[:, 0], [10, 50, 90])
    common[:count, 0] += far
    new = new_rows([common], rare)[:, 0]
    np.testing.assert_allclose(np.percentile(new, [10, 50, 90]), clean, atol=1)


def test_a_column_that_is_mostly_zero_has_no_far_cluster():
    column = np.repeat(np.float32([0, 1, 255]), [200, 40, 16])[:, None]
    assert learn_straightening(column, column[:4], 1.0).high[0] > 255


def test_a_far_cluster_that_holds_rare_rows_gets_new_ones(rng):
    common, rare = rng.normal(size=(200, 3)), rng.normal([2, 0, 0], 1, (20, 3))
    common[:60, 0] += 100
    rare[:4, 0] += 100
    assert (new_rows([common], rare)[:, 0] > 80).mean() > 0.05


def test_one_wild_rare_value_does_not_scatter_the_class(rng):
    rare = rng.normal(4, 1, (8, 3))
    rare[0, 0] = 9999
    assert 0 < np.median(new_rows([rng.normal(size=(200, 3))], rare)[:, 0]) < 12


@pytest.mark.parametrize(("columns", "spread"), [(1, 1), (2, 1), (6, 10)])
def test_no_new_row_is_a_common_row(rng, columns, spread):
    common = rng.normal(size=(100, columns))
    new = new_rows([common], np.full((1, columns), 20.0), spread=spread)
    assert (cdist(new, common).min(axis=1) < 1e-5).mean() < 0.002


def test_straightening_solves_its_quadratic_and_leaves_normal_columns_nearly_alone(rng):
    rows = np.column_stack([rng.normal(size=256), rng.lognormal(0, 1.2, 256)]).astype(np.float32)
    medians, bends, *_ = straightening = learn_straightening(rows, rows[:4], 1.0)
    y, mean, scatter = straightening.apply(rows, common=True)
    assert bends[0] < 0.1 < 0.4 < bends[1]
    assert np.allclose(medians + y + bends * y * np.abs(y), rows, atol=1e-4)
    assert np.allclose([mean, scatter / 256], [y.mean(axis=0), y.var(axis=0)], atol=1e-4)


@pytest.mark.parametrize(("load", "rare"), [(load_breast_cancer, 0), (load_digits, 8)])
def test_four_real_rows_go_further_than_with_smote(rng, load, rare):
    X, y = load(return_X_y=True)
    X, y, gains = StandardScaler().fit_transform(X), y == rare, []
    for seed in range(5):
        train = np.r_[
            rng.permutation(np.flatnonzero(y))[:4], rng.permutation(np.flatnonzero(~y))[:200]
        ]
        test = np.delete(np.arange(len(y)), train)
        models = [
            SVC().fit(*sampler.fit_resample(X[train], y[train]))
            for sampler in (Oversampler(random_state=seed), SMOTE(k_neighbors=3, random_state=seed))
        ]
        ours, smote = (balanced_accuracy_score(y[test], model.predict(X[test])) for model in models)
        gains.append(ours - smote)
    assert np.mean(gains) > 0.05


@pytest.mark.parametrize("shift", [0, 0.7, 3])
def test_company_is_the_share_of_rare_rows_whose_nearest_row_is_rare(rng, shift):
    rare = rng.normal(shift, 1, (30, 8)).astype("f4")
    common = rng.normal(size=(200, 8)).astype("f4")
    distances = cdist(rare, np.vstack([rare, common]))
    np.fill_diagonal(distances, np.inf)
    residuals = rare - rare.mean(axis=0)
    company = _in_company(residuals, _neighbourhoods(residuals)[1], common, rare.mean(axis=0))
    assert company == np.mean(distances.argmin(axis=1) < len(rare))


def test_a_tight_class_between_common_clusters_hardly_reaches_into_them(rng):
    centres = rng.normal(0, 1, (3, 20))
    centres = np.vstack([centres, -centres])
    common, unseen = (rng.normal(centres.repeat(50, axis=0), 0.5) for _ in range(2))
    new = new_rows([common], rng.normal(0, 0.5, (10, 20)))[:300]
    assert np.mean(cdist(unseen, new).min(axis=1) < cdist(unseen, common).min(axis=1)) < 0.07


def test_scarce_flags_stay_near_the_rare_classs_rate(rng):
    common, rare = 1.0 * (rng.random((1000, 40)) < 0.03), 1.0 * (rng.random((100, 40)) < 0.3)
    assert new_rows([common], rare).mean() == pytest.approx(rare.mean(), abs=0.06)


@pytest.mark.parametrize(("columns", "bent"), [(2, True), (40, False)])
def test_mostly_empty_amounts_are_bent_only_where_they_are_few(rng, columns, bent):
    rows = (rng.lognormal(size=(260, columns)) * (rng.random((260, columns)) < 0.1)).astype("f4")
    assert ((learn_straightening(rows[:256], rows[256:], 0.7).bends > 0) == bent).all()


def test_columns_that_may_not_be_bent_do_not_count_as_mostly_empty(rng):
    rows = (rng.lognormal(size=(260, 40)) * (rng.random((260, 40)) < 0.1)).astype("f4")
    allowed = np.arange(40) < 2
    bends = learn_straightening(rows[:256], rows[256:], 0.7 * allowed).bends
    assert np.array_equal(bends > 0, allowed)
