"""Steps along tangent planes that are fitted to each minority row's neighbourhood (section 8).

A neighbourhood is a row, then its neighbours. Arrays have one neighbourhood per first index, and
steps are counted in standard deviations.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from upwell.generators.neighbours import nearest_neighbours
from upwell.generators.subsets import distinct
from upwell.runtime.random import normals
from upwell.runtime.types import Floats, Indices, Matrix

SIZES = (8, 12, 24, 40, 64)
PROBE_ROWS = 64
MAX_SHEET_DIMENSION = 3
# A sheet's squared thickness is at most this share of the variance along its narrowest direction.
THIN = 0.2
# A neighbour this many times further off the plane than is usual, in squares, counts a quarter.
OUTLYING, REWEIGHTINGS = 16.0, 2
FALL_OFF, RIDGE = 2.0, 1e-3
MIN_AXES = 8
BATCH_CELLS, CACHED_CELLS = 2**21, 2**15


@dataclass(frozen=True)
class LocalPCAModel:
    """A new row is a weighted sum of its parent's neighbourhood, so no plane is stored."""

    rows: Matrix
    row_of_parent: Indices
    neighbourhoods: Indices
    maps: Matrix  # from the terms of a step away from the row to weights on the neighbourhood
    step_scales: Matrix  # the standard deviation of the steps from each row
    n_components: int

    def sample(self, parents: Indices, key: int) -> Matrix:
        starts = self.row_of_parent[parents]
        steps = self.step_scales[starts, None] * normals(key, len(parents), self.n_components)
        bent = self.maps.shape[1] > 1 + self.n_components
        weights = np.einsum("it,itk->ik", _terms(steps, bent), self.maps[starts])
        row_starts = np.arange(0, weights.size + 1, weights.shape[1])
        mixing = weights.ravel(), self.neighbourhoods[starts].ravel(), row_starts
        return csr_array(mixing, shape=(len(parents), len(self.rows))) @ self.rows


def fit_local_pca(
    minority: Matrix,
    rng: np.random.Generator,
    *,
    n_neighbors: int | None = None,
    n_components: int | None = None,
    beta: float = 0.25,
) -> LocalPCAModel:
    """Fit a patch around each different minority row; there must be two at least."""
    rows, row_of_parent = distinct(minority)
    sizes = [n_neighbors] if n_neighbors else [max(size, n_components or 0) for size in SIZES]
    sizes = sorted({min(size, len(rows) - 1) for size in sizes})
    neighbourhoods = np.column_stack([np.arange(len(rows)), nearest_neighbours(rows, sizes[-1])])

    probes = neighbourhoods[rng.permutation(len(rows))[:PROBE_ROWS]]
    dimensions = [n_components] if n_components else range(1, MAX_SHEET_DIMENSION + 1)
    sheet = _find_sheet(rows, probes, sizes, [q for q in dimensions if q < rows.shape[1]])
    size, dimension = sheet or (sizes[0], min(n_components or sizes[0], sizes[0], rows.shape[1]))

    neighbourhoods = neighbourhoods[:, : size + 1].copy()
    patches = [
        _fit_patches(*_offsets(rows, batch, dimension), dimension, sheet=bool(sheet))
        for batch in _batches(neighbourhoods, size + 1, BATCH_CELLS)
    ]
    maps, misfit, narrowest = map(np.concatenate, zip(*patches, strict=True))
    step_scales = np.full(len(rows), beta**0.5, np.float32)
    if sheet:
        # A patch's error grows as the square of the step, so one that fits badly gets short steps.
        misfit += 1e-4 * narrowest
        step_scales *= np.minimum(1, np.median(misfit) / misfit) ** 0.25
    return LocalPCAModel(rows, row_of_parent, neighbourhoods, maps, step_scales, dimension)


