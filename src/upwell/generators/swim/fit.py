"""SWIM: move each seed to a nearby point of the same majority density."""

from dataclasses import dataclass

import numpy as np

from upwell.generators.base import Majority, Model
from upwell.generators.linear import borrowed_residuals, has_spread
from upwell.generators.swim.densities import FITTED_ROWS, FULL_COVARIANCE_AXES, fit_gmm, fit_rbf
from upwell.generators.swim.mixture import Mixture
from upwell.generators.swim.whitening import Whitening
from upwell.runtime.compiler import kernel
from upwell.runtime.random import cell_bits, row_bits, unit
from upwell.runtime.types import Indices, Matrix, Vector

DENSITIES = ("mahalanobis", "gmm", "rbf")

# A seed on a peak has a contour of one point, so its rows go this far below it in log density.
_LEAST_DROP = 0.02


@dataclass(frozen=True)
class MahalanobisModel:
    whitening: Whitening
    seeds: Matrix
    """Whitened."""
    reach: Vector
    """Half the width of the box that a step is drawn from."""

    def log_density(self, rows: Matrix) -> Vector:
        """Up to a constant."""
        return -0.5 * (self.whitening.whiten(rows) ** 2).sum(axis=1)

    def sample(self, seeds: Indices, key: int) -> Matrix:
        return self.whitening.unwhiten(_step(self.seeds, seeds, self.reach, key))


@dataclass(frozen=True)
class MixtureModel:
    whitening: Whitening
    mixture: Mixture
    anchors: Matrix
    """For each seed a denser point nearby, which plays the part of Mahalanobis SWIM's mean."""
    seeds: Matrix
    """Whitened, and measured from their anchors."""
    targets: Vector
    reach: Vector

    def log_density(self, rows: Matrix) -> Vector:
        """Up to a constant."""
        return self.mixture.responsibilities(self.whitening.whiten(rows))[1]

    def sample(self, seeds: Indices, key: int) -> Matrix:
        moves = _step(self.seeds, seeds, self.reach, key)
        white = self.mixture.onto_contours(self.anchors[seeds], moves, self.targets[seeds])
        return self.whitening.unwhiten(white)


def fit_swim(
    rare: Matrix,
    majority: Majority,
    rng: np.random.Generator,
    density: str,
    alpha: float | None,
    components: int | None,
) -> Model:
    whitening = Whitening.learn(majority.rows, FULL_COVARIANCE_AXES)
    seeds = whitening.whiten(rare)
    if has_spread(rare):
        sigma = seeds.std(axis=0, ddof=1)
    else:
        sigma = whitening.whiten(borrowed_residuals(majority) + whitening.mean).std(axis=0)
    if alpha is None:
        # Wide steps make up for rows that are missing, and do harm once there are enough.
        alpha = 4 / max(len(rare), 4) ** 0.5
    reach = np.float32(alpha) * sigma
    if density == "mahalanobis":
        return MahalanobisModel(whitening, seeds, reach)

    rows = majority.rows[:: -(-len(majority.rows) // FITTED_ROWS)]
    white = whitening.whiten(rows)
    if density == "gmm":
        mixture = fit_gmm(rows, white, whitening.leading_axes, components or 4, rng)
    else:
        mixture = fit_rbf(white, components or 128)
    shares, targets = mixture.responsibilities(seeds)
    blended, nearest = shares @ mixture.means, shares.argmax(axis=1)
    at_blended = mixture.responsibilities(blended)[1]
    at_nearest = mixture.responsibilities(mixture.means)[1][nearest]
    blend = (at_blended >= targets) | (at_blended >= at_nearest)
    anchors = np.where(blend[:, None], blended, mixture.means[nearest])
    targets = np.minimum(targets, np.where(blend, at_blended, at_nearest) - np.float32(_LEAST_DROP))
    return MixtureModel(whitening, mixture, anchors, seeds - anchors, targets, reach)


@kernel(fastmath=True)
def _step(starts: Matrix, seeds: Indices, reach: Vector, key: int) -> Matrix:
    """A uniform draw from the box around each seed, scaled back to the seed's norm."""
    out = np.empty((len(seeds), len(reach)), np.float32)
    for i, seed in enumerate(seeds):
        start, row, bits = starts[seed], out[i], row_bits(key, i)
        before, after = np.float32(0), np.float32(1e-30)
        for j in range(len(reach)):
            x = start[j] + reach[j] * (np.float32(2) * unit(cell_bits(bits, j)) - np.float32(1))
            before += start[j] * start[j]
            after += x * x
            row[j] = x
        factor = np.sqrt(max(before, np.float32(2 * _LEAST_DROP)) / after)
        for j in range(len(reach)):
            row[j] *= factor
    return out
