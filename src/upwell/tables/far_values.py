"""Values beyond a thousandfold gap, as a ratio has where its denominator was 0 plus 1e-6.

They would set a column's mean and scale, and in 32 bits all its other values would become one.
"""

import numpy as np

from upwell.runtime.types import Floats, Mask
from upwell.tables.kinds import MOST_LEVELS

_GAP, _MOST_SHARE, _PROBES = 1000, 0.25, 32
_ROUNDING_NOISE = 1e-10


@np.errstate(all="ignore")  # The caller refuses a range that overflows.
def far_cells(raw: Floats, low: Floats, high: Floats) -> dict[int, Mask]:
    """By column, the cells that such a gap parts from many ordinary values."""
    probes = raw[:: 1 + len(raw) // _PROBES]
    steps, reach = np.abs(probes[1:] - probes[:-1]), (high - low) * (2 / _GAP)
    likely = 2 * ((steps > 0) & (steps <= reach)).sum(axis=0) > (steps > reach).sum(axis=0)
    found = {}
    for j in np.flatnonzero(likely).tolist():
        values = np.sort(raw[~np.isnan(raw[:, j]), j])
        centre = values[len(values) // 2]
        distances = np.sort(np.abs(values - centre))[int((1 - _MOST_SHARE) * len(values)) :]
        before = distances[:-1][(distances[1:] > _GAP * distances[:-1])]
        for limit in before[before > _ROUNDING_NOISE][:1]:
            if len(np.unique(values[np.abs(values - centre) <= limit])) > MOST_LEVELS:
                found[j] = np.abs(raw[:, j] - centre) > limit
    return found


def without_far_values(
    raw: Floats, low: Floats, high: Floats, allowed: Floats, parents: Mask | None
) -> Floats | None:
    """A copy with NaN in their place, or None if there are none.

    They stay where finite bounds include them, or where most `parents` have one.
    """
    cleaned = None
    for j, far in far_cells(raw, low, high).items():
        if parents is not None and far[parents].mean() > 0.5:
            continue
        ends, cells = allowed[:, j], raw[:, j]
        bounded = np.isfinite(ends)[(cells > np.nanmedian(cells)).astype(int)]
        if (far := far & ~(bounded & (ends[0] <= cells) & (cells <= ends[1]))).any():
            cleaned = raw.copy() if cleaned is None else cleaned
            cleaned[far, j] = np.nan
    return cleaned
