"""Fitting every method with every classifier on every split."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from copy import copy
from itertools import chain
from math import prod

import numpy as np
from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed

from upwell.evaluation.advice import FAVOURITE
from upwell.evaluation.compare.candidates import Candidate, Model
from upwell.evaluation.compare.checkpoint import Checkpoint, Prediction, digest
from upwell.evaluation.compare.rows_and_splits import Design
from upwell.models.rows import LabelledRows
from upwell.models.training import Fold
from upwell.report.progress import progress
from upwell.runtime.threads import one_thread
from upwell.runtime.types import TableLike
from upwell.scoring.splits import assign_folds

THREADED_CELLS = 200_000
"""Below this many cells, waking a classifier's threads costs more than they save."""
INNER_FOLDS = 2
"""RareClassifier's own folds within a split. Its usual five would double a study's time."""

Answers = dict[tuple[Candidate, int], Prediction | str]
"""By candidate and split, the prediction or why there is none."""
Job = list[tuple[Candidate, Model, str]]
"""One method's pipelines, which share a draw, with their checkpoint keys."""


def fit_all(
    design: Design,
    models: dict[Candidate, Model],
    n_jobs: int | None,
    checkpoint: Checkpoint | None,
    shown: bool | None,
) -> Answers:
    """Answer for every candidate and split, from `checkpoint` where it can."""
    answers: Answers = {}
    jobs: dict[int, dict[str, Job]] = {}
    rows, splits = design.rows, design.splits
    data = checkpoint and digest(rows.X, rows.y, rows.per_row, rows.table_counts, splits)
    for candidate, model in models.items():
        stem = checkpoint and digest(data, estimator=model)
        for split in range(len(splits)):
            if checkpoint and (saved := checkpoint.load(f"{stem}-{split}")):
                answers[candidate, split] = saved
            else:
                job = jobs.setdefault(split, {}).setdefault(candidate.method, [])
                job.append((candidate, model, f"{stem}-{split}"))

    def calls() -> Iterator[object]:
        """Folds are made as they are needed, so that only one or two are in memory."""
        for split, by_method in jobs.items():
            if raw := by_method.pop(FAVOURITE, None):
                yield delayed(_work)(list(map(rows.take, splits[split])), split, raw, checkpoint)
            try:
                fold = design.fold(split)
            except ValueError as error:  # RareClassifier may still have text to learn from.
                answers.update({(c, split): str(error) for c, *_ in chain(*by_method.values())})
                continue
            yield from (delayed(_work)(fold, split, job, checkpoint) for job in by_method.values())

    with progress(quiet=shown is False, forced=bool(shown)) as stage:
        advance = stage("Comparing", len(models) * len(splits) - len(answers))
        for finished in Parallel(n_jobs, return_as="generator_unordered", max_nbytes=None)(calls()):
            answers.update(finished)
            advance(len(finished))
    return answers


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
def quietly(X: TableLike) -> Iterator[None]:
    """No threads for small fits, and no warning repeated by hundreds of them."""
    small = getattr(X, "nnz", prod(np.shape(X))) < THREADED_CELLS
    with warnings.catch_warnings(), one_thread() if small else nullcontext():
        warnings.simplefilter("ignore")
        yield
