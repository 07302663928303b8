import numpy as np
import pytest
from imblearn.over_sampling import SMOTE
from scipy.spatial.distance import cdist
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from upwell import Oversampler
from upwell.generators.base import Minorities
from upwell.generators.default.classes import Classes
from upwell.generators.default.peers import nearest_in_class
from upwell.generators.default.statistics import neighbourhood
from upwell.generators.default.tails import learn_tails
from upwell.generators.default.tuning import TUNING


def new_rows(majority, minority, **settings):
    X, y = (
        np.vstack([*majority, minority]),
        np.repeat(range(len(majority) + 1), [*map(len, majority), len(minority)]),
    )
    sampler = Oversampler(random_state=0, **settings)
    return sampler.fit(X, y).sample(4000)


def tails_of(majority, minority, numeric=None):
    numeric = np.ones(majority.shape[1], bool) if numeric is None else numeric
    minorities = Minorities(minority, *np.array([[0], [len(minority)], [1], [len(majority)]]))
    return learn_tails(majority, minorities, numeric, TUNING)[0]


def compress(rows, to_median, *tails):
    classes = Classes.compress(rows, np.array([0]), np.array([len(rows)]), tails, to_median)
    return classes.rows, classes.means[0], classes.scatters[0]


def find_peers(rows, edges):
    return nearest_in_class(rows, edges, 32, 1)[:, 0]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_one_minority_row_borrows_the_majoritys_correlation(rng):
    majority = rng.multivariate_normal([0, 0], [[1, 0.95], [0.95, 1]], 1000)
    assert np.corrcoef(new_rows([majority], np.zeros((1, 2))).T)[0, 1] > 0.6


@pytest.mark.parametrize("columns", [5, 100])
def test_one_minority_row_gives_more_different_rows_than_there_are_donors(rng, columns):
    new = new_rows([rng.normal(size=(100, columns))], np.ones((1, columns)))
    assert len(np.unique(new, axis=0)) > 0.99 * len(new)


def test_many_minority_rows_keep_their_own_mean_and_covariance(rng):
    covariance = np.array([[1, -0.8], [-0.8, 1]])
    minority = rng.multivariate_normal([3, 3], covariance, 1000)
    new = new_rows([rng.normal(size=(3000, 2))], minority)
    assert np.allclose(new.mean(axis=0), 3, atol=0.1)
    assert np.allclose(np.cov(new.T), covariance, atol=0.15)


def test_clusters_of_minority_rows_stay_apart(rng):
    minority = rng.normal(0, 0.3, (60, 3)) + np.repeat([[6], [-6]], 30, axis=0)
    new = new_rows([rng.normal(size=(500, 3))], minority)
    assert np.mean(np.linalg.norm(new, axis=1) < 4) < 0.02


def test_variation_is_borrowed_within_each_majority_class(rng):
    majority = [rng.normal(size=(300, 2)) + [shift, 0] for shift in (-50, 50)]  # noqa: RUF005
    quartiles = np.percentile(
        new_rows(majority, rng.normal(size=(4, 2)), spread=0.1), [25, 75], axis=0
    )
    assert np.ptp(quartiles[:, 0]) < 3


@pytest.mark.parametrize("count", [2, 31, 32, 70])
def test_a_peer_is_the_nearest_other_row_of_its_group(rng, count):
    rows = rng.normal(size=(count, 5)).astype(np.float32)
    distances = cdist(rows, rows) + np.diag(np.full(count, np.inf))
    peers = find_peers(rows, np.array([0, count]))
    assert np.array_equal(peers[:32], distances[:32, :32].argmin(axis=1))
    assert (distances[np.arange(count), peers] <= np.median(distances, axis=1)).all()


def test_a_peer_is_of_the_same_class_however_small(rng):
    sizes = [3, 40, 1, 32, 7]
    rows, edges = rng.normal(size=(sum(sizes), 5)).astype(np.float32), np.cumsum([0, *sizes])
    classes, peers = np.repeat(range(5), sizes), find_peers(rows, edges)
    assert np.array_equal(classes[peers], classes)
    assert np.flatnonzero(peers == np.arange(len(rows))).tolist() == [43]
    last = cdist(rows[-7:], rows[-7:]) + np.diag(np.full(7, np.inf))
    assert np.array_equal(peers[-7:], edges[-2] + last.argmin(axis=1))


def test_donors_take_turns_across_blocks(rng):
    # From one minority row, a narrow table's new row is its donor's, but for the few swapped cells.
    X = np.vstack([rng.normal(size=(1000, 1)), [[0.0]]])
    sampler = Oversampler(spread=0.01, random_state=0, bounds=(-np.inf, np.inf))
    new = sampler.fit_resample(X, np.arange(1001) == 1000)[0][1001:]
    assert len(np.unique(new)) > 0.97 * len(new)  # drawn at random, 63% would differ


def test_no_trail_of_rows_crosses_a_wide_gap(rng):
    new = new_rows([rng.normal(size=(500, 4))], rng.normal(40, 1, (10, 4)))
    assert np.quantile(np.median(new, axis=1), 0.05) > 35


@pytest.mark.parametrize("outlier", [-999, 9999, 1e6])
@pytest.mark.parametrize("count", [1, 5])
def test_a_sentinel_among_the_majority_rows_hardly_moves_the_new_rows(rng, outlier, count):
    majority, minority = rng.normal(size=(200, 3)), rng.normal([4, 0, 0], 1, (5, 3))
    clean = np.median(new_rows([majority], minority), axis=0)
    majority[:count, 0] = outlier
    np.testing.assert_allclose(np.median(new_rows([majority], minority), axis=0), clean, atol=0.7)


