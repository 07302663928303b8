"""Training rows, checked once, with their ids, groups and the arguments that go with them."""

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from upwell.domains.registry import domain_named, find_domain, per_row_names, stacked
from upwell.runtime.types import Floats, Indices
from upwell.scoring.metrics import Codes
from upwell.scoring.splits import ranks
from upwell.synthesis.domain import Domain, PerRow
from upwell.tables.groups import Subjects, nests
from upwell.tables.ids import find_ids
from upwell.tables.kinds import ID, Kinds
from upwell.tables.labels import Labels, check_classes, label_array
from upwell.tables.matching import TrainingColumns, as_rows
from upwell.tables.names import listed
from upwell.tables.table import Table, labels_of, take_rows

Groups = ArrayLike | Literal[False] | None
"""A label per row. None takes them from an id that repeats, and False keeps rows independent."""

# The arguments that hold validation rows, such as eval_set and X_val. No new rows join them.
_VALIDATION = re.compile(r"eval|_val$")
_OVERLAP_NOTE = "Some windows overlap, so no model is trained on one that overlaps a tested one."


@dataclass(frozen=True)
class LabelledRows:
    """Rows and labels, and all that was decided about the whole table before any split."""

    X: Any
    y: NDArray[Any]
    classes: NDArray[Any]
    codes: Codes
    table_counts: Indices
    """The rows of each class in the whole table, of which these may be a part."""
    positions: Indices
    """Where the rows are in that table."""
    kinds: Kinds
    """The user's column kinds, and the ids and free text."""
    domain: Domain
    per_row: Mapping[str, Any]
    """The arguments of `fit` that have a value for each row, groups and weights among them."""
    arguments: Mapping[str, Any]
    """The other arguments of `fit`."""
    dates: Sequence[Hashable]
    """The columns that may hold dates. After `by_period`, none that came as an id."""
    labels: Sequence[str]
    """Those of the `Table` that X came as."""
    times: Sequence[Hashable] = ()
    """Those that `by_period` found to say when a row was recorded, and made ids."""
    group_column: Hashable = None
    """The id or the time that set the groups, if the user gave none."""
    subjects: Subjects = field(default_factory=dict)
    """The ids that would leak. A result names those whose rows the groups do not keep together."""
    ungrouped_class: Hashable = None
    """A class with too few groups, whose rows are split one by one."""
    has_copies: bool = False
    """The groups are rows that repeat one another."""
    stated_domain: str | Domain = "auto"
    """The user's `domain` argument, or a layout that a part of the rows might not show."""
    timeline: Indices | None = None
    """Each row's start and end in its recording, where rows overlap."""

    @classmethod
    def read(
        cls,
        X: Any,
        y: ArrayLike,
        *,
        groups: Groups = None,
        column_kinds: Kinds | None = None,
        domain: str | Domain = "auto",
        arguments: Mapping[str, Any] | None = None,
        positions: Indices | None = None,
    ) -> Self:
        """Check the input. `arguments` are those of `fit`, of which the per-row ones are found.

        Rows that are a sample have `positions` in their table.
        """
        column_labels = labels_of(X)
        X, asked, _ = stacked(as_rows(X), domain_named(domain))
        table = Table.open(X, column_kinds)
        table.refuse_infinities()
        y = label_array(y)
        labels = Labels.read(y, len(table))
        check_classes(labels.counts)
        # Labels that came as objects get their own type, which scikit-learn's classifiers need.
        classes = np.array(labels.classes) if y.dtype == object else np.unique(y)

        others = {name: value for name, value in (arguments or {}).items() if value is not None}
        of_domain = {name: others.pop(name) for name in per_row_names() if name in others}
        found = find_domain(table, asked, of_domain, column_kinds)
        per_row: dict[str, Any] = dict(found.check_per_row(of_domain, len(y), table))
        if "sample_weight" in others:
            per_row["sample_weight"] = checked_weights(others.pop("sample_weight"), len(y))
            if not per_row["sample_weight"].any():
                raise ValueError("Every sample weight is zero.")
        for name in list(others):
            if _length(others[name]) == len(y) and not _VALIDATION.search(name):
                per_row[name] = others.pop(name)

        validity = found.validity if found.derives_features else found.feature_validity
        ids = find_ids(X, y, column_kinds, validity, positions)
        if groups is None and ids.groups is not None:
            per_row["groups"] = ids.groups
        elif groups is not None and groups is not False:
            ranks(groups, len(y), "groups", positions)
            per_row["groups"] = groups
        return cls(
            X=X,
            y=classes[labels.codes],
            classes=classes,
            codes=labels.codes,
            table_counts=np.bincount(labels.codes),
            positions=np.arange(len(y)) if positions is None else positions,
            kinds=ids.kinds,
            domain=found,
            per_row=per_row,
            arguments=others,
            dates=ids.dates,
            labels=column_labels,
            group_column=ids.group_column if groups is None else None,
            subjects=ids.subjects if groups is None else {},
            stated_domain=found if found.derives_features else domain,
            timeline=None if groups is False else found.timeline(X),
        )

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def columns(self) -> TrainingColumns:
        return TrainingColumns.of(self.X, self.labels)

    @property
    def counts(self) -> Indices:
        return np.bincount(self.codes, minlength=len(self.classes))

    def by_class(self, values: NDArray[Any]) -> dict[Hashable, Any]:
        """A value for each class, as a dict."""
        return dict(zip(self.classes.tolist(), values.tolist(), strict=True))

    @property
    def weights(self) -> Floats:
        return self.per_row.get("sample_weight", np.ones(len(self)))

    @property
    def shares(self) -> Floats:
        """Each class's share of the rows, by weight."""
        return np.bincount(self.codes, self.weights) / self.weights.sum()

    @property
    def groups(self) -> Indices | None:
        """Each row's group, numbered from 0."""
        given = self.per_row.get("groups")
        return None if given is None else ranks(given, len(self), "groups")

    @property
    def units(self) -> Indices:
        """Each row's group, or else its stretch of a recording, or else its own number."""
        if (groups := self.groups) is None and self.timeline is not None:
            return stretches(self.timeline, self.codes)
        return np.arange(len(self)) if groups is None else groups

    def apart(self, train: Indices, test: Indices) -> Indices:
        """The `train` rows that overlap no `test` row."""
        if self.timeline is None:
            return train
        (starts, ends), tested = self.timeline[train].T, np.sort(self.timeline[test], axis=0)
        begun, over = tested[:, 0].searchsorted(ends), tested[:, 1].searchsorted(starts, "right")
        return train[begun == over]

    @property
    def group_note(self) -> str:
        """What a result should say about groups that the user did not give."""
        name, said = self.columns.called(self.group_column), (self.group_column, *self._loose_ids())
        others = [self.columns.called(each) for each in self.subjects if each not in said]
        if self.has_copies:
            note = "Some rows are copies of others, so a row and its copies count as one group."
        elif name is None or self.ungrouped_class is not None:
            note = _OVERLAP_NOTE * (self.timeline is not None)
        elif self.group_column in self.times:
            note = f"Rows that are near in {name!r} are alike, so whole periods were held out."
        else:
            note = f"The id {name!r} repeats, so its rows stay together in every split."
        if others:
            note += f" No value of {listed(others)} is on both sides of a split."
        return f"{note} {self.group_caveat}".strip()

    @property
    def group_caveat(self) -> str:
        """Which ids have rows on both sides of a split, although that may leak."""
        sentences = []
        for key in self._loose_ids():
            name = repr(self.columns.called(key))
            cause = f"The splits ignore {name}, as grouping by it leaves too little to train on."
            if key == self.group_column:
                label = self.ungrouped_class
                cause = f"Class {label!r} has too few values of {name} to keep its rows together."
            sentences.append(f"{cause} Scores may be too good for a new {name}.")
        return " ".join(sentences)

    def _loose_ids(self) -> list[Hashable]:
        return [name for name, each in self.subjects.items() if not nests(each, self.units)]

    @property
    def ids(self) -> list[Hashable]:
        return [name for name, kind in self.kinds.items() if kind == ID]

    @property
    def domain_values(self) -> PerRow:
        return {name: self.per_row[name] for name in self.domain.per_row if name in self.per_row}

    def grouped(self, groups: Indices | None, **changes: Any) -> Self:
        """The same rows in other groups, or in none."""
        per_row = {name: values for name, values in self.per_row.items() if name != "groups"}
        per_row |= {} if groups is None else {"groups": groups}
        return replace(self, per_row=per_row, **changes)

    def loosened(self, groups: Indices | None, **changes: Any) -> Self:
        """The same rows in smaller groups or in none, with a caveat on the id that set them."""
        subjects = {self.group_column: self.units, **self.subjects}
        name = None if groups is None else self.group_column
        return self.grouped(groups, subjects=subjects, group_column=name, **changes)

    def take(self, rows: Indices) -> Self:
        """Some of the rows, with their per-row values."""
        return replace(
            self,
            X=take_rows(self.X, rows),
            y=self.y[rows],
            codes=self.codes[rows],
            positions=self.positions[rows],
            timeline=None if self.timeline is None else self.timeline[rows],
            per_row={name: take_rows(values, rows) for name, values in self.per_row.items()},
            subjects={name: each[rows] for name, each in self.subjects.items()},
            arguments={
                name: self._cut(value, rows) if _VALIDATION.search(name) else value
                for name, value in self.arguments.items()
            },
        )

    def _cut(self, value: Any, rows: Indices) -> Any:
        """A validation set as long as the training set may be that set, and is cut with it.

        Early stopping would otherwise watch the rows that a fold holds out.
        """
        if _length(value) == len(self):
            is_pool = hasattr(value, "num_row")  # CatBoost's own container
            return value.slice(rows) if is_pool else take_rows(value, rows)
        if isinstance(value, list | tuple):
            return type(value)(self._cut(each, rows) for each in value)
        return value

    def prepared(self, seed: int) -> tuple[Self, str]:
        """The rows after `Domain.prepare`, which removes leaks, and a sentence on what it did."""
        X, values, note = self.domain.prepare(self.X, self.y, self.domain_values, self.kinds, seed)
        return replace(self, X=X, per_row={**self.per_row, **values}), note

    def counted(self) -> Self:
        """Without the rows of weight 0, which must not become parents."""
        if self.weights.all():
            return self
        rows = self.take(np.flatnonzero(self.weights))
        if not rows.counts.all():
            label = self.classes[rows.counts == 0].tolist()[0]
            raise ValueError(f"Every row of class {label!r} has the weight 0. Drop that class.")
        return replace(rows, table_counts=rows.counts)


