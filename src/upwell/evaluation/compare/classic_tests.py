"""The sources' three tests, which support the verdict and do not decide it. Higher is better."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from upwell.evaluation.compare.candidates import OVERSAMPLING
from upwell.evaluation.compare.verdict import Verdict
from upwell.runtime.types import Floats

ROPE = 0.01
"""The region of practical equivalence: smaller differences count as none."""


class TTest(NamedTuple):
    statistic: float
    p_value: float


class Friedman(NamedTuple):
    statistic: float
    p_value: float
    mean_ranks: Floats
    """One per method. The best possible is 1."""
    critical_difference: float
    """Two methods differ if their mean ranks are further apart than this."""
    error: float

    @property
    def pairwise_p(self) -> Floats:
        """Nemenyi's p-values, methods by methods."""
        gaps = np.abs(self.mean_ranks[:, None] - self.mean_ranks)
        return stats.studentized_range.sf(gaps / self.error, len(gaps), np.inf)


class SignedTest(NamedTuple):
    """Posterior probabilities that the first method is better, about equal, or worse."""

    better: float
    equivalent: float
    worse: float


def classic_tests(verdict: Verdict) -> dict[str, object]:
    """The tests that the study's splits and methods allow, as plain data.

    Friedman's and the signed test need independent blocks, which repeated folds are not. Their
    blocks are disjoint parts of the rows.
    """
    outcome = verdict.outcome
    if not (estimates := outcome.estimates.get(outcome.metric)):
        return {}
    tests: dict[str, object] = {"blocks": estimates.parts}
    if verdict.overall:
        pair = [verdict.overall.gain.pipeline, verdict.overall.gain.rival]
        with_it, without = estimates.by_part[pair]
        signed = bayesian_signed_test(with_it, without, samples=4000)
        tests["bayesian_signed"] = signed._asdict() | {"rope": ROPE}
        if outcome.design.five_by_two:
            statistic, p_value = five_by_two_t_test(*estimates.by_split[pair])
            tests["five_by_two"] = {
                # Folds that all agree make t infinite, which JSON cannot hold.
                "statistic": statistic if np.isfinite(statistic) else None,
                "p_value": p_value,
                "adjusted_p": min(1.0, p_value * len(outcome.on_side(OVERSAMPLING))),
            }
    if len(outcome.leaders) >= 3:
        friedman = friedman_nemenyi(estimates.by_part[list(outcome.leaders.values())].T)
        tests["friedman"] = {
            "statistic": friedman.statistic,
            "p_value": friedman.p_value,
            "critical_difference": friedman.critical_difference,
            "mean_ranks": dict(zip(outcome.leaders, friedman.mean_ranks.tolist(), strict=True)),
        }
    return tests


def five_by_two_t_test(first: ArrayLike, second: ArrayLike) -> TTest:
    """Dietterich's (1998) paired t test of ten scores each, repeat after repeat.

    As published, the numerator is the difference on the first fold alone.
    """
    differences = np.subtract(first, second, dtype=float).reshape(5, 2)
    if differences[0, 0] == 0:
        return TTest(0.0, 1.0)
    with np.errstate(divide="ignore"):
        statistic = differences[0, 0] / np.sqrt(differences.var(axis=1, ddof=1).mean())
    return TTest(float(statistic), float(2 * stats.t.sf(abs(statistic), df=5)))


def friedman_nemenyi(scores: ArrayLike) -> Friedman:
    """Friedman's test, and Nemenyi's at 5%, on a matrix of independent blocks by methods."""
    table = np.asarray(scores, dtype=float)
    blocks, methods = table.shape
    all_tied = not np.ptp(table, axis=1).any()
    statistic, p_value = (0.0, 1.0) if all_tied else stats.friedmanchisquare(*table.T)
    error = np.sqrt(methods * (methods + 1) / (12 * blocks))
    critical = stats.studentized_range.isf(0.05, methods, np.inf) * error
    mean_ranks = stats.rankdata(-table, axis=1).mean(axis=0)
    return Friedman(float(statistic), float(p_value), mean_ranks, float(critical), error)


def bayesian_signed_test(first: ArrayLike, second: ArrayLike, samples: int = 20_000) -> SignedTest:
    """The signed-rank test of Benavoli et al. (2014) on a score per independent block.

    The prior is a Dirichlet process of strength 0.5, centred on a difference of 0.
    """
    differences = np.append(0, np.subtract(first, second, dtype=float))
    strengths = np.append(0.5, np.ones(len(differences) - 1))
    weights = np.random.default_rng(0).dirichlet(strengths, samples)
    means = (differences[:, None] + differences) / 2
    better, worse = (
        (weights @ np.heaviside(side * means - ROPE, 0.5) * weights).sum(axis=1) for side in (1, -1)
    )
    likeliest = np.argmax([better, 1 - better - worse, worse], axis=0)
    return SignedTest(*(np.bincount(likeliest, minlength=3) / samples).tolist())
