"""The sources' three tests, applied to a study. They support the verdict and do not decide it."""

import math
from dataclasses import asdict
from typing import Any

from upwell.evaluation.compare.candidates import RIVALS
from upwell.evaluation.compare.statistics import (
    bayesian_signed_test,
    five_by_two_t_test,
    friedman_nemenyi,
)
from upwell.evaluation.compare.verdict import Verdict

ROPE = 0.01


def classic_tests(verdict: Verdict) -> dict[str, Any]:
    """The tests that the study's splits and methods allow, as plain data.

    Friedman's and the signed test need independent blocks, which repeated folds are not. Their
    blocks are disjoint parts of the rows.
    """
    outcome = verdict.outcome
    estimates = outcome.estimates(verdict.metric)
    tests: dict[str, Any] = {"blocks": estimates.parts}
    if verdict.overall:
        pair = [verdict.overall.gain.pipeline, verdict.overall.gain.rival]
        with_it, without = estimates.by_part[pair]
        signed = bayesian_signed_test(with_it, without, ROPE, samples=4000)
        tests["bayesian_signed"] = asdict(signed) | {"rope": ROPE}
        if outcome.study.design.five_by_two:
            t_test = five_by_two_t_test(*estimates.by_split[pair])
            tried = sum(pipeline.method not in RIVALS for pipeline in outcome.pipelines)
            tests["five_by_two"] = {
                # Folds that all agree make t infinite, which JSON cannot hold.
                "statistic": t_test.statistic if math.isfinite(t_test.statistic) else None,
                "p_value": t_test.p_value,
                "adjusted_p": min(1.0, t_test.p_value * tried),
            }
    best = best_of_each_method(verdict)
    if len(best) >= 3:
        friedman = friedman_nemenyi(estimates.by_part[list(best.values())].T)
        tests["friedman"] = {
            "statistic": friedman.statistic,
            "p_value": friedman.p_value,
            "critical_difference": friedman.critical_difference,
            "mean_ranks": dict(zip(best, friedman.mean_ranks.tolist(), strict=True)),
        }
    return tests


def best_of_each_method(verdict: Verdict) -> dict[str, int]:
    """Each method's best pipeline, best method first."""
    means = verdict.outcome.estimates(verdict.metric).means
    best: dict[str, int] = {}
    for pipeline in (-means).argsort(kind="stable").tolist():
        best.setdefault(verdict.outcome.pipelines[pipeline].method, pipeline)
    return best
