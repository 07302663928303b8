"""Find the columns that name a row or its subject instead of measuring it."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import bdtrc, gammaln

from upwell.runtime.types import Floats, Indices
from upwell.tables.groups import Subjects, choose_subjects, filled_down, joined, nests
from upwell.tables.inference import Setting, Validity
from upwell.tables.kinds import (
    CARRIED,
    CATEGORY,
    DATETIME,
    FEW_VALUED,
    ID,
    INTEGER,
    MOST_LEVELS,
    TEXT,
    Kinds,
    Wishes,
)
from upwell.tables.labels import Labels
from upwell.tables.names import (
    are_numbered,
    may_name_subjects,
    named_like_code,
    named_like_id,
    named_like_subject,
    named_like_time,
    named_like_year,
    surely_an_id,
)
from upwell.tables.order import RowOrder
from upwell.tables.ranks import column_of, rank_scores
from upwell.tables.table import Table, take_rows

_JUDGED_ROWS = 4096
_FEWEST_SUBJECTS, _MOST_MIXED, _FALSE_ALARMS = 6, 0.1, 1e-3
_MOST_JUDGED_LEVELS, _PAIRS, _WIDEST_GAP = 200, 8, 10
_SUSPECT = (CATEGORY, TEXT, INTEGER, FEW_VALUED)
_MOST_SUSPECTS = 500
"""A table with more columns of whole numbers holds counts or pixels."""
_LAST_PART = r"[-_./\\#:][^-_./\\#:]*(\.[A-Za-z]\w*)?$"
Scores = Callable[[Indices], Floats]


@dataclass(frozen=True)
class Ids:
    """A table's ids and free text, and the groups that ids give if they repeat."""

    kinds: dict[Hashable, str]
    """With the kinds that the user gave."""
    dates: list[Hashable]
    """The columns that hold dates or are named so, unless the user made them features."""
    group_column: Hashable | None = None
    groups: Indices | None = None
    subjects: Subjects = field(default_factory=dict)


