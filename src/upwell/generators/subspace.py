"""The few directions in which the rare rows vary, so that wide tables cost no more than narrow."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from upwell.generators.base import Matrix

# Variance below this share of the largest is float32 rounding.
NEGLIGIBLE = 1e-10


@dataclass(frozen=True)
class Subspace:
    """Principal coordinates: a row is about `origin + coordinates @ axes`."""

    origin: Matrix
    axes: Matrix
    variances: Matrix

    @classmethod
    def of(cls, rows: Matrix, max_axes: int) -> "Subspace":
        """The leading principal axes of a few hundred rows, not all alike."""
        origin = rows.mean(axis=0, dtype=np.float64)
        centred = rows - origin
        wide = centred.shape[1] > len(centred)
        values, vectors = eigh(centred @ centred.T if wide else centred.T @ centred)
        kept = np.flatnonzero(values > NEGLIGIBLE * values[-1])[::-1][:max_axes]
        values, axes = values[kept], vectors[:, kept].T
        if wide:
            axes = axes @ centred / np.sqrt(values)[:, None]
        parts = origin, axes, values / len(rows)
        return cls(*(np.ascontiguousarray(part, np.float32) for part in parts))

    def coordinates(self, rows: Matrix) -> Matrix:
        return (rows - self.origin) @ self.axes.T


def at_most(count: int, rows: Matrix, rng: np.random.Generator) -> Matrix:
    """Up to `count` of the rows, in random order."""
    return rows[rng.choice(len(rows), min(count, len(rows)), replace=False)]


def distinct(rows: Matrix) -> tuple[Matrix, np.ndarray]:
    """The different rows, and the position of each given row among them."""
    # Comparing rows as bytes is far quicker on wide tables; adding 0 turns -0.0 into 0.0.
    whole = np.ascontiguousarray(rows + np.float32(0)).view(f"V{rows.shape[1] * rows.itemsize}")
    _, first, position = np.unique(whole.ravel(), return_index=True, return_inverse=True)
    return rows[first], position
