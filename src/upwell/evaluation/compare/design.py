"""The rows of a study and their splits: everything that is fixed before a model is fitted."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from upwell.domains.spectra.live_times import checked_seconds, equally_long
from upwell.runtime.types import Floats, Indices
from upwell.scoring.metrics import Codes
from upwell.scoring.splits import Split, deal, make_splits, ranks, units_per_class
from upwell.tables.ids import find_ids
from upwell.tables.kinds import Kinds
from upwell.tables.labels import Labels, check_classes
from upwell.tables.table import Table, take_rows

ROWS, CELLS, FEWEST_ROWS = 20_000, 1_500_000, 2000
"""A larger table is sampled down to ROWS or CELLS, less for many classes, or FEWEST_ROWS."""
PARTS, PARTS_IN_TIME = 30, 10


@dataclass(frozen=True)
class Design:
    """The rows that a study uses. Every array has a value per row unless it says otherwise."""

    X: Any
    y: NDArray[Any]
    codes: Codes
    labels: NDArray[Any]
    """One per class, sorted."""
    counts: Indices
    """Rows per class in the whole table."""
    columns: int
    column_kinds: Kinds
    groups: Indices | None
    live_time: Floats | None
    cut_to: float | None
    """The seconds that longer spectra were cut to, if any were."""
    in_time_order: bool
    splits: list[Split]
    five_by_two: bool
    parts: Indices
    """The part that each row is left out with, to measure uncertainty."""
    tested_units: Indices
    """Per class, the rows or groups that are ever tested."""

    @property
    def weights(self) -> Floats:
        """How many rows of the whole table each row stands for."""
        return (self.counts / np.bincount(self.codes))[self.codes]

    @property
    def sampled(self) -> bool:
        return len(self.codes) < self.counts.sum()


def plan(
    X: Any,
    y: Any,
    *,
    groups: Any,
    time: Any,
    live_time: Any,
    column_kinds: Kinds | None,
    cv: Any,
    max_rows: Any,
    seed: int,
) -> Design:
    """Check the input, sample it if it is large, and split it."""
    table = Table.open(X, column_kinds)
    table.refuse_infinities()
    rows, columns = table.core.shape
    read = Labels.read(y, rows)
    check_classes(read.counts)
    labels, codes, counts = np.array(read.classes), read.codes, np.bincount(read.codes)
    units = np.arange(rows) if groups is None else ranks(groups, rows, "groups")
    moments = None if time is None else ranks(time, rows, "time")
    seconds = checked_seconds(live_time, rows)
    if live_time is not None and seconds is None:
        raise ValueError(f"live_time needs a time above 0 for each of {rows} rows.")
    if moments is not None and not isinstance(cv, Integral | None):
        raise ValueError("Give either time or a cv splitter: each of them decides the splits.")

    rng = np.random.default_rng(seed)
    given_rows = isinstance(cv, Iterable) or hasattr(cv, "test_fold")
    cells = X.nnz if sparse.issparse(X) else rows * columns
    kept = _sample(codes, rows if given_rows else _limit(max_rows, codes, cells), rng)
    if len(kept) < rows:
        X, codes = take_rows(X, kept), codes[kept]
        units = np.unique(units[kept], return_inverse=True)[1]
        moments = None if moments is None else moments[kept]
    values, grouped = labels[codes], None if groups is None else units

    if isinstance(cv, Integral | None):
        folds = 2 if cv is None else int(cv)
        repeats = max(1, 10 // max(folds, 1)) if moments is None or cv is None else 1
        splits = make_splits(
            values, folds=folds, repeats=repeats, groups=grouped, time=moments, random_state=rng
        )
    else:
        splits = _given_splits(cv, X, values, grouped)
    tested = np.unique(np.concatenate([test for _, test in splits]))
    tested_units = units_per_class(codes[tested], units[tested])
    if tested_units.min() < 2:
        raise ValueError(
            f"Only one {'row' if groups is None else 'group'} of class "
            f"{labels.tolist()[tested_units.argmin()]!r} can be tested, which shows nothing."
        )
    parts = np.zeros(len(codes), np.intp)
    parts[tested] = _parts(
        codes[tested],
        np.unique(units[tested], return_inverse=True)[1],
        moments[tested] if moments is not None and groups is None else None,
        rng,
    )
    kinds, cut_to = find_ids(X, codes, column_kinds).kinds, None
    if seconds is not None:
        measured = seconds[kept]
        X, seconds = equally_long(X, measured, codes, kinds, seed)
        cut_to = float(seconds.max()) if (seconds < measured).any() else None
    return Design(
        X=X,
        y=values,
        codes=codes,
        labels=labels,
        counts=counts,
        columns=columns,
        column_kinds=kinds,
        groups=grouped,
        live_time=seconds,
        cut_to=cut_to,
        in_time_order=moments is not None,
        splits=splits,
        five_by_two=moments is None and isinstance(cv, Integral | None) and cv in (None, 2),
        parts=parts,
        tested_units=tested_units,
    )


def grown_rows(codes: Codes) -> int:
    """The rows of a table's half once every class is as large as the largest: what a fit costs."""
    counts = np.bincount(codes)
    return int(len(counts) * counts.max() // 2)


def _limit(max_rows: Any, codes: Codes, cells: int) -> int:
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


def _given_splits(cv: Any, X: Any, y: NDArray[Any], groups: Indices | None) -> list[Split]:
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise TypeError(f"cv must be a number, a splitter or (train, test) pairs; got {cv!r}.")
    rows = np.arange(len(y))
    pairs = cv.split(X, y, groups) if hasattr(cv, "split") else cv
    splits = [(rows[train], rows[test]) for train, test in pairs]
    if not splits:
        raise ValueError("cv gave no splits.")
    units = rows if groups is None else groups
    for number, (train, test) in enumerate(splits):
        if np.isin(units[test], units[train]).any():
            shared = "rows" if groups is None else "groups"
            raise ValueError(f"Split {number} of cv tests on {shared} that it trains on.")
        for side, members in (("training", train), ("test", test)):
            if absent := np.setdiff1d(y, y[members]).tolist():
                raise ValueError(
                    f"Split {number} of cv has no {side} row of class {absent[0]!r}. "
                    "Use fewer folds, or leave cv out."
                )
    return splits


def _parts(
    codes: Codes, units: Indices, moments: Indices | None, rng: np.random.Generator
) -> Indices:
    """Groups stay whole, and so do stretches of time: their rows are not independent."""
    available = units_per_class(codes, units)
    if moments is not None:
        rare = np.unique(moments[codes == available.argmin()])
        if len(rare) > 1:
            stretches = np.array_split(rare, min(PARTS_IN_TIME, len(rare)))
            return np.searchsorted([stretch[0] for stretch in stretches[1:]], moments, "right")
    return deal(codes, units, min(PARTS, int(available.min())), rng)
