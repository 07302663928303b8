"""Which columns of a row raise its score, measured by exchanging them with a typical row's."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from upwell.models.rare.arrays import Rows, dense
from upwell.runtime.types import Floats, Indices, Vector

_MOST_TRIED = 48
_BATCHES, _BATCHES_FOLLOWED = 24, 4


def typical_row(X: Rows) -> Vector:
    """Each column's median."""
    # A column that is mostly empty has the median 0, and need not be made dense to find it.
    filled = np.flatnonzero(2 * (X != 0).sum(axis=0) >= X.shape[0])
    medians = np.zeros(X.shape[1], np.float32)
    medians[filled] = np.quantile(dense(X[:, filled]), 0.5, axis=0, method="lower")
    return medians


def effects(
    row: Rows, typical: Vector, owners: Indices, score: Callable[[Rows], Floats]
) -> dict[int, float]:
    """What each owner of features adds to the `score` of one row, the largest first.

    It is the mean of what the row loses when they take the typical row's values, and of what the
    typical row gains when it takes theirs. The latter shows a cause that others make redundant.
    """
    cells = dense(row)[0]
    unusual = np.flatnonzero(cells != typical)
    active = np.union1d(unusual, np.flatnonzero(typical))

    def measure(parts: list[Indices]) -> Floats:
        inside = np.array([np.isin(owners[active], part) for part in [owners[:0], *parts]])
        mixed = np.where(np.vstack([inside, ~inside]), cells[active], typical[active])
        starts, shape = np.arange(len(mixed) + 1) * len(active), (len(mixed), len(cells))
        rows = sp.csr_array((mixed.ravel(), np.tile(active, len(mixed)), starts), shape)
        added, removed = np.split(score(rows if sp.issparse(row) else rows.toarray()), 2)
        return (added[1:] - added[0] + removed[0] - removed[1:]) / 2

    candidates = np.unique(owners[unusual])
    while len(candidates) > _MOST_TRIED:  # Many columns are narrowed down in batches.
        batches = np.array_split(candidates, _BATCHES)
        strongest = np.argsort(-measure(batches))[:_BATCHES_FOLLOWED]
        candidates = np.concatenate([batches[each] for each in strongest])
    found = measure(list(candidates[:, None]))
    return {int(candidates[each]): float(found[each]) for each in np.argsort(-found)}
