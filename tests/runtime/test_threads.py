"""Thread counts, and the process's limits across threads and forks."""

import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from sklearn.datasets import make_classification
from threadpoolctl import threadpool_info, threadpool_limits

from upwell import SWIM, ManifoldOversampler, Oversampler, PCAOversampler
from upwell.runtime import threads
from upwell.runtime.threads import one_thread, run_all, thread_count, thread_limit

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def sizes(api="blas"):
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == api}


def in_thread(work):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


def in_child(work):
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join(120)
    code = child.exitcode
    child.kill()
    assert code == 0


@pytest.fixture
def two_blas_threads():
    """Set by a thread that then ends, since threadpoolctl 3.8 remembers who set a limit."""
    limiter = in_thread(lambda: threadpool_limits(2, "blas"))
    if sizes() != {2}:
        pytest.skip("needs a BLAS whose threads the whole process shares")
    yield
    in_thread(limiter.restore_original_limits)


@pytest.fixture
def eight_cores(monkeypatch):
    monkeypatch.setattr(threads, "cpu_count", lambda: 8)
    monkeypatch.setattr(threads.config, "NUMBA_NUM_THREADS", 64)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    with threadpool_limits(64, "openmp"):
        yield


@pytest.mark.parametrize(
    ("n_jobs", "expected"), [(None, 8), (1, 1), (3, 3), (10, 10), (-1, 8), (-3, 6), (-99, 1)]
)
def test_n_jobs_is_the_number_of_threads_that_run(eight_cores, n_jobs, expected):
    together, seen = threading.Barrier(expected, timeout=60), {}

    def work(task):
        first = threading.get_ident() not in seen.values()
        seen[task] = threading.get_ident()
        if first:
            together.wait()

    with thread_limit(n_jobs), thread_limit(None):
        run_all(work, range(100))
    assert sorted(seen) == list(range(100)) and len(set(seen.values())) == expected
    assert thread_count() == 8


@pytest.mark.parametrize("n_jobs", [0, 1.5, "2"])
def test_a_bad_n_jobs_is_refused(n_jobs):
    with pytest.raises(ValueError, match="n_jobs must be"), thread_limit(n_jobs):
        pass


def test_the_default_is_the_lowest_limit(eight_cores, monkeypatch):
    monkeypatch.setattr(threads.config, "NUMBA_NUM_THREADS", 6)
    assert thread_count() == 6
    for text, expected in [("", 6), ("many", 6), ("5,2", 5), ("4", 4)]:
        monkeypatch.setenv("OMP_NUM_THREADS", text)
        assert thread_count() == expected
    with threadpool_limits(3, "openmp"), threads.serial_blas():
        assert thread_count() == 3


def test_a_joblib_worker_keeps_to_its_share():
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        assert joblib.Parallel(2)([joblib.delayed(thread_count)()]) == [1]


def test_overlapping_limits_are_lifted_by_the_last_one_out(two_blas_threads):
    def leave(limit):
        limit.__exit__(None, None, None)
        return sizes("openmp")

    def enter(limit, openmp):
        threadpool_limits(openmp, "openmp")
        limit.__enter__()
        return sizes("openmp")

    a, b = one_thread(), one_thread()
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        assert first.submit(enter, a, 3).result() == second.submit(enter, b, 4).result() == {1}
        assert first.submit(leave, a).result() == {3} and sizes() == {1}
        assert second.submit(leave, b).result() == {4} and sizes() == {2}


def test_fits_on_a_thread_pool_leave_limits_as_they_were_and_settable(two_blas_threads):
    def limited():
        with threadpool_limits(1, "blas"):
            return sizes()

    X, y = make_classification(5000, 6, weights=[0.99], random_state=0)
    expected = Oversampler(random_state=0).fit_resample(X, y)[0]
    with ThreadPoolExecutor(4) as pool:
        for got, _ in pool.map(lambda _: Oversampler(random_state=0).fit_resample(X, y), range(16)):
            assert np.array_equal(got, expected)
        assert sizes() == {2}
        assert in_thread(limited) == limited() == {1}
    assert sizes() == {2}


@pytest.mark.parametrize("sampler", [Oversampler, PCAOversampler, SWIM])
def test_any_thread_gets_the_same_rows_while_another_owns_the_limit(sampler):
    X, y = make_classification(1500, 300, n_informative=30, weights=[0.95], random_state=0)

    def rows():
        return sampler(random_state=0).fit_resample(X, y)[0]

    with threadpool_limits(2, "blas"):
        assert np.array_equal(rows(), in_thread(rows))


@needs_fork
def test_a_child_is_free_of_other_threads_limits(two_blas_threads):
    def check():
        assert sizes() == {2}
        with one_thread():
            assert sizes() == {1}
        assert sizes() == {2}

    def check_own():
        assert sizes() == {1}

    limit = one_thread()
    with ThreadPoolExecutor(1) as other:
        other.submit(limit.__enter__).result()
        try:
            in_child(check)
            with one_thread():
                in_child(check_own)
        finally:
            other.submit(limit.__exit__, None, None, None).result()


@needs_fork
@pytest.mark.parametrize("sampler", [Oversampler, ManifoldOversampler])
def test_a_child_samples_although_another_thread_was_sampling(sampler):
    X, y = make_classification(200, 30, weights=[0.8], random_state=0)
    expected, stop = sampler(random_state=0).fit_resample(X, y)[0], threading.Event()

    def once():
        assert np.array_equal(sampler(random_state=0).fit_resample(X, y)[0], expected)

    def keep_going():
        while not stop.is_set():
            once()

    with ThreadPoolExecutor(1) as other:
        running = other.submit(keep_going)
        try:
            for _ in range(10):
                in_child(once)
        finally:
            stop.set()
        running.result()


@needs_fork
def test_a_child_compiles_although_another_thread_was_compiling():
    from numba import njit
    from numba.core.compiler_lock import global_compiler_lock

    started = threading.Event()

    def compiling():
        with global_compiler_lock:
            started.set()
            threading.Event().wait(0.3)

    def check():
        assert njit(lambda x: x + 1)(1) == 2

    threading.Thread(target=compiling).start()
    started.wait()
    in_child(check)
