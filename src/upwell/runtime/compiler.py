"""Numba's compiler, with the settings that every kernel shares."""

import gc
import hashlib
import inspect
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, TypeVar

from numba import njit
from numba.core.caching import FunctionCache
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import is_jitted

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(allocates: bool = False, **options: Any) -> Callable[[Function], Function]:
    """Compile a function that releases the GIL, and cache it on disk where that is possible.

    One that `allocates` arrays takes far longer to compile than one that is given them.
    The latter must return no array, and those that it writes to must overlap no other argument.
    """
    options["_nrt"] = allocates
    options["no_cfunc_wrapper"] = True  # It is never used, and takes a tenth of the compiling.

    if not allocates:
        options["pipeline_class"] = _WithoutOverlap

    def compiled(function: Function) -> Function:
        dispatcher = njit(nogil=True, **options)(function)
        dispatcher.compile = _without_collections()(dispatcher.compile)
        with suppress(RuntimeError, OSError):  # no folder to write to, as in a read-only container
            dispatcher._cache = _KernelCache(function)
        return dispatcher

    return compiled


class _WithoutOverlap(Compiler):
    """Spares LLVM a test for overlap before each loop, and a second copy of the loop."""

    def define_pipelines(self) -> list[Any]:
        self.state.flags.noalias = True
        return super().define_pipelines()


@contextmanager
def _without_collections() -> Iterator[None]:
    """Compiling makes many objects, and collecting them as it goes would take a sixth of it."""
    with global_compiler_lock:
        collecting = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if collecting:
                gc.enable()


class _KernelCache(FunctionCache):
    @contextmanager
    def _guard_against_spurious_io_errors(self) -> Iterator[None]:
        """A disk that is full or has become read-only costs a compilation, not the fit."""
        with suppress(OSError):
            yield

    def load_overload(self, sig: object, target_context: object) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except (AttributeError, ImportError):  # An older index names a class that is gone.
            with suppress(OSError):
                self.flush()

    def _index_key(self, sig: object, codegen: object) -> tuple[object, ...]:
        """Numba alone notices no change to a kernel that is called from another module."""
        return *super()._index_key(sig, codegen), _source_digest(self._py_func.__module__)


@cache
def _source_digest(name: str) -> bytes:
    """A hash of a module's source, and that of the modules whose kernels it imports."""
    module = sys.modules[name]
    imported = {value.__module__ for value in list(vars(module).values()) if is_jitted(value)}
    digests = map(_source_digest, sorted(imported - {name}))
    return hashlib.sha256(b"".join([inspect.getsource(module).encode(), *digests])).digest()


# A child that was forked while another thread compiled would wait for this lock for ever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )
