"""Fitting every method with every classifier on every split."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from copy import copy
from functools import cache, partial
from itertools import groupby
from math import prod
from pathlib import Path

import numpy as np
from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed

from upwell.evaluation.advice import FAVOURITE
from upwell.evaluation.compare.candidates import Candidate, Model
from upwell.evaluation.compare.checkpoint import Prediction, digest, remembered
from upwell.evaluation.compare.rows_and_splits import Design
from upwell.models.rare.classifier import RareClassifier
from upwell.models.rows import LabelledRows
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


def fit_all(
    design: Design,
    models: dict[Candidate, Model],
    n_jobs: int | None,
    checkpoint: Path | None,
    shown: bool | None,
) -> Answers:
    """Answer for every candidate and split, from the `checkpoint` folder where it can."""
    rows, splits, keys = design.rows, design.splits, dict.fromkeys(models, "")
    if checkpoint:
        data = digest(rows.X, rows.y, rows.per_row, rows.table_counts, splits)
        keys = {candidate: digest(data, estimator=model) for candidate, model in models.items()}
    # A split's pipelines share a fold, and so a process. RareClassifier can run beside them.
    jobs = [
        delayed(_work)(design, split, {c: (models[c], keys[c]) for c in candidates}, checkpoint)
        for split in range(len(splits))
        for _, candidates in groupby(models, lambda candidate: candidate.method == FAVOURITE)
    ]
    answers: Answers = {}
    with progress(quiet=shown is False, forced=bool(shown)) as stage:
        advance = stage("Comparing", len(models) * len(splits))
        for finished in Parallel(n_jobs, return_as="generator_unordered", max_nbytes=None)(jobs):
            answers.update(finished)
            advance(len(finished))
    return answers


def _work(
    design: Design, split: int, models: dict[Candidate, tuple[Model, str]], checkpoint: Path | None
) -> Answers:
    fold = cache(partial(design.fold, split))

    def answer(model: Model) -> Prediction | str:
        try:
            if isinstance(model, RareClassifier):
                return _test_raw(model, *map(design.rows.take, design.splits[split]))
            # A shallow copy keeps the very estimator and sampler, by which work is shared.
            with quietly(fold().training.real.X):
                outputs = (fitted := copy(model)).test_on(fold())
                return Prediction(fitted.decide(outputs), outputs.scores, outputs.probabilities)
        except Exception as error:
            return " ".join(f"{type(error).__name__}: {error}".split())

    return {
        (candidate, split): remembered(checkpoint, f"{key}-{split}", partial(answer, model))
        for candidate, (model, key) in models.items()
    }


def _test_raw(model: Model, train: LabelledRows, test: LabelledRows) -> Prediction:
    # It holds out whole groups, so giving it folds as groups sets their number.
    folds = assign_folds(train.codes, train.units, INNER_FOLDS, np.random.default_rng(0))
    with quietly(train.X):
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
