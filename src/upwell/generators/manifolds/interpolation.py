"""SMOTE's interpolation (equation 1 of the manifold paper), for rows that fit no manifold."""

from dataclasses import dataclass

import numpy as np

from upwell.generators.manifolds.subspace import distinct
from upwell.generators.neighbours import nearest_neighbours
from upwell.runtime.random import uniforms
from upwell.runtime.types import Indices, Matrix


@dataclass(frozen=True)
class InterpolationModel:
    """A new row lies between its seed and one of the seed's neighbours."""

    rows: Matrix
    row_of_seed: Indices
    neighbours: Indices

    def sample(self, seeds: Indices, key: int) -> Matrix:
        starts = self.row_of_seed[seeds]
        pick, step = uniforms(key, 2, len(seeds))
        ends = self.neighbours[starts, (pick * self.neighbours.shape[1]).astype(np.intp)]
        rows = self.rows[starts]
        rows += step[:, None] * (self.rows[ends] - rows)
        return rows


def fit_interpolation(rare: Matrix, *, n_neighbors: int = 5) -> InterpolationModel:
    """Find neighbours among the different rare rows: a step towards a twin would be a copy."""
    rows, row_of_seed = distinct(rare)
    return InterpolationModel(rows, row_of_seed, nearest_neighbours(rows, n_neighbors))
