"""The summary of a Dask table, merged in a tree on the workers."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import pandas as pd

from upwell.distributed.dask_parts import Layout, Lazy, Part, task
from upwell.runtime.threads import one_thread
from upwell.synthesis.summary import Summary
from upwell.tables.table import take_rows

_SUMMARIES_PER_MERGE = 4


class LabelledSummary(NamedTuple):
    summary: Summary
    examples: dict[Hashable, Part]
    """One row of y for each class."""


def summarise(X: Sequence[Lazy], y: Sequence[Lazy], layout: Layout, seed: int) -> LabelledSummary:
    """Only the last merge's result comes to the driver."""
    level = [
        task(_summarise_part, features, labels, seed, start)
        for features, labels, start, rows in zip(X, y, layout.starts, layout.lengths, strict=False)
        if rows
    ]
    while len(level) > 1:
        level = [
            task(reduce, _merge, level[first : first + _SUMMARIES_PER_MERGE])
            for first in range(0, len(level), _SUMMARIES_PER_MERGE)
        ]
    return level[0].compute()


@one_thread()
def _summarise_part(X: Part, y: Part, seed: int, start: int) -> LabelledSummary:
    summary = Summary.of(X, y, seed=seed, start=start)
    examples = {
        label: take_rows(y, summary.positions[span][:1] - start)
        for label, span in summary.spans.items()
    }
    return LabelledSummary(summary, examples)


def _merge(first: LabelledSummary, second: LabelledSummary) -> LabelledSummary:
    left, right = first.summary, second.summary
    if isinstance(left.rows, pd.DataFrame):
        left_rows, right_rows = _share_categories(left.rows, right.rows)
        left, right = replace(left, rows=left_rows), replace(right, rows=right_rows)
    return LabelledSummary(left.merge(right), second.examples | first.examples)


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
