"""Steps along tangent planes that are fitted to each minority row's neighbourhood (section 8)."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from upwell.generators.manifolds.local_patches import (
    CHUNK_CELLS,
    MAX_BENT_DIMENSION,
    Offsets,
    fit_flat,
    fit_sheet,
    terms,
)
from upwell.generators.neighbours import nearest_neighbours
from upwell.generators.subsets import distinct
from upwell.runtime.random import normals
from upwell.runtime.types import Indices, Matrix

SIZES = (8, 12, 24, 40, 64)
# A sheet's squared thickness is at most this share of the variance along its narrowest direction.
THIN = 0.2
PROBE_ROWS = 64


@dataclass(frozen=True)
class LocalPCAModel:
    """A new row is a weighted sum of its parent's neighbourhood, so no plane is stored."""

    rows: Matrix
    row_of_parent: Indices
    neighbourhoods: Indices
    maps: Matrix
    step_scales: Matrix  # the standard deviation of the steps from each row
    n_components: int

    @property
    def n_neighbors(self) -> int:
        return self.neighbourhoods.shape[1] - 1

    def sample(self, parents: Indices, key: int) -> Matrix:
        starts = self.row_of_parent[parents]
        steps = self.step_scales[starts, None] * normals(key, len(parents), self.n_components)
        bent = self.maps.shape[1] > 1 + self.n_components
        weights = np.einsum("it,itk->ik", terms(steps, bent=bent), self.maps[starts])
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
    dimensions = [n_components] if n_components else range(1, MAX_BENT_DIMENSION + 1)
    sheet = _find_sheet(rows, probes, sizes, [q for q in dimensions if q < rows.shape[1]])
    size, dimension = sheet or (sizes[0], min(n_components or sizes[0], sizes[0], rows.shape[1]))

    neighbourhoods = neighbourhoods[:, : size + 1].copy()
    fit = fit_sheet if sheet else fit_flat
    chunks = np.array_split(neighbourhoods, 1 + len(rows) * (size + 1) ** 2 // CHUNK_CELLS)
    patches = [fit(Offsets.of(rows, chunk, dimension), dimension) for chunk in chunks]
    step_scales = np.full(len(rows), beta**0.5, np.float32)
    if sheet:
        # A patch's error grows as the square of the step, so one that fits badly gets short steps.
        misfit = np.concatenate([part.misfit + 1e-4 * part.narrowest for part in patches])
        step_scales *= np.minimum(1, np.median(misfit) / misfit) ** 0.25
    maps = np.concatenate([part.maps for part in patches])
    return LocalPCAModel(rows, row_of_parent, neighbourhoods, maps, step_scales, dimension)


def _find_sheet(
    rows: Matrix, probes: Indices, sizes: list[int], dimensions: list[int]
) -> tuple[int, int] | None:
    """(size, dimension): the least dimension at which the rows are thin, and the best size.

    Each probe is left out of its own patch, since a patch always passes near what it was fitted to.
    """
    offsets = {
        size: Offsets.of(rows, probes[:, : size + 1], max(dimensions, default=0)) for size in sizes
    }
    for dimension in dimensions:
        thickness = {}
        for size in (size for size in sizes if size >= 2 * dimension + 2):
            patches = fit_sheet(offsets[size], dimension, held_out=True)
            thickness[size] = float(
                np.median((patches.own_misfit + patches.misfit) / patches.narrowest)
            )
        if min(thickness.values(), default=np.inf) < THIN:
            return min(thickness, key=thickness.__getitem__), dimension
    return None
