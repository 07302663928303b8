"""Find the windows that were cut from one recording, even if each was then scaled by itself."""

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial import KDTree
from scipy.stats import entropy

from upwell.domains.series.layout import ends
from upwell.runtime.types import Floats, Indices
from upwell.tables.profile import grids

_FEWEST_CHANGES, _BITS = 7, 36
"""What two windows must share, so that they do not agree by chance."""
_TOLERANCE = 1e-4
_VARIED_BITS, _HELD_CHANGES = 4, 5
"""Where readings are held, a few changes suffice if they take many values."""
_LEAST_SIZE = 50
"""In steps of the rounding. A flatter stretch would agree with any other."""


def timeline(series: Floats) -> Indices | None:
    """Each window's start and end on a line that keeps recordings apart, if any overlap."""
    sample = np.diff(series[:64]).round(9).swapaxes(0, 1)
    bits = [*map(_bits, sample)]
    channel, gap = int(np.argmax(bits)), (len(series) + 1) * 2 * series.shape[2]
    probe, moving = max(_FEWEST_CHANGES, int(_BITS / (bits[channel] + 1e-3))), 0.25
    known = sample[channel][~np.isnan(sample[channel])]
    if _bits(known[known != 0]) > _VARIED_BITS:
        share = np.count_nonzero(known) / len(known)
        probe, moving = max(probe, round(_HELD_CHANGES / share)), min(moving, 0.7 * share)
    changes, starts = np.diff(series[:, channel]), {}
    error = _rounding_error(series[:64, channel])
    links = _links(changes, probe, moving, error) if changes.shape[1] > probe else []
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


def _bits(values: Floats) -> float:
    return entropy(np.unique(values[values == values], return_counts=True)[1], base=2)


def _rounding_error(windows: Floats) -> float:
    """The step that windows were rounded to after each was scaled. Others are rounded alike."""
    values = windows[~np.isnan(windows)][:, None]
    grid = grids(values, abs(values).max(axis=0, initial=0), np.array([2.0**-23]))[0]
    step, frame = 1 / grid if grid else 0.0, pd.DataFrame(windows.T)
    scaled = any(each.max() - each.min() <= step for each in (frame.mean(), frame.max()))
    return step if scaled and grid > 1 else 0.0


def _links(changes: Floats, probe: int, moving: float, error: float) -> list[list[tuple[int, int]]]:
    """For each window, those that agree with it to the end, and how much later they start.

    They are found by a stretch of `probe` changes, of which over the share `moving` are not 0.
    """
    stretches = sliding_window_view(changes, probe, axis=1)
    sizes = sliding_window_view(abs(changes), probe, axis=1).sum(axis=2)
    telling = sliding_window_view(changes != 0, probe, axis=1).mean(axis=2) > moving
    telling &= sizes > _LEAST_SIZE * error
    rows = np.flatnonzero(telling.any(axis=1))
    firsts = telling.argmax(axis=1)
    beginnings = KDTree(stretches[rows, firsts[rows]] / sizes[rows, firsts[rows], None])
    links: list[list[tuple[int, int]]] = [[] for _ in changes]
    for i in rows:
        places = np.flatnonzero(telling[i])
        probes = stretches[i, places] / sizes[i, places, None]
        limits = _TOLERANCE + 3 * error / sizes[i, places]
        distances, found = beginnings.query(probes, p=np.inf, distance_upper_bound=limits.max())
        for at, j in zip(places[distances < limits], rows[found[distances < limits]], strict=True):
            if i != j and _agree(changes[i, at:], changes[j, firsts[j] :], sizes[i, at], error):
                links[i].append((j, at - firsts[j]))
                links[j].append((i, firsts[j] - at))
    return links


def _agree(a: Floats, b: Floats, size: float, error: float) -> bool:
    """Whether these are the same changes but for their scale, and not by chance."""
    both = np.array([a[: len(b)], b[: len(a)]])
    a, b = both[:, ~np.isnan(both).any(axis=0)]
    scale = abs(a).sum() / abs(b).sum()
    slack = 1.5 * error * (1 + scale)
    if (abs(a - scale * b) > 10 * _TOLERANCE * size + slack).any():
        return False
    # A change is evidence as far as it differs from the last, so a smooth curve gives little.
    return not error or np.log2(1 + np.minimum(abs(a[1:]), abs(np.diff(a))) / slack).sum() > _BITS
