"""The few directions in which the rare rows vary, so that wide tables cost no more than narrow."""

from dataclasses import dataclass

import numpy as np

from upwell.generators.linear import principal_axes
from upwell.runtime.types import Indices, Matrix


@dataclass(frozen=True)
class Subspace:
    """Principal coordinates: a row is about `origin + coordinates @ axes`."""

    origin: Matrix
    axes: Matrix
    variances: Matrix

    @classmethod
    def of(cls, rows: Matrix, max_axes: int) -> "Subspace":
        """The leading principal axes of a few hundred rows, not all alike."""
        origin = rows.mean(axis=0, dtype=np.float64).astype(np.float32)
        # A class that is tight beside the table's spread must not be taken for rounding error.
        size = np.abs(rows - origin).max()
        axes, variances = principal_axes((rows - origin) / size, max_axes)
        return cls(origin, axes, variances * size**2)

    def coordinates(self, rows: Matrix) -> Matrix:
        return (rows - self.origin) @ self.axes.T


def at_most(count: int, rows: Matrix, rng: np.random.Generator) -> Matrix:
    """Up to `count` of the rows, in random order."""
    return rows[rng.choice(len(rows), min(count, len(rows)), replace=False)]


def distinct(rows: Matrix) -> tuple[Matrix, Indices]:
    """The different rows in their order, and the position of each given row among them."""
    # Comparing rows as bytes is far quicker on wide tables; adding 0 turns -0.0 into 0.0.
    whole = np.ascontiguousarray(rows + np.float32(0)).view(f"V{rows.shape[1] * rows.itemsize}")
    _, first, position = np.unique(whole.ravel(), return_index=True, return_inverse=True)
    # The order of the bytes would change with the columns' units.
    order = first.argsort()
    return rows[first[order]], order.argsort()[position]
