"""SMOTE's interpolation (equation 1 of the manifold paper), for rows that fit no manifold."""

from dataclasses import dataclass

import numpy as np

from upwell.generators.neighbours import nearest_neighbours
from upwell.generators.subsets import distinct
from upwell.runtime.random import uniforms
from upwell.runtime.types import Indices, Matrix


@dataclass(frozen=True)
class InterpolationModel:
    """A new row lies between its parent and one of the parent's neighbours."""

    rows: Matrix
    row_of_parent: Indices
    neighbours: Indices

    def sample(self, parents: Indices, key: int) -> Matrix:
        starts = self.row_of_parent[parents]
        pick, step = uniforms(key, 2, len(parents))
        ends = self.neighbours[starts, (pick * self.neighbours.shape[1]).astype(np.intp)]
        rows = self.rows[starts]
        rows += step[:, None] * (self.rows[ends] - rows)
        return rows


def fit_interpolation(minority: Matrix, rng: object = None) -> InterpolationModel:
    """Find neighbours among the distinct rows: a step towards a duplicate would be a copy."""
    rows, row_of_parent = distinct(minority)
    return InterpolationModel(rows, row_of_parent, nearest_neighbours(rows, 5))
