"""The sources' three tests, which support the verdict and do not decide it. Higher is better."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from scipy import stats

from upwell.evaluation.compare.candidates import OVERSAMPLING
from upwell.evaluation.compare.verdict import Verdict
from upwell.runtime.types import Floats

ROPE = 0.01
"""The region of practical equivalence: smaller differences count as none."""


def classic_tests(verdict: Verdict) -> dict[str, object]:
    """The tests that the study allows. Their blocks are parts of the rows: folds would overlap."""
    outcome = verdict.outcome
    if not (estimates := outcome.estimates.get(outcome.metric)):
        return {}
    tests: dict[str, object] = {"blocks": estimates.parts}
    if gain := verdict.overall:
        by_part, by_split = estimates.by_part, estimates.by_split
        tests["bayesian_signed"] = bayesian_signed(by_part[gain.pipeline] - by_part[gain.rival])
        if outcome.design.five_by_two:
            tried = len(outcome.on_side(OVERSAMPLING))
            tests["five_by_two"] = five_by_two(
                by_split[gain.pipeline] - by_split[gain.rival], tried
            )
    if len(outcome.leaders) >= 3:
        tests["friedman"] = friedman({m: estimates.by_part[n] for m, n in outcome.leaders.items()})
    return tests


def five_by_two(gains: Floats, tried: int) -> dict[str, float | None]:
    """Dietterich's (1998) paired t test. As published, the numerator is the first fold's gain."""
    with np.errstate(divide="ignore"):
        t = float(gains[0] and gains[0] / np.sqrt(gains.reshape(5, 2).var(axis=1, ddof=1).mean()))
    p = float(2 * stats.t.sf(abs(t), df=5))
    # Folds that all agree make t infinite, which JSON cannot hold.
    return {
        "statistic": None if np.isinf(t) else t,
        "p_value": p,
        "adjusted_p": min(1.0, p * tried),
    }


def friedman(scores: Mapping[str, Floats]) -> dict[str, object]:
    """Friedman's test, and Nemenyi's at 5%, on each method's scores in independent blocks."""
    table = np.array(list(scores.values()))
    methods, blocks = table.shape
    statistic, p = stats.friedmanchisquare(*table) if np.ptp(table, axis=0).any() else (0, 1)
    error = np.sqrt(methods * (methods + 1) / (12 * blocks))
    ranks = stats.rankdata(-table, axis=0).mean(axis=1)
    return {
        "statistic": float(statistic),
        "p_value": float(p),
        "critical_difference": float(stats.studentized_range.isf(0.05, methods, np.inf) * error),
        "mean_ranks": dict(zip(scores, ranks.tolist(), strict=True)),
    }


def bayesian_signed(gains: Floats, samples: int = 4000) -> dict[str, float]:
    """Benavoli et al.'s (2014) signed-rank test, with a prior of strength 0.5 on a gain of 0."""
    weights = np.random.default_rng(0).dirichlet([0.5, *np.ones(len(gains))], samples)
    means = np.add.outer(np.append(0, gains), np.append(0, gains)) / 2
    better, worse = (
        (weights @ np.heaviside(side * means - ROPE, 0.5) * weights).sum(axis=1) for side in (1, -1)
    )
    likeliest = np.argmax([better, 1 - better - worse, worse], axis=0)
    shares = (np.bincount(likeliest, minlength=3) / samples).tolist()
    return dict(zip(("better", "equivalent", "worse"), shares, strict=True), rope=ROPE)


_WORDS = {
    "five_by_two": "5×2 t test of the best with oversampling against the best without: "
    "p = {p_value:.2g}, or {adjusted_p:.2g} after Bonferroni's correction.",
    "bayesian_signed": "Bayesian signed test: the best with oversampling is better with "
    "probability {better:.2f}, within {rope} with {equivalent:.2f}, and worse with {worse:.2f}.",
    "friedman": "Friedman's test that all methods rank alike: p = {p_value:.2g}. By Nemenyi's, "
    "their mean ranks differ when more than {critical_difference:.1f} apart.",
}


def in_words(tests: Mapping[str, Any]) -> Iterator[str]:
    """A paragraph for each of the `classic_tests`."""
    yield from (words.format_map(tests[name]) for name, words in _WORDS.items() if name in tests)
    if ranks := tests.get("friedman", {}).get("mean_ranks"):
        yield f"Ranks: {', '.join(f'{m} {ranks[m]:.1f}' for m in sorted(ranks, key=ranks.get))}."
