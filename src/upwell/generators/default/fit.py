"""The default: the minority's own variation, plus a residual bootstrap from the majority.

`statistics` measures the classes, `strengths` turns that into the size of each step, and `model`
takes the steps. docs/methods.md gives the equations under the same names.
"""

from dataclasses import dataclass

import numpy as np

from upwell.generators.base import JointFit, Majority, Minorities
from upwell.generators.default.classes import Classes
from upwell.generators.default.model import BorrowingModel, Donors, padded
from upwell.generators.default.peers import nearest_in_class
from upwell.generators.default.statistics import measure
from upwell.generators.default.strengths import class_strengths
from upwell.generators.default.tails import learn_tails
from upwell.generators.default.tuning import TUNING, Tuning
from upwell.runtime.random import donor_order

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
        measured = measure(minorities, majority, own, pool, neighbours[:, 0], values, tuning)
        strengths = class_strengths(measured, groups, self.spread, tuning)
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
                strengths=each,
                groups=padded_groups,
                varying_groups=groups[measured.varying[k]],
                medians=medians,
                curvatures=curvatures,
                tuned=tuned,
                width=len(groups),
            )
            for k, (a, b, each) in enumerate(zip(edges[:-1], edges[1:], strengths, strict=True))
        ]
