"""Whitening by the majority's shrunk covariance."""

from dataclasses import dataclass

import numpy as np

from upwell.generators.linear import principal_axes
from upwell.runtime.types import Matrix, Vector

_LEAST_SHRINKAGE = 1e-4
# Columns are scaled by the whole table. This stands in where the majority barely varies.
_LEAST_SPREAD = 0.05

Power = Matrix | tuple[np.float32, Matrix, Matrix]
"""A power of the covariance: in full or, for wide data, as (r, U, V) for r I + U' V."""


@dataclass(frozen=True)
class Whitening:
    """The symmetric square root, so that a whitened column still stands for its own column."""

    mean: Vector
    spread: Vector
    leading_axes: Matrix
    root: Power
    inverse_root: Power

    @classmethod
    def learn(cls, rows: Matrix, leading: int) -> "Whitening":
        mean = rows.mean(axis=0, dtype=np.float64).astype(np.float32)
        centred = rows - mean
        spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / max(len(rows) - 1, 1))
        width = max(int(np.sum(spread > 1e-6)), 1)
        spread = np.maximum(spread, np.float32(_LEAST_SPREAD))
        centred /= spread
        axes, variances = principal_axes(centred)
        shrinkage = _ledoit_wolf(centred, variances, width)
        floor = shrinkage * (float(variances.sum()) / width or 1.0)
        deviations = np.sqrt(np.float32(1 - shrinkage) * variances + np.float32(floor))
        roots = _power(axes, deviations, floor**0.5), _power(axes, deviations**-1, floor**-0.5)
        return cls(mean, spread, axes[:leading].copy(), *roots)

    def whiten(self, rows: Matrix) -> Matrix:
        return _times((rows - self.mean) / self.spread, self.inverse_root)

    def unwhiten(self, white: Matrix) -> Matrix:
        rows = _times(white, self.root)
        rows *= self.spread
        rows += self.mean
        return rows


def _power(axes: Matrix, along: Vector, rest: float) -> Power:
    """The matrix with eigenvalues `along` the axes, and `rest` in all other directions."""
    r, width = np.float32(rest), axes.shape[1]
    scaled = axes * (along - r)[:, None]
    if 2 * len(axes) < width:
        return r, axes, scaled
    return axes.T @ scaled + r * np.eye(width, dtype=np.float32)


def _times(rows: Matrix, power: Power) -> Matrix:
    if isinstance(power, tuple):
        return power[0] * rows + rows @ power[1].T @ power[2]
    return rows @ power


def _ledoit_wolf(centred: Matrix, variances: Vector, width: int) -> float:
    """Ledoit and Wolf's (2004) weight, from the eigenvalues, so with no d × d matrix."""
    rows = len(centred)
    if rows < 3:
        return 1.0
    eigenvalues = variances.astype(np.float64) * (rows - 1) / rows
    size = np.sum(eigenvalues**2)
    distance = size - eigenvalues.sum() ** 2 / width
    norms = np.einsum("ij,ij->i", centred, centred).astype(np.float64)
    noise = (np.mean(norms**2) - size) / rows
    return float(np.clip(noise / distance, _LEAST_SHRINKAGE, 1)) if distance > 1e-9 else 1.0
