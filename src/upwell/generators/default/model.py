"""The default's fitted model, and its one compiled loop. Everything is in straightened columns."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from upwell.generators.default.donors import Donors
from upwell.generators.default.straightening import bend_back
from upwell.runtime.compiler import kernel
from upwell.runtime.random import cell_bits, row_bits, row_uniform, unit
from upwell.runtime.types import Indices, Matrix, Vector

_DRAWS_PER_ROW = 8
_MOST_PULL = 0.75
"""This, and one cell spared from swapping, keep a new row from being a copy of its donor."""
_QUIET_PULL = 0.6


class Strengths(NamedTuple):
    keep: float
    own: float
    interpolate: float
    borrow: float
    contrast: float
    quiet: float
    waver: float
    """How much the borrowed step's length varies."""
    in_turn: bool


class BorrowingModel(NamedTuple):
    mean: Vector
    residuals: Matrix
    """The rare rows less their mean."""
    neighbours: Indices
    donors: Donors
    widths: Vector
    pulls: Vector
    """How far a row moves to each donor."""
    yielding: Vector
    """Each column's share in that move."""
    swap_odds: Vector
    cells: NDArray[np.uint32]
    varying_cells: NDArray[np.uint32]
    medians: Vector
    bends: Vector
    strengths: Strengths

    def sample(self, seeds: Indices, key: int) -> Matrix:
        return _sample(
            seeds,
            key,
            self.mean,
            self.residuals,
            self.neighbours,
            tuple(self.donors),
            self.widths,
            self.pulls,
            self.yielding,
            self.swap_odds,
            self.cells,
            self.varying_cells,
            self.medians,
            self.bends,
            tuple(self.strengths),
        )


@kernel(fastmath=True, error_model="numpy")
def _sample(
    seeds: Indices,
    key: int,
    mean: Vector,
    residuals: Matrix,
    neighbours: Indices,
    donors: tuple[np.ndarray, ...],
    widths: Vector,
    pulls: Vector,
    yielding: Vector,
    swap_odds: Vector,
    cells: NDArray[np.uint32],
    varying_cells: NDArray[np.uint32],
    medians: Vector,
    bends: Vector,
    strengths: tuple[float, ...],
) -> Matrix:
    f = np.float32
    common, peers, classes, means, turns = donors
    keep, own, interpolate, borrow, contrast, quiet, waver, in_turn = strengths
    out = np.empty((len(seeds), len(mean)), f)
    for i in range(len(seeds)):
        at, seed = _DRAWS_PER_ROW * i, seeds[i]
        near = neighbours[seed, int(row_uniform(key, at) * neighbours.shape[1])]
        other = int(row_uniform(key, at + 1) * len(residuals))
        # Each lap of the donors starts one later, so that a donor meets every seed.
        lap, turn = divmod(key + i, len(turns))
        turn = (lap + turn) % len(turns) if in_turn else int(row_uniform(key, at + 2) * len(turns))
        donor = turns[turn]
        peer, group = peers[donor], classes[donor]

        # In many columns a noisy row is far from everything, so some rows stay quiet.
        loud = row_uniform(key, at + 3) > quiet
        way = row_uniform(key, at + 4) * (interpolate if loud else 1.0)
        a, b = f(keep * (1 - way)), f(keep * way)
        sway = 2 * row_uniform(key, at + 5) - 1
        c, length = f(loud * own * np.sqrt(3.0) * sway), 1 + waver * sway
        from_mean, from_peer = f(loud * borrow * length), f(loud * contrast)
        pull, swapping = pulls[donor] * f(1.0 if loud else _QUIET_PULL * length), f(loud)
        spared = varying_cells[int(row_uniform(key, at + 6) * len(varying_cells))]
        bits = row_bits(key, at + 7)
        for j in range(len(mean)):
            y = mean[j] + a * residuals[seed, j] + b * residuals[near, j] + c * residuals[other, j]
            lent = common[donor, j]
            y += widths[j] * (
                from_mean * (lent - means[group, j]) + from_peer * (lent - common[peer, j])
            )
            y += min(pull * yielding[j], f(_MOST_PULL)) * (lent - y)
            swapped = unit(cell_bits(bits, cells[j])) < swapping * swap_odds[j]
            y = lent if swapped & (cells[j] != spared) else y
            out[i, j] = bend_back(y, medians[j], bends[j])
    return out
