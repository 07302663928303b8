"""The rows to train on: of a large table, a random part of each large class and its hardest rows.

A table is read only through a `Scan`, so memory, files, Dask and Spark all draw the same rows.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from upwell.distributed.batches import Batch, Scan
from upwell.models.rare.features import BlendFeatures
from upwell.models.rare.members import balanced_weights, class_quota
from upwell.models.rare.trees import Trees, fit_forest
from upwell.models.rows import LabelledRows, checked_weights
from upwell.runtime.random import priorities as row_priorities
from upwell.runtime.random import subkey
from upwell.runtime.threads import serial_blas
from upwell.runtime.types import Floats, Indices, TableLike
from upwell.synthesis.domain import Domain
from upwell.synthesis.summary import Summary, lowest
from upwell.tables.kinds import Kinds
from upwell.tables.labels import Labels, label_array
from upwell.tables.table import Table, stack_rows, take_rows

MOST_ROWS = 30_000


@dataclass(frozen=True)
class Drawn:
    """Rows in their table's order. A sample's weights make each class as heavy as it was there."""

    X: TableLike
    y: Any
    per_row: Mapping[str, Any]
    positions: Indices | None = None
    counts: pd.Series | None = None
    """The table's rows of each class that have a weight, unless these rows are the whole table."""

    def read(self, kinds: Kinds | None, domain: Domain | None, grouped: bool) -> LabelledRows:
        """The rows that have a weight."""
        arguments = dict(self.per_row)
        groups = arguments.pop("groups", None)
        rows = LabelledRows.read(
            self.X,
            self.y,
            groups=groups if grouped else False,
            column_kinds=kinds,
            domain=domain or "auto",
            arguments=arguments,
            positions=self.positions,
        ).counted()
        if self.counts is None:
            return rows
        return replace(rows, table_counts=_by_class(self.counts, rows).to_numpy(int))


