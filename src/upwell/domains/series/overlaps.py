"""Find the windows that were cut from one recording, even if each was then scaled and rounded."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree

from upwell.domains.series.agreement import Windows, evidence
from upwell.runtime.compiler import kernel
from upwell.runtime.types import Floats, Indices

_PROBES = ((256, True), (64, True), (32, True), (16, True), (8, True), (4, False))
"""Lengths of the stretches by which windows are found, and whether these may have been scaled."""
_PARTS, _TRIED, _JUDGED, _SHORT_OVERLAP, _STRETCHES_AT_ONCE = 8, 6, 96, 48, 1 << 22
_SPARE_BITS = 4
"""The evidence that two windows must share, beyond what the best of all pairs has by chance."""
_LEAST_SHARE, _LEAST_ERRORS = 0.3, 4.5
"""A stride must fit this share of the windows, and these standard errors more than by chance."""
_ENDS = np.array([(1, 0), (0, 0), (1, 1)])


class _Way(NamedTuple):
    """How a recording may have been cut."""

    shared: int
    scaled: bool
    in_order: bool


def timeline(series: Floats) -> Indices | None:
    """Each window's start and end on a line that keeps recordings apart, if any overlap."""
    windows = Windows.of(series)
    links = _proven_links(windows)
    links = np.vstack([links, _strided_links(windows, links)])
    if not links[:, 2].any():  # Mere copies are found elsewhere.
        return None
    starts = _placed(links, len(series), series.shape[2])
    return np.column_stack([starts, starts + windows.lengths])


