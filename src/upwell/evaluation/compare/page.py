"""A comparison's page. No classifier is fitted again."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from sklearn.metrics import precision_recall_curve
from sklearn.utils import shuffle

from upwell.domains.plotting import COLOURS, project
from upwell.evaluation.advice import FAVOURITE
from upwell.evaluation.compare.candidates import MOVED, NOTHING, OVERSAMPLING, PLAIN, TUNED
from upwell.evaluation.compare.fitting import quietly
from upwell.evaluation.compare.rows_and_splits import Design
from upwell.evaluation.compare.score_table import Outcome
from upwell.evaluation.compare.verdict import interval
from upwell.evaluation.diagnose.sections import scree_url, sections
from upwell.evaluation.samples.rows import added_rows
from upwell.report.pages import axes_url, new_axes, render
from upwell.report.plots import Curve, calibration, precision_recall
from upwell.runtime.types import Matrix

if TYPE_CHECKING:
    from upwell.evaluation.diagnosis_result import Diagnosis
    from upwell.evaluation.result import Comparison

CLASSES_DRAWN, POINTS_DRAWN = 3, 1500
RECALLS = np.linspace(0, 1, 101)
CALIBRATION_BINS, FEWEST_IN_BIN = 6, 3
_COLOUR_OF = dict(zip((OVERSAMPLING, PLAIN, FAVOURITE, NOTHING), COLOURS, strict=True))


def page_of(result: "Comparison", outcome: Outcome, diagnosis: "Diagnosis", whole: bool) -> str:
    """The diagnosis appears without its advice, which the verdict may have overruled."""
    design, pipelines, leaders = outcome.design, outcome.pipelines, outcome.leaders
    ranked = [pipelines[n] for n in outcome.ranked]
    best = [p for p in ranked if p in (result.winner, pipelines[leaders[p.method]])]
    oversamplers = [p.method for p in best if p.side == OVERSAMPLING]
    drawn = dict.fromkeys(m for m in (*oversamplers[:1], "Oversampler", "SMOTE") if m in leaders)
    titles = {name: outcome.metrics[name].title for name in (result.metric, *outcome.metrics)}
    intervals = {(row[:2], row[2]): row[3:] for row in result.summary.itertuples(False, None)}
    ends = [end for pipeline in best for end in intervals[pipeline, result.metric]] or [0]
    left = np.floor(9.99 * min(ends)) / 10
    figures = []
    for code in design.minority[:CLASSES_DRAWN]:
        label, counts = design.rows.classes[code], design.rows.table_counts
        lines = precision_curves(outcome, code)
        picture = precision_recall(lines, counts[code] / counts.sum())
        figures.append((f"Precision and recall of class {label}", picture, lines))
        if lines := _calibration_curves(outcome, code):
            figures.append((f"Calibration of class {label}", calibration(lines), lines))
    pictures = {}
    for method, groups in clouds(outcome, *drawn) if drawn else ():
        project(axes := new_axes(), *groups)
        pictures[method] = axes_url(axes)
    return render(
        "comparison.html",
        result.verdict.partition("\n")[0] if whole else None,
        result=result,
        facts=_facts(design),
        metric_names={name: title[0].upper() + title[1:] for name, title in titles.items()},
        intervals=intervals,
        ranked=ranked,
        best=best,
        left=left,
        right=max(np.ceil(10 * max(ends)) / 10, left + 0.1),
        gains=[
            (name, f"{method} against {rival}", interval(*gain), "helps" if helps else "not shown")
            for name, method, rival, *gain, helps in result.gains.itertuples(index=False)
        ],
        figures=figures,
        clouds=pictures,
        sections=sections(diagnosis),
        scree=scree_url(diagnosis),
        colours=_COLOUR_OF,
    )


def _facts(design: Design) -> dict[str, str]:
    rows, splits = design.rows, design.splits
    classes = rows.by_class(rows.table_counts).items()
    facts = {
        "Table": f"{rows.table_counts.sum():,} rows, {design.columns:,} columns",
        "Classes": ", ".join(f"{label} ({count:,} rows)" for label, count in classes),
    }
    if splits:
        trained = np.mean([len(train) for train, _ in splits]) / len(rows)
        facts["Splits"] = (
            f"{len(splits)} {'in time order' if design.in_time_order else 'of cross-validation'}"
            f"{'' if rows.groups is None else ', with groups kept apart'}, each training on about "
            f"{trained:.0%} of the rows used. Only real rows are scored."
        )
    return facts


def _worth_drawing(outcome: Outcome, order: list[int]) -> list[tuple[int, str]]:
    """The best with and without oversampling, RareClassifier, and doing nothing, with colours."""
    found: dict[tuple[str, str], tuple[int, str]] = {}
    for side, colour in _COLOUR_OF.items():
        for number in order:
            method, classifier = pipeline = outcome.pipelines[number]
            if side in (pipeline.side, method):
                same_curve = NOTHING if method in (MOVED, TUNED) else method
                found.setdefault((same_curve, classifier), (number, colour))
                break
    return list(found.values())


def precision_curves(outcome: Outcome, code: int) -> list[Curve]:
    """Means of the splits' curves. Their scores are on different scales, so are not pooled."""
    design, curves = outcome.design, []
    for number, colour in _worth_drawing(outcome, outcome.ranked):
        by_split = []
        for (_, test), prediction in zip(design.splits, outcome.predictions[number], strict=True):
            precision, recall, _ = precision_recall_curve(
                design.rows.codes[test] == code,
                np.nan_to_num(prediction.scores[:, code]),
                sample_weight=design.weights[test],
            )
            reached = np.searchsorted(recall[::-1], np.clip(RECALLS - 1e-9, 1e-9, None))
            by_split.append(precision[::-1][reached])
        curves.append(Curve(str(outcome.pipelines[number]), colour, RECALLS, np.mean(by_split, 0)))
    return curves


