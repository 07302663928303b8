"""The matrices that a method is fitted on."""

from collections.abc import Hashable

import numpy as np

from upwell.generators.base import Majority
from upwell.runtime.types import Indices, Matrix
from upwell.synthesis.summary import Summary
from upwell.tables.validity import ValidValues


def fill_missing(matrix: Matrix, valid: ValidValues, summary: Summary) -> None:
    """Put each class's own mean in its missing cells, or else the table's, which is 0."""
    for span in summary.spans.values():
        missing = valid.hidden[span]
        cells = np.where(missing, 0, matrix[span, valid.inherited])
        means = cells.sum(axis=0) / np.maximum((~missing).sum(axis=0), 1)
        matrix[span, valid.inherited] = np.where(missing, means, cells)


def majority_of(
    minority: Hashable,
    named: Hashable,
    matrix: Matrix,
    summary: Summary,
    valid: ValidValues,
    most: int,
) -> tuple[Majority, Indices]:
    """About `most` rows of the majority, and their positions in the table.

    That is the `named` class, or else those larger than `minority`, or else the largest other.
    """
    others = {name: size for name, size in summary.counts.items() if name != minority}
    least = min(summary.counts[minority] + 1, max(others.values()))
    sizes = {name: size for name, size in others.items() if size >= least}
    if named in summary.counts:
        sizes = {named: summary.counts[named]}
    share = min(1.0, most / sum(sizes.values()))
    spans = summary.spans
    parts = [
        slice(
            spans[name].start, min(spans[name].stop, spans[name].start + round(size * share + 0.49))
        )
        for name, size in sizes.items()
    ]
    parts = [part for part in parts if part.stop > part.start]
    positions = _join([summary.positions[part] for part in parts])
    majority = Majority(
        rows=_join([matrix[part] for part in parts]),
        column_groups=valid.cells,
        classes=np.repeat(np.arange(len(parts)), [part.stop - part.start for part in parts]),
        offset=valid.offset,
        size=sum(sizes.values()),
    )
    return majority, positions


def _join(parts: list[np.ndarray]) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
