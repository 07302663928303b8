"""New pictures by mixup of aligned minority pictures, and deformations from the majority.

A parent and a similar minority picture are aligned by optical flow before they are mixed, so that
the result has one outline and not two. Added to that are the smooth deformation and shading by
which similar majority pictures differ, with less weight as the minority grows.
"""

from dataclasses import dataclass

import numpy as np

from upwell.domains.borrowing import scaled_to_minority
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
_BORROWED_STRAIN, _MIXUP_STRAIN = 0.5, 1.5
"""The most that each kind of flow may stretch any part of a picture."""


@dataclass(frozen=True)
class PixelLayout:
    """Between standardised rows and pictures of shape (height, width, channels)."""

    shape: tuple[int, int, int]
    channels_first: bool
    offset: Array
    scale: Array

    @classmethod
    def of(cls, context: FitContext) -> "PixelLayout":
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
    layout: PixelLayout
    minority: Array
    partners: Indices
    """For each minority picture, the others that it can be mixed with."""
    partner_cdf: Array
    """The probability of each partner, summed along a row."""
    most_mixup: Array
    """The largest mixup weight of each partner: a half, or less if the two align badly."""
    flows: Array
    """The optical flow from each minority picture to each partner."""
    deformations: Array
    shadings: Array
    """The flow between a pair of similar majority pictures, and the brightness that it leaves."""
    shading_mask: Array
    """Near 0 for the pixels that hardly vary, such as a plain backdrop, and 1 for most."""

    def sample(self, parents: Indices, key: int) -> Matrix:
        u = uniforms(subkey(key, 0), 7, len(parents))
        choice = (u[0, :, None] > self.partner_cdf[parents, :-1]).sum(axis=1)
        mixup = u[1] * self.most_mixup[parents, choice]
        first, second = (u[2:4] * len(self.deformations)).astype(np.intp) % len(self.deformations)
        a, b, c = (2 * u[4:] - 1).reshape(3, -1, 1, 1, 1)
        deformation = limit_strain(
            a * self.deformations[first] + b * self.deformations[second], _BORROWED_STRAIN
        )
        flow = self.flows[parents, choice]
        parent_flow = deformation - mixup[:, None, None, None] * flow

        out = _blur(c * self.shadings[first], 0.5 / self.shadings.shape[1], self.layout.shape[:2])
        out *= self.shading_mask
        add_warped(out, self.minority, parents, parent_flow, 1 - mixup)
        add_warped(out, self.minority, self.partners[parents, choice], parent_flow + flow, mixup)
        return self.layout.rows(out)


def fit_pictures(
    minority: Matrix, majority: Majority, rng: np.random.Generator, *, context: FitContext
) -> Model:
    """`context.spread` scales the borrowed deformation and shading."""
    layout = PixelLayout.of(context)
    small = layout.thumbnails(minority)
    majority_small = layout.thumbnails(majority.rows[: 8 * _DONORS])
    grid = min(small.shape[1], 24), min(small.shape[2], 24)

    candidates = _nearest(small, len(small), np.clip(_MOST_PAIRS // len(minority), 1, _CANDIDATES))
    parents = np.arange(len(minority))[:, None]
    flows, residuals = _align(small, parents.repeat(candidates.shape[1]), candidates.ravel(), grid)
    error = np.mean(residuals**2, axis=(1, 2, 3), dtype=float).reshape(candidates.shape) + 1e-12
    best = parents, error.argsort(axis=1)[:, :_PARTNERS]
    partner_cdf = np.cumsum((error[best][:, :1] / error[best]) ** 2, axis=1)
    # A mix of pictures that still differ after alignment shows both outlines.
    relative_error = error[best] / (small.var(axis=(1, 2)).mean(axis=1)[:, None] + 1e-12)
    most_mixup = np.interp(relative_error, [0.25, 0.6], [0.5, 0.1]).astype(np.float32)
    flows = limit_strain(flows, _MIXUP_STRAIN).reshape(*candidates.shape, 2, *grid)[best]

    near = _nearest(majority_small, _DONORS, 3)
    donors = np.arange(len(near))
    deformations, shadings = _align(majority_small, donors, rng.permuted(near, axis=1)[:, 0], grid)
    deformations, shadings = blur(deformations, 0.08), _blur(shadings, 0.08, grid)
    own_shadings = _blur(residuals[:_DONORS], 0.08, grid)
    deformations = scaled_to_minority(deformations, blur(flows[:, 0], 0.08))
    shadings = scaled_to_minority(shadings, own_shadings)
    if np.abs(deformations).max() < 1e-6:  # the majority pictures are copies of each other
        deformations = blur(rng.normal(0, 0.1, (_DONORS, 2, *grid)).astype(np.float32), 0.15)
        shadings = np.zeros((_DONORS, *shadings.shape[1:]), np.float32)

    weight = context.spread * _PRIOR_PICTURES / (_PRIOR_PICTURES + len(minority))
    ones = np.ones_like(minority[:1])
    deviation = _blur(layout.pictures(ones) - layout.pictures(0 * ones), 0.02)
    return PictureModel(
        layout=layout,
        minority=layout.pictures(minority),
        partners=candidates[best],
        partner_cdf=(partner_cdf / partner_cdf[:, -1:]).astype(np.float32),
        most_mixup=most_mixup,
        flows=flows,
        deformations=2.5 * weight * deformations,
        shadings=3 * weight * shadings,
        shading_mask=np.minimum(deviation / max(deviation.mean(), 1e-20), 1),
    )


def _blur(pictures: Array, width: float, grid: tuple[int, int] | None = None) -> Array:
    return np.ascontiguousarray(np.moveaxis(blur(np.moveaxis(pictures, 3, 1), width, grid), 1, 3))


def _nearest(pictures: Array, first: int, count: int) -> Indices:
    """For the `first` pictures, the most similar others. A lone picture has only itself."""
    from sklearn.neighbors import NearestNeighbors  # Slow to import, and tables do not need it.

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
