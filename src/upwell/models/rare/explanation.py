"""Which columns of a row raise its score, measured by exchanging them with a typical row's."""

from collections.abc import Callable, Collection, Iterator

import numpy as np
import scipy.sparse as sp

from upwell.models.rare.arrays import Rows, dense
from upwell.runtime.types import Floats, Indices, Vector

_MOST_TRIED, _CELLS_AT_ONCE = 48, 2**21
_BATCHES, _BATCHES_FOLLOWED = 24, 4


def typical_row(X: Rows) -> Vector:
    """Each column's median."""
    # A column that is mostly empty has the median 0, and need not be made dense to find it.
    filled = np.flatnonzero(2 * (X != 0).sum(axis=0) >= X.shape[0])
    medians = np.zeros(X.shape[1], np.float32)
    medians[filled] = np.quantile(dense(X[:, filled]), 0.5, axis=0, method="lower")
    return medians


def effects(
    rows: Rows, typical: Vector, owners: Indices, score: Callable[[Rows], Floats]
) -> Iterator[dict[int, float]]:
    """For each row, what each owner of features adds to its `score`, the largest first.

    It is the mean of what the row loses when they take the typical row's values, and of what the
    typical row gains when it takes theirs. The latter shows a cause that others make redundant.
    """
    sparse = sp.issparse(rows)

    def exchanged(cells: Vector, parts: Collection[Indices]) -> Rows:
        """The typical row with none and then each of the parts, and the row without them."""
        part_of = np.full(owners.max() + 1, -1)
        for number, part in enumerate(parts, 1):
            part_of[part] = number
        active = np.flatnonzero((cells != 0) | (typical != 0)) if sparse else np.arange(len(cells))
        inside = np.arange(len(parts) + 1)[:, None] == part_of[owners[active]]
        mixed = np.where(np.vstack([inside, ~inside]), cells[active], typical[active])
        if not sparse:
            return mixed
        starts, shape = np.arange(len(mixed) + 1) * len(active), (len(mixed), len(cells))
        return sp.csr_array((mixed.ravel(), np.tile(active, len(mixed)), starts), shape)

    def candidates(cells: Vector) -> Indices:
        left = np.unique(owners[cells != typical])
        while len(left) > _MOST_TRIED:  # Many columns are narrowed down in batches.
            batches = np.array_split(left, _BATCHES)
            strongest = np.argsort(-_differences(score(exchanged(cells, batches))))
            left = np.concatenate([batches[each] for each in strongest[:_BATCHES_FOLLOWED]])
        return left

    # A call of `score` costs as much as scoring dozens of rows, so rows share one.
    step = max(_CELLS_AT_ONCE // (2 * _MOST_TRIED * len(typical)), 1)
    for start in range(0, rows.shape[0], step):
        tried = list(map(candidates, block := dense(rows[start : start + step])))
        mixed = list(map(exchanged, block, tried))
        scores = score(sp.vstack(mixed, "csr") if sparse else np.vstack(mixed))
        ends = np.cumsum([each.shape[0] for each in mixed])
        for own, found in zip(tried, map(_differences, np.split(scores, ends[:-1])), strict=True):
            yield {int(own[each]): float(found[each]) for each in np.argsort(-found)}


def _differences(scores: Floats) -> Floats:
    added, removed = scores.reshape(2, -1)
    return (added[1:] - added[0] + removed[0] - removed[1:]) / 2
