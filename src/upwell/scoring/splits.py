"""Training and test rows, such that every class is on both sides of every split."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from upwell.runtime.types import Indices

Split = tuple[Indices, Indices]

GROUP_DEALS = 50
"""How often groups are dealt afresh before concluding that no deal serves every class."""


def make_splits(
    y: ArrayLike,
    *,
    folds: int = 2,
    repeats: int = 5,
    groups: ArrayLike | None = None,
    time: ArrayLike | None = None,
    random_state: int | np.random.Generator | None = 0,
) -> list[Split]:
    """Repeated stratified cross-validation that holds up with a handful of rare rows.

    Parameters
    ----------
    y : labels
    folds, repeats : int
        The default is 5×2 cross-validation. There are fewer folds where a class has too few
        rows or groups to put one in each.
    groups : a label per row, optional
        Rows of one group are never on both sides.
    time : a sortable value per row, optional
        Each split trains on earlier rows and tests on the next ones, in up to
        ``max(folds, repeats)`` steps. Nothing is random then.
    random_state : int or Generator, optional

    Returns
    -------
    list of (train, test)
        Sorted row numbers, repeat after repeat.
    """
    if folds < 2 or repeats < 1:
        raise ValueError(f"Splits need 2 or more folds and a repeat; got {folds} and {repeats}.")
    labels, codes = np.unique(np.asarray(y), return_inverse=True)
    units = np.arange(len(codes)) if groups is None else ranks(groups, len(codes), "groups")
    available = units_per_class(codes, units)
    if available.min() < 2:
        raise ValueError(
            f"Class {labels.tolist()[available.argmin()]!r} has only one "
            f"{'row' if groups is None else 'group'}, so it cannot be both learned and tested."
        )
    if time is not None:
        return _forward(codes, units, ranks(time, len(codes), "time"), max(folds, repeats))
    rng = np.random.default_rng(random_state)
    folds = min(folds, int(available.min()))
    splits = []
    for _ in range(repeats):
        fold_of = _deal_every_class(codes, units, folds, rng)
        splits += [
            (np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold))
            for fold in range(fold_of.max() + 1)
        ]
    return splits


def ranks(values: Any, rows: int, name: str) -> Indices:
    """Number the distinct values of a per-row argument from 0, in sorted order."""
    import pandas as pd  # Samplers use this module, and need not wait for pandas.

    if np.shape(values) != (rows,):
        raise ValueError(f"{name} needs one value for each of {rows} rows; got {np.shape(values)}.")
    column = values if isinstance(values, pd.Series) else pd.Series(np.asarray(values))
    numbers = pd.factorize(column, sort=True)[0]
    if numbers.min() < 0:
        raise ValueError(f"{name} is missing in row {numbers.argmin()}. Fill it or drop the row.")
    return numbers


def units_per_class(codes: Indices, units: Indices) -> Indices:
    """How many distinct units (rows or groups) hold each class."""
    return np.count_nonzero(_counts(codes, units), axis=0)


def deal(codes: Indices, units: Indices, hands: int, rng: np.random.Generator) -> Indices:
    """Deal whole units round the hands, scarcest class first. Gives each row's hand."""
    holds = _counts(codes, units) > 0
    holds = holds[:, np.argsort(holds.sum(axis=0), kind="stable")]
    order = np.lexsort((rng.random(len(holds)), holds.argmax(axis=1)))
    hand_of = np.empty(len(holds), np.intp)
    hand_of[order] = np.arange(len(holds)) % hands
    return hand_of[units]


def _counts(codes: Indices, units: Indices) -> Indices:
    classes = codes.max() + 1
    cells = np.bincount(units * classes + codes, minlength=(units.max() + 1) * classes)
    return cells.reshape(-1, classes)


def _deal_every_class(
    codes: Indices, units: Indices, folds: int, rng: np.random.Generator
) -> Indices:
    for hands in range(folds, 1, -1):
        for _ in range(GROUP_DEALS):
            fold_of = deal(codes, units, hands, rng)
            if units_per_class(codes, fold_of).min() == hands:
                return fold_of
    raise ValueError(
        "No split of the groups was found with every class on both sides. "
        "Use smaller groups, or merge the rarest classes."
    )


def _forward(codes: Indices, units: Indices, moments: Indices, steps: int) -> list[Split]:
    """Cut by the count of rare rows, since equal spans of time may hold none."""
    counts = np.bincount(codes)
    rare_moments = np.sort(moments[codes == counts.argmin()])
    first = max(min(2, len(rare_moments) - 1), len(rare_moments) // 3)
    marks = np.linspace(first, len(rare_moments), steps + 1)[:-1].astype(int)
    # Halfway between two rare rows, so that neither side ends or starts with one by design.
    cuts = np.unique((rare_moments[marks - 1] + rare_moments[marks] + 1) // 2)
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
        raise ValueError(
            "No moment has every class both before and after it"
            f"{' in different groups' if units.max() + 1 < len(units) else ''}, "
            "so the rows cannot be tested in time order."
        )
    return splits
