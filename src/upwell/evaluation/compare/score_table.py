"""A finished study's predictions, turned into scores."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from upwell.evaluation.compare.candidates import Candidate
from upwell.evaluation.compare.checkpoint import Prediction
from upwell.evaluation.compare.fitting import Answers, Study
from upwell.evaluation.compare.intervals import Estimates
from upwell.runtime.types import Floats
from upwell.scoring.metrics import METRICS, minority_classes, score_weighted


@dataclass(frozen=True)
class Outcome:
    """The pipelines that ran on every split. The others have no scores: theirs would not pair."""

    study: Study
    pipelines: list[Candidate]
    predictions: list[list[Prediction]]
    """By pipeline and split."""
    values: Floats
    """By pipeline, split, part left out (none at first) and metric."""
    failures: pd.DataFrame
    _estimates: dict[str, Estimates] = field(default_factory=dict)

    @classmethod
    def of(cls, study: Study, answers: Answers) -> Self:
        """Score the answers, and set the failures aside."""
        design = study.design
        pipelines, predictions, failures = [], [], []
        for pipeline in study.pipelines:
            found = [answers[pipeline, split] for split in range(len(design.splits))]
            if errors := [answer for answer in found if isinstance(answer, str)]:
                failures.append((*pipeline, len(errors), errors[0]))
            else:
                pipelines.append(pipeline)
                predictions.append([answer for answer in found if isinstance(answer, Prediction)])
        if not pipelines:
            raise ValueError(f"Nothing could be fitted. The first error was {failures[0][-1]}")
        minority, left_out = (
            minority_classes(design.rows.table_counts),
            np.arange(-1, design.parts.max() + 1),
        )
        values = np.empty((len(pipelines), len(design.splits), len(left_out), len(METRICS)))
        for split, (_, test) in enumerate(design.splits):
            weights = design.weights[test] * (design.parts[test] != left_out[:, None])
            for number, by_split in enumerate(predictions):
                values[number, split] = score_weighted(
                    design.rows.codes[test], **vars(by_split[split]), rare=minority, weights=weights
                )
        columns = ["method", "classifier", "failed_splits", "error"]
        return cls(study, pipelines, predictions, values, pd.DataFrame(failures, columns=columns))

    def estimates(self, metric: str) -> Estimates:
        """One metric of every pipeline, with what its uncertainty is computed from."""
        if metric in self._estimates:
            return self._estimates[metric]
        values = self.values[..., list(METRICS).index(metric)]
        means = values[:, :, 0].mean(axis=1)
        # A part may hold all of a split's rare rows. Leaving it out then leaves the split out.
        scored = np.isfinite(values[:, :, 1:])
        totals, splits = np.where(scored, values[:, :, 1:], 0).sum(axis=1), scored.sum(axis=1)
        left_out = np.where(splits > 0, totals / np.maximum(splits, 1), means[:, None])
        units = self.study.design.tested_units
        if metric == "brier":
            one_row = 1 / units.sum()
        else:
            shared_by = len(units) - (metric in ("recall", "f1", "f2", "matthews_corrcoef"))
            one_row = np.linalg.norm(1 / units) / shared_by
        self._estimates[metric] = Estimates(means, left_out, values[:, :, 0], float(one_row))
        return self._estimates[metric]

    def scores(self, metrics: Collection[str]) -> pd.DataFrame:
        """A row for each pipeline, split and metric."""
        rows = [
            (*pipeline, split, metric, value)
            for pipeline, table in zip(self.pipelines, self.values[:, :, 0], strict=True)
            for split, values in enumerate(table)
            for metric, value in zip(METRICS, values, strict=True)
            if metric in metrics and not np.isnan(value)
        ]
        return pd.DataFrame(rows, columns=["method", "classifier", "split", "metric", "value"])

    def summary(self, metrics: Collection[str]) -> pd.DataFrame:
        """A row for each pipeline and metric, with the mean and its interval."""
        rows = []
        for metric in metrics:
            estimates = self.estimates(metric)
            top = 2 if metric == "brier" and len(self.study.design.rows.classes) > 2 else 1
            bottom = -1.0 if metric == "matthews_corrcoef" else 0.0
            rows += [
                (*pipeline, metric, mean, max(mean - margin, bottom), min(mean + margin, top))
                for pipeline, mean, margin in zip(
                    self.pipelines, estimates.means, estimates.margins(), strict=True
                )
                if not np.isnan(mean)
            ]
        return pd.DataFrame(rows, columns=["method", "classifier", "metric", "mean", "low", "high"])
