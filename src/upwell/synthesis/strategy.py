"""How many new rows each class gets."""

import math
from collections.abc import Callable, Hashable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from upwell.tables.labels import check_classes

Counts = dict[Hashable, int]
Strategy = str | float | Mapping[Any, int] | Callable[[Any], Mapping[Any, int]]

_NAMED = ("auto", "minority", "not minority", "not majority", "all")


def rarest(counts: Counts) -> Hashable:
    return min(counts, key=counts.__getitem__)


def rows_to_add(counts: Counts, strategy: Strategy) -> Counts:
    """Read `strategy` as imbalanced-learn does, but allow a ratio with any number of classes."""
    check_classes(counts)
    if callable(strategy):
        strategy = strategy(np.repeat(list(counts), list(counts.values())))
    if isinstance(strategy, Mapping):
        return _to_sizes(counts, strategy)
    largest = max(counts, key=counts.__getitem__)
    if isinstance(strategy, Real) and not isinstance(strategy, bool):
        return _to_ratio(counts, largest, float(strategy))
    if strategy not in _NAMED:
        raise ValueError(
            f"Unknown sampling_strategy {strategy!r}. Use one of {', '.join(map(repr, _NAMED))}, "
            "a ratio above 0 and up to 1, a dict of class to size, or a function that returns one."
        )
    left_out = {
        "minority": set(counts) - {rarest(counts)},
        "not minority": {rarest(counts)},
        "all": set(),
    }.get(str(strategy), {largest})
    return {name: counts[largest] - size for name, size in counts.items() if name not in left_out}


def _to_ratio(counts: Counts, largest: Hashable, ratio: float) -> Counts:
    if not 0 < ratio <= 1:
        raise ValueError(f"A sampling_strategy ratio must be above 0 and up to 1, not {ratio}.")
    # Without the rounding, 0.29 of 100 would be 28.
    goal = round(ratio * counts[largest], 6)
    smallest = counts[rarest(counts)]
    if goal <= smallest < counts[largest]:
        enough = math.ceil(round(1000 * (smallest + 1) / counts[largest], 6)) / 1000
        raise ValueError(
            f"sampling_strategy={ratio} asks for {int(goal)} rows per class, but the smallest "
            f"class already has {smallest}. Raise the ratio to {enough:g} or more."
        )
    return {name: max(int(goal) - size, 0) for name, size in counts.items() if name != largest}


def _to_sizes(counts: Counts, sizes: Mapping[Any, int]) -> Counts:
    for name, size in sizes.items():
        if name not in counts:
            raise ValueError(
                f"sampling_strategy names the class {name!r}, which is not in the target. "
                f"The classes are {list(counts)[:12]}."
            )
        if not isinstance(size, Integral) or size < counts[name]:
            raise ValueError(
                f"sampling_strategy asks for {size!r} rows of class {name!r}, which has "
                f"{counts[name]}. Give its size after oversampling, as a whole number."
            )
    return {name: int(sizes[name]) - size for name, size in counts.items() if name in sizes}
