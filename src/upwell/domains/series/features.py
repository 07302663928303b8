"""What a classifier sees of a series. Model files rely on it, so no number here may change."""

from collections.abc import Iterator
from itertools import combinations, pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from upwell.domains.series.layout import Array, filled
from upwell.runtime.types import Floats, Matrix

_PATTERNS = 3 * np.eye(9, dtype="f4")[list(combinations(range(9), 3))].sum(axis=1) - 1
"""The 84 kernels of MiniRocket (Dempster, Schmidt and Webb 2021)."""
_DILATIONS = (1, 2, 3, 4, 6, 8, 12, 16, 32, 64, 128, 256)
_KERNELS, _SPANS, _CELLS_AT_ONCE = 160, 24, 1 << 15


def describe(series: Floats, steps: int) -> Matrix:
    """The features of series of any length, for a model of series of `steps` steps."""
    levels = np.nansum(series, axis=2) / np.sum(~np.isnan(series), axis=2).clip(1)
    values, _, lengths = filled(series - levels[:, :, None])
    order, parts = np.argsort(lengths, kind="stable"), []
    at_once = 1 + _CELLS_AT_ONCE // values[0].size
    for n, count in zip(*np.unique(lengths, return_counts=True), strict=True):
        for rows in np.array_split(np.flatnonzero(lengths == n), -(-count // at_once)):
            features = _features(values[rows, :, :n], levels[rows], steps)
            parts.append(np.dstack([x for _, x in features]))
    return np.dstack([levels, np.concatenate(parts)[order.argsort()]]).reshape(len(series), -1)


def feature_names(channels: int, steps: int) -> list[str]:
    """What each feature is about. Several share a name."""
    features = _features(np.zeros((1, channels, steps), np.float32), np.zeros((1, channels)), steps)
    own = ["level", *(name for name, x in features for _ in np.ravel(x[0, 0]))]
    return [f"channel {c}: " * (channels > 1) + name for c in range(channels) for name in own]


def _features(centred: Array, levels: Floats, steps: int) -> Iterator[tuple[str, Array]]:
    """Features by series and channel. Each series is scaled by itself, so nothing is learned."""
    (_, channels, n), spread = centred.shape, centred.std(axis=2, keepdims=True)
    z = centred / spread.clip(1e-30)
    yield "spread and peaks", np.dstack([spread, z.min(2), z.max(2), abs(z).mean(2)])
    for k in range(1, min(channels, 4)):
        yield "link to other channels", np.mean(z * np.roll(z, k, axis=1), axis=2)
    spans = min(max(_SPANS // channels, 4), steps)
    changes = abs(np.diff(centred, prepend=centred[:, :, :1]))
    for start, stop in pairwise(np.arange(spans + 1) * steps // spans):
        span = np.s_[:, :, start * n // steps : -(-stop * n // steps)]
        means = z[span].mean(2), levels + centred[span].mean(2), changes[span].mean(2)
        yield f"steps {start}-{stop - 1}", np.dstack(means)
    dilations = [each for each in _DILATIONS if 8 * each < steps] or [1]
    count = max(_KERNELS // channels // len(dilations), 2)
    for numbers, lag in zip(
        np.arange(count * len(dilations)).reshape(-1, count), dilations, strict=True
    ):
        windows = sliding_window_view(np.pad(z, [(0, 0), (0, 0), (4 * lag,) * 2]), n, axis=2)
        # Strides stand in for random draws of each kernel's pattern and bias.
        outputs = _PATTERNS[numbers * 37 % 84] @ np.ascontiguousarray(windows[:, :, ::lag])
        sizes = abs(outputs).mean(axis=3)
        above = outputs > (sizes * (numbers * 7 % 16 / 5 - 1.5).astype("f4"))[..., None]
        yield f"shapes of {8 * lag + 1} steps", np.dstack([above.mean(3), outputs.max(3), sizes])
