"""Which axis of an array is time, and which of its cells are padding."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from upwell.runtime.types import Floats, Indices

Array = NDArray[np.float32]

NUMBERS = ("floating", "integer", "mixed-integer-float", "boolean", "empty")
_JUDGED_CELLS, _FEWEST_STEPS = 1 << 17, 8
_ELONGATED, _LONG, _FEWEST_BINS = 4, 256, 100
_ALIKE, _UNRELATED = 0.5, 0.1
"""Correlations between neighbouring cells."""
_CLEARLY = 1.4
_MOST_IDLE = 0.05
"""The share of zeros that padded series may have within them, or at their other end."""


def time_axes(X: NDArray[np.number]) -> list[int]:
    """Those of the axes 1 and 2 that look like time. Two mean doubt, and none a table."""
    judged = np.nan_to_num(X[:: 1 + min(X.size // _JUDGED_CELLS, len(X) // 16)].astype(float))
    short, long = sorted((1, 2), key=X.shape.__getitem__)
    scores = (judged - judged.mean(axis=0)) / judged.std(axis=0).clip(1e-300)
    alike = {}
    for axis in (1, 2):
        lines = np.moveaxis(scores, axis, 0)
        alike[axis] = abs(np.sum(lines[1:] * lines[:-1])) / max(np.sum(lines[1:] ** 2), 1)
    if X.shape[short] == 1 or X.shape[long] >= max(_ELONGATED * X.shape[short], 2 * _FEWEST_STEPS):
        # Vibration is not smooth, so the shape decides, unless it is of many sensors' few steps.
        brief = X.shape[short] >= _FEWEST_STEPS and X.shape[long] < _LONG
        return [short if brief and alike[long] < _UNRELATED and alike[short] > _ALIKE else long]
    axes = [axis for axis in (1, 2) if alike[axis] > _ALIKE and X.shape[axis] >= _FEWEST_STEPS]
    return [axis for axis in axes if all(1 - alike[axis] <= 2 * (1 - alike[k]) for k in axes)]


def flat_time_axis(series: Floats) -> int:
    """For flat rows that were cut into channels: 2 if rightly so, and 1 if channels take turns."""
    (_, channels, length), rows = series.shape, np.nan_to_num(series).reshape(len(series), -1)
    near, far = (abs(rows[:, lag:] - rows[:, :-lag]).mean(axis=0) for lag in (1, channels))
    step = max(near[first::channels].mean() for first in range(channels))
    # Vibration is not smooth, but it too jumps where one channel ends and the next begins.
    seams = np.add.outer([0, -channels, channels], np.arange(1, channels) * length - 1)
    jumps = (each.take(seams, mode="clip").sum(axis=1) for each in (near, far))
    in_blocks = far.mean() > _CLEARLY * step or any(at > _CLEARLY * max(by) for at, *by in jumps)
    if in_blocks == (step > _CLEARLY * far.mean()):
        raise ValueError(
            f"It is unclear how a flat row holds its {channels} channels. Give time_axis=1 if they "
            "take turns, or 2 if one follows another, as in "
            f"domain=TimeSeries(channels={channels}, time_axis=2)."
        )
    return 2 if in_blocks else 1


def may_be_spectra(X: NDArray[np.number]) -> bool:
    """Whether these are counts in many channels that dwindle towards the last, unlike a day's."""
    judged = X[:: 1 + len(X) // 64]
    profile = np.mean(judged, axis=(0, 1 + int(np.argmin(X.shape[1:]))))
    counts, thirds = ((judged >= 0) & (judged % 1 == 0)).all(), np.array_split(profile, 3)
    return bool(counts and len(profile) >= _FEWEST_BINS and thirds[0].sum() > 4 * thirds[2].sum())


def as_numbers(series: Any, names: tuple[Hashable, ...], needed: bool) -> NDArray[np.number]:
    """One series of a list, with two axes. A frame's columns come in the order of `names`."""
    series = series.to_pandas() if hasattr(series, "to_pandas") else series
    if not isinstance(series, pd.DataFrame):
        return np.atleast_2d(series)
    if needed and (lacking := [name for name in names if name not in series]):
        raise ValueError(f"A series lacks the column {lacking[0]!r}, which training had.")
    if needed or set(names) == set(series):
        series = series[list(names)] if tuple(series) != names else series
    for name, column in series.items():
        if pd.api.types.infer_dtype(column) not in NUMBERS and column.notna().any():
            raise ValueError(f"Column {name!r} is no channel of numbers. Drop it from each series.")
    return series.to_numpy(float, na_value=np.nan)


def padded(series: list[NDArray[np.number]], axis: int) -> Floats:
    """Series of (channels, time) or (time, channels) as one array, with NaN after their ends."""
    out = np.full((len(series), *np.max([each.shape for each in series], axis=0)), np.nan)
    for number, each in enumerate(series):
        if not each.size:
            raise ValueError(f"Series {number} (counting from 0) is empty. Leave it out.")
        if each.shape[2 - axis] != series[0].shape[2 - axis]:
            raise ValueError(
                f"Series {number} has the shape {each.shape}, and series 0 {series[0].shape}. "
                "Series may differ in length, but need the same channels."
            )
        out[number, : len(each), : each.shape[1]] = each
    return out


def unpadded(X: Floats, axis: int, like: Any, dtype: np.dtype[np.generic]) -> list[object]:
    """The inverse of `padded`: series with the axes and container of `like`."""
    stops = ends(X if axis == 2 else X.swapaxes(1, 2))[1]
    series = [x.take(range(n), axis - 1).astype(dtype) for x, n in zip(X, stops, strict=True)]
    series = [each.ravel() for each in series] if np.ndim(like) == 1 else series
    if isinstance(like, pd.DataFrame) and axis == 1:
        return [pd.DataFrame(each, columns=like.columns).astype(like.dtypes) for each in series]
    if isinstance(like, pd.Series):
        return [pd.Series(each, name=like.name) for each in series]
    return [each.tolist() if isinstance(like, list | tuple) else each for each in series]


def ends(series: NDArray[np.floating]) -> tuple[Indices, Indices]:
    """Where each series of (channels, time) starts and stops, between the NaN that pad it."""
    known = ~np.isnan(series).all(axis=1)
    return known.argmax(axis=1), known.shape[1] - known[:, ::-1].argmax(axis=1)


def padded_side(series: Floats) -> str:
    """Where zeros pad these series: at the "start", at the "end", or "nowhere".

    Padding is at the same end of them all. Zeros that lie elsewhere too are readings.
    """
    zeros = (series == 0).all(axis=1)
    zeros = zeros[~zeros.all(axis=1)]
    before, after = (np.cumprod(each, axis=1).sum(axis=1) for each in (zeros, zeros[:, ::-1]))
    outer = before.sum() + after.sum()
    # One zero is no run: many signals start from 0. Scaled to 0-1, a few end on their minimum.
    inner, start, end = zeros.sum() - outer, *((each - 1).clip(0).sum() for each in (before, after))
    if inner >= _MOST_IDLE * (zeros.size - outer) or start + end < _MOST_IDLE * inner:
        return "nowhere"
    return "start" if _MOST_IDLE * start > end else "end" if _MOST_IDLE * end > start else "nowhere"


def without_padding(series: Floats, side: str | None) -> Floats:
    """A copy with NaN in place of the zeros at that `side` of each series."""
    if side not in ("start", "end"):
        return series.copy()
    starts, stops = ends(np.where((series == 0).all(axis=1, keepdims=True), np.nan, series))
    steps = np.arange(series.shape[2])
    within = starts[:, None] <= steps if side == "start" else steps < stops[:, None]
    return np.where(within[:, None], series, np.nan)


def filled(series: NDArray[np.floating]) -> tuple[Array, Indices, Indices]:
    """The series moved to step 0 with their gaps bridged, and each one's start and length."""
    out, (starts, stops) = series.astype(np.float32, order="C"), ends(series)
    for i, c in np.argwhere(np.isnan(series).any(axis=2)):
        known, steps = np.flatnonzero(~np.isnan(series[i, c])), np.arange(series.shape[2])
        out[i, c] = np.interp(starts[i] + steps, known, series[i, c, known]) if len(known) else 0
    return out, starts, stops - starts
