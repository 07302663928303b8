"""Fit on Dask arrays and frames, and extend them lazily. Dask is imported on use."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, cast
from weakref import WeakValueDictionary

import numpy as np
import pandas as pd

from upwell.distributed.batches import Batch, Scan
from upwell.distributed.dask_output import Output
from upwell.distributed.dask_parts import (
    Collection,
    Layout,
    Lazy,
    Pandas,
    Part,
    as_array,
    measure,
    meta_of,
    new_name,
    shared,
    split,
    split_like,
    task,
)
from upwell.distributed.dask_parts import is_dask as is_dask
from upwell.distributed.dask_summary import LabelledSummary, call, merged
from upwell.files.source import find_name, refuse_resampled
from upwell.runtime.threads import one_thread
from upwell.synthesis.recipe import Recipe
from upwell.synthesis.synthesiser import Chunk, Synthesiser
from upwell.tables import table
from upwell.tables.labels import label_array

if TYPE_CHECKING:
    import dask.dataframe as dd

    from upwell.distributed.dask_frame import LazyIndex

_SHUFFLE = re.compile("shuffle-transfer|hash-join-transfer|zpartd")
"""The names of the tasks in Dask's peer-to-peer and disk shuffles."""
_indexes: WeakValueDictionary[str, LazyIndex] = WeakValueDictionary()
"""The index of each fit's resampled frame, for as long as that frame is in use."""


@dataclass(frozen=True)
class DaskSynthesiser(Synthesiser):
    """A synthesiser that remembers how its table was partitioned. It holds no Dask object."""

    layout: Layout
    label_layout: Layout
    examples: dict[Hashable, Part]
    """One row of y for each class."""
    name: str = field(default_factory=new_name)

    def sample(self, label: Hashable, rows: int) -> Collection:
        """`rows` new rows of one class, as a lazy collection."""
        output = Output(replace(self, to_add={label: rows}), self.layout)
        parts, meta = output.each_chunk(_generate), _generate(self, Chunk(label, 0, 1))
        if not isinstance(meta, Pandas):
            return as_array(parts, output.new_lengths, meta)
        from upwell.distributed.dask_frame import LazyIndex

        return LazyIndex.counting(output.new_lengths).label(parts, meta)

    def synthetic_mask(self) -> Collection:
        """Which rows are new, as a lazy array with the resampled table's partitions."""
        output = Output(self, self.layout)
        real = [task(np.full, rows, False) for rows in output.real.lengths]
        new = [task(np.full, rows, True) for rows in output.new_lengths]
        return output.array(real + new, np.empty(0, bool))

    def seed_indices(self) -> Collection:
        """The position of each row, or of its parent, as a lazy array like `synthetic_mask`."""
        output = Output(self, self.layout)
        real = [task(np.arange, *span) for span in pairwise(output.real.starts)]
        return output.array(real + output.each_chunk(Synthesiser.seeds_of), np.empty(0, np.intp))


def learn(X: Collection, y: Collection | Part, recipe: Recipe) -> DaskSynthesiser:
    """One pass for the partitions' lengths where they are unknown, and one for the summary."""
    batches, layout, label_layout = _batches(X, y, {})
    summary = merged(batches, partial(LabelledSummary.of_batch, seed=recipe.seed))
    core = Synthesiser.learn(summary, recipe)
    return DaskSynthesiser(
        **vars(core), layout=layout, label_layout=label_layout, examples=summary.examples
    )


def scan(X: Collection, y: Collection | Part, per_row: Mapping[str, Collection | Part]) -> Scan:
    """Passes over a table. `y` and the `per_row` values may be names of its columns."""
    given = {"y": y, **per_row}
    if named := {key: name for key, name in given.items() if isinstance(name, str)}:
        if not isinstance(X._meta, pd.DataFrame):
            raise ValueError(f"{min(named)} names a column, but X is not a Dask frame.")
        frame = cast("dd.DataFrame", X)
        named = {key: find_name(name, list(map(str, frame.columns))) for key, name in named.items()}
        given |= {key: frame[name] for key, name in named.items()}
        X = frame.drop(columns=list(dict.fromkeys(named.values())))
    return partial(merged, _batches(X, given.pop("y"), given)[0])


