"""Nearest neighbours among the minority rows, in time that grows as n log n."""

from collections.abc import Iterator

import numpy as np

from upwell.runtime.types import Indices, Matrix

LEAF_ROWS = 2048


def nearest_neighbours(rows: Matrix, count: int) -> Indices:
    """Each row's nearest `count` others, nearest first, or all others if there are fewer.

    Exact up to `LEAF_ROWS` rows. More are first split into compact groups, searched one by one.
    A single row is its own neighbour.
    """
    if len(rows) == 1:
        return np.zeros((1, 1), np.intp)
    count = min(count, len(rows) - 1)
    neighbours = np.empty((len(rows), count), np.intp)
    for group in _groups(rows, np.arange(len(rows)), max(LEAF_ROWS, 2 * count + 2)):
        centred = rows[group] - rows[group].mean(axis=0, dtype=np.float64)
        distances = centred @ centred.T
        halves = distances.diagonal() / 2
        np.subtract(halves, distances, out=distances)
        distances += halves[:, None]
        np.fill_diagonal(distances, np.inf)
        # Positive floats order as their bits do. With each row's number in the lowest bits, a
        # plain partition finds the neighbours, and is far quicker than `argpartition`.
        keys, numbers = distances.view(np.int64), (1 << len(group).bit_length()) - 1
        keys &= np.iinfo(np.int64).max ^ numbers
        keys |= np.arange(len(group))
        keys.partition(count - 1)
        neighbours[group] = group[np.sort(keys[:, :count]) & numbers]
    return neighbours


def squared_distances(rows: Matrix, centres: Matrix) -> Matrix:
    norms = np.vecdot(rows, rows)[:, None] + np.vecdot(centres, centres)
    return np.maximum(norms - 2 * (rows @ centres.T), 0)


def _groups(rows: Matrix, members: Indices, limit: int) -> Iterator[Indices]:
    """Halve `members` along a direction of wide spread until each part is within `limit`."""
    if len(members) <= limit:
        yield members
        return
    centred = rows[members]
    centred -= centred.mean(axis=0)
    along = centred @ centred[np.einsum("ij,ij->i", centred, centred).argmax()]
    along = centred @ (along @ centred / len(members))
    halves = np.array_split(members[along.argsort(kind="stable")], 2)
    del centred
    for half in halves:
        yield from _groups(rows, half, limit)
