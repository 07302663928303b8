"""A table in bounded space: its class counts, and a random sample of each class."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from upwell.runtime.compiler import kernel
from upwell.runtime.random import row_uniform
from upwell.runtime.types import Floats, Indices
from upwell.synthesis.strategy import Counts
from upwell.tables.labels import Labels, check_class_count
from upwell.tables.table import Table, stack_rows, take_rows

_CELLS_PER_CLASS = 1 << 22
_FEWEST_ROWS, _MOST_ROWS = 2048, 65_536


def rows_kept(width: int) -> int:
    """The most rows of one class that a summary holds."""
    return min(max(_CELLS_PER_CLASS // width, _FEWEST_ROWS), _MOST_ROWS)


@dataclass(frozen=True)
class Summary:
    """Each row has a random priority that depends only on the seed and its position in the table.

    A class's sample is its rows of lowest priority, so the summaries of a table's parts merge to
    exactly the summary of the whole, however it was split.
    """

    counts: Counts
    """The table's class sizes, in the order of the labels."""
    rows: Any
    """The sample, in the table's own container, by class and then by priority."""
    sizes: Counts
    """How many of `rows` each class has."""
    positions: Indices
    priorities: Floats
    limit: int

    @classmethod
    def of(
        cls,
        X: Any,
        y: Any,
        *,
        seed: int,
        start: int = 0,
        needed: Mapping[Hashable, int] | None = None,
    ) -> "Summary":
        """Summarise a part that is not empty, and whose first row is row `start` of the table.

        `needed`, from `Recipe.rows_needed`, saves work where the class counts are known already.
        """
        table = Table.open(X)
        labels = Labels.read(y, len(table), start)
        table.refuse_infinities(start)
        limit = rows_kept(table.dense_width)
        limits = np.array([(needed or {}).get(name, limit) for name in labels.classes])
        # Only rows under this priority can be among the lowest, but for odds below 1e-20.
        cutoffs = (limits + 10 * np.sqrt(limits) + 50) / np.array(list(labels.counts.values()))
        rows, priorities = np.empty(len(table), np.intp), np.empty(len(table))
        found = _list_candidates(labels.codes, cutoffs, seed, start, rows, priorities)
        order, sizes = lowest(labels.codes[rows[:found]], priorities[:found], limits)
        rows = rows[order]
        sample = take_rows(X, rows)
        kept = dict(zip(labels.classes, sizes, strict=True))
        return cls(labels.counts, sample, kept, rows + start, priorities[order], limit)

    def merge(self, other: "Summary") -> "Summary":
        classes = sorted(self.counts.keys() | other.counts.keys())  # type: ignore[type-var]
        check_class_count(len(classes))
        code_of = {name: code for code, name in enumerate(classes)}
        own, theirs = (np.array([code_of[name] for name in part.sizes]) for part in (self, other))
        codes = np.concatenate([own[self.classes], theirs[other.classes]])
        priorities = np.concatenate([self.priorities, other.priorities])
        order, sizes = lowest(codes, priorities, np.full(len(classes), self.limit))
        return Summary(
            {name: self.counts.get(name, 0) + other.counts.get(name, 0) for name in classes},
            take_rows(stack_rows([self.rows, other.rows]), order),
            dict(zip(classes, sizes, strict=True)),
            np.concatenate([self.positions, other.positions])[order],
            priorities[order],
            self.limit,
        )

    def trim(self, needed: Mapping[Hashable, int]) -> "Summary":
        """The summary with no more than the `needed` rows of each class."""
        sizes = {name: min(size, needed[name]) for name, size in self.sizes.items()}
        if sizes == self.sizes:
            return self
        spans = self.spans
        keep = np.concatenate([spans[name].start + np.arange(size) for name, size in sizes.items()])
        rows, positions = take_rows(self.rows, keep), self.positions[keep]
        return Summary(self.counts, rows, sizes, positions, self.priorities[keep], self.limit)

    @cached_property
    def spans(self) -> dict[Hashable, slice]:
        """Where each class lies in `rows`."""
        ends = [0, *accumulate(self.sizes.values())]
        return dict(zip(self.sizes, map(slice, ends, ends[1:]), strict=True))

    @property
    def classes(self) -> Indices:
        """The class of each of `rows`, by its number."""
        return np.arange(len(self.sizes)).repeat(list(self.sizes.values()))


@kernel()
def _list_candidates(
    codes: Indices, cutoffs: Floats, seed: int, start: int, rows: Indices, priorities: Floats
) -> int:
    """Fill `rows` and `priorities` with those under their class's cutoff. Returns how many."""
    found = 0
    for row in range(len(codes)):
        rows[found], priorities[found] = row, row_uniform(seed, start + row)
        found += priorities[found] < cutoffs[codes[row]]
    return found


def lowest(codes: Indices, priorities: Floats, limits: Indices) -> tuple[Indices, list[int]]:
    """The rows of lowest priority in each class, in order, and how many each class has."""
    order = priorities.argsort()
    order = order[codes[order].astype(np.uint16).argsort(kind="stable")]
    tally = np.bincount(codes, minlength=len(limits))
    rank = np.arange(len(order)) - (tally.cumsum() - tally).repeat(tally)
    return order[rank < limits.repeat(tally)], np.minimum(tally, limits).tolist()
