"""A look at a few rows, which spares most tables of plain numbers the search for rules.

It treats all columns at once and compiles nothing. In doubt, it leaves the table to the search.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from upwell.runtime.random import MIXER
from upwell.runtime.types import Floats, Indices, Mask

WINDOW = 64
"""A formula's terms lie among so many adjacent columns."""
_ROWS, _ORDER_ROWS, _PAIRS = 128, 20, 8
_TRIMS, SPARE_ROWS = 4, 20
_LEAST_UNEXPLAINED, _OUTLIER_SHARE = 0.2, 0.23


def probe(raw: Floats, columns: Indices) -> Floats:
    """Rows from all over the sample, with a line for each of `columns`."""
    return raw[:: max(len(raw) // _ROWS, 1)][:_ROWS].T[columns]


def nearly_empty(cells: Floats) -> bool:
    """Whether no column is often filled. All that is not 0 would then pass for dirt."""
    fullest = (np.abs(cells) > 0).sum(axis=1).max(initial=0)
    return bool(fullest <= min(0.25, len(cells) / 100) * cells.shape[1])


def may_hold_rules(cells: Floats) -> bool:
    """Whether a `probe` of varied, complete numbers hints at an order, a lookup or a formula."""
    zeros, few = cells == 0, cells.shape[1] // 12
    if zeros.any() and zeros.sum(axis=1).max() > few:
        return True
    ordered = np.sort(cells.astype(np.float32), axis=1)
    least, most = ordered[:, 0], ordered[:, -1]
    times = ordered[(least >= 0) & (least + 300 <= most) & (most <= 2400)].astype(np.uint16)
    if ((times % 100 >= 60).sum(axis=1) <= few).any():  # of day, such as 1745
        return True
    low, high = likely_orders(cells)
    if len(low):
        below, above = cells[low], cells[high]
        overlap = below.max(axis=1) > above.min(axis=1)
        if (overlap & ((below > above).sum(axis=1) <= few)).any():
            return True
    if (repeating := (ordered[:, 1:] == ordered[:, :-1]).sum(axis=1) >= 3).any():
        likely = likely_lookups(cells[repeating], cells, _PAIRS)
        if (likely > np.eye(len(cells), dtype=bool)[repeating]).any():
            return True
    logs = np.log(np.abs(np.where(zeros, most[:, None] / 4, cells), dtype="f"))
    return not (independent(cells, np.True_) and independent(logs, least >= 0))


def likely_orders(cells: Floats) -> tuple[Indices, Indices]:
    """The pairs of columns (low, high) whose order a few rows do not rule out."""
    rows = np.ascontiguousarray(cells[:, :: max(cells.shape[1] // _ORDER_ROWS, 1)].T, np.float32)
    rows = rows[:_ORDER_ROWS]
    crossings = (rows[:, :, None] > rows[:, None]).view(np.uint8).sum(0, np.uint8)
    crossings.flat[:: len(cells) + 1] = _ORDER_ROWS
    return np.divmod(np.flatnonzero(crossings <= 3), len(cells))


def likely_lookups(keys: Floats, cells: Floats, pairs: int) -> Mask:
    """By key and column, whether some `pairs` of rows that share the key agree, as others don't."""
    numbers = np.arange(keys.shape[1], dtype=np.uint64)
    bits = np.where(keys == keys, keys, np.pi * numbers).view(np.uint64)
    # A row's number takes the place of its hash's last bits, so that one sort pairs equal keys.
    packed = np.sort((bits ^ bits >> 32) * MIXER >> 32 << 32 | numbers).ravel()
    repeats = np.flatnonzero(packed[1:] ^ packed[:-1] < 2**32)
    edges = repeats.searchsorted(np.arange(len(keys) + 1) * len(numbers))
    counts, likely = np.diff(edges), np.zeros((len(keys), len(cells)), bool)
    enough = counts >= 3
    chosen = repeats[edges[:-1][enough] + np.arange(pairs)[:, None] * counts[enough] // pairs]
    rows, row_of = np.ascontiguousarray(cells.T, np.float32), packed.astype(np.uint32)
    first, twin = rows.take(row_of[chosen], axis=0), rows.take(row_of[chosen + 1], axis=0)
    same, present = first == twin, (first == first) & (twin == twin)
    differing = (present > same).view(np.uint8).sum(0, np.int16)
    telling = (same & (first != first[::-1])).view(np.uint8).sum(0, np.int16)
    likely[enough] = (differing <= 1 + pairs // 12) & (telling >= 3 + 3 * differing)
    return likely


def windows(count: int, width: int = WINDOW) -> list[slice]:
    """Overlapping runs of `width` among `count` columns."""
    starts = range(0, max(count - width // 4, count > 1), max(width * 3 // 4, 1))
    return [slice(start, start + width) for start in starts]


def independent(cells: NDArray[np.floating], telling: Mask | np.bool) -> bool:
    """Whether no column is near a sum of others.

    A dirty row could hide that, so rows with an outlier in a `telling` column are left out.
    """
    for trims in range(1 + _TRIMS):  # What still stands out after these is a long tail.
        if (rows := cells.shape[1]) < min(len(cells), WINDOW) + SPARE_ROWS:
            return False
        centred = cells - (cells @ np.full(rows, 1 / rows, cells.dtype))[:, None]
        squares = np.square(centred)
        totals = squares @ np.ones(rows, cells.dtype)
        outliers = telling & (squares > _OUTLIER_SHARE * totals[:, None]).T
        if trims == _TRIMS or not outliers.any():
            break
        cells = cells[:, ~outliers.any(axis=1)]
    centred = centred.astype(np.float32, copy=False)
    # Each earlier column takes up one degree of freedom.
    least = _LEAST_UNEXPLAINED - np.arange(WINDOW) * (_LEAST_UNEXPLAINED / rows)
    for window in windows(len(cells)):
        part = centred[window]
        factor, failed = lapack.spotrf((part @ part.T).T, lower=True, clean=False, overwrite_a=True)
        if failed or not (factor.diagonal() ** 2 > least[: len(part)] * totals[window]).all():
            return False
    return True
