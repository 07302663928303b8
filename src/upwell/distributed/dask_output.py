"""Real partitions and new ones, put together as lazy collections."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from operator import attrgetter
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from upwell.distributed.dask_parts import (
    Layout,
    Lazy,
    Part,
    as_array,
    pick,
    shared,
    task,
)
from upwell.runtime.types import Indices
from upwell.synthesis.synthesiser import Chunk, Synthesiser
from upwell.tables.table import take_rows

if TYPE_CHECKING:
    import dask.array as da
    import dask.dataframe as dd

    from upwell.distributed.dask_frame import LazyIndex


@dataclass(frozen=True)
class Output:
    """The partitions of a resampled table. New ones are about as long as the longest real one."""

    synthesiser: Synthesiser
    real: Layout

    @cached_property
    def chunks(self) -> list[Chunk]:
        return self.synthesiser.chunks(max(self.real.lengths))

    @property
    def new_lengths(self) -> list[int]:
        return [stop - start for _, start, stop in self.chunks]

    @cached_property
    def _broadcast(self) -> Lazy:
        return shared(self.synthesiser)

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

    def index(self, frame: dd.DataFrame | dd.Series, own: Layout, real: list[Lazy]) -> LazyIndex:
        """The labels of `frame`, whose partitions were cut as `real`, and then the new rows'.

        New rows count on where the index numbers the rows, or else take their parent's label.
        """
        from upwell.distributed.dask_frame import LazyIndex, repeatable

        meta, labels = frame._meta.index, [task(attrgetter("index"), part) for part in real]
        if own.next_label is None:
            return LazyIndex(labels + self.of_parents(labels), meta)
        edges = list(accumulate(self.new_lengths, initial=own.next_label))
        labels += [shared(pd.RangeIndex(*span, name=meta.name)) for span in pairwise(edges)]
        # An empty last partition may have a division above every label that is left.
        if frame.known_divisions and own.lengths == self.real.lengths and own.lengths[-1]:
            starts = repeatable(frame).divisions[:-1]
            return LazyIndex(labels, meta, (*starts, *edges[:-1], edges[-1] - 1))
        return LazyIndex(labels, meta)


def _take_parents(synthesiser: Synthesiser, chunk: Chunk, rows: Part, positions: Indices) -> Part:
    return take_rows(rows, np.searchsorted(positions, synthesiser.seeds_of(chunk)))