def stretches(timeline: Indices, codes: Codes) -> Indices:
    """Number each class's runs of overlapping rows. One with much of its class is cut in pieces."""
    order = np.lexsort((timeline[:, 0], codes))
    (starts, ends), codes = timeline[order].T, codes[order]
    breaks = np.flatnonzero((starts[1:] >= ends[:-1]) | (np.diff(codes) > 0)) + 1
    units, sizes = np.empty(len(codes), np.intp), np.bincount(codes)
    for run in np.split(np.arange(len(codes)), breaks):
        windows = (ends[run[-1]] - starts[run[0]]) // (ends[run[0]] - starts[run[0]])
        pieces = max(min(5 * len(run) // sizes[codes[run[0]]], windows // 3), 1)
        units[order[run]] = run[0] + np.arange(len(run)) * pieces // len(run)
    return np.unique(units, return_inverse=True)[1]


def _length(value: object) -> int | None:
    shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
    return shape[0] if shape else None


def one_per_row(given: Mapping[str, Any], rows: int) -> dict[str, Any]:
    """Each of the `given` arguments with a value for every row. A single number is repeated."""
    for name, values in given.items():
        if (length := _length(values)) not in (None, rows):
            raise ValueError(f"{name} needs one value for each of {rows} rows; got {length}.")
    return {n: np.full(rows, each) if np.isscalar(each) else each for n, each in given.items()}


def checked_weights(sample_weight: ArrayLike, rows: int) -> Floats:
    weights = np.asarray(sample_weight, float)
    weights = np.full(rows, weights) if weights.ndim == 0 else weights
    if weights.shape != (rows,) or not np.all(np.isfinite(weights) & (weights >= 0)):
        raise ValueError(
            f"sample_weight must hold a finite number from 0 up for each of {rows} rows."
        )
    return weights
