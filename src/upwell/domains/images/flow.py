"""Smooth displacement fields between pictures, and drawing a picture through one.

Pictures have shape (n, height, width, channels). A flow has shape (n, 2, rows, columns) on a grid
of any size, and holds displacements down and across as shares of the height and the width.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from upwell.runtime.compiler import kernel

Array = NDArray[np.float32]

_WINDOWS = (0.3, 0.2, 0.2, 0.12, 0.12, 0.08, 0.08, 0.08)
"""The window of each Lucas-Kanade step, as a share of the side: large moves are found first."""
_DAMPING = 0.1


def smoother(points: int, pixels: int, width: float) -> Array:
    """The matrix that takes Gaussian means of `pixels` values at `points` even places."""
    offsets = (np.arange(points)[:, None] + 0.5) / points - (np.arange(pixels) + 0.5) / pixels
    squares = (offsets / width) ** 2
    # Weights below e^-25 would turn subnormal in float32 products, which is very slow.
    weights = np.where(squares < 50 + squares.min(), np.exp(-(squares - squares.min()) / 2), 0)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def blur(planes: Array, width: float, grid: tuple[int, int] | None = None) -> Array:
    """Smooth the last two axes over `width` of each side, and sample them on `grid`."""
    height, across = planes.shape[-2:]
    rows, columns = grid or (height, across)
    return smoother(rows, height, width) @ planes @ smoother(columns, across, width).T


def estimate_flow(first: Array, second: Array) -> Array:
    """The flows f for which first(x - f/2) is like second(x + f/2)."""
    n, height, width, _ = first.shape
    sides = np.array([height, width], np.float32)[:, None, None]
    flow = np.zeros((n, 2, height, width), np.float32)
    for window in _WINDOWS:
        a, b = (blur(np.moveaxis(each, 3, 1), window / 4) for each in halfway(first, second, flow))
        gy, gx = np.gradient((a + b) / 2, axis=(2, 3))
        products = [(p * q).sum(axis=1) for p, q in [(gy, gy), (gx, gx), (gy, gx)]]
        products += [(g * (a - b)).sum(axis=1) for g in (gy, gx)]
        yy, xx, yx, ye, xe = blur(np.stack(products), window)
        damping = _DAMPING * (yy + xx).mean(axis=(1, 2), keepdims=True) + np.float32(1e-12)
        yy, xx = yy + damping, xx + damping
        step = np.stack([xx * ye - yx * xe, yy * xe - yx * ye], axis=1)
        step /= (yy * xx - yx * yx)[:, None] * sides
        flow += blur(step.clip(-window, window), window / 2)
    return flow


def limit_strain(flow: Array, limit: float) -> Array:
    """Shrink each flow until it stretches no part of a picture by more than `limit`."""
    slopes = [np.abs(np.diff(flow, axis=axis)).max((1, 2, 3)) * flow.shape[axis] for axis in (2, 3)]
    return flow * (limit / np.maximum(np.maximum(*slopes), limit))[:, None, None, None]


def halfway(first: Array, second: Array, flow: Array) -> tuple[Array, Array]:
    """Both pictures of each pair, warped to meet in the middle."""
    half = flow * np.float32(0.5)
    return warp(first, -half), warp(second, half)


def warp(pictures: Array, flow: Array) -> Array:
    """Each picture read at x + flow(x)."""
    out = np.zeros(pictures.shape, np.float32)
    ones = np.ones(len(out), np.float32)
    add_warped(out, np.ascontiguousarray(pictures), np.arange(len(out)), flow, ones)
    return out


@njit(inline="always")
def _between(position: float, size: int) -> tuple[int, int, np.float32]:
    position = min(max(position, 0.0), size - 1.0)
    low = int(position)
    return low, min(low + 1, size - 1), np.float32(position - low)


@njit(inline="always")
def _mirrored(position: float, size: int) -> tuple[int, int, np.float32]:
    """Beyond its border a picture is mirrored. Repeating the border would draw streaks."""
    return _between(size - 0.5 - abs(size - abs(position + 0.5)), size)


@njit(inline="always")
def _cubic(t: np.float32) -> tuple[np.float32, np.float32, np.float32, np.float32]:
    """Keys' weights of four pixels. Linear weights would leave every new picture softer."""
    f = np.float32
    s = f(1) - t
    before, after = f(-0.75) * t * s * s, f(-0.75) * s * t * t
    near = (f(1.25) * t - f(2.25)) * t * t + f(1)
    return before, near, f(1) - before - near - after, after


@kernel(allocates=True, fastmath=True)
def add_warped(
    out: Array, pictures: Array, which: NDArray[np.intp], flow: Array, weights: Array
) -> None:
    """Add weights[i] times pictures[which[i]], read at x + flow[i](x), to out[i]."""
    _, height, width, channels = out.shape
    rows, columns = flow.shape[2:]
    line = np.empty((2, columns), np.float32)
    for i in range(len(out)):
        picture = pictures[which[i]]
        for y in range(height):
            r0, r1, r = _between((y + 0.5) * rows / height - 0.5, rows)
            for axis in range(2):
                for c0 in range(columns):
                    line[axis, c0] = (1 - r) * flow[i, axis, r0, c0] + r * flow[i, axis, r1, c0]
            for x in range(width):
                c0, c1, c = _between((x + 0.5) * columns / width - 0.5, columns)
                dy = (1 - c) * line[0, c0] + c * line[0, c1]
                dx = (1 - c) * line[1, c0] + c * line[1, c1]
                y0, y1, v = _mirrored(y + height * dy, height)
                x0, x1, u = _mirrored(x + width * dx, width)
                ys = max(y0 - 1, 0), y0, y1, min(y1 + 1, height - 1)
                left, right = max(x0 - 1, 0), min(x1 + 1, width - 1)
                down, across = _cubic(v), _cubic(u)
                for k in range(channels):
                    value = np.float32(0)
                    for j in range(4):
                        value += down[j] * (
                            across[0] * picture[ys[j], left, k]
                            + across[1] * picture[ys[j], x0, k]
                            + across[2] * picture[ys[j], x1, k]
                            + across[3] * picture[ys[j], right, k]
                        )
                    # Staying within the four nearest pixels removes the cubic's halo at edges.
                    a, b = picture[y0, x0, k], picture[y0, x1, k]
                    d, e = picture[y1, x0, k], picture[y1, x1, k]
                    out[i, y, x, k] += weights[i] * min(
                        max(value, min(a, b, d, e)), max(a, b, d, e)
                    )
