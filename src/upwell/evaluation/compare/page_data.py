"""A study, boiled down to the plain data that its page shows."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from sklearn.metrics import precision_recall_curve

from upwell.domains.plotting import plane
from upwell.evaluation.compare.candidates import MOVED, NOTHING, RIVALS, TUNED
from upwell.evaluation.compare.fitting import quietly
from upwell.evaluation.compare.rows_and_splits import Design
from upwell.evaluation.compare.score_table import Outcome
from upwell.evaluation.compare.verdict import Verdict, capitalised
from upwell.evaluation.leaks import listed
from upwell.report.comparison import ClassCurves, Report, ScoreRow
from upwell.report.comparison_plots import Cloud, Curve
from upwell.runtime.types import Floats
from upwell.scoring.metrics import METRICS, minority_classes

CLASSES_DRAWN, POINTS_DRAWN = 3, 1500
RECALLS = np.linspace(0, 1, 101)
PROBABILITY_EDGES = (0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8)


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
        ScoreRow(method, classifier, method not in RIVALS, number == verdict.winner, scores)
        for number, ((method, classifier), scores) in enumerate(intervals.items())
    ]
    best = verdict.best_of_each_method
    rarest = minority_classes(design.rows.table_counts)
    oversamplers = [method for method in best if method not in RIVALS]
    drawn = [m for m in dict.fromkeys([*oversamplers[:1], "Oversampler", "SMOTE"]) if m in best]
    return Report(
        helps=verdict.helps,
        headline=verdict.headline,
        paragraphs=verdict.paragraphs,
        facts=_facts(design),
        metric=verdict.metric,
        metric_names={
            key: capitalised(METRICS[key].title)
            for key in (verdict.metric, *verdict.reported_metrics)
        },
        best=[rows[number] for number in best.values()],
        rows=sorted(rows, key=lambda row: -row.scores[verdict.metric][0]),
        gains=gains.to_dict("records"),
        curves=[_class_curves(verdict, code) for code in rarest[:CLASSES_DRAWN]],
        clouds=_clouds(outcome, drawn, rarest[0]),
        cloud_label=str(design.rows.classes[rarest[0]]),
        tests=tests,
        diagnosis=diagnosis,
    )


def _facts(design: Design) -> dict[str, str]:
    classes = zip(design.rows.classes.tolist(), design.rows.table_counts.tolist(), strict=True)
    trained = np.mean([len(train) for train, _ in design.splits]) / len(design.rows)
    kind = "in time order" if design.in_time_order else "of cross-validation"
    grouped = "" if design.rows.groups is None else ", with groups kept apart"
    return {
        "Table": f"{design.rows.table_counts.sum():,} rows, {design.columns:,} columns",
        "Classes": ", ".join(f"{label} ({count:,} rows)" for label, count in classes),
        "Splits": f"{len(design.splits)} {kind}"
        f"{grouped}, each training on about "
        f"{trained:.0%} of the rows used. Only real rows are scored.",
        "Left out": listed(list(design.left_out), len(design.left_out)) or "No column",
    }


def _class_curves(verdict: Verdict, code: int) -> ClassCurves:
    outcome, design = verdict.outcome, verdict.outcome.study.design
    order = (-outcome.estimates(verdict.metric).means).argsort(kind="stable").tolist()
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
    """The best with and without oversampling, with SMOTE and with nothing, and their colours."""
    leaders: dict[tuple[str, str], tuple[int, int]] = {}
    oversamplers = {method for method, _ in outcome.pipelines} - set(RIVALS)
    for colour, methods in enumerate((oversamplers, RIVALS, ["SMOTE"], [NOTHING])):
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
    design = outcome.study.design
    rows = np.concatenate([test for _, test in design.splits])
    predicted = np.concatenate([p.scores[:, code] for p in outcome.predictions[number]])
    bins, weights = np.digitize(predicted, PROBABILITY_EDGES), design.weights[rows]
    # The share among fewer than five different rows would be noise.
    filled = [bins == b for b in np.unique(bins) if len(np.unique(rows[bins == b])) >= 5]
    x, y = (
        np.array([np.average(values[inside], weights=weights[inside]) for inside in filled])
        for values in (predicted, design.rows.codes[rows] == code)
    )
    return x, y


def _clouds(outcome: Outcome, methods: list[str], code: int) -> list[Cloud]:
    fold = outcome.study.fold(len(outcome.study.design.splits) - 1)
    is_minority = fold.training.rows.codes == code
    directions = plane(fold.training.real.X, is_minority)
    real = fold.training.real.X @ directions
    clouds = []
    for method in methods:
        pipeline = next(p for name, p in outcome.study.pipelines.items() if name.method == method)
        with quietly(fold):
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
