"""What the default measures of the classes. docs/methods.md says what each is for."""

import numpy as np
from numpy.typing import NDArray

from upwell.generators.default.classes import Classes
from upwell.generators.default.tuning import Tuning
from upwell.generators.neighbours import squared_distances
from upwell.runtime.types import Floats, Indices, Mask, Matrix

PerClass = NDArray[np.floating]
"""A row for each minority class. A number is a row of one."""

TINY = np.float32(1e-12)
_MOST_PROBES, _FEWEST_PROBES, _PROBES_IN_ALL, _PROBED_DONORS = 64, 8, 512, 256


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
