"""A study, boiled down to the plain data that its page shows."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from sklearn.metrics import precision_recall_curve

from upwell.domains.plotting import plane
from upwell.evaluation.advice import FAVOURITE
from upwell.evaluation.compare.candidates import MOVED, NOTHING, RIVALS, TUNED, Candidate
from upwell.evaluation.compare.fitting import quietly
from upwell.evaluation.compare.rows_and_splits import Design
from upwell.evaluation.compare.score_table import Outcome
from upwell.evaluation.compare.verdict import Verdict, capitalised
from upwell.evaluation.leaks import listed
from upwell.models.pipeline import ResamplingPipeline
from upwell.report.comparison import ClassCurves, Report, ScoreRow
from upwell.report.comparison_plots import Cloud, Curve
from upwell.runtime.types import Floats

CLASSES_DRAWN, POINTS_DRAWN = 3, 1500
RECALLS = np.linspace(0, 1, 101)
CALIBRATION_BINS, FEWEST_IN_BIN = 6, 3


def summarise(
    verdict: Verdict,
    summary: pd.DataFrame,
    gains: pd.DataFrame,
    tests: dict[str, Any],
    diagnosis: str,
) -> Report:
    """Gather the scores, curves and projections. No classifier is fitted again."""
    outcome, design = verdict.outcome, verdict.outcome.study.design
    intervals: dict[Any, dict[str, Any]] = {pipeline: {} for pipeline in outcome.pipelines}
    for method, classifier, metric, *interval in summary.itertuples(index=False):
        intervals[method, classifier][metric] = tuple(interval)
    rows = [
        ScoreRow(
            pipeline.method,
            pipeline.classifier,
            _colour(pipeline),
            number == verdict.winner,
            scores,
        )
        for number, (pipeline, scores) in enumerate(intervals.items())
    ]
    ranked = outcome.ranked(verdict.metric) if design.splits else []
    best = verdict.best_of_each_method if design.splits else {}
    oversamplers = [method for method, n in best.items() if outcome.pipelines[n].oversamples]
    drawn = [m for m in dict.fromkeys([*oversamplers[:1], "Oversampler", "SMOTE"]) if m in best]
    return Report(
        headline=verdict.headline,
        paragraphs=verdict.paragraphs,
        facts=_facts(design),
        metric=verdict.metric,
        metric_names={
            key: capitalised(outcome.metrics[key].title)
            for key in (verdict.metric, *outcome.metrics)
        },
        best=[rows[n] for n in ranked if n == verdict.winner or n in best.values()],
        rows=[rows[n] for n in ranked],
        gains=gains.to_dict("records"),
        curves=[_class_curves(outcome, ranked, code) for code in design.minority[:CLASSES_DRAWN]],
        clouds=_clouds(outcome, drawn, design.minority[0]) if drawn else [],
        cloud_label=str(design.rows.classes[design.minority[0]]) if drawn else "",
        tests=tests,
        diagnosis=diagnosis,
    )


def _colour(pipeline: Candidate) -> int:
    return 0 if pipeline.oversamples else 1 if pipeline.method in RIVALS else 2


def _facts(design: Design) -> dict[str, str]:
    classes = zip(design.rows.classes.tolist(), design.rows.table_counts.tolist(), strict=True)
    trained = np.mean([len(train) for train, _ in design.splits] or [0]) / len(design.rows)
    kind = "in time order" if design.in_time_order else "of cross-validation"
    grouped = "" if design.rows.groups is None else ", with groups kept apart"
    return {
        "Table": f"{design.rows.table_counts.sum():,} rows, {design.columns:,} columns",
        "Classes": ", ".join(f"{label} ({count:,} rows)" for label, count in classes),
        "Splits": f"{len(design.splits)} {kind}"
        f"{grouped}, each training on about "
        f"{trained:.0%} of the rows used. Only real rows are scored."
        if design.splits
        else "None",
        "Left out": listed(list(design.left_out), len(design.left_out)) or "No column",
    }


def _class_curves(outcome: Outcome, order: list[int], code: int) -> ClassCurves:
    design = outcome.study.design
    calibrated = [number for number in order if outcome.predictions[number][0].probabilities]
    return ClassCurves(
        str(design.rows.classes[code]),
        float(design.rows.table_counts[code] / design.rows.table_counts.sum()),
        [
            Curve(str(outcome.pipelines[n]), colour, RECALLS, _precisions(outcome, n, code))
            for n, colour in _leaders(outcome, order).items()
        ],
        [
            Curve(str(outcome.pipelines[n]), colour, *_reliability(outcome, n, code))
            for n, colour in _leaders(outcome, calibrated).items()
        ],
    )


def _leaders(outcome: Outcome, order: list[int]) -> dict[int, int]:
    """The best with and without oversampling, RareClassifier, and doing nothing, with colours."""
    leaders: dict[tuple[str, str], tuple[int, int]] = {}
    oversamplers = {each.method for each in outcome.pipelines if each.oversamples}
    for colour, methods in enumerate((oversamplers, RIVALS, [FAVOURITE], [NOTHING])):
        for number in [n for n in order if outcome.pipelines[n].method in methods][:1]:
            method, classifier = outcome.pipelines[number]
            same_curve = NOTHING if method in (MOVED, TUNED) else method
            leaders.setdefault((same_curve, classifier), (number, colour))
    return dict(leaders.values())


def _precisions(outcome: Outcome, number: int, code: int) -> Floats:
    """The mean of the splits' curves. Their scores are on different scales, so are not pooled."""
    design, curves = outcome.study.design, []
    for (_, test), prediction in zip(design.splits, outcome.predictions[number], strict=True):
        precision, recall, _ = precision_recall_curve(
            design.rows.codes[test] == code,
            np.nan_to_num(prediction.scores[:, code]),
            sample_weight=design.weights[test],
        )
        reached = np.searchsorted(recall[::-1], np.clip(RECALLS - 1e-9, 1e-9, None))
        curves.append(precision[::-1][reached])
    return np.mean(curves, axis=0)


