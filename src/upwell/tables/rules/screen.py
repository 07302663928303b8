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
_ROWS, _ORDER_ROWS, _PAIRS = 128, 20, 6
_TRIMS, _SPARE_ROWS = 5, 20
_LEAST_UNEXPLAINED, _OUTLIER_SHARE = 0.2, 0.23


def probe(raw: Floats, columns: Indices) -> Floats:
    """Rows from all over the sample, with a line for each of `columns`."""
    return raw[:: max(len(raw) // _ROWS, 1)][:_ROWS].T[columns]


def nearly_empty(cells: Floats) -> bool:
    """Whether no column is often filled. All that is not 0 would then pass for dirt."""
    fullest = (np.abs(cells) > 0).sum(axis=1).max(initial=0)
    return bool(fullest <= min(0.25, len(cells) / 100) * cells.shape[1])


def may_hold_rules(cells: Floats, stepped: Mask) -> bool:
    """Whether a `probe` of varied, complete numbers hints at an order, a lookup or a formula."""
    zeros = cells == 0
    if cells.shape[1] < _ROWS or (zeros.any() and zeros.sum(axis=1).max() > _ROWS // 12):
        return True
    low, high = likely_orders(cells)
    if len(low):
        below, above = cells[low], cells[high]
        overlap = below.max(axis=1) > above.min(axis=1)
        if (overlap & ((below > above).sum(axis=1) <= _ROWS // 12)).any():
            return True
    if stepped.any() and _repeat_together(cells, cells[stepped]):
        return True
    logs = np.log(np.abs(np.where(zeros, cells.max(axis=1)[:, None] / 4, cells), dtype="f"))
    return not (independent(cells, np.True_) and independent(logs, cells.min(axis=1) >= 0))


def likely_orders(cells: Floats) -> tuple[Indices, Indices]:
    """The pairs of columns (low, high) whose order a few rows do not rule out."""
    rows = np.ascontiguousarray(cells[:, :: max(cells.shape[1] // _ORDER_ROWS, 1)].T, np.float32)
    rows = rows[:_ORDER_ROWS]
    crossings = (rows[:, :, None] > rows[:, None]).view(np.uint8).sum(0, np.uint8)
    crossings.flat[:: len(cells) + 1] = _ORDER_ROWS
    return np.divmod(np.flatnonzero(crossings <= 3), len(cells))


def _repeat_together(cells: Floats, keys: Floats) -> bool:
    """Whether the rows that share a value of some key also share one of another column."""
    # A row's number takes the place of its hash's last bits, so that one sort pairs equal keys.
    hashes = (keys.view(np.uint64) * MIXER >> 32).astype(np.uint32)
    packed: NDArray[np.uint32] = hashes & ~np.uint32(_ROWS - 1) | np.arange(_ROWS, dtype=np.uint32)
    packed.sort()
    repeats = packed[:, 1:] ^ packed[:, :-1] < _ROWS
    key, at = np.divmod(np.flatnonzero(repeats), _ROWS - 1)
    counts = np.bincount(key)
    # Pairs are taken from all of a key's values, since those of one value would share rows.
    starts = (counts.cumsum() - counts)[enough := counts >= _PAIRS // 2]
    chosen = starts + np.arange(_PAIRS)[:, None] * counts[enough] // _PAIRS
    key, at, rows = key[chosen], at[chosen], np.ascontiguousarray(cells.T, np.float32)
    agree = rows[packed[key, at] % _ROWS] == rows[packed[key, at + 1] % _ROWS]
    # Each key agrees with itself.
    return int(np.count_nonzero(agree.view(np.uint8).sum(0, np.uint8) >= _PAIRS - 1)) > len(starts)


def windows(count: int, width: int = WINDOW) -> list[slice]:
    """Overlapping runs of `width` among `count` columns."""
    starts = range(0, max(count - width // 4, count > 1), max(width * 3 // 4, 1))
    return [slice(start, start + width) for start in starts]


def independent(cells: NDArray[np.floating], telling: Mask | np.bool) -> bool:
    """Whether no column is near a sum of others.

    A dirty row could hide that, so rows with an outlier in a `telling` column are left out.
    """
    for _ in range(_TRIMS):
        if (rows := cells.shape[1]) < min(len(cells), WINDOW) + _SPARE_ROWS:
            return False
        centred = cells - (cells @ np.full(rows, 1 / rows, cells.dtype))[:, None]
        squares = np.square(centred)
        totals = squares @ np.ones(rows, cells.dtype)
        outliers = telling & (squares > _OUTLIER_SHARE * totals[:, None]).T
        if not outliers.any():
            break
        cells = cells[:, ~outliers.any(axis=1)]
    else:
        return False
    centred = centred.astype(np.float32, copy=False)
    # Each earlier column takes up one degree of freedom.
    least = _LEAST_UNEXPLAINED - np.arange(WINDOW) * (_LEAST_UNEXPLAINED / rows)
    for window in windows(len(cells)):
        part = centred[window]
        factor, failed = lapack.spotrf((part @ part.T).T, lower=True, clean=False, overwrite_a=True)
        if failed or not (factor.diagonal() ** 2 > least[: len(part)] * totals[window]).all():
            return False
    return True
