"""Tell pictures from other arrays with three or more axes, such as windows of sensor readings."""

import numpy as np
from numpy.typing import NDArray

from upwell.runtime.types import Floats

_MOST_CHANNELS = 4
_SQUARE, _OBLONG, _STRIP = 1.2, 1.5, 2
"""Ratios of the longer side to the shorter."""
_LEAST_SIDE, _LEAST_SIDE_OF_A_STRIP, _NARROW = 5, 10, 24
_JUDGED_CELLS, _FEWEST_JUDGED, _MOST_JUDGED = 1 << 16, 4, 128
_MOST_ROUGHNESS, _MOST_ROUGHNESS_OF_A_SQUARE = 0.8, 0.93
"""How much neighbouring lines may differ, as a share of how much any two do."""
_LEAST_BASELINE = 0.5
"""In a square, any two lines are taken to differ by at least this."""
_MOST_BREAKS = 0.25
"""The share of neighbouring lines that may be no more alike than any two."""
_GROUP_END, _ABRUPT, _LEAST_GROWTH = 0.6, 1.5, 1.1
"""A group of sensors ends where two lines differ by this share of how much any two do, and by this
many times as much as the lines on either side. In a picture, differences grow so with the lag."""
_MOST_JUMP = 4
"""In standard deviations. A larger step in level between two lines is a change of unit."""


def picture_axes(shape: tuple[int, ...]) -> tuple[tuple[int, int, int], bool]:
    """The height, width and channels of a row of `shape`, and whether channels come first."""
    if len(shape) == 3 and shape[2] <= _MOST_CHANNELS:
        return (shape[0], shape[1], shape[2]), False
    return (shape[-2], shape[-1], int(np.prod(shape[:-2]))), True


def as_pictures(
    rows: NDArray[np.number], axes: tuple[int, int, int], channels_first: bool
) -> NDArray[np.number]:
    """A view of the rows with the axes (picture, height, width, channel)."""
    if not channels_first:
        return rows.reshape(-1, *axes)
    return np.moveaxis(rows.reshape(-1, axes[2], *axes[:2]), 1, 3)


def are_pictures(rows: NDArray[np.number], shape: tuple[int, ...]) -> bool:
    """Whether both axes are ordered in space: along each, near lines are more alike than far ones.

    Sensors by time are ordered along time alone. A few correlated sensors can be listed in an
    order that looks spatial, so more is asked of a long and narrow array, as a window is.
    """
    axes, channels_first = picture_axes(shape)
    short, long = sorted(axes[:2])
    if short < (_LEAST_SIDE_OF_A_STRIP if long > _STRIP * short else _LEAST_SIDE):
        return False
    count = min(len(rows), max(_JUDGED_CELLS // rows.shape[1], _FEWEST_JUDGED), _MOST_JUDGED)
    judged = rows[np.linspace(0, len(rows) - 1, count).astype(np.intp)].astype(float)
    known = np.isfinite(judged)
    if not known.all():
        judged = np.where(known, judged, judged.sum(0, where=known) / known.sum(0).clip(1))
    pictures = as_pictures(judged, axes, channels_first)
    for axis, side in enumerate(axes[:2], start=1):
        lines = _standardised(np.moveaxis(pictures, axis, 0).reshape(side, -1))
        steps, any_two = np.ones(1), 0.0
        if lines is not None:
            steps, any_two = _differences(lines, 1), lines.var(axis=0, ddof=1).mean()
            if _come_in_groups(lines, any_two):
                return False
        if long <= _SQUARE * short:
            # Lines along a stripe are all alike, so `any_two` alone would ask too much.
            ordered = steps.mean() < _MOST_ROUGHNESS_OF_A_SQUARE * max(any_two, _LEAST_BASELINE)
        else:
            # Along the shorter side, unrelated neighbours are taken for unrelated sensors.
            breaks = np.mean(steps >= any_two) if side == short else 0
            narrow = long > _OBLONG * short and short <= _NARROW
            most = 0 if narrow else _MOST_BREAKS
            ordered = steps.mean() < _MOST_ROUGHNESS * any_two and breaks <= most
        if not ordered:
            return False
    return True


def _standardised(lines: NDArray[np.number]) -> Floats | None:
    """The lines that vary, or None if they are too few or seem to be in different units."""
    level, deviation = lines.mean(axis=1), lines.std(axis=1)
    varying = deviation > 1e-6 * deviation.max()
    jump = np.abs(np.diff(level[varying])).max(initial=0)
    if varying.sum() < 3 or jump > max(_MOST_JUMP * deviation.max(), np.ptp(level) / 2):
        return None
    return (lines[varying] - level[varying, None]) / deviation[varying, None]


def _differences(lines: Floats, lag: int) -> Floats:
    """1 less the correlation of each line with the one `lag` further on.

    Unlike a distance, a correlation gives no sensor more weight because of its unit.
    """
    return np.mean((lines[lag:] - lines[:-lag]) ** 2, axis=1) / 2


def _come_in_groups(lines: Floats, any_two: float) -> bool:
    """Whether alike lines come in runs that end abruptly and have no order within them.

    A picture may have sharp edges too, but its lines differ more at a lag of 2 than of 1.
    """
    lines = lines[np.append(True, _differences(lines, 1) > 1e-9)]  # Enlarging repeats lines.
    steps = _differences(lines, 1)
    beside = np.maximum(steps[:-2], steps[2:])
    if np.sum(steps[1:-1] > np.maximum(_GROUP_END * any_two, _ABRUPT * beside)) < 2:
        return False
    growth = _differences(lines, 2) / np.maximum(steps[:-1], steps[1:])
    return bool(np.median(growth) < _LEAST_GROWTH)
