"""What the default measures of the classes. docs/methods.md says what each is for."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from upwell.generators.base import Majority, Minorities
from upwell.generators.default.classes import Classes
from upwell.generators.default.tuning import Tuning
from upwell.generators.neighbours import squared_distances
from upwell.runtime.types import Floats, Indices, Mask, Matrix

PerClass = NDArray[np.floating]
"""A row for each minority class. A number is a row of one."""

TINY = np.float32(1e-12)
_MOST_PROBES, _FEWEST_PROBES, _PROBES_IN_ALL, _PROBED_DONORS = 64, 8, 512, 256


class Statistics(NamedTuple):
    """Each has a row for each minority class, and one value, or one for each column or donor."""

    m: PerClass  # minority rows
    n: PerClass  # majority rows
    d: PerClass  # columns that vary
    varying: Mask
    few_valued: Mask
    wider: Mask  # the columns in which the minority varies more than the majority
    column_weights: PerClass
    clear_shift: PerClass
    discriminant: PerClass
    overlap: PerClass
    distances: PerClass
    sparseness: PerClass
    column_sparseness: PerClass
    purity: PerClass
    variance_ratio: PerClass
    agreement: float
    occupancy: PerClass


def measure(
    minorities: Minorities,
    majority: Majority,
    own: Classes,
    pool: Classes,
    nearest: Indices,
    values: Floats,
    tuning: Tuning,
) -> Statistics:
    """`own` and `pool` are their compressed rows, and `values` counts each column's values."""
    m, n = np.array([own.sizes, minorities.majority_sizes], np.float32)[:, :, None]
    lent, donors, scatter = pool.edges[minorities.lenders], pool.rows, own.scatters
    lending = np.arange(len(pool.sizes)) < minorities.lenders[:, None]
    weights = lending / lent[:, None].astype(np.float32)  # of a donor, by its class
    shift = own.means - (weights * pool.sizes.astype(np.float32)) @ pool.means
    majority_variance = weights @ pool.scatters + TINY
    varying = (majority_variance > 2 * TINY) | (scatter > 0)
    varying |= ~varying.any(axis=1, keepdims=True)
    d, few_valued = total(varying), values <= tuning.few_values
    variance = (scatter + tuning.variance_rows * majority_variance) / (m - 1 + tuning.variance_rows)
    variance += 1e-6 * shift**2  # keeps the effect finite where each class is constant
    effect = np.square(shift) / variance
    scores, deviation = discriminant(donors, weights[:, majority.classes], shift / variance, tuning)
    sparseness, column_sparseness, purity = neighbourhood(own, nearest, donors, lent)
    several = len(pool.sizes) > 1 and few_valued.any()
    return Statistics(
        m=m,
        n=n,
        d=d,
        varying=varying,
        few_valued=few_valued,
        wider=scatter > m * majority_variance,
        column_weights=column_weights(effect, varying, m, d, tuning),
        clear_shift=clear_shift(shift, effect, m, tuning),
        discriminant=scores,
        overlap=overlap(effect, deviation, d, m, tuning),
        distances=distances(donors, own.means, variance, d),
        sparseness=sparseness,
        column_sparseness=column_sparseness,
        purity=purity,
        variance_ratio=variance_ratio(scatter, majority_variance, sparseness, m, tuning),
        agreement=agreement(pool, majority.classes) if several else 1.0,
        occupancy=occupancy(values[few_valued], n) if several else np.zeros_like(n),
    )


def total(rows: PerClass | Mask) -> PerClass:
    return np.add.reduce(rows, 1, np.float32, keepdims=True)


def column_weights(
    effect: PerClass, varying: Mask, m: PerClass, d: PerClass, tuning: Tuning
) -> PerClass:
    """1 on average, and small where the squared t statistic, m * effect, parts the classes."""
    weights = 1 / (tuning.half_weight_t2 + m * effect)
    return np.minimum(weights * (d / total(weights * varying)), tuning.max_column_weight)


def clear_shift(shift: PerClass, effect: PerClass, m: PerClass, tuning: Tuning) -> PerClass:
    """The classes' difference, shrunk where it may be chance, and limited where it is wide."""
    limit = tuning.max_shift / np.maximum(np.sqrt(effect), tuning.max_shift)
    return shift * limit * effect / (effect + tuning.half_weight_t2 / m)


