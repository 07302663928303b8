"""Fit a method to the standardised sample of each class that grows."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import cast

import numpy as np

from upwell.generators.base import Fit, JointFit, Majority, Method, Minorities, Model
from upwell.runtime.threads import run_all, serial_blas, thread_limit
from upwell.runtime.types import Indices, Matrix
from upwell.synthesis.domain import Domain, FitContext, PerRow
from upwell.synthesis.recipe import Recipe
from upwell.synthesis.summary import Summary
from upwell.tables.validity import ValidValues

_ROWS_PER_CLASS = 16
_CELLS_WORTH_A_THREAD = 1 << 17


def fill_missing(matrix: Matrix, valid: ValidValues, summary: Summary) -> None:
    """Put each class's own mean in its missing cells, or else the table's, which is 0."""
    for span in summary.spans.values():
        missing = valid.hidden[span]
        cells = np.where(missing, 0, matrix[span, valid.inherited])
        means = cells.sum(axis=0) / np.maximum((~missing).sum(axis=0), 1)
        matrix[span, valid.inherited] = np.where(missing, means, cells)


@dataclass(frozen=True)
class Fitting:
    matrix: Matrix
    valid: ValidValues
    summary: Summary
    recipe: Recipe
    domain: Domain
    per_row: PerRow
    shape: tuple[int, ...]

    def models(self, labels: list[Hashable]) -> dict[Hashable, Model]:
        spans, seed = self.summary.spans, self.recipe.seed
        rarest = min(labels, key=self.summary.counts.__getitem__)
        method, majority, lenders = first = self._method(rarest)
        models: dict[Hashable, Model] = {}

        def fit_class(label: Hashable) -> None:
            fit, majority, _ = first if label is rarest else self._method(label)
            rng = np.random.default_rng([seed, spans[label].start])
            models[label] = cast(Fit, fit)(self.matrix[spans[label]].copy(), majority, rng)

        with serial_blas():
            if isinstance(method, JointFit):
                fitted = method.fit_all(self._minorities(labels, lenders), majority)
                return dict(zip(labels, fitted, strict=True))
            # A sampler's own method may run the user's code, which need not be safe on threads.
            # Small fits are mostly Python, in which threads only wait for each other.
            large = majority.rows.size >= _CELLS_WORTH_A_THREAD
            with thread_limit(None if large and not self.recipe.fit else 1):
                run_all(fit_class, labels)
        return {label: models[label] for label in labels}

    def _method(self, label: Hashable) -> tuple[Method, Majority, list[Hashable]]:
        """The method for a class, its majority, and the classes in that."""
        lenders = self._lenders(label)
        at, classes = self._majority_rows(lenders)
        rows = self.matrix[at[0] : at[-1] + 1] if len(lenders) == 1 else self.matrix[at]
        counts, spans = self.summary.counts, self.summary.spans
        values = (
            {name: each[part] for name, each in self.per_row.items()}
            for part in (spans[label], at, spans[max(counts, key=counts.__getitem__)])
        )
        valid, recipe = self.valid, self.recipe
        context = FitContext(recipe.spread, self.shape, valid.offset, valid.scale, *values)
        majority = Majority(rows, valid.cells, classes, valid.offset, self.summary.positions[at])
        return recipe.fit or self.domain.method(context), majority, lenders

    def _lenders(self, minority: Hashable) -> list[Hashable]:
        """The class that the domain names, or all that are larger, or else the largest other."""
        counts = self.summary.counts
        if (named := self.domain.majority_class(counts)) in counts:
            return [named]
        others = [name for name in counts if name != minority]
        least = min(counts[minority] + 1, max(counts[name] for name in others))
        larger = [name for name in others if counts[name] >= least]
        # Of many classes only the largest are taken, since a few rows do not show a class's spread.
        most = self.recipe.majority_rows_for(counts) // _ROWS_PER_CLASS
        return sorted(larger, key=counts.__getitem__, reverse=True)[:most]

    def _majority_rows(self, lenders: list[Hashable]) -> tuple[Indices, Indices]:
        """Rows of the matrix, in proportion to the `lenders`' sizes, and the lender of each."""
        counts, kept = self.summary.counts, self.summary.sizes
        share = self.recipe.majority_rows_for(counts) / sum(counts[name] for name in lenders)
        sizes = [min(kept[name], math.ceil(counts[name] * share - 1e-9)) for name in lenders]
        classes = np.arange(len(lenders)).repeat(sizes)
        shifts = [self.summary.spans[name].start for name in lenders] - np.cumsum([0, *sizes[:-1]])
        return np.arange(len(classes)) + shifts[classes], classes

    def _minorities(self, labels: list[Hashable], lenders: list[Hashable]) -> Minorities:
        """Each class learns from the `lenders` that outnumber it, or else from the largest."""
        summary = self.summary
        starts, sizes, counts = np.array(
            [
                (summary.spans[each].start, summary.sizes[each], summary.counts[each])
                for each in labels
            ]
        ).T.copy()
        falling = np.array(sorted(summary.counts.values(), reverse=True))
        larger = np.maximum((-falling).searchsorted(-counts), 1)
        return Minorities(
            self.matrix,
            starts,
            sizes,
            np.minimum(larger, len(lenders)),
            falling.cumsum()[larger - 1],
        )
