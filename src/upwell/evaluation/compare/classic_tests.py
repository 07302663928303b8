"""The sources' three tests, which support the verdict and do not decide it. Higher is better."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from upwell.evaluation.compare.verdict import Verdict

ROPE = 0.01
"""The region of practical equivalence: smaller differences count as none."""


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


def classic_tests(verdict: Verdict) -> dict[str, Any]:
    """The tests that the study's splits and methods allow, as plain data.

    Friedman's and the signed test need independent blocks, which repeated folds are not. Their
    blocks are disjoint parts of the rows.
    """
    outcome = verdict.outcome
    if not outcome.study.design.splits:
        return {}
    estimates = outcome.estimates(verdict.metric)
    tests: dict[str, Any] = {"blocks": estimates.parts}
    if verdict.overall:
        pair = [verdict.overall.gain.pipeline, verdict.overall.gain.rival]
        with_it, without = estimates.by_part[pair]
        signed = bayesian_signed_test(with_it, without, ROPE, samples=4000)
        tests["bayesian_signed"] = asdict(signed) | {"rope": ROPE}
        if outcome.study.design.five_by_two:
            t_test = five_by_two_t_test(*estimates.by_split[pair])
            tried = sum(pipeline.oversamples for pipeline in outcome.pipelines)
            tests["five_by_two"] = {
                # Folds that all agree make t infinite, which JSON cannot hold.
                "statistic": t_test.statistic if math.isfinite(t_test.statistic) else None,
                "p_value": t_test.p_value,
                "adjusted_p": min(1.0, t_test.p_value * tried),
            }
    best = verdict.best_of_each_method
    if len(best) >= 3:
        friedman = friedman_nemenyi(estimates.by_part[list(best.values())].T)
        tests["friedman"] = {
            "statistic": friedman.statistic,
            "p_value": friedman.p_value,
            "critical_difference": friedman.critical_difference,
            "mean_ranks": dict(zip(best, friedman.mean_ranks.tolist(), strict=True)),
        }
    return tests


def five_by_two_t_test(first: ArrayLike, second: ArrayLike) -> TTest:
    """Dietterich's (1998) paired t test of ten scores each, repeat after repeat.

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
    """Friedman's and Nemenyi's tests, on a matrix of independent blocks by methods."""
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
    rope: float = ROPE,
    *,
    samples: int = 20_000,
    random_state: int = 0,
) -> SignedTest:
    """The signed-rank test of Benavoli et al. (2014) on a score per independent block.

    The prior is a Dirichlet process of strength 0.5, centred on a difference of 0.
    """
    differences = np.append(0, np.subtract(first, second, dtype=float))
    if not np.isfinite(differences).all():
        raise ValueError("The signed test needs both scores in every block.")
    strengths = np.append(0.5, np.ones(len(differences) - 1))
    weights = np.random.default_rng(random_state).dirichlet(strengths, samples)
    means = (differences[:, None] + differences) / 2
    better, worse = (
        (weights @ np.heaviside(side * means - rope, 0.5) * weights).sum(axis=1) for side in (1, -1)
    )
    likeliest = np.argmax([better, 1 - better - worse, worse], axis=0)
    return SignedTest(*(np.bincount(likeliest, minlength=3) / samples).tolist())
