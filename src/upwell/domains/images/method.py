"""The default's idea for pictures, in which shapes move and no pixel changes on its own.

A parent is morphed towards a similar minority picture. Both are bent onto each other first, so
that the result has one outline and not two. Borrowed from the majority, and fading as the minority
grows, are the smooth bending and shading by which similar majority pictures differ.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.neighbors import NearestNeighbors

from upwell.domains.images.flow import (
    Array,
    add_warped,
    blur,
    estimate_flow,
    halfway,
    limit_strain,
)
from upwell.domains.images.recognition import as_pictures, picture_axes
from upwell.generators.base import Majority, Model
from upwell.runtime.random import subkey, uniforms
from upwell.runtime.types import Indices, Matrix
from upwell.synthesis.domain import FitContext

_WORKING_SIDE = 48
_CANDIDATES, _PARTNERS = 6, 3
_MOST_PAIRS = 600
_DONORS = 128
_PRIOR_PICTURES = 6
"""The majority's variation has as much weight as this many minority pictures."""
_BORROWED_STRAIN, _MORPH_STRAIN = 0.5, 1.5


@dataclass(frozen=True)
class Layout:
    """Between standardised rows and pictures of shape (height, width, channels)."""

    shape: tuple[int, int, int]
    channels_first: bool
    offset: Array
    scale: Array

    @classmethod
    def of(cls, context: FitContext) -> "Layout":
        offset, scale = context.offset, context.scale
        # Only differences between pixels matter, and float32 would lose them beside a large level.
        unit = max(np.ptp(offset), scale.max(), 1e-300)
        units = ((offset - offset.mean()) / unit).astype("f4"), (scale / unit).astype("f4")
        return cls(*picture_axes(context.shape), *units)

    def pictures(self, rows: Matrix) -> Array:
        pixels = as_pictures(rows * self.scale + self.offset, self.shape, self.channels_first)
        return np.ascontiguousarray(pixels)

    def rows(self, pictures: Array) -> Matrix:
        pixels = np.moveaxis(pictures, 3, 1) if self.channels_first else pictures
        factor = np.divide(1, self.scale, out=np.zeros_like(self.scale), where=self.scale > 1e-20)
        return (pixels.reshape(len(pixels), -1) - self.offset) * factor

    def thumbnails(self, rows: Matrix) -> Array:
        """Small copies, on which pictures are compared."""
        height, width, _ = self.shape
        grid = min(height, _WORKING_SIDE), min(width, _WORKING_SIDE)
        if grid == (height, width):
            return self.pictures(rows)
        parts = np.array_split(rows, max(1, rows.size >> 22))
        return np.concatenate([_blur(self.pictures(part), 0.4 / max(grid), grid) for part in parts])


@dataclass(frozen=True)
class PictureModel:
    layout: Layout
    minority: Array
    partners: Indices
    """For each minority picture, the others that it can be morphed into."""
    odds: Array
    """Cumulative, per partner."""
    reach: Array
    """How far towards each partner a new picture may go: halfway, or less if they fit badly."""
    morphs: Array
    bends: Array
    shades: Array
    shaded: Array
    """Near 0 for the pixels that hardly vary, such as a plain backdrop, and 1 for most."""

    def sample(self, parents: Indices, key: int) -> Matrix:
        u = uniforms(subkey(key, 0), 7, len(parents))
        choice = (u[0, :, None] > self.odds[parents, :-1]).sum(axis=1)
        way = u[1] * self.reach[parents, choice]
        first, second = (u[2:4] * len(self.bends)).astype(np.intp) % len(self.bends)
        a, b, c = (2 * u[4:] - 1).reshape(3, -1, 1, 1, 1)
        bend = limit_strain(a * self.bends[first] + b * self.bends[second], _BORROWED_STRAIN)
        morph = self.morphs[parents, choice]
        here = bend - way[:, None, None, None] * morph

        out = _blur(c * self.shades[first], 0.5 / self.shades.shape[1], self.layout.shape[:2])
        out *= self.shaded
        add_warped(out, self.minority, parents, here, 1 - way)
        add_warped(out, self.minority, self.partners[parents, choice], here + morph, way)
        return self.layout.rows(out)


