"""SWIM (Bellinger's slides): move each parent to a nearby point of the same majority density."""

from dataclasses import dataclass

import numpy as np

from upwell.generators.base import Majority, Model
from upwell.generators.subsets import borrowed_residuals, has_spread
from upwell.generators.swim.densities import FITTED_ROWS, FULL_COVARIANCE_AXES, fit_gmm, fit_rbf
from upwell.generators.swim.mixture import Mixture, onto_contours
from upwell.generators.swim.whitening import Whitening
from upwell.runtime.compiler import kernel
from upwell.runtime.random import cell_bits, row_bits, unit
from upwell.runtime.thinning import thinned
from upwell.runtime.types import Indices, Matrix, Vector

DENSITIES = ("mahalanobis", "gmm", "rbf")

# A parent on a peak has a contour of one point, so its rows go this far below it in log density.
_LEAST_DROP = 0.02


@dataclass(frozen=True)
class SWIMModel:
    """Under a mixture, an anchor, a denser point near the parent, plays the part of the mean."""

    whitening: Whitening
    starts: Matrix  # the whitened minority rows, measured from the mean or from their anchors
    half_widths: Vector  # of the box that a step is drawn from
    contours: tuple[Matrix, Matrix, Matrix, Mixture] | None = None  # as `onto_contours` takes them

    def sample(self, parents: Indices, key: int) -> Matrix:
        white = _step(self.starts, parents, self.half_widths, key)
        if self.contours:
            white = onto_contours(white, parents, *self.contours)
        return self.whitening.unwhiten(white)


def fit_swim(
    minority: Matrix,
    majority: Majority,
    rng: np.random.Generator,
    density: str,
    alpha: float | None,
    components: int | None,
) -> Model:
    whitening = Whitening.learn(majority.rows, FULL_COVARIANCE_AXES)
    starts = whitening.whiten(minority)
    if has_spread(minority):
        sigma = starts.std(axis=0, ddof=1)
    else:
        sigma = whitening.whiten(borrowed_residuals(majority) + whitening.mean).std(axis=0)
    # Wide steps make up for rows that are missing, and do harm once there are enough.
    half_widths = np.float32(alpha or 4 / max(len(minority), 4) ** 0.5) * sigma
    if density == "mahalanobis":
        return SWIMModel(whitening, starts, half_widths)

    rows = thinned(majority.rows, FITTED_ROWS)
    white = whitening.whiten(rows)
    if density == "gmm":
        mixture = fit_gmm(rows, white, whitening.leading_axes, components or 4, rng)
    else:
        mixture = fit_rbf(white, components or 128)
    shares, targets = mixture.responsibilities(starts)
    blended, nearest = shares @ mixture.means, shares.argmax(axis=1)
    at_blended = mixture.responsibilities(blended)[1]
    at_nearest = mixture.responsibilities(mixture.means)[1][nearest]
    blend = (at_blended >= targets) | (at_blended >= at_nearest)
    anchors = np.where(blend[:, None], blended, mixture.means[nearest])
    targets = np.minimum(targets, np.where(blend, at_blended, at_nearest) - _LEAST_DROP)
    logs, along = mixture.component_logs(anchors)
    contours = anchors, (logs - targets[:, None]).copy(), along.copy(), mixture
    return SWIMModel(whitening, starts - anchors, half_widths, contours)


@kernel(allocates=True, fastmath=True)
def _step(starts: Matrix, parents: Indices, half_widths: Vector, key: int) -> Matrix:
    """A uniform draw from the box around each parent, scaled back to the parent's norm."""
    f = np.float32
    out = np.empty((len(parents), len(half_widths)), f)
    for i, parent in enumerate(parents):
        start, row, bits = starts[parent], out[i], row_bits(key, i)
        before, after = f(0), f(1e-30)
        for j in range(len(row)):
            row[j] = x = start[j] + half_widths[j] * (f(2) * unit(cell_bits(bits, j)) - f(1))
            before += start[j] * start[j]
            after += x * x
        row *= np.sqrt(max(before, f(2 * _LEAST_DROP)) / after)
    return out
