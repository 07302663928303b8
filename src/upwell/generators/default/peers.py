"""Near rows of the same class, for all classes at once."""

import numpy as np

from upwell.runtime.threads import row_slices
from upwell.runtime.types import Indices, Matrix

_SHORT_RUN = 12


def nearest_in_class(rows: Matrix, edges: Indices, run: int, count: int) -> Indices:
    """Each row's `count` nearest others, nearest first, within a `run` of its class's rows.

    Class k is rows `edges[k]` to `edges[k + 1]`. Their order is random, and so is a run. A class's
    last run reaches back to fill up. Where a class is too small, the row itself follows the others.
    """
    sizes = edges[1:] - edges[:-1]
    run = min(run, int(sizes.max()))
    nearest = np.empty((len(rows), min(count, run)), np.intp)
    # A run costs its whole length, so small classes take short ones.
    lengths = np.minimum(np.where(sizes <= _SHORT_RUN, _SHORT_RUN, run), run)
    for length in set(lengths.tolist()):
        chosen = lengths == length
        found = _nearest_in_runs(rows, edges[:-1][chosen], sizes[chosen], length, count)
        nearest[chosen.repeat(sizes)] = found
    return nearest


def _nearest_in_runs(
    rows: Matrix, starts: Indices, sizes: Indices, run: int, count: int
) -> Indices:
    runs, own = -(-sizes // run), np.arange(run, dtype=np.int32)
    first = (starts - run * (runs.cumsum() - runs)).repeat(runs) + run * np.arange(runs.sum())
    first, stop = first[:, None], (starts + sizes)[:, None].repeat(runs, axis=0)
    start = np.maximum(starts[:, None].repeat(runs, axis=0), np.minimum(first, stop - run))
    members = start + own
    inside = members < stop
    nearest = np.empty((len(members), run, min(count, run)), np.intp)
    for part in row_slices(len(members), 4 * run * (run + rows.shape[1])):  # to stay in the cache
        near = rows.take(members[part], axis=0, mode="clip")
        near -= near[:, :1].copy()  # Far from the origin, float32 would lose the distances.
        distances = near @ near.mT
        halves = np.where(inside[part], distances[:, own, own] / 2, np.float32(1e38))
        np.subtract(halves[:, None], distances, out=distances)
        distances += halves[:, :, None]  # half the squared distance
        distances[:, own, own] = 1e37
        nearest[part] = _smallest(distances, count)
    return (start[:, :, None] + nearest)[(first <= members) & inside]


def _smallest(values: Matrix, count: int) -> Indices:
    """The positions of the least of up to 256 values along the last axis, which are overwritten."""
    if count == 1:
        return values.argmin(axis=-1)[..., None]
    # Positions replace the last bits, since a sort is several times as quick as `argpartition`.
    bits = values.view(np.int32)
    bits &= ~255
    bits |= np.arange(bits.shape[-1], dtype=np.int32)
    bits.sort()
    return bits[..., :count].astype(np.intp) & 255
