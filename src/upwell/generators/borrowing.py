"""The default: the rare class's own variation, plus variation borrowed from the majority.

docs/methods.md gives the steps, and docs/results.md what each is worth.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from upwell.generators.base import Indices, Majority, Matrix, Model
from upwell.generators.borrowing_model import BorrowingModel, Donors, Strengths
from upwell.generators.neighbours import nearest_neighbours
from upwell.generators.pictures import are_pictures, fit_pictures
from upwell.generators.straightening import Vector, learn_bends, straighten

_NEIGHBOURS, _NEIGHBOUR_SEARCH_ROWS = 5, 160
_PRIOR_ROWS = 17
"""With this many rare rows, the borrowed variance has faded to half."""
_NARROW_COLUMNS = 50
_CLUSTERED = 0.1
_LOOKALIKE_SHARE, _LOOKALIKE_PAIRS = 0.08, 1 << 16
_LEAST_VARIANCE = np.float32(1e-6)


@dataclass(frozen=True)
class Ingredients:
    """The strength of each step. 0 switches it off, which is how the ablation is measured."""

    straighten: float = 0.7
    interpolate: float = 0.45
    gather: float = 0.34
    own: float = 0.68
    push: float = 0.16
    borrow: float = 0.95
    by_column: float = 0.35
    by_looseness: float = 0.5
    reach: float = 0.37
    swap: float = 1.2
    dither: float = 1.0
    quiet: float = 1.0


INGREDIENTS = Ingredients()


def fit_borrowing(
    rare: Matrix,
    majority: Majority,
    rng: np.random.Generator,
    spread: float = 1.0,
    ingredients: Ingredients = INGREDIENTS,
) -> Model:
    if majority.pictures and are_pictures(rare, majority):
        return fit_pictures(rare, majority, rng)
    use, m = ingredients, len(rare)
    medians, bends = learn_bends(majority.rows, use.straighten)
    levels = np.flatnonzero(np.bincount(majority.cells)[majority.cells] > 1)
    bends[levels] = 0  # an uncommon level is no long tail
    donors, common_mean, common_variance = _donors(majority, medians, bends)
    residuals, mean, scatter = straighten(rare, medians, bends)
    residuals -= mean
    shift = mean - common_mean

    # What the rows at hand say. Four of the majority's rows steady each rare variance.
    variance = (4 * common_variance + scatter) / (3 + m)
    varying = (common_variance > 2 * _LEAST_VARIANCE) | (scatter > 0)
    varying |= not varying.any()
    distance = np.minimum(shift**2 / variance, 25)
    signal = max(float(distance[varying].mean()) - 1 / m, 0)  # noise alone gives 1 / m
    doubt = 3 / (3 + m * distance)
    doubt = np.minimum(doubt / doubt[varying].mean(), 4)
    overlap = 1 / (1 + (4 * signal) ** 2)
    looseness = min(max((float(scatter.sum() / common_variance.sum()) + 1.3) / (m + 0.3), 0.1), 10)
    narrow = min(1, _NARROW_COLUMNS / int(varying.sum()))
    prior = (_PRIOR_ROWS / (_PRIOR_ROWS + m)) ** 0.5
    neighbours, sparseness = _neighbourhoods(residuals)
    diffuse = min(2 * sparseness, 1)
    if sparseness < _CLUSTERED:  # the gaps between clusters are no sign of a loose class
        looseness = min(looseness, max(looseness * (sparseness / _CLUSTERED) ** 2, 1))

    lent = spread * prior * looseness**use.by_looseness
    push = use.push * (2 - narrow) * prior * (signal / (signal + 1 / m)) ** 2
    swap = spread * use.swap * narrow**0.5 * (1 + overlap) / (m + 4)
    return BorrowingModel(
        centres=mean + np.float32(push) * _away_from_lookalikes(residuals, donors.rows, mean),
        residuals=residuals,
        neighbours=neighbours,
        donors=donors,
        widths=np.float32(use.borrow * lent) * doubt ** np.float32(use.by_column * (2 - narrow)),
        swap_odds=np.float32(swap) * np.sqrt(doubt[majority.cells]),
        cells=majority.cells,
        levels=levels,
        medians=medians,
        bends=bends,
        strengths=Strengths(
            interpolate=float(use.interpolate),
            # In many columns, rows near the rare mean are everyone's neighbours. That makes up
            # for missing rows only where the classes overlap.
            keep=1 - use.gather * sparseness * max(narrow, overlap),
            own=float(use.own * diffuse),
            reach=min(use.reach * lent * narrow**0.25, 0.8),
            dither=spread * use.dither * prior,
            quiet=float(use.quiet * (1 - narrow) * diffuse),
        ),
    )


def _neighbourhoods(residuals: Matrix) -> tuple[Indices, float]:
    """Each rare row's neighbours, and the distance to the nearest over that to any.

    The ratio is near 0 where rows are dense or clustered, and steps across the class would blur it.
    """
    m = len(residuals)
    if m == 1:
        return np.zeros((1, 1), np.intp), 0.0
    neighbours = nearest_neighbours(residuals, _NEIGHBOURS, _NEIGHBOUR_SEARCH_ROWS)
    gaps, cells = (residuals - residuals[neighbours[:, 0]]).ravel(), residuals.ravel()
    return neighbours, float(gaps @ gaps / m / (2 * cells @ cells / (m - 1) + 1e-12)) ** 0.5


def _away_from_lookalikes(residuals: Matrix, donors: Matrix, mean: Vector) -> Matrix:
    """From the mean of each rare row's nearest common rows to that row."""
    pool = (
        donors[:: -(-len(donors) // max(min(_LOOKALIKE_PAIRS // len(residuals), 256), 24))] - mean
    )
    distances = np.einsum("ij,ij->i", pool, pool) - 2 * residuals @ pool.T
    rank = int(_LOOKALIKE_SHARE * len(pool))
    nearest = (distances <= np.partition(distances, rank)[:, rank, None]).astype(np.float32)
    return residuals - nearest @ pool / nearest.sum(axis=1, keepdims=True)


def _donors(majority: Majority, medians: Vector, bends: Vector) -> tuple[Donors, Vector, Vector]:
    """The straightened majority, its mean, and its variance within the classes."""
    edges = np.searchsorted(majority.classes, np.arange(majority.classes[-1] + 2))
    parts = (straighten(majority.rows[a:b], medians, bends) for a, b in pairwise(edges))
    rows, means, scatters = zip(*parts, strict=True)
    donors = Donors(
        rows[0] if len(rows) == 1 else np.vstack(rows), np.array(means), majority.classes
    )
    count = np.float32(edges[-1])
    mean = np.diff(edges).astype(np.float32) @ donors.means / count
    return donors, mean, np.sum(scatters, axis=0) / count + _LEAST_VARIANCE
