"""Fitting every method with every classifier on every split."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from copy import copy
from dataclasses import dataclass
from itertools import chain
from math import prod
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import Progress
from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed

from upwell.evaluation.advice import FAVOURITE
from upwell.evaluation.compare.candidates import Candidate, Model
from upwell.evaluation.compare.checkpoint import Checkpoint, Prediction, digest
from upwell.evaluation.compare.rows_and_splits import Design
from upwell.evaluation.compare.sharing import SharedTrainingSet
from upwell.models.rows import LabelledRows
from upwell.models.training import Fold
from upwell.runtime.threads import one_thread
from upwell.scoring.splits import assign_folds

THREADED_CELLS = 200_000
"""Below this many cells, waking a classifier's threads costs more than they save."""
INNER_FOLDS = 2
"""RareClassifier's own folds within a split. Its usual five would double a study's time."""

Answers = dict[tuple[Candidate, int], Prediction | str]
"""By candidate and split, the prediction or why there is none."""
Job = list[tuple[Candidate, Model, str]]
"""One method's pipelines, which share a draw, with their checkpoint keys."""


@dataclass(frozen=True)
class Study:
    """A design, and the unfitted pipelines to try on it."""

    design: Design
    pipelines: dict[Candidate, Model]

    def fold(self, split: int) -> Fold:
        return Fold(
            self.design.rows, self.design.splits[split], encode=True, kind=SharedTrainingSet
        )

    def run(
        self, n_jobs: int | None, checkpoint: Checkpoint | None, progress: bool | None
    ) -> Answers:
        """Answer for every candidate and split, from `checkpoint` where it can."""
        answers, jobs = self._resume(checkpoint)
        total = len(self.pipelines) * len(self.design.splits)
        console = Console(stderr=True)
        interactive = console.is_terminal or console.is_jupyter
        shown = interactive if progress is None else progress
        with Progress(
            console=console, disable=not shown, transient=interactive, redirect_stdout=False
        ) as bar:
            task = bar.add_task("Comparing", total=total, completed=len(answers))
            parallel = Parallel(n_jobs, return_as="generator_unordered", max_nbytes=None)
            for finished in parallel(self._calls(jobs, checkpoint)):
                answers |= finished
                bar.update(task, advance=len(finished), refresh=console.is_jupyter)
        return answers

    def _resume(self, checkpoint: Checkpoint | None) -> tuple[Answers, dict[int, dict[str, Job]]]:
        """The saved answers, and by split and method what is left to fit."""
        answers: Answers = {}
        jobs: dict[int, dict[str, Job]] = {}
        rows, splits = self.design.rows, self.design.splits
        data = checkpoint and digest(rows.X, rows.y, rows.per_row, rows.table_counts, splits)
        for candidate, pipeline in self.pipelines.items():
            stem = checkpoint and digest(data, estimator=pipeline)
            for split in range(len(splits)):
                key = f"{stem}-{split}"
                if checkpoint and (saved := checkpoint.load(key)):
                    answers[candidate, split] = saved
                else:
                    job = jobs.setdefault(split, {}).setdefault(candidate.method, [])
                    job.append((candidate, pipeline, key))
        return answers, jobs

    def _calls(
        self, jobs: dict[int, dict[str, Job]], checkpoint: Checkpoint | None
    ) -> Iterator[Any]:
        """Folds are made as they are needed, so that only one or two are in memory."""
        for split, by_method in jobs.items():
            if job := by_method.pop(FAVOURITE, None):
                sides = [self.design.rows.take(side) for side in self.design.splits[split]]
                yield delayed(_work)(sides, split, job, checkpoint)
            try:
                fold = self.fold(split)
            except ValueError as error:  # RareClassifier may still have text to learn from.
                yield delayed(dict)(
                    {(c, split): str(error) for c, *_ in chain(*by_method.values())}
                )
                continue
            yield from (delayed(_work)(fold, split, job, checkpoint) for job in by_method.values())


def _work(
    rows: Fold | list[LabelledRows], split: int, job: Job, checkpoint: Checkpoint | None
) -> Answers:
    """RareClassifier takes the raw training and test rows, and all others a shared fold."""
    answers: Answers = {}
    with quietly(rows.training.real.X if isinstance(rows, Fold) else rows[0].X):
        for candidate, model, key in job:
            try:
                answer = _test(model, rows) if isinstance(rows, Fold) else _test_raw(model, *rows)
            except Exception as error:
                answers[candidate, split] = " ".join(f"{type(error).__name__}: {error}".split())
                continue
            answers[candidate, split] = answer
            if checkpoint:
                checkpoint.save(key, answer)
    return answers


def _test(model: Model, fold: Fold) -> Prediction:
    # A shallow copy keeps the very estimator and sampler, by which work is shared.
    fitted = copy(model)
    outputs = fitted.test_on(fold)
    return Prediction(fitted.decide(outputs), outputs.scores, outputs.probabilities)


def _test_raw(model: Model, train: LabelledRows, test: LabelledRows) -> Prediction:
    # It holds out whole groups, so giving it folds as groups sets their number.
    folds = assign_folds(train.codes, train.units, INNER_FOLDS, np.random.default_rng(0))
    fitted = clone(model).fit(train.X, train.codes, groups=folds, **train.domain_values)
    predicted = fitted.predict(test.X, **test.domain_values)
    return Prediction(predicted, fitted.predict_proba(test.X, **test.domain_values), True)


@contextmanager
def quietly(X: Any) -> Iterator[None]:
    """No threads for small fits, and no warning repeated by hundreds of them."""
    small = getattr(X, "nnz", prod(np.shape(X))) < THREADED_CELLS
    with warnings.catch_warnings(), one_thread() if small else nullcontext():
        warnings.simplefilter("ignore")
        yield
