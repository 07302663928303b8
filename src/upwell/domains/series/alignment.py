"""Smooth time warps between two series, shared by all their channels."""

import numpy as np
from scipy import fft

from upwell.domains.series.layout import Array
from upwell.runtime.compiler import kernel
from upwell.runtime.types import Floats

_LAGS_EACH_WAY, _COMPARED_CELLS = 24, 32
_STIFFNESS = 2.0
"""The cost of a change of pace of 100%, in variances of the series."""
_PERIODIC = 0.5
"""The least autocorrelation at a period."""


def period(series: Array) -> int:
    """The lag at which a series best repeats itself, or 0 if it does not."""
    centred, n = series - series.mean(axis=1, keepdims=True), series.shape[1]
    likeness = fft.irfft(np.sum(abs(fft.rfft(centred, 2 * n)) ** 2, axis=0))[: n // 2 + 1]
    lag = int(np.argmax(likeness * np.maximum.accumulate(likeness < 0)))
    return lag if likeness[lag] * n > _PERIODIC * likeness[0] * (n - lag) else 0


@kernel(inline="always")
def inside(at: float, n: int, period: int) -> float:
    """A position within `n` steps. Past its ends a periodic series repeats, and others reflect."""
    if 0 <= at <= n - 1:
        return at
    if period:
        return at % period if at < 0 else n - 1 - (n - 1 - at) % period
    return max(n - 1 - abs(n - 1 - abs(at)), 0.0)


@kernel(inline="always")
def cubic(x: Array, at: float) -> float:
    """Catmull-Rom interpolation, which blunts peaks less than straight lines do."""
    t, last = int(at), len(x) - 1
    a, b, c, d, f = x[max(t - 1, 0)], x[t], x[min(t + 1, last)], x[min(t + 2, last)], at - t
    return b + f / 2 * (c - a + f * (2 * a - 5 * b + 4 * c - d + f * (3 * (b - c) + d - a)))


@kernel(inline="always")
def between(knots: Floats, at: float, n: int) -> float:
    """A curve through `knots`, which stand in the middle of equal parts of `n` steps."""
    place = min(max((at + 0.5) * len(knots) / n - 0.5, 0.0), len(knots) - 1.0)
    k = min(int(place), len(knots) - 2)
    return knots[k] + (place - k) * (knots[k + 1] - knots[k])


@kernel(allocates=True, fastmath=True)
def align(a: Array, b: Array, period: int, pace: float, knots: int) -> tuple[Floats, Array]:
    """The lags at `knots` places for which b(pace * t + lag) is most like a(t), and that series.

    This is dynamic time warping of a few long parts, since that of single steps would fit noise.
    Each channel must have the mean 0.
    """
    (channels, n), m = a.shape, b.shape[1]
    variance, part = np.sum(a * a) / n + np.sum(b * b) / m + 1e-12, n / knots
    # Lags are spaced by a fraction of the time that the series takes to change.
    slowness = np.sqrt(variance * n / (np.sum((a[:, 1:] - a[:, :-1]) ** 2) + 1e-12))
    spacing = min(max(slowness / 5, 0.5), n / 4 / _LAGS_EACH_WAY)
    tried = np.arange(-_LAGS_EACH_WAY, _LAGS_EACH_WAY + 1) * spacing
    points = int(max(min(part, _COMPARED_CELLS / channels), 3))
    costs, before = np.zeros((knots + 1, len(tried))), np.zeros((knots, len(tried)), np.intp)
    for k in range(knots):
        for j, lag in enumerate(tried):
            error, least = 0.0, np.inf
            for point in range(points):
                t = int((k + (point + 0.5) / points) * part)
                at = inside(pace * t + lag, m, period)
                for c in range(channels):
                    error += (a[c, t] - cubic(b[c], at)) ** 2
            for i, earlier in enumerate(tried):
                cost = costs[k, i] + _STIFFNESS * ((lag - earlier) / part) ** 2
                if cost < least:
                    least, before[k, j] = cost, i
            costs[k + 1, j] = least + error / points / variance + (lag / n) ** 2
    lags, warped, j = np.empty(knots), np.empty(a.shape, np.float32), costs[knots].argmin()
    for k in range(knots - 1, -1, -1):
        lags[k], j = tried[j], before[k, j]
    for t in range(n):
        at = inside(pace * t + between(lags, t, n), m, period)
        for c in range(channels):
            warped[c, t] = cubic(b[c], at)
    return lags, warped
