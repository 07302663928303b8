"""The default: the rare class's own variation, plus variation borrowed from the majority.

docs/methods.md gives the steps, and docs/results.md what each is worth.
"""

from dataclasses import dataclass

import numpy as np

from upwell.generators.base import Majority, Model
from upwell.generators.default.donors import LEAST_VARIANCE, learn_donors
from upwell.generators.default.model import BorrowingModel, Strengths
from upwell.generators.default.straightening import learn_straightening
from upwell.generators.neighbours import nearest_neighbours, squared_distances
from upwell.runtime.types import Indices, Matrix, Vector

_NEIGHBOURS, _NEIGHBOUR_SEARCH_ROWS = 5, 160
_PRIOR_ROWS = 14
"""With this many rare rows, the borrowed variance has faded to half."""
_NARROW_COLUMNS = 35
_PROBES, _RIVALS = 64, 256
_CLUSTERED = 0.1
_MOST_SWAPPED = np.float32(0.5)
_LONGEST_REACH = 1.5
"""In standard deviations per column, so that no trail of rows crosses a wide gap."""


@dataclass(frozen=True)
class Ingredients:
    """The strength of each step. 0 switches it off, which is how the ablation is measured."""

    straighten: float = 0.7
    interpolate: float = 1.0
    gather: float = 0.55
    own: float = 0.77
    borrow: float = 0.82
    contrast: float = 0.63
    reach: float = 0.42
    swap: float = 1.4
    in_turn: bool = True
    by_column: float = 0.37
    by_looseness: float = 0.66
    by_likeness: float = 1.47
    by_company: float = 1.0
    quiet: float = 0.25


INGREDIENTS = Ingredients()


def fit_borrowing(
    rare: Matrix,
    majority: Majority,
    rng: np.random.Generator,
    spread: float = 1.0,
    ingredients: Ingredients = INGREDIENTS,
) -> Model:
    use, m = ingredients, len(rare)
    prior = _PRIOR_ROWS / (_PRIOR_ROWS + m)
    levels = np.bincount(majority.cells)[majority.cells] > 1  # an uncommon level is no long tail
    straightening = learn_straightening(majority.rows, rare, use.straighten * ~levels)
    donors, common_mean, common_variance = learn_donors(majority, straightening, rng)
    residuals, mean, scatter = straightening.apply(rare, common=False)
    residuals -= mean

    # Which columns separate the classes. Four of the majority's rows steady each rare variance.
    shift, variance = mean - common_mean, (4 * common_variance + scatter) / (3 + m)
    variance += np.float32(1e-6) * shift**2  # keeps a column that alone parts the classes finite
    varying = (common_variance > 2 * LEAST_VARIANCE) | (scatter > 0)
    varying |= not varying.any()
    distance = shift**2 / variance
    doubt = 4.5 / (4.5 + m * np.minimum(distance, 25))
    doubt = np.minimum(doubt / doubt[varying].mean(), 4)
    wide = 1 - min(1, _NARROW_COLUMNS / int(varying.sum()))

    # Where the donors and the rare mean lie on the line between the classes.
    likeness = donors.rows @ (shift / variance)
    likeness -= likeness.mean()
    unit = float(likeness @ likeness / len(likeness)) ** 0.5 + 1e-9
    gap = max(float(distance.sum()) - int(varying.sum()) / m, 0) / unit  # noise gives 1 / m each
    overlap = 1 / (1 + gap**3)
    # Many columns show a row's spread precisely. A classifier would take too wide a spread for the
    # mark of the rare class, and call outliers rare, above all where it has little else to go by.
    width = (1 - 0.6 * wide * prior * overlap) * (1 - 0.6 * wide * prior)

    neighbours, gaps, sparseness = _neighbourhoods(residuals)
    # A row between others is everyone's neighbour. That makes up for missing rows, but only raises
    # false alarms once the rare rows find each other.
    inward = 1 - use.by_company * _in_company(residuals, gaps, donors.rows, mean)
    diffuse = min(2 * sparseness, 1)
    looseness = (float(scatter.sum() / common_variance.sum()) + 0.8) / (m - 0.2)
    if sparseness < _CLUSTERED:  # the gaps between clusters are no sign of a loose class
        looseness = min(looseness, max(looseness * (sparseness / _CLUSTERED) ** 2, 1))
    lent = spread * prior**0.5 * min(max(looseness, 0.05), 10) ** use.by_looseness

    # In many columns, a donor's likeness is mostly chance.
    pulls = np.exp(np.float32(use.by_likeness * (1 - 0.7 * wide)) * (likeness / unit).clip(-2, 2))
    pulls *= np.float32(use.reach * lent * prior * inward)
    remoteness = _distances(donors.rows, mean, variance, int(varying.sum()))
    yielding = doubt ** np.float32(1.75 * use.by_column)
    swap_odds = np.float32(spread * use.swap / (m + 4)) * yielding[majority.cells]
    return BorrowingModel(
        mean=mean,
        residuals=residuals,
        neighbours=neighbours,
        donors=donors,
        widths=np.float32(lent * width) * doubt ** np.float32(use.by_column * (1 + wide)),
        pulls=np.minimum(pulls, np.float32(spread * _LONGEST_REACH) / remoteness),
        yielding=yielding,
        swap_odds=np.minimum(swap_odds, _MOST_SWAPPED),
        cells=majority.cells,
        varying_cells=majority.cells[varying],
        medians=straightening.medians,
        bends=straightening.bends,
        strengths=Strengths(
            keep=float(1 - use.gather * sparseness * inward * (1 - wide * prior)),
            own=float(use.own * diffuse * prior**0.6),
            interpolate=float(use.interpolate * (1 - min(diffuse, prior))),
            borrow=float(use.borrow),
            contrast=float(use.contrast),
            quiet=float(use.quiet * wide),
            waver=0.0 if gaps.any() else 0.5,  # or a lone row and a donor would always give one row
            in_turn=use.in_turn,
        ),
    )


def _distances(rows: Matrix, point: Vector, variance: Vector, columns: int) -> Vector:
    """The root mean square over the columns, in standard deviations."""
    gaps = rows - point
    return np.sqrt(np.square(gaps, out=gaps) @ (1 / variance) / columns + LEAST_VARIANCE)


def _neighbourhoods(residuals: Matrix) -> tuple[Indices, Vector, float]:
    """Each rare row's neighbours, its squared distance to the nearest, and the sparseness.

    That is the distance to the nearest over the distance to any. It is near 0 where rows are dense
    or clustered, and steps across the class would blur it.
    """
    m = len(residuals)
    if m == 1:
        return np.zeros((1, 1), np.intp), np.zeros(1, np.float32), 0.0
    neighbours = nearest_neighbours(residuals, _NEIGHBOURS, _NEIGHBOUR_SEARCH_ROWS)
    steps, cells = residuals - residuals[neighbours[:, 0]], residuals.ravel()
    gaps = np.einsum("ij,ij->i", steps, steps)
    return neighbours, gaps, float(gaps.sum() / m / (2 * cells @ cells / (m - 1) + 1e-12)) ** 0.5


def _in_company(residuals: Matrix, gaps: Vector, common: Matrix, mean: Vector) -> float:
    """The share of rare rows that are nearer to another than to any of some common rows.

    A copy is no company: it says nothing of the class's extent.
    """
    step = -(-len(residuals) // _PROBES)
    probes, rivals = residuals[::step], common[:: -(-len(common) // _RIVALS)] - mean
    nearer = (gaps[::step] > 0) & (gaps[::step] < squared_distances(probes, rivals).min(axis=1))
    return np.count_nonzero(nearer) / len(probes)
