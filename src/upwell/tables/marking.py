"""The cells that mark the minority, and so pass from a parent to its new rows."""

import numpy as np

from upwell.runtime.types import Indices, Mask
from upwell.tables.bands import find_bands
from upwell.tables.inference import Profile, Setting
from upwell.tables.kinds import DATETIME
from upwell.tables.rules.steps import Steps
from upwell.tables.signatures import Marks, are_equal, find_equal_pairs, find_signatures


def marking_cells(
    profile: Profile, varied: Mask, levelled: Mask, steps: Steps, setting: Setting
) -> tuple[Marks, list[tuple[Indices, Mask]]]:
    """Those cells, and the pairs of equal ones among them that can move together."""
    if (parents := setting.parents) is None:
        return [], []
    raw, exact = profile.raw, varied & (profile.kinds != DATETIME) & setting.find_rules
    exact[list(setting.wishes.kinds)] = False
    signatures = find_signatures(raw, parents, np.flatnonzero(exact))
    marks = [(j, np.isin(raw[:, j], values)) for j, values in signatures.items()]
    if not (setting.keep_bands and setting.order):
        return marks, []
    marks += find_bands(raw, parents, setting.order.classes, profile.scale, varied, levelled)
    pairs = find_equal_pairs(raw, parents, np.flatnonzero(varied))
    paired, movable = [], []
    for pair in pairs:
        rows = are_equal(raw, pair[None])[:, 0]
        paired += [(j, rows) for j in pair.tolist()]
        alike = np.array_equal(*steps.lattices[pair]) and DATETIME not in profile.kinds[pair]
        if alike and np.isin(pairs, pair).sum() == 2:
            movable.append((pair, rows > sum(cells for j, cells in marks if j in pair)))
    return marks + paired, movable
