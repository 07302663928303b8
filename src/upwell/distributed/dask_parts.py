"""A Dask array or frame as a list of lazy runs of rows, and back. Dask is imported on use."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, TypeAlias, cast
from uuid import uuid4

import numpy as np
import pandas as pd

from upwell.runtime.types import Indices
from upwell.tables.table import count_rows, stack_rows, take_rows

if TYPE_CHECKING:
    import dask.array as da
    import dask.dataframe as dd
    from dask.delayed import Delayed
    from dask.highlevelgraph import HighLevelGraph

Lazy: TypeAlias = "Delayed"
Collection: TypeAlias = "da.Array | dd.DataFrame | dd.Series"
Pandas: TypeAlias = pd.DataFrame | pd.Series
Part: TypeAlias = Any
"""Some rows in memory, in whichever container the collection's partitions are."""

_COLLECTIONS = {"dask.array": ("Array",), "dask.dataframe": ("DataFrame", "Series")}


def is_dask(X: object) -> bool:
    """Whether `X` is a Dask array, frame or series. This does not import Dask."""
    return any(
        isinstance(X, getattr(sys.modules.get(module), name, ()))
        for module, names in _COLLECTIONS.items()
        for name in names
    )


def task(function: Callable[..., object], *arguments: object) -> Lazy:
    import dask

    return dask.delayed(function, pure=False)(*arguments)


def shared(value: object) -> Lazy:
    """One entry of the graph, which workers fetch once. Unlike scattered data, it outlives them."""
    import dask

    return dask.delayed(value, name=new_name(), traverse=False)


@dataclass(frozen=True)
class Layout:
    """How a collection is partitioned."""

    lengths: tuple[int, ...]
    spans: tuple[tuple[int, int], ...] = ()
    """Each filled partition's lowest and highest label, if the index numbers the rows of all."""

    @property
    def filled(self) -> Layout:
        return replace(self, lengths=tuple(filter(None, self.lengths)))

    @property
    def starts(self) -> list[int]:
        """Each partition's first row, and then the number of rows."""
        return [0, *accumulate(self.lengths)]


def split(collection: Collection) -> list[Lazy]:
    """The partitions, with whole rows.

    They are not optimised, since X and y would then each get a read or a shuffle of its own.
    """
    if isinstance(collection._meta, Pandas):
        from upwell.distributed.dask_frame import repeatable

        return list(repeatable(cast("dd.Series", collection)).to_delayed(optimize_graph=False))
    whole_rows = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
    return list(whole_rows.to_delayed(optimize_graph=False).ravel())


def measure(*collections: Collection | Part) -> list[Layout]:
    """The layouts, from one pass over those collections that do not know theirs."""
    import dask

    def lazily(collection: Collection | Part) -> Layout | Lazy:
        if not is_dask(collection):
            return Layout((count_rows(collection),))
        if not collection.ndim:
            raise ValueError("Expected one entry per row, not a Dask array with no axes.")
        if not isinstance(collection._meta, Pandas) and not np.isnan(collection.shape[0]):
            return Layout(tuple(map(int, collection.chunks[0])))
        return task(_join, [task(_layout_of, part) for part in split(collection)])

    return list(dask.compute(*map(lazily, collections), traverse=False))


def _layout_of(part: Part) -> Layout:
    rows = count_rows(part)
    numbered = isinstance(part, Pandas) and pd.api.types.is_integer_dtype(part.index.dtype)
    if rows and numbered and part.index.is_unique:
        return Layout((rows,), ((int(part.index.min()), int(part.index.max())),))
    return Layout((rows,))


def _join(layouts: Sequence[Layout]) -> Layout:
    lengths = tuple(layout.lengths[0] for layout in layouts)
    spans = tuple(span for layout in layouts for span in layout.spans)
    return Layout(lengths, spans if len(spans) == np.count_nonzero(lengths) else ())


def split_like(values: Collection | Part, layout: Layout, model: Layout) -> list[Lazy]:
    """Per-row values, lazy or in memory, cut where `model` is."""
    spans = list(pairwise(model.starts))
    if not is_dask(values):
        return [shared(take_rows(values, np.arange(*span))) for span in spans]
    parts, starts = split(values), layout.starts
    if layout.lengths == model.lengths:
        return parts
    cut = []
    for start, stop in spans:
        first = int(np.searchsorted(starts[:-1], start, "right")) - 1
        last = max(first + 1, int(np.searchsorted(starts, stop)))
        cut.append(task(_cut, parts[first:last], start - starts[first], stop - starts[first]))
    return cut


def _cut(parts: Sequence[Part], start: int, stop: int) -> Part:
    return take_rows(_stack(parts), np.arange(start, stop))


def pick(parts: Sequence[Lazy], layout: Layout, positions: Indices) -> Part:
    """Fetch the rows at the sorted `positions`, reading only the partitions that hold them."""
    starts = layout.starts
    groups = np.split(positions, np.searchsorted(positions, starts[1:-1]))
    picked = [
        task(take_rows, part, group - start)
        for part, group, start in zip(parts, groups, starts, strict=False)
        if len(group)
    ]
    return task(_stack, picked).compute()


def _stack(parts: Sequence[Part]) -> Part:
    if not isinstance(parts[0], Pandas | pd.Index):
        return stack_rows(parts)
    from dask.dataframe.dispatch import concat

    # Unlike pandas, Dask keeps a column categorical when its parts have other categories.
    return concat(list(parts))


def as_array(parts: Sequence[Lazy], lengths: Sequence[int], meta: Part) -> da.Array:
    """The array of these runs of rows. `meta` has their type and width."""
    import dask.array as da

    name, trailing = new_name(), meta.shape[1:]
    blocks = {(name, number, *[0] * len(trailing)): part.key for number, part in enumerate(parts)}
    chunks = (tuple(lengths), *((size,) for size in trailing))
    return da.Array(graph_of(name, blocks, parts), name, chunks, meta=meta)


def graph_of(name: str, layer: Mapping[Any, Hashable], parts: Sequence[Lazy]) -> HighLevelGraph:
    from dask.highlevelgraph import HighLevelGraph

    return HighLevelGraph.from_collections(name, layer, dependencies=parts)  # type: ignore[arg-type]


def new_name() -> str:
    return f"upwell-{uuid4().hex}"


def meta_of(collection: Collection) -> Part:
    """No rows, in the type and width of the collection's partitions."""
    meta = collection._meta
    if isinstance(meta, Pandas):
        return meta
    if isinstance(meta, np.ndarray):
        return np.empty_like(meta, shape=(0, *collection.shape[1:]))
    return type(meta)((0, *collection.shape[1:]), dtype=meta.dtype)
