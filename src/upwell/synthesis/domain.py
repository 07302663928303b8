"""What the general layers may ask of a kind of data, such as pictures or spectra."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from upwell.generators.base import Method
from upwell.runtime.types import Floats, Indices, TableLike
from upwell.synthesis.strategy import Counts
from upwell.tables.codec import Codec
from upwell.tables.inference import Profile, Validity, refine_measurements
from upwell.tables.kinds import Kinds
from upwell.tables.table import Table
from upwell.tables.validity import ValidValues

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PerRow = Mapping[str, Floats]
"""Values that come with each row, such as the length of a measurement, by name."""
Positions = Indices | range
Finish = Callable[[TableLike, Indices], TableLike]
"""Gives a table's last rows the per-row columns of these rows of the sample."""


@dataclass(frozen=True)
class FitContext:
    """What a domain's method may know beyond the standardised rows."""

    spread: float
    """The user's factor on how far new rows lie from their parents."""
    shape: tuple[int, ...]
    """The axes of one row, where X has three or more."""
    offset: Floats
    scale: Floats
    """offset + scale * row is a row in the user's units. A constant column has scale 0."""
    minority_values: PerRow
    majority_values: PerRow
    """The per-row values of the rows that the method is fitted on, in their order."""
    usual_values: PerRow
    """Those of the largest class. New rows take them in turn, so that they give no class away."""


class Prepared(NamedTuple):
    """Training rows, their per-row values, and a sentence on what was changed, if anything."""

    X: Any
    per_row: PerRow
    note: str = ""


class Measurements(Validity):
    """Every column is a measurement, however few values it takes."""

    special_values = False

    def refine(self, profile: Profile, table_rows: int) -> None:
        refine_measurements(profile)


class Domain(ABC):
    """A kind of data: its method, valid values, features for a classifier, and plot.

    A subclass needs `name`, `method` and `plot`. The other members default to what suits a table.
    """

    name: ClassVar[str]
    """The value of `domain=` and of `domain_`."""
    validity: ClassVar[Validity] = Validity()
    feature_validity: ClassVar[Validity] = Validity()
    """How the columns that `features` returns are read."""
    per_row: ClassVar[tuple[str, ...]] = ()
    """The names of the per-row values that it takes."""
    advice: ClassVar[str] = ""
    """A sentence for `diagnose` on how such data is oversampled."""
    shown_by_column: ClassVar[bool] = False
    """Whether a report shows the columns and cells. If not, it shows what `plot_parent` draws."""
    derives_features: ClassVar[bool] = False
    """Whether `features` gives a new matrix, and not the columns of X with other values."""
    takes_missing: ClassVar[bool] = False
    """Whether `method` gets NaN for missing cells, and not their class's mean."""

    def recognises(self, table: Table) -> bool:
        """Whether `domain="auto"` should take these rows for this kind of data."""
        return False

    def check_table(self, table: Table) -> None:  # noqa: B027
        """Refuse a container or shape that cannot hold this kind of data."""

    def for_table(self, table: Table, column_kinds: Kinds | None) -> Self:
        """The domain with what it must know of the rows' layout. Model files keep its fields."""
        return self

    def lenient(self) -> Self:
        """The domain without refusals of rows that are unlike those it was found on."""
        return self

    def check_values(  # noqa: B027
        self, rows: NDArray[np.number], positions: Positions, valid: ValidValues
    ) -> None:
        """Refuse values that this kind of data cannot have. `positions` number the `rows`."""

    def per_row_columns(self, names: Sequence[Hashable]) -> dict[str, int]:
        """The per-row values that a table holds as columns, and their positions."""
        return {}

    def check_per_row(
        self, given: Mapping[str, ArrayLike | None], rows: int, X: "TableLike | Table | None" = None
    ) -> PerRow:
        """This domain's values, with one number for each row: those `given`, or else those of X."""
        return {
            name: np.broadcast_to(np.asarray(given[name], float), rows)
            for name in self.per_row
            if given.get(name) is not None
        }

    def majority_class(self, counts: Counts) -> Hashable:
        """The one class to learn from as the majority, or None for all the larger ones."""
        return None

    @abstractmethod
    def method(self, context: FitContext) -> Method:
        """The method that `Oversampler` uses on this kind of data."""

    def copier(self, sample: Table, spread: float) -> Codec | None:
        """A codec that makes `Oversampler`'s rows from their parents alone, in place of `method`.

        It is not asked for where the user gives column kinds, bounds or rules.
        """
        return None

    def finisher(self, sample: Table) -> Finish | None:
        """What keeps new rows' per-row columns true, if the table has any."""
        return None

    def sampler_name(self, X: TableLike) -> str:
        """The name of the public sampler that suits `X`."""
        return "Oversampler"

    def prepare(
        self, X: TableLike, y: ArrayLike, per_row: PerRow, column_kinds: Kinds | None, seed: int
    ) -> Prepared:
        """The rows without what would give their class away, in the same container and order."""
        return Prepared(X, per_row)

    def check_training(self, y: ArrayLike, per_row: PerRow) -> None:  # noqa: B027
        """Refuse rows that cannot train a model which will predict without per-row values."""

    def features(self, X: TableLike, per_row: PerRow, column_kinds: Kinds | None = None) -> Any:
        """What a classifier should see of `X`. Each row's features depend on that row alone."""
        return X

    def explained_parts(self, shape: tuple[int, ...], edges: Floats | None) -> list[str] | None:
        """What `explain` calls each feature of rows of this shape, if not by its column."""
        return None

    def timeline(self, X: TableLike) -> Indices | None:
        """Each row's start and end on one line, if some rows overlap and must not be split."""
        return None

    def scaled_like(
        self, X: TableLike, per_row: PerRow, others: PerRow, column_kinds: Kinds | None = None
    ) -> Any:
        """`X` as it compares in a plot with rows whose per-row values are `others`."""
        return X

    @abstractmethod
    def plot(
        self,
        ax: "Axes",
        majority: TableLike,
        minority: TableLike,
        new: TableLike,
        column_kinds: Kinds | None = None,
    ) -> None:
        """Draw real rows of both classes and new ones, each given in the user's container."""

    def plot_parent(
        self,
        ax: "Axes",
        majority: TableLike,
        parent: TableLike,
        new: TableLike,
        column_kinds: Kinds | None = None,
    ) -> None:
        """Draw one real row and a few of its new rows, on axes that are wide and low."""
        self.plot(ax, majority, parent, new, column_kinds)
