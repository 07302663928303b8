"""A finished study's predictions, turned into scores."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from upwell.evaluation.compare.candidates import Candidate
from upwell.evaluation.compare.checkpoint import Prediction
from upwell.evaluation.compare.fitting import Answers, Study
from upwell.evaluation.compare.intervals import Estimates
from upwell.runtime.types import Floats
from upwell.scoring.metrics import Metric, score_weighted

_MEANS_OVER_ALL_CLASSES = [
    "g_mean",
    "roc_auc",
    "average_precision",
    "balanced_accuracy",
    "precision",
    "f1_macro",
    "accuracy",
]


@dataclass(frozen=True)
class Outcome:
    """The pipelines that ran on every split. The others have no scores: theirs would not pair."""

    study: Study
    metrics: Mapping[str, Metric]
    pipelines: list[Candidate]
    predictions: list[list[Prediction]]
    """By pipeline and split."""
    values: Floats
    """By pipeline, split, part left out (none at first) and metric."""
    failures: pd.DataFrame
    _estimates: dict[str, Estimates] = field(default_factory=dict)

    @classmethod
    def of(cls, study: Study, answers: Answers, metrics: Mapping[str, Metric]) -> Self:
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
        left_out = np.arange(-1, design.parts.max() + 1)
        values = np.empty((len(pipelines), len(design.splits), len(left_out), len(metrics)))
        for split, (_, test) in enumerate(design.splits):
            weights = design.weights[test] * (design.parts[test] != left_out[:, None])
            for number, by_split in enumerate(predictions):
                values[number, split] = score_weighted(
                    design.rows.codes[test],
                    **vars(by_split[split]),
                    rare=design.minority,
                    weights=weights,
                    metrics=metrics,
                    scored=design.scored,
                )
        columns = ["method", "classifier", "failed_splits", "error"]
        failed = pd.DataFrame(failures, columns=columns)
        return cls(study, metrics, pipelines, predictions, values, failed)

    def estimates(self, metric: str) -> Estimates:
        """One metric of every pipeline, with what its uncertainty is computed from."""
        if metric in self._estimates:
            return self._estimates[metric]
        values = self.values[..., list(self.metrics).index(metric)]
        means = values[:, :, 0].mean(axis=1)
        # A part may hold all of a split's rare rows. Leaving it out then leaves the split out.
        scored = np.isfinite(values[:, :, 1:])
        totals, splits = np.where(scored, values[:, :, 1:], 0).sum(axis=1), scored.sum(axis=1)
        left_out = np.where(splits > 0, totals / np.maximum(splits, 1), means[:, None])
        units = self.study.design.tested_units[self.study.design.scored]
        shared_by = len(units) - (metric not in _MEANS_OVER_ALL_CLASSES)
        one_row = 1 / units.sum() if metric == "brier" else np.linalg.norm(1 / units) / shared_by
        if top_rows := self.metrics[metric].top_rows:
            one_row = 1 / top_rows
        self._estimates[metric] = Estimates(means, left_out, values[:, :, 0], float(one_row))
        return self._estimates[metric]

    def ranked(self, metric: str) -> list[int]:
        """The pipelines, best first. Of those that rank rows alike, the better threshold leads."""
        means = [self.estimates(name).means for name in ("balanced_accuracy", metric)]
        return np.lexsort(np.negative(means)).tolist()

    def scores(self) -> pd.DataFrame:
        """A row for each pipeline, split and metric."""
        rows = [
            (*pipeline, split, metric, value)
            for pipeline, table in zip(self.pipelines, self.values[:, :, 0], strict=True)
            for split, values in enumerate(table)
            for metric, value in zip(self.metrics, values, strict=True)
            if not np.isnan(value)
        ]
        return pd.DataFrame(rows, columns=["method", "classifier", "split", "metric", "value"])

    def summary(self) -> pd.DataFrame:
        """A row for each pipeline and metric, with the mean and its interval."""
        rows = []
        for metric in self.metrics if self.study.design.splits else ():
            estimates = self.estimates(metric)
            top = 2.0 if metric == "brier" and len(self.study.design.rows.classes) > 2 else 1
            bottom = -1.0 if metric == "matthews_corrcoef" else 0.0
            if self.metrics[metric].of_rows:
                bottom, top = -np.inf, np.inf
            rows += [
                (*pipeline, metric, mean, max(mean - margin, bottom), min(mean + margin, top))
                for pipeline, mean, margin in zip(
                    self.pipelines, estimates.means, estimates.margins(), strict=True
                )
                if not np.isnan(mean)
            ]
        return pd.DataFrame(rows, columns=["method", "classifier", "metric", "mean", "low", "high"])