def draw(scan: Scan, kinds: Kinds | None, domain: Domain | None, seed: int) -> Drawn:
    """A small table whole, or else about `MOST_ROWS` rows. Small classes are kept whole.

    Half of a large class's quota is spread evenly, and half in proportion to the errors of a pilot
    forest: a row is drawn if its random number is under `even + hardness * slope`.
    """
    first = scan(partial(_summarise, seed=subkey(seed, 1), pilot=None))
    if (sizes := first.totals["rows"].to_numpy()).sum() <= MOST_ROWS:
        return first.take(np.arange(sizes.sum()))
    limits = np.full(len(sizes), class_quota(sizes, MOST_ROWS // 3))
    rows = first.take(lowest(first.classes, first.priorities, limits)[0])
    quota, counted = class_quota(sizes, MOST_ROWS), first.totals["counted"]
    even = (quota / 2 / counted).where(counted > quota, 1)
    with serial_blas():
        pilot = _Pilot.fit(rows.read(kinds, domain, grouped=False), even, seed)

    second = scan(partial(_summarise, seed=subkey(seed, 2), pilot=pilot))
    codes, totals = second.classes, second.totals.assign(even=even).reindex(list(second.sizes))
    # A sum's last digits depend on the order of its terms, so they are dropped.
    weight, hardness = totals[["weight", "hardness"]].to_numpy(np.float32).T.astype(float)
    slope = (quota / 2 / hardness)[codes]
    # Each class keeps its first row, so that none is lost.
    first_of_class = np.diff(codes, prepend=-1) > 0
    kept = np.flatnonzero((second.priorities < slope) | first_of_class)
    chance = np.minimum(totals["even"].to_numpy()[codes] + second.per_row["hardness"] * slope, 1)
    weights = second.per_row["sample_weight"] / chance
    weights *= (weight / np.bincount(codes[kept], weights[kept]))[codes]
    return replace(second, per_row={**second.per_row, "sample_weight": weights}).take(kept)


@dataclass(frozen=True)
class _Pilot:
    """A forest on a few rows, whose errors say which of the others are hard."""

    features: BlendFeatures
    forest: Trees
    even: pd.Series
    """By class, in the forest's order: each row's chance apart from its hardness."""

    @classmethod
    def fit(cls, rows: LabelledRows, even: pd.Series, seed: int) -> "_Pilot":
        rows, rng = rows.prepared(seed)[0], np.random.default_rng(seed)
        features = BlendFeatures.learn(replace(rows, domain=rows.domain.lenient()))
        features = replace(features, rates={})  # They would let the labels choose the levels kept.
        weights = balanced_weights(rows.codes, rows.weights, np.ones(len(rows), bool))
        matrix = features.of(rows.X, rows.domain_values)
        forest, _ = fit_forest(matrix, rows.codes, weights, len(rows.classes), rng)
        return cls(features, forest, _by_class(even, rows))

    def errors(self, batch: Batch, codes: Indices) -> Floats:
        shares = self.features.score(
            lambda matrix, _: self.forest.predict(matrix), len(self.even), batch.X, batch.per_row
        )
        return 1 - shares[np.arange(len(codes)), codes]


@dataclass(frozen=True)
class _Sample(Summary):
    """A summary whose rows keep their labels, weights and other per-row values."""

    per_row: Mapping[str, Any]
    """Also "y" and "hardness"."""
    totals: pd.DataFrame
    """By class: its "rows", those "counted" as they have a weight, its "weight" and "hardness"."""

    def merge(self, other: "_Sample") -> "_Sample":  # type: ignore[override]
        totals = self.totals.add(other.totals, fill_value=0).astype(self.totals.dtypes)
        merged = Summary.merge(replace(self, limit=_limit(totals)), other)
        order = pd.Index(np.append(self.positions, other.positions)).get_indexer(merged.positions)
        per_row = {
            name: stack_rows([own, other.per_row[name]]) for name, own in self.per_row.items()
        }
        return _Sample(**vars(merged), per_row=_taken(per_row, order), totals=totals)

    def take(self, rows: Indices) -> Drawn:
        rows = rows[self.positions[rows].argsort()]
        per_row = _taken(self.per_row, rows)
        y, _ = label_array(per_row.pop("y")), per_row.pop("hardness")
        X, counts = take_rows(self.rows, rows), self.totals["counted"]
        return Drawn(X, y, per_row, self.positions[rows], counts)


def _summarise(batch: Batch, seed: int, pilot: _Pilot | None) -> _Sample:
    """A row's priority is its random number or, with a pilot, the least slope that draws it."""
    table = Table.open(batch.X)
    table.refuse_infinities(batch.start)
    labels, rows = Labels.read(batch.y, len(table), batch.start), len(table)
    weights = checked_weights(batch.per_row.get("sample_weight", 1), rows)
    keys, hardness = list(map(_key, labels.classes)), np.ones(rows)
    priorities = row_priorities(seed, np.arange(batch.start, batch.start + rows))
    if pilot is not None:
        codes = pilot.even.index.get_indexer(keys)[labels.codes]
        hardness = weights * pilot.errors(batch, codes) ** 2 + 1e-12
        priorities = (priorities - pilot.even.to_numpy()[codes]) / hardness
    priorities[weights == 0] = np.inf
    terms = {"rows": None, "counted": weights > 0, "weight": weights, "hardness": hardness}
    totals = pd.DataFrame({n: np.bincount(labels.codes, each) for n, each in terms.items()}, keys)
    kept, sizes = lowest(labels.codes, priorities, np.full(len(keys), limit := _limit(totals)))
    counts, held = (dict(zip(keys, each, strict=True)) for each in (totals["rows"], sizes))
    per_row = {**batch.per_row, "y": batch.y, "sample_weight": weights, "hardness": hardness}
    sample = take_rows(batch.X, kept), held, batch.start + kept, priorities[kept]
    return _Sample(counts, *sample, limit, _taken(per_row, kept), totals)


def _taken(per_row: Mapping[str, Any], rows: Indices) -> dict[str, Any]:
    return {name: take_rows(values, rows) for name, values in per_row.items()}


def _limit(totals: pd.DataFrame) -> int:
    """More rows of a class than will be drawn. It only falls as parts merge, so none is missed."""
    quota = class_quota(totals["rows"].to_numpy(), MOST_ROWS)
    return int(quota + 10 * quota**0.5 + 50)


def _key(label: Hashable) -> Hashable:
    """Labels that differ in spaces around them are one class, whichever parts they are in."""
    return label.strip() if isinstance(label, str) else label


def _by_class(values: pd.Series, rows: LabelledRows) -> pd.Series:
    return values.reindex(list(map(_key, rows.classes.tolist())))