def _proven_links(windows: Windows) -> Indices:
    """Rows (earlier window, later window, offset) that chance can't explain, the surest first."""
    (count, _, steps), lengths = windows.readings.shape, windows.lengths
    needed, sought = np.log2(count * count * steps) + _SPARE_BITS, np.arange(count)
    # A window is sought by the stretch at its first change, since flat ones are all alike.
    heads = np.argmax(np.diff(windows.bridged[:, 0]) != 0, axis=1)
    parts = np.array_split(np.arange(count), 1 + count * steps // _STRETCHES_AT_ONCE)
    found, strengths = [np.empty((0, 3), int)], [np.empty(0)]
    for probe, scaled in _PROBES:
        fits = sought[heads[sought] + probe <= lengths[sought]]
        wanted = _shapes(windows, fits, heads[fits], probe, scaled)
        for part in parts if len(fits) else ():
            owners, places = np.nonzero(np.arange(steps) + probe <= lengths[part, None])
            if not len(owners):
                continue
            near = _nearest(_shapes(windows, part[owners], places, probe, scaled), wanted)
            j = fits.repeat(near.shape[1])
            i, offset = part[owners[near.ravel()]], places[near.ravel()] - heads[j]
            links = np.where(offset < 0, [j, i, -offset], [i, j, offset]).T[i != j]
            i, j, offset = links.T
            shared = np.minimum(lengths[i] - offset, lengths[j])
            bits = evidence(windows, np.column_stack([i, offset, j, 0 * j, shared]), scaled)
            found.append(links[bits > needed])
            strengths.append(bits[bits > needed])
            # One earlier window is enough to place it.
            sought = np.setdiff1d(sought, found[-1][found[-1][:, 2] > 0, 1])
    links = np.vstack(found)[np.argsort(-np.hstack(strengths), kind="stable")]
    return links[~np.isin(links[:, 1], [j for j in set(links[:, 1]) if windows.repeats(j)])]


def _strided_links(windows: Windows, proven: Indices) -> Indices:
    """Links that prove little one by one, but fit many windows with one stride.

    A window's head is held against the tail of the row before it, or else against the likest
    tail. Heads against heads, and tails against tails, show how often they agree by chance.
    """
    lengths, longest = windows.lengths, windows.lengths.max()
    usual = np.bincount(lengths[proven[:, 0]] - proven[:, 2], minlength=1).argmax()

    def lead(way: _Way) -> float:
        later = np.flatnonzero(lengths > way.shared)
        later = later[:: 1 + len(later) // _JUDGED]
        fitted = (len(set(_joined(windows, later, way, ends)[0][:, 1])) for ends in _ENDS)
        if (real := next(fitted)) < _LEAST_SHARE * len(later):
            return 0.0
        chance = max(fitted)
        both = real + chance
        return (real - chance) / np.sqrt(both * (1 - both / (2 * len(later))) + 1)

    for in_order, most in ((True, longest), (False, min(longest, _SHORT_OVERLAP))):
        sizes = sorted({*range(1, most), int(usual)} - {0, longest})
        ways = [_Way(n, scaled, in_order) for n in sizes for scaled in (False, True)]
        if ways and lead(best := max(ways, key=lead)) > _LEAST_ERRORS:
            links, bits = _joined(windows, np.flatnonzero(lengths > best.shared), best, _ENDS[0])
            # A head that fits several tails equally, as an idle machine's does, shows nothing.
            return links[pd.Series(-bits).groupby(links[:, 1]).rank(method="max") == 1]
    return proven[:0]


def _joined(windows: Windows, later: Indices, way: _Way, ends: Indices) -> tuple[Indices, Floats]:
    """Links to `later` windows, and their bits, where these `ends` agree: 0 is head, 1 is tail."""
    n, scaled, in_order = way
    offsets, earlier = windows.lengths - n, later[:, None] - 1
    here, there = (end * offsets for end in ends)
    if not in_order:
        long = np.flatnonzero(offsets > 0)
        shapes = _shapes(windows, long, here[long], n, scaled)
        earlier = long[_nearest(shapes, _shapes(windows, later, there[later], n, scaled))]
    rows, tried = np.nonzero((earlier >= 0) & (earlier != later[:, None]) & (offsets[earlier] > 0))
    i, j = earlier[rows, tried], later[rows]
    bits = evidence(windows, np.column_stack([i, here[i], j, there[j], np.full_like(j, n)]), scaled)
    return np.column_stack([i, j, offsets[i]])[np.isfinite(bits)], bits[np.isfinite(bits)]


@kernel(allocates=True, fastmath=True)
def _shapes(windows: Windows, owners: Indices, starts: Indices, n: int, scaled: bool) -> Floats:
    """Each stretch as a few numbers: the means of its parts, added up over the channels."""
    shapes, means = np.zeros((len(owners), _PARTS)), np.zeros(min(n, _PARTS))
    for row, i in enumerate(owners):
        for c in range(windows.bridged.shape[1]):
            for k in range(len(means)):
                first, last, total = k * n // len(means), (k + 1) * n // len(means), 0.0
                for t in range(starts[row] + first, starts[row] + last):
                    total += windows.bridged[i, c, t]
                means[k] = total / (last - first)
            level, size = windows.levels[i, c], windows.spreads[i, c]
            if scaled:
                size = 1 / (means.std() + 1e-6)
                level = -size * means.mean()
            for k, each in enumerate(means):  # Each channel has its own order, so none cancel.
                shapes[row, (k * (2 * c + 1) + 3 * c) % _PARTS] += level + size * each
    return shapes


def _nearest(shapes: Floats, wanted: Floats) -> Indices:
    # Ties, as between periodic windows, would make the search quadratic.
    shapes += 1e-7 * (np.ptp(shapes) or 1) * np.random.default_rng(0).random(shapes.shape)
    tree = KDTree(shapes, 32, compact_nodes=False, balanced_tree=False)
    return tree.query(wanted, range(1, min(_TRIED, len(shapes)) + 1), eps=2)[1]


def _placed(links: Indices, count: int, steps: int) -> Indices:
    """The windows' starts. Where links disagree, the first holds."""
    groups, starts = DisjointSet(range(count)), np.arange(count) * 2 * (count + 1) * steps
    for i, j, offset in links.tolist():
        if not groups.connected(i, j):
            if groups.subset_size(i) < groups.subset_size(j):
                i, j, offset = j, i, -offset
            starts[list(groups.subset(j))] += starts[i] + offset - starts[j]
            groups.merge(i, j)
    return starts
