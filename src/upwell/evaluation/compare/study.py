"""Running every method with every classifier on every split."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from joblib import Parallel, delayed
from rich.console import Console
from rich.progress import Progress
from sklearn.base import clone
from threadpoolctl import ThreadpoolController

from upwell.evaluation.compare.candidates import RIVALS, applies
from upwell.evaluation.compare.checkpoint import Checkpoint, Prediction, digest
from upwell.evaluation.compare.design import Design
from upwell.evaluation.compare.fold import Fold

THREADED_CELLS = 200_000
"""Below this many cells, waking a classifier's threads costs more than they save."""


class Pipeline(NamedTuple):
    """A method with a classifier, by their names."""

    method: str
    classifier: str

    def __str__(self) -> str:
        return f"{self.classifier} with {self.method}"


@dataclass(frozen=True)
class Job:
    """One method on one split, for the classifiers that have no saved result."""

    split: int
    method: str
    sampler: Any
    classifiers: dict[str, Any]
    keys: dict[str, str]


Answers = dict[tuple[Pipeline, int], Prediction | str]
"""By pipeline and split, the prediction or why there is none."""


@dataclass(frozen=True)
class Study:
    """A design, and the named samplers and classifiers to try on it."""

    design: Design
    samplers: dict[str, Any]
    classifiers: dict[str, Any]
    seed: int

    @property
    def pipelines(self) -> list[Pipeline]:
        return [
            Pipeline(method, name)
            for method in (*RIVALS, *self.samplers)
            for name, classifier in self.classifiers.items()
            if applies(method, classifier)
        ]

    def run(
        self, n_jobs: int | None, checkpoint: Checkpoint | None, progress: bool | None
    ) -> Answers:
        """Answer for every pipeline and split, from `checkpoint` where it can."""
        answers, jobs = self._resume(checkpoint)
        total = len(self.pipelines) * len(self.design.splits)
        console = Console(stderr=True)
        if progress is None:
            progress = console.is_terminal or console.is_jupyter
        with Progress(
            console=console,
            disable=not progress,
            transient=console.is_terminal or console.is_jupyter,
            redirect_stdout=False,
        ) as bar:
            task = bar.add_task("Comparing", total=total, completed=len(answers))
            parallel = Parallel(n_jobs, return_as="generator_unordered", max_nbytes=None)
            for finished in parallel(self._calls(jobs, checkpoint)):
                answers |= finished
                bar.update(task, advance=len(finished), refresh=console.is_jupyter)
        return answers

    def _resume(self, checkpoint: Checkpoint | None) -> tuple[Answers, list[Job]]:
        answers: Answers = {}
        jobs: dict[tuple[int, str], Job] = {}
        keys = self._keys() if checkpoint else {}
        for split in range(len(self.design.splits)):
            for pipeline in self.pipelines:
                method, name = pipeline
                key = f"{keys.get(pipeline)}-{split}"
                if checkpoint and (saved := checkpoint.load(key)):
                    answers[pipeline, split] = saved
                    continue
                job = jobs.setdefault(
                    (split, method), Job(split, method, self.samplers.get(method), {}, {})
                )
                job.classifiers[name], job.keys[name] = self.classifiers[name], key
        return answers, list(jobs.values())

    def _keys(self) -> dict[Pipeline, str]:
        design = self.design
        data = digest(
            design.X,
            design.y,
            design.groups,
            design.live_time,
            design.column_kinds,
            design.splits,
            self.seed,
        )
        methods = {name: digest(clone(s, safe=False)) for name, s in self.samplers.items()}
        models = {name: digest(clone(c, safe=False)) for name, c in self.classifiers.items()}
        return {
            p: digest(data, methods.get(p.method, p.method), models[p.classifier])
            for p in self.pipelines
        }

    def _calls(self, jobs: list[Job], checkpoint: Checkpoint | None) -> Iterator[Any]:
        """Folds are made as they are needed, so that only one or two are in memory."""
        split, fold = None, None
        for job in jobs:
            if job.split != split:
                split, fold = job.split, Fold.of(self.design, job.split, self.seed)
            yield delayed(_work)(fold, job, checkpoint)


def _work(fold: Fold, job: Job, checkpoint: Checkpoint | None) -> Answers:
    answers: Answers = {}
    with calm(fold):
        try:
            rows = None if job.sampler is None else fold.resample(job.sampler)
        except Exception as error:
            return {(Pipeline(job.method, n), job.split): _reason(error) for n in job.classifiers}
        for name, classifier in job.classifiers.items():
            where = Pipeline(job.method, name), job.split
            try:
                if rows is None:
                    prediction = fold.predict_without(job.method, name, classifier)
                else:
                    prediction = fold.predict(name, classifier, rows)
            except Exception as error:
                answers[where] = _reason(error)
                continue
            answers[where] = prediction
            if checkpoint:
                checkpoint.save(job.keys[name], prediction)
    return answers


@contextmanager
def calm(fold: Fold) -> Iterator[None]:
    """No threads for small fits, and no warning repeated by hundreds of them."""
    limit = 1 if fold.real.numbers.size < THREADED_CELLS else None
    with warnings.catch_warnings(), _thread_pools().limit(limits=limit):
        warnings.simplefilter("ignore")
        yield


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def _reason(error: Exception) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())
