"""A bounded sample of a large table: a random part of each large class, and its hardest rows."""

import numpy as np

from upwell.models.rare.members import class_quota
from upwell.runtime.types import Floats, Indices

MOST_ROWS = 30_000


def sample_rows(
    codes: Indices, hardness: Floats, total: int, rng: np.random.Generator
) -> tuple[Indices, Floats]:
    """About `total` rows, and how many rows each stands for. Small classes are kept whole.

    Half of a large class's quota is spread evenly, and half in proportion to `hardness`.
    """
    sizes = np.bincount(codes)
    quota = class_quota(sizes, total)
    chance = np.ones(len(codes))
    for code in np.flatnonzero(sizes > quota):
        own = codes == code
        hard = hardness[own] + 1e-12
        chance[own] = np.minimum(quota / 2 * (1 / sizes[code] + hard / hard.sum()), 1)
    drawn = rng.random(len(codes)) < chance
    drawn[np.unique(codes, return_index=True)[1]] = True  # so that no class is lost
    return np.flatnonzero(drawn), 1 / chance[drawn]
