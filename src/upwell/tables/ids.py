"""Find the columns that name a row or its subject instead of measuring it."""

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from upwell.runtime.types import Indices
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
    named_like_category,
    named_like_code,
    named_like_id,
    named_like_subject,
    named_like_time,
    named_like_year,
    surely_an_id,
)
from upwell.tables.order import RowOrder
from upwell.tables.ranks import column_of, rank_scores
from upwell.tables.subjects import (
    FALSE_ALARMS,
    JUDGED_ROWS,
    has_fingerprints,
    is_measured,
    is_pure,
    looks_like_subjects,
    names_subjects,
)
from upwell.tables.table import Table, take_rows

_SUSPECT = (CATEGORY, TEXT, INTEGER, FEW_VALUED)
_MOST_SUSPECTS = 500
"""A table with more columns of whole numbers holds counts or pixels."""
_LAST_PART = r"[-_./\\#:][^-_./\\#:]*(\.[A-Za-z]\w*)?$"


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
    search = _Search.of(X, y, column_kinds, validity or Validity(), positions)
    search.add_named(_id_levels(X))
    suspects = search.suspects()
    pure = search.add_pure(suspects)
    search.add_mixed([j for j in suspects if j not in pure])
    kinds, groups, codes = search.kinds, search.groups, search.codes
    dates = [
        name
        for name, read_as in zip(search.table.names, search.read_as, strict=True)
        if read_as == DATETIME or named_like_time(name) or named_like_year(name)
        if search.given.get(name, ID) == ID
    ]
    if not groups:
        return Ids(kinds, dates)
    name, subjects = choose_subjects(groups, codes != np.bincount(codes).argmax())
    return Ids(kinds, dates, name, joined(groups[name], subjects, codes), subjects)


