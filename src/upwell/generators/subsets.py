"""Which rows a method is fitted to."""

import numpy as np

from upwell.generators.base import Majority
from upwell.runtime.types import Indices, Matrix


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


def has_spread(minority: Matrix) -> bool:
    return bool((minority != minority[0]).any())


def borrowed_residuals(majority: Majority, most: int = 256) -> Matrix:
    """Stand-ins for the residuals of a minority class that shows no variation of its own."""
    residuals = majority.residuals[:: max(1, len(majority.rows) // most)][:most]
    if np.abs(residuals).max() > 1e-5:
        return residuals
    # Neither class varies, which leaves the line between them. Columns are centred on the table.
    return np.stack([majority.rows[0], -majority.rows[0]])
