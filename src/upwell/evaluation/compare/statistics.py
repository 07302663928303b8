"""The significance tests that the two sources use. Higher scores are better throughout."""

from dataclasses import dataclass

import numpy as np
from baycomp import SignedRankTest
from numpy.typing import ArrayLike, NDArray
from scipy import stats


@dataclass(frozen=True)
class TTest:
    """A t statistic and its two-sided p-value."""

    statistic: float
    p_value: float


@dataclass(frozen=True)
class Friedman:
    """Friedman's test with Nemenyi's comparisons."""

    statistic: float
    p_value: float
    mean_ranks: NDArray[np.float64]
    """One per method. The best possible is 1."""
    critical_difference: float
    """Two methods differ if their mean ranks are further apart than this."""
    pairwise_p: NDArray[np.float64]
    """Nemenyi's p-values, methods by methods."""


@dataclass(frozen=True)
class SignedTest:
    """Posterior probabilities that the first method is better, about equal, or worse."""

    better: float
    equivalent: float
    worse: float


def five_by_two_t_test(first: ArrayLike, second: ArrayLike) -> TTest:
    """Dietterich's (1998) paired t test for 5×2 cross-validation.

    Parameters
    ----------
    first, second : ten scores each, as 5 repeats by 2 folds or flat in that order.

    Returns
    -------
    TTest
        As published, the numerator is the difference on the first fold alone.
    """
    differences = np.subtract(first, second, dtype=float)
    if differences.shape not in {(10,), (5, 2)}:
        raise ValueError(f"The 5×2 test needs 5 repeats of 2 folds; got {differences.shape}.")
    differences = differences.reshape(5, 2)
    if differences[0, 0] == 0:
        return TTest(0.0, 1.0)
    with np.errstate(divide="ignore"):
        statistic = differences[0, 0] / np.sqrt(differences.var(axis=1, ddof=1).mean())
    return TTest(float(statistic), float(2 * stats.t.sf(abs(statistic), df=5)))


def friedman_nemenyi(scores: ArrayLike, alpha: float = 0.05) -> Friedman:
    """Friedman's test over independent blocks, and Nemenyi's test of each pair of methods.

    Parameters
    ----------
    scores : matrix of blocks (such as data sets) by three or more methods.
    alpha : float
        The level of the critical difference.

    Returns
    -------
    Friedman
    """
    table = np.asarray(scores, dtype=float)
    if table.ndim != 2 or table.shape[0] < 2 or table.shape[1] < 3:
        raise ValueError(f"Friedman's test needs 2 blocks by 3 methods or more; got {table.shape}.")
    if not np.isfinite(table).all():
        raise ValueError("Friedman's test needs a score for every method in every block.")
    blocks, methods = table.shape
    all_tied = not np.ptp(table, axis=1).any()
    statistic, p_value = (0.0, 1.0) if all_tied else stats.friedmanchisquare(*table.T)
    mean_ranks = stats.rankdata(-table, axis=1).mean(axis=0)
    error = np.sqrt(methods * (methods + 1) / (12 * blocks))
    spread = stats.studentized_range(methods, np.inf)
    gaps, where = np.unique(np.abs(mean_ranks[:, None] - mean_ranks), return_inverse=True)
    return Friedman(
        float(statistic),
        float(p_value),
        mean_ranks,
        float(spread.isf(alpha) * error),
        spread.sf(gaps / error)[where].reshape(methods, methods),
    )


def bayesian_signed_test(
    first: ArrayLike,
    second: ArrayLike,
    rope: float = 0.01,
    *,
    samples: int = 20_000,
    random_state: int = 0,
) -> SignedTest:
    """The Bayesian signed-rank test of Benavoli et al. (2014), with s = 0.5 and z0 = 0.

    Parameters
    ----------
    first, second : a score per independent block, such as a data set.
    rope : float
        Differences smaller than this count as practically none.
    samples : int
        Draws from the posterior.
    random_state : int

    Returns
    -------
    SignedTest
    """
    pair = np.asarray(first, dtype=float), np.asarray(second, dtype=float)
    if not np.isfinite(pair[0] - pair[1]).all():
        raise ValueError("The signed test needs both scores in every block.")
    posterior = SignedRankTest(*pair, rope, nsamples=samples, random_state=random_state)
    return SignedTest(*map(float, posterior.probs()))
