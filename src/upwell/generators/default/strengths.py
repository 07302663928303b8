"""How strongly each step of the default acts, given the statistics of a class."""

import numpy as np
from numpy.typing import NDArray

from upwell.generators.default.model import Strengths, padded
from upwell.generators.default.statistics import Statistics
from upwell.generators.default.tuning import Tuning


def class_strengths(
    s: Statistics, groups: NDArray[np.uint32], spread: float, T: Tuning
) -> list[Strengths]:
    """The equations of docs/methods.md, for all classes at once."""
    prior = T.prior_rows / (T.prior_rows + s.m)
    wideness = np.maximum(1 - T.narrow_columns / s.d, 0)
    # Thousands of majority rows let a classifier draw a fine boundary, and rows that lean
    # towards them raise false alarms. So new rows lean away, at every distance from parents.
    crowding = (1 - prior**2) * np.maximum(1 - T.few_majority_rows / s.n, 0)
    borrowed = spread * prior**0.5 * s.variance_ratio**T.by_variance_ratio
    # Shrinkage and mixup make up for missing rows. Once the minority's rows are each other's
    # nearest neighbours, they only raise false alarms, unless they lean away.
    impurity = 1 - T.by_purity * s.purity * (1 - crowding)
    diffuseness = np.minimum(s.sparseness / T.diffuse_sparseness, 1)

    # Many columns show a row's spread precisely. A classifier would take too wide a spread for
    # the minority's mark, above all where the classes overlap, and put every outlier in it.
    damping = T.wide_damping * wideness * prior
    noise_scale = borrowed * (1 - damping * s.overlap) * (1 - damping)
    noise_weighting = T.noise_by_column * (1 + wideness) * (1 - crowding)

    # In many columns, a donor's discriminant score is mostly chance.
    slope = T.by_discriminant * (1 - T.wide_discriminant * wideness)
    donor_mixup = T.mixup * borrowed * prior * impurity * np.exp(slope * s.discriminant)
    # This limit leaves no trail of rows across a wide gap between the classes.
    donor_mixup = np.minimum(donor_mixup, spread * T.max_mixup_length / s.distances)
    donor_mixup *= 1 - T.mixup_by_crowding * crowding
    column_mixup = s.column_weights**T.mixup_by_column
    swap_rates = column_mixup.take(groups, axis=1) * (spread * T.swap_noise / (s.m + T.swap_rows))

    # A column of few values has no small step. Where rows fill such columns' grid, and the
    # means don't tell the majority's classes apart, a step is likely to land in another class.
    inheritance = s.few_valued * (1 - s.agreement ** (T.inheritance * s.occupancy**2))
    # Clusters may show in a few columns only. Rows that left them would fall into the majority.
    column_reach = np.minimum(s.column_sparseness / T.clustered_column, 1)
    column_reach[s.few_valued | ~s.wider] = 1
    column_reach **= T.reach_by_clusters * crowding

    by_column = {
        "noise_scales": noise_scale * s.column_weights**noise_weighting,
        "column_mixup": column_mixup,
        "swap_rates": np.minimum(swap_rates, T.max_swap),
        "inheritance": inheritance,
        "drift": spread * T.drift * prior**0.5 * crowding * s.clear_shift * column_reach,
        "reach": np.minimum(T.many_pairs / (s.m * s.n), 1) ** T.reach_by_size * column_reach,
    }
    numbers = {
        "retention": 1 - T.shrinkage * s.sparseness * impurity * (1 - wideness * prior),
        "max_interpolation": T.interpolation
        * (1 - np.minimum(diffuseness, prior))
        * (1 - crowding),
        "minority_scale": T.minority_noise * diffuseness * prior**0.5,
        "fading": T.fading * crowding,
        "crossover": T.crossover * crowding * diffuseness,
        "jitter": T.single_row_jitter * (s.sparseness == 0),
    }
    fields = {name: padded(np.asarray(each, np.float32)) for name, each in by_column.items()}
    fields["donor_mixup"] = np.asarray(donor_mixup, np.float32)
    fields |= {name: each[:, 0].tolist() for name, each in numbers.items()}
    return [*map(Strengths, *(fields[name] for name in Strengths._fields))]