def _calibration_curves(outcome: Outcome, code: int) -> list[Curve]:
    """Bins hold equally many rows of the class, so that each observed share is as sure."""
    design, curves = outcome.design, []
    rows = np.concatenate([test for _, test in design.splits])
    own, weights = design.rows.codes[rows] == code, design.weights[rows]
    count = np.clip(design.tested_units[code] // FEWEST_IN_BIN, 2, CALIBRATION_BINS)
    order = [n for n in outcome.ranked if outcome.predictions[n][0].probabilities]
    for number, colour in _worth_drawing(outcome, order):
        predicted = np.concatenate([p.scores[:, code] for p in outcome.predictions[number]])
        edges = np.quantile(predicted[own], np.arange(1, count) / count, method="lower")
        bins = np.unique(np.searchsorted(edges, predicted), return_inverse=True)[1]
        totals = np.bincount(bins, weights)
        x, y = (np.bincount(bins, weights * values) / totals for values in (predicted, own))
        curves.append(Curve(str(outcome.pipelines[number]), colour, x[y > 0], y[y > 0]))
    return curves


def clouds(outcome: Outcome, *methods: str) -> Iterator[tuple[str, list[Matrix]]]:
    """For each method, some of one training fold's other, minority and new rows."""
    training, code = outcome.design.fold(-1).training, outcome.design.minority[0]
    own, real = training.rows.codes == code, training.real.X
    for method in methods:
        model = outcome.models[outcome.pipelines[outcome.leaders[method]]].get_params(deep=False)
        with quietly(real):
            draw = training.draw(model["sampler"], model["random_state"])
        grown = draw.X[draw.y == training.rows.classes[code]]
        groups = real[~own], real[own], grown[added_rows(real[own], grown)]
        yield method, [shuffle(rows, random_state=0)[:POINTS_DRAWN] for rows in groups]
