"""Resampled batches without storing the enlarged table (the manifold paper's section 8)."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, repeat

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from upwell.domains.registry import stacked
from upwell.runtime.random import KEY_LIMIT
from upwell.runtime.threads import thread_limit
from upwell.runtime.types import Floats, Seed, TableLike
from upwell.samplers.base import BaseOversampler
from upwell.samplers.checks import check_positive
from upwell.samplers.default import Oversampler
from upwell.samplers.seeding import draw_seed, seeded
from upwell.synthesis.multilabel import as_classes
from upwell.synthesis.synthesiser import Chunk
from upwell.tables.labels import Labels
from upwell.tables.table import Table, count_rows, take_rows

Batch = tuple[TableLike, ...]


def iter_batches(
    X: TableLike,
    y: ArrayLike,
    batch_size: int = 64,
    *,
    sampler: BaseOversampler | None = None,
    sample_weight: ArrayLike | None = None,
    n_batches: int | None = None,
    with_live_time: bool = False,
    random_state: Seed = None,
    **fit_params: ArrayLike,
) -> "Batches":
    """A stream of shuffled batches, by default endless and with equally many rows of each class.

    Classes, and real and synthetic rows, mix as in the table that the sampler would return, but
    synthetic rows are drawn afresh. Each class's real rows are all used before any is used again.

    The stream is also a PyTorch data set: ``DataLoader(iter_batches(X, y), batch_size=None)``.
    Workers share out the real rows and make their own new ones, and every epoch differs. To
    repeat a run with workers, set ``torch.manual_seed`` as well as `random_state`.

    Parameters
    ----------
    X, y : array-like
        As for `fit_resample`. Batches come in the same containers.
    batch_size : int, default=64
        Where the classes' shares do not divide it, the spare places are drawn by lot.
    sampler : upwell sampler, default=None
        A clone of it is fitted once. None is `Oversampler()`.
    sample_weight : array-like of shape (rows,), optional
        Each batch then comes with its weights. A new row has its parent's.
    n_batches : int, optional
        How many batches a loop over the stream gets, from all workers together.
    with_live_time : bool, default=False
        Each batch of spectra then comes with its live times.
    random_state : int, RandomState, Generator or None, default=None
        None uses the sampler's.
    **fit_params
        For the sampler's `fit`, such as `live_time`.

    Returns
    -------
    iterator
        Of ``(X_batch, y_batch)``, followed by the weights and the live times if asked for.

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
    check_positive("n_batches", n_batches, whole=True, optional=True)
    sampler = Oversampler() if sampler is None else sampler
    if not isinstance(sampler, BaseOversampler):
        raise ValueError(f"iter_batches needs one of upwell's samplers, not {sampler!r}.")
    weights = None if sample_weight is None else np.asarray(sample_weight, float)
    if weights is not None and (weights.shape != (count_rows(y),) or not (weights >= 0).all()):
        raise ValueError("sample_weight must hold a number from 0 up for each row.")
    seed = draw_seed(sampler.random_state if random_state is None else random_state)
    fitted = seeded(sampler, seed, always=True).fit(X, y, **fit_params)
    seconds = getattr(fitted, "live_time_", None) if with_live_time else None
    if with_live_time and seconds is None:
        raise ValueError("with_live_time needs a SpectraOversampler, and the spectra's live_time.")
    table = Table.open(stacked(X, fitted.synthesiser_.domain)[0], sampler.column_kinds)
    return Batches(partial(_stream, fitted, table, y, weights, seconds, batch_size), n_batches)


@dataclass(eq=False, repr=False)
class Batches:
    """What `iter_batches` returns. Each loop over it goes on where the last one stopped."""

    start: Callable[[int, int, int], Iterator[Batch]]
    n_batches: int | None
    _running: tuple[tuple[int, int, int], Iterator[Batch]] | None = None

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        # isinstance reads this, so a DataLoader knows the stream whenever PyTorch was imported.
        if torch := sys.modules.get("torch.utils.data"):
            torch.IterableDataset.register(Batches)
        return Batches

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_running": None}  # A generator cannot be sent to a worker.

    def __len__(self) -> int:
        if self.n_batches is None:
            raise TypeError("An endless stream has no length. Give iter_batches n_batches.")
        return self.n_batches

    def __iter__(self) -> Iterator[Batch]:
        number, workers, _ = _worker()
        return (next(self) for _ in range(number, self.n_batches or sys.maxsize, workers))

    def __next__(self) -> Batch:
        if self._running is None or self._running[0] != _worker():
            self._running = _worker(), self.start(*_worker())
        return next(self._running[1])


def _worker() -> tuple[int, int, int]:
    """This process's number among a DataLoader's workers, their count, and the epoch's seed."""
    torch = sys.modules.get("torch.utils.data")
    info = torch and torch.get_worker_info()
    return (info.id, info.num_workers, info.seed - info.id) if info else (0, 1, 0)


def _stream(
    sampler: BaseOversampler,
    table: Table,
    y: ArrayLike,
    weights: Floats | None,
    seconds: Floats | None,
    size: int,
    *worker: int,
) -> Iterator[Batch]:
    (number, workers, epoch), fitted = worker, sampler.synthesiser_
    labels = Labels.read(as_classes(y)[0])
    shared = np.random.default_rng([fitted.seed, epoch])
    rng, queues = shared.spawn(workers)[number], []
    for code, shuffler in enumerate(shared.spawn(len(labels.classes))):
        # All workers shuffle a class alike, and take its rows in turn.
        rounds = map(shuffler.permutation, repeat(np.flatnonzero(labels.codes == code)))
        queues.append(islice(chain.from_iterable(rounds), number, None, workers))
    added = np.array([fitted.to_add.get(label, 0) for label in labels.classes])
    sizes = np.bincount(labels.codes) + added
    while True:
        # Systematic sampling gives each class its share of the places, rounded up or down.
        ends = (sizes.cumsum() * size + rng.integers(sizes.sum())) // sizes.sum()
        new = rng.binomial(places := np.diff(ends, prepend=0), added / sizes)
        rows = np.fromiter(chain(*map(islice, queues, places - new)), np.intp)
        chunks = [Chunk(c, 0, n) for c, n in zip(labels.classes, new.tolist(), strict=True) if n]
        fresh = fitted.reseeded(int(rng.integers(KEY_LIMIT)))
        with thread_limit(sampler.n_jobs if workers == 1 else 1):
            X, parents = fresh.generate(*chunks, after=take_rows(table, rows))
        behind, order = np.append(rows, parents), rng.permutation(size)
        parts = [X, *(take_rows(each, behind) for each in (y, weights) if each is not None)]
        if seconds is not None:
            parts.append(seconds[np.append(rows, fresh.positions[fresh.peers_of(chunks)])])
        yield tuple(_renumbered(take_rows(part, order)) for part in parts)


def _renumbered(rows: TableLike) -> TableLike:
    return rows.reset_index(drop=True) if isinstance(rows, pd.DataFrame | pd.Series) else rows
