import numpy as np
import pytest

from upwell.evaluation.compare.intervals import TRAINING_FACTOR, Estimates


def estimates(by_row, splits=1):
    """Of a metric that is the mean over rows, given as pipelines by rows."""
    rows, means = by_row.shape[1], by_row.mean(axis=1)
    left_out = (by_row.sum(axis=1, keepdims=True) - by_row) / (rows - 1)
    return Estimates(means, left_out, np.tile(means[:, None], splits), 0.5 / rows)


def test_the_jackknife_gives_the_variance_of_a_mean_however_often_it_is_repeated():
    by_row = np.random.default_rng(0).normal(size=(3, 25))
    expected = TRAINING_FACTOR * np.cov(by_row) / 25 + np.eye(3) * 0.02**2 / 2
    assert estimates(by_row, splits=100).covariance == pytest.approx(expected)


def test_the_luckiest_of_many_equal_methods_is_seldom_called_better():
    rng, claims = np.random.default_rng(0), 0
    for _ in range(100):
        gains = estimates(rng.normal(size=(21, 20))).gains(range(1, 21), [0])
        claims += any(gain.low > 0 for gain in gains)
    assert claims <= 3


@pytest.mark.parametrize(("rows", "shown"), [(4, False), (12, True)])
def test_a_few_rows_that_all_agree_prove_nothing(rows, shown):
    by_row = np.array([[0.5] * rows, *[[1.0] * rows] * 3])
    assert (estimates(by_row).gains([1, 2, 3], [0])[0].low > 0) == shown


def test_a_gain_must_hold_against_every_rival():
    noise = np.random.default_rng(0).normal(0, 1, 30)
    by_row = np.array([np.full(30, 0.6), noise - noise.mean() + 0.55, np.full(30, 0.8)])
    against_one, against_both = (estimates(by_row).gains([2], r)[0] for r in ([0], [0, 1]))
    assert against_one.low > 0 > against_both.low
    assert against_both.rival == 0 and against_both.estimate == pytest.approx(0.2)
