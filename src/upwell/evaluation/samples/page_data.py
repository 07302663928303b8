"""A resampled file, boiled down to the plain data that its page shows."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.neighbors import NearestNeighbors

from upwell.distributed.streaming import StreamedTable
from upwell.domains.plotting import hiding_sentinels, project
from upwell.evaluation.leaks import listed
from upwell.evaluation.samples.columns import as_frames, cell_text, chosen_columns, histogram
from upwell.evaluation.samples.rows import RealRows, first_chunk, rows_shown, values_at
from upwell.report.pages import axes_url, new_axes
from upwell.report.samples import ClassPage, Family, Nearness, render_page
from upwell.runtime.types import Floats, Indices, Mask, Matrix, TableLike
from upwell.samplers.base import BaseOversampler
from upwell.synthesis.domain import PerRow
from upwell.synthesis.summary import Summary
from upwell.tables.encoding import Encoder
from upwell.tables.kinds import CARRIED, CONSTANT
from upwell.tables.table import stack_rows, take_rows

_CLASSES, _PARENTS, _CHILDREN, _PLOTTED_CHILDREN, _MOST_CELLS = 3, 3, 2, 7, 40
_WIDE_WORD = 9
"""With a longer word in a cell, the page has room for one parent less."""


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
    counts, added = synthesiser.counts, synthesiser.to_add
    grown = sorted(filter(added.get, counts), key=counts.__getitem__)
    file = resampled.table and resampled.table.file
    names = file.source.array.names if file and file.source.array else map(str, synthesiser.names)
    read_as = dict(zip(names, synthesiser.columns.values(), strict=True))
    facts = {"Method": type(resampled.sampler).__name__, "Read as": synthesiser.domain.name}
    facts |= {"Column of classes": repr(file.target)} if file else {}
    for fact, kinds in (("Copied from the parent", CARRIED), ("Constant", [CONSTANT])):
        which = [name for name, kind in read_as.items() if kind in kinds]
        if which and synthesiser.domain.shown_by_column:
            facts[fact] = listed(which)
    rules = resampled.sampler.rules_
    return render_page(
        input_name,
        facts,
        {label: (count, added.get(label, 0)) for label, count in counts.items()},
        rules if rules or synthesiser.domain.shown_by_column else None,
        sum(kind not in (*CARRIED, CONSTANT) for kind in read_as.values()),
        [_class_page(resampled, read_as, label) for label in grown[:_CLASSES]],
    )


def _class_page(resampled: Resampled, read_as: dict[str, str], label: Hashable) -> ClassPage:
    synthesiser = resampled.sampler.synthesiser_
    domain = synthesiser.domain
    real, shown = RealRows.of(resampled.summary, label, domain), rows_shown(resampled.summary)
    new, parents = synthesiser.generate(chunk := first_chunk(synthesiser, label, shown))
    groups = real.majority, real.minority, new
    positions = real.majority_positions, real.minority_positions, parents
    kinds = {name: kind for name, kind in synthesiser.columns.items() if kind in CARRIED}
    features = [
        domain.features(rows, values_at(resampled.per_row, at), kinds)
        for rows, at in zip(groups, positions, strict=True)
    ]
    encoder = Encoder.learn(stack_rows(features[:2]), kinds, domain.feature_validity)
    matrices = [*map(encoder.encode, features)]
    majority, minority, encoded = hiding_sentinels(matrices) if domain.shown_by_column else matrices
    project(projection := new_axes((5.4, 4)), majority, minority, encoded)
    frames = as_frames(groups, list(read_as))
    copies = _copies(frames[1], frames[2], [read_as[name] not in CARRIED for name in frames[0]])
    own = pd.Index(real.minority_positions).get_indexer(parents)
    children = {int(at): np.flatnonzero(parents == at) for at in pd.unique(parents)[:_PARENTS]}

    def picture(minority: TableLike, at: Indices, new: TableLike, parent: bool = False) -> str:
        axes = new_axes((9, 2.4 if parent else 4.2))
        majority = real.majority_like(at, domain, resampled.per_row, kinds)
        (domain.plot_parent if parent else domain.plot)(axes, majority, minority, new, kinds)
        return axes_url(axes, cropped=True)

    columns, overview, families = [], None, []
    if domain.shown_by_column:
        columns, pair = chosen_columns(frames, read_as), [frames[1].iloc[own], frames[2]]
        if (table := resampled.table) and not table.file.source.array:
            pair = as_frames(table.as_written(synthesiser, chunk), ())
        if pair[0].shape[1] > _MOST_CELLS:
            pair = [frame[[column.name for column in columns]] for frame in pair]
        families = _cell_families(children, *pair)
    else:
        overview = picture(real.minority, real.minority_positions, new)
        for at, rows in children.items():
            parent, few = take_rows(real.minority, own[rows[:1]]), rows[:_PLOTTED_CHILDREN]
            file = f" ({Path(resampled.files[at]).name})" if len(resampled.files) else ""
            drawn = picture(parent, parents[few], take_rows(new, few), parent=True)
            families.append(Family(f"Row {at + 1:,}{file}", picture=drawn))
    return ClassPage(
        label=str(label),
        majority_label=str(real.majority_label),
        rows=[len(each) for each in positions],
        overview=overview,
        columns=columns,
        projection=axes_url(projection),
        families=families,
        nearness=_nearness(minority, encoded, copies, shown),
    )


def _copies(real: pd.DataFrame, new: pd.DataFrame, compared: list[bool]) -> Mask:
    """The new rows that equal a real one in the `compared` columns."""
    both = pd.concat([real, new]).loc[:, compared]
    if both.dtypes.nunique() > 1 or not pd.api.types.is_any_real_numeric_dtype(both.dtypes.iloc[0]):
        keys = pd.util.hash_pandas_object(both, index=False).to_numpy()
    else:  # far quicker for thousands of pixels
        keys = np.array([hash(row.tobytes()) for row in both.to_numpy()])
    return np.isin(keys[len(real) :], keys[: len(real)])


def _cell_families(
    children: dict[int, Indices], parents: pd.DataFrame, new: pd.DataFrame
) -> list[Family]:
    """`parents` has the parent of each row of `new`, and `children` the rows of a few parents."""
    families = []
    for at, rows in children.items():
        cells = {
            name: [*parents[name].array[rows[:1]], *new[name].array[rows[:_CHILDREN]]]
            for name in new
        }
        texts = {name: list(map(cell_text, each)) for name, each in cells.items()}
        families.append(Family(f"Row {at + 1:,}", texts))
    words = " ".join(texts[0] for texts in families[0].cells.values()).split()
    return families[: _PARENTS - any(len(word) > _WIDE_WORD for word in words)]


def _nearness(real: Matrix, new: Matrix, same_cells: Mask, most: int) -> Nearness:
    """Encoding loses missing cells and rare levels, so a copy must have the `same_cells` too."""
    search = NearestNeighbors(algorithm="brute").fit(real)
    groups = [_distances(new, real[search.kneighbors(new, 1, return_distance=False)[:, 0]])]
    if real.shape[0] > 1:  # A real row's nearest neighbour is itself.
        nearest = search.kneighbors(real[:most], 2, return_distance=False)
        groups.insert(0, np.maximum(*(_distances(real[:most], real[at]) for at in nearest.T)))
    medians = [float(np.median(each)) for each in groups]
    copies = int(np.sum(same_cells & (groups[-1] == 0)))
    return Nearness(
        histogram("", groups), medians[-1], medians[0] if len(groups) > 1 else None, copies
    )


def _distances(rows: Matrix | sp.csr_matrix, others: Matrix | sp.csr_matrix) -> Floats:
    """From the differences, since the search's own distances are not 0 between copies."""
    norm = sp.linalg.norm if sp.issparse(rows) else np.linalg.norm
    return norm(rows - others, axis=1).astype(float)
