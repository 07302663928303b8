"""Numbers that decide one another, as the figures of a month do when they are joined to its rows.

Mended one by one, they would all end at the parent's values, which a tree then learns by heart.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree

from upwell.runtime.types import Floats, Mask
from upwell.tables.rules.base import Search
from upwell.tables.rules.expressions import Cells
from upwell.tables.rules.lookups import Lookup

_TRIED = 8


class Tie(NamedTuple):
    variables: list[int]
    """The measurements come first."""
    combinations: Floats
    """Those of the real rows, by variable."""
    deviations: Floats
    exempt: Mask

    def nearest(self, cells: Cells) -> Iterator[Floats]:
        """The real combinations that are nearest to each row's measurements, in that order."""
        count, tried = len(self.deviations), min(_TRIED, self.combinations.shape[1])
        drawn = np.nan_to_num([cells[k] for k in self.variables[:count]]).T
        tree = KDTree(self.combinations[:count].T / self.deviations)
        for choice in tree.query(drawn / self.deviations, range(1, tried + 1))[1].T:
            yield self.combinations[:, choice]


def find_ties(search: Search) -> Iterator[Tie]:
    lookups = [rule for rule in search.rules if isinstance(rule, Lookup)]
    lookups = [rule for rule in lookups if rule.by in search.measurements]
    groups = DisjointSet(k for rule in lookups for k in rule.variables)
    for rule in lookups:
        groups.merge(*rule.variables)
    for group in groups.subsets():
        own = [rule for rule in lookups if rule.follower in group]
        measured = sorted(group.intersection(search.measurements))
        cells = search.cells[variables := measured + sorted(group.difference(measured))]
        exempt = np.isnan(cells).sum(axis=0) > 0
        for rule in own:
            exempt |= rule.exempt is not None and rule.exempt
        if len(measured) > 2 and any(rule.derives for rule in own) and not exempt.all():
            deviations = np.nanstd(cells[: len(measured)], axis=1)
            yield Tie(variables, np.unique(cells[:, ~exempt], axis=1), deviations, exempt)
