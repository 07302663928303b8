"""Real partitions and new ones, put together as lazy collections."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, count
from typing import Any

import numpy as np
import pandas as pd

from upwell.distributed.dask_parts import (
    Layout,
    Lazy,
    as_array,
    as_frame,
    is_pandas,
    pick,
    shared,
    task,
)
from upwell.runtime.types import Indices
from upwell.synthesis.synthesiser import Chunk, Synthesiser
from upwell.tables.table import take_rows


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

    def each_chunk(self, make: Callable[..., Any], *arguments: Any) -> list[Lazy]:
        """`make(synthesiser, chunk, *arguments)` for each new partition."""
        return [task(make, self._broadcast, chunk, *arguments) for chunk in self.chunks]

    def of_seeds(self, real: list[Lazy]) -> list[Lazy]:
        """For each new partition, its seeds' rows. The seeds are few, and are fetched now."""
        spans = [self.synthesiser.spans[label] for label in self.synthesiser.models]
        positions = np.sort(np.concatenate([self.synthesiser.positions[span] for span in spans]))
        rows = pick(real, self.real, positions)
        return self.each_chunk(_take_seeds, shared(rows), shared(positions))

    def array(self, parts: list[Lazy], meta: Any) -> Any:
        return as_array(parts, [*self.real.lengths, *self.new_lengths], meta)

    def collection(
        self,
        real: list[Lazy],
        new: list[Lazy],
        meta: Any,
        next_label: int | None,
        divisions: tuple[Any, ...] | None = None,
    ) -> Any:
        """In a frame, new rows count on from `next_label`, or else take their seed's label."""
        if not is_pandas(meta):
            return self.array(real + new, meta)
        if next_label is None:
            seeds = self.of_seeds([task(_index_only, part) for part in real])
            new = [task(_labelled, *pair) for pair in zip(new, seeds, strict=True)]
            return as_frame(real + new, meta)
        *starts, end = accumulate(self.new_lengths, initial=next_label)
        new = [task(numbered, *pair, meta.index.name) for pair in zip(new, starts, strict=True)]
        # An empty last partition may have a division above every label that is left.
        if not divisions or not self.real.lengths[-1]:
            return as_frame(real + new, meta)
        return as_frame(real + new, meta, (*divisions[:-1], *starts, end - 1))


def spare_name(columns: pd.Index) -> Hashable:
    """A name that is not among `columns`, and that leaves their index its type."""
    names = (number if columns.dtype.kind in "iuf" else str(number) for number in count())
    return next(name for name in names if name not in columns)


def with_column(frame: pd.DataFrame, column: pd.Series, name: Hashable) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    frame[name] = column.set_axis(frame.index)
    return frame


def numbered(part: Any, start: int, name: Hashable = None) -> Any:
    return part.set_axis(pd.RangeIndex(start, start + len(part), name=name))


def _take_seeds(synthesiser: Synthesiser, chunk: Chunk, rows: Any, positions: Indices) -> Any:
    return take_rows(rows, np.searchsorted(positions, synthesiser.seeds_of(chunk)))


def _index_only(part: Any) -> pd.DataFrame:
    return pd.DataFrame(index=part.index)


def _labelled(part: Any, like: Any) -> Any:
    return part.set_axis(like.index)
