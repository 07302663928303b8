"""Gaussian mixtures on whitened rows: their log density, and the way onto a contour."""

from typing import NamedTuple

import numpy as np

from upwell.generators.neighbours import squared_distances
from upwell.runtime.compiler import kernel
from upwell.runtime.types import Indices, Matrix, Vector

_MOST_STEPS, _TOLERANCE = 24, 1e-3


class Mixture(NamedTuple):
    """Component k is round with precision `precisions[k]`, plus `extra[k, j]` on `axes[k, j]`."""

    means: Matrix
    axes: Matrix
    precisions: Vector
    extra: Matrix
    log_weights: Vector  # with the normalising constants

    def component_logs(self, white: Matrix) -> tuple[Matrix, Matrix]:
        """Each weighted component's log density at each row, and the row's place on its axes."""
        along = self.axes @ white.T - self.axes @ self.means[:, :, None]
        squares = squared_distances(self.means, white) * self.precisions[:, None]
        squares += np.einsum("kj,kji->ki", self.extra, along**2)
        return self.log_weights - squares.T / 2, along.transpose(2, 0, 1)

    def responsibilities(self, white: Matrix) -> tuple[Matrix, Vector]:
        """Each component's share in each row, and the rows' log densities."""
        return normalise_logs(self.component_logs(white)[0])


def normalise_logs(logs: Matrix) -> tuple[Matrix, Vector]:
    """Softmax and logsumexp at once. The floor avoids subnormal numbers, which are slow."""
    top = logs.max(axis=1)
    shares = np.exp(np.maximum(logs - top[:, None], -60))
    total = shares.sum(axis=1)
    return shares / total[:, None], top + np.log(total)


@kernel(allocates=True, fastmath=True, error_model="numpy")
def onto_contours(
    moves: Matrix, parents: Indices, anchors: Matrix, logs: Matrix, along: Matrix, mixture: Mixture
) -> Matrix:
    """anchor + t * move, with t > 0 such that the log density there is 0.

    `logs` and `along` are the anchors' `component_logs`, less the wanted log density, which must
    be lower. Along a line each component's log is a + b t + c t².
    """
    f = np.float32
    means, axes, precisions, extra, _ = mixture
    to_means, to_axes = moves @ means.T, moves @ axes.reshape(extra.size, moves.shape[1]).T
    b, c = np.empty_like(precisions), np.empty_like(precisions)
    for i, parent in enumerate(parents):
        anchor, move, cross, length = anchors[parent], moves[i], f(0), f(0)
        for j in range(len(move)):
            cross += anchor[j] * move[j]
            length += move[j] * move[j]
        for k in range(len(b)):
            b[k], c[k] = precisions[k] * (to_means[i, k] - cross), f(-0.5) * precisions[k] * length
        for axis, (k, j) in enumerate(np.ndindex(extra.shape)):
            b[k] -= extra[k, j] * along[parent, k, j] * to_axes[i, axis]
            c[k] -= f(0.5) * extra[k, j] * to_axes[i, axis] ** 2
        t = _root(logs[parent], b, c)
        for j in range(len(move)):
            move[j] = anchor[j] + t * move[j]
    return moves


@kernel(fastmath=True, error_model="numpy", inline="always")
def _root(a: Vector, b: Vector, c: Vector) -> np.float32:
    """The t at which logsumexp(a + b t + c t²) is 0, by Newton's method kept in a bracket."""
    f = np.float32
    t, inside, outside = f(1), f(0), f(0)
    for _ in range(_MOST_STEPS):
        top, total, slope = f(-1e30), f(0), f(0)
        for k in range(len(a)):
            log = a[k] + t * (b[k] + t * c[k])
            top = log if log > top else top
        for k in range(len(a)):
            # exp(x) = exp(x / 64)^64, to 1e-4. Unlike a call of exp, this runs in SIMD.
            x = max(a[k] + t * (b[k] + t * c[k]) - top, f(-30)) * f(1 / 64)
            share = (f(1) + x * (f(1) + x * (f(1 / 2) + x * (f(1 / 6) + x * f(1 / 24))))) ** 64
            total += share
            slope += share * (b[k] + f(2) * t * c[k])
        gap = top + np.log(total)
        if abs(gap) < _TOLERANCE + 1e-6 * abs(a[0]):
            break
        inside, outside = (t, outside) if gap > 0 else (inside, t)
        limit = outside if outside > 0 else f(3) * t
        # The step is taken in t², where one Gaussian's log density is a straight line.
        t = np.sqrt(max(t * t - f(2) * t * gap * total / min(slope, f(-1e-12)), f(0)))
        if not inside < t < limit:
            t = f(0.5) * (inside + limit)
    return t
