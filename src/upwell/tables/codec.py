"""What every container's codec provides."""

from collections.abc import Hashable, Sequence
from typing import Any, Protocol

from upwell.runtime.types import Floats, Indices, Matrix
from upwell.tables.rules.repair import RuleSet
from upwell.tables.rules.variables import Layout
from upwell.tables.validity import ValidValues


class Sink(Protocol):
    """Collects blocks of new rows, from any thread and in any order."""

    def write(self, at: int, z: Matrix, seeds: Indices, key: int) -> None:
        """Make the standardised rows `z` valid, and store them from new row number `at` on."""

    def finish(self) -> Any:
        """The real rows, if there are any, and then the new ones."""


class Codec(Protocol):
    """What was learned about a table from a sample of it."""

    @property
    def valid(self) -> ValidValues: ...

    @property
    def kinds(self) -> list[str]:
        """One for each of the table's columns."""

    def layout(self, raw: Floats, names: Sequence[Hashable]) -> Layout:
        """What rules need to know of the columns, given the sample's numbers."""

    def sink(self, count: int, rules: RuleSet, real: Any = None) -> Sink: ...