def _reliability(outcome: Outcome, number: int, code: int) -> tuple[Floats, Floats]:
    """Bins hold equally many rows of the class, so that each observed share is as sure."""
    design = outcome.study.design
    rows = np.concatenate([test for _, test in design.splits])
    predicted = np.concatenate([p.scores[:, code] for p in outcome.predictions[number]])
    own, weights = design.rows.codes[rows] == code, design.weights[rows]
    count = np.clip(design.tested_units[code] // FEWEST_IN_BIN, 2, CALIBRATION_BINS)
    edges = np.quantile(predicted[own], np.arange(1, count) / count, method="lower")
    bins = np.unique(np.searchsorted(edges, predicted), return_inverse=True)[1]
    totals = np.bincount(bins, weights)
    x, y = (np.bincount(bins, weights * values) / totals for values in (predicted, own))
    return x[y > 0], y[y > 0]


def _clouds(outcome: Outcome, methods: list[str], code: int) -> list[Cloud]:
    fold = outcome.study.fold(len(outcome.study.design.splits) - 1)
    is_minority = fold.training.rows.codes == code
    directions = plane(fold.training.real.X, is_minority)
    real = fold.training.real.X @ directions
    clouds = []
    for method in methods:
        pipeline = next(p for name, p in outcome.study.pipelines.items() if name.method == method)
        assert isinstance(pipeline, ResamplingPipeline)
        with quietly(fold.training.real.X):
            draw = fold.training.draw(pipeline.sampler, pipeline.seed())
        points = draw.X[draw.y == fold.training.rows.classes[code]] @ directions
        # Some samplers drop or reorder rows, so the new ones are those that lie on no real one.
        distances = KDTree(real[is_minority]).query(points)[0]
        synthetic = points[distances > 1e-5 * np.ptp(real)]
        clouds.append(
            Cloud(method, _some(real[~is_minority]), _some(real[is_minority]), _some(synthetic))
        )
    return clouds


def _some(points: Floats) -> Floats:
    return np.random.default_rng(0).permutation(points)[:POINTS_DRAWN]
