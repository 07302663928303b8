"""Near rows of the same class, for all classes at once."""

import numpy as np

from upwell.runtime.threads import row_slices
from upwell.runtime.types import Indices, Matrix


def nearest_in_class(rows: Matrix, edges: Indices, run: int, count: int) -> Indices:
    """Each row's `count` nearest others, nearest first, within a `run` of its class's rows.

    Class k is rows `edges[k]` to `edges[k + 1]`. Their order is random, and so is a run. A class's
    last run reaches back to fill up. Where a class is too small, the row itself follows the others.
    """
    sizes = edges[1:] - edges[:-1]
    run = min(run, int(sizes.max()))
    runs, own = -(-sizes // run), np.arange(run, dtype=np.int32)
    first = (edges[:-1] - run * (runs.cumsum() - runs)).repeat(runs) + run * np.arange(runs.sum())
    first, stop = first[:, None], edges[1:, None].repeat(runs, axis=0)
    start = np.maximum(edges[:-1, None].repeat(runs, axis=0), np.minimum(first, stop - run))
    members = start + own
    inside = members < stop
    nearest = np.empty((len(members), run, min(count, run)), np.intp)
    for part in row_slices(len(members), 4 * run * (run + rows.shape[1])):  # to stay in the cache
        near = rows.take(members[part], axis=0, mode="clip")
        near -= near[:, :1].copy()  # Far from the origin, float32 would lose the distances.
        distances = near @ near.mT
        # This makes it distance² / 2, up to a term that is the same along a row.
        halves = np.where(inside[part], distances[:, own, own] / 2, np.float32(2e38))
        np.subtract(halves[:, None], distances, out=distances)
        distances[:, own, own] = 1e38
        nearest[part] = _smallest(distances, count)
    return (start[:, :, None] + nearest)[(first <= members) & inside]


def _smallest(values: Matrix, count: int) -> Indices:
    """The positions of the least values along the last axis, which are overwritten."""
    lines = values.reshape(-1, values.shape[-1])
    found = np.empty((min(count, lines.shape[1]), len(lines)), np.intp)
    starts = np.arange(0, lines.size, lines.shape[1])
    for positions in found:  # For a few, this is several times as quick as `argpartition`.
        lines.argmin(axis=1, out=positions)
        lines.ravel()[starts + positions] = np.inf
    return found.T.reshape(*values.shape[:-1], -1)
