"""Threads for independent blocks of work, without oversubscribing the cores."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property, lru_cache
from itertools import islice
from numbers import Integral
from typing import Any, TypeVar

import joblib
import numpy as np
from numba import config
from numpy.typing import NDArray

from upwell.runtime.native_pools import openmp_limits, serial_blas

__all__ = ["one_thread", "row_slices", "run_all", "serial_blas", "thread_count", "thread_limit"]

Task = TypeVar("Task")

# Starting a thread costs about as much as one block of work.
_TASKS_PER_THREAD = 4
_CELLS_PER_SLICE = 1 << 18

_n_jobs: ContextVar[int | None] = ContextVar("n_jobs", default=None)


@contextmanager
def thread_limit(n_jobs: int | None) -> Iterator[None]:
    """Set how many threads `run_all` uses when this thread calls it.

    None keeps an enclosing limit, or else the default. -1 is every usable core, -2 all but one.
    """
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or an integer other than 0, not {n_jobs!r}.")
    token = _n_jobs.set(n_jobs or _n_jobs.get())
    try:
        yield
    finally:
        _n_jobs.reset(token)


@contextmanager
def one_thread() -> Iterator[None]:
    """Hold `run_all`, BLAS and OpenMP to one thread: for small fits, and a scheduler's tasks."""
    with thread_limit(1), serial_blas():
        yield


def cpu_count() -> int:
    """The cores that this process may use. Counting reads files, so it is kept for a second."""
    return _cpu_count(int(time.monotonic()))


@lru_cache(maxsize=1)
def _cpu_count(second: int) -> int:
    return int(joblib.cpu_count())


def thread_count() -> int:
    """The most threads that `run_all` would use here."""
    if n_jobs := _n_jobs.get():
        return n_jobs if n_jobs > 0 else max(cpu_count() + 1 + n_jobs, 1)
    # joblib sets both variables in its workers. OMP_NUM_THREADS may be a list, outermost first.
    limits = [cpu_count(), getattr(config, "NUMBA_NUM_THREADS"), *openmp_limits()]  # noqa: B009
    asked = os.getenv("OMP_NUM_THREADS", "").split(",")[0]
    return max(min([*limits, int(asked)] if asked.isdecimal() else limits), 1)


def run_all(
    work: Callable[[Task], object], tasks: Sequence[Task], per_thread: int = _TASKS_PER_THREAD
) -> None:
    """Run `work` on each task, on up to `thread_count()` threads of `per_thread` tasks or more."""
    most = len(tasks) // per_thread
    threads = min(most, thread_count()) if most > 1 else 1
    if threads == 1:
        for task in tasks:
            work(task)
        return
    stop = threading.Event()

    # Each thread takes one stretch, so that two never fault in the same page of the output.
    def run_share(share: int) -> None:
        with one_thread():
            for task in tasks[len(tasks) * share // threads : len(tasks) * (share + 1) // threads]:
                if stop.is_set():
                    return
                work(task)

    with ThreadPoolExecutor(threads - 1) as pool:
        try:
            others = [pool.submit(run_share, share) for share in range(1, threads)]
            run_share(0)
            for other in others:
                other.result()
        finally:
            stop.set()


def read_ahead(items: Iterator[Task]) -> Iterator[Task]:
    """The same items, each made on another thread while the caller works on the one before."""
    if thread_count() == 1:
        yield from items
        return
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(list, islice(items, 1))
        while ready := coming.result():
            coming = pool.submit(list, islice(items, 1))
            yield ready.pop()


def row_slices(rows: int, width: int) -> list[slice]:
    """Slices of a matrix that each fit in the cache."""
    step = max(1, _CELLS_PER_SLICE // max(width, 1))
    return [slice(start, min(start + step, rows)) for start in range(0, rows, step)]


def in_any_slice(test: Callable[[NDArray[Any]], object], array: NDArray[Any]) -> bool:
    """Whether `test` holds for any part of a vector or matrix. The parts fit in the cache."""
    lines, found = np.atleast_2d(array.T if array.flags.f_contiguous else array), set()
    run_all(lambda rows: found.add(bool(test(lines[rows]))), row_slices(*lines.shape))
    return any(found)


def _unlock_cached_properties() -> None:
    """In Python 3.11 each has one lock for all instances, which a child may inherit as held."""
    modules = [module for name, module in sys.modules.items() if name.startswith("upwell.")]
    for owner in {c for module in modules for c in vars(module).values() if isinstance(c, type)}:
        for member in vars(owner).values():
            if isinstance(member, cached_property):
                vars(member)["lock"] = threading.RLock()


if hasattr(os, "register_at_fork") and sys.version_info < (3, 12):
    os.register_at_fork(after_in_child=_unlock_cached_properties)
