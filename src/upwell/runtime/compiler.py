"""Numba's compiler, with the settings that every kernel shares."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Compile a function that releases the GIL, and cache it on disk where that is possible."""

    def compiled(function: Function) -> Function:
        try:
            return njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:  # Numba found no folder to write to, as in a read-only container.
            return njit(nogil=True, **options)(function)

    return compiled
