"""A finished study's predictions, turned into scores."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from upwell.evaluation.compare.candidates import Candidate, Model
from upwell.evaluation.compare.checkpoint import Prediction
from upwell.evaluation.compare.fitting import Answers
from upwell.evaluation.compare.intervals import Estimates
from upwell.evaluation.compare.rows_and_splits import Design
from upwell.runtime.types import Floats
from upwell.scoring.metrics import ALWAYS_REPORTED, Metric, Scored, score_weighted

_MEANS_OVER_ALL_CLASSES = {*ALWAYS_REPORTED, "f1_macro", "accuracy"} - {"recall", "brier"}


class Outcome:
    """The pipelines that ran on every split. The others have no scores: theirs would not pair.

    A pipeline is known by its position in `pipelines`. `metric` is the one that decides.
    """

    def __init__(
        self,
        design: Design,
        models: dict[Candidate, Model],
        answers: Answers,
        metrics: dict[str, Metric],
        metric: str,
    ) -> None:
        self.design, self.models, self.metrics, self.metric = design, models, metrics, metric
        self.pipelines: list[Candidate] = []
        self.predictions: list[list[Prediction]] = []
        failures = []
        for pipeline in models:
            found = [answers[pipeline, split] for split in range(len(design.splits))]
            if errors := [answer for answer in found if isinstance(answer, str)]:
                failures.append((*pipeline, len(errors), errors[0]))
            else:
                self.pipelines.append(pipeline)
                self.predictions.append([each for each in found if isinstance(each, Prediction)])
        if not self.pipelines:
            raise ValueError(f"Nothing could be fitted. The first error was {failures[0][-1]}")
        self.failures = _frame(failures, "failed_splits", "error")

        self.estimates: dict[str, Estimates] = {}
        self.ranked: list[int] = []
        if design.splits:
            # By pipeline, split, part left out (none at first) and metric.
            values = np.stack([self._scored(split) for split in range(len(design.splits))], 1)
            self.estimates = {m: self._estimated(m, values[..., j]) for j, m in enumerate(metrics)}
            # Best first. Of pipelines that rank rows alike, the better threshold leads.
            means = [-self.estimates[name].means for name in ("balanced_accuracy", metric)]
            self.ranked = np.lexsort(means).tolist()
        # Each method's best pipeline, best method first.
        self.leaders: dict[str, int] = {}
        for number in self.ranked:
            self.leaders.setdefault(self.pipelines[number].method, number)

    def on_side(self, side: str) -> list[int]:
        return [number for number, pipeline in enumerate(self.pipelines) if pipeline.side == side]

    def _scored(self, split: int) -> Floats:
        design, test = self.design, self.design.splits[split][1]
        kept = design.parts[test] != np.arange(-1, design.parts.max() + 1)[:, None]
        truth, weights = design.rows.codes[test], design.weights[test] * kept
        said = (Scored(truth, *each[split], design.minority, weights) for each in self.predictions)
        return np.array([score_weighted(rows, self.metrics, design.scored) for rows in said])

    def _estimated(self, metric: str, values: Floats) -> Estimates:
        by_split, means = values[:, :, 0], values[:, :, 0].mean(axis=1)
        # A part may hold all of a split's rare rows. Leaving it out then leaves the split out.
        left_out = np.ma.masked_invalid(values[:, :, 1:]).mean(axis=1).filled(means[:, None])
        units = self.design.tested_units[self.design.scored]
        shared_by = len(units) - (metric not in _MEANS_OVER_ALL_CLASSES)
        one_row = 1 / units.sum() if metric == "brier" else np.linalg.norm(1 / units) / shared_by
        if top_rows := self.metrics[metric].top_rows:
            one_row = 1 / top_rows
        return Estimates(means, left_out, by_split, float(one_row))

    def scores(self) -> pd.DataFrame:
        """A row for each pipeline, split and metric."""
        rows = [
            (*pipeline, split, metric, estimates.by_split[number, split])
            for number, pipeline in enumerate(self.pipelines)
            for split in range(len(self.design.splits))
            for metric, estimates in self.estimates.items()
        ]
        return _frame(rows, "split", "metric", "value")

    def summary(self) -> pd.DataFrame:
        """A row for each pipeline and metric, with the mean and its interval."""
        rows = []
        for metric, estimates in self.estimates.items():
            top = 2 if metric == "brier" and len(self.design.rows.classes) > 2 else 1
            limits = -1 if metric == "matthews_corrcoef" else 0, top
            ends = estimates.means + np.outer([-1, 1], estimates.margins())
            ends = ends if self.metrics[metric].of_rows else ends.clip(*limits)
            lines = zip(self.pipelines, estimates.means, *ends, strict=True)
            rows += [(*pipeline, metric, *numbers) for pipeline, *numbers in lines]
        return _frame(rows, "metric", "mean", "low", "high")


def _frame(rows: Sequence[tuple[object, ...]], *columns: str) -> pd.DataFrame:
    """Without the rows that lack a value, as the Brier score of an SVM does."""
    return pd.DataFrame(rows, columns=[*Candidate._fields, *columns]).dropna(ignore_index=True)
