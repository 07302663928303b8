"""Training and test rows, such that every class is on both sides of every split."""

import warnings
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.model_selection import BaseCrossValidator, check_cv

from upwell.runtime.types import Indices

Split = tuple[Indices, Indices]
CV: TypeAlias = int | BaseCrossValidator | Iterable[tuple[ArrayLike, ArrayLike]]

_ATTEMPTS = 50
"""How often groups are assigned afresh before concluding that no assignment serves every class."""


class NoSplitError(ValueError):
    """These rows cannot be split so that every class is both learned and tested."""


def make_splits(
    y: ArrayLike,
    *,
    folds: int = 2,
    repeats: int = 5,
    groups: ArrayLike | None = None,
    time: ArrayLike | None = None,
    random_state: int | np.random.Generator | None = 0,
) -> list[Split]:
    """Repeated stratified cross-validation that holds up with a handful of minority rows.

    There are fewer folds where a class has too few rows or groups to put one in each. With `time`,
    each split trains on earlier rows and tests on the next, in up to max(folds, repeats) steps.
    """
    if folds < 2:
        raise ValueError(f"cv must be 2 or more folds, a splitter or listed splits, not {folds}.")
    labels, codes = np.unique(np.asarray(y), return_inverse=True)
    units = np.arange(len(codes)) if groups is None else ranks(groups, len(codes), "groups")
    available = units_per_class(codes, units)
    if available.min() < 2:
        raise NoSplitError(
            f"Class {labels.tolist()[available.argmin()]!r} has only one "
            f"{'row' if groups is None else 'group'}, so it cannot be both learned and tested."
        )
    if time is not None:
        return _forward(codes, units, ranks(time, len(codes), "time"), max(folds, repeats))
    rng = np.random.default_rng(random_state)
    folds = min(folds, int(available.min()))
    splits = []
    for _ in range(repeats):
        fold_of = _folds_with_every_class(codes, units, folds, rng)
        splits += [
            (np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold))
            for fold in range(fold_of.max() + 1)
        ]
    return splits


def listed_splits(cv: CV, X: Any, y: NDArray[Any], groups: Indices | None) -> list[Split]:
    """The splits of a scikit-learn splitter, or of (train, test) pairs, as row numbers."""
    rows = np.arange(len(y))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        pairs = check_cv(cv, y, classifier=True).split(X, y, groups)
        splits = [(rows[train], rows[test]) for train, test in pairs]
    if not splits:
        raise ValueError("cv gave no splits.")
    for number, (train, test) in enumerate(splits):
        if np.isin(test, train).any():
            raise ValueError(f"Split {number} of cv tests on rows that it trains on.")
    return splits


def with_whole_groups(splits: list[Split], groups: Indices) -> list[Split]:
    """The nearest splits that have no group on both sides."""
    if all(train.max(initial=0) < test.min(initial=len(groups)) for train, test in splits):
        # The rows may be in time order, so no later row may move to the training side.
        return [(train[~np.isin(groups[train], groups[test])], test) for train, test in splits]
    # Each group follows one of its rows, picked at random so that the sides keep their sizes.
    order, moved = np.random.default_rng(0).permutation(len(groups)), []
    for train, test in splits:
        rows = order[np.isin(order, np.append(train, test))]
        _, first, group_of = np.unique(groups[rows], return_index=True, return_inverse=True)
        tested = np.isin(rows[first], test)[group_of]
        moved.append((np.sort(rows[~tested]), np.sort(rows[tested])))
    return moved


