"""What the minority spectra hold beyond their backgrounds.

One short spectrum shows its source's shape poorly. So spectra whose excesses could be the same
source at different strengths are pooled, and the others, such as other isotopes, are kept apart.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln, softmax, xlogy

from upwell.domains.spectra.background import Backgrounds
from upwell.domains.spectra.smoothing import Array, denoise
from upwell.runtime.types import Indices, Matrix

_CANDIDATES = 400
_POOL = 128
"""Spectra are pooled within batches of this many, which bounds the cost for a large class."""
_LEAST_LEVEL = 0.2
_SPLIT_DEVIATIONS = 2
"""Groups stay apart if chi-squared is this many standard deviations above its mean."""


@dataclass(frozen=True)
class Sources:
    """Minority spectrum i is level[i] * a background + strength[i] * shapes[shape[i]]."""

    shapes: Array
    """Each adds up to 1, or to 0 where nothing stands above the background."""
    shape: Indices
    strength: Array
    """In counts per second."""
    level: Array
    """Below 1 where the spectrum has less than any background: a shielded or different site."""


def learn_sources(
    minority: Matrix,
    seconds: Array,
    backgrounds: Backgrounds,
    starts: NDArray[np.intp],
    rng: np.random.Generator,
) -> Sources:
    """Split each minority spectrum into a background like the real ones and a source."""
    chosen = rng.permutation(len(backgrounds.counts))[:_CANDIDATES]
    rates = backgrounds.rates(chosen)
    band_rates = np.add.reduceat(rates, starts, axis=1) + 0.1 / backgrounds.seconds.sum()
    observed = np.add.reduceat(minority, starts, axis=1, dtype=float)
    level = np.array(
        [_level(row, t * band_rates) for row, t in zip(observed, seconds, strict=True)]
    )
    exposure = level * seconds

    posterior = np.array([_posterior(observed[i], t * band_rates) for i, t in enumerate(exposure)])
    under = exposure[:, None] * (posterior @ band_rates)
    shape = np.empty(len(minority), np.intp)
    for start in range(0, len(minority), _POOL):
        batch = slice(start, start + _POOL)
        shape[batch] = start + _pool(observed[batch], under[batch])
    shape = np.unique(shape, return_inverse=True)[1]

    shapes, strength = np.empty((shape.max() + 1, minority.shape[1])), np.empty(len(minority))
    for k in range(len(shapes)):
        members = np.flatnonzero(shape == k)
        total = minority[members].sum(axis=0, dtype=float)
        below = exposure[members] @ posterior[members] @ rates
        source = np.maximum(denoise(total - below, np.maximum(total, below)), 0)
        shapes[k] = source / max(source.sum(), 1e-300)
        in_bands = np.add.reduceat(shapes[k], starts)
        for i in members:
            strength[i] = _amount(observed[i], exposure[i] * band_rates, in_bands) / seconds[i]
    return Sources(shapes, shape, strength, level)


def _deviance(observed: Array, expected: Array) -> Array:
    """Poisson's counterpart of the squared error in standard deviations."""
    return 2 * (xlogy(observed, observed / expected) - observed + expected)


def _level(observed: Array, candidates: Array) -> float:
    """1 if some background fits under the spectrum, or else the share of their mean that does."""
    shortfall = np.where(observed < candidates, _deviance(observed, candidates), 0)
    if (shortfall.max(axis=1) < 4**2).any():
        return 1.0
    share = ((observed + np.sqrt(observed) + 0.5) / candidates.mean(axis=0)).min()
    # Below this share the spectrum comes from another site, so none of this background is used.
    return float(min(1, share)) if share > _LEAST_LEVEL else 1e-9


def _posterior(observed: Array, candidates: Array) -> Array:
    """Each background's probability before the source is known, which may explain any surplus."""
    deviance = np.maximum(_deviance(observed, candidates), 0)
    return softmax(-np.where(observed > candidates, np.log1p(deviance), deviance).sum(axis=1) / 2)


def _amount(observed: Array, candidates: Array, source: Array) -> float:
    """The multiple of `source` that fits best, averaged over backgrounds by their likelihood."""
    amounts = np.zeros(len(candidates))
    expected = (candidates + observed) / 2
    for _ in range(2):
        weights = source / expected
        amounts = (weights * (observed - candidates)).sum(axis=1) / (weights @ source + 1e-300)
        amounts = np.maximum(amounts, 0)
        expected = candidates + amounts[:, None] * source
    return softmax(-_deviance(observed, expected).sum(axis=1) / 2) @ amounts


def _pool(observed: Array, under: Array) -> Indices:
    """Join the two most alike groups until a chi-squared test tells all that remain apart."""
    excess, variance = observed - under, np.maximum((observed + under) / 2, observed) + 0.5
    group, bands = np.arange(len(observed)), observed.shape[1]

    def distances(i: int) -> Array:
        # Each excess is scaled to unit length, in units of the pair's noise.
        noise = variance / variance.sum(axis=1, keepdims=True) + variance[i] / variance[i].sum()
        own = np.sqrt((excess[i] ** 2 / noise).sum(axis=1, keepdims=True)) + 1e-12
        other = np.sqrt((excess**2 / noise).sum(axis=1, keepdims=True)) + 1e-12
        gap = (other * excess[i] - own * excess) ** 2 / (other**2 * variance[i] + own**2 * variance)
        unmerged = (group == np.arange(len(group))) & (group != i)
        # Groups formed by likeness differ by chance alone, so the statistic is lowered by twice the
        # log of the number of ways to form them.
        sizes = np.bincount(group, minlength=len(group))
        log_ways = -betaln(sizes + 1, sizes[i] + 1) - np.log(sizes + sizes[i] + 1)
        return np.where(unmerged, gap.sum(axis=1) - 2 * log_ways, np.inf)

    table = np.array([distances(i) for i in range(len(group))])
    while table.min() < bands + _SPLIT_DEVIATIONS * np.sqrt(2 * bands):
        i, j = divmod(int(table.argmin()), len(table))
        excess[i] += excess[j]
        variance[i] += variance[j]
        group[group == j] = i
        table[j] = table[:, j] = np.inf
        table[i] = table[:, i] = distances(i)
    return group