def _batches(
    X: Collection, y: Collection | Part, per_row: Mapping[str, Collection | Part]
) -> tuple[list[Lazy], Layout, Layout]:
    """A lazy `Batch` for each partition that has rows, and the layouts of X and y."""
    refuse_resampled(getattr(X, "columns", ()))
    if not is_dask(y):
        label_array(y)
    given, cut = {"y": y, **per_row}, {}
    layout, *layouts = measure(X, *given.values())
    if not (rows := sum(layout.lengths)):
        raise ValueError("X is empty: it has 0 rows.")
    for (name, values), own in zip(given.items(), layouts, strict=True):
        if rows != (count := sum(own.lengths)):
            what = "labels" if name == "y" else "values"
            raise ValueError(f"X has {rows} rows, but {name} has {count} {what}.")
        cut[name] = split_like(values, own, layout)
    batches = [
        task(Batch, part, cut["y"][i], {name: cut[name][i] for name in per_row}, start)
        for i, (part, start) in enumerate(zip(split(X), layout.starts, strict=False))
        if layout.lengths[i]
    ]
    return batches, layout, layouts[0]


def scored(X: Collection, score: Callable[[Part], np.ndarray], classes: np.ndarray) -> Collection:
    """Lazy scores: an array, or for a frame a series or a column for each class, with its index."""
    if isinstance(meta := meta_of(X), Pandas):
        each = partial(_score_frame, score=score, classes=classes)
        return cast("dd.DataFrame", X).map_partitions(each, meta=each(meta))
    work = shared(score)
    return as_array([task(call, work, part) for part in split(X)], X.chunks[0], score(meta))


def _score_frame(part: Pandas, score: Callable[[Part], np.ndarray], classes: np.ndarray) -> Pandas:
    scores = call(score, part)
    if scores.ndim == 1:
        return pd.Series(scores, part.index)
    return pd.DataFrame(scores, part.index, classes)


def extend(
    X: Collection, y: Collection | Part, synthesiser: Synthesiser
) -> tuple[Collection, Collection | Part]:
    """The table that `learn` saw, then the new rows. A `y` that is in memory stays there."""
    assert isinstance(synthesiser, DaskSynthesiser)
    output = Output(synthesiser, synthesiser.layout)
    X = _extended(X, synthesiser.layout, output, _generate)
    if not is_dask(y):
        return X, synthesiser.follow_seeds(y)
    return X, _extended(y, synthesiser.label_layout, output, _labels)


def follow_seeds(values: Collection, synthesiser: Synthesiser) -> Collection:
    """Lazy values, then each new row's parent's, in the partitions of the resampled table."""
    if not isinstance(values._meta, Pandas) and any(map(_SHUFFLE.search, map(str, values.dask))):
        raise ValueError(
            "This array comes from a shuffle that orders its rows anew in each run. Pass the "
            "column as a series, or persist() the table before the fit."
        )
    (own,) = measure(values)
    rows = sum(synthesiser.counts.values())
    if sum(own.lengths) != rows:
        raise ValueError(f"Expected one value per real row, {rows}, not {sum(own.lengths)}.")
    return _extended(values, own, Output(synthesiser, getattr(synthesiser, "layout", own)))


def _extended(
    values: Collection, own: Layout, output: Output, make: Callable[..., Part] | None = None
) -> Collection:
    """`values`, then what `make` gives for each chunk, or else the parents' values.

    Frames and series all take the resampled table's index, so that Dask pairs their rows rightly.
    """
    real, meta = split_like(values, own, output.real), meta_of(values)
    parts = real + (output.each_chunk(make) if make else output.of_parents(real))
    if not isinstance(meta, Pandas):
        return output.array(parts, meta)
    fit = getattr(output.synthesiser, "name", "")
    index = _indexes.get(fit) or output.index(meta.index, own, real)
    if make:
        _indexes[fit] = index
    return index.label(parts, meta)


@one_thread()
def _generate(synthesiser: Synthesiser, chunk: Chunk) -> Part:
    return synthesiser.generate(chunk).X


def _labels(synthesiser: DaskSynthesiser, chunk: Chunk) -> Part:
    example = synthesiser.examples[chunk.label]
    return table.take_rows(example, np.zeros(chunk.stop - chunk.start, np.intp))
