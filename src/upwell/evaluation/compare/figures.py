"""The plots on a comparison's page."""

from collections.abc import Iterator

import numpy as np
from sklearn.metrics import precision_recall_curve
from sklearn.utils import shuffle

from upwell.domains.plotting import COLOURS, project
from upwell.evaluation.advice import FAVOURITE
from upwell.evaluation.compare.candidates import MOVED, NOTHING, OVERSAMPLING, PLAIN, RIVALS, TUNED
from upwell.evaluation.compare.fitting import quietly
from upwell.evaluation.compare.score_table import Outcome
from upwell.evaluation.samples.rows import added_rows
from upwell.report.pages import axes_url, new_axes
from upwell.report.sections import Figure, Section
from upwell.runtime.types import Floats, Matrix

CLASSES_DRAWN, POINTS_DRAWN = 3, 1500
RECALLS = np.linspace(0, 1, 101)
CALIBRATION_BINS, FEWEST_IN_BIN = 6, 3
COLOUR_OF = dict(zip((OVERSAMPLING, PLAIN, FAVOURITE, NOTHING), COLOURS, strict=True))


def curve_figures(outcome: Outcome) -> Section:
    from upwell.report import plots  # matplotlib is slow to import

    design, figures = outcome.design, []
    calibrated = [n for n in outcome.ranked if outcome.predictions[n][0].probabilities]
    for code in design.minority[:CLASSES_DRAWN]:
        share = design.rows.table_counts[code] / design.rows.table_counts.sum()
        for title, order, curve, draw in (
            ("Precision and recall", outcome.ranked, precision_curve, plots.precision_recall),
            ("Calibration", calibrated, _calibration_curve, plots.calibration),
        ):
            if colours := _worth_drawing(outcome, order):
                url = draw({colours[n]: curve(outcome, n, code) for n in colours}, share)
                key = {str(outcome.pipelines[n]): colours[n] for n in colours}
                figures.append(Figure(f"{title} of class {design.rows.classes[code]}", url, key))
    note = (
        "The dashed lines are guessing, and perfect calibration. A curve below the diagonal "
        "overstates the probability, as oversampling and class weights usually do. Each of its "
        "points holds about as many rows of the class. Moving a threshold changes neither curve."
    )
    return Section("Precision, recall and calibration", note=note, figures=figures)


def _worth_drawing(outcome: Outcome, order: list[int]) -> dict[int, str]:
    """The best with and without oversampling, RareClassifier, and doing nothing, with colours."""
    found: dict[tuple[str, str], tuple[int, str]] = {}
    for side, colour in COLOUR_OF.items():
        for number in order:
            method, classifier = pipeline = outcome.pipelines[number]
            if side in (pipeline.side, method):
                same_curve = NOTHING if method in (MOVED, TUNED) else method
                found.setdefault((same_curve, classifier), (number, colour))
                break
    return dict(found.values())


def precision_curve(outcome: Outcome, pipeline: int, code: int) -> tuple[Floats, Floats]:
    """The mean of the splits' curves. Their scores are on different scales, so are not pooled."""
    design, by_split = outcome.design, []
    for (_, test), prediction in zip(design.splits, outcome.predictions[pipeline], strict=True):
        own, scores = design.rows.codes[test] == code, np.nan_to_num(prediction.scores[:, code])
        precision, recall, _ = precision_recall_curve(
            own, scores, sample_weight=design.weights[test]
        )
        reached = np.searchsorted(recall[::-1], np.clip(RECALLS - 1e-9, 1e-9, None))
        by_split.append(precision[::-1][reached])
    return RECALLS, np.mean(by_split, axis=0)


def _calibration_curve(outcome: Outcome, pipeline: int, code: int) -> tuple[Floats, Floats]:
    """Bins hold equally many rows of the class, so that each observed share is as sure."""
    design = outcome.design
    rows = np.concatenate([test for _, test in design.splits])
    own, weights = design.rows.codes[rows] == code, design.weights[rows]
    count = np.clip(design.tested_units[code] // FEWEST_IN_BIN, 2, CALIBRATION_BINS)
    predicted = np.concatenate([each.scores[:, code] for each in outcome.predictions[pipeline]])
    edges = np.quantile(predicted[own], np.arange(1, count) / count, method="lower")
    bins = np.unique(np.searchsorted(edges, predicted), return_inverse=True)[1]
    x, y = (np.bincount(bins, weights * v) / np.bincount(bins, weights) for v in (predicted, own))
    return x[y > 0], y[y > 0]


def cloud_figures(outcome: Outcome) -> Iterator[Figure]:
    """One training fold's rows, with the new ones of the best sampler, the default and SMOTE."""
    tried = [method for method in outcome.leaders if method not in (*RIVALS, FAVOURITE)]
    for method in (each for each in tried if each in (tried[0], "Oversampler", "SMOTE")):
        project(axes := new_axes(), *cloud(outcome, method))
        yield Figure(method, axes_url(axes))


def cloud(outcome: Outcome, method: str) -> list[Matrix]:
    """Some of the other classes' rows, of the smallest class's real ones, and of its new ones."""
    training, code = outcome.design.fold(-1).training, outcome.design.minority[0]
    own, real = training.rows.codes == code, training.real.X
    model = outcome.models[outcome.pipelines[outcome.leaders[method]]].get_params(deep=False)
    with quietly(real):
        draw = training.draw(model["sampler"], model["random_state"])
    grown = draw.X[draw.y == training.rows.classes[code]]
    groups = real[~own], real[own], grown[added_rows(real[own], grown)]
    return [shuffle(rows, random_state=0)[:POINTS_DRAWN] for rows in groups]
