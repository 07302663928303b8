"""The rows of a study and their splits: everything that is fixed before a model is fitted."""

from collections.abc import Iterable
from functools import partial
from numbers import Integral
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from upwell.evaluation.compare.sharing import SharedTrainingSet
from upwell.evaluation.leaks import giveaway_columns
from upwell.models.copies import by_copies
from upwell.models.folds import split_rows, with_workable_groups
from upwell.models.periods import TIME, by_period
from upwell.models.rows import LabelledRows
from upwell.models.training import Fold
from upwell.runtime.types import Indices, Mask
from upwell.scoring.metrics import Codes, minority_classes
from upwell.scoring.splits import (
    CV,
    NoSplitError,
    Split,
    assign_folds,
    listed_splits,
    ranks,
    units_per_class,
)
from upwell.tables.columns import NumberColumn, learn_column
from upwell.tables.encoding import Encoder
from upwell.tables.table import Table

MaxRows = int | Literal["auto"] | None

ROWS, CELLS, FEWEST_ROWS = 20_000, 1_500_000, 2000
"""A larger table is sampled down to ROWS or CELLS, less for many classes, or FEWEST_ROWS."""
PARTS, PARTS_IN_TIME = 30, 10


class Design:
    """The rows that a study uses, sampled if they are many, and what was found in the columns.

    There are no `splits` if no minority class can be both learned and tested. `tested_units` has
    each class's rows or groups that are ever tested, and `parts` the part that each row is left out
    with, to measure uncertainty. `weights` is how many rows of the table each row stands for.
    """

    def __init__(
        self,
        whole: LabelledRows,
        time: ArrayLike | None,
        cv: CV | None,
        max_rows: MaxRows,
        seed: int,
        regroup: bool,
    ) -> None:
        moments = None if time is None else _moments(time, len(whole))
        if moments is not None and not isinstance(cv, Integral | None):
            raise ValueError("Give either time or a cv splitter: each of them decides the splits.")
        rng, self.columns = np.random.default_rng(seed), len(Table.open(whole.X).names)
        given_rows = isinstance(cv, Iterable) or hasattr(cv, "test_fold")
        cells = whole.X.nnz if sparse.issparse(whole.X) else len(whole) * self.columns
        kept = _sample(whole.codes, None if given_rows else max_rows, cells, rng)
        rows = whole if len(kept) == len(whole) else whole.take(kept)
        rows, self.domain_note = rows.prepared(seed)
        regroup = regroup and isinstance(cv, Integral | None)
        undated, rows = rows, by_period(rows, regroup and time is None)

        folds, repeats, offered = 2 if cv is None else cv, 1, []
        if not isinstance(folds, Integral):
            offered = listed_splits(folds, rows.X, rows.y, rows.groups)
        elif time is None or cv is None:
            repeats = max(1, 10 // max(int(folds), 1))
        if rows.group_column is None and (groups := rows.groups) is not None:
            for number, (train, test) in enumerate(offered):
                if np.isin(groups[test], groups[train]).any():
                    raise ValueError(f"Split {number} of cv tests on groups that it trains on.")
        moments = None if moments is None else moments[kept]
        split = partial(_split, offered or folds, repeats, moments, seed, rng)
        rows = by_copies(rows) if regroup else rows
        self.rows, (self.splits, self.parts, self.tested_units) = with_workable_groups(rows, split)

        self.skipped_splits = max(len(offered) - len(self.splits), 0)
        self.in_time_order = time is not None
        self.five_by_two = time is None and isinstance(folds, Integral) and folds == 2
        self.scored = np.flatnonzero(self.tested_units)
        self.minority = [c for c in minority_classes(rows.table_counts) if c in self.scored]
        self.weights = (rows.table_counts / rows.counts)[rows.codes]
        called, validity = rows.columns.called, rows.domain.feature_validity
        left_out = Encoder.learn(rows.X, rows.kinds, validity).left_out_
        left_out |= dict.fromkeys(rows.times, TIME)
        self.left_out = {called(name): kind for name, kind in left_out.items()}
        # A leak shows in each of a period's rows, which are not one subject's.
        judged = undated if self.rows.group_column in rows.times else self.rows
        self.giveaways = list(map(called, giveaway_columns(judged)))

    def fold(self, split: int) -> Fold:
        return Fold(self.rows, self.splits[split], encode=True, kind=SharedTrainingSet)


def _moments(time: ArrayLike, rows: int) -> Indices:
    """Dates that are text go by the calendar, where 15/12/2024 is before 02/01/2025."""
    moments, cells = ranks(time, rows, "time"), pd.Series(time)
    reader = learn_column(cells, "time", None, rows)
    written = isinstance(reader, NumberColumn) and reader.notation
    return ranks(reader.numbers(cells)[:, 0], rows, "time") if written else moments


def _split(
    cv: CV,
    repeats: int,
    moments: Indices | None,
    seed: int,
    rng: np.random.Generator,
    rows: LabelledRows,
) -> tuple[list[Split], Indices, Indices]:
    """The splits, each row's part, and each class's tested rows or groups."""
    units, parts = np.zeros(len(rows.classes), np.intp), np.zeros(len(rows), np.intp)
    always_trained = _always_trained(rows)
    free, lone = np.flatnonzero(~always_trained), np.flatnonzero(always_trained)
    if len(np.unique(rows.codes[free])) < 2:
        return [], parts, units
    if isinstance(cv, list):
        cv = [tuple(np.searchsorted(free, s[~always_trained[s]]) for s in pair) for pair in cv]
    time = None if moments is None else moments[free]
    splittable = rows.take(free) if len(lone) else rows
    splits = split_rows(splittable, cv, seed, repeats=repeats, time=time)
    splits = [(np.append(free[train], lone), free[test]) for train, test in splits]
    tested = np.unique(np.concatenate([test for _, test in splits]))
    scored, codes = np.unique(rows.codes[tested], return_inverse=True)
    tested_units = np.unique(rows.units[tested], return_inverse=True)[1]
    units[scored] = units_per_class(codes, tested_units)
    if 1 in units:
        raise NoSplitError(
            f"Only one {'row' if rows.groups is None else 'group'} of class "
            f"{rows.classes[units == 1].tolist()[0]!r} can be tested, which shows nothing."
        )
    stretches = moments[tested] if moments is not None and rows.groups is None else None
    parts[tested] = _parts(codes, tested_units, stretches, rng)
    return splits, parts, units


def _always_trained(rows: LabelledRows) -> Mask:
    """The minority classes of one row or group, with the other rows of their groups."""
    # Groups that the user did not give are relaxed before a class goes unscored.
    given = rows.group_column is None
    lone = (units_per_class(rows.codes, rows.units) if given else rows.counts) == 1
    lone[rows.counts.argmax()] = False
    return np.isin(rows.units, rows.units[lone[rows.codes]]) if given else lone[rows.codes]


def grown_rows(codes: Codes) -> int:
    """The rows of a table's half once every class is as large as the largest: what a fit costs."""
    counts = np.bincount(codes)
    return int(len(counts) * counts.max() // 2)


def _sample(codes: Codes, max_rows: MaxRows, cells: int, rng: np.random.Generator) -> Indices:
    """Thin all classes alike, except that small ones stay whole: their rows are the evidence."""
    rows, counts = len(codes), np.bincount(codes)
    if max_rows == "auto":
        affordable = min(ROWS, CELLS * rows / max(cells, 1))
        max_rows = max(FEWEST_ROWS, int(affordable * min(1, rows / grown_rows(codes))))
    elif max_rows is not None and (not isinstance(max_rows, Integral) or int(max_rows) < 100):
        raise ValueError(f"max_rows must be 'auto', None or at least 100; got {max_rows!r}.")
    if (limit := int(max_rows or rows)) >= rows:
        return np.arange(rows)
    floor = np.minimum(counts, max(4, limit // (5 * len(counts))))
    share = max(limit - floor.sum(), 0) / max((counts - floor).sum(), 1)
    sizes = floor + ((counts - floor) * share).astype(int)
    chosen = [rng.choice(np.flatnonzero(codes == c), n, replace=False) for c, n in enumerate(sizes)]
    return np.sort(np.concatenate(chosen))


def _parts(
    codes: Codes, units: Indices, moments: Indices | None, rng: np.random.Generator
) -> Indices:
    """Groups stay whole, and so do stretches of time: their rows are not independent."""
    available = units_per_class(codes, units)
    if moments is not None:
        scarce = np.unique(moments[codes == available.argmin()])
        if len(scarce) > 1:
            stretches = np.array_split(scarce, min(PARTS_IN_TIME, len(scarce)))
            return np.searchsorted([stretch[0] for stretch in stretches[1:]], moments, "right")
    return assign_folds(codes, units, min(PARTS, int(available.min())), rng)
