"""Everything that a sampler's parameters decide, as one picklable value."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass

from upwell.generators.base import Fit
from upwell.synthesis.strategy import Counts, Strategy, rarest
from upwell.synthesis.summary import rows_kept
from upwell.tables.kinds import Bounds


@dataclass(frozen=True)
class Recipe:
    fit: Fit
    seed: int
    sampling_strategy: Strategy = "auto"
    column_kinds: Mapping[Hashable, str] | None = None
    bounds: Bounds = None
    common_rows: int = 2048
    """How many rows of the common classes the method learns from."""
    raw_counts: bool = False
    """The method sees unscaled values, and may make any whole number from 0 up."""
    common_class: Callable[[Counts], Hashable] | None = None
    """Names the one class that the method takes as common, or returns None for the usual ones."""

    def rows_needed(self, counts: Counts, to_add: Counts, width: int) -> Counts:
        """How many rows of each class the fit reads."""
        most = rows_kept(width)
        seeded = seeded_classes(counts, to_add)
        return {name: most if name in seeded else min(most, self.common_rows) for name in counts}


def seeded_classes(counts: Counts, to_add: Counts) -> list[Hashable]:
    """The classes that get a model. Where none grows, the rarest does, for `sample`."""
    return [name for name, rows in to_add.items() if rows] or [rarest(counts)]
