"""Whitening by the majority's shrunk covariance."""

from dataclasses import dataclass

import numpy as np

from upwell.generators.linear import principal_axes
from upwell.runtime.types import Matrix, Vector

_LEAST_SHRINKAGE = 1e-4
# Columns are scaled by the whole table. This stands in where the majority barely varies.
_LEAST_SPREAD = 0.05


@dataclass(frozen=True)
class _Power:
    """A power of the covariance: rest * I + axes' diag(along - rest) axes."""

    axes: Matrix
    scaled_axes: Matrix
    rest: np.float32
    dense: Matrix | None

    @classmethod
    def of(cls, axes: Matrix, along: Vector, rest: float) -> "_Power":
        scaled = axes * (along - np.float32(rest))[:, None]
        width = axes.shape[1]
        if 2 * len(axes) < width:
            return cls(axes, scaled, np.float32(rest), None)
        dense = axes.T @ scaled + np.float32(rest) * np.eye(width, dtype=np.float32)
        return cls(axes[:0].copy(), scaled[:0].copy(), np.float32(rest), dense)

    def apply(self, rows: Matrix) -> Matrix:
        if self.dense is not None:
            return rows @ self.dense
        return self.rest * rows + (rows @ self.axes.T) @ self.scaled_axes


@dataclass(frozen=True)
class Whitening:
    """The symmetric square root, so that a whitened column still stands for its own column."""

    mean: Vector
    spread: Vector
    leading_axes: Matrix
    root: _Power
    inverse_root: _Power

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
        return cls(
            mean,
            spread,
            axes[:leading].copy(),
            _Power.of(axes, deviations, floor**0.5),
            _Power.of(axes, np.reciprocal(deviations), floor**-0.5),
        )

    def whiten(self, rows: Matrix) -> Matrix:
        return self.inverse_root.apply((rows - self.mean) / self.spread)

    def unwhiten(self, white: Matrix) -> Matrix:
        rows = self.root.apply(white)
        rows *= self.spread
        rows += self.mean
        return rows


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
