"""Numbers that stand for "unknown", such as 9999 in a column of ages.

Taken as measurements they would set the column's mean, scale and range, and so every new value.
"""

import numpy as np

from upwell.runtime.compiler import kernel
from upwell.runtime.types import Floats
from upwell.tables.kinds import MOST_LEVELS

_MOST_SENTINELS = 3
# How far out a sentinel lies, in ranges of the column's other values.
_LEAST_GAP, _SURE_GAP, _NINES_GAP = 5, 1000, 0.1
_USUAL_CODES = np.array([[-1, -9, -99, -999, -9999], [99, 999, 9999, 99_999, 999_999]], float)
_FEWEST_CODES = 3


def without_sentinels(raw: Floats, low: Floats, high: Floats, allowed: Floats) -> Floats | None:
    """A copy with NaN in place of each column's outermost sentinels, or None if there are none.

    `allowed` holds the user's lower and upper bounds. A far value is a measurement if a finite
    bound on its own side includes it.
    """
    if np.isinf(low).any() or np.isinf(high).any():  # The caller refuses these.
        return None
    below, above = low.copy(), high.copy()
    _close_in(raw, low / 2 + high / 2, below, above)
    gap, lower, upper = above - below, below - low, high - above
    far_above = (lower > 0) & (gap / _LEAST_GAP > lower)
    far_below = (upper > 0) & (gap / _LEAST_GAP > upper)
    far_above &= ~(np.isfinite(allowed[1]) & (high <= allowed[1]))
    far_below &= ~(np.isfinite(allowed[0]) & (low >= allowed[0]))
    cleaned = None
    for j in np.flatnonzero(far_above | far_below).tolist():
        sides = [(raw[:, j] >= above[j], lower[j])] if far_above[j] else []
        sides += [(raw[:, j] <= below[j], upper[j])] if far_below[j] else []
        cells, others = min(sides, key=lambda side: side[0].sum())
        if _are_sentinels(raw[cells, j], raw[~cells, j], gap[j] / others):
            cleaned = raw.copy() if cleaned is None else cleaned
            cleaned[cells, j] = np.nan
    return _without_usual_codes(raw, low, high, allowed) if cleaned is None else cleaned


def _without_usual_codes(raw: Floats, low: Floats, high: Floats, allowed: Floats) -> Floats | None:
    """-1 or 999 needs no wide gap, if it is the only negative value or stands clearly apart."""
    ends, cleaned = np.array([low, high]), None
    usual = (ends[:, :, None] == _USUAL_CODES[:, None]).any(axis=2)
    usual &= ~(np.isfinite(allowed) & (allowed[0] <= ends) & (ends <= allowed[1]))
    for side, j in np.argwhere(usual).tolist():
        cells = raw[:, j] == ends[side, j]
        rest = np.unique(raw[~cells & ~np.isnan(raw[:, j]), j])
        if cells.sum() < _FEWEST_CODES or len(rest) <= MOST_LEVELS:
            continue
        if high[j] - rest[-1] > _NINES_GAP * (rest[-1] - rest[0]) if side else rest[0] >= 0:
            cleaned = raw.copy() if cleaned is None else cleaned
            cleaned[cells, j] = np.nan
    return cleaned


def _are_sentinels(far: Floats, rest: Floats, gap: float) -> bool:
    values = len(np.unique(far))
    repeated = values <= _MOST_SENTINELS and len(far) >= 2 * values
    if gap > _SURE_GAP:
        return repeated or values == 1
    # Among a few levels, a far one is usually just another level.
    return repeated and len(np.unique(rest)) > MOST_LEVELS


@kernel()
def _close_in(raw: Floats, middle: Floats, below: Floats, above: Floats) -> None:
    """Move `below` and `above` to each column's nearest values on either side of `middle`."""
    for i in range(len(raw)):
        for j in range(len(middle)):
            x = raw[i, j]
            below[j] = x if (x <= middle[j]) & (x > below[j]) else below[j]
            above[j] = x if (x > middle[j]) & (x < above[j]) else above[j]
