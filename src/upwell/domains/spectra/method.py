"""New spectra: a learned source, at another strength, on the rates of a real background."""

from dataclasses import dataclass

import numpy as np

from upwell.domains.spectra.background import Backgrounds, learn_backgrounds
from upwell.domains.spectra.smoothing import band_starts
from upwell.domains.spectra.sources import Sources, learn_sources
from upwell.generators.base import Majority
from upwell.runtime.random import in_turn
from upwell.runtime.types import Floats, Indices, Mask, Matrix
from upwell.synthesis.domain import FitContext

_BANDS = 40


@dataclass(frozen=True)
class SpectraModel:
    """The sources of one class, and the backgrounds to lay them on."""

    backgrounds: Backgrounds
    sources: Sources
    lengths: Floats
    """The live times that new spectra take in turn, whatever their parents' are."""
    spreads: Floats
    """The standard deviations of the logarithms of a source's strength and gain."""
    working: Mask
    """False where nothing was ever counted, as below the detector's threshold."""

    def sample(self, parents: Indices, key: int) -> Matrix:
        rng, sources = np.random.default_rng(key), self.sources
        draws = rng.standard_normal((len(parents), 2)).clip(-2.5, 2.5)
        strength, gain = np.exp(self.spreads * draws - self.spreads**2 / 2).T
        source = sources.shapes[sources.shape[parents]]
        source = _with_gain(source, gain) if self.spreads[1] else source
        donors = rng.integers(len(self.backgrounds.scores), size=len(parents))
        rates = sources.level[parents, None] * self.backgrounds.rates(donors)
        rates += (strength * sources.strength[parents])[:, None] * source
        seconds = self.lengths[in_turn(key, len(self.lengths), 0, len(parents)), None]
        return rng.poisson(seconds * rates * self.working).astype(np.float32)


def fit_spectra(
    context: FitContext, spreads: Floats, minority: Matrix, majority: Majority, _: object
) -> SpectraModel:
    """`majority` holds the backgrounds. Without live times, all spectra are equally long."""
    seconds = context.minority_values.get("live_time", np.ones(len(minority)))
    majority_seconds = context.majority_values.get("live_time", np.ones(len(majority.rows)))
    totals = [rows.sum(axis=0, dtype=float) for rows in (minority, majority.rows)]
    shares = [total / max(total.sum(), 1) for total in totals]
    starts = band_starts(shares[0] + shares[1] + 0.5 / minority.shape[1], _BANDS)
    backgrounds = learn_backgrounds(majority.rows, majority_seconds, starts)
    sources = learn_sources(minority, seconds, backgrounds, starts)
    lengths = context.usual_values.get("live_time", np.ones(1))
    return SpectraModel(backgrounds, sources, lengths, spreads, totals[0] + totals[1] > 0)


def _with_gain(shapes: Floats, gain: Floats) -> Floats:
    """Stretch each row about channel 0. The last channel holds the overflow and stays."""
    edges, below = np.arange(shapes.shape[1]), shapes.cumsum(axis=1) - shapes
    moved = [np.interp(edges / g, edges, row) for g, row in zip(gain, below, strict=True)]
    return np.hstack([np.diff(moved).clip(0), shapes[:, -1:]])
