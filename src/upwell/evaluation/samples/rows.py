"""A bounded sample of one class's real and new rows, beside the majority's."""

from collections import Counter
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from upwell.runtime.types import Indices, Matrix
from upwell.samplers.base import BaseOversampler
from upwell.synthesis.domain import Domain, PerRow
from upwell.synthesis.summary import Summary
from upwell.synthesis.synthesiser import Chunk
from upwell.tables.kinds import Kinds
from upwell.tables.table import Table, take_rows

_MOST_CELLS, _FEWEST_ROWS, _MOST_ROWS = 1 << 22, 64, 1500


class Group(NamedTuple):
    """Rows in the user's container, with their per-row values such as live times."""

    rows: Any
    values: PerRow

    def take(self, at: Indices) -> "Group":
        return Group(take_rows(self.rows, at), {k: each[at] for k, each in self.values.items()})


def real_rows(
    summary: Summary, label: Hashable, domain: Domain, per_row: PerRow
) -> tuple[Hashable, Group, Group]:
    """The class that the domain names or else the largest other, its rows, and those of `label`."""
    others = {name: count for name, count in summary.counts.items() if name != label}
    if (named := domain.majority_class(summary.counts)) not in others:
        named = max(others, key=others.__getitem__)
    sample = Group(summary.rows, {name: each[summary.positions] for name, each in per_row.items()})
    at = np.arange(len(summary.positions))
    theirs = at[summary.spans[named]][: rows_shown(summary)]
    return named, sample.take(theirs), sample.take(at[summary.spans[label]])


def new_rows(
    sampler: BaseOversampler, label: Hashable, rows: int, per_row: PerRow
) -> tuple[Chunk, Group, Indices]:
    """About `rows` new rows of a class, as they are in the output, and their parents' positions."""
    synthesiser = sampler.synthesiser_
    sizes, step = synthesiser.to_add, synthesiser.block_rows
    chunk = Chunk(label, 0, min(-(-rows // step) * step, sizes[label]))
    start = sum(synthesiser.counts.values()) + sum(list(sizes.values())[: list(sizes).index(label)])
    values = {k: sampler.follow_seeds(each)[start:][: chunk.stop] for k, each in per_row.items()}
    new, parents = synthesiser.generate(chunk)
    return chunk, Group(new, values), parents


def comparable(domain: Domain, kinds: Kinds, *groups: Group) -> list[Any]:
    """The arguments of `Domain.plot`: majority and new rows are scaled as the minority is."""
    majority, new = (domain.scaled_like(*each, groups[1].values, kinds) for each in groups[::2])
    return [majority, groups[1].rows, new, kinds]


def rows_shown(summary: Summary) -> int:
    """How many majority rows, and about how many new ones, are looked at."""
    width = Table.open(summary.rows).dense_width
    return min(max(_MOST_CELLS // width, _FEWEST_ROWS), _MOST_ROWS)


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