def fit_pictures(
    minority: Matrix, majority: Majority, rng: np.random.Generator, *, context: FitContext
) -> Model:
    """`context.spread` scales the borrowed bending and shading."""
    layout = Layout.of(context)
    small, others = layout.thumbnails(minority), layout.thumbnails(majority.rows[: 8 * _DONORS])
    grid = min(small.shape[1], 24), min(small.shape[2], 24)

    candidates = _nearest(small, len(small), np.clip(_MOST_PAIRS // len(minority), 1, _CANDIDATES))
    parents = np.arange(len(minority))[:, None]
    morphs, left = _align(small, parents.repeat(candidates.shape[1]), candidates.ravel(), grid)
    misfit = np.mean(left**2, axis=(1, 2, 3), dtype=float).reshape(candidates.shape) + 1e-12
    best = parents, misfit.argsort(axis=1)[:, :_PARTNERS]
    odds = np.cumsum((misfit[best][:, :1] / misfit[best]) ** 2, axis=1)
    # Pictures that stay unlike after bending would blend into a double exposure.
    unlike = misfit[best] / (small.var(axis=(1, 2)).mean(axis=1)[:, None] + 1e-12)
    reach = np.interp(unlike, [0.25, 0.6], [0.5, 0.1]).astype(np.float32)
    morphs = limit_strain(morphs, _MORPH_STRAIN).reshape(*candidates.shape, 2, *grid)[best]

    near = _nearest(others, _DONORS, 3)
    donors = np.arange(len(near))
    bends, shades = _align(others, donors, rng.permuted(near, axis=1)[:, 0], grid)
    bends, shades = blur(bends, 0.08), _blur(shades, 0.08, grid)
    own_shades = _blur(left[:_DONORS], 0.08, grid)
    bends, shades = _at_most(bends, blur(morphs[:, 0], 0.08)), _at_most(shades, own_shades)
    if np.abs(bends).max() < 1e-6:  # the majority pictures are copies of each other
        bends = blur(rng.normal(0, 0.1, (_DONORS, 2, *grid)).astype(np.float32), 0.15)
        shades = np.zeros((_DONORS, *shades.shape[1:]), np.float32)

    weight = context.spread * _PRIOR_PICTURES / (_PRIOR_PICTURES + len(minority))
    ones = np.ones_like(minority[:1])
    deviation = _blur(layout.pictures(ones) - layout.pictures(0 * ones), 0.02)
    return PictureModel(
        layout=layout,
        minority=layout.pictures(minority),
        partners=candidates[best],
        odds=(odds / odds[:, -1:]).astype(np.float32),
        reach=reach,
        morphs=morphs,
        bends=2.5 * weight * bends,
        shades=3 * weight * shades,
        shaded=np.minimum(deviation / max(deviation.mean(), 1e-20), 1),
    )


def _blur(pictures: Array, width: float, grid: tuple[int, int] | None = None) -> Array:
    return np.ascontiguousarray(np.moveaxis(blur(np.moveaxis(pictures, 3, 1), width, grid), 1, 3))


def _nearest(pictures: Array, first: int, count: int) -> Indices:
    """For the `first` pictures, the most similar others. A lone picture has only itself."""
    if len(pictures) == 1:
        return np.zeros((1, 1), np.intp)
    rows = _blur(pictures, 0.03).reshape(len(pictures), -1)
    search = NearestNeighbors(n_neighbors=min(count + 1, len(rows)), algorithm="brute").fit(rows)
    return search.kneighbors(rows[:first], return_distance=False)[:, 1:]


def _align(
    pictures: Array, first: Indices, second: Indices, grid: tuple[int, int]
) -> tuple[Array, Array]:
    """The flow between each pair, on `grid`, and the difference that it leaves."""
    flows, differences = [], []
    for start in range(0, len(first), 32):
        a, b = pictures[first[start : start + 32]], pictures[second[start : start + 32]]
        flow = estimate_flow(a, b)
        flows.append(blur(flow, 0.5 / max(grid), grid))
        differences.append(np.subtract(*halfway(a, b, flow)))
    return np.concatenate(flows), np.concatenate(differences)


def _at_most(borrowed: Array, own: Array) -> NDArray[np.float32]:
    """Borrow no larger changes than the minority pictures show, if they show any.

    Outsized changes come from pairs that could not be aligned, and are cut down too.
    """
    sizes, own_sizes = (np.sqrt(np.mean(x**2, axis=(1, 2, 3))) + 1e-12 for x in (borrowed, own))
    theirs, ours = np.median(sizes), np.median(own_sizes)
    factor = np.minimum(1.25 * theirs / sizes, 1) * (ours / theirs if 1e-6 < ours < theirs else 1)
    return borrowed * factor.astype(np.float32)[:, None, None, None]