def discriminant(
    donors: Matrix, shares: PerClass, directions: PerClass, tuning: Tuning
) -> tuple[PerClass, PerClass]:
    """The donors' standardised scores along each direction, and the scores' standard deviation."""
    scores = directions @ donors.T
    scores -= np.vecdot(scores, shares)[:, None]
    deviation = np.sqrt(np.vecdot(scores * scores, shares))[:, None] + 1e-9
    return (scores / deviation).clip(-tuning.max_discriminant, tuning.max_discriminant), deviation


def overlap(
    effect: PerClass, deviation: PerClass, d: PerClass, m: PerClass, tuning: Tuning
) -> PerClass:
    """1 where the minority's mean has a usual discriminant score, and near 0 far from those."""
    # Sampling error alone gives each column an effect of 1 / m.
    separation = (total(effect) - d / m) / deviation
    return 1 / (1 + separation.clip(0, 1e6) ** tuning.overlap_power)


def neighbourhood(
    minority: Classes, nearest: Indices, donors: Matrix, lent: Indices
) -> tuple[PerClass, PerClass, PerClass]:
    """From a few rows of each class, whose `nearest` are given. It has the first `lent` donors.

    Sparseness is the distance to the nearest row of the class over that to any: near 0 if the class
    is dense or clustered. Column sparseness is its square in each column, over that in all. Purity
    is the share of rows that are nearer to the class than to any donor, and are no duplicates.
    """
    most = min(max(_PROBES_IN_ALL // len(lent), _FEWEST_PROBES), _MOST_PROBES)
    counts = np.minimum(minority.sizes, most)
    firsts = counts.cumsum() - counts
    at = (minority.edges[:-1] - firsts).repeat(counts) + np.arange(counts.sum())
    probes, step = minority.rows[at], -(-len(donors) // _PROBED_DONORS)
    squares = np.square(probes - minority.rows[nearest[at]])
    to_own = squares.sum(axis=1)
    to_donors = squared_distances(probes, donors[::step])
    to_donors[np.arange(0, len(donors), step) >= lent.repeat(counts)[:, None]] = np.inf
    pure = (to_own > 0) & (to_own < to_donors.min(axis=1))
    near, purity = (np.add.reduceat([to_own, pure], firsts, axis=1) / counts).astype(np.float32)
    scatter, gaps = minority.scatters.sum(axis=1), np.add.reduceat(squares, firsts)
    to_any = 2 * scatter / np.maximum(minority.sizes - 1, 1, dtype=np.float32)
    expected = minority.scatters * (gaps.sum(axis=1) / (scatter + TINY))[:, None]
    by_column = (gaps + TINY) / (expected + TINY)
    return np.sqrt(near / (to_any + TINY))[:, None], by_column, purity[:, None]


def agreement(donors: Classes, classes: Indices) -> float:
    """How far above chance the donors, of two or more `classes`, are nearest their own mean."""
    step, count = -(-len(classes) // _PROBED_DONORS), len(donors.means)
    distances, own = squared_distances(donors.rows[::step], donors.means), classes[::step]
    right = np.mean(distances[np.arange(len(own)), own] <= distances.min(axis=1))
    return max(float(right) * count - 1, 0) / (count - 1)


def occupancy(values: Floats, rows: PerClass) -> PerClass:
    """Near 1 if `rows` rows can fill most combinations of columns with so many `values`."""
    return np.minimum(np.log(rows) / (np.log(values).sum() + TINY), 1)


def variance_ratio(
    scatter: PerClass, majority: PerClass, sparseness: PerClass, m: PerClass, tuning: Tuning
) -> PerClass:
    """The minority's total variance over the majority's, with one pseudo-observation of 1."""
    ratio = (total(scatter) / total(majority) + 1) / m
    within_clusters = np.maximum(ratio * (sparseness / tuning.clustered_sparseness) ** 2, 1)
    return np.minimum(np.minimum(ratio, within_clusters), tuning.max_variance_ratio)


def distances(donors: Matrix, means: Matrix, variance: PerClass, d: PerClass) -> PerClass:
    """From the minority's mean, in standard deviations: the root mean square over the columns."""
    weights = 1 / (variance * d)
    squares = weights @ np.square(donors).T - (2 * weights * means) @ donors.T
    return np.sqrt(np.maximum(squares + total(weights * means * means), TINY))
