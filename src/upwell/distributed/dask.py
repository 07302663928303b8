"""Fit on Dask arrays and frames, and extend them lazily. Dask is imported on use."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from upwell.distributed.dask_output import Output, numbered, spare_name, with_column
from upwell.distributed.dask_parts import (
    Layout,
    as_array,
    as_frame,
    divisions_of,
    is_pandas,
    measure,
    meta_of,
    split,
    split_like,
    task,
)
from upwell.distributed.dask_parts import is_dask as is_dask
from upwell.distributed.dask_summary import summarise
from upwell.runtime.threads import one_thread
from upwell.synthesis.recipe import Recipe
from upwell.synthesis.synthesiser import Chunk, Synthesiser
from upwell.tables import table
from upwell.tables.labels import label_array


@dataclass(frozen=True)
class DaskSynthesiser(Synthesiser):
    """A synthesiser that remembers how its table was partitioned. It holds no Dask object."""

    layout: Layout
    label_layout: Layout
    examples: dict[Hashable, Any]
    """One row of y for each class."""

    def sample(self, label: Hashable, rows: int) -> Any:
        """`rows` new rows of one class, as a lazy collection."""
        output = Output(replace(self, to_add={label: rows}), self.layout)
        parts, meta = output.each_chunk(_generate), _generate(self, Chunk(label, 0, 1))
        if not is_pandas(meta):
            return as_array(parts, output.new_lengths, meta)
        starts = [chunk.start for chunk in output.chunks]
        parts = [task(numbered, *pair) for pair in zip(parts, starts, strict=True)]
        return as_frame(parts, meta, (*starts, rows - 1))

    def synthetic_mask(self) -> Any:
        """Which rows are new, as a lazy array with the resampled table's partitions."""
        output = Output(self, self.layout)
        real = [task(np.full, rows, False) for rows in output.real.lengths]
        new = [task(np.full, rows, True) for rows in output.new_lengths]
        return output.array(real + new, np.empty(0, bool))

    def seed_indices(self) -> Any:
        """The position of each row, or of its seed, as a lazy array like `synthetic_mask`."""
        output = Output(self, self.layout)
        real = [task(np.arange, *span) for span in pairwise(output.real.starts)]
        return output.array(real + output.each_chunk(Synthesiser.seeds_of), np.empty(0, np.intp))


def length(values: Any) -> int:
    """The number of rows, lazy or in memory."""
    return sum(measure(values)[0].lengths) if is_dask(values) else table.count_rows(values)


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


def extend(X: Any, y: Any, synthesiser: Synthesiser) -> tuple[Any, Any]:
    """The table that `learn` saw, then the new rows. A `y` that is in memory stays there."""
    assert isinstance(synthesiser, DaskSynthesiser)
    layout, meta = synthesiser.layout, meta_of(X)
    output = Output(synthesiser, layout)
    real, new = split(X), output.each_chunk(_generate)
    index = layout.next_label, divisions_of(X)
    if not is_dask(y):
        return output.collection(real, new, meta, *index), synthesiser.follow_seeds(y)
    real_y, new_y = split_like(y, synthesiser.label_layout, layout), output.each_chunk(_labels)
    label_meta = meta_of(y)
    if not (isinstance(meta, pd.DataFrame) and isinstance(label_meta, pd.Series)):
        labels = _like(y, synthesiser.label_layout, output, real_y, new_y)
        return output.collection(real, new, meta, *index), labels
    # As columns of one frame, Dask pairs their rows by position, even where labels repeat.
    name = spare_name(meta.columns)
    real = [task(with_column, *pair, name) for pair in zip(real, real_y, strict=True)]
    new = [task(with_column, *pair, name) for pair in zip(new, new_y, strict=True)]
    frame = output.collection(real, new, with_column(meta, label_meta, name), *index)
    return frame[list(meta.columns)], frame[name].rename(label_meta.name)


def follow_seeds(values: Any, synthesiser: Synthesiser) -> Any:
    """Lazy values, then each new row's seed's, in the partitions of the resampled table."""
    (own,) = measure(values)
    rows = sum(synthesiser.counts.values())
    if sum(own.lengths) != rows:
        raise ValueError(f"Expected one value per real row, {rows}, not {sum(own.lengths)}.")
    layout = synthesiser.layout if isinstance(synthesiser, DaskSynthesiser) else own
    output, real = Output(synthesiser, layout), split_like(values, own, layout)
    return _like(values, own, output, real, output.of_seeds(real))


def _like(values: Any, own: Layout, output: Output, real: list[Any], new: list[Any]) -> Any:
    divisions = divisions_of(values) if own.lengths == output.real.lengths else None
    return output.collection(real, new, meta_of(values), own.next_label, divisions)


@one_thread()
def _generate(synthesiser: Synthesiser, chunk: Chunk) -> Any:
    return synthesiser.generate(chunk).X


def _labels(synthesiser: DaskSynthesiser, chunk: Chunk) -> Any:
    example = synthesiser.examples[chunk.label]
    return table.take_rows(example, np.zeros(chunk.stop - chunk.start, np.intp))
