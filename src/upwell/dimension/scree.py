"""The estimators that read a count off the eigenvalues, largest first.

A reference curve may be shorter than the eigenvalues: it stops where both are bound to be zero.
"""

import numpy as np

from upwell.dimension.correlation import NEGLIGIBLE
from upwell.dimension.outcome import UndefinedDimensionError
from upwell.runtime.types import Floats, Mask


def first_crossing(passes: Mask) -> int:
    """How many leading positions pass before the first that fails."""
    return len(passes) if passes.all() else int(passes.argmin())


def above_reference(eigenvalues: Floats, reference: Floats) -> int:
    """Parallel analysis (Horn 1965): the leading eigenvalues that beat chance."""
    shared = min(len(eigenvalues), len(reference))
    return first_crossing(eigenvalues[:shared] > reference[:shared])


def kaiser(eigenvalues: Floats) -> int:
    """The number of eigenvalues that reach their mean."""
    return int(np.sum(eigenvalues >= eigenvalues.mean() - NEGLIGIBLE))


def profile_likelihood(eigenvalues: Floats) -> int:
    """The split into two groups with the least within-group squares (Zhu and Ghodsi 2006)."""
    total = len(eigenvalues)
    sizes = np.arange(1, total)
    excess = np.cumsum(eigenvalues - eigenvalues.mean())[:-1]
    between_groups = excess**2 / (sizes * (total - sizes))
    return int(between_groups.argmax()) + 1


def optimal_coordinates(eigenvalues: Floats, reference: Floats) -> int:
    """The leading eigenvalues that beat both chance and the line through the later ones."""
    inner = _inner(eigenvalues)
    predicted = inner + (inner - eigenvalues[-1]) / np.arange(len(inner), 0, -1)
    beats_chance = _reaches(eigenvalues, reference)
    count = first_crossing((eigenvalues[:-2] >= predicted) & beats_chance[:-2])
    if count == len(inner) and beats_chance[-2]:
        raise UndefinedDimensionError("the eigenvalues never fall to a scree")
    return count


def acceleration_factor(eigenvalues: Floats, reference: Floats) -> int:
    """The position before the sharpest bend, among the eigenvalues that beat chance."""
    bends = eigenvalues[2:] - 2 * _inner(eigenvalues) + eigenvalues[:-2]
    candidates = np.flatnonzero(_reaches(eigenvalues, reference)[:-2])
    if candidates.size == 0:
        raise UndefinedDimensionError("no eigenvalue before a bend reaches that of random data")
    return int(candidates[bends[candidates].argmax()]) + 1


def _inner(eigenvalues: Floats) -> Floats:
    if len(eigenvalues) < 3:
        raise UndefinedDimensionError("it takes at least 3 columns that vary")
    return eigenvalues[1:-1]


def _reaches(eigenvalues: Floats, reference: Floats) -> Mask:
    beyond = len(eigenvalues) - len(reference)
    return eigenvalues >= np.pad(reference, (0, beyond), constant_values=np.inf)
