"""The sections of a comparison's page. No classifier is fitted again."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from upwell.evaluation.compare.candidates import Candidate
from upwell.evaluation.compare.classic_tests import in_words
from upwell.evaluation.compare.figures import COLOUR_OF, cloud_figures, curve_figures
from upwell.evaluation.compare.rows_and_splits import Design
from upwell.evaluation.compare.score_table import Outcome
from upwell.report.sections import Bar, Noted, Section

if TYPE_CHECKING:
    from upwell.evaluation.result import Comparison


def sections(result: "Comparison") -> Iterator[Section]:
    """The verdict, and then what it rests on."""
    outcome = result._outcome
    headline, *paragraphs = result.verdict.split("\n\n")
    yield Section(headline, paragraphs=paragraphs)
    yield Section("Code for the winner", code=result.code)
    if not outcome.ranked:
        return
    yield ranking(result)
    if len(gains := result._verdict.by_classifier) > 1:
        methods, shown = [each.method for each in outcome.pipelines], {True: "yes", False: "no"}
        yield Section(
            "For each classifier",
            note="Its best oversampler against its best method without. Differences are paired, so "
            "they can be surer than the scores.",
            header=["Classifier", "Oversampler", "Gain", "Shown to help"],
            rows=[
                (name, Noted(methods[g.pipeline], f"against {methods[g.rival]}"), g, shown[g.helps])
                for name, g in gains.items()
            ],
        )
    yield _scores(result, outcome)
    yield curve_figures(outcome)
    if clouds := list(cloud_figures(outcome)):
        note = "The smallest class in one training fold. Rows that overlap here may lie apart."
        yield Section("Real and synthetic rows", note=note, figures=clouds)
    yield Section(
        "Other tests",
        note=f"These do not decide the verdict. The last two take {result.tests['blocks']} parts "
        "of the rows as blocks, and make no allowance for choosing the best pipelines, so they are "
        "too ready to see a difference.",
        paragraphs=list(in_words(result.tests)),
    )


def ranking(result: "Comparison") -> Section:
    """Each method with its best classifier, by the metric that decides."""
    outcome = result._outcome
    wanted = {*outcome.leaders.values(), outcome.pipelines.index(result.winner)}
    best = [outcome.pipelines[number] for number in outcome.ranked if number in wanted]
    of_metric = result.summary[result.summary.metric == result.metric]
    numbers = of_metric.set_index([*Candidate._fields]).loc[best, ["mean", "low", "high"]].values
    places = np.interp(numbers, [numbers.min(), numbers.max()], [0, 1]).round(3)
    return Section(
        _title(outcome, result.metric),
        note="Each method with its best classifier. The advised one is shaded. "
        + _splits(outcome.design),
        key={each.side: COLOUR_OF[each.side] for each in best},
        header=["Method", "Best classifier", "Score", "95% interval"],
        rows=[
            (*each, f"{mean:.3f}", Bar(f"{low:.2f} to {high:.2f}", COLOUR_OF[each.side], place))
            for each, (mean, low, high), place in zip(best, numbers, places, strict=True)
        ],
        numeric={2, 3},
        shaded=best.index(result.winner),
    )


def _scores(result: "Comparison", outcome: Outcome) -> Section:
    shown = [outcome.pipelines[number] for number in outcome.ranked]
    metrics = dict.fromkeys([result.metric, *outcome.metrics])
    cells = {
        (*names,): Noted(f"{mean:.3f}", f"{low:.2f} to {high:.2f}")
        for *names, mean, low, high in result.summary.itertuples(index=False)
    }
    return Section(
        "All scores",
        note="Means over the splits, with 95% intervals. The Brier score is better when lower, and "
        "needs a classifier that gives probabilities.",
        header=["Method", *(_title(outcome, metric) for metric in metrics)],
        rows=[[Noted(*each), *(cells.get((*each, m), "-") for m in metrics)] for each in shown],
        shaded=shown.index(result.winner),
    )


def _title(outcome: Outcome, metric: str) -> str:
    title = outcome.metrics[metric].title
    return title[0].upper() + title[1:]


def _splits(design: Design) -> str:
    rows, splits = design.rows, design.splits
    trained = np.mean([len(train) for train, _ in splits]) / len(rows)
    return (
        f"Only real rows are scored, in {len(splits)} split{'s' * (len(splits) > 1)}"
        f"{' in time order' * design.in_time_order}"
        f"{'' if rows.groups is None else ', with groups kept apart'}. "
        f"Each trains on about {trained:.0%} of the rows used."
    )
