"""The donors: the majority rows whose residuals the default borrows."""

from itertools import pairwise

import numpy as np

from upwell.generators.base import Majority
from upwell.generators.default.statistics import TINY
from upwell.generators.default.tails import Tails, compress
from upwell.runtime.types import Indices, Matrix, Vector

_PEER_SEARCH_ROWS = 32  # a search of all donors classified no better


def learn_donors(
    majority: Majority, tails: Tails
) -> tuple[Matrix, Indices, Matrix, Vector, Vector]:
    """The compressed rows, their peers, each class's mean, and the pooled mean and variance."""
    edges = np.searchsorted(majority.classes, np.arange(majority.classes[-1] + 2))
    parts = [compress(majority.rows[a:b], True, *tails) for a, b in pairwise(edges)]
    rows, means, scatters = zip(*parts, strict=True)
    peers = np.concatenate([a + find_peers(part) for a, part in zip(edges, rows, strict=False)])
    donors, class_means = rows[0] if len(rows) == 1 else np.vstack(rows), np.array(means)
    mean = np.diff(edges).astype(np.float32) @ class_means / len(donors)
    return donors, peers, class_means, mean, np.sum(scatters, axis=0) / len(donors) + TINY


def find_peers(rows: Matrix) -> Indices:
    """Each row's nearest other within its run of rows. Their order is random, and so is a run."""
    size = min(_PEER_SEARCH_ROWS, len(rows))
    whole = len(rows) // size * size
    peers = np.empty(len(rows), np.intp)
    if whole < len(rows):
        peers[-size:] = len(rows) - size + find_peers(rows[-size:])
    runs, own = rows[:whole].reshape(whole // size, size, -1), np.arange(size)
    closeness = runs @ runs.mT  # becomes -distance² / 2, up to a term that is the same along a row
    closeness -= closeness[:, own, own][:, None] / 2
    closeness[:, own, own] = -np.inf
    peers[:whole] = (closeness.argmax(axis=2) + np.arange(0, whole, size)[:, None]).ravel()
    return peers
