"""Find the windows that were cut from one recording, even if each was then scaled and rounded."""

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial import KDTree

from upwell.domains.series.layout import ends
from upwell.runtime.types import Floats, Indices
from upwell.tables.profile import grids

_PROBES = (64, 32, 16, 8)
"""Lengths of the stretches by which windows are found. Coarse or held readings need long ones."""
_PARTS, _TRIED, _JUDGED = 8, 4, 64
_TOLERANCE, _MOST_DISTANCE = 1e-4, 0.1
"""Between stretches of size 1: for want of precision, and for rounding."""
_LEAST_SPREAD = 12
"""In steps of the rounding. Coarser windows must agree exactly, or steady waves would all pass."""
_SPARE_BITS = 4
"""The evidence that two windows must share, beyond what the best of all pairs has by chance."""


def timeline(series: Floats) -> Indices | None:
    """Each window's start and end on a line that keeps recordings apart, if any overlap."""
    changes = np.diff(series[:_JUDGED]).round(9).swapaxes(0, 1)
    links = _links(series[:, np.argmax([len(np.unique(each)) for each in changes])])
    if not any(offset for own in links for _, offset in own):  # Mere copies are found elsewhere.
        return None
    gap, starts = (len(series) + 1) * 2 * series.shape[2], {}
    for first in range(len(series)):
        waiting = [(first, first * gap)]
        while waiting:
            i, start = waiting.pop()
            if i not in starts:
                starts[i] = start
                waiting += [(j, start + offset) for j, offset in links[i]]
    return np.array([(starts[i], starts[i] + n) for i, n in enumerate(ends(series)[1])])


def _links(windows: Floats) -> list[list[tuple[int, int]]]:
    """For each window, some that agree with it where both run, and how much later they start."""
    values = windows[:_JUDGED][~np.isnan(windows[:_JUDGED])][:, None]
    grid = grids(values, abs(values).max(axis=0, initial=0), np.array([2.0**-23]))[0]
    step, needed = 1 / grid if grid else 0.0, np.log2(len(windows) * windows.size) + _SPARE_BITS
    links: list[list[tuple[int, int]]] = [[] for _ in windows]
    placed, spread = np.zeros(len(windows), bool), pd.DataFrame(windows[:_JUDGED].T).std().mean()
    for probe in (each for each in _PROBES if each < windows.shape[1]):
        for i, j, offset in _candidates(windows, np.flatnonzero(~placed), probe, step):
            a, b = windows[i, max(offset, 0) :], windows[j, max(-offset, 0) :]
            if not placed[j] and _evidence(a[: len(b)], b[: len(a)], step, spread) > needed:
                links[i].append((j, offset))
                links[j].append((i, -offset))
                placed[j] = offset > 0  # One earlier window is enough to place it.
    return links


def _shapes(window: Floats, probe: int) -> tuple[Floats, Floats]:
    """Each stretch as the means of its parts, with level 0 and size 1, and its size before."""
    width = probe // _PARTS
    smooth = np.convolve(window, np.ones(width) / width, "valid")
    means = sliding_window_view(smooth, probe - width + 1)[:, ::width]
    centred = means - means.mean(axis=1, keepdims=True)
    sizes = np.linalg.norm(centred, axis=1)
    # A stretch that changes only once has the shape of any other such.
    sizes[np.count_nonzero(np.diff(means), axis=1) < 2] = np.nan
    return centred / sizes[:, None], sizes


def _candidates(windows: Floats, sought: Indices, probe: int, step: float) -> Indices:
    """Rows (i, j, offset), the likeliest first, where window i has the beginning of a sought j."""
    heads = []
    for j in sought:
        shapes, sizes = _shapes(windows[j], probe)
        heads += [(j, at, shapes[at]) for at in np.flatnonzero(sizes > 0)[:1]]
    if not heads:
        return np.empty((0, 3), int)
    owners, firsts, beginnings = map(np.array, zip(*heads, strict=True))
    tree, rounding, found = KDTree(beginnings), 3 * step * np.sqrt(_PARTS / probe), []
    for i, window in enumerate(windows):
        shapes, sizes = _shapes(window, probe)
        places = np.flatnonzero(sizes > 0)
        limits = np.minimum(_TOLERANCE + rounding / sizes[places], _MOST_DISTANCE)
        gaps, nearest = tree.query(shapes[places], 2, distance_upper_bound=limits.max(initial=0))
        near = gaps < limits[:, None]
        offsets = places[near.nonzero()[0]] - firsts[nearest[near]]
        found.append([np.full(near.sum(), i), owners[nearest[near]], offsets, gaps[near]])
    table = pd.DataFrame(np.hstack(found).T, columns=["i", "j", "offset", "gap"])
    likeliest = table[table["i"] != table["j"]].sort_values("gap").groupby("j").head(_TRIED)
    return likeliest.to_numpy(int)[:, :3]


def _evidence(a: Floats, b: Floats, step: float, spread: float) -> float:
    """In bits, how unlikely chance is to make two stretches this alike but for level and scale."""
    known = ~np.isnan(a + b)
    a, b = a[known] - a[known].mean(), b[known] - b[known].mean()
    scale = np.sqrt((a @ a) / (b @ b))
    error, rounding = np.std(a - scale * b), step * (1 + scale) / 4
    if error < _TOLERANCE * a.std():  # Chance far less often gives the very same numbers.
        noise = max(_TOLERANCE * a.std(), step / 10)
    elif error < rounding * (1 + len(a) ** -0.5) and spread > _LEAST_SPREAD * step:
        noise = rounding
    else:
        return 0.0
    # A reading counts as far as those before it fail to foretell it. Smooth curves are thinned.
    changes = [np.diff(a[::every]) for every in (1, 2, 4)]
    surprises = [np.minimum(abs(each[1:]), abs(np.diff(each))) for each in changes]
    return max(np.log2(np.maximum(each / noise, 1)).sum() for each in surprises)
