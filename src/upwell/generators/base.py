"""What a method receives and what it must return.

Methods see standardised, finite float32 matrices. Missing cells, categories, units and valid
values are the table layer's business.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from upwell.runtime.types import Floats, Indices, Matrix


@dataclass(frozen=True)
class Majority:
    """A bounded random sample of the majority classes."""

    rows: Matrix
    column_groups: NDArray[np.uint32]  # each column's index, or its one-hot group's first
    classes: Indices  # a number for each row's class, in rising order
    offset: Floats  # each column's mean, in the user's units
    size: int  # how many rows it is a sample of

    @property
    def residuals(self) -> Matrix:
        """Each row less the mean of its own class."""
        parts = np.split(self.rows, np.flatnonzero(np.diff(self.classes)) + 1)
        return np.vstack([part - part.mean(axis=0, dtype=float).astype("f4") for part in parts])


class Model(Protocol):
    """A fitted method: frozen, picklable and safe to call from several threads."""

    def sample(self, parents: Indices, key: int, /) -> Matrix:
        """Make one new row from each minority row in `parents`, with `key` as the only randomness.

        `key + i` numbers row i among all new rows of the class, from a random origin.
        """


Fit = Callable[[Matrix, Majority, np.random.Generator], Model]
"""A method: (minority rows, majority, randomness for the fit) to a model."""