def _find_sheet(
    rows: Matrix, probes: Indices, sizes: list[int], dimensions: list[int]
) -> tuple[int, int] | None:
    """(size, dimension): the least dimension at which the rows are thin, and the best size."""
    offsets = cache(lambda size: _offsets(rows, probes[:, : size + 1], max(dimensions)))
    for dimension in dimensions:
        thickness = {}
        for size in (size for size in sizes if size >= 2 * dimension + 2):
            _, misfit, narrowest = _fit_patches(*offsets(size), dimension, sheet=True, probe=True)
            thickness[size] = float(np.median(misfit / narrowest))
        if min(thickness.values(), default=np.inf) < THIN:
            return min(thickness, key=thickness.__getitem__), dimension
    return None


def _offsets(rows: Matrix, neighbourhoods: Indices, dimension: int) -> tuple[Floats, Floats]:
    """From each row to its neighbours, on a few local axes, and the squared lengths in full."""
    axes, coordinates, squared = max(MIN_AXES, dimension), [], []
    for batch in _batches(neighbourhoods, rows.shape[1], CACHED_CELLS):
        offsets = rows[batch].astype(np.float64) - rows[batch[:, :1]]
        squared.append(np.vecdot(offsets, offsets))
        if offsets.shape[2] > max(axes, offsets.shape[1]):
            values, vectors = np.linalg.eigh(offsets @ offsets.mT)
            offsets = vectors * np.sqrt(np.abs(values))[:, None, :]
        elif offsets.shape[2] > axes:
            offsets = offsets @ np.linalg.eigh(offsets.mT @ offsets)[1]
        coordinates.append(offsets[:, :, -axes:].copy())
    return np.concatenate(coordinates), np.concatenate(squared)


def _batches(neighbourhoods: Indices, width: int, cells: int) -> list[Indices]:
    count = 1 + neighbourhoods.size * width // cells
    return np.array_split(neighbourhoods, min(count, len(neighbourhoods)))


def _fit_patches(
    offsets: Floats, squared: Floats, dimension: int, *, sheet: bool, probe: bool = False
) -> tuple[Matrix, Floats, Floats]:
    """Each patch's map, the mean squared distance from it, and its narrowest variance.

    Near neighbours count more. A `sheet` is curved, and neighbours on another fold count less.
    A `probe` is left out of its own patch, since a patch passes near what it was fitted to.
    """
    longest = squared.max(axis=1, keepdims=True)
    weights = closeness = np.exp(-FALL_OFF * squared / longest)
    closeness[:, 0] = not probe
    for remaining in range(REWEIGHTINGS * sheet, -1, -1):
        weights = weights / weights.sum(axis=1, keepdims=True)
        centred = offsets - weights[:, None, :] @ offsets
        variances, axes = np.linalg.eigh((centred.mT * weights[:, None, :]) @ centred)
        variances = np.maximum(variances[:, : -dimension - 1 : -1], 1e-10 * longest)
        along = offsets @ axes[:, :, : -dimension - 1 : -1]
        if remaining:
            across = np.maximum(squared - np.vecdot(along, along), 0) / variances[:, :1]
            weights = closeness / (1 + across / (OUTLYING * (np.median(across[:, 1:]) + 1e-6))) ** 2

    determined = (dimension + 1) * (dimension + 2) // 2 < weights.shape[1] - 1
    bent = sheet and determined and dimension <= MAX_SHEET_DIMENSION
    design = _terms(along / np.sqrt(variances)[:, None, :], bent)
    weighted = design.mT * weights[:, None, :]
    # The intercept is not penalised, so that the weights of any new row sum to 1.
    ridge = np.repeat([0, 1e-6, RIDGE], [1, dimension, design.shape[2] - dimension - 1])
    maps = np.linalg.solve(weighted @ design + np.diag(ridge), weighted)
    left = offsets - design @ (maps @ offsets)
    distances = np.abs(squared + np.sum(left**2 - offsets**2, axis=2))
    misfit = np.vecdot(distances, weights) + probe * distances[:, 0]
    return maps.astype(np.float32), misfit, variances[:, -1]


def _terms(steps: NDArray[np.floating], bent: bool) -> NDArray[np.floating]:
    """1, the step, and for a bent patch the products of the step's coordinates."""
    first, second = np.triu_indices(steps.shape[-1] if bent else 0)
    products = steps[..., first] * steps[..., second]
    return np.concatenate([np.ones_like(steps[..., :1]), steps, products], axis=-1)
