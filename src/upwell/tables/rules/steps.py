"""Steps within a column's decimals: quarters, multiples of 500, prices that end in .99."""

from math import gcd, log
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from upwell.runtime.compiler import kernel
from upwell.runtime.random import cell_bits, row_bits, unit
from upwell.runtime.types import Floats, Indices, Mask, Matrix

_USUAL_SHARE, _RULE_SHARE = 0.9, 0.98
_PROBED, _GROUP_SIZE = 72, 6
_FALSE_ALARMS = 0.001

Ranges = tuple[Floats, Floats, Floats, Floats, Floats]
"""The offset, scale, low, high and mirrors of `ValidValues`, as its kernels take them."""


class Steps(NamedTuple):
    """A lattice (grid, step, phase) holds the values (phase + step * k) / grid."""

    lattices: Floats
    """For each column, the lattice that all values are on but for dirty ones."""
    columns: Indices
    choices: Floats
    """For each of `columns`: the lattice of all its values, and that of the usual ones."""
    usual: Mask
    """Which sample rows are on the second. Only their new rows are, since odd amounts may be the
    mark of a class."""

    @classmethod
    def find(cls, raw: Floats, grid: Floats, low: Floats, searched: Mask) -> "Steps":
        lattices = np.zeros((len(grid), 3))
        lattices[:, 0], lattices[:, 1] = grid, 1
        columns = np.flatnonzero(searched & (grid > 0))
        needed = log(max(len(columns), 1) / _FALSE_ALARMS)
        # Of a wide table, a few groups of rows rule out most columns.
        for groups, fewest in ((5, 1), (20, 6))[len(columns) < _PROBED :]:
            columns = columns[_groups_on_a_step(raw, columns, grid, low, groups) >= fewest]
        choices, usual = np.ones((len(columns), 2, 3)), np.empty((len(raw), 0), bool)
        if len(columns):
            choices[:, :, 0], shares = grid[columns, None], np.ones(len(columns))
            scratch = np.zeros(_PROBED, np.int64)
            _find_steps(raw, columns, grid, low, needed, scratch, choices, shares)
            lattices[columns] = choices[np.arange(len(columns)), (shares >= _RULE_SHARE) * 1]
            columns, choices = columns[stepped := choices[:, 1, 1] > 1], choices[stepped]
            (scale, step, phase), cells = choices[:, 1].T, raw[:, columns]
            usual = (np.rint(cells * scale) % step == phase) | (cells == low[columns])
        return cls(lattices, columns, choices, np.ascontiguousarray(usual))


def _groups_on_a_step(
    raw: Floats, columns: Indices, grid: Floats, low: Floats, groups: int
) -> Indices:
    """In how many groups of rows a column's values share a divisor. By chance, 1 in 28 do."""
    if not len(columns):
        return columns
    cells = raw[: groups * _GROUP_SIZE].take(columns, axis=1)
    cells = np.resize(cells, (groups * _GROUP_SIZE, len(columns))).reshape(-1, groups, len(columns))
    gaps = np.rint((np.fmax.reduce(cells) - cells) * grid[columns])
    gaps = np.where((cells > low[columns]) & (gaps < 2.0**53), gaps, 0).astype(np.int64)
    return (np.gcd.reduce(gaps) != 1).sum(axis=0)


@kernel(error_model="numpy")
def _find_steps(
    raw: Floats,
    columns: Indices,
    grid: Floats,
    low: Floats,
    needed: float,
    distinct: NDArray[np.int64],
    choices: Floats,
    shares: Floats,
) -> None:
    """Each column's two lattices, and the share of its values on the second.

    A step is the greatest common divisor of differences: those of all values, or of a few that
    happen to be clean. By chance, each further distinct value lies on it once in `step` times.
    """
    for k, j in enumerate(columns):
        found = common = 0
        for i in range(len(raw)):
            if _counts(raw[i, j], low[j], grid[j]):
                tick, new = round(raw[i, j] * grid[j]), found < len(distinct)
                for at in range(found * new):
                    new &= distinct[at] != tick
                if new:
                    distinct[found] = tick
                    found += 1
                if common != 1:
                    common = gcd(common, tick - distinct[0])
                elif found == len(distinct):
                    break
        if common < 2 or (found - 2) * log(common) < needed:
            common = 1
        best, phase = common, distinct[0] % common
        choices[k, 0, 1], choices[k, 0, 2] = best, phase
        for start in range(0, found - _GROUP_SIZE + 1, _GROUP_SIZE):
            step = on = 0
            for at in range(start + 1, start + _GROUP_SIZE):
                step = gcd(step, distinct[at] - distinct[start])
            if step <= best:
                continue
            for at in range(found):
                on += (distinct[at] - distinct[start]) % step == 0
            # Chernoff's bound on so many distinct values sharing a remainder.
            share, chance = (on - 2) / found, common / step
            odds = share * log(share / chance) + (1 - share) * log((1 - share) / (1 - chance))
            if share < max(chance, 0.5) or found * odds < needed:
                continue
            on = count = 0
            for i in range(len(raw)):
                if _counts(raw[i, j], low[j], grid[j]):
                    on += (round(raw[i, j] * grid[j]) - distinct[start]) % step == 0
                    count += 1
            if on >= _USUAL_SHARE * count:
                best, phase, shares[k] = step, distinct[start] % step, on / count
        choices[k, 1, 1], choices[k, 1, 2] = best, phase


@register_jitable
def _counts(value: float, low: float, grid: float) -> bool:
    """Whether a value is evidence of a step. The lowest is often a 0 that stands apart."""
    return value > low and abs(value * grid) < 2.0**53


@kernel(inline="always", error_model="numpy")
def reflect(x: float, low: float, high: float, low_depth: float, high_depth: float) -> float:
    """`x` mirrored at the end that it passes, and squeezed into that end's depth."""
    depth, excess = (high_depth, x - high) if x > high else (low_depth, low - x)
    inside = depth * excess / (depth + abs(excess) + 1e-300)
    return high - inside if x > high else low + inside if x < low else x


@kernel(error_model="numpy")
def round_to_steps(
    z: Matrix, ranges: Ranges, steps: Steps, parents: Indices, key: int, out: NDArray[Any]
) -> None:
    """With the same draws as for a step of 1, so that a column's unit changes nothing."""
    offset, scale, low, high, mirrors = ranges
    for i in range(len(z)):
        bits = row_bits(key, i)
        for k, j in enumerate(steps.columns):
            choice = int(steps.usual[parents[i], k])
            grid, step = steps.choices[k, choice, 0], steps.choices[k, choice, 1]
            phase = steps.choices[k, choice, 2]
            x = offset[j] + scale[j] * z[i, j]
            x = reflect(x, mirrors[0, j], mirrors[1, j], mirrors[2, j], mirrors[3, j])
            number = np.floor((x * grid - phase) / step + unit(cell_bits(bits, j)))
            first = np.ceil((low[j] * grid - phase) / step - 1e-3)
            last = np.floor((high[j] * grid - phase) / step + 1e-3)
            x = (min(max(number, first), last) * step + phase) / grid
            lowest = first > last or (number < first and np.isinf(mirrors[0, j]))
            out[i, j] = low[j] if lowest else x
