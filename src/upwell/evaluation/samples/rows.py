"""A bounded sample of one class's real and new rows, beside the majority's."""

from collections import Counter
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from upwell.runtime.types import Indices, Matrix, TableLike
from upwell.synthesis.domain import Domain, PerRow
from upwell.synthesis.summary import Summary
from upwell.synthesis.synthesiser import Chunk, Synthesiser
from upwell.tables.kinds import Kinds
from upwell.tables.table import Table, take_rows

_MOST_CELLS, _FEWEST_ROWS, _MOST_ROWS = 1 << 22, 64, 1500


class RealRows:
    """A summary's rows of one class and of the majority, with their positions in the table.

    The majority is the class that the domain names, or else the largest other.
    """

    def __init__(self, summary: Summary, label: Hashable, domain: Domain) -> None:
        others = {name: count for name, count in summary.counts.items() if name != label}
        if (named := domain.majority_class(summary.counts)) not in others:
            named = max(others, key=others.__getitem__)
        rows = np.arange(len(summary.positions))
        theirs, own = rows[summary.spans[named]][: rows_shown(summary)], rows[summary.spans[label]]
        self.domain, self.majority_label = domain, named
        self.majority, self.minority = take_rows(summary.rows, theirs), take_rows(summary.rows, own)
        self.majority_positions = summary.positions[theirs]
        self.minority_positions = summary.positions[own]

    def majority_like(self, positions: Indices, per_row: PerRow, kinds: Kinds) -> TableLike:
        """The majority as it compares in a plot with the table's rows at `positions`."""
        theirs, others = (values_at(per_row, at) for at in (self.majority_positions, positions))
        return self.domain.scaled_like(self.majority, theirs, others, kinds)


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


def added_rows(real: Matrix | sp.csr_matrix, resampled: Matrix | sp.csr_matrix) -> Indices:
    """Of encoded rows, those left over when each real row has been matched once, shuffled.

    Their order cannot tell, since some samplers reorder, drop or repeat real rows.
    """
    counts, keys = Counter(map(_key, real)), pd.Series(map(_key, resampled))
    left_over = np.flatnonzero(keys.groupby(keys).cumcount() >= keys.map(counts))
    return np.random.default_rng(0).permutation(left_over)


def _key(row: Any) -> bytes:
    numbers = np.append(row.indices, row.data) if sp.issparse(row) else row
    return numbers.astype("f4").tobytes()
