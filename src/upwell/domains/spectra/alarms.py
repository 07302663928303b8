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

_MOST_LIFT = 8
"""Beyond this factor a faint spectrum's shape, which is mostly noise, would be overtrusted."""
_MOST_DETOUR = 4
"""A source shares another's alarm channel if that takes at most this many times the strength."""
_OVERSHOOT = 0.5
"""The level varies by this many standard deviations, or new spectra would pile up at one count."""


@dataclass(frozen=True)
class Alarms:
    """For each minority spectrum."""

    channel: Indices
    """Where little of its source shows above the backgrounds."""
    level: Array
    strongest: Array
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
        strength = np.maximum(strength, np.minimum(passes_at, self.strongest[parents]))
        short = strength < passes_at
        before = rng.binomial(
            (missing - 1) * short, strength / np.maximum(passes_at, strength + 1e-30)
        )
        after = rng.poisson(np.maximum(strength - passes_at, 0) * share)
        counts[at] += np.where(short, before, missing + after)
        background[at] = source[at] = 0
        return strength


def set_alarms(
    sources: Sources, seconds: Array, backgrounds: Backgrounds, clearance: float
) -> Alarms:
    busiest = np.outer(seconds, backgrounds.busiest_rates())
    levels = busiest + clearance * np.sqrt(busiest + 1) + 1
    usual = np.outer(seconds, backgrounds.mean)
    channel = _shared_channels(sources.shapes[sources.shape] / np.maximum(levels - usual, 1))
    lift = sources.significance.max() / np.maximum(sources.significance, 1e-9)
    return Alarms(
        channel=channel,
        level=levels[np.arange(len(channel)), channel],
        strongest=sources.strength * np.minimum(lift, _MOST_LIFT),
    )


def _shared_channels(ease: Array) -> Indices:
    """A channel per row of `ease`, with few different ones in all.

    A source that passes its alarm in one channel still looks like rain in another source's, and a
    tree that splits there cuts into the backgrounds. In a shared channel one split takes both.
    """
    ease = (ease + 1e-300) / (ease + 1e-300).max(axis=1, keepdims=True)
    votes = np.where(_MOST_DETOUR * ease >= 1, 1 + 0.3 * ease, 0)
    channels, waiting = np.empty(len(ease), np.intp), np.arange(len(ease))
    while len(waiting):
        best = votes[waiting].sum(axis=0).argmax()
        channels[waiting] = best
        waiting = waiting[votes[waiting, best] == 0]
    return channels
