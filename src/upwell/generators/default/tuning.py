"""Every tuned number of the default. docs/methods.md has the equations, under these names."""

from dataclasses import dataclass
from itertools import takewhile


@dataclass(frozen=True)
class Tuning:
    """benchmarks/tune_default.py fits these. docs/results.md says what was tuned on what."""

    # The steps. 0 switches one off.
    compression: float = 0.7
    interpolation: float = 1.0
    shrinkage: float = 0.55
    minority_noise: float = 0.77
    majority_noise: float = 0.82
    local_noise: float = 0.63
    mixup: float = 0.42
    swap_noise: float = 1.4
    inheritance: float = 20
    fading: float = 1.0
    drift: float = 1.1
    crossover: float = 0.65

    # How strongly each statistic acts on the steps. 0 ignores it.
    noise_by_column: float = 0.37
    mixup_by_column: float = 0.65
    by_variance_ratio: float = 0.66
    by_discriminant: float = 1.47
    by_purity: float = 1.0
    mixup_by_crowding: float = 4.0
    reach_by_size: float = 0.25
    reach_by_clusters: float = 2
    wide_damping: float = 0.6
    wide_discriminant: float = 0.7

    # Where a statistic changes from one regime to the other.
    prior_rows: float = 14
    narrow_columns: float = 35
    few_majority_rows: float = 256
    many_pairs: float = 40000
    few_values: float = 12
    half_weight_t2: float = 4.5
    diffuse_sparseness: float = 0.5
    clustered_sparseness: float = 0.1
    clustered_column: float = 0.5
    overlap_power: float = 3

    # Pseudo-observations, which steady an estimate from few rows.
    variance_rows: float = 4
    swap_rows: float = 4

    # Limits. Lengths are in standard deviations, or in spans from the 10th to the 90th percentile.
    max_column_weight: float = 4
    max_variance_ratio: float = 10
    max_discriminant: float = 2
    max_mixup: float = 0.75
    max_mixup_length: float = 1.5
    max_shift: float = 1
    max_swap: float = 0.5
    max_tail_excess: float = 2
    max_sparse_columns: float = 10
    outlier_spans: float = 12
    gap_spans: float = 3
    single_row_jitter: float = 0.5


TUNING = Tuning()
STEPS = tuple(takewhile(lambda name: name != "prior_rows", vars(TUNING)))
"""The names that 0 switches off."""
