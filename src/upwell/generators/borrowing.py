"""The default: the rare class's own variation, plus variation borrowed from the majority."""

from dataclasses import dataclass

import numpy as np

from upwell.generators.base import Indices, Majority, Matrix, Model
from upwell.generators.linear import borrowed_residuals
from upwell.generators.pictures import are_pictures, fit_pictures
from upwell.runtime.random import normals, subkey, uniforms


@dataclass(frozen=True)
class BorrowingModel:
    rare: Matrix
    majority: Majority

    def sample(self, seeds: Indices, key: int) -> Matrix:
        (m, width), n, common = self.rare.shape, len(seeds), self.majority.rows
        u = uniforms(subkey(key, 0), 6, n)[:, :, None]
        donor, second = (u[:2, :, 0] * len(common)).astype(np.intp)
        mean = self.rare.mean(axis=0)
        own = self.rare[(u[2, :, 0] * m).astype(np.intp)] - mean
        x = mean + 0.75 * (self.rare[seeds] - mean) + 0.42 * normals(subkey(key, 1), n, 1) * own
        residuals = borrowed_residuals(self.majority, len(common))
        borrowed = 0.95 * residuals[donor % len(residuals)]
        if not self.majority.pictures:
            borrowed += 0.32 * self.majority.spread * normals(subkey(key, 2), n, width)
        x += np.sqrt(-4.8 / (6 + m) * np.log(u[3])) * borrowed
        x += 0.25 / m**0.5 * u[4] * (common[donor] - x)
        if self.majority.pictures:
            return x
        swap = uniforms(subkey(key, 3), n, width)[:, self.majority.cells] < 0.8 / m**0.5 * u[5]
        return np.where(swap, common[second], x)


def fit_borrowing(
    rare: Matrix, majority: Majority, rng: np.random.Generator, spread: float = 1.0
) -> Model:
    if majority.pictures and are_pictures(rare, majority):
        return fit_pictures(rare, majority, rng)
    return BorrowingModel(rare, majority)
