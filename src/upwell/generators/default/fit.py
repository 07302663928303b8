"""The default: the minority's own variation, plus a residual bootstrap from the majority.

docs/methods.md gives the equations under the same names.
"""

import numpy as np

from upwell.generators.base import Majority
from upwell.generators.default import statistics
from upwell.generators.default.donors import learn_donors
from upwell.generators.default.model import BorrowingModel
from upwell.generators.default.statistics import TINY
from upwell.generators.default.tails import compress, learn_tails
from upwell.generators.default.tuning import TUNING, Tuning
from upwell.generators.neighbours import nearest_neighbours
from upwell.runtime.types import Matrix, Vector

_NEIGHBOURS, _NEIGHBOUR_SEARCH_ROWS = 5, 160  # as many neighbours as SMOTE takes


def fit_borrowing(
    minority: Matrix,
    majority: Majority,
    rng: np.random.Generator,
    spread: float = 1.0,
    tuning: Tuning = TUNING,
) -> BorrowingModel:
    """Measure the two classes, and set each step's strength from that."""
    m, groups = len(minority), majority.column_groups
    numeric = np.bincount(groups)[groups] == 1  # an uncommon level of a category is no long tail
    tails, values = learn_tails(majority.rows, minority, numeric, tuning)
    donors, peers, class_means, majority_mean, majority_variance = learn_donors(majority, tails)
    residuals, mean, scatter = compress(minority, False, *tails)
    residuals -= mean
    neighbours = nearest_neighbours(residuals, _NEIGHBOURS, _NEIGHBOUR_SEARCH_ROWS)
    nearest = np.square(residuals - residuals[neighbours[:, 0]]).sum(axis=1)

    varying = (majority_variance > 2 * TINY) | (scatter > 0)
    varying |= not varying.any()
    d, shift = int(varying.sum()), mean - majority_mean
    variance: Vector = scatter + tuning.variance_rows * majority_variance
    variance /= m - 1 + tuning.variance_rows
    variance += 1e-6 * shift**2  # keeps the effect finite where each class is constant
    effect = np.square(shift) / variance
    prior = tuning.prior_rows / (tuning.prior_rows + m)
    wideness = max(1 - tuning.narrow_columns / d, 0.0)
    column_weights = statistics.column_weights(effect, varying, m, tuning)
    discriminant, deviation = statistics.discriminant(donors, shift / variance, tuning)
    overlap = statistics.overlap(effect, deviation, d, m, tuning)
    sparseness = statistics.sparseness(nearest, scatter)
    diffuseness = min(sparseness / tuning.diffuse_sparseness, 1)
    variance_ratio = statistics.variance_ratio(scatter, majority_variance, sparseness, m, tuning)
    borrowed = spread * prior**0.5 * variance_ratio**tuning.by_variance_ratio
    # Shrinkage and mixup make up for missing rows. Once the minority's rows are each other's
    # nearest neighbours, they only raise false alarms.
    impurity = 1 - tuning.by_purity * statistics.purity(residuals, nearest, donors, mean)

    # Many columns show a row's spread precisely. A classifier would take too wide a spread for the
    # mark of the minority, above all where the classes overlap, and put every outlier in it.
    damping = tuning.wide_damping * wideness * prior
    noise_scale = borrowed * (1 - damping * overlap) * (1 - damping)
    # In many columns, a donor's discriminant score is mostly chance.
    slope = tuning.by_discriminant * (1 - tuning.wide_discriminant * wideness)
    donor_mixup = tuning.mixup * borrowed * prior * impurity * np.exp(slope * discriminant)
    # This limit leaves no trail of rows across a wide gap between the classes.
    limit = spread * tuning.max_mixup_length / statistics.distances(donors, mean, variance, d)
    # Thousands of majority rows let a classifier draw a fine boundary, and rows that lean towards
    # them raise false alarms. So new rows lean away, and lie at every distance from their parents.
    crowding = (1 - prior**2) * max(1 - tuning.few_majority_rows / majority.size, 0)
    donor_mixup = np.minimum(donor_mixup, limit) * (1 - tuning.mixup_by_crowding * crowding)
    reach = min(tuning.many_pairs / (m * majority.size), 1) ** tuning.reach_by_size
    column_mixup = column_weights**tuning.mixup_by_column
    swap_rates = spread * tuning.swap_noise / (m + tuning.swap_rows) * column_mixup[groups]
    # A column of few values has no small step. Where rows fill such columns' grid, and the means
    # don't tell the majority's own classes apart, a step is likely to land in another class.
    few_valued = values <= tuning.few_values
    agreement = statistics.agreement(donors, majority.classes, class_means)
    occupancy = statistics.occupancy(values[few_valued], majority.size)
    inheritance = 1 - agreement ** (tuning.inheritance * occupancy**2)
    return BorrowingModel(
        *(mean, residuals, neighbours, donors, peers, majority.classes, class_means),
        order=rng.permutation(len(donors)),
        noise_scales=noise_scale * column_weights ** (tuning.noise_by_column * (1 + wideness)),
        donor_mixup=donor_mixup,
        column_mixup=column_mixup,
        swap_rates=np.minimum(swap_rates, tuning.max_swap),
        inheritance=few_valued * np.float32(inheritance),
        groups=groups,
        varying_groups=groups[varying],
        medians=tails.medians,
        curvatures=tails.curvatures,
        retention=1 - tuning.shrinkage * sparseness * impurity * (1 - wideness * prior),
        max_interpolation=tuning.interpolation * (1 - min(diffuseness, prior)) * (1 - crowding),
        minority_scale=tuning.minority_noise * diffuseness * prior**0.5,
        reach=reach,
        fading=tuning.fading * crowding,
        jitter=0.0 if nearest.any() else tuning.single_row_jitter,
        tuned=(tuning.majority_noise, tuning.local_noise, tuning.max_mixup),
    )
