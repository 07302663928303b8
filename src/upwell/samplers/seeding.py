"""From a `random_state` to a seed, and from a seed to a repeatable copy of an estimator."""

from copy import deepcopy
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state

from upwell.runtime.random import KEY_LIMIT, seed_of
from upwell.runtime.types import Seed

Estimator = TypeVar("Estimator")


def draw_seed(random_state: Seed) -> int:
    """The same seed for the same int, and otherwise a fresh draw from the generator."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(KEY_LIMIT))
    if isinstance(random_state, Integral):
        return seed_of(int(random_state))
    return int(check_random_state(random_state).randint(KEY_LIMIT, dtype=np.int64))


def seeded(estimator: Estimator, seed: int, always: bool = False) -> Estimator:
    """A copy whose random states, the unset ones or all, follow from `seed`."""
    return _with_random_state(estimator, seed % 2**32, always)


def unseeded(estimator: Estimator) -> Estimator:
    """A copy whose random states are all unset."""
    return _with_random_state(estimator, None, always=True)


def cloned(estimator: Estimator) -> Estimator:
    try:
        return clone(estimator, safe=False)
    except RuntimeError:  # CatBoost copies its list parameters, which `clone` forbids
        return deepcopy(estimator)


def _with_random_state(estimator: Estimator, state: int | None, always: bool) -> Estimator:
    copy: Any = cloned(estimator)
    for name, value in copy.get_params().items() if hasattr(copy, "get_params") else ():
        if name.rpartition("__")[2] == "random_state" and (always or value is None):
            copy.set_params(**{name: state})
    return copy
