"""Narrow bands that a minority crowds amid the other rows, as card tests do the smallest amounts.

A step of the usual size would leave such a band, and fill the majority's values with new rows.
"""

from functools import cache

import numpy as np
from scipy.special import bdtrc

from upwell.runtime.types import Floats, Indices, Mask
from upwell.tables.signatures import probed_rows, without_copies

_AT_EACH_END, _MOST_TRIED = 64, 32
"""The columns of a wide table that are looked at, and the narrowest of them that are tested."""
_FEWEST_ROWS, _SHARES = 4, (0.1, 0.15, 0.3, 0.6)
_NARROW = 0.1
"""A band's width, were it to hold all the minority as densely, over the others' inner span."""
_WIDEST_SPAN = 3.5
"""Of that span, from the 10th to the 90th percentile, in standard deviations."""
_LEAST_RATIO, _CHANCE, _MODE_SHARE, _MODE_RATIO = 5, 0.01, 0.6, 3
_NEAR, _LEAST_NEAR = np.array([[-0.25], [0.25]]), 0.05
"""A band lies amid the others if within that share of their span lies that share of them."""
_MOST_BANDED, _FEW, _LARGE_SHARE, _LARGE_ROWS = 0.125, 3, 0.4, 5


def find_bands(raw: Floats, minority: Mask, columns: Indices, scale: Floats) -> dict[int, Mask]:
    """By column, the rows whose cell lies in a band."""
    own, others = probed_rows(minority)
    columns = np.delete(columns, np.s_[_AT_EACH_END:-_AT_EACH_END])
    lines = np.sort(without_copies(raw[own[:, None], columns]).T)
    if (count := lines.shape[1]) < _FEWEST_ROWS:
        return {}
    windows = first, last = _windows(count)
    widths = (lines[:, last] - lines[:, first]) * (count / (last - first))
    widths[widths == 0] = np.nan  # One value is a signature, or else a matter of rounding.
    least = np.fmin.reduce(widths, axis=1) / scale[columns]
    if not len(tried := np.flatnonzero(least < _NARROW * _WIDEST_SPAN)):
        return {}
    tried = tried[least[tried].argsort()[:_MOST_TRIED]]
    majority, found = np.sort(raw[others, columns[tried, None]]), {}
    for k, cells in zip(tried.tolist(), majority, strict=True):
        if len(cells := cells[: cells.searchsorted(np.inf)]) < _FEWEST_ROWS:
            continue
        low, high = _bands(lines[k], cells, windows, widths[k], _CHANCE / len(columns))
        if len(low):
            column = raw[:, j := int(columns[k]), None]
            inside = ((low <= column) & (column <= high)).any(axis=1)
            # A large band probably reaches further than its rows can show.
            found[j] = inside | (inside[own].sum() > max(_LARGE_SHARE * len(own), _LARGE_ROWS))
    # A class that is narrow in many columns is tight, and keeping them all would give copies.
    return found if len(found) <= max(_MOST_BANDED * len(scale), _FEW) else {}


def find_modes(raw: Floats, minority: Mask, columns: Indices) -> dict[int, Mask]:
    """The same for few-valued `columns`: a middle level that most of the minority has."""
    own, others = probed_rows(minority)
    if not (len(columns) and len(others)):
        return {}
    cells = without_copies(raw[own])[:, columns]
    modes = np.sort(cells, axis=0)[len(cells) // 2]
    shares = (cells == modes).mean(axis=0)
    likely = shares > _MODE_SHARE
    rest, modes, shares = raw[others[:, None], columns[likely]], modes[likely], shares[likely]
    below, at, above = (test(rest, modes).mean(axis=0) for test in (np.less, np.equal, np.greater))
    found = (shares > _MODE_RATIO * at) & (np.minimum(below, above) > _LEAST_NEAR)
    chance = bdtrc(np.rint(shares * len(cells)).astype(int) - 1, len(cells), at)
    found &= chance * len(columns) < _CHANCE / 10
    return {
        j: raw[:, j] == x
        for j, x in zip(columns[likely][found].tolist(), modes[found], strict=True)
    }


@cache
def _windows(count: int) -> Indices:
    """The first and last places of runs of several lengths, among `count` sorted values."""
    runs = sorted({max(int(share * count), _FEWEST_ROWS) - 1 for share in _SHARES})
    return np.hstack([[np.arange(count - run), np.arange(run, count)] for run in runs])


def _bands(own: Floats, others: Floats, windows: Indices, widths: Floats, chance: float) -> Floats:
    """The ends of those `windows` of the minority's sorted values that are bands."""
    middle = others[len(others) // 10 : len(others) - len(others) // 10]
    ends = own[windows := windows[:, widths < _NARROW * (span := middle[-1] - middle[0])]]
    inner, usual = windows[1] - windows[0], _count_between(others, *ends)
    band = inner * len(others) > _LEAST_RATIO * (usual + 1) * len(own)
    if band.any():
        share = (len(own) - inner / 2) / (len(own) + len(others))
        band &= bdtrc(inner - 1, inner + usual, share) * len(own) < chance
        # A gap that the minority does not cross adds nothing to a step.
        below = own.searchsorted(middle[:-1] + (gaps := np.diff(middle)) / 2)
        span -= gaps[below % len(own) == 0].max(initial=0)
        band &= (ends[1] - ends[0]) * len(own) < _NARROW * span * inner
        band &= _count_between(others, *(ends + _NEAR * span)) > _LEAST_NEAR * len(others)
    return ends[:, band]


def _count_between(ordered: Floats, low: Floats, high: Floats) -> Indices:
    return ordered.searchsorted(high, "right") - ordered.searchsorted(low)
