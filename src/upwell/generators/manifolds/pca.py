"""Gaussian noise along the minority's principal axes (Bellinger et al., 2018, section 4.3.1)."""

from dataclasses import dataclass

import numpy as np

from upwell.generators.base import Majority
from upwell.generators.linear import principal_axes
from upwell.generators.subsets import borrowed_residuals, has_spread
from upwell.runtime.random import normals
from upwell.runtime.types import Indices, Matrix


@dataclass(frozen=True)
class PCAModel:
    starts: Matrix  # the minority rows, projected on the kept axes
    steps: Matrix  # each axis, times the root of beta times its eigenvalue

    def sample(self, parents: Indices, key: int) -> Matrix:
        rows = normals(key, len(parents), len(self.steps)) @ self.steps
        return np.add(rows, self.starts[parents], out=rows)


def fit_pca(
    minority: Matrix,
    majority: Majority,
    rng: np.random.Generator,
    beta: float = 0.25,
    n_components: int | float | None = None,
) -> PCAModel:
    mean = minority.mean(axis=0, dtype=np.float64).astype(np.float32)
    centred = minority - mean
    axes, variances = principal_axes(
        centred if has_spread(minority) else borrowed_residuals(majority)
    )
    if isinstance(n_components, float) and len(axes):
        n_components = 1 + int(np.sum(np.cumsum(variances) < n_components * variances.sum()))
    if n_components is not None and n_components < len(axes):
        axes, variances = axes[: int(n_components)], variances[: int(n_components)]
        minority = mean + centred @ axes.T @ axes
    return PCAModel(minority, axes * np.sqrt(np.float32(beta) * variances)[:, None])
