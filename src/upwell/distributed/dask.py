"""Fit on Dask arrays and frames, and extend them lazily. Dask is imported on use."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from upwell.distributed.dask_parts import (
    Layout,
    Lazy,
    assemble,
    is_pandas,
    measure,
    meta_of,
    pick,
    shared,
    split,
    split_like,
    task,
)
from upwell.distributed.dask_parts import is_dask as is_dask
from upwell.distributed.dask_summary import summarise
from upwell.synthesis.recipe import Recipe
from upwell.synthesis.synthesiser import Chunk, Synthesiser
from upwell.tables import table
from upwell.tables.blocks import Indices
from upwell.tables.labels import label_array


@dataclass(frozen=True)
class DaskSynthesiser(Synthesiser):
    """A synthesiser that remembers how its table was partitioned. It holds no Dask object."""

    layout: Layout
    label_layout: Layout
    examples: dict[Hashable, Any]
    """One row of y for each class."""


def learn(X: Any, y: Any, recipe: Recipe) -> DaskSynthesiser:
    """One pass for the partitions' lengths where they are unknown, and one for the summary."""
    if not is_dask(y):
        label_array(y)
    layout, label_layout = measure(X, y)
    rows, labels = sum(layout.lengths), sum(label_layout.lengths)
    if not rows:
        raise ValueError("X is empty: it has 0 rows.")
    if rows != labels:
        raise ValueError(f"X has {rows} rows, but y has {labels} labels.")
    digest = summarise(split(X), split_like(y, label_layout, layout), layout, recipe.seed)
    core = Synthesiser.learn(digest.summary, recipe)
    return DaskSynthesiser(
        **vars(core), layout=layout, label_layout=label_layout, examples=digest.examples
    )


def extend(X: Any, y: Any, synthesiser: DaskSynthesiser) -> tuple[Any, Any]:
    """The table that was learned, then the new rows. A `y` that is in memory stays there."""
    layout, model = synthesiser.layout, shared(synthesiser)
    chunks = _chunks(synthesiser, layout)
    new = [task(_generate, model, chunk) for chunk in chunks]
    features = _extended(X, split(X), new, layout, synthesiser, model)
    if not is_dask(y):
        return features.collection(), follow_seeds(y, synthesiser)
    real = split_like(y, synthesiser.label_layout, layout)
    new = [
        task(_repeat, shared(synthesiser.examples[label]), stop - start)
        for label, start, stop in chunks
    ]
    if isinstance(features.meta, pd.DataFrame) and isinstance(y._meta, pd.Series):
        return _as_one_frame(features, real + new, y._meta)
    relaid = Layout(layout.lengths, synthesiser.label_layout.next_label)
    labels = _extended(y, real, new, relaid, synthesiser, model)
    return features.collection(), labels.collection()


def follow_seeds(values: Any, synthesiser: Synthesiser) -> Any:
    """Per-row values, then each new row's seed's, in the partitions of the resampled table."""
    (own,) = measure(values)
    rows = sum(synthesiser.counts.values())
    if sum(own.lengths) != rows:
        raise ValueError(f"Expected one value per real row, {rows}, not {sum(own.lengths)}.")
    if not is_dask(values):
        seeds = map(synthesiser.seeds_of, synthesiser.chunks())
        return table.follow_seeds(values, np.concatenate([np.empty(0, np.intp), *seeds]))
    lengths = (
        synthesiser.layout.lengths if isinstance(synthesiser, DaskSynthesiser) else own.lengths
    )
    layout, model = Layout(lengths, own.next_label), shared(synthesiser)
    real = split_like(values, own, layout)
    new = _of_seeds(real, layout, synthesiser, model)
    return _extended(values, real, new, layout, synthesiser, model).collection()


def sample(synthesiser: DaskSynthesiser, label: Hashable, rows: int) -> Any:
    """`rows` new rows of one class, as a lazy collection."""
    chunks = _chunks(synthesiser, synthesiser.layout, {label: rows})
    model, lengths = shared(synthesiser), [stop - start for _, start, stop in chunks]
    parts = [task(_generate, model, chunk) for chunk in chunks]
    meta = _generate(synthesiser, Chunk(label, 0, 1))
    if not is_pandas(meta):
        return assemble(parts, lengths, meta)
    starts = [chunk.start for chunk in chunks]
    parts = [task(_numbered, part, start) for part, start in zip(parts, starts, strict=True)]
    return assemble(parts, lengths, meta, (*starts, rows - 1))


def synthetic_mask(synthesiser: DaskSynthesiser) -> Any:
    """Which rows are new, as a lazy array with the resampled table's partitions."""
    real, new = synthesiser.layout.lengths, _new_lengths(synthesiser, synthesiser.layout)
    parts = [task(np.full, rows, False) for rows in real]
    parts += [task(np.full, rows, True) for rows in new]
    return assemble(parts, [*real, *new], np.empty(0, bool))


