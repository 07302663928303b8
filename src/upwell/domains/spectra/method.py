"""New spectra: a learned source, at another strength and gain, on a real background."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from upwell.domains.spectra.background import Backgrounds, learn_backgrounds
from upwell.domains.spectra.smoothing import Array, band_starts
from upwell.domains.spectra.sources import Sources, learn_sources
from upwell.generators.base import Majority, Model
from upwell.runtime.types import Indices, Matrix
from upwell.synthesis.domain import FitContext

_BANDS = 40
_KEPT = 0.5
"""The share of a real background's counts that is kept. Fresh counts replace the others, since a
classifier would remember the noise of a background that is used many times."""


@dataclass(frozen=True)
class SpectraModel:
    """The sources of one class, and the backgrounds to lay them on."""

    backgrounds: Backgrounds
    sources: Sources
    lengths: Array
    """The live times that new spectra take in turn, whatever their parents' are."""
    strength_spread: float
    gain_spread: float
    working: NDArray[np.bool_]
    """False for dead channels, such as those below the detector's threshold."""

    def turns(self, key: int, rows: int) -> Indices:
        """Which of the `lengths` each of these new rows takes."""
        return (key % len(self.lengths) + np.arange(rows)) % len(self.lengths)

    def sample(self, parents: Indices, key: int) -> Matrix:
        rng, seconds = np.random.default_rng(key), self.lengths[self.turns(key, len(parents))]
        shape, spread = self.sources.shape[parents], self.strength_spread
        strength_draw, gain_draw = rng.standard_normal((2, len(parents))).clip(-2.5, 2.5)
        strength = self.sources.strength[parents] * np.exp(spread * strength_draw - spread**2 / 2)
        source = self.sources.shapes[shape]
        if self.gain_spread:
            source = _with_gain(source, np.exp(self.gain_spread * gain_draw))

        # Thinned Poisson counts are Poisson, as is their sum with fresh ones, so the variance
        # stays that of one measurement.
        donors = rng.integers(len(self.backgrounds.counts), size=len(parents))
        wanted = seconds * self.sources.level[parents]
        measured = self.backgrounds.seconds[donors]
        kept = _KEPT * np.minimum(wanted / measured, 1)
        counts = rng.binomial(self.backgrounds.counts[donors].astype(np.int64), kept[:, None])
        fresh = (wanted - kept * measured)[:, None] * self.backgrounds.rates(donors)
        fresh += (seconds * strength)[:, None] * source
        return (counts + rng.poisson(fresh * self.working)).astype(np.float32)


def fit_spectra(
    minority: Matrix,
    majority: Majority,
    rng: np.random.Generator,
    *,
    strength_spread: float,
    gain_spread: float,
    context: FitContext,
) -> Model:
    """`majority` holds the backgrounds. Without live times, all spectra are equally long."""
    seconds = context.minority_values.get("live_time", np.ones(len(minority)))
    majority_seconds = context.majority_values.get("live_time", np.ones(len(majority.rows)))

    totals = [rows.sum(axis=0, dtype=float) for rows in (minority, majority.rows)]
    shares = [total / max(total.sum(), 1) for total in totals]
    starts = band_starts(shares[0] + shares[1] + 0.5 / minority.shape[1], _BANDS)
    backgrounds = learn_backgrounds(majority.rows, majority_seconds, starts)
    sources = learn_sources(minority, seconds, backgrounds, starts, rng)
    return SpectraModel(
        backgrounds=backgrounds,
        sources=sources,
        lengths=majority_seconds,
        strength_spread=context.spread * strength_spread,
        gain_spread=context.spread * gain_spread,
        working=_working_channels(totals[0] + totals[1]),
    )


def _working_channels(total: Array) -> NDArray[np.bool_]:
    """An empty channel is dead if it lies beyond the last count, or beside well-filled ones."""
    inside = (total.cumsum() > 0) & (total[::-1].cumsum()[::-1] > 0)
    return (total > 0) | (inside & (uniform_filter1d(total, 9) < 5))


def _with_gain(shapes: Array, gain: Array) -> Array:
    """Stretch each row about channel 0. The last channel holds the overflow and stays."""
    last = shapes.shape[1] - 1
    position = np.minimum(np.arange(last + 1) / gain[:, None], last)
    channel = position.astype(np.intp)
    within = np.take_along_axis(shapes, channel, axis=1)
    through = np.take_along_axis(shapes.cumsum(axis=1), channel, axis=1)
    moved = np.diff(through - (channel + 1 - position) * within, axis=1)
    return np.hstack([np.maximum(moved, 0), shapes[:, -1:]])
