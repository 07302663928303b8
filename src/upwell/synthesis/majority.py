"""The matrices that a method is fitted on."""

from collections.abc import Hashable

import numpy as np

from upwell.generators.base import Majority
from upwell.runtime.types import Matrix
from upwell.synthesis.recipe import Recipe
from upwell.synthesis.summary import Summary
from upwell.tables.validity import Rules


def fill_missing(matrix: Matrix, rules: Rules, summary: Summary) -> None:
    """Put each class's own mean in its missing cells, or else the table's, which is 0."""
    for span in summary.spans.values():
        missing = rules.inherit[span]
        cells = np.where(missing, 0, matrix[span, rules.inherited])
        means = cells.sum(axis=0) / np.maximum((~missing).sum(axis=0), 1)
        matrix[span, rules.inherited] = np.where(missing, means, cells)


def majority_of(
    rare: Hashable,
    matrix: Matrix,
    summary: Summary,
    recipe: Recipe,
    rules: Rules,
    shape: tuple[int, ...],
) -> Majority:
    """The other classes that are larger than `rare`, in proportion. Failing that, the largest."""
    others = {name: size for name, size in summary.counts.items() if name != rare}
    least = min(summary.counts[rare] + 1, max(others.values()))
    common = {name: size for name, size in others.items() if size >= least}
    named = recipe.common_class and recipe.common_class(summary.counts)
    if named in summary.counts:
        common = {named: summary.counts[named]}
    share = min(1.0, recipe.common_rows / sum(common.values()))
    spans = summary.spans
    parts = [
        slice(
            spans[name].start, min(spans[name].stop, spans[name].start + round(size * share + 0.49))
        )
        for name, size in common.items()
    ]
    parts = [part for part in parts if part.stop > part.start]
    return Majority(
        rows=_join([matrix[part] for part in parts]),
        cells=rules.cells,
        positions=_join([summary.positions[part] for part in parts]),
        rare_positions=summary.positions[spans[rare]],
        classes=np.repeat(np.arange(len(parts)), [part.stop - part.start for part in parts]),
        offset=rules.offset,
        scale=rules.scale,
        shape=shape,
    )


def _join(parts: list[np.ndarray]) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
