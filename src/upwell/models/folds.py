"""Splits of labelled rows, which keep a repeating id's rows together where that can be done."""

import warnings
from collections.abc import Callable, Iterator
from numbers import Integral
from typing import TypeVar

import numpy as np

from upwell.models.rows import LabelledRows
from upwell.runtime.types import Indices
from upwell.scoring.splits import (
    CV,
    NoSplitError,
    Split,
    assign_folds,
    listed_splits,
    make_splits,
    units_per_class,
    usable_splits,
    with_whole_groups,
)

Result = TypeVar("Result")

# In time order, a tested group's earlier rows are dropped. With less than this share of the
# training rows left, the models would say little about one that is fitted on them all.
_LEAST_TRAINING_SHARE = 0.25
_MAJORITY_FOLDS = 4


def split_rows(
    rows: LabelledRows,
    cv: CV,
    seed: int,
    *,
    repeats: int = 1,
    time: Indices | None = None,
    pooled: bool = False,
) -> list[Split]:
    """Splits with whole groups and no row of weight 0.

    Each side of each has every class. With `pooled`, the test sides need only have them together.
    """
    groups, counted = rows.groups, rows.weights > 0
    if isinstance(cv, Integral):
        kept = np.flatnonzero(counted)
        groups = rows.units if rows.timeline is not None and time is None else groups
        splits = make_splits(
            rows.y[kept],
            folds=int(cv),
            repeats=repeats,
            groups=None if groups is None else groups[kept],
            time=None if time is None else time[kept],
            random_state=seed,
        )
        splits = [(kept[train], kept[test]) for train, test in splits]
        ungrouped = 0 if time is None else sum(np.sum(time < time[t].min()) for _, t in splits)
    else:
        splits = listed_splits(cv, rows.X, rows.y, groups)
        ungrouped = sum(len(train) for train, _ in splits)
        splits = splits if groups is None else with_whole_groups(splits, groups)
    grouped = sum(len(train) for train, _ in splits)
    if rows.group_column is not None and grouped < _LEAST_TRAINING_SHARE * ungrouped:
        raise NoSplitError("The groups leave too few rows to train on.")
    splits = [
        (rows.apart(train[counted[train]], test), test[counted[test]]) for train, test in splits
    ]
    return usable_splits(splits, rows.y, pooled)


def with_workable_groups(
    rows: LabelledRows, split: Callable[[LabelledRows], Result]
) -> tuple[LabelledRows, Result]:
    """The rows under the strictest grouping with which `split` works, and what it returns."""
    for grouped in _groupings(rows):
        try:
            return grouped, split(grouped)
        except NoSplitError as error:
            failure = error
    raise failure


def internal_splits(
    rows: LabelledRows, cv: CV, seed: int, repeats: int = 1, pooled: bool = False
) -> tuple[LabelledRows, list[Split]]:
    """An estimator's own splits, which are none if a class is too small to be held out."""
    listed = list(cv) if isinstance(cv, Iterator) else cv
    try:
        rows, splits = with_workable_groups(
            rows, lambda grouped: split_rows(grouped, listed, seed, repeats=repeats, pooled=pooled)
        )
    except NoSplitError as error:
        if not isinstance(cv, Integral):
            warnings.warn(f"No rows are held out. {error}", stacklevel=3)
        return rows, []
    if rows.group_caveat:
        warnings.warn(rows.group_caveat, stacklevel=3)
    return rows, splits


def majority_splits(rows: LabelledRows, seed: int) -> list[Split]:
    """Splits that test only the largest class, which is all that a false-alarm rate needs."""
    units, counted = rows.units, rows.weights > 0
    free = counted & ~np.isin(units, units[rows.codes != rows.counts.argmax()])
    fold_of = assign_folds(rows.codes, units, _MAJORITY_FOLDS, np.random.default_rng(seed))
    tests = [np.flatnonzero(free & (fold_of == fold)) for fold in np.unique(fold_of[free])]
    splits = [(rows.apart(np.setdiff1d(counted.nonzero(), test), test), test) for test in tests]
    return [split for split in splits if rows.take(split[0]).counts.all()]


def _groupings(rows: LabelledRows) -> Iterator[LabelledRows]:
    """As they are, by one id, without scarce classes, then not at all. A user's groups hold."""
    yield rows
    if rows.has_copies:
        yield rows.grouped(None, has_copies=False)
    if rows.group_column is None:
        return
    if len(rows.subjects) > 1 and rows.group_column in rows.subjects:
        yield (rows := rows.grouped(rows.subjects[rows.group_column]))
    scarce = units_per_class(rows.codes, rows.units) < 3
    if scarce.any() and not scarce.all():
        units = np.where(scarce[rows.codes], len(rows) + np.arange(len(rows)), rows.units)
        yield rows.loosened(units, ungrouped_class=rows.classes[scarce].tolist()[0])
    yield rows.loosened(None)
