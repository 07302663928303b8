"""Everything that a sampler's parameters decide, as one picklable value."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from numpy.typing import ArrayLike

from upwell.generators.base import Method
from upwell.synthesis.domain import Domain
from upwell.synthesis.strategy import Counts, Strategy, rarest
from upwell.synthesis.summary import rows_kept
from upwell.tables.kinds import Bounds
from upwell.tables.table import Table

_FEWEST_MAJORITY_ROWS, _FEWEST_WIDE_ROWS = 256, 512


@dataclass(frozen=True)
class Recipe:
    fit: Method | None
    """The method, or None for the domain's own."""
    find_domain: Callable[[Table], Domain]
    seed: int
    sampling_strategy: Strategy = "auto"
    column_kinds: Mapping[Hashable, str] | None = None
    bounds: Bounds = None
    rules: Sequence[str] = ()
    find_rules: bool = True
    across_columns: bool = True
    """If not, the search finds only each column's steps and heaps."""
    spread: float = 1.0
    """For the domain's own method."""
    majority_rows: int = 2048
    """How many rows of the majority the method learns from."""
    majority_cells: int | None = None
    """A limit on their cells, if they are flat rows."""
    per_row: Mapping[str, ArrayLike | None] = field(default_factory=dict)
    """Per-row values by position in the table. The domain picks those that it takes."""

    def rows_needed(self, counts: Counts, to_add: Counts, table: Table) -> Counts:
        """How many rows of each class the fit reads."""
        most, majority = rows_kept(table.dense_width), self.majority_rows
        if self.majority_cells and not table.shape:
            majority = min(
                majority, max(self.majority_cells // table.dense_width, _FEWEST_WIDE_ROWS)
            )
        modelled = set(modelled_classes(counts, to_add))
        # A declared rule is checked on as many rows as a summary holds.
        others = most if self.rules else min(most, majority)
        return {name: most if name in modelled else others for name in counts}

    def majority_rows_for(self, counts: Counts) -> int:
        """How many majority rows each class is fitted on.

        A domain's own method borrows one for each new row, so more than the largest class has
        would only cost time, and that for each of many classes.
        """
        enough = max(*counts.values(), _FEWEST_MAJORITY_ROWS)
        return self.majority_rows if self.fit else min(self.majority_rows, enough)


def modelled_classes(counts: Counts, to_add: Counts) -> list[Hashable]:
    """The classes that get a model. Where none grows, the rarest does, for `sample`."""
    return [name for name, rows in to_add.items() if rows] or [rarest(counts)]
