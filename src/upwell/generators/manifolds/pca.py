"""Seeds plus Gaussian noise along the rare class's principal axes (the paper's section 4.3.1)."""

from dataclasses import dataclass

import numpy as np

from upwell.generators.base import Majority
from upwell.generators.linear import borrowed_residuals, has_spread, principal_axes
from upwell.generators.manifolds.kernels import add_rows
from upwell.runtime.random import normals
from upwell.runtime.types import Indices, Matrix


@dataclass(frozen=True)
class PCAModel:
    seeds: Matrix
    """The rare rows, projected on the kept axes."""
    steps: Matrix
    """Each axis, times the root of beta times its eigenvalue."""

    def sample(self, seeds: Indices, key: int) -> Matrix:
        return add_rows(normals(key, len(seeds), len(self.steps)) @ self.steps, self.seeds, seeds)


def fit_pca(
    rare: Matrix,
    majority: Majority,
    rng: np.random.Generator,
    beta: float = 0.25,
    n_components: int | float | None = None,
) -> PCAModel:
    mean = rare.mean(axis=0, dtype=np.float64).astype(np.float32)
    centred = rare - mean
    axes, variances = principal_axes(centred if has_spread(rare) else borrowed_residuals(majority))
    if isinstance(n_components, float) and len(axes):
        n_components = 1 + int(np.sum(np.cumsum(variances) < n_components * variances.sum()))
    if n_components is not None and n_components < len(axes):
        axes, variances = axes[: int(n_components)], variances[: int(n_components)]
        rare = mean + centred @ axes.T @ axes
    return PCAModel(rare, axes * np.sqrt(np.float32(beta) * variances)[:, None])
