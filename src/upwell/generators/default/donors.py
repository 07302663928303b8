"""The donors: the majority rows whose residuals the default borrows."""

from itertools import pairwise

import numpy as np

from upwell.generators.base import Majority
from upwell.generators.default.statistics import TINY
from upwell.generators.default.tails import Tails, compress
from upwell.runtime.threads import row_slices
from upwell.runtime.types import Indices, Matrix, Vector

_PEER_SEARCH_ROWS = 32  # a search of all donors classified no better


def learn_donors(
    majority: Majority, tails: Tails
) -> tuple[Matrix, Indices, Matrix, Vector, Vector]:
    """The compressed rows, their peers, each class's mean, and the pooled mean and variance."""
    edges = np.searchsorted(majority.classes, np.arange(majority.classes[-1] + 2))
    parts = [compress(majority.rows[a:b], True, *tails) for a, b in pairwise(edges)]
    rows, means, scatters = zip(*parts, strict=True)
    donors, class_means = rows[0] if len(rows) == 1 else np.vstack(rows), np.array(means)
    peers = find_peers(donors, edges)
    mean = np.diff(edges).astype(np.float32) @ class_means / len(donors)
    return donors, peers, class_means, mean, np.sum(scatters, axis=0) / len(donors) + TINY


def find_peers(rows: Matrix, edges: Indices) -> Indices:
    """Each row's nearest other within a run of its class. Their order is random, and so is a run.

    A class's last run reaches back to fill up, and is padded if the class is too small for that.
    """
    size, own = _PEER_SEARCH_ROWS, np.arange(_PEER_SEARCH_ROWS)
    first, start, stop = np.array(
        [
            (at, max(a, min(at, b - size)), b)
            for a, b in pairwise(edges.tolist())
            for at in range(a, b, size)
        ]
    ).T[:, :, None]
    members = start + own
    closeness = np.empty((len(members), size, size), np.float32)
    for part in row_slices(len(members), 4 * size * rows.shape[1]):  # The copies stay in the cache.
        runs = rows.take(members[part], axis=0, mode="clip")
        np.matmul(runs, runs.mT, out=closeness[part])
    # This makes it -distance² / 2, up to a term that is the same along a row.
    closeness -= np.where(members < stop, closeness[:, own, own] / 2, np.inf)[:, None]
    closeness[:, own, own] = -np.inf
    return (start + closeness.argmax(axis=2))[(first <= members) & (members < stop)]
