"""A labelled table file of any size, read in bounded memory."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from upwell.distributed.batches import Batch, Merged, summarise_batches
from upwell.distributed.streaming import Stage
from upwell.domains.registry import domain_named
from upwell.files.formats import open_source
from upwell.files.loading import Dataset, dataset_of
from upwell.files.reading import Reading
from upwell.files.table import TableFile
from upwell.models.rare import sampling
from upwell.models.rare.sampling import Drawn, draw
from upwell.runtime.types import Indices
from upwell.tables.labels import check_class_count


def read_table(
    path: Path,
    target: str | None,
    aside: list[str],
    weights: str | None,
    reading: Reading,
    seed: int,
    stage: Stage,
) -> tuple[Dataset, Drawn | None]:
    """A small file's rows, or else those that `draw` takes of a large one, and how they stand."""
    with open_source(path, reading, target) as source:
        file = TableFile(source, target, reading)
        outline, positions = _outline(file)
        data, rows = dataset_of(file, outline, positions, aside), int(positions[-1]) + 1
        if len(outline) == rows:
            return data, None

        def scan(summarise: Callable[[Batch], Merged]) -> Merged:
            advance = stage("Sampling", rows)

            def summary(stored: pa.Table, start: int) -> Merged:
                X = pa.table({name: _values(file, stored, name) for name in data.X})
                spellings = (each[file.target].cast(pa.string()) for each in (stored, outline))
                y, per_row = data.y[pc.index_in(*spellings).to_numpy()], {"stored": stored}
                if weights:
                    values = np.asarray(_values(file, stored, file.find(weights)))
                    per_row["sample_weight"] = weights_in({weights: values}, weights)
                advance(len(stored))
                return summarise(Batch(X, y, per_row, start))

            return summarise_batches(file.batches(), summary)

        drawn = draw(scan, data.column_kinds or None, domain_named(data.domain), seed)
    assert drawn.positions is not None
    per_row = dict(drawn.per_row)
    data = dataset_of(file, per_row.pop("stored"), drawn.positions, aside, check=False)
    return data, replace(drawn, X=data.X, per_row=per_row)


def _outline(file: TableFile) -> tuple[pa.Table, Indices]:
    """A small file whole. Of a large one, each class's first rows and its last in each batch.

    They show every label, how cells are written, and whether the file ends in new rows.
    """
    parts, positions, seen, start = [], [], pd.Series(dtype=float), 0
    most = np.inf if file.label_sets or file.source.array else sampling.MOST_ROWS
    for stored in file.batches():
        labels = stored[file.target].cast(pa.string()).fill_null("").to_pandas()
        earlier = labels.groupby(labels).cumcount() + labels.map(seen).fillna(0)
        kept = np.flatnonzero((earlier < most) | ~labels.duplicated(keep="last"))
        parts.append(stored if len(kept) == len(stored) else stored.take(kept))
        positions.append(start + kept)
        seen, start = seen.add(labels.value_counts(), fill_value=0), start + len(stored)
        check_class_count(len(seen))
    return pa.concat_tables(parts), np.concatenate(positions)


def _values(file: TableFile, stored: pa.Table, name: str) -> pa.Array:
    """By the outline's notation, or missing. The rows that are drawn are then read afresh."""
    if name not in file.written:
        return stored[name]
    notation, texts = file.written[name].notation, stored[name].combine_chunks().cast(pa.string())
    if notation.marks:
        return pc.coalesce(notation.parse(texts).cast(pa.string()), notation.cells(texts))
    values = notation.widening()[-1].parse(texts)
    return values.dictionary_encode() if name in file.as_text else values


def weights_in(columns: Mapping[str, NDArray[np.generic]], name: str) -> NDArray[np.generic]:
    if not (columns[name].dtype.kind in "iuf" and columns[name].min() >= 0):
        raise ValueError(f"The weights in column {name!r} must all be numbers from 0 up.")
    return columns[name]
