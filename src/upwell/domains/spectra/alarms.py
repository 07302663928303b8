"""Make a faint source just strong enough that no background could be taken for it.

Source counts arrive until one channel passes its alarm level. Stopping a Poisson process at such a
moment biases neither the spectrum's shape nor its variance (Wald's identities). Redrawing until the
channel passes would put a spike there, and a fixed floor would need stronger sources.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from upwell.domains.spectra.background import Backgrounds
from upwell.domains.spectra.smoothing import Array
from upwell.domains.spectra.sources import Sources
from upwell.runtime.types import Indices

_MOST_RAISE = 8
"""A faint source is raised by at most this factor, since its estimated shape is mostly noise."""
_MOST_COST_OF_SHARING = 4
"""A source shares another's alarm channel if that takes at most this many times the strength."""
_OVERSHOOT = 0.5
"""The level varies by this many standard deviations, or new spectra would pile up at one count."""


@dataclass(frozen=True)
class Alarms:
    """The alarm channel and level of each minority spectrum."""

    channel: Indices
    """Where few source counts are enough to pass the level."""
    level: Array
    most_strength: Array
    """The most source counts that it is raised to."""

    def count_until_raised(
        self,
        parents: Indices,
        counts: NDArray[np.int64],
        background: Array,
        source: Array,
        strength: Array,
        rng: np.random.Generator,
    ) -> Array:
        """Return the raised strengths, and move the alarm channel into `counts`.

        That channel is drawn here, so it is zeroed in the expected `background` and `source`.
        """
        at, level = (np.arange(len(parents)), self.channel[parents]), self.level[parents]
        counts[at] += rng.poisson(background[at])
        level = level + rng.exponential(_OVERSHOOT * np.sqrt(level))
        missing = np.maximum(np.ceil(level).astype(np.int64) - counts[at], 0)
        share = np.maximum(source[at], 1e-30)
        passes_at = rng.gamma(missing) / share
        strength = np.maximum(strength, np.minimum(passes_at, self.most_strength[parents]))
        stopped_early = strength < passes_at
        before = rng.binomial(
            (missing - 1) * stopped_early, strength / np.maximum(passes_at, strength + 1e-30)
        )
        after = rng.poisson(np.maximum(strength - passes_at, 0) * share)
        counts[at] += np.where(stopped_early, before, missing + after)
        background[at] = source[at] = 0
        return strength


def set_alarms(
    sources: Sources, seconds: Array, backgrounds: Backgrounds, clearance: float
) -> Alarms:
    highest = np.outer(seconds, backgrounds.extreme_rates())
    levels = highest + clearance * np.sqrt(highest + 1) + 1
    usual = np.outer(seconds, backgrounds.mean)
    channel = _shared_channels(sources.shapes[sources.shape] / np.maximum(levels - usual, 1))
    factor = sources.significance.max() / np.maximum(sources.significance, 1e-9)
    return Alarms(
        channel=channel,
        level=levels[np.arange(len(channel)), channel],
        most_strength=sources.strength * np.minimum(factor, _MOST_RAISE),
    )


def _shared_channels(sensitivity: Array) -> Indices:
    """A channel per row of `sensitivity`, with few different ones in all.

    `sensitivity` is how far one source count goes towards each channel's alarm level.
    Sources share channels so that one split of a decision tree separates them all. A split in
    another source's channel would leave this one among the high backgrounds, such as in rain.
    """
    sensitivity = (sensitivity + 1e-300) / (sensitivity + 1e-300).max(axis=1, keepdims=True)
    votes = np.where(_MOST_COST_OF_SHARING * sensitivity >= 1, 1 + 0.3 * sensitivity, 0)
    channels, unassigned = np.empty(len(sensitivity), np.intp), np.arange(len(sensitivity))
    while len(unassigned):
        best = votes[unassigned].sum(axis=0).argmax()
        channels[unassigned] = best
        unassigned = unassigned[votes[unassigned, best] == 0]
    return channels
