"""Other ways in which a rare series could have been recorded: backwards, or from another start."""

import numpy as np
from scipy.ndimage import convolve1d

from upwell.domains.series.layout import Array, ends, filled
from upwell.runtime.types import Floats

_FEWEST_COMMON, _MOST_RARE, _TURNS = 32, 64, 4
_WIDTHS = (1, 2, 4, 8, 16)
_MOST_ERRORS = 4
"""A mean that lies more standard errors from 0 shows a direction."""
_MOST_SEAM, _LEAST_SPREAD = 0.1, 0.5
"""In standard deviations: between a loop's two ends, and among loops' first readings."""
_MOST_CORRELATION = 0.3
"""Between a class's series on average. More shows that they share a landmark or a trend."""


def views(rare: Array, common: Array) -> Array:
    """Each rare series, followed by equally many views of it that both classes allow."""
    found = [rare]
    if len(common) >= _FEWEST_COMMON and len(rare) <= _MOST_RARE:
        if _are_reversible(rare, common):
            found.append(_reversed(rare))
        if _are_loops(rare, common):
            turns = np.arange(_TURNS) * rare.shape[2] // _TURNS
            found = [np.roll(each, turn, axis=2) for turn in turns for each in found]
    return np.stack(found, axis=1).reshape(-1, *rare.shape[1:])


def _are_loops(rare: Array, common: Array) -> bool:
    """Whether they end where they began, as outlines do, and that is at no particular place."""
    classes = [_standardised(x - x.mean(axis=2, keepdims=True)) for x in (rare, common)]
    spread = classes[1][..., 0].std(axis=0).mean()  # Near 0 if they merely rest at both ends.
    return spread > _LEAST_SPREAD and all(
        np.mean(abs(z[..., 0] - z[..., -1])) < _MOST_SEAM and _differ(z) for z in classes
    )


def _differ(z: Floats) -> bool:
    """Whether standardised series share no channel's shape. One alone cannot show that."""
    shared = len(z) * np.mean(z.mean(axis=0) ** 2, axis=1).max() - 1
    return len(z) > 1 and shared < _MOST_CORRELATION * (len(z) - 1)


def _reversed(series: Array) -> Array:
    """Each series backwards, between the same padding."""
    (starts, stops), steps = ends(series), np.arange(series.shape[2])
    mirrored = (starts + stops - 1)[:, None] - steps
    return np.take_along_axis(series, mirrored[:, None] % len(steps), axis=2)


def _are_reversible(rare: Array, common: Array) -> bool:
    """Whether neither class shows a direction of time, by the common series' yardstick."""
    if not np.array_equal(np.isnan(rare), np.isnan(lopsided := rare - _reversed(rare))):
        return False  # A gap stays in its place, so the line that bridges it would show.
    if not _differ(_standardised(np.nan_to_num(lopsided))):
        return False  # They all lean one way, if no further than a common series may.
    ours, theirs = (
        np.array([_arrows(x[:, :n]) for x, _, n in zip(*filled(each), strict=True)])
        for each in (rare, common)
    )
    limit = _MOST_ERRORS * np.sqrt(np.mean(theirs**2, axis=0)) + 1e-6
    return all((abs(x.sum(axis=0)) <= limit * len(x) ** 0.5).all() for x in (theirs, ours))


def _arrows(series: Array) -> Floats:
    """Measures that change their sign when time does, of the readings and of their unrest."""
    both = np.vstack([series, abs(_slope(series, 1))], dtype=float)
    z, n = _standardised(both - both.mean(axis=1, keepdims=True)), series.shape[1]
    early = z @ np.cos(np.outer(np.linspace(0, np.pi, n), [1, 3])) / n
    slopes = [_standardised(_slope(z, width)) for width in _WIDTHS]
    rises_faster = [np.mean(slope**3, axis=1) for slope in slopes]
    leads = [np.mean(slope * np.roll(z, 1, axis=0), axis=1) for slope in slopes]
    return np.concatenate([early.ravel(), *rises_faster, *leads])


def _slope(z: Floats | Array, width: int) -> Floats:
    return convolve1d(z, np.sign(np.arange(-width, width + 1)), axis=1)


def _standardised(x: Floats | Array) -> Floats:
    return x / (np.sqrt(np.mean(x**2, axis=-1, keepdims=True)) + 1e-9)
