"""A bounded sample of one class's real and new rows, beside the majority's."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from upwell.runtime.types import Indices
from upwell.synthesis.domain import Domain, PerRow
from upwell.synthesis.summary import Summary
from upwell.synthesis.synthesiser import Chunk, Synthesiser
from upwell.tables.kinds import Kinds
from upwell.tables.table import Table, take_rows

_MOST_CELLS, _FEWEST_ROWS, _MOST_ROWS = 1 << 22, 64, 1500


@dataclass(frozen=True)
class RealRows:
    """Rows of a summary, in random order, with their positions in the table."""

    majority_label: Hashable
    majority: Any
    minority: Any
    majority_positions: Indices
    minority_positions: Indices

    @classmethod
    def of(cls, summary: Summary, label: Hashable, domain: Domain) -> "RealRows":
        """The majority is the class that the domain names, or else the largest other."""
        others = {name: count for name, count in summary.counts.items() if name != label}
        if (named := domain.majority_class(summary.counts)) not in others:
            named = max(others, key=others.__getitem__)
        rows = np.arange(len(summary.positions))
        theirs, own = rows[summary.spans[named]][: rows_shown(summary)], rows[summary.spans[label]]
        parts = take_rows(summary.rows, theirs), take_rows(summary.rows, own)
        return cls(named, *parts, summary.positions[theirs], summary.positions[own])

    def majority_like(
        self, positions: Indices, domain: Domain, per_row: PerRow, column_kinds: Kinds
    ) -> Any:
        """The majority as it compares in a plot with the table's rows at `positions`."""
        theirs, others = (values_at(per_row, at) for at in (self.majority_positions, positions))
        return domain.scaled_like(self.majority, theirs, others, column_kinds)


def values_at(per_row: PerRow, positions: Indices) -> PerRow:
    return {name: values[positions] for name, values in per_row.items()}


def rows_shown(summary: Summary) -> int:
    """How many majority rows, and about how many new ones, are looked at."""
    width = Table.open(summary.rows).dense_width
    return min(max(_MOST_CELLS // width, _FEWEST_ROWS), _MOST_ROWS)


def first_chunk(synthesiser: Synthesiser, label: Hashable, rows: int) -> Chunk:
    """About `rows` new rows of a class. It ends on a block's edge, so they are the output's own."""
    blocks = -(-rows // synthesiser.block_rows)
    return Chunk(label, 0, min(blocks * synthesiser.block_rows, synthesiser.to_add[label]))
