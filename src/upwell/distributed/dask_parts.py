"""A Dask array or frame as a list of lazy runs of rows, and back. Dask is imported on use."""

import sys
from collections import UserDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd

from upwell.runtime.types import Indices
from upwell.tables.table import count_rows, stack_rows, take_rows

Lazy = Any
"""A dask.delayed value."""

_COLLECTIONS = {"dask.array": ("Array",), "dask.dataframe": ("DataFrame", "Series")}


def is_dask(X: Any) -> bool:
    """Whether `X` is a Dask array, frame or series. This does not import Dask."""
    return any(
        isinstance(X, getattr(sys.modules.get(module), name, ()))
        for module, names in _COLLECTIONS.items()
        for name in names
    )


def is_pandas(values: Any) -> bool:
    return isinstance(values, pd.DataFrame | pd.Series)


def task(function: Callable[..., Any], *arguments: Any) -> Lazy:
    import dask

    return dask.delayed(function, pure=False)(*arguments)


def shared(value: Any) -> Lazy:
    """One entry of the graph, which workers fetch once. Unlike scattered data, it outlives them."""
    import dask

    return dask.delayed(value, name=_new_name(), traverse=False)


@dataclass(frozen=True)
class Layout:
    """How a collection is partitioned."""

    lengths: tuple[int, ...]
    next_label: int | None = None
    """Where new rows count on, if the index numbers the rows."""

    @property
    def starts(self) -> list[int]:
        """Each partition's first row, and then the number of rows."""
        return [0, *accumulate(self.lengths)]


def split(collection: Any) -> list[Lazy]:
    """The partitions, with whole rows.

    They are not optimised, since X and y would then each get a read or a shuffle of its own,
    and a shuffle need not repeat its order.
    """
    if is_pandas(collection._meta):
        return list(collection.to_delayed(optimize_graph=False))
    whole_rows = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
    return list(whole_rows.to_delayed(optimize_graph=False).ravel())


def measure(*collections: Any) -> list[Layout]:
    """The layouts, from one pass over those collections that do not know theirs."""
    import dask

    def lazily(collection: Any) -> Any:
        if not is_dask(collection):
            return Layout((count_rows(collection),))
        if not collection.ndim:
            raise ValueError("Expected one entry per row, not a Dask array with no axes.")
        if not is_pandas(collection._meta) and not np.isnan(collection.shape[0]):
            return Layout(tuple(map(int, collection.chunks[0])))
        return task(_join, [task(_layout_of, part) for part in split(collection)])

    return list(dask.compute(*map(lazily, collections), traverse=False))


def _layout_of(part: Any) -> Layout:
    rows = count_rows(part)
    numbered = is_pandas(part) and pd.api.types.is_integer_dtype(part.index.dtype)
    if rows and numbered and part.index.is_unique:
        return Layout((rows,), int(part.index.max()) + 1)
    return Layout((rows,))


def _join(layouts: Sequence[Layout]) -> Layout:
    labels: list[Any] = [layout.next_label for layout in layouts if any(layout.lengths)]
    return Layout(
        tuple(rows for layout in layouts for rows in layout.lengths),
        None if None in labels else max(labels, default=None),
    )


def split_like(values: Any, layout: Layout, model: Layout) -> list[Lazy]:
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


def _cut(parts: Sequence[Any], start: int, stop: int) -> Any:
    return take_rows(_stack(parts), np.arange(start, stop))


def pick(parts: Sequence[Lazy], layout: Layout, positions: Indices) -> Any:
    """Fetch the rows at the sorted `positions`, reading only the partitions that hold them."""
    starts = layout.starts
    groups = np.split(positions, np.searchsorted(positions, starts[1:-1]))
    picked = [
        task(take_rows, part, group - start)
        for part, group, start in zip(parts, groups, starts, strict=False)
        if len(group)
    ]
    return task(_stack, picked).compute()


def _stack(parts: Sequence[Any]) -> Any:
    if not is_pandas(parts[0]):
        return stack_rows(parts)
    from dask.dataframe.dispatch import concat

    # Unlike pandas, Dask keeps a column categorical when its parts have other categories.
    return concat(list(parts))


def as_frame(parts: Sequence[Lazy], meta: Any, divisions: tuple[Any, ...] | None = None) -> Any:
    """The frame or series of these partitions. `meta` has their types."""
    import dask.dataframe as dd

    # from_delayed would turn decimals and dates into text, and refuse types that drift.
    graph = _Graph(_graph(_new_name(), {}, parts).to_dict())
    divisions = divisions or (None,) * (len(parts) + 1)
    return dd.from_graph(graph, meta.iloc[:0], divisions, [part.key for part in parts], "resampled")


def as_array(parts: Sequence[Lazy], lengths: Sequence[int], meta: Any) -> Any:
    """The array of these runs of rows. `meta` has their type and width."""
    import dask.array as da

    name, trailing = _new_name(), meta.shape[1:]
    blocks = {(name, number, *[0] * len(trailing)): part.key for number, part in enumerate(parts)}
    chunks = (tuple(lengths), *((size,) for size in trailing))
    return da.Array(_graph(name, blocks, parts), name, chunks, meta=meta)


class _Graph(UserDict[Any, Any]):
    """Tasks that Dask tells apart by a name, instead of hashing all the data in them."""

    def __init__(self, tasks: dict[Any, Any]) -> None:
        super().__init__(tasks)
        self.name = _new_name()

    def __dask_tokenize__(self) -> str:
        return self.name


def _graph(name: str, layer: dict[Any, Any], parts: Sequence[Lazy]) -> Any:
    from dask.highlevelgraph import HighLevelGraph

    return HighLevelGraph.from_collections(name, layer, dependencies=parts)


def _new_name() -> str:
    return f"upwell-{uuid4().hex}"


def divisions_of(collection: Any) -> tuple[Any, ...] | None:
    known = is_pandas(collection._meta) and collection.known_divisions
    return tuple(collection.divisions) if known else None


def meta_of(collection: Any) -> Any:
    """No rows, in the type and width of the collection's partitions."""
    meta = collection._meta
    if is_pandas(meta):
        return meta
    if isinstance(meta, np.ndarray):
        return np.empty_like(meta, shape=(0, *collection.shape[1:]))
    return type(meta)((0, *collection.shape[1:]), dtype=meta.dtype)
