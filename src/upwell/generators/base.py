"""What a method receives and what it must return.

Methods see standardised, finite float32 matrices. Missing cells, categories, units and valid
values are the table layer's business.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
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
    positions: Indices  # of the rows in their table

    @property
    def residuals(self) -> Matrix:
        """Each row less the mean of its own class."""
        parts = np.split(self.rows, np.flatnonzero(np.diff(self.classes)) + 1)
        return np.vstack([part - part.mean(axis=0, dtype=float).astype("f4") for part in parts])


@dataclass(frozen=True)
class Minorities:
    """Samples of all the classes that grow, as spans of one matrix."""

    rows: Matrix
    starts: Indices
    sizes: Indices
    lenders: Indices  # how many of the majority's classes, from the first, each one learns from
    majority_sizes: Indices  # how many rows the table has of the classes that outnumber each


class Model(Protocol):
    """A fitted method: frozen, picklable and safe to call from several threads."""

    def sample(self, parents: Indices, key: int, /) -> Matrix:
        """Make one new row from each minority row in `parents`, with `key` as the only randomness.

        `key + i` numbers row i among all new rows of the class, from a random origin.
        """


Fit = Callable[[Matrix, Majority, np.random.Generator], Model]
"""A method: (minority rows, majority, randomness for the fit) to a model."""


class JointFit(ABC):
    """A method that fits all classes at once, which is far quicker where there are many."""

    @abstractmethod
    def fit_all(self, minorities: Minorities, majority: Majority) -> Sequence[Model]:
        """A model for each minority class. `majority` is that of the rarest."""


Method = Fit | JointFit