def usable_splits(splits: list[Split], y: NDArray[Any], pooled: bool) -> list[Split]:
    """Those that train and test on every class. With `pooled`, the tests count together."""
    labels, codes = np.unique(y, return_inverse=True)

    def absent(rows: Indices) -> list[Any]:
        return labels[np.bincount(codes[rows], minlength=len(labels)) == 0].tolist()

    usable = [
        (train, test)
        for train, test in splits
        if len(test) and not absent(train) and (pooled or not absent(test))
    ]
    if usable and not absent(np.concatenate([test for _, test in usable])):
        return usable
    lacking = [
        f": split {number} has no {side} row of class {label!r}"
        for number, split in enumerate(splits)
        for side, rows in zip(("training", "test"), split, strict=True)
        for label in absent(rows)
    ]
    raise NoSplitError(
        f"No split of cv has every class on both sides{lacking[0]}. "
        "Use fewer folds, or leave cv out."
    )


def ranks(values: Any, rows: int, name: str, positions: Indices | None = None) -> Indices:
    """Number the distinct values of a per-row argument from 0, in sorted order."""
    if np.shape(values) != (rows,):
        raise ValueError(f"{name} needs one value for each of {rows} rows; got {np.shape(values)}.")
    column = values if isinstance(values, pd.Series) else pd.Series(np.asarray(values))
    numbers = pd.factorize(column, sort=True)[0]
    if numbers.min() < 0:
        row = numbers.argmin() if positions is None else positions[numbers.argmin()]
        raise ValueError(f"{name} is missing in row {row}. Fill it or drop the row.")
    return numbers


def units_per_class(codes: Indices, units: Indices) -> Indices:
    """How many distinct units (rows or groups) hold each class."""
    return np.count_nonzero(_counts(codes, units), axis=0)


def assign_folds(codes: Indices, units: Indices, folds: int, rng: np.random.Generator) -> Indices:
    """Each row's fold. Units go to the folds in turn, those of the scarcest class first."""
    holds = _counts(codes, units) > 0
    holds = holds[:, np.argsort(holds.sum(axis=0), kind="stable")]
    order = np.lexsort((rng.random(len(holds)), holds.argmax(axis=1)))
    fold_of = np.empty(len(holds), np.intp)
    fold_of[order] = np.arange(len(holds)) % folds
    return fold_of[units]


def _counts(codes: Indices, units: Indices) -> Indices:
    classes = codes.max() + 1
    cells = np.bincount(units * classes + codes, minlength=(units.max() + 1) * classes)
    return cells.reshape(-1, classes)


def _folds_with_every_class(
    codes: Indices, units: Indices, folds: int, rng: np.random.Generator
) -> Indices:
    for count in range(folds, 1, -1):
        for _ in range(_ATTEMPTS):
            fold_of = assign_folds(codes, units, count, rng)
            if units_per_class(codes, fold_of).min() == count:
                return fold_of
    raise NoSplitError(
        "No split of the groups was found with every class on both sides. "
        "Use smaller groups, or merge the rarest classes."
    )


def _forward(codes: Indices, units: Indices, moments: Indices, steps: int) -> list[Split]:
    """Cut by the count of minority rows, since equal spans of time may hold none."""
    counts = np.bincount(codes)
    minority_moments = np.sort(moments[codes == counts.argmin()])
    first = max(min(2, len(minority_moments) - 1), len(minority_moments) // 3)
    marks = np.linspace(first, len(minority_moments), steps + 1)[:-1].astype(int)
    # Halfway between two minority rows, so that neither side ends or starts with one by design.
    cuts = np.unique((minority_moments[marks - 1] + minority_moments[marks] + 1) // 2)
    splits, start = [], cuts[0]
    for end in [*cuts[1:], moments.max() + 1]:
        test = np.flatnonzero((moments >= start) & (moments < end))
        train = np.flatnonzero((moments < start) & ~np.isin(units, units[test]))
        if len(np.unique(codes[train])) < len(counts):
            start = end
        elif len(np.unique(codes[test])) == len(counts):
            splits.append((train, test))
            start = end
    if not splits:
        raise NoSplitError(
            "No moment has every class both before and after it"
            f"{' in different groups' if units.max() + 1 < len(units) else ''}, "
            "so the rows cannot be tested in time order."
        )
    return splits
