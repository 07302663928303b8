"""Fitting every method with every classifier on every split."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from copy import copy
from dataclasses import dataclass
from typing import Any

from rich.console import Console
from rich.progress import Progress
from sklearn.utils.parallel import Parallel, delayed

from upwell.evaluation.compare.candidates import Candidate
from upwell.evaluation.compare.checkpoint import Checkpoint, Prediction, digest
from upwell.evaluation.compare.rows_and_splits import Design
from upwell.models.pipeline import ResamplingPipeline
from upwell.models.training import Fold
from upwell.runtime.threads import one_thread

THREADED_CELLS = 200_000
"""Below this many cells, waking a classifier's threads costs more than they save."""

Answers = dict[tuple[Candidate, int], Prediction | str]
"""By candidate and split, the prediction or why there is none."""
Job = list[tuple[Candidate, ResamplingPipeline, str]]
"""One method's pipelines, which share a draw, with their checkpoint keys."""


@dataclass(frozen=True)
class Study:
    """A design, and the unfitted pipelines to try on it."""

    design: Design
    pipelines: dict[Candidate, ResamplingPipeline]

    def fold(self, split: int) -> Fold:
        return Fold(self.design.rows, self.design.splits[split], encode=True, shared=True)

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
            fold = self.fold(split)
            for job in by_method.values():
                yield delayed(_work)(fold, split, job, checkpoint)


def _work(fold: Fold, split: int, job: Job, checkpoint: Checkpoint | None) -> Answers:
    answers: Answers = {}
    with quietly(fold):
        for candidate, pipeline, key in job:
            try:
                # A shallow copy keeps the very estimator and sampler, by which work is shared.
                fitted = copy(pipeline).fit_on(fold.training)
                outputs = fold.outputs(fitted.estimator_)
                answer = Prediction(fitted.decide(outputs), outputs.scores, outputs.probabilities)
            except Exception as error:
                answers[candidate, split] = " ".join(f"{type(error).__name__}: {error}".split())
                continue
            answers[candidate, split] = answer
            if checkpoint:
                checkpoint.save(key, answer)
    return answers


@contextmanager
def quietly(fold: Fold) -> Iterator[None]:
    """No threads for small fits, and no warning repeated by hundreds of them."""
    small = fold.training.real.X.size < THREADED_CELLS
    with warnings.catch_warnings(), one_thread() if small else nullcontext():
        warnings.simplefilter("ignore")
        yield
