"""Put spectra with different calibrations on the same channels, losing no count."""

import zlib
from collections import Counter

import numpy as np

from upwell.runtime.types import Floats

_TOLERANCE = 0.01
"""Edges that agree to this share of a channel differ by rounding in the files."""


def common_edges(calibrations: list[Floats]) -> Floats:
    """The most frequent edges (the coarsest, in a tie), extended to cover all the others."""
    uses = Counter(edges.tobytes() for edges in calibrations)
    distinct = [np.frombuffer(key) for key in uses]
    edges = max(distinct, key=lambda each: (uses[each.tobytes()], np.ptp(each) / len(each)))
    first, last = np.diff(edges)[[0, -1]]
    below = np.ceil((edges[0] - min(each[0] for each in distinct)) / first - _TOLERANCE)
    above = np.ceil((max(each[-1] for each in distinct) - edges[-1]) / last - _TOLERANCE)
    before = edges[0] - first * np.arange(below, 0, -1)
    return np.concatenate([before, edges, edges[-1] + last * np.arange(1, above + 1)])


def rebin(counts: Floats, edges: Floats, target: Floats) -> Floats:
    """Share each channel's counts among the target channels that it overlaps.

    Whole counts are dealt out at random, which keeps them whole and Poisson. Sharing in
    proportion would smooth the noise, and a classifier could tell the calibrations apart by it.
    The draw depends on the counts alone. Counts outside `target` go to its end channels.
    """
    # Edges below 0 keV only extend a fitted curve, and N42 cannot hold them all.
    slack = _TOLERANCE * np.diff(target).min()
    if len(edges) == len(target) and np.abs(edges.clip(0) - target.clip(0)).max() < slack:
        return counts
    cuts = np.union1d(edges, target[(target > edges[0]) & (target < edges[-1])])
    source = np.searchsorted(edges, cuts[:-1], side="right") - 1
    destination = np.searchsorted(target, cuts[:-1], side="right") - 1
    shares = np.diff(cuts) / np.diff(edges)[source]
    if (counts % 1 == 0).all() and (counts >= 0).all():
        # Right-aligned, because multinomial gives the last place whatever rounding leaves over.
        place = np.arange(len(source)) - np.searchsorted(source, source, side="right")
        odds = np.zeros((len(counts), -place.min()))
        odds[source, place] = shares
        rng = np.random.default_rng(zlib.crc32(counts.tobytes()))
        pieces = rng.multinomial(counts.astype(np.int64), odds)[source, place]
    else:
        pieces = counts[source] * shares
    return np.bincount(destination.clip(0, len(target) - 2), pieces, len(target) - 1).astype(float)
