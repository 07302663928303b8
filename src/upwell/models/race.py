"""Score samplers on the same splits, and measure each against the first."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import get_scorer

from upwell.models.pipeline import ResamplingPipeline
from upwell.models.rows import LabelledRows
from upwell.models.training import Fold, per_row_taken, run_jobs, scoring_held_out_rows
from upwell.runtime.random import subkey
from upwell.scoring.lookup import find_metric
from upwell.scoring.metrics import minority_classes
from upwell.scoring.predictions import score_outputs
from upwell.scoring.splits import Split

Scoring = str | Callable[..., float] | None

_DEFAULT_METRICS = ("g_mean", "roc_auc", "average_precision")
# A challenger must lead by this many standard errors, plus this many minority rows' worth of score.
_STANDARD_ERRORS = 0.5
_ROWS_WORTH = 0.25


def race(
    pipelines: Mapping[str, ResamplingPipeline],
    scoring: Scoring,
    rows: LabelledRows,
    splits: list[Split],
    rounds: int,
    seed: int,
    n_jobs: int | None,
) -> dict[str, list[float]]:
    """Each pipeline's scores. Those that trail the first after a round get no more."""
    scores: dict[str, list[float]] = {name: [] for name in pipelines}
    first, *challengers = pipelines

    def job(name: str, number: int) -> Callable[[], float]:
        pipeline = replace(pipelines[name], random_state=subkey(seed, number))
        return partial(_score, pipeline, scoring, rows, splits[number])

    for numbers in np.array_split(np.arange(len(splits)), rounds) if splits else ():
        runs = [(name, n) for name in [first, *challengers] for n in numbers.tolist()]
        values = run_jobs([job(name, n) for name, n in runs], n_jobs)
        for (name, _), value in zip(runs, values, strict=True):
            scores[name].append(value)
        challengers = [c for c in challengers if np.mean(scores[c]) > np.mean(scores[first])]
        if not challengers:
            break
    return scores


def _score(
    pipeline: ResamplingPipeline, scoring: Scoring, rows: LabelledRows, split: Split
) -> float:
    taken = per_row_taken(pipeline.sampler, rows.per_row)
    unwanted = rows.domain_values.keys() - set(taken)
    rows = replace(rows, per_row={k: v for k, v in rows.per_row.items() if k not in unwanted})
    fold = Fold(rows, split, encode=False)
    outputs = pipeline.test_on(fold)
    metric, minority = find_metric(scoring, rows.classes, len(rows)), minority_classes(rows.counts)
    with scoring_held_out_rows("OversamplerCV"):
        if scoring is None:
            values = score_outputs(outputs, fold.codes, minority)
            return float(np.mean([values[name] for name in _DEFAULT_METRICS]))
        if metric is None:
            # A function may look inside the estimator, so it gets that unless the labels differ.
            bare = callable(scoring) and outputs.labels is rows.classes
            scored = outputs.model if bare else pipeline
            return float(get_scorer(scoring)(scored, fold.X, rows.classes[fold.codes]))
        (value,) = score_outputs(outputs, fold.codes, minority, {metric.title: metric}).values()
    if np.isnan(value):
        raise ValueError(f"scoring={scoring!r} gave NaN. Does the estimator lack predict_proba?")
    return -value if metric.lower_is_better else value


def gains(scores: dict[str, list[float]], splits: list[Split], minority: int) -> pd.DataFrame:
    """Each candidate's mean gain over the first, and the gain that it needs to replace it."""
    table = pd.DataFrame(np.nan, list(scores), ["score", "gain", "gain_needed"])
    table.insert(0, "splits", [len(values) for values in scores.values()])
    if not splits:
        return table
    first = np.array(next(iter(scores.values())))
    # Nadeau and Bengio's correction of the variance for training rows that the splits share.
    overlap = np.mean([len(test) / len(train) for train, test in splits])
    for row, values in enumerate(scores.values()):
        gain = np.array(values) - first[: len(values)]
        error = gain.std(ddof=1) * np.sqrt(1 / len(gain) + overlap)
        needed = _STANDARD_ERRORS * error + _ROWS_WORTH / minority
        table.iloc[row, 1:] = np.mean(values), gain.mean(), needed
    return table
