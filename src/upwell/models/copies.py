"""Find rows that were entered more than once. One whose copy was trained on is not held out."""

import numpy as np
import pandas as pd
import scipy.sparse as sp

from upwell.models.rows import LabelledRows
from upwell.runtime.types import Indices, Matrix
from upwell.scoring.splits import units_per_class
from upwell.tables.encoding import Encoder

_HARMLESS_SHARE = 0.05
"""Of a class's rows. So few copies hardly move its score."""
_FEWEST_FILLED_CELLS = 5
"""Sparse rows with fewer agree by chance."""


def find_copies(matrix: Matrix | sp.csr_array, codes: Indices) -> Indices | None:
    """A number for each distinct encoded row, or None if copies are too few to matter.

    Fresh rows repeat a usual row, or agree by chance, as often as these do. Those are no copies.
    """
    rng, sizes = np.random.default_rng(0), np.bincount(codes)
    if sp.issparse(matrix):
        units = pd.factorize(matrix @ rng.random(matrix.shape[1]))[0]
        by_chance = (matrix != 0) @ np.ones(matrix.shape[1]) < _FEWEST_FILLED_CELLS
    else:
        units, by_chance = _distinct(matrix), np.zeros(len(codes), bool)
    majority = codes == units_per_class(codes, units).argmax()
    usual = np.bincount(units, majority)[units] > max(10, majority.sum() / 50)
    units = pd.factorize(np.where(usual | by_chance, -1 - np.arange(len(codes)), units))[0]
    if (units_per_class(codes, units) >= (1 - _HARMLESS_SHARE) * sizes).all():
        return None
    if sp.issparse(matrix):
        return units
    shuffled = _distinct(rng.permuted(matrix, axis=0))
    repeats, shuffled_repeats = (len(codes) - 1 - each.max() for each in (units, shuffled))
    return units if repeats > 4 * shuffled_repeats else None


def by_copies(rows: LabelledRows, matrix: Matrix | sp.csr_array | None = None) -> LabelledRows:
    """The rows with their copies as groups, if they have copies and no other groups."""
    if rows.groups is not None or rows.timeline is not None:
        return rows
    if matrix is None:
        matrix = Encoder.learn(rows.X, rows.kinds, rows.domain.feature_validity).encode(rows.X)
    copies = find_copies(matrix, rows.codes)
    return rows if copies is None else rows.grouped(copies, has_copies=True)


def _distinct(matrix: Matrix) -> Indices:
    return pd.factorize(np.array([hash(row.tobytes()) for row in matrix]))[0]
