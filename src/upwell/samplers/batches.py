"""Balanced batches without storing the enlarged table (the manifold paper's section 8)."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from upwell.runtime.random import KEY_LIMIT
from upwell.runtime.threads import thread_limit
from upwell.runtime.types import Indices, Seed, TableLike
from upwell.samplers.base import BaseOversampler
from upwell.samplers.checks import check_positive
from upwell.samplers.default import Oversampler
from upwell.samplers.seeding import draw_seed, seeded
from upwell.synthesis.synthesiser import Chunk, Synthesiser
from upwell.tables.labels import Labels
from upwell.tables.table import Table, take_rows


def iter_batches(
    X: TableLike,
    y: ArrayLike,
    batch_size: int = 64,
    *,
    sampler: BaseOversampler | None = None,
    random_state: Seed = None,
    **fit_params: ArrayLike,
) -> Iterator[tuple[Any, Any]]:
    """An endless stream of shuffled batches with equally many rows of each class.

    Real and synthetic rows mix as in a fully balanced table, but synthetic rows are drawn afresh.
    Each class's real rows are all used before any is used again.

    Parameters
    ----------
    X, y : array-like
        As for `fit_resample`. Batches come in the same containers.
    batch_size : int, default=64
        Where the classes do not divide it, they take turns at the spare places.
    sampler : upwell sampler, default=None
        A clone of it is fitted once. None is `Oversampler()`.
    random_state : int, RandomState, Generator or None, default=None
        None uses the sampler's.
    **fit_params
        For the sampler's `fit`, such as `live_time`.

    Yields
    ------
    X_batch, y_batch

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from upwell import iter_batches
    >>> X, y = load_wine(return_X_y=True)
    >>> X_batch, y_batch = next(iter_batches(X[:65], y[:65], 32, random_state=0))
    >>> X_batch.shape, int(y_batch.sum())
    ((32, 13), 16)
    """
    check_positive("batch_size", batch_size, whole=True)
    sampler = Oversampler() if sampler is None else sampler
    if not isinstance(sampler, BaseOversampler):
        raise ValueError(f"iter_batches needs one of upwell's samplers, not {sampler!r}.")
    seed = draw_seed(sampler.random_state if random_state is None else random_state)
    fitted = seeded(sampler, seed, always=True).set_params(sampling_strategy="auto")
    synthesiser = fitted.fit(X, y, **fit_params).synthesiser_
    table = Table.open(X, sampler.column_kinds)
    return _batches(table, y, synthesiser, batch_size, seed, sampler.n_jobs)


def _batches(
    table: Table, y: ArrayLike, synthesiser: Synthesiser, size: int, seed: int, n_jobs: int | None
) -> Iterator[tuple[Any, Any]]:
    labels, rng = Labels.read(y), np.random.default_rng(seed)
    classes = len(labels.classes)
    queues = [_Shuffled(np.flatnonzero(labels.codes == code), rng) for code in range(classes)]
    for first in count(0, size):
        places = np.bincount(np.arange(first, first + size) % classes, minlength=classes)
        real, chunks = [], []
        for label, queue, wanted in zip(labels.classes, queues, places.tolist(), strict=True):
            added = synthesiser.to_add.get(label, 0)
            new = rng.binomial(wanted, added / (added + labels.counts[label]))
            real.append(queue.take(wanted - new))
            chunks += [Chunk(label, 0, new)] if new else []
        rows = np.concatenate(real)
        fresh = synthesiser.reseeded(int(rng.integers(KEY_LIMIT)))
        with thread_limit(n_jobs):
            X, parents = fresh.generate(*chunks, after=take_rows(table, rows))
        order = rng.permutation(size)
        yield (
            _renumbered(take_rows(X, order)),
            _renumbered(take_rows(y, np.append(rows, parents)[order])),
        )


def _renumbered(rows: Any) -> Any:
    return rows.reset_index(drop=True) if isinstance(rows, pd.DataFrame | pd.Series) else rows


class _Shuffled:
    """Rows in random order, shuffled again when they run out."""

    def __init__(self, rows: Indices, rng: np.random.Generator) -> None:
        self.rows, self.rng, self.left = rows, rng, rows[:0]

    def take(self, wanted: int) -> Indices:
        while len(self.left) < wanted:
            self.left = np.append(self.left, self.rng.permutation(self.rows))
        taken, self.left = self.left[:wanted], self.left[wanted:]
        return taken
