"""Columns whose values heap on a favourite: 40 among a week's hours, or an imputed mean.

New rows of 39 and 42 would be the only ones with such values, and a tree would learn just that.
A heap needs no step, so it is also found in a column that was standardised.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from upwell.runtime.random import subkey, uniforms
from upwell.runtime.types import Floats, Indices, Mask

_PAIRS, _PROBES, _MOST_HEAPED = 256, 128, 64
_HEAP_SHARE, _NEIGHBOURS_SHARE, _FEWEST_ROWS = 0.08, 0.5, 50
_REACHES, _BINS_IN_REACH = (0.25, 0.5), 8.4999
"""The reach, in standard deviations, is the heap's share of the rows within these limits."""
_BINS = 513
_BIN_REACHES = np.arange(_BINS) - _BINS // 2 + [[-_BINS_IN_REACH], [_BINS_IN_REACH]]


@dataclass(frozen=True)
class Heap:
    column: int
    values: Floats
    """The real values, in order and with their repeats."""
    centre: float
    width: float
    first: Indices
    counts: Indices
    """Which of the values are within reach of each bin of that width about the centre."""
    usual: Mask
    """The sample rows whose value repeats. The new rows of others are left as they are."""

    @classmethod
    def find(cls, column: int, cells: Floats, low: float, high: float) -> "Heap | None":
        values = np.sort(cells[(cells >= low) & (cells <= high)])
        starts = np.flatnonzero(np.concatenate([[True], values[1:] > values[:-1], [True]]))
        if len(counts := starts[1:] - starts[:-1]) < 2:
            return None
        top = 1 + counts[1:].argmax()
        share, beside = counts[top] / len(cells), counts[top - 1 : top + 2].sum() - counts[top]
        if share < _HEAP_SHARE or beside > _NEIGHBOURS_SHARE * counts[top]:
            return None
        middle, centre = values[len(values) // 10 : -len(values) // 10], values[starts[top]]
        deviation = min(values.std(), np.ptp(middle) / 2.56 or np.inf)
        width = deviation * np.clip(share, *_REACHES) / _BINS_IN_REACH
        first, stop = values.searchsorted(centre + width * _BIN_REACHES)
        stop[[0, -1]] = first[[0, -1]]  # The outer bins also take all that lies beyond them.
        usual = np.isin(cells, values[starts[:-1][counts > 1]])
        return cls(column, values, centre, width, first, stop - first, usual)

    def write(self, parents: Indices, key: int, out: NDArray[np.floating]) -> None:
        """Give each row the value of a random real row within reach."""
        drawn = out[:, self.column]
        bins = ((drawn - self.centre) / self.width + _BINS / 2).clip(0, _BINS - 1)
        counts = self.counts[bins := bins.astype(np.intp)]
        picks = uniforms(subkey(key, self.column), 1, len(out))[0]
        near = self.values.take(self.first[bins] + (counts * picks).astype(np.intp), mode="clip")
        out[:, self.column] = np.where(self.usual[parents] & (counts > 0), near, drawn)


def find_heaps(raw: Floats, searched: Mask, low: Floats, high: Floats) -> list[Heap]:
    """The `searched` columns with many rows at one value above the least, and few beside it."""
    if len(raw) < _FEWEST_ROWS or not searched.any():
        return []
    first_rows = raw[:_PAIRS]
    if not len(columns := np.flatnonzero(searched & (first_rows[1:] == first_rows[:-1]).any(0))):
        return []
    probes = np.sort(raw[:: 1 + len(raw) // _PROBES].T[columns])
    run = probes.shape[1] // 18
    repeats = (probes[:, run:] == probes[:, :-run]) & (probes[:, run:] > low[columns, None])
    likely = columns[repeats.any(axis=1)][:_MOST_HEAPED].tolist()
    return [heap for j in likely if (heap := Heap.find(j, raw[:, j], low[j], high[j]))]
