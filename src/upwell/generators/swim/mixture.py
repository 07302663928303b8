"""Gaussian mixtures on whitened rows: their log density, and the way onto a contour."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from upwell.runtime.compiler import kernel
from upwell.runtime.types import Matrix, Vector

Array = NDArray[np.floating]

_MOST_STEPS = 24
_TOLERANCE = 1e-3


class Mixture(NamedTuple):
    """Component c is round with precision `precisions[c]`, plus `extra[c, j]` along its axis j."""

    directions: Matrix
    """The means, then every component's axes."""
    offsets: Vector
    """The product of each direction with its own component's mean."""
    precisions: Vector
    extra: Matrix
    log_weights: Vector
    """With the normalising constants."""

    @classmethod
    def of(
        cls, means: Array, axes: Array, precisions: Array, extra: Array, log_weights: Array
    ) -> "Mixture":
        """`axes` has the shape (components, axes, columns)."""
        directions = np.concatenate([means, axes.reshape(-1, means.shape[1])])
        offsets = np.concatenate([(means**2).sum(axis=1), (axes @ means[:, :, None]).ravel()])
        parts = (directions, offsets, precisions, extra, log_weights)
        return cls(*(np.ascontiguousarray(part, np.float32) for part in parts))

    @property
    def means(self) -> Matrix:
        return self.directions[: len(self.precisions)]

    def component_logs(self, white: Matrix) -> Matrix:
        """The log of each weighted component's density at each row."""
        return _component_logs(white, white @ self.directions.T, *self[1:])

    def responsibilities(self, white: Matrix) -> tuple[Matrix, Vector]:
        """Each component's share in each row, and the rows' log densities."""
        return normalise_logs(self.component_logs(white))

    def onto_contours(self, anchors: Matrix, moves: Matrix, targets: Vector) -> Matrix:
        """anchor + t * move, with t > 0 such that the log density there is the target.

        The density at each anchor must be above its target, so that there is such a t.
        """
        projections = anchors @ self.directions.T, moves @ self.directions.T
        return _onto_contours(anchors, moves, *projections, targets, *self[1:])


def normalise_logs(logs: Matrix) -> tuple[Matrix, Vector]:
    top = logs.max(axis=1)
    shares = np.exp(np.maximum(logs - top[:, None], -60))
    total = shares.sum(axis=1)
    return shares / total[:, None], top + np.log(total)


@njit(inline="always", fastmath=True)
def _dot(a: Vector, b: Vector) -> np.float32:
    total = np.float32(0)
    for j in range(len(a)):
        total += a[j] * b[j]
    return total


@njit(inline="always", fastmath=True)
def _logs_at(
    row: Vector,
    projected: Vector,
    offsets: Vector,
    precisions: Vector,
    extra: Matrix,
    log_weights: Vector,
    out: Vector,
) -> None:
    half, norm = np.float32(0.5), _dot(row, row)
    count, axes = extra.shape
    for c in range(count):
        out[c] = log_weights[c] - precisions[c] * (half * (norm + offsets[c]) - projected[c])
    if axes:
        for c in range(count):
            for j in range(axes):
                k = count + c * axes + j
                out[c] -= half * extra[c, j] * (projected[k] - offsets[k]) ** 2


@kernel(fastmath=True)
def _component_logs(
    white: Matrix,
    projected: Matrix,
    offsets: Vector,
    precisions: Vector,
    extra: Matrix,
    log_weights: Vector,
) -> Matrix:
    out = np.empty((len(white), len(precisions)), np.float32)
    for i in range(len(white)):
        _logs_at(white[i], projected[i], offsets, precisions, extra, log_weights, out[i])
    return out


@njit(inline="always", fastmath=True)
def _exp(x: np.float32) -> np.float32:
    """exp(x) for x <= 0, to about 1e-4, as arithmetic that SIMD can do."""
    f = np.float32
    y = max(x, f(-30)) * f(1 / 64)
    y = f(1) + y * (f(1) + y * (f(1 / 2) + y * (f(1 / 6) + y * f(1 / 24))))
    for _ in range(6):
        y *= y
    return y


@kernel(fastmath=True, error_model="numpy")
def _onto_contours(
    anchors: Matrix,
    moves: Matrix,
    projected_anchors: Matrix,
    projected_moves: Matrix,
    targets: Vector,
    offsets: Vector,
    precisions: Vector,
    extra: Matrix,
    log_weights: Vector,
) -> Matrix:
    """Along a line each component's log is a + b t + c t². Newton's method, kept in a bracket."""
    f = np.float32
    count, axes = extra.shape
    a, b, c = np.empty(count, f), np.empty(count, f), np.empty(count, f)
    out = np.empty_like(anchors)
    for i in range(len(anchors)):
        anchor, move, at, along = anchors[i], moves[i], projected_anchors[i], projected_moves[i]
        _logs_at(anchor, at, offsets, precisions, extra, log_weights, a)
        cross, length = _dot(anchor, move), _dot(move, move)
        for k in range(count):
            b[k] = precisions[k] * (along[k] - cross)
            c[k] = f(-0.5) * precisions[k] * length
        if axes:
            for k in range(count):
                for j in range(axes):
                    axis = count + k * axes + j
                    b[k] -= extra[k, j] * (at[axis] - offsets[axis]) * along[axis]
                    c[k] -= f(0.5) * extra[k, j] * along[axis] ** 2
        t, inside, outside, top = f(1), f(0), f(0), f(0)
        for _ in range(_MOST_STEPS):
            top = _greatest(a, b, c, t)
            total, slope = f(0), f(0)
            for k in range(count):
                share = _exp(a[k] + t * (b[k] + t * c[k]) - top)
                total += share
                slope += share * (b[k] + f(2) * t * c[k])
            gap = top + np.log(total) - targets[i]
            if abs(gap) < _TOLERANCE + 1e-6 * abs(targets[i]):
                break
            inside, outside = (t, outside) if gap > 0 else (inside, t)
            # The step is taken in t², where one Gaussian's log density is a straight line.
            squared = t * t - f(2) * t * gap * total / min(slope, f(-1e-12))
            limit = outside if outside > 0 else f(3) * t
            t = np.sqrt(max(squared, f(0)))
            if not inside < t < limit:
                t = f(0.5) * (inside + limit)
        for j in range(len(anchor)):
            out[i, j] = anchor[j] + t * move[j]
    return out


@njit(inline="always", fastmath=True)
def _greatest(a: Vector, b: Vector, c: Vector, t: np.float32) -> np.float32:
    """max(a + b t + c t²). Integer keys that sort as the floats do let the loop use SIMD."""
    best = np.int32(-(2**31))
    for k in range(len(a)):
        bits = np.float32(a[k] + t * (b[k] + t * c[k])).view(np.int32)
        best = max(best, np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF)))
    return np.int32(best ^ ((best >> 31) & 0x7FFFFFFF)).view(np.float32)
