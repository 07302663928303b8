"""What would make scores too good to be true: synthetic rows, or a column that is the answer."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import gammaln
from scipy.stats import hypergeom

from upwell.files.source import provenance_columns
from upwell.models.rare.features import word_marks
from upwell.models.rows import LabelledRows
from upwell.runtime.types import Floats, Indices, Mask
from upwell.scoring.metrics import Codes, minority_classes
from upwell.tables.columns import NumberColumn, learn_column
from upwell.tables.kinds import CARRIED, ID, TEXT
from upwell.tables.names import listed
from upwell.tables.provenance import find_new_rows
from upwell.tables.series import split_columns, to_numpy
from upwell.tables.table import Table, take_rows

_ACCURACY = 0.95
"""The recall and the precision with which a column must pick a class out."""
_FALSE_ALARM_RATE = 0.001
"""Of tables whose columns have nothing to do with the class, whatever their size."""
_CELLS_PER_CLASS, _FEWEST_ROWS_PER_CLASS = 2_000_000, 2000
_MOST_CLASSES = 10


def refuse_synthetic_rows(rows: LabelledRows) -> None:
    """Refuse a table that is marked, or laid out, as a sampler's output."""
    if marks := provenance_columns(Table.open(rows.X).names):
        cause = f"it has the column {marks[0]!r}"
    elif found := find_new_rows(rows.X, rows.y):
        cause = f"from row {found[1]:,} on, class {found[0]!r} is laid out as new rows are"
    else:
        return
    raise ValueError(
        f"X looks resampled: {cause}, and scores on synthetic rows are too good to be true. "
        "Give the real rows alone, or pass all_real=True if every row is real."
    )


def giveaway_columns(rows: LabelledRows) -> list[Hashable]:
    """The columns in which one range, or one set of levels, holds a minority class and no other."""
    table = Table.open(rows.X)
    judged = _independent_rows(rows, _CELLS_PER_CLASS // table.dense_width)
    core, codes = take_rows(table.core, judged), rows.codes[judged]
    classes = minority_classes(rows.counts)[:_MOST_CLASSES]
    levels: dict[int, Codes] = {}
    if sp.issparse(core):
        # Only a column that is filled for nearly all rows of some class can mark one.
        filled = [(core[codes == code] != 0).mean(axis=0) for code in np.unique(codes)]
        numeric = np.flatnonzero(np.max(filled, axis=0) >= _ACCURACY)
        numbers = core[:, numeric].toarray()
    elif isinstance(core, np.ndarray):
        numeric, numbers = np.arange(core.shape[1]), core
    else:
        ordered = {}
        for j, column in enumerate(split_columns(core)):
            reader = learn_column(column, table.names[j], rows.kinds.get(table.names[j]), len(rows))
            if rows.kinds.get(table.names[j]) == TEXT:
                levels[j] = _has_telling_word(word_marks(core, j), codes, classes)
            elif rows.kinds.get(table.names[j]) not in CARRIED:
                cells = to_numpy(column)
                cells = cells.astype(str) if cells.dtype == object else cells
                levels[j] = pd.factorize(cells, use_na_sentinel=False)[0]
            if isinstance(reader, NumberColumn):
                ordered[j] = reader.numbers(column)[:, 0]
        numeric, numbers = np.array(list(ordered), int), np.array(list(ordered.values())).T

    chance = np.ones(len(table.names))
    numbers = np.nan_to_num(numbers.astype(float), nan=np.inf).reshape(len(codes), len(numeric))
    for code in classes:
        chance[numeric] = np.minimum(chance[numeric], _by_range(numbers, codes == code))
        for j, level_of in levels.items():
            chance[j] = min(chance[j], _by_levels(level_of, codes == code))
    tests = 2 * len(chance) * len(classes)
    names = [table.names[j] for j in np.flatnonzero(chance * tests < _FALSE_ALARM_RATE).tolist()]
    return [name for name in names if rows.kinds.get(name) != ID]


def _has_telling_word(words: sp.csr_array, codes: Codes, classes: list[int]) -> Codes:
    """Whether each text has the word that best tells a minority class from all other rows."""
    words = words[:, np.unique(words.indices)]
    if not words.shape[1]:
        return np.zeros(len(codes), np.intp)
    member = codes[:, None] == classes
    overlap = (words.T @ member) / (words.sum(axis=0)[:, None] + member.sum(axis=0))
    return words[:, [overlap.max(axis=1).argmax()]].toarray().ravel().astype(np.intp)


def _independent_rows(rows: LabelledRows, most: int) -> Indices:
    """One row of each group and class, since a group's rows agree without any leak."""
    first = np.unique(rows.units * len(rows.classes) + rows.codes, return_index=True)[1]
    first = np.random.default_rng(0).permutation(first)
    turn = pd.Series(first).groupby(rows.codes[first]).cumcount().to_numpy()
    return np.sort(first[turn < max(most, _FEWEST_ROWS_PER_CLASS)])


def _by_range(numbers: Floats, member: Mask) -> Floats:
    own = np.sort(numbers[member], axis=0)
    strays = int(len(own) * (1 - _ACCURACY) / 2)
    # A few rows can lie beyond all others in a column that is merely useful. A leak leaves a gap.
    gap = 3 * np.ma.masked_invalid(numbers[~member]).std(axis=0).filled(0) if len(own) < 20 else 0
    below, above = numbers < own[strays] - gap, numbers > own[-1 - strays] + gap
    inside = ~(below | above)
    # A range that reaches neither end of the column could have started at any row.
    choices = np.where(below[~member].any(axis=0) & above[~member].any(axis=0), len(member), 2)
    return _chance(inside[member].sum(axis=0), inside.sum(axis=0), member, np.log(choices))


def _by_levels(level_of: Codes, member: Mask) -> float:
    sizes, own = np.bincount(level_of), np.bincount(level_of, member)
    # The level's other rows mark a row, or any column of mostly distinct values would fit.
    marked = own[level_of] - member > (sizes[level_of] - 1) / 2
    count, picked = np.count_nonzero(sizes), np.count_nonzero(own > sizes / 2)
    log_choices = gammaln(count + 1) - gammaln(picked + 1) - gammaln(count - picked + 1)
    counts = np.array([[np.sum(marked & member)], [marked.sum()]])
    return float(_chance(counts[0], counts[1], member, np.array([log_choices + np.log(count)]))[0])


def _chance(hits: Floats, marked: Floats, member: Mask, log_choices: Floats) -> Floats:
    """A bound on the odds that any of so many ways to mark rows does this well by luck."""
    chance, size = np.ones(len(hits)), int(member.sum())
    good = (hits >= _ACCURACY * size) & (hits >= _ACCURACY * marked)
    if good.any():
        log_tail = hypergeom.logsf(hits[good] - 1, len(member), size, marked[good])
        chance[good] = np.exp(np.minimum(log_tail + log_choices[good], 0))
    return chance


def giveaway_note(columns: Sequence[Hashable]) -> str:
    """The warning about such columns, if there are any."""
    if not columns:
        return ""
    subject = f"The column {columns[0]!r}" if len(columns) == 1 else f"Each of {listed(columns)}"
    return (
        f"{subject} alone gives the class away. If it is known only after the class is, "
        "drop it: scores with it are too good to be true."
    )
