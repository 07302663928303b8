"""The common rows that lend their variation to the default, straightened."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from upwell.generators.base import Majority
from upwell.generators.default.straightening import Straightening
from upwell.runtime.types import Indices, Matrix, Vector

LEAST_VARIANCE = np.float32(1e-12)
_GROUP = 32
"""A donor's peer is the nearest among this many. A search of all donors did no better."""


class Donors(NamedTuple):
    rows: Matrix
    peers: Indices
    """For each donor, another that resembles it."""
    classes: Indices
    means: Matrix
    """Of each class."""
    turns: Indices
    """The order of use, which mixes the classes."""


def learn_donors(
    majority: Majority, straightening: Straightening, rng: np.random.Generator
) -> tuple[Donors, Vector, Vector]:
    """The donors, their mean, and their variance within the classes."""
    edges = np.searchsorted(majority.classes, np.arange(majority.classes[-1] + 2))
    parts = [straightening.apply(majority.rows[a:b], common=True) for a, b in pairwise(edges)]
    rows, means, scatters = zip(*parts, strict=True)
    peers = [start + _peers(part) for start, part in zip(edges[:-1], rows, strict=True)]
    donors = Donors(
        rows=rows[0] if len(rows) == 1 else np.vstack(rows),
        peers=np.concatenate(peers),
        classes=majority.classes,
        means=np.array(means),
        turns=rng.permutation(edges[-1]),
    )
    count = np.float32(edges[-1])
    mean = np.diff(edges).astype(np.float32) @ donors.means / count
    return donors, mean, np.sum(scatters, axis=0) / count + LEAST_VARIANCE


def _peers(rows: Matrix) -> Indices:
    """The rows are in random order, so a run of them is a random group."""
    size = min(_GROUP, len(rows))
    whole = len(rows) // size * size
    peers = np.empty(len(rows), np.intp)
    if whole < len(rows):
        peers[-size:] = len(rows) - size + _peers(rows[-size:])
    groups, own = rows[:whole].reshape(whole // size, size, -1), np.arange(size)
    closeness = groups @ groups.transpose(0, 2, 1)
    closeness -= closeness[:, own, own][:, None] / 2
    closeness[:, own, own] = -np.inf
    peers[:whole] = (closeness.argmax(axis=2) + np.arange(0, whole, size)[:, None]).ravel()
    return peers
