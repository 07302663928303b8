"""Tangent planes, bent to follow the rows, for many neighbourhoods at once.

A neighbourhood is a row, then its neighbours. Arrays have one neighbourhood per first index.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from upwell.runtime.types import Floats, Indices, Matrix

MIN_AXES = 8
CHUNK_CELLS = 2**21
OFFSET_CELLS = 2**15
FALL_OFF = 2.0
REWEIGHTINGS = 2
# A neighbour this many times further off the plane than is usual, in squares, counts a quarter.
OUTLYING = 16.0
MAX_BENT_DIMENSION = 3
RIDGE = 1e-3


@dataclass(frozen=True)
class Offsets:
    """From each row to its neighbourhood, on a few local axes whatever the number of columns."""

    coordinates: Floats
    squared: Floats
    """The squared lengths in full, with the part that the axes leave out."""

    @classmethod
    def of(cls, rows: Matrix, neighbourhoods: Indices, dimension: int) -> "Offsets":
        axes = max(MIN_AXES, dimension)
        count = min(len(neighbourhoods), 1 + neighbourhoods.size * rows.shape[1] // OFFSET_CELLS)
        coordinates, squared = [], []
        for chunk in np.array_split(neighbourhoods, count):
            offsets = rows[chunk].astype(np.float64) - rows[chunk[:, :1]]
            squared.append(np.einsum("ikd,ikd->ik", offsets, offsets))
            if offsets.shape[2] > max(axes, offsets.shape[1]):
                values, vectors = np.linalg.eigh(offsets @ offsets.mT)
                offsets = vectors * np.sqrt(np.abs(values))[:, None, :]
            elif offsets.shape[2] > axes:
                offsets = offsets @ np.linalg.eigh(offsets.mT @ offsets)[1]
            coordinates.append(offsets[:, :, -axes:].copy())
        return cls(np.concatenate(coordinates), np.concatenate(squared))


@dataclass(frozen=True)
class Patches:
    """One fitted patch per neighbourhood. Steps are counted in standard deviations."""

    maps: Matrix
    """From the `terms` of a step away from the row to weights on the neighbourhood."""
    misfit: Floats
    """The neighbours' mean squared distance from the patch."""
    own_misfit: Floats
    """The row's own squared distance from the patch."""
    narrowest: Floats
    """The variance along the patch's narrowest direction."""


def fit_flat(offsets: Offsets, dimension: int) -> Patches:
    """Plain local PCA, with near neighbours counting more."""
    weights = _closeness(offsets)
    return _regress(offsets, weights, *_plane(offsets, weights, dimension), bent=False)


def fit_sheet(offsets: Offsets, dimension: int, *, held_out: bool = False) -> Patches:
    """Patches of a thin sheet: curved, and reweighted against neighbours on another fold of it."""
    weights = closeness = _closeness(offsets, held_out)
    steps, variances = _plane(offsets, weights, dimension)
    for _ in range(REWEIGHTINGS):
        along = np.einsum("ikq,iq->ik", steps**2, variances)
        across = np.maximum(offsets.squared - along, 0) / variances[:, :1]
        usual = np.median(across[:, 1:]) + 1e-6
        weights = closeness / (1 + across / (OUTLYING * usual)) ** 2
        weights /= weights.sum(axis=1, keepdims=True)
        steps, variances = _plane(offsets, weights, dimension)
    bent_terms = (dimension + 1) * (dimension + 2) // 2
    bent = dimension <= MAX_BENT_DIMENSION and bent_terms < weights.shape[1] - 1
    return _regress(offsets, weights, steps, variances, bent=bent)


def terms(steps: NDArray[np.floating], *, bent: bool) -> NDArray[np.floating]:
    """1, the step, and for a bent patch the products of the step's coordinates."""
    parts = [np.ones_like(steps[..., :1]), steps]
    if bent:
        first, second = np.triu_indices(steps.shape[-1])
        parts.append(steps[..., first] * steps[..., second])
    return np.concatenate(parts, axis=-1)


def _closeness(offsets: Offsets, held_out: bool = False) -> Floats:
    weights = np.exp(-FALL_OFF * offsets.squared / offsets.squared.max(axis=1, keepdims=True))
    weights[:, 0] = not held_out
    return weights / weights.sum(axis=1, keepdims=True)


def _plane(offsets: Offsets, weights: Floats, dimension: int) -> tuple[Floats, Floats]:
    """The step along the leading axes from the row to each neighbour, and the axes' variances."""
    centred = offsets.coordinates - weights[:, None, :] @ offsets.coordinates
    variances, axes = np.linalg.eigh((centred.mT * weights[:, None, :]) @ centred)
    leading = slice(None, -dimension - 1, -1)
    variances = np.maximum(variances[:, leading], 1e-10 * offsets.squared.max(axis=1)[:, None])
    return offsets.coordinates @ axes[:, :, leading] / np.sqrt(variances)[:, None, :], variances


def _regress(
    offsets: Offsets, weights: Floats, steps: Floats, variances: Floats, *, bent: bool
) -> Patches:
    design = terms(steps, bent=bent)
    weighted = design.mT * weights[:, None, :]
    # The intercept is not penalised, so that the weights of any new row sum to 1.
    ridge = np.full(design.shape[2], RIDGE)
    ridge[0], ridge[1 : 1 + steps.shape[2]] = 0, 1e-6
    maps = np.linalg.solve(weighted @ design + np.diag(ridge), weighted)

    known = offsets.coordinates
    left = known - design @ (maps @ known)
    squared = np.abs(offsets.squared + np.sum(left**2 - known**2, axis=2))
    misfit = np.sum(squared * weights, axis=1)
    return Patches(maps.astype(np.float32), misfit, squared[:, 0], variances[:, -1])
