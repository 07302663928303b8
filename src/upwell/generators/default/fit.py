"""The default: the minority's own variation, plus a residual bootstrap from the majority.

docs/methods.md gives the equations under the same names. All classes are fitted at once, so each
statistic has a row for each minority class.
"""

from dataclasses import dataclass

import numpy as np

from upwell.generators.base import JointFit, Majority, Minorities
from upwell.generators.default import statistics
from upwell.generators.default.classes import Classes
from upwell.generators.default.model import BorrowingModel, Donors, Strengths, padded
from upwell.generators.default.peers import nearest_in_class
from upwell.generators.default.statistics import TINY, total
from upwell.generators.default.tails import learn_tails
from upwell.generators.default.tuning import TUNING, Tuning
from upwell.runtime.random import donor_order
from upwell.runtime.types import Floats, Indices, Mask, Matrix

_NEIGHBOURS = 5  # as many as SMOTE takes
_PEER_RUN = 32  # a search of all donors classified no better
_LONGEST_RUN, _PAIRS_IN_ALL = 256, 1 << 16


@dataclass(frozen=True)
class Borrowing(JointFit):
    spread: float = 1.0
    tuning: Tuning = TUNING

    def fit_all(self, minorities: Minorities, majority: Majority) -> list[BorrowingModel]:
        groups, tuning = majority.column_groups, self.tuning
        numeric = np.bincount(groups)[groups] == 1  # an uncommon level is no long tail
        tails, values = learn_tails(majority.rows, minorities, numeric, tuning)
        sizes = np.bincount(majority.classes)
        pool = Classes.compress(majority.rows, sizes.cumsum() - sizes, sizes, tails, True)
        own = Classes.compress(minorities.rows, minorities.starts, minorities.sizes, tails, False)
        run = min(max(_PAIRS_IN_ALL // len(own.rows), _PEER_RUN), _LONGEST_RUN)
        neighbours = nearest_in_class(own.rows, own.edges, run, _NEIGHBOURS)
        peers = nearest_in_class(pool.rows, pool.edges, _PEER_RUN, 1).ravel()
        strengths, varying = self._strengths(minorities, majority, own, pool, neighbours, values)
        donors = Donors(padded(pool.rows), peers, majority.classes, padded(pool.means))
        means, rows, medians, curvatures, padded_groups = map(
            padded, (own.means, own.rows, tails.medians, tails.curvatures, groups)
        )
        order = donor_order(majority.positions)
        lent, edges = pool.edges[minorities.lenders].tolist(), own.edges.tolist()
        tuned = tuning.majority_noise, tuning.local_noise, tuning.max_mixup
        return [
            BorrowingModel(
                mean=means[k],
                rows=rows[a:b],
                neighbours=neighbours[a:b, : max(b - a - 1, 1)] - a,
                donors=donors,
                order=order[order < lent[k]],
                strengths=Strengths(*each),
                groups=padded_groups,
                varying_groups=groups[varying[k]],
                medians=medians,
                curvatures=curvatures,
                tuned=tuned,
                width=len(groups),
            )
            for k, (a, b, *each) in enumerate(zip(edges[:-1], edges[1:], *strengths, strict=True))
        ]

    def _strengths(
        self,
        minorities: Minorities,
        majority: Majority,
        own: Classes,
        pool: Classes,
        neighbours: Indices,
        values: Floats,
    ) -> tuple[list[Matrix | list[float]], Mask]:
        """Each field of `Strengths` for all classes, and the columns that vary for each."""
        spread, tuning, lenders = self.spread, self.tuning, minorities.lenders
        m, n = np.array([own.sizes, minorities.majority_sizes], np.float32)[:, :, None]
        lent, donors, scatter = pool.edges[lenders], pool.rows, own.scatters
        lends = (np.arange(len(pool.sizes)) < lenders[:, None]) / lent[:, None].astype(np.float32)
        shares = lends[:, majority.classes]
        shift = own.means - (lends * pool.sizes.astype(np.float32)) @ pool.means
        majority_variance = lends @ pool.scatters + TINY
        varying = (majority_variance > 2 * TINY) | (scatter > 0)
        varying |= ~varying.any(axis=1, keepdims=True)
        d = total(varying)
        variance = scatter + tuning.variance_rows * majority_variance
        variance /= m - 1 + tuning.variance_rows
        variance += 1e-6 * shift**2  # keeps the effect finite where each class is constant
        effect = np.square(shift) / variance
        prior = tuning.prior_rows / (tuning.prior_rows + m)
        # Thousands of majority rows let a classifier draw a fine boundary, and rows that lean
        # towards them raise false alarms. So new rows lean away, at every distance from parents.
        crowding = (1 - prior**2) * np.maximum(1 - tuning.few_majority_rows / n, 0)
        wideness = np.maximum(1 - tuning.narrow_columns / d, 0)
        column_weights = statistics.column_weights(effect, varying, m, d, tuning)
        discriminant, deviation = statistics.discriminant(donors, shares, shift / variance, tuning)
        overlap = statistics.overlap(effect, deviation, d, m, tuning)
        sparseness, column_sparseness, purity = statistics.neighbourhood(
            own, neighbours[:, 0], donors, lent
        )
        diffuseness = np.minimum(sparseness / tuning.diffuse_sparseness, 1)
        ratio = statistics.variance_ratio(scatter, majority_variance, sparseness, m, tuning)
        borrowed = spread * prior**0.5 * ratio**tuning.by_variance_ratio
        # Shrinkage and mixup make up for missing rows. Once the minority's rows are each other's
        # nearest neighbours, they only raise false alarms, unless they lean away.
        impurity = 1 - tuning.by_purity * purity * (1 - crowding)

        # Many columns show a row's spread precisely. A classifier would take too wide a spread for
        # the minority's mark, above all where the classes overlap, and put every outlier in it.
        damping = tuning.wide_damping * wideness * prior
        noise_scale = borrowed * (1 - damping * overlap) * (1 - damping)
        weighting = tuning.noise_by_column * (1 + wideness) * (1 - crowding)
        noise_scales = noise_scale * column_weights**weighting
        # In many columns, a donor's discriminant score is mostly chance.
        slope = tuning.by_discriminant * (1 - tuning.wide_discriminant * wideness)
        donor_mixup = tuning.mixup * borrowed * prior * impurity * np.exp(slope * discriminant)
        # This limit leaves no trail of rows across a wide gap between the classes.
        distances = statistics.distances(donors, own.means, variance, d)
        donor_mixup = np.minimum(donor_mixup, spread * tuning.max_mixup_length / distances)
        donor_mixup *= 1 - tuning.mixup_by_crowding * crowding
        column_mixup = column_weights**tuning.mixup_by_column
        swap_rates = column_mixup.take(majority.column_groups, axis=1)
        swap_rates *= spread * tuning.swap_noise / (m + tuning.swap_rows)
        # A column of few values has no small step. Where rows fill such columns' grid, and the
        # means don't tell the majority's classes apart, a step is likely to land in another class.
        few_valued, inheritance = values <= tuning.few_values, np.zeros_like(variance)
        if len(pool.sizes) > 1 and few_valued.any():
            agreement = statistics.agreement(pool, majority.classes)
            occupancy = statistics.occupancy(values[few_valued], n)
            inheritance[:, few_valued] = 1 - agreement ** (tuning.inheritance * occupancy**2)
        # Clusters may show in a few columns only. Rows that left them would fall into the majority.
        column_reach = np.minimum(column_sparseness / tuning.clustered_column, 1)
        column_reach[few_valued | (scatter <= m * majority_variance)] = 1
        column_reach **= tuning.reach_by_clusters * crowding
        reach = np.minimum(tuning.many_pairs / (m * n), 1) ** tuning.reach_by_size
        clear_shift = statistics.clear_shift(shift, effect, m, tuning)
        by_column = {
            "noise_scales": noise_scales,
            "column_mixup": column_mixup,
            "swap_rates": np.minimum(swap_rates, tuning.max_swap),
            "inheritance": inheritance,
            "drift": spread * tuning.drift * prior**0.5 * crowding * clear_shift * column_reach,
            "reach": reach * column_reach,
        }
        numbers = {
            "retention": 1 - tuning.shrinkage * sparseness * impurity * (1 - wideness * prior),
            "max_interpolation": tuning.interpolation
            * (1 - np.minimum(diffuseness, prior))
            * (1 - crowding),
            "minority_scale": tuning.minority_noise * diffuseness * prior**0.5,
            "fading": tuning.fading * crowding,
            "crossover": tuning.crossover * crowding * diffuseness,
            "jitter": tuning.single_row_jitter * (sparseness == 0),
        }
        fields = {name: padded(np.asarray(each, np.float32)) for name, each in by_column.items()}
        fields["donor_mixup"] = np.asarray(donor_mixup, np.float32)
        fields |= {name: each[:, 0].tolist() for name, each in numbers.items()}
        return [fields[name] for name in Strengths._fields], varying
