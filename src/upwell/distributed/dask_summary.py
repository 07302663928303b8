"""The summary of a Dask table, merged in a tree on the workers."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import pandas as pd

from upwell.distributed.batches import Batch, Merged
from upwell.distributed.dask_parts import Lazy, Part, shared, task
from upwell.runtime.threads import one_thread
from upwell.synthesis.summary import Summary
from upwell.tables.table import take_rows

_SUMMARIES_PER_MERGE = 4


@dataclass(frozen=True)
class LabelledSummary(Summary):
    examples: dict[Hashable, Part]
    """One row of y for each class."""

    @classmethod
    def of_batch(cls, batch: Batch, seed: int) -> "LabelledSummary":
        summary = Summary.of(batch.X, batch.y, seed=seed, start=batch.start)
        fields, rows = dict(vars(summary)), summary.positions - batch.start
        examples = {name: take_rows(batch.y, rows[own][:1]) for name, own in summary.spans.items()}
        return cls(**fields, examples=examples)

    def merge(self, other: "LabelledSummary") -> "LabelledSummary":  # type: ignore[override]
        examples = other.examples | self.examples
        return LabelledSummary(**vars(super().merge(other)), examples=examples)


def merged(batches: Sequence[Lazy], summarise: Callable[[Batch], Merged]) -> Merged:
    """Only the last merge's result comes to the driver."""
    work = shared(summarise)
    level = [task(call, work, batch) for batch in batches]
    while len(level) > 1:
        level = [
            task(reduce, _merge, level[first : first + _SUMMARIES_PER_MERGE])
            for first in range(0, len(level), _SUMMARIES_PER_MERGE)
        ]
    return level[0].compute()


@one_thread()
def call(work: Callable[[Part], Part], part: Part) -> Part:
    return work(part)


def _merge(left: Summary, right: Summary) -> Summary:
    if isinstance(left.rows, pd.DataFrame):
        left_rows, right_rows = _share_categories(left.rows, right.rows)
        left, right = replace(left, rows=left_rows), replace(right, rows=right_rows)
    return left.merge(right)


def _share_categories(*frames: pd.DataFrame) -> list[pd.DataFrame]:
    """Partitions may each have their own categories, which pandas would stack as plain values."""
    copies = [frame.copy(deep=False) for frame in frames]
    for j, (left, right) in enumerate(zip(*(frame.dtypes for frame in frames), strict=True)):
        if isinstance(left, pd.CategoricalDtype) and left != right:
            columns = [frame.iloc[:, j].cat.remove_unused_categories() for frame in frames]
            levels = columns[0].cat.categories.union(columns[1].cat.categories)
            for copy, column in zip(copies, columns, strict=True):
                copy.isetitem(j, column.cat.set_categories(levels))
    return copies
