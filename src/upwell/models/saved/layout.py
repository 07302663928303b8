"""How the training input was laid out, so that later files can be read like it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from upwell.domains.registry import domain_named
from upwell.runtime.types import Floats, Indices
from upwell.synthesis.domain import Domain
from upwell.tables.matching import TrainingColumns
from upwell.tables.notations.base import Notation


@dataclass(frozen=True)
class InputLayout:
    """A model that was fitted in Python knows only the `row_shape` and `live_time`."""

    row_shape: tuple[int, ...] = ()
    """The axes of one row of an array."""
    columns: Sequence[str] = ()
    """All the file's columns, in order."""
    target: str | None = None
    header: bool = True
    separator: str | None = None
    notations: Mapping[str, Notation] = field(default_factory=dict)
    """How the columns that the model uses were written, where they were text."""
    libsvm_indices: Indices | None = None
    pixel_bits: int | None = None
    spectra: bool = False
    energy_edges: Floats | None = None
    live_time: float | None = None
    """The median in the training rows."""

    def parts(self, domain: Domain, columns: TrainingColumns) -> list[str] | None:
        """What `explain` calls each feature, unless the columns' own names do."""
        if columns.names and not (self.spectra or domain.derives_features):
            return None
        domain = (self.spectra and domain_named("spectra")) or domain
        return domain.explained_parts(self.row_shape or (columns.count,), self.energy_edges)
