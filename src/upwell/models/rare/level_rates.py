"""Target encoding, for categories with too many levels for a column each, and for signatures."""

import hashlib
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from upwell.models.rare.arrays import Rows, side_by_side
from upwell.runtime.types import Floats, Indices, Matrix
from upwell.tables.columns import CategoryColumn
from upwell.tables.encoding import Encoder
from upwell.tables.forms import to_core
from upwell.tables.kinds import CONTINUOUS, INTEGER
from upwell.tables.names import meaning
from upwell.tables.series import column_at
from upwell.tables.signatures import find_signatures

Keys = NDArray[np.int64]
_MOST_CLASSES, _MOST_SIGNATURE_COLUMNS = 16, 16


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


def rated_columns(encoder: Encoder, matrix: Matrix, targets: Floats) -> list[int]:
    """The positions of the columns that get rates. `matrix` is the encoder's."""
    readers, owners = (encoder.readers_ or {}).items(), encoder.owners
    many = [j for j, r in readers if isinstance(r, CategoryColumn) and r.width > len(r.levels)]
    measured = np.isin(np.array(list(encoder.columns_.values()))[owners], (CONTINUOUS, INTEGER))
    marked = [*find_signatures(matrix, targets.sum(axis=1) > 0, np.flatnonzero(measured))]
    return [*many, *owners[marked[:_MOST_SIGNATURE_COLUMNS]].tolist()]


def level_keys(position: int, X: Any, matrix: Matrix, encoder: Encoder) -> Keys:
    """For each cell of a column, its level's hash, or the bits of its number in `matrix`."""
    reader = (encoder.readers_ or {}).get(position)
    if not isinstance(reader, CategoryColumn):
        return (
            matrix[:, np.flatnonzero(encoder.owners == position)[0]].view(np.int32).astype(np.int64)
        )
    codes, levels = reader.factorized(column_at(to_core(X, by_column=True)[0], position))
    return np.array([*map(_hash, levels), 0], np.int64)[codes]


def minority_targets(codes: Indices, counts: Indices) -> Floats:
    return (codes[:, None] == np.argsort(-counts, kind="stable")[1 : 1 + _MOST_CLASSES]).astype(
        float
    )


def _hash(level: object) -> int:
    """Model files hold these, so it may never change."""
    digest = hashlib.blake2b(str(meaning(level)).encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)