@pytest.mark.parametrize("far", [-40, 40, 1000])
@pytest.mark.parametrize("count", [40, 140])
def test_a_far_cluster_of_majority_rows_hardly_moves_the_new_rows(rng, far, count):
    majority, minority = rng.normal(size=(200, 3)), rng.normal([2, 0, 0], 1, (6, 3))
    clean = np.percentile(new_rows([majority], minority)[:, 0], [10, 50, 90])
    majority[:count, 0] += far
    new = new_rows([majority], minority)[:, 0]
    np.testing.assert_allclose(np.percentile(new, [10, 50, 90]), clean, atol=1)


def test_a_column_that_is_mostly_zero_has_no_far_cluster():
    column = np.repeat(np.float32([0, 1, 255]), [200, 40, 16])[:, None]
    assert tails_of(column, column[:4]).high[0] > 255


def test_a_far_cluster_that_holds_minority_rows_gets_new_ones(rng):
    majority, minority = rng.normal(size=(200, 3)), rng.normal([2, 0, 0], 1, (20, 3))
    majority[:60, 0] += 100
    minority[:4, 0] += 100
    assert (new_rows([majority], minority)[:, 0] > 80).mean() > 0.05


def test_one_wild_minority_value_does_not_scatter_the_class(rng):
    minority = rng.normal(4, 1, (8, 3))
    minority[0, 0] = 9999
    assert 0 < np.median(new_rows([rng.normal(size=(200, 3))], minority)[:, 0]) < 12


@pytest.mark.parametrize(("columns", "spread"), [(1, 1), (2, 1), (6, 10)])
def test_no_new_row_is_a_majority_row(rng, columns, spread):
    majority = rng.normal(size=(100, columns))
    new = new_rows([majority], np.full((1, columns), 20.0), spread=spread)
    assert (cdist(new, majority).min(axis=1) < 1e-5).mean() < 0.002


def test_compression_solves_its_quadratic_and_leaves_normal_columns_nearly_alone(rng):
    rows = np.column_stack([rng.normal(size=256), rng.lognormal(0, 1.2, 256)]).astype(np.float32)
    medians, curvatures, *_ = tails = tails_of(rows, rows[:4])
    y, mean, scatter = compress(rows, True, *tails)
    assert curvatures[0] < 0.1 < 0.4 < curvatures[1]
    assert np.allclose(medians + y + curvatures * y * np.abs(y), rows, atol=1e-4)
    assert np.allclose([mean, scatter / 256], [y.mean(axis=0), y.var(axis=0)], atol=1e-4)


@pytest.mark.parametrize(("load", "minority"), [(load_breast_cancer, 0), (load_digits, 8)])
def test_four_real_rows_go_further_than_with_smote(rng, load, minority):
    X, y = load(return_X_y=True)
    X, y, gains = StandardScaler().fit_transform(X), y == minority, []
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
def test_purity_is_the_share_of_minority_rows_whose_nearest_row_is_minority(rng, shift):
    minority = rng.normal(shift, 1, (30, 8)).astype("f4")
    majority = rng.normal(size=(200, 8)).astype("f4")
    distances = cdist(minority, np.vstack([minority, majority]))
    np.fill_diagonal(distances, np.inf)
    size = np.array([len(minority)])
    own = Classes(minority, np.r_[0, size], size, minority[:1], np.ones_like(minority[:1]))
    nearest = distances[:, :30].argmin(axis=1)
    share = neighbourhood(own, nearest, majority, np.array([len(majority)]))[2]
    assert share == pytest.approx(np.mean(distances.argmin(axis=1) < len(minority)))


def test_a_tight_class_between_majority_clusters_hardly_reaches_into_them(rng):
    centres = rng.normal(0, 1, (3, 20))
    centres = np.vstack([centres, -centres])
    majority, unseen = (rng.normal(centres.repeat(50, axis=0), 0.5) for _ in range(2))
    new = new_rows([majority], rng.normal(0, 0.5, (10, 20)))[:300]
    assert np.mean(cdist(unseen, new).min(axis=1) < cdist(unseen, majority).min(axis=1)) < 0.07


def test_scarce_flags_stay_near_the_minority_classs_rate(rng):
    majority, minority = 1.0 * (rng.random((1000, 40)) < 0.03), 1.0 * (rng.random((100, 40)) < 0.3)
    assert new_rows([majority], minority).mean() == pytest.approx(minority.mean(), abs=0.06)


@pytest.mark.parametrize(("columns", "compressed"), [(2, True), (40, False)])
def test_sparse_amounts_are_compressed_only_where_they_are_few(rng, columns, compressed):
    rows = (rng.lognormal(size=(260, columns)) * (rng.random((260, columns)) < 0.1)).astype("f4")
    assert ((tails_of(rows[:256], rows[256:]).curvatures > 0) == compressed).all()


def test_columns_that_are_never_compressed_do_not_count_as_sparse(rng):
    rows = (rng.lognormal(size=(260, 40)) * (rng.random((260, 40)) < 0.1)).astype("f4")
    allowed = np.arange(40) < 2
    curvatures = tails_of(rows[:256], rows[256:], allowed).curvatures
    assert np.array_equal(curvatures > 0, allowed)
