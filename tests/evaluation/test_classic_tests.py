import numpy as np
import pytest

from upwell.evaluation.compare.classic_tests import bayesian_signed, five_by_two, friedman


def test_five_by_two_follows_dietterichs_formula():
    # Each repeat's variance is 2 × 0.01², and t = 2.571 is the 5% point at 5 degrees of freedom.
    top = 2.571 * np.sqrt(2) * 0.01
    result = five_by_two(np.tile([top, top - 0.02], 5), tried=3)
    expected = {"statistic": 2.571, "p_value": 0.05, "adjusted_p": 0.15}
    assert result == pytest.approx(expected, abs=2e-4)
    assert five_by_two(np.zeros(10), 1)["p_value"] == 1
    assert five_by_two(np.ones(10), 1) == {"statistic": None, "p_value": 0, "adjusted_p": 0}


def test_friedman_and_nemenyi_match_the_formula_and_the_tabled_quantile():
    scores = np.array([[4, 3, 2, 1]] * 10 + [[3, 4, 1, 2]] * 4)
    result = friedman(dict(zip("abcd", scores.T, strict=True)))
    ranks = np.array([18, 24, 46, 52]) / 14
    assert list(result["mean_ranks"].values()) == pytest.approx(ranks)
    assert result["statistic"] == pytest.approx(12 * 14 / 20 * (np.sum(ranks**2) - 25))
    assert result["critical_difference"] == pytest.approx(2.569 * np.sqrt(20 / 84), abs=1e-3)
    assert friedman(dict.fromkeys("abc", np.ones(5)))["p_value"] == 1


def test_signed_test_agrees_with_baycomp():
    gains = np.array([21, 49, 38, -11, -28, -9, 11, -60, 3, -27, -12, -6]) / 1000
    result = bayesian_signed(gains, 20_000)
    # From baycomp 1.0.3, by the test's authors, with 50,000 draws.
    expected = pytest.approx([0.2604, 0.3542, 0.3854], abs=0.012)
    assert [result["better"], result["equivalent"], result["worse"]] == expected


@pytest.mark.parametrize(
    ("shift", "outcome"), [(0.05, "better"), (0.0, "equivalent"), (-0.05, "worse")]
)
def test_signed_test_points_the_right_way(shift, outcome):
    base = np.linspace(0.5, 0.9, 20)
    result = bayesian_signed(shift + 0.002 * np.sin(base * 99), samples=500)
    assert result[outcome] > 0.99
