"""The page of a resampled file."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.extmath import row_norms

from upwell.distributed.streaming import StreamedTable
from upwell.domains.plotting import GROUPS, hiding_sentinels, project
from upwell.evaluation.samples.columns import as_frames, cell_text, chosen_columns, histogram
from upwell.evaluation.samples.rows import comparable, new_rows, real_rows, rows_shown
from upwell.report.pages import axes_url, new_axes, render
from upwell.runtime.types import Floats, Indices, Matrix
from upwell.samplers.base import BaseOversampler
from upwell.synthesis.domain import PerRow
from upwell.synthesis.summary import Summary
from upwell.tables.encoding import Encoder
from upwell.tables.kinds import CARRIED, CONSTANT
from upwell.tables.table import stack_rows

_CLASSES, _PARENTS, _CHILDREN, _PLOTTED_CHILDREN, _MOST_CELLS = 3, 3, 2, 7, 40


@dataclass(frozen=True)
class Resampled:
    """What a page is made from. Nothing in it grows with a table's length."""

    sampler: BaseOversampler
    summary: Summary
    table: StreamedTable | None = None
    per_row: PerRow = field(default_factory=dict)
    files: Sequence[str] = ()
    """The file of each row, where the input is no table."""


def page_of(input_name: str, resampled: Resampled) -> str:
    """The page, with a section for each of the smallest classes that grew."""
    synthesiser = resampled.sampler.synthesiser_
    counts, added, domain = synthesiser.counts, synthesiser.to_add, synthesiser.domain
    grown = sorted(filter(added.get, counts), key=counts.__getitem__)
    file = resampled.table and resampled.table.file
    names = file.source.array.names if file and file.source.array else map(str, synthesiser.names)
    read_as = dict(zip(names, synthesiser.columns.values(), strict=True))
    return render(
        "samples.html",
        f"{sum(added.values()):,} new rows for {input_name}",
        method=type(resampled.sampler).__name__,
        sizes=[(label, f"{real:,}", f"{added.get(label, 0):,}") for label, real in counts.items()],
        rules=resampled.sampler.rules_,
        by_column=domain.shown_by_column,
        varied=sum(kind not in (*CARRIED, CONSTANT) for kind in read_as.values()),
        grown=grown,
        classes=[_class_page(resampled, read_as, label) for label in grown[:_CLASSES]],
        groups=GROUPS,
    )


def _class_page(
    resampled: Resampled, read_as: dict[str, str], label: Hashable
) -> dict[str, object]:
    """All that the page shows of one class. A family is a parent and a few of its new rows."""
    sampler, summary, per_row = resampled.sampler, resampled.summary, resampled.per_row
    synthesiser, shown = sampler.synthesiser_, rows_shown(summary)
    domain = synthesiser.domain
    other, majority, minority = real_rows(summary, label, domain, per_row)
    chunk, new, parents = new_rows(sampler, label, shown, per_row)
    groups = majority, minority, new
    kinds = {name: kind for name, kind in synthesiser.columns.items() if kind in CARRIED}
    features = [domain.features(*group, kinds) for group in groups]
    encoded_as = None if domain.derives_features else kinds
    encoder = Encoder.learn(stack_rows(features[:2]), encoded_as, domain.feature_validity)
    matrices = [*map(encoder.encode, features)]
    matrices = hiding_sentinels(matrices, encoder) if domain.shown_by_column else matrices
    project(projection := new_axes((5.4, 4)), *matrices)
    rows, table = [group.rows for group in groups], resampled.table
    table = None if table and table.file.source.array else table
    frames = as_frames([*map(table.file.with_instants, rows)] if table else rows, list(read_as))
    distances = _nearest_distances(matrices[1], matrices[2], shown)
    # Encoding loses missing cells and rare levels, so a copy must have the same cells too.
    alike, compared = frames[2][distances[-1] == 0], [read_as[n] not in CARRIED for n in frames[0]]
    page = {
        "label": label,
        "majority_label": other,
        "rows": [len(each) for each in frames],
        "projection": axes_url(projection),
        "distances": histogram("", distances),
        "medians": [np.median(each) for each in distances],
        "copies": _copies(frames[1], alike, compared) if len(alike) else 0,
    }
    own = pd.Index(summary.positions[summary.spans[label]]).get_indexer(parents)
    children = {}
    for at in pd.unique(parents)[:_PARENTS]:
        file = f" ({Path(resampled.files[at]).name})" if len(resampled.files) else ""
        children[f"Row {at + 1:,}{file}"] = np.flatnonzero(parents == at)[:_PLOTTED_CHILDREN]

    if domain.shown_by_column:
        columns, pair = chosen_columns(frames, read_as), [frames[1].iloc[own], frames[2]]
        if table:
            pair = as_frames(table.as_written(synthesiser, chunk), ())
        names = list(pair[0]) if pair[0].shape[1] <= _MOST_CELLS else [c.name for c in columns]
        cells = {name: _cells(pair[0], pair[1], names, at) for name, at in children.items()}
        return page | {"columns": columns, "families": cells}

    pictures = {}
    for name, at in children.items():
        family = comparable(domain, kinds, majority, minority.take(own[at[:1]]), new.take(at))
        domain.plot_parent(axes := new_axes((9, 2.4)), *family)
        pictures[name] = axes_url(axes, cropped=True)
    domain.plot(axes := new_axes((9, 4.2)), *comparable(domain, kinds, *groups))
    return page | {"overview": axes_url(axes, cropped=True), "families": pictures}


def _copies(real: pd.DataFrame, new: pd.DataFrame, compared: list[bool]) -> int:
    """How many new rows equal a real one in the `compared` columns."""
    keys = pd.util.hash_pandas_object(pd.concat([real, new]).loc[:, compared], index=False).array
    return keys[len(real) :].isin(keys[: len(real)]).sum()


def _cells(
    parents: pd.DataFrame, new: pd.DataFrame, names: list[str], rows: Indices
) -> dict[str, list[str]]:
    """By column, the cells of a parent and its new `rows`. `parents` has each new row's."""
    cells = {n: [parents[n].array[rows[0]], *new[n].array[rows[:_CHILDREN]]] for n in names}
    return {name: list(map(cell_text, each)) for name, each in cells.items()}


def _nearest_distances(real: Matrix, new: Matrix, most: int) -> list[Floats]:
    """To the nearest real row: from the other real ones, if there are any, and from new ones."""
    search = NearestNeighbors(algorithm="brute").fit(real)
    # The search's own distances are not 0 between copies, so they are taken from the differences.
    groups = [row_norms(new - real[search.kneighbors(new, 1)[1][:, 0]])]
    if real.shape[0] > 1:  # A real row's nearest neighbour is itself.
        nearest = search.kneighbors(real[:most], 2)[1].T
        groups.insert(0, np.maximum(*(row_norms(real[:most] - real[at]) for at in nearest)))
    return [each.astype(float) for each in groups]
