"""The domain of all data that no other recognises."""

from upwell.domains.plotting import Axes, hiding_sentinels, project
from upwell.generators.default.fit import Borrowing
from upwell.runtime.types import TableLike
from upwell.synthesis.domain import Domain, FitContext
from upwell.tables.encoding import Encoder
from upwell.tables.kinds import Kinds
from upwell.tables.table import Table, stack_rows


class Tables(Domain):
    """Rows whose columns have kinds and units of their own."""

    name = "table"
    shown_by_column = True

    def recognises(self, table: Table) -> bool:
        return True

    def method(self, context: FitContext) -> Borrowing:
        return Borrowing(context.spread)

    def plot(
        self,
        ax: Axes,
        majority: TableLike,
        minority: TableLike,
        new: TableLike,
        column_kinds: Kinds | None = None,
    ) -> None:
        """Scatter the rows along the line between the class means, and the widest axis across."""
        encoder = Encoder.learn(stack_rows([majority, minority]), column_kinds)
        project(ax, *hiding_sentinels([*map(encoder.encode, (majority, minority, new))], encoder))