def find_ids(
    X: Any,
    y: Any,
    column_kinds: Kinds | None,
    validity: Validity | None = None,
    positions: Indices | None = None,
) -> Ids:
    """Judge a whole table, before it is split: part of a row number no longer looks like one.

    A random sample will do, with its rising `positions` in the table.
    """
    table, codes = Table.open(X, column_kinds), Labels.read(y).codes
    positions = np.arange(len(table)) if positions is None else positions
    share = len(table) / (table_rows := int(positions[-1]) + 1)
    # A stride would meet each subject of a sorted table once, and make any column look unique.
    odds = np.minimum(1, _JUDGED_ROWS / 2 / np.bincount(codes))[codes]
    rows = np.flatnonzero(np.random.default_rng(0).random(len(table)) < odds)
    wishes, sample = Wishes.resolve(table.names, column_kinds, None), take_rows(table, rows)
    order = RowOrder(positions[rows], codes[rows])
    setting = Setting(table_rows, wishes, validity or Validity(), order=order)
    read_as = sample.learn(setting, np.ones(len(rows)))[0].kinds
    kinds = {name: kind for name, kind in zip(table.names, read_as, strict=True) if kind in CARRIED}
    kinds |= column_kinds or {}

    indexed = X.index.names if isinstance(X, pd.DataFrame) else ()
    named = {
        name: values
        for name in filter(named_like_id, indexed)
        # As in a column, three values of site_id are a category.
        if (values := pd.Series(X.index.get_level_values(name))).nunique() > MOST_LEVELS
        or named_like_subject(name)
    }
    groups, suspects = {}, []
    for j, name in enumerate(table.names):
        if kinds.get(name) == ID:
            named[name] = column_of(table, j)
        elif read_as[j] in _SUSPECT and j not in wishes.kinds:
            suspects += [j] * (not named_like_code(name) or may_name_subjects(name))
    for name, values in named.items():
        tidy = filled_down(_tidied(values), codes)
        if _has_decimals(tidy) and not surely_an_id(name):
            continue
        each = _numbered(tidy)
        # Calling a weight an id makes it follow its row. Its few values are no groups.
        enough = named_like_id(name) or each.max() >= min(20, len(each) // 10)
        if enough and 1 < each.max() < len(each) - 1:
            groups[name] = each
    if len(suspects) > _MOST_SUSPECTS or sp.issparse(table.core) or table.shape:
        suspects = []

    def cells(part: Table, j: int) -> pd.Series:
        values = column_of(part, j)
        return values if read_as[j] in (CATEGORY, TEXT) else pd.to_numeric(values, errors="coerce")

    pure = {
        j: _groups(cells(table, j))
        for j in suspects
        if _is_pure(_groups(cells(sample, j)), codes[rows])
    }
    for j in sorted(pure, key=lambda j: -pure[j].max()):
        values, name = cells(table, j), table.names[j]
        # A patient's town has one class too, so each known subject counts once.
        known = min(groups.values(), key=np.max, default=np.arange(len(table)))
        others = partial(rank_scores, table, but=[j])
        if pure[j].max() == len(table) - 1:
            # A small table has too few levels to show that they never repeat, but for their digits.
            kinds |= {name: ID} if read_as[j] == CATEGORY and are_numbered(values) else {}
        elif _names_subjects(values, pure[j], codes, known, others, share):
            groups[name] = pure[j]
            kinds |= _id_unless_measured(name, values, share)
    # A subject whose class varies may show in the other columns. So may the P17 of P17_2.wav.
    mixed = [(j, cells) for j in suspects if j not in pure] + [
        (j, _starts)
        for j, name in enumerate(table.names)
        if kinds.get(name) in (ID, TEXT) and name not in groups
        if (texts := column_of(sample, j).dropna()).dtype.kind == "O" or surely_an_id(name)
        if texts.dtype.kind in "Of" and are_numbered(texts)
    ]
    if mixed:
        rows = np.random.default_rng(0).permutation(len(table))[: 4 * _JUDGED_ROWS]
        sample, scores = take_rows(table, rows), cache(partial(rank_scores, table, rows))
        alarms, found = _FALSE_ALARMS / len(mixed), [each[rows] for each in groups.values()]
        for j, read in mixed:
            if _has_fingerprints(read(sample, j), found, scores, alarms):
                name, each = table.names[j], _groups(values := read(table, j))
                if _looks_like_subjects(values, each, share):
                    # What holds whole known subjects could be their town, so it stays a feature.
                    if not any(
                        nests(inner, each) and inner.max() > each.max() for inner in groups.values()
                    ):
                        kinds |= _id_unless_measured(name, values, share)
                    groups[name if read is cells else f"start of {name}"] = each
    dates = [
        name
        for j, name in enumerate(table.names)
        if read_as[j] == DATETIME or named_like_time(name) or named_like_year(name)
        if wishes.kinds.get(j, ID) == ID
    ]
    if not groups:
        return Ids(kinds, dates)
    name, subjects = choose_subjects(groups, codes != np.bincount(codes).argmax())
    return Ids(kinds, dates, name, joined(groups[name], subjects, codes), subjects)


def _starts(part: Table, j: int) -> pd.Series:
    """Each name in a column, without its last part and any file suffix."""
    names = column_of(part, j).map(str, "ignore").astype("string")
    return names.str.replace(_LAST_PART, "", regex=True)


def _id_unless_measured(name: Hashable, values: pd.Series, share: float) -> dict[Hashable, str]:
    """Numbers with gaps that tell subjects apart could be their weights, so they stay a feature."""
    is_number, count = values.dtype.kind in "iuf", _level_count(values, share)
    return {} if is_number and not _is_counted(values.min(), values.max(), count) else {name: ID}


def _tidied(values: pd.Series) -> pd.Series:
    """So that "p7 " is the subject "P7", and "" is none."""
    if values.dtype.kind != "O":
        return values
    return values.map(str, "ignore").astype("string").str.strip().str.lower().replace("", None)


def _has_decimals(values: pd.Series) -> bool:
    return values.dtype.kind == "f" and bool((values % 1).any())


def _groups(values: pd.Series) -> Indices:
    """The groups of a column that has no id's name. Measurements form none."""
    return np.arange(len(values)) if _has_decimals(values) else _numbered(_tidied(values))


def _numbered(values: pd.Series) -> Indices:
    """A number for each value. A row without one is a group of its own."""
    codes, distinct = pd.factorize(values)
    codes[codes < 0] = len(distinct) + np.arange(np.sum(codes < 0))
    return codes


def _is_pure(groups: Indices, classes: Indices) -> bool:
    """Whether hardly a group that has a minority row has a row of another class."""
    mixed = np.unique(groups[classes != classes[np.unique(groups, return_index=True)[1]][groups]])
    minority = np.unique(groups[classes != np.bincount(classes).argmax()])
    return len(mixed) <= _MOST_MIXED * len(minority)


def _names_subjects(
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
    if len(levels) < _FEWEST_SUBJECTS or repeats < 1.5 or not _is_pure(groups, classes):
        return False
    if len(units) == len(first) and (known == known[first][groups]).all():
        return not is_number  # It is another name for the same subjects.
    # The share of all ways to label the rows that give each value one class.
    log_chance = _log_orders(classes[first]) - _log_orders(classes[units])
    count = _level_count(values, share)
    rows_each = values.count() / share / count
    measured = is_number and not _is_numbering(values, classes, count)
    if measured or log_chance > np.log(_FALSE_ALARMS):
        return False
    # A category may decide the class too, so two more signs are needed.
    signs = sum([are_numbered(levels), count >= rows_each, count >= 10 * rows_each])
    if signs == 1:  # The last sign: other columns vary less within a group than within a class.
        rows = np.sort(np.argsort(groups, kind="stable")[: 8 * _JUDGED_ROWS])
        scores = pd.DataFrame(others(rows))
        within = [scores.groupby(by[rows]).var().mean().sum() for by in (groups, classes)]
        signs += within[0] < 0.7 * within[1]
    return bool(signs >= 2)


def _level_count(values: pd.Series, share: float) -> float:
    """The distinct values of a column that this is a `share` of, by Chao and Lin's estimate."""
    sizes = values.value_counts()
    once, twice = np.bincount(sizes, minlength=3)[1:3]
    return len(sizes) + once**2 * (1 - share) / (2 * twice * (1 - share) + max(once, 1) * share)


def _has_fingerprints(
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


def _looks_like_subjects(values: pd.Series, groups: Indices, share: float) -> bool:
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
