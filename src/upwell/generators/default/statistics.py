"""What the default measures of the two classes. docs/methods.md says what each is for."""

import numpy as np

from upwell.generators.default.tuning import Tuning
from upwell.generators.neighbours import squared_distances
from upwell.generators.subsets import thinned
from upwell.runtime.types import Indices, Mask, Matrix, Vector

TINY = np.float32(1e-12)
_PROBES, _PROBED_DONORS = 64, 256


def column_weights(effect: Vector, varying: Mask, m: int, tuning: Tuning) -> Vector:
    """1 on average, and small where the squared t statistic, m * effect, parts the classes."""
    weights = tuning.half_weight_t2 / (tuning.half_weight_t2 + m * effect)
    return np.minimum(weights / weights[varying].mean(), tuning.max_column_weight)


def discriminant(donors: Matrix, direction: Vector, tuning: Tuning) -> tuple[Vector, float]:
    """The donors' standardised scores along `direction`, and the scores' standard deviation."""
    scores = donors @ direction
    scores -= scores.mean()
    deviation = float(scores @ scores / len(scores)) ** 0.5 + 1e-9
    return (scores / deviation).clip(-tuning.max_discriminant, tuning.max_discriminant), deviation


def overlap(effect: Vector, deviation: float, d: int, m: int, tuning: Tuning) -> float:
    """1 where the minority's mean has a usual discriminant score, and near 0 far from those."""
    # Sampling error alone gives each column an effect of 1 / m.
    separation = max(float(effect.sum()) - d / m, 0) / deviation
    return 1 / (1 + separation**tuning.overlap_power)


def sparseness(nearest: Vector, scatter: Vector) -> float:
    """The distance to the nearest minority row over that to any: near 0 if dense or clustered."""
    m = len(nearest)
    return float(nearest.sum() / m / (2 * scatter.sum() / max(m - 1, 1) + TINY)) ** 0.5


def purity(residuals: Matrix, nearest: Vector, donors: Matrix, mean: Vector) -> float:
    """The share of minority rows whose nearest row is of the minority, and no duplicate."""
    probes, nearest = thinned(residuals, _PROBES), thinned(nearest, _PROBES)
    to_donors = squared_distances(probes, thinned(donors, _PROBED_DONORS) - mean)
    return int(((nearest > 0) & (nearest < to_donors.min(axis=1))).sum()) / len(nearest)


def agreement(donors: Matrix, classes: Indices, class_means: Matrix) -> float:
    """How far above chance donors are nearest to the mean of their own class: 0 to 1."""
    if len(class_means) == 1:
        return 1.0
    step, chance = -(-len(donors) // _PROBED_DONORS), 1 / len(class_means)
    nearest = squared_distances(donors[::step], class_means).argmin(axis=1)
    return max(float(np.mean(nearest == classes[::step])) - chance, 0) / (1 - chance)


def occupancy(values: Vector, rows: int) -> float:
    """Near 1 if `rows` rows can fill most combinations of columns with so many `values`."""
    return min(np.log(rows) / (np.log(values).sum() + TINY), 1)


def variance_ratio(
    scatter: Vector, majority: Vector, sparseness: float, m: int, tuning: Tuning
) -> float:
    """The minority's total variance over the majority's, with one pseudo-observation of 1."""
    ratio = (float(scatter.sum() / majority.sum()) + 1) / m
    if sparseness < tuning.clustered_sparseness:  # leave out the variance between clusters
        ratio = min(ratio, max(ratio * (sparseness / tuning.clustered_sparseness) ** 2, 1))
    return min(ratio, tuning.max_variance_ratio)


def distances(donors: Matrix, mean: Vector, variance: Vector, d: int) -> Vector:
    """From the minority's mean, in standard deviations: the root mean square over the columns."""
    steps = donors - mean
    return np.sqrt(np.square(steps, out=steps) @ (1 / variance) / d + TINY)
