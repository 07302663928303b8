"""The domain of all data that no other recognises."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from upwell.generators.base import Fit
from upwell.generators.default.fit import fit_borrowing
from upwell.runtime.types import TableLike
from upwell.synthesis.domain import Domain, FitContext
from upwell.tables.inference import Setting
from upwell.tables.table import Table, count_rows, stack_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Tables(Domain):
    """Rows whose columns have kinds and units of their own."""

    name = "table"

    def recognises(self, table: Table) -> bool:
        return True

    def method(self, context: FitContext) -> Fit:
        return partial(fit_borrowing, spread=context.spread)

    def plot(self, ax: "Axes", majority: TableLike, minority: TableLike, new: TableLike) -> None:
        """Scatter the rows along the line between the class means, and the widest axis across."""
        parts = [majority, minority, new]
        table = Table.open(stack_rows(parts))
        codec, raw = table.learn(Setting(len(table), hide_sentinels=True), np.ones(len(table)))
        rules = codec.rules
        rows = np.nan_to_num(rules.standardise(raw))
        rows[:, rules.inherited] *= ~rules.hidden
        majority, minority, new = np.split(
            rows, np.cumsum([count_rows(part) for part in parts[:2]])
        )
        along = minority.mean(axis=0) - majority.mean(axis=0)
        along /= np.linalg.norm(along) or 1
        real = np.vstack([majority, minority])
        across = np.linalg.svd(real - np.outer(real @ along, along), full_matrices=False)[2][0]
        for part, label, style in (
            (majority, "majority", {"color": "0.7", "markersize": 2.5}),
            (new, "new", {"color": "C1", "markersize": 2.5, "alpha": 0.6}),
            (minority, "minority", {"color": "C0", "markeredgecolor": "white"}),
        ):
            ax.plot(part @ along, part @ across, "o", label=label)[0].set(**style)
        ax.set(xlabel="From majority to minority", ylabel="First principal axis across")
        ax.legend()