def seed_indices(synthesiser: DaskSynthesiser) -> Any:
    """The position of each row, or of its seed, as a lazy array like `synthetic_mask`."""
    layout, model = synthesiser.layout, shared(synthesiser)
    spans = zip(layout.starts, layout.starts[1:], strict=False)
    parts = [task(np.arange, start, stop) for start, stop in spans]
    parts += [task(Synthesiser.seeds_of, model, chunk) for chunk in _chunks(synthesiser, layout)]
    lengths = [*layout.lengths, *_new_lengths(synthesiser, layout)]
    return assemble(parts, lengths, np.empty(0, np.intp))


@dataclass(frozen=True)
class _Extended:
    parts: list[Lazy]
    lengths: list[int]
    meta: Any
    divisions: tuple[Any, ...] | None = None

    def collection(self) -> Any:
        return assemble(self.parts, self.lengths, self.meta, self.divisions)


def _extended(
    source: Any,
    real: list[Lazy],
    new: list[Lazy],
    layout: Layout,
    synthesiser: Synthesiser,
    model: Lazy,
) -> _Extended:
    """Real partitions, then new ones. In a frame, these count on or take their seed's label."""
    meta, new_lengths = meta_of(source), _new_lengths(synthesiser, layout)
    lengths, divisions = [*layout.lengths, *new_lengths], None
    if is_pandas(meta) and layout.next_label is None:
        indexes = [task(_index_only, part) for part in real]
        labels = _of_seeds(indexes, layout, synthesiser, model)
        new = [task(_labelled, *pair) for pair in zip(new, labels, strict=True)]
    elif is_pandas(meta):
        *starts, end = accumulate(new_lengths, initial=layout.next_label)
        name = meta.index.name
        new = [task(_numbered, part, start, name) for part, start in zip(new, starts, strict=True)]
        uncut = [part.key for part in real] == [part.key for part in split(source)]
        if source.known_divisions and uncut and layout.lengths[-1]:
            divisions = (*source.divisions[:-1], *starts, end - 1)
    return _Extended(real + new, lengths, meta, divisions)


def _as_one_frame(
    features: _Extended, labels: list[Lazy], label_meta: pd.Series
) -> tuple[Any, Any]:
    """X and y as columns of one frame, so that Dask pairs their rows without using the index."""
    columns = features.meta.columns
    name = columns.max() + 1 if columns.dtype.kind in "iu" else f"label of {max(map(str, columns))}"
    parts = [task(_with_column, *pair, name) for pair in zip(features.parts, labels, strict=True)]
    meta = _with_column(features.meta, label_meta, name)
    frame = assemble(parts, features.lengths, meta, features.divisions)
    return frame[list(columns)], frame[name].rename(label_meta.name)


def _chunks(synthesiser: Synthesiser, layout: Layout, to_add: Any = None) -> list[Chunk]:
    """New partitions are about as long as the longest real one."""
    return replace(synthesiser, to_add=to_add or synthesiser.to_add).chunks(max(layout.lengths))


def _new_lengths(synthesiser: Synthesiser, layout: Layout) -> list[int]:
    return [stop - start for _, start, stop in _chunks(synthesiser, layout)]


def _of_seeds(
    real: Sequence[Lazy], layout: Layout, synthesiser: Synthesiser, model: Lazy
) -> list[Lazy]:
    """For each new partition, its seeds' rows of `real`. The seeds are few, and are fetched now."""
    spans = [synthesiser.spans[label] for label in synthesiser.models]
    positions = np.sort(np.concatenate([synthesiser.positions[span] for span in spans]))
    rows, known = shared(pick(real, layout, positions)), shared(positions)
    return [task(_take_seeds, rows, known, model, chunk) for chunk in _chunks(synthesiser, layout)]


def _generate(synthesiser: Synthesiser, chunk: Chunk) -> Any:
    return synthesiser.generate(chunk).X


def _take_seeds(rows: Any, positions: Indices, synthesiser: Synthesiser, chunk: Chunk) -> Any:
    return table.take_rows(rows, np.searchsorted(positions, synthesiser.seeds_of(chunk)))


def _repeat(row: Any, times: int) -> Any:
    return table.take_rows(row, np.zeros(times, np.intp))


def _index_only(part: Any) -> pd.DataFrame:
    return pd.DataFrame(index=part.index)


def _labelled(part: Any, like: Any) -> Any:
    return part.set_axis(like.index)


def _numbered(part: Any, start: int, name: Hashable = None) -> Any:
    return part.set_axis(pd.RangeIndex(start, start + len(part), name=name))


def _with_column(frame: pd.DataFrame, column: pd.Series, name: Hashable) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    frame[name] = column.set_axis(frame.index)
    return frame
