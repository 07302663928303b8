"""The thread pools of BLAS and OpenMP, held to one thread and put back as they were found."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, found only once it is loaded)
from threadpoolctl import LibController, ThreadpoolController

_lock = threading.RLock()
_holders: dict[int, dict[str, tuple[LibController, int]]] = {}
"""For each thread inside `serial_blas`, its own pools and their earlier sizes, by library."""
_shared: dict[str, tuple[LibController, int]] = {}
"""The same for the pools that the whole process shares."""


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS and OpenMP to one thread.

    Their rounding depends on the number of threads, and OpenMP's threads hang in a forked child.
    Overlapping callers share the limit on a process-wide pool, and the last one out lifts it.
    """
    thread = threading.get_ident()
    outermost = thread not in _holders
    try:
        with _lock:
            own = _holders.setdefault(thread, {})
            for pool in _pools(len(sys.modules)):
                if (size := pool.num_threads or 1) > 1:
                    (own if _is_per_thread(pool) else _shared)[pool.filepath] = pool, size
                    _resize(pool, 1)
        yield
    finally:
        if outermost:
            with _lock:
                _restore(_holders.pop(thread, {}))
                if not _holders:
                    _restore(_shared)


def openmp_limits() -> list[int]:
    """The caller's own limits on OpenMP, as `threadpoolctl.threadpool_limits` sets them."""
    with _lock:
        held = _holders.get(threading.get_ident(), {})
        pools = [pool for pool in _pools(len(sys.modules)) if pool.user_api == "openmp"]
        return [held.get(pool.filepath, (pool, pool.num_threads))[1] or 1 for pool in pools]


@lru_cache(maxsize=1)
def _pools(modules_imported: int) -> list[LibController]:
    """The search takes milliseconds, so it is repeated only after an import."""
    return ThreadpoolController().lib_controllers


def _is_per_thread(pool: LibController) -> bool:
    return pool.internal_api == "mkl" or "openmp" in (
        pool.user_api,
        getattr(pool, "threading_layer", None) if pool.internal_api == "openblas" else None,
    )


def _resize(pool: LibController, size: int) -> None:
    if pool.internal_api == "mkl":  # threadpoolctl 3.5 would set it for the whole process
        pool.dynlib.MKL_Set_Num_Threads_Local(size)
    else:
        # In threadpoolctl 3.8, the first thread to call OpenBLAS's `set_num_threads` owns the
        # limit, and calls from other threads are ignored. The inner method has no owner.
        getattr(pool, "_real_set_num_threads", pool.set_num_threads)(size)


def _restore(held: dict[str, tuple[LibController, int]]) -> None:
    while held:
        _resize(*held.popitem()[1])


def _forget_other_threads() -> None:
    """Only the thread that forked lives on in the child, so no other can lift its limit."""
    for thread in _holders.keys() - {threading.get_ident()}:
        del _holders[thread]
    if not _holders:
        _restore(_shared)
    _lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_forget_other_threads
    )