@dataclass
class _Search:
    """A table, how a sample of it reads, and the `kinds` and `groups` that are found so far."""

    table: Table
    codes: Indices
    share: float
    """The share of the whole table's rows that `table` has."""
    sample: Table
    sample_codes: Indices
    read_as: list[str]
    given: Kinds
    kinds: dict[Hashable, str]
    groups: dict[Hashable, Indices] = field(default_factory=dict)

    @classmethod
    def of(
        cls, X: Any, y: Any, given: Kinds | None, validity: Validity, positions: Indices | None
    ) -> "_Search":
        table, codes = Table.open(X, given), Labels.read(y).codes
        positions = np.arange(len(table)) if positions is None else positions
        share = len(table) / (table_rows := int(positions[-1]) + 1)
        # A stride would meet each subject of a sorted table once, and make any column look unique.
        odds = np.minimum(1, JUDGED_ROWS / 2 / np.bincount(codes))[codes]
        rows = np.flatnonzero(np.random.default_rng(0).random(len(table)) < odds)
        wishes, sample = Wishes.resolve(table.names, given, None), take_rows(table, rows)
        setting = Setting(
            table_rows, wishes, validity, order=RowOrder(positions[rows], codes[rows])
        )
        read_as = sample.learn(setting, np.ones(len(rows)))[0].kinds
        kinds = {name: k for name, k in zip(table.names, read_as, strict=True) if k in CARRIED}
        given = given or {}
        return cls(table, codes, share, sample, codes[rows], read_as, given, {**kinds, **given})

    def cells(self, part: Table, j: int) -> pd.Series:
        values = column_of(part, j)
        is_text = self.read_as[j] in (CATEGORY, TEXT)
        return values if is_text else pd.to_numeric(values, errors="coerce")

    def suspects(self) -> list[int]:
        """The columns that could name subjects, though neither their name nor the user says so."""
        found = [
            j
            for j, name in enumerate(self.table.names)
            if self.read_as[j] in _SUSPECT and name not in self.given
            if not (named_like_code(name) or named_like_category(name)) or may_name_subjects(name)
        ]
        tabular = not (sp.issparse(self.table.core) or self.table.shape)
        return found if tabular and len(found) <= _MOST_SUSPECTS else []

    def add_named(self, in_index: dict[Hashable, pd.Series]) -> None:
        """The groups of the known ids."""
        names = enumerate(self.table.names)
        in_columns = {
            name: column_of(self.table, j) for j, name in names if self.kinds.get(name) == ID
        }
        for name, values in (in_index | in_columns).items():
            tidy = filled_down(_tidied(values), self.codes)
            if _has_decimals(tidy) and not surely_an_id(name):
                continue
            each = _numbered(tidy)
            # Calling a weight an id makes it follow its row. Its few values are no groups.
            enough = named_like_id(name) or each.max() >= min(20, len(each) // 10)
            if enough and 1 < each.max() < len(each) - 1:
                self.groups[name] = each

    def add_pure(self, suspects: list[int]) -> Collection[int]:
        """Subjects that have one class each. Returns all the columns whose values do."""
        table = self.table
        pure = {
            j: _groups(self.cells(table, j))
            for j in suspects
            if is_pure(_groups(self.cells(self.sample, j)), self.sample_codes)
        }
        for j in sorted(pure, key=lambda j: -pure[j].max()):
            values, name = self.cells(table, j), table.names[j]
            # A patient's town has one class too, so each known subject counts once.
            known = min(self.groups.values(), key=np.max, default=np.arange(len(table)))
            others = partial(rank_scores, table, but=[j])
            if pure[j].max() == len(table) - 1:
                # A small table has too few levels to show that they never repeat, but for digits.
                if self.read_as[j] == CATEGORY and are_numbered(values):
                    self.kinds[name] = ID
            elif names_subjects(values, pure[j], self.codes, known, others, self.share):
                self.groups[name] = pure[j]
                self.kinds |= {} if is_measured(values, self.share) else {name: ID}
        return pure

    def add_mixed(self, suspects: list[int]) -> None:
        """A subject whose class varies may show in other columns. So may the P17 of P17_2.wav."""
        table = self.table
        readers: list[tuple[int, Callable[[Table, int], pd.Series]]]
        readers = [(j, self.cells) for j in suspects] + [(j, _starts) for j in self._long_names()]
        if not readers:
            return
        rows = np.random.default_rng(0).permutation(len(table))[: 4 * JUDGED_ROWS]
        sample, scores = take_rows(table, rows), cache(partial(rank_scores, table, rows))
        alarms, known = FALSE_ALARMS / len(readers), [each[rows] for each in self.groups.values()]
        for j, read in readers:
            if not has_fingerprints(read(sample, j), known, scores, alarms):
                continue
            name, each = table.names[j], _groups(values := read(table, j))
            if looks_like_subjects(values, each, self.share):
                # What holds whole known subjects could be their town, so it stays a feature.
                finer = (inner for inner in self.groups.values() if inner.max() > each.max())
                if not any(nests(inner, each) for inner in finer):
                    self.kinds |= {} if is_measured(values, self.share) else {name: ID}
                self.groups[f"start of {name}" if read is _starts else name] = each

    def _long_names(self) -> list[int]:
        """The ids and texts that give no groups, though their first parts might."""
        return [
            j
            for j, name in enumerate(self.table.names)
            if self.kinds.get(name) in (ID, TEXT) and name not in self.groups
            if (texts := column_of(self.sample, j).dropna()).dtype.kind == "O" or surely_an_id(name)
            if texts.dtype.kind in "Of" and are_numbered(texts)
        ]


def _id_levels(X: Any) -> dict[Hashable, pd.Series]:
    """The ids in a frame's index. As in a column, three values of site_id are a category."""
    return {
        name: values
        for name in filter(named_like_id, X.index.names if isinstance(X, pd.DataFrame) else ())
        if (values := pd.Series(X.index.get_level_values(name))).nunique() > MOST_LEVELS
        or named_like_subject(name)
    }


def _starts(part: Table, j: int) -> pd.Series:
    """Each name in a column, without its last part and any file suffix."""
    names = column_of(part, j).map(str, "ignore").astype("string")
    return names.str.replace(_LAST_PART, "", regex=True)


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
