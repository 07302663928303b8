"""Multi-label targets. A row's class is its rarest label, and a new row has its parent's labels."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from upwell.runtime.types import Indices, Mask
from upwell.synthesis.strategy import Counts, Strategy, rows_to_add
from upwell.tables.labels import label_marks

NO_LABEL = "(none)"


@dataclass(frozen=True)
class LabelSets:
    """A table's label sets, each a row of `marks`, and how many `rows` have each."""

    names: Sequence[Hashable]
    marks: Mask
    rows: Indices

    @cached_property
    def counts(self) -> Indices:
        return self.rows @ self.marks

    @cached_property
    def _classes(self) -> NDArray[np.object_]:
        """The labels, and last the class of the rows that have none."""
        return np.array([*self.names, NO_LABEL if isinstance(self.names[0], str) else -1], object)

    def _rarest(self, marks: Mask) -> Indices:
        order = np.argsort(self.counts, kind="stable")
        return np.where(marks.any(axis=1), order[marks[:, order].argmax(axis=1)], -1)

    def classes(self, marks: Mask) -> NDArray[np.object_]:
        """The class of each row of `marks`."""
        return self._classes[self._rarest(marks)]

    def sizes(self, strategy: Strategy) -> Counts:
        """The size of each class that grows, for a `strategy` that speaks of labels' counts.

        "auto" stops at the mean count. More would swamp the frequent labels with a few parents.
        The rows without a label count as one more label, or rare faults would hardly grow.
        """
        counts = dict(zip(self.names, self.counts.tolist(), strict=True))
        seen = {name: count for name, count in counts.items() if count}
        if unlabelled := int(self.rows @ ~self.marks.any(axis=1)):
            seen[self._classes[-1]] = unlabelled
        if strategy == "auto":
            goals = dict.fromkeys(counts, sum(seen.values()) // max(len(seen), 1))
        elif callable(strategy):
            raise ValueError("With several labels, sampling_strategy is a name, a ratio or a dict.")
        else:
            seen = counts if isinstance(strategy, Mapping) else seen
            goals = {name: seen[name] + n for name, n in rows_to_add(seen, strategy).items()}
        rarest, reached = self._rarest(self.marks), self.counts.astype(float)
        sizes: dict[Hashable, int] = {}
        for j in np.argsort(self.counts, kind="stable"):
            if not self.counts[j] or (lacking := goals.get(self.names[j], 0) - reached[j]) <= 0:
                continue
            # A label that is no row's rarest grows through the classes that carry it.
            carriers = rarest == j if j in rarest else self.marks[:, j]
            for k in np.unique(rarest[carriers]):
                rows, name = self.rows[rarest == k], self.names[k]
                if added := round(lacking * rows.sum() / self.rows[carriers].sum()):
                    sizes[name] = sizes.get(name, int(rows.sum())) + added
                    reached += added * rows @ self.marks[rarest == k] / rows.sum()
        return sizes


def as_classes(y: ArrayLike, strategy: Strategy = "auto") -> tuple[ArrayLike, Strategy]:
    """A multi-label target and its strategy in terms of classes. Any other is left as it is."""
    if not (target := label_marks(y)):
        return y, strategy
    if (target[1].sum(axis=1) == 1).all():  # One-hot, so the classes are the columns' numbers.
        if isinstance(strategy, Mapping):
            numbers = {name: j for j, name in enumerate(target[0])}
            strategy = {numbers.get(name, name): size for name, size in strategy.items()}
        return y, strategy
    sets = LabelSets(*target, np.ones(len(target[1]), np.intp))
    return sets.classes(sets.marks), sets.sizes(strategy)
