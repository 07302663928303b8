"""Real partitions and new ones, put together as lazy collections."""

from __future__ import annotations

from collections.abc import Callable
from operator import attrgetter, lt
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from upwell.distributed.dask_parts import Layout, Lazy, Part, as_array, pick, shared, task
from upwell.runtime.types import Indices
from upwell.synthesis.synthesiser import Chunk, Synthesiser
from upwell.tables.table import take_rows

if TYPE_CHECKING:
    import dask.array as da

    from upwell.distributed.dask_frame import LazyIndex


class Output:
    """The partitions of a resampled table. New ones are about as long as the longest real one."""

    def __init__(self, synthesiser: Synthesiser, layout: Layout) -> None:
        # An empty partition would have no division of its own.
        self.synthesiser, self.real = synthesiser, layout.filled
        self.chunks = synthesiser.chunks(max(layout.lengths))
        self.new_lengths = [stop - start for _, start, stop in self.chunks]
        self._broadcast = shared(synthesiser)

    def each_chunk(self, make: Callable[..., Part], *arguments: Lazy) -> list[Lazy]:
        """`make(synthesiser, chunk, *arguments)` for each new partition."""
        return [task(make, self._broadcast, chunk, *arguments) for chunk in self.chunks]

    def of_parents(self, real: list[Lazy]) -> list[Lazy]:
        """For each new partition, its parents' rows. The parents are few, and are fetched now."""
        spans = [self.synthesiser.spans[label] for label in self.synthesiser.models]
        positions = np.sort(np.concatenate([self.synthesiser.positions[span] for span in spans]))
        rows = pick(real, self.real, positions)
        return self.each_chunk(_take_parents, shared(rows), shared(positions))

    def array(self, parts: list[Lazy], meta: Part) -> da.Array:
        return as_array(parts, [*self.real.lengths, *self.new_lengths], meta)

    def index(self, meta: pd.Index, own: Layout, real: list[Lazy]) -> LazyIndex:
        """The labels of a frame whose partitions were cut as `real`, and then the new rows'.

        New rows count on where the index numbers the rows, or else take their parent's label.
        Known divisions let Dask pair the rows rightly, whatever is done to them later.
        """
        from upwell.distributed.dask_frame import LazyIndex

        labels = [task(attrgetter("index"), part) for part in real]
        if not own.spans:
            return LazyIndex(labels + self.of_parents(labels), meta)
        lows, highs = zip(*own.spans, strict=True)
        if meta.name is None and sum(own.lengths) > max(highs) - min(lows) + 1:
            # Numbers that start again in each file name no row, so the rows are numbered afresh.
            return LazyIndex.counting([*self.real.lengths, *self.new_lengths])
        new = LazyIndex.counting(self.new_lengths, max(highs) + 1, meta.name)
        rising = own.filled.lengths == self.real.lengths and all(map(lt, highs, lows[1:]))
        return LazyIndex([*labels, *new.parts], meta, (*lows, *new.divisions) if rising else ())


def _take_parents(synthesiser: Synthesiser, chunk: Chunk, rows: Part, positions: Indices) -> Part:
    return take_rows(rows, np.searchsorted(positions, synthesiser.seeds_of(chunk)))
