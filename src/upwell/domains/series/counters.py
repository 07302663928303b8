"""Channels that only rise or only fall, such as an odometer."""

import numpy as np

from upwell.domains.series.layout import Array
from upwell.runtime.compiler import kernel
from upwell.runtime.types import Floats

_FEWEST_MOVING = 8
"""So many series all go one way by chance less than once in 100."""


def directions(series: Floats | Array) -> Floats:
    """1 for each channel that never falls, -1 for one that never rises, and else 0."""
    rises = (series > np.fmin.accumulate(series, axis=2)).any(axis=2).sum(axis=0)
    falls = (series < np.fmax.accumulate(series, axis=2)).any(axis=2).sum(axis=0)
    return np.sign(rises - falls) * (rises * falls == 0) * (rises + falls >= _FEWEST_MOVING) * 1.0


def exact_units(offset: Floats, scale: Floats, grid: Floats) -> tuple[Floats, Floats]:
    """An offset and scale with which float32 holds the grid, or rounding would step back."""
    return np.rint(offset * grid) / grid, 2 ** np.rint(np.log2(scale * grid)) / grid


def standard_step(scale: float) -> float:
    """The grid's step in `exact_units` of this scale. It is negligible where there is no grid."""
    powers = np.log2(scale * 10.0 ** np.arange(16))
    return float(2 ** -np.rint(next(iter(powers[abs(powers - powers.round()) < 1e-9]), 60)))


@kernel(allocates=True)
def recount(x: Array, a: Array, b: Array, here: Floats, share: float, counter: Floats) -> None:
    """Add up the parent's increments at `here`, to a start and a total that are mixed."""
    (sign, low, high, step), count = counter, np.zeros(len(x))
    for t in range(1, len(x)):
        at = min(round(here[t - 1]), len(x) - 2)
        count[t] = count[t - 1] + abs(a[at + 1] - a[at])
    own = abs(a[-1] - a[0])
    total = min(max((1 - share) * own + share * abs(b[-1] - b[0]), own / 2), high - low)
    start = sign * ((1 - share) * a[0] + share * b[0])
    start = max(min(start, high - total), low)
    for t in range(len(x)):
        x[t] = sign * step * np.rint((start + total * count[t] / max(count[-1], 1e-30)) / step)
