"""The rows of a study and their splits: everything that is fixed before a model is fitted."""

from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from upwell.evaluation.leaks import giveaway_columns
from upwell.models.copies import COPIES_NOTE, grouped_by_copies
from upwell.models.folds import split_rows, with_workable_groups
from upwell.models.rows import LabelledRows
from upwell.runtime.types import Floats, Indices, Mask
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
from upwell.tables.encoding import Encoder
from upwell.tables.table import Table

MaxRows = int | Literal["auto"] | None

ROWS, CELLS, FEWEST_ROWS = 20_000, 1_500_000, 2000
"""A larger table is sampled down to ROWS or CELLS, less for many classes, or FEWEST_ROWS."""
PARTS, PARTS_IN_TIME = 30, 10


@dataclass(frozen=True)
class Design:
    """The rows that a study uses, their splits, and what was found in the columns."""

    rows: LabelledRows
    columns: int
    left_out: dict[Hashable, str]
    giveaways: list[Hashable]
    domain_note: str
    """What the domain did to the rows, if anything."""
    in_time_order: bool
    splits: list[Split]
    """There are none if no minority class can be both learned and tested."""
    skipped_splits: int
    """Those of the user's that lack a class."""
    five_by_two: bool
    parts: Indices
    """The part that each row is left out with, to measure uncertainty."""
    tested_units: Indices
    """Per class, the rows or groups that are ever tested. A class of only one has none."""

    @property
    def scored(self) -> Codes:
        """The classes that are tested."""
        return np.flatnonzero(self.tested_units)

    @property
    def minority(self) -> list[int]:
        """The minority classes that are tested, smallest first."""
        return [c for c in minority_classes(self.rows.table_counts) if self.tested_units[c]]

    @property
    def weights(self) -> Floats:
        """How many rows of the whole table each row stands for."""
        return (self.rows.table_counts / self.rows.counts)[self.rows.codes]


def plan(
    whole: LabelledRows,
    time: ArrayLike | None,
    cv: CV | None,
    max_rows: MaxRows,
    seed: int,
    group_copies: bool,
) -> Design:
    """Sample the table if it is large, and split it."""
    moments = None if time is None else ranks(time, len(whole), "time")
    if moments is not None and not isinstance(cv, Integral | None):
        raise ValueError("Give either time or a cv splitter: each of them decides the splits.")
    rng, columns = np.random.default_rng(seed), len(Table.open(whole.X).names)
    cv = list(cv) if isinstance(cv, Iterator) else cv
    given_rows = isinstance(cv, Iterable) or hasattr(cv, "test_fold")
    cells = whole.X.nnz if sparse.issparse(whole.X) else len(whole) * columns
    limit = len(whole) if given_rows else _limit(max_rows, whole.codes, cells)
    kept = _sample(whole.codes, limit, rng)
    rows, note = (whole if len(kept) == len(whole) else whole.take(kept)).prepared(seed)
    moments = None if moments is None else moments[kept]

    folds, repeats, offered = 2 if cv is None else cv, 1, []
    if not isinstance(folds, Integral):
        offered = listed_splits(folds, rows.X, rows.y, rows.groups)
    elif moments is None or cv is None:
        repeats = max(1, 10 // max(int(folds), 1))
    if rows.group_column is None and (groups := rows.groups) is not None:
        for number, (train, test) in enumerate(offered):
            if np.isin(groups[test], groups[train]).any():
                raise ValueError(f"Split {number} of cv tests on groups that it trains on.")

    def split(rows: LabelledRows) -> tuple[list[Split], Indices, Indices]:
        units, parts = np.zeros(len(rows.classes), np.intp), np.zeros(len(rows), np.intp)
        always_trained = _always_trained(rows)
        free, lone = np.flatnonzero(~always_trained), np.flatnonzero(always_trained)
        if len(np.unique(rows.codes[free])) < 2:
            return [], parts, units
        own = [
            tuple(np.searchsorted(free, s[~always_trained[s]]) for s in pair) for pair in offered
        ]
        splits = split_rows(
            rows.take(free) if len(lone) else rows,
            own or folds,
            seed,
            repeats=repeats,
            time=None if moments is None else moments[free],
        )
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

    found = with_workable_groups(rows, split)
    if group_copies and not offered and (grouped := grouped_by_copies(rows)):
        with suppress(NoSplitError):
            found = replace(grouped, group_caveat=COPIES_NOTE), split(grouped)
    rows, (splits, parts, tested_units) = found
    return Design(
        rows=rows,
        columns=columns,
        left_out=Encoder.learn(rows.X, rows.kinds, rows.domain.feature_validity).left_out_,
        giveaways=giveaway_columns(rows),
        domain_note=note,
        in_time_order=moments is not None,
        splits=splits,
        skipped_splits=max(len(offered) - len(splits), 0),
        five_by_two=moments is None and isinstance(folds, Integral) and folds == 2,
        parts=parts,
        tested_units=tested_units,
    )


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


def _limit(max_rows: MaxRows, codes: Codes, cells: int) -> int:
    rows = len(codes)
    if max_rows is None:
        return rows
    if max_rows == "auto":
        affordable = min(ROWS, CELLS * rows / max(cells, 1))
        return max(FEWEST_ROWS, int(affordable * min(1, rows / grown_rows(codes))))
    if not isinstance(max_rows, Integral) or int(max_rows) < 100:
        raise ValueError(f"max_rows must be 'auto', None or at least 100; got {max_rows!r}.")
    return int(max_rows)


def _sample(codes: Codes, limit: int, rng: np.random.Generator) -> Indices:
    """Thin all classes alike, except that small ones stay whole: their rows are the evidence."""
    counts = np.bincount(codes)
    if counts.sum() <= limit:
        return np.arange(len(codes))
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
