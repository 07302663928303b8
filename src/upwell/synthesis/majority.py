"""The matrices that a method is fitted on."""

import math
from collections.abc import Hashable

import numpy as np

from upwell.generators.base import Majority
from upwell.runtime.types import Indices, Matrix
from upwell.synthesis.summary import Summary
from upwell.tables.validity import ValidValues

_ROWS_PER_CLASS = 16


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
    """About `most` rows of the majority, and their positions in the `matrix`.

    That is the `named` class, or else those larger than `minority`, or else the largest other.
    """
    counts, spans = summary.counts, summary.spans
    others = [name for name in counts if name != minority]
    least = min(counts[minority] + 1, max(counts[name] for name in others))
    larger = [named] if named in counts else [name for name in others if counts[name] >= least]
    # Of many classes only the largest are taken, since a few rows do not show a class's spread.
    taken = sorted(larger, key=counts.__getitem__, reverse=True)[: most // _ROWS_PER_CLASS]
    share = most / sum(counts[name] for name in taken)
    sizes = [min(summary.sizes[name], math.ceil(counts[name] * share - 1e-9)) for name in taken]
    classes = np.arange(len(taken)).repeat(sizes)
    shifts = [spans[name].start for name in taken] - np.cumsum([0, *sizes[:-1]])
    at = np.arange(len(classes)) + shifts[classes]
    rows = matrix[at[0] : at[-1] + 1] if len(taken) == 1 else matrix[at]
    size = sum(counts[name] for name in larger)
    return Majority(rows, valid.cells, classes, valid.offset, size), at
