"""Narrow bands that a minority crowds amid the other rows, as card tests do the smallest amounts.

A step of the usual size would leave such a band, and fill the majority's values with new rows.
"""

from functools import cache, lru_cache

import numpy as np
from scipy.special import bdtrc, binom

from upwell.runtime.thinning import thinned
from upwell.runtime.types import Floats, Indices, Mask
from upwell.tables.signatures import Marks, probed_rows, without_copies

_MOST_CLASSES, _MOST_LINES = 12, 2048
"""More minority classes, or more classes times columns, are searched as one class."""
_CELLS, _FIRST_ROWS, _MOST_TESTED = 8192, 24, 24
_FEWEST_ROWS, _SHARES = 4, (0.1, 0.15, 0.3, 0.6)
"""A window is a run of a class's sorted values, which holds one of these shares of them."""
_NARROW = 0.1
"""A band's width, were it to hold all the minority as densely, over the others' inner span."""
_WIDEST_SPAN, _LEAST_DENSITY = 3.5, 0.1
"""That span, from the 10th to the 90th percentile, is under so many standard deviations, and each
deviation near a band holds at least that share of the others."""
_LEAST_RATIO, _CHANCE = 5, 0.01
_MODE_SHARE, _MODE_ODDS, _MODE_ROWS = 0.6, 8, 256
_NEAR, _LEAST_NEAR = np.array([[-0.25], [0.25]]), 0.05
"""A band lies amid the others if within that share of their span lies that share of them."""
_MOST_BANDED, _FEW, _LARGE_SHARE, _LARGE_ROWS = 0.125, 3, 0.4, 5


def find_bands(
    raw: Floats, minority: Mask, classes: Indices, scale: Floats, varied: Mask, levelled: Mask
) -> Marks:
    """The cells that lie in a band, or have the one value that nearly all of their class has."""
    others, codes = probed_rows(minority)[1], np.flatnonzero(np.bincount(classes[minority]))
    bands: Marks = []
    modes: Marks = []
    apart = len(codes) <= min(_MOST_CLASSES, _MOST_LINES / len(scale))
    for own in (classes == codes[:, None]) if apart else [minority]:
        at = thinned(probed_rows(own)[0], max(_CELLS // len(scale), _FIRST_ROWS))
        rows = without_copies(raw[at])
        if len(rows) >= _FEWEST_ROWS and len(others):
            found = _in_bands(raw, rows, others, np.flatnonzero(varied), scale)
            bands += [(j, cells & own) for j, cells in found]
            found = _at_modes(raw, rows, others, varied | levelled)
            modes += [(j, cells & own) for j, cells in found]
    # A row in many bands is of a tight class, and to keep them all would give copies of it.
    most = min(max(_MOST_BANDED * len(scale), _FEW), max(len(scale) - 1, 1))
    loose = sum(cells for _, cells in bands) <= most
    return modes + [(j, kept) for j, cells in bands if (kept := cells & loose).any()]


def _in_bands(raw: Floats, rows: Floats, others: Indices, columns: Indices, scale: Floats) -> Marks:
    """`rows` are the minority's, and `others` the places of the majority's."""
    chance, marks = _CHANCE / max(len(columns), 1), []
    lines, windows = np.sort(rows.T[columns]), _windows(len(rows))
    widths = lines[:, windows[1]] - lines[:, windows[0]]
    widths[widths == 0] = np.nan  # One value is a signature, or else a matter of rounding.
    least = np.fmin.reduce(widths / _widest(len(rows), chance), axis=1) / scale[columns]
    for k in least.argsort()[: min(np.sum(least < 1), _MOST_TESTED)].tolist():
        cells = np.sort(raw[others, j := int(columns[k])])
        if len(cells := cells[: cells.searchsorted(np.inf)]) < _FEWEST_ROWS:
            continue
        low, high = np.sort(_bands(lines[k], cells, windows[:, widths[k] > 0], chance))
        if len(low):
            own, inside = (
                low.searchsorted(x, "right") > high.searchsorted(x) for x in (lines[k], raw[:, j])
            )
            # A large band probably reaches further than its rows can show.
            marks.append((j, inside | (own.sum() > max(_LARGE_SHARE * len(rows), _LARGE_ROWS))))
    return marks


def _at_modes(raw: Floats, rows: Floats, others: Indices, tried: Mask) -> Marks:
    first = rows[:_FIRST_ROWS]
    repeating = (first[1:] == first[:-1]).sum(axis=0) >= len(first) // 4
    if not len(columns := np.flatnonzero(tried & repeating)):
        return []
    modes = np.sort(cells := rows[:, columns], axis=0)[len(rows) // 2]
    counts = (cells == modes).sum(axis=0)
    rest = raw[others[:: 1 + len(others) // _MODE_ROWS]][:, columns]
    usual = ((rest == modes).sum(axis=0) + 1) / (len(rest) + 1)
    found = counts * (1 - usual) > _MODE_ODDS * usual * (len(rows) - counts + 0.5)
    found &= counts > _MODE_SHARE * len(rows)
    found &= bdtrc(counts - 1, len(rows), usual) * tried.sum() < _CHANCE / 10
    return [(j, raw[:, j] == modes[k]) for k, j in enumerate(columns.tolist()) if found[k]]


@cache
def _windows(count: int) -> Indices:
    """The first and last places of runs of several lengths, among `count` sorted values."""
    runs = sorted({max(int(share * count), _FEWEST_ROWS) - 1 for share in _SHARES})
    return np.hstack([[np.arange(count - run), np.arange(run, count)] for run in runs])


@lru_cache
def _widest(count: int, chance: float) -> Floats:
    """In standard deviations, the greatest width at which each window is worth testing."""
    inner = np.diff(_windows(count), axis=0)[0]
    unlikely = (chance / count / binom(count - 1, inner)) ** (1 / inner) / _LEAST_DENSITY
    return np.minimum(_NARROW * _WIDEST_SPAN * inner / count, unlikely)


def _bands(own: Floats, others: Floats, windows: Indices, chance: float) -> Floats:
    """The ends of those `windows` of the minority's sorted values that are bands."""
    ends, inner = own[windows], windows[1] - windows[0]
    usual = _count_between(others, *ends)
    band = inner * len(others) > _LEAST_RATIO * (usual + 1) * len(own)
    if band.any():
        share = (len(own) - inner[band] / 2) / (len(own) + len(others))
        band[band] = bdtrc(inner[band] - 1, (inner + usual)[band], share) * len(own) < chance
    if band.any():
        middle = others[len(others) // 10 : len(others) - len(others) // 10]
        # A gap that the minority does not cross adds nothing to a step.
        below = own.searchsorted(middle[:-1] + (gaps := np.diff(middle)) / 2)
        span = middle[-1] - middle[0] - gaps[below % len(own) == 0].max(initial=0)
        band &= (ends[1] - ends[0]) * len(own) < _NARROW * span * inner
        band &= _count_between(others, *(ends + _NEAR * span)) > _LEAST_NEAR * len(others)
    return ends[:, band]


def _count_between(ordered: Floats, low: Floats, high: Floats) -> Indices:
    return ordered.searchsorted(high, "right") - ordered.searchsorted(low)
