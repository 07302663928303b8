"""Threads for independent blocks of work, without oversubscribing the cores."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from numba import config
from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")

# Starting a thread costs about as much as one block of work.
_TASKS_PER_THREAD = 4
_CELLS_PER_SLICE = 1 << 18

_lock = threading.Lock()
_holders = 0
_limiter: Any = None
_alone: ContextVar[bool] = ContextVar("alone", default=False)


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, found only once it is loaded)

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, since its rounding depends on how many it has.

    The limit is process-wide, so overlapping callers share it and the last one out lifts it.
    """
    global _holders, _limiter
    with _lock:
        if not _holders:
            _limiter = _blas().limit(limits=1)
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limiter.restore_original_limits()


@contextmanager
def one_thread() -> Iterator[None]:
    """For the tasks of a scheduler that already runs one on each core."""
    token = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(token)


def run_all(work: Callable[[Task], object], tasks: Sequence[Task]) -> None:
    """Run `work` on each task, on up to NUMBA_NUM_THREADS threads. joblib sets that per worker."""
    threads = min(getattr(config, "NUMBA_NUM_THREADS"), len(tasks) // _TASKS_PER_THREAD)  # noqa: B009
    if threads <= 1 or _alone.get():
        for task in tasks:
            work(task)
        return
    stop = threading.Event()

    # Each thread takes one stretch, so that two never fault in the same page of the output.
    def run_share(share: int) -> None:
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


def row_slices(rows: int, width: int) -> list[slice]:
    """Slices of a matrix that each fit in the cache."""
    step = max(1, _CELLS_PER_SLICE // max(width, 1))
    return [slice(start, min(start + step, rows)) for start in range(0, rows, step)]
