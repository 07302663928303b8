"""Target encoding, for categories with too many levels for a column each, and for signatures."""

import hashlib
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from upwell.models.rare.arrays import Rows, side_by_side
from upwell.models.rows import LabelledRows
from upwell.runtime.types import Floats, Indices, Mask, Matrix, Vector
from upwell.tables.columns import CategoryColumn
from upwell.tables.encoding import Encoder
from upwell.tables.forms import to_core
from upwell.tables.names import meaning, named_like_category, named_like_code
from upwell.tables.series import column_at
from upwell.tables.signatures import find_signatures

Keys = NDArray[np.int64]
_MOST_CLASSES, _MOST_SIGNATURE_COLUMNS = 16, 16
_FEWEST_ROWS, _LEAST_RATIO, _LEAST_SIDE = 5, 50, 0.02
_LEVELS_PER_ROW = 10
"""The most levels that a category of any name may have, for each row that a level has."""


class LevelRates(NamedTuple):
    """For each level and minority class, log((its rows + 1) / (those expected by chance + 1))."""

    keys: Keys
    """The levels that repeat, in order. Any other has the rate 0."""
    rates: Matrix

    @classmethod
    def learn(cls, keys: Keys, targets: Floats, weights: Floats) -> "LevelRates":
        """`targets` has a column of 0 and 1 for each minority class."""
        levels, codes, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        # A minority row that stands for several counts once, as it is all the evidence there is.
        seen = np.column_stack([np.bincount(codes, column) for column in targets.T])
        expected = np.outer(np.bincount(codes, weights) / weights.sum(), targets.sum(axis=0))
        rates = np.log((seen + 1) / (expected + 1)).astype(np.float32)
        return cls(levels[sizes > 1], rates[sizes > 1])

    def of(self, keys: Keys) -> Matrix:
        places = pd.Index(self.keys).get_indexer(keys)
        return np.vstack([self.rates, np.zeros(self.rates.shape[1], np.float32)])[places]


class FoldRates(NamedTuple):
    """The training rows' rates, which must show neither a row's own class nor a test row's."""

    keys: list[Keys]
    targets: Floats
    weights: Floats
    folds: Indices
    stop: int
    """Where the rates end among the features."""

    def put(self, matrix: Rows, rows: Indices, training: Indices) -> Rows:
        """The `matrix` of some `rows`, with rates from the `training` rows of other folds."""
        rates = np.zeros((len(rows), len(self.keys), self.targets.shape[1]), np.float32)
        for fold in np.unique(folds := self.folds[rows]):
            known, own = training[self.folds[training] != fold], rows[folds == fold]
            for k, keys in enumerate(self.keys if len(known) else ()):
                learned = LevelRates.learn(keys[known], self.targets[known], self.weights[known])
                rates[folds == fold, k] = learned.of(keys[own])
        lines = rates.reshape(len(rows), -1)
        return side_by_side(
            [matrix[:, : self.stop - lines.shape[1]], lines, matrix[:, self.stop :]]
        )


def learn_rates(rows: LabelledRows, encoder: Encoder, matrix: Matrix) -> dict[int, LevelRates]:
    """By position, for the columns that need them. `matrix` is the encoder's."""
    readers, owners, names = (encoder.readers_ or {}).items(), encoder.owners, [*encoder.columns_]
    many = [j for j, r in readers if isinstance(r, CategoryColumn) and r.width > len(r.levels)]
    targets, rates = minority_targets(rows), {}
    minority = targets.sum(axis=1) > 0
    signatures = find_signatures(matrix, minority, encoder.measured)
    marked = [k for k, values in signatures.items() if _is_hidden(matrix[:, k], minority, values)]
    for j in (*many, *owners[marked[:_MOST_SIGNATURE_COLUMNS]].tolist()):
        keys = level_keys(rows.X, j, encoder)
        # Many levels of few rows each could be subjects, whose rates would be a leak.
        small = len(np.unique(keys)) ** 2 > _LEVELS_PER_ROW * rows.table_counts.sum()
        named = named_like_category(names[j]) or named_like_code(names[j])
        if j not in many or named or not small:
            rates[j] = LevelRates.learn(keys, targets, rows.weights)
    return rates


def _is_hidden(cells: Vector, minority: Mask, values: Floats) -> bool:
    """Whether a signature is sure, and amid the majority. Rates for any other only add noise."""
    own, others = cells[minority, None] == values, cells[~minority, None]
    sure = own.mean(axis=0) > _LEAST_RATIO * (others == values).mean(axis=0)
    amid = np.minimum((others < values).mean(axis=0), (others > values).mean(axis=0)) > _LEAST_SIDE
    return bool((sure & amid & (own.sum(axis=0) >= _FEWEST_ROWS)).any())


def level_keys(X: Any, position: int, encoder: Encoder) -> Keys:
    """For each cell of a column, its level's hash, or its number's bits as a 32-bit float."""
    reader = (encoder.readers_ or {}).get(position)
    if isinstance(reader, CategoryColumn):
        codes, levels = reader.factorized(column_at(to_core(X, by_column=True)[0], position))
        return np.array([*map(_hash, levels), 0], np.int64)[codes]
    cells = encoder.measurements(X, [position])
    with np.errstate(over="ignore"):
        numbers = np.nan_to_num(cells.ravel().astype(np.float32) + 0, nan=np.inf)
    return numbers.view(np.int32).astype(np.int64)


def minority_targets(rows: LabelledRows) -> Floats:
    classes = np.argsort(-rows.counts, kind="stable")[1 : 1 + _MOST_CLASSES]
    return (rows.codes[:, None] == classes).astype(float)


def _hash(level: object) -> int:
    """Model files hold these, so it may never change."""
    digest = hashlib.blake2b(str(meaning(level)).encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)
