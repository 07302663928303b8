"""Whether stretches of two windows hold the same readings, and how unlikely that is by chance."""

from typing import NamedTuple, Self

import numpy as np

from upwell.domains.series.alignment import period
from upwell.domains.series.layout import Array, filled
from upwell.runtime.compiler import kernel
from upwell.runtime.types import Floats, Indices

_MOST_CHANNELS, _JUDGED, _MOST_ORDER = 4, 64, 16
_BITS_OF_NOISE = 0.8
"""What a reading would count on average if it were no more surprising than the noise."""
_SLACK, _PRECISION = 1e-3, 1e-5
"""What floats may lose, as shares of a stretch's spread and of its window's."""


class Windows(NamedTuple):
    """The liveliest channels, the best first, moved to step 0."""

    readings: Floats
    lengths: Indices
    bridged: Array
    """Standardised, and without gaps."""
    surprises: Array
    """How far each reading lies from what those before it foretell."""
    steps: Floats
    """The least difference between a window's values, which is their rounding if they have one."""
    levels: Floats
    spreads: Floats

    @classmethod
    def of(cls, series: Floats) -> Self:
        judged = series[:: 1 + len(series) // _JUDGED]
        variety = np.sum(np.diff(np.sort(np.diff(judged).round(9))) > 0, axis=(0, 2))
        series = series[:, np.argsort(-variety, kind="stable")[:_MOST_CHANNELS]]
        levels = np.nansum(series, axis=2) / np.sum(~np.isnan(series), axis=2).clip(1)
        centred, starts, lengths = filled(series - levels[..., None])
        places = (starts[:, None] + np.arange(series.shape[2])) % series.shape[2]
        readings = np.take_along_axis(series, places[:, None], 2)
        spread = centred.std(axis=2).clip(1e-30)
        gaps = np.diff(np.sort(series))
        steps = np.min(gaps, axis=2, where=gaps > 1e-6 * spread[..., None], initial=np.inf)
        steps[np.isinf(steps)], bridged = 0, centred / spread[..., None]
        surprises = _innovations(bridged) * spread[..., None]
        return cls(readings, lengths, bridged, surprises, steps, levels, spread)

    def repeats(self, i: int) -> bool:
        """Whether a window repeats itself but for rounding, so that any like it would fit it."""
        x = self.bridged[i, :1, : self.lengths[i]]
        if not (lag := period(x)):
            return False
        change, slope = (x[0, lag:] - x[0, :-lag]), np.gradient(x[0])
        slope = slope[lag:] + slope[:-lag]
        # The period is seldom a whole number of steps.
        left = change - slope * np.median(change[slope != 0] / slope[slope != 0])
        step, misfit = self.steps[i, 0] / self.spreads[i, 0], np.quantile(abs(left), 0.8)
        # Noise, however faint, tells one stretch from another. It cannot be foretold either.
        noise = np.median(abs(self.surprises[i, 0, : x.size])) / self.spreads[i, 0]
        return bool(misfit < step + 0.01 and min(misfit / 2, 2 * noise) < step + _SLACK)


@kernel(allocates=True)
def _innovations(series: Array) -> Array:
    """The errors of each channel's own linear prediction, by Burg's method."""
    errors, n = series.copy(), series.shape[2]
    for ahead in errors.reshape(-1, n):
        back = ahead.copy()
        for order in range(1, min(_MOST_ORDER, n // 6) + 1):
            both, power = 0.0, 1e-30
            for t in range(order, n):
                both += 2 * ahead[t] * back[t - order]
                power += ahead[t] ** 2 + back[t - order] ** 2
            for t in range(order, n):
                a, b = ahead[t], back[t - order]
                ahead[t], back[t - order] = a - both / power * b, b - both / power * a
    return errors


@kernel(allocates=True)
def evidence(windows: Windows, pairs: Indices, scaled: bool) -> Floats:
    """For rows (window, start, window, start, length): bits against chance, or -inf if unlike.

    With `scaled`, the stretches may differ in level, scale and rounding.
    """
    bits, readings = np.zeros(len(pairs)), windows.readings
    for row, (i, here, j, there, n) in enumerate(pairs):
        for c in range(readings.shape[1]):
            a, b = readings[i, c, here : here + n], readings[j, c, there : there + n]
            error, scale, spread = _mismatch(a, b, scaled)
            step, slack = windows.steps[j, c], _SLACK * spread + _PRECISION * windows.spreads[j, c]
            rounding = scaled * np.hypot(scale * windows.steps[i, c], step) / 12**0.5
            if not error <= rounding * (1 + 2.5 / n**0.5) + slack:
                bits[row] = -np.inf
                break
            # Equal numbers tell as much as their rounding lets them. Near ones tell less.
            exact = error <= slack
            noise = max(error, step / 12**0.5 if exact else rounding)
            least = 0.0 if exact else 1.5 * step
            most = 0.0
            for t in range(scaled, n):
                if a[t] == a[t] and (t == 0 or abs(b[t] - b[t - 1]) > least) and step:
                    surprise = windows.surprises[j, c, there + t] / noise
                    own = np.log2(1 + 3 * surprise**2) / 2 - _BITS_OF_NOISE
                    bits[row], most = bits[row] + own, max(most, own)
            bits[row] -= scaled * most  # The level used up the first reading, and the scale this.
    return bits


@kernel()
def _mismatch(a: Floats, b: Floats, scaled: bool) -> tuple[float, float, float]:
    """How far `b` lies from `a` where both are known, the scale that fits, and `b`'s spread."""
    n = x0 = y0 = x = y = xx = yy = xy = apart = 0.0
    for t in range(len(a)):
        if not np.isnan(a[t] + b[t]):
            x0, y0 = (x0, y0) if n else (a[t], b[t])  # A high level would swamp the squares.
            u, v = a[t] - x0, b[t] - y0
            n, x, y, apart = n + 1, x + u, y + v, apart + (a[t] - b[t]) ** 2
            xx, yy, xy = xx + u * u, yy + v * v, xy + u * v
    n = max(n, 1.0)
    xx, yy, xy = max(xx - x * x / n, 0.0), max(yy - y * y / n, 0.0), xy - x * y / n
    scale = (yy / xx) ** 0.5 if scaled and xx and yy else 1.0  # None makes a curve flat.
    squares = max(yy - 2 * scale * xy + scale**2 * xx, 0.0) if scaled else apart
    return (squares / n) ** 0.5, scale, (yy / n) ** 0.5
