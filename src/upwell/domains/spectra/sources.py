"""What the minority spectra hold beyond their backgrounds.

One short spectrum shows its source's shape poorly. So spectra whose excesses could be the same
source at different strengths are pooled, and the others, such as other isotopes, are kept apart.
"""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.special import softmax, xlogy

from upwell.domains.spectra.background import Backgrounds
from upwell.domains.spectra.smoothing import denoise
from upwell.runtime.types import Floats, Indices, Matrix

_CANDIDATES = 400
_POOL = 128
"""Spectra are pooled within batches of this many, which bounds the cost for a large class."""
_LEAST_LEVEL = 0.2
_SPLIT_DEVIATIONS = 2
"""Groups stay apart if chi-squared is this many standard deviations above its mean."""


@dataclass(frozen=True)
class Sources:
    """Minority spectrum i's rates are level[i] * a background + strength[i] * shapes[shape[i]]."""

    shapes: Floats
    """Each adds up to 1, or to 0 where nothing stands above the background."""
    shape: Indices
    strength: Floats
    level: Floats
    """Below 1 where the spectrum has less than any background: a shielded or different site."""


def learn_sources(
    minority: Matrix, seconds: Floats, backgrounds: Backgrounds, starts: Indices
) -> Sources:
    """Split each minority spectrum into a background like the real ones and a source."""
    rates = backgrounds.rates(np.arange(min(len(backgrounds.scores), _CANDIDATES)))
    band_rates = np.add.reduceat(rates, starts, axis=1) + 0.1 / backgrounds.seconds.sum()
    observed = np.add.reduceat(minority, starts, axis=1, dtype=float)
    level = np.array([_level(observed[i], t * band_rates) for i, t in enumerate(seconds)])
    # How many seconds of each real background lie under each spectrum.
    mixes = np.array(
        [t * _posterior(observed[i], t * band_rates) for i, t in enumerate(level * seconds)]
    )
    under = mixes @ band_rates
    batches = range(0, len(minority), _POOL)
    groups = [i + _pool(observed[i : i + _POOL], under[i : i + _POOL]) for i in batches]
    shape = np.unique(np.concatenate(groups), return_inverse=True)[1]

    shapes = np.empty((shape.max() + 1, minority.shape[1]))
    for k in range(len(shapes)):
        total = minority[shape == k].sum(axis=0, dtype=float)
        below = mixes[shape == k].sum(axis=0) @ rates
        source = np.maximum(denoise(total - below, np.maximum(total, below)), 0)
        shapes[k] = source / max(source.sum(), 1e-300)
    # Each spectrum's strength is the weighted least-squares multiple of its shape.
    in_bands, excess = np.add.reduceat(shapes, starts, axis=1)[shape], observed - under
    weights = in_bands / (under + excess.sum(axis=1, keepdims=True).clip(0) * in_bands)
    counts = (weights * excess).sum(axis=1) / ((weights * in_bands).sum(axis=1) + 1e-300)
    return Sources(shapes, shape, np.maximum(counts, 0) / seconds, level)


def _deviance(observed: Floats, expected: Floats) -> Floats:
    """Poisson's counterpart of the squared error in standard deviations."""
    return 2 * (xlogy(observed, observed / expected) - observed + expected)


def _level(observed: Floats, candidates: Floats) -> float:
    """1 if some background fits under the spectrum, or else the share of their mean that does."""
    shortfall = np.where(observed < candidates, _deviance(observed, candidates), 0)
    if (shortfall.max(axis=1) < 4**2).any():
        return 1.0
    share = ((observed + np.sqrt(observed) + 0.5) / candidates.mean(axis=0)).min()
    # Below this share the spectrum comes from another site, so none of this background is used.
    return float(min(1, share)) if share > _LEAST_LEVEL else 1e-9


def _posterior(observed: Floats, candidates: Floats) -> Floats:
    """Each background's probability before the source is known, which may explain any surplus."""
    deviance = np.maximum(_deviance(observed, candidates), 0)
    return softmax(-np.where(observed > candidates, np.log1p(deviance), deviance).sum(axis=1) / 2)


def _pool(observed: Floats, under: Floats) -> Indices:
    """Groups, numbered from 0, within which a chi-squared test cannot tell the excesses apart."""
    if len(observed) == 1:
        return np.zeros(1, np.intp)
    excess, variance = observed - under, np.maximum((observed + under) / 2, observed) + 0.5
    pairs, bands = np.array(np.triu_indices(len(observed), 1)), observed.shape[1]
    # Each excess is scaled by the other's length, in units of the pair's noise.
    noise = (variance / variance.sum(axis=1, keepdims=True))[pairs].sum(axis=0)
    scales = np.sqrt((excess[pairs[::-1]] ** 2 / noise).sum(axis=2, keepdims=True)) + 1e-12
    gaps = np.subtract(*(scales * excess[pairs])) ** 2 / (scales**2 * variance[pairs]).sum(axis=0)
    limit = bands + _SPLIT_DEVIATIONS * np.sqrt(2 * bands)
    return fcluster(linkage(gaps.sum(axis=1), "average"), limit, "distance") - 1
