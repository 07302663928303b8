"""Columns whose values heap on a few favourites, as 40 among the hours of a working week.

New rows of 39 and 42 would be the only ones with such values, and a tree would learn just that.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from upwell.runtime.random import subkey, uniforms
from upwell.runtime.types import Floats, Indices, Mask

_PROBES, _MOST_HEAPED = 64, 64
_HEAP_SHARE, _NEIGHBOURS_SHARE, _FEWEST_ROWS = 0.2, 0.25, 50


@dataclass(frozen=True)
class Heap:
    column: int
    values: Floats
    """The real values, in order and with their repeats."""
    reach: float
    usual: Mask
    """The sample rows whose value repeats. The new rows of others are left as they are."""

    def write(self, parents: Indices, key: int, out: NDArray[np.floating]) -> None:
        """Give each row the value of a random real row within reach."""
        drawn = out[:, self.column]
        first = self.values.searchsorted(drawn - self.reach)
        count = self.values.searchsorted(drawn + self.reach, "right") - first
        chosen = first + (count * uniforms(subkey(key, self.column), 1, len(out))[0]).astype(int)
        near = self.values.take(chosen, mode="clip")
        out[:, self.column] = np.where(self.usual[parents] & (count > 0), near, drawn)


def find_heaps(
    raw: Floats, columns: Indices, low: Floats, high: Floats, step: Floats
) -> list[Heap]:
    """Those of `columns` with a fifth of their rows at one inner value, and few beside it."""
    if len(raw) < _FEWEST_ROWS or not len(columns):
        return []
    probes = np.sort(raw[:: 1 + len(raw) // _PROBES, columns], axis=0)
    run = len(probes) // 8
    inner = (probes > low[columns]) & (probes < high[columns])
    heaps = []
    for j in columns[((probes[run:] == probes[:-run]) & inner[run:]).any(axis=0)][:_MOST_HEAPED]:
        values = np.sort(raw[(raw[:, j] >= low[j]) & (raw[:, j] <= high[j]), j])
        distinct, counts = np.unique(values, return_counts=True)
        top = 1 + counts[1:].argmax()
        beside = counts[np.abs(distinct - distinct[top]) < 1.5 * step[j]].sum() - counts[top]
        if counts[top] >= max(_HEAP_SHARE * len(raw), beside / _NEIGHBOURS_SHARE):
            middle = values[len(values) // 10 : -len(values) // 10]
            reach = 0.4999 * min(values.std(), np.ptp(middle) / 2.56 or np.inf)
            heaps.append(Heap(int(j), values, reach, np.isin(raw[:, j], distinct[counts > 1])))
    return heaps
