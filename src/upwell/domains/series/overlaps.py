"""Find the windows that were cut from one recording, even if each was then scaled by itself."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial import KDTree
from scipy.stats import entropy

from upwell.domains.series.layout import ends
from upwell.runtime.types import Floats, Indices

_FEWEST_CHANGES, _BITS = 7, 36
"""What two windows must share, so that they do not agree by chance."""
_TOLERANCE = 1e-4


def timeline(series: Floats) -> Indices | None:
    """Each window's start and end on a line that keeps recordings apart, if any overlap."""
    sample = np.diff(series[:64]).round(9).swapaxes(0, 1)
    bits = [
        entropy(np.unique(each[each == each], return_counts=True)[1], base=2) for each in sample
    ]
    changes, gap = np.diff(series[:, np.argmax(bits)]), (len(series) + 1) * 2 * series.shape[2]
    probe = max(_FEWEST_CHANGES, int(_BITS / (max(bits) + 1e-3)))
    links, starts = _links(changes, probe) if changes.shape[1] > probe else [], {}
    if not any(offset for own in links for _, offset in own):  # Mere copies are found elsewhere.
        return None
    for first in range(len(series)):
        waiting = [(first, first * gap)]
        while waiting:
            i, start = waiting.pop()
            if i not in starts:
                starts[i] = start
                waiting += [(j, start + offset) for j, offset in links[i]]
    return np.array([(starts[i], starts[i] + n) for i, n in enumerate(ends(series)[1])])


def _links(changes: Floats, probe: int) -> list[list[tuple[int, int]]]:
    """For each window, those that agree with it to the end, and how much later they start."""
    stretches = sliding_window_view(changes, probe, axis=1)
    sizes = sliding_window_view(abs(changes), probe, axis=1).sum(axis=2)
    telling = (sliding_window_view(changes != 0, probe, axis=1).mean(axis=2) > 0.25) & (sizes > 0)
    rows = np.flatnonzero(telling.any(axis=1))
    firsts = telling.argmax(axis=1)
    beginnings = KDTree(stretches[rows, firsts[rows]] / sizes[rows, firsts[rows], None])
    links: list[list[tuple[int, int]]] = [[] for _ in changes]
    for i in rows:
        places = np.flatnonzero(telling[i])
        probes = stretches[i, places] / sizes[i, places, None]
        found = beginnings.query(probes, p=np.inf, distance_upper_bound=_TOLERANCE)[1]
        for at, j in zip(places[found < len(rows)], rows[found[found < len(rows)]], strict=True):
            a, b = changes[i, at:] / sizes[i, at], changes[j, firsts[j] :] / sizes[j, firsts[j]]
            if i != j and not (abs(a[: len(b)] - b[: len(a)]) > 10 * _TOLERANCE).any():
                links[i].append((j, at - firsts[j]))
                links[j].append((i, firsts[j] - at))
    return links
