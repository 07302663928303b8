"""The evidence that a column of any name says who was measured."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import bdtrc, gammaln

from upwell.runtime.types import Floats, Indices
from upwell.tables.names import are_numbered

JUDGED_ROWS, FALSE_ALARMS = 4096, 1e-3
_FEWEST_SUBJECTS, _MOST_MIXED = 6, 0.1
_MOST_JUDGED_LEVELS, _PAIRS, _WIDEST_GAP = 200, 8, 10
Scores = Callable[[Indices], Floats]


def is_pure(groups: Indices, classes: Indices) -> bool:
    """Whether hardly a group that has a minority row has a row of another class."""
    mixed = np.unique(groups[classes != classes[np.unique(groups, return_index=True)[1]][groups]])
    minority = np.unique(groups[classes != np.bincount(classes).argmax()])
    return len(mixed) <= _MOST_MIXED * len(minority)


def names_subjects(
    values: pd.Series,
    groups: Indices,
    classes: Indices,
    known: Indices,
    others: Scores,
    share: float,
) -> bool:
    """Whether a column of any name says who was measured. `known` are the groups found so far.

    The rows are a `share` of their table.
    """
    first, units = (np.unique(each, return_index=True)[1] for each in (groups, known))
    levels, is_number = values.iloc[first].dropna(), values.dtype.kind in "iuf"
    # A sample thins the largest class's subjects, so repeats may show only in the others.
    rare = values[classes != np.bincount(classes).argmax()] if share < 1 else values
    repeats = max(each.count() / max(each.nunique(), 1) for each in (values, rare))
    if len(levels) < _FEWEST_SUBJECTS or repeats < 1.5 or not is_pure(groups, classes):
        return False
    if len(units) == len(first) and (known == known[first][groups]).all():
        return not is_number  # It is another name for the same subjects.
    # The share of all ways to label the rows that give each value one class.
    log_chance = _log_orders(classes[first]) - _log_orders(classes[units])
    count = _level_count(values, share)
    rows_each = values.count() / share / count
    measured = is_number and not _is_numbering(values, classes, count)
    if measured or log_chance > np.log(FALSE_ALARMS):
        return False
    # A category may decide the class too, so two more signs are needed.
    signs = sum([are_numbered(levels), count >= rows_each, count >= 10 * rows_each])
    if signs == 1:  # The last sign: other columns vary less within a group than within a class.
        rows = np.sort(np.argsort(groups, kind="stable")[: 8 * JUDGED_ROWS])
        scores = pd.DataFrame(others(rows))
        within = [scores.groupby(by[rows]).var().mean().sum() for by in (groups, classes)]
        signs += within[0] < 0.7 * within[1]
    return bool(signs >= 2)


def _level_count(values: pd.Series, share: float) -> float:
    """The distinct values of a column that this is a `share` of, by Chao and Lin's estimate."""
    sizes = values.value_counts()
    once, twice = np.bincount(sizes, minlength=3)[1:3]
    return len(sizes) + once**2 * (1 - share) / (2 * twice * (1 - share) + max(once, 1) * share)


def has_fingerprints(
    values: pd.Series, known: list[Indices], scores: Callable[[], Floats], alarms: float
) -> bool:
    """Whether the rows of a value, in random order, are more alike than those of the next value.

    Rows of one age are alike too, but hardly more so than rows a year apart.
    """
    levels = pd.factorize(values.map(str, "ignore") if values.dtype == object else values, True)[0]
    for each in known:  # A patient's rows would make her town's alike, so she counts once.
        levels[pd.Index(levels * (each.max() + 1) + each).duplicated()] = -1
    sizes, order = np.bincount(levels + 1), np.argsort(levels, kind="stable")
    starts = np.cumsum(sizes)  # Of each level in `order`, after the missing cells.
    judged = np.flatnonzero(sizes[1:-1] > 1)[:_MOST_JUDGED_LEVELS, None]
    if 0.5 ** len(judged) > alarms:
        return False
    own, mate, stranger = (
        scores()[order[starts[level] + (np.arange(_PAIRS) + turn) % sizes[level + 1]]]
        for level, turn in ((judged, 0), (judged, 1), (judged + 1, 0))
    )
    near, far = (np.abs(own - other).sum(axis=1) for other in (mate, stranger))
    # Columns that the value settles, as a product does its price, would say so of any category.
    varying = near.any(axis=0)
    near, far = (each[:, varying].sum(axis=1) for each in (near, far))
    wins = np.sum((near > 0) & (near < far))  # Copies of a row share any of its values.
    return bool(wins >= 0.75 * len(judged) and bdtrc(wins - 1, len(judged), 0.5) < alarms)


def looks_like_subjects(values: pd.Series, groups: Indices, share: float) -> bool:
    """Whether a column has labels like P17 or 17 that are many or come in runs, or many names."""
    count, levels = _level_count(values, share), values.dropna().unique()
    rows_each, sizes = values.count() / share / count, np.bincount(groups)[: len(levels)]
    in_runs = np.count_nonzero(np.diff(groups)) < 2 * len(levels)
    is_number = values.dtype.kind in "iuf"
    counted = is_number and _is_counted(levels.min(), levels.max(), _WIDEST_GAP * count)
    labelled = counted if is_number else are_numbered(levels)
    # Subjects have similar numbers of rows, while a few towns or brands have most.
    named = not is_number and count >= rows_each and np.std(sizes) < 0.7 * np.mean(sizes)
    return bool(rows_each >= 1.5 and (named or (labelled and (count >= rows_each or in_runs))))


def _is_counted(low: float, high: float, count: float) -> bool:
    """Whether `count` whole numbers fill their range, or are long and of one length."""
    return high - low < 2 * count or (low >= 10**5 and high / 10 < low)


def _log_orders(classes: Indices) -> float:
    return float(gammaln(len(classes) + 1) - gammaln(np.bincount(classes) + 1).sum())


def _is_numbering(numbers: pd.Series, classes: Indices, count: float) -> bool:
    """Whether `count` whole numbers are labels, unlike an age above which every row is ill."""
    by_number = pd.Series(classes).groupby(numbers)
    sizes, labels = by_number.size(), by_number.first().to_numpy()
    shares = np.bincount(labels) / len(labels)
    low, high = sizes.index[[0, -1]]
    changes = np.count_nonzero(np.diff(labels))
    scattered = changes > 2 and 2 * changes > len(labels) * (1 - shares @ shares)
    even = sizes.var() < sizes.mean() / 3 and _is_counted(low, high, count)
    return bool(even or (scattered and _is_counted(low, high, _WIDEST_GAP * count)))


def is_measured(values: pd.Series, share: float) -> bool:
    """Numbers with gaps that tell subjects apart could be their weights, so they stay a feature."""
    is_number = values.dtype.kind in "iuf"
    return is_number and not _is_counted(values.min(), values.max(), _level_count(values, share))
