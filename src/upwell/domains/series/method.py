"""New series by mixup of aligned minority series, with warps, gain and drift from the majority."""

from typing import NamedTuple

import numpy as np

from upwell.domains.borrowing import scaled_to_minority
from upwell.domains.series.alignment import align, between, cubic, inside, period
from upwell.domains.series.counters import directions, recount, standard_step
from upwell.domains.series.layout import Array, filled
from upwell.domains.series.symmetry import views
from upwell.generators.base import Majority
from upwell.runtime.compiler import kernel
from upwell.runtime.random import subkey, uniforms
from upwell.runtime.types import Floats, Indices, Mask, Matrix

MOST_STATES = 8
"""A channel with no more values than this holds flags or states: it is warped but never mixed."""
_DONORS, _MOST_PAIRS, _CANDIDATES, _MOST_KNOTS, _STEPS_PER_KNOT, _OCTAVES = 64, 400, 3, 12, 6, 3
_PRIOR_SERIES = 6
"""The majority's variation has as much weight as this many minority series."""
Pool = tuple[Array, Indices, Indices, Indices]
"""Series that were moved to step 0, and their starts, lengths and periods."""


class Pairs(NamedTuple):
    """How series differ from their partners. The error is the share of variance left unaligned."""

    partner: Indices
    pace: Floats
    lags: Floats
    log_gain: Floats
    drift: Floats
    error: Floats


class SeriesModel(NamedTuple):
    minority: Pool
    own: Pairs
    borrowed: tuple[Floats, Floats, Floats]
    stepped: Mask
    counters: Floats
    """Each channel's direction, its range when so turned that it rises, and its step."""
    cells: Indices
    width: int
    views: int
    """How many of the `minority` series are views of one real series."""

    def sample(self, parents: Indices, key: int) -> Matrix:
        u = uniforms(subkey(key, 0), 9, len(parents)).astype(float)
        # The first views, which are nearest to the real series, are the likeliest.
        parents = parents * self.views + (u[8] ** 2 * self.views).astype(np.intp)
        each = len(self.own.partner) // len(self.minority[0])
        pairs = parents * each + (u[0] * each).astype(np.intp)
        # A few series understate their class's spread, so most steps lead away from the partner.
        # They are shorter where alignment fails, as the mix would have the beats of both.
        mixup = (0.9 * u[1] - 0.6) * np.interp(self.own.error[pairs], [0.02, 0.2], [1, 0.4])
        (lags, gain, drift), (a, b, c, d) = self.borrowed, 2 * u[4:8, :, None] - 1
        i, j = (u[2:4] * len(lags)).astype(np.intp)
        changes = a * lags[i] + b * lags[j], np.exp(c * gain[i]), d[:, None] * drift[i]
        rows = np.zeros((len(parents), self.width), np.float32)
        rows[:, self.cells] = _mix(self, parents, pairs, mixup, changes)
        return rows


def fit_series(
    minority: Matrix,
    majority: Majority,
    rng: np.random.Generator,
    cells: Indices,
    scale: Floats,
    spread: float,
) -> SeriesModel:
    """`cells` has the column of each channel and step. Gaps and padding are NaN."""
    theirs = majority.rows[rng.permutation(len(majority.rows))[: 2 * _DONORS]][:, cells]
    signs = directions(both := np.concatenate([ours := minority[:, cells], theirs]))
    limits = (f.reduce(both * signs[:, None], (0, 2)) for f in (np.fmin, np.fmax))
    counters = np.column_stack([signs, *limits, [*map(standard_step, scale[cells[:, 0]])]])
    ours = ours if signs.any() else views(ours, theirs[:_DONORS])
    knots = int(np.clip(cells.shape[1] // _STEPS_PER_KNOT, 2, _MOST_KNOTS))
    tried = int(np.clip(_MOST_PAIRS // len(ours), 1, 2 * _CANDIDATES))
    pool, own = _pairs(ours, len(ours), tried, _CANDIDATES, knots, rng)
    _, lent = _pairs(theirs, _DONORS, _CANDIDATES, 1, knots, rng)
    weight = 1.25 * spread * _PRIOR_SERIES / (_PRIOR_SERIES + len(ours))
    changes = (lent.lags, own.lags), (lent.log_gain, own.log_gain), (lent.drift, own.drift)
    lags, gain, drift = (weight * scaled_to_minority(*each) for each in changes)
    real = np.concatenate([ours[:_DONORS], theirs]).swapaxes(0, 1)
    states = [np.unique(x[x == x]) for x in real]
    stepped = np.array([len(each) <= MOST_STATES for each in states])
    for c in np.flatnonzero(stepped * signs):  # Rounding a gap's bridge would step back and forth.
        pool[0][:, c] = states[c].take(states[c].searchsorted(pool[0][:, c]), mode="clip")
    width, each = minority.shape[1], len(ours) // len(minority)
    return SeriesModel(pool, own, (lags, gain, drift), stepped, counters, cells, width, each)


def _pairs(
    series: Array, first: int, tried: int, kept: int, knots: int, rng: np.random.Generator
) -> tuple[Pool, Pairs]:
    """For each of the `first` series, the `kept` that align best among `tried` random others."""
    values, starts, lengths = filled(series)
    cut = [x[:, :n] for x, n in zip(values, lengths, strict=True)]
    periods, levels = np.array([*map(period, cut)]), [x.mean(axis=1)[:, None] for x in cut]

    def pair(i: int, j: int) -> tuple[int, float, Floats, Floats, Floats, float]:
        # A longer series is the same event at a slower pace or, if periodic, more of the same.
        a, pace = cut[i] - levels[i], 1.0 if periods[i] else lengths[j] / lengths[i]
        lags, b = align(a, cut[j] - levels[j], periods[j], pace, knots)
        ours, theirs = a.var(axis=1) + 1e-4, b.var(axis=1) + 1e-4
        part = np.eye(knots)[np.arange(lengths[i]) * knots // lengths[i]]
        drift = (b - a) @ part * knots / lengths[i] + levels[j] - levels[i]
        error = np.var(b - a, axis=1).sum() / np.sum(ours + theirs)
        return j, pace, lags, np.log(theirs / ours) / 2, drift, error

    found, others = [], max(len(cut) - 1, 1)
    for i in range(len(cut))[:first]:
        partners = (i + 1 + rng.choice(others, min(tried, others), False)) % len(cut)
        found += sorted((pair(i, j) for j in partners), key=lambda each: each[-1])[:kept]
    return (values, starts, lengths, periods), Pairs(*map(np.array, zip(*found, strict=True)))


@kernel(allocates=True, fastmath=True)
def _mix(
    model: SeriesModel, parents: Indices, pairs: Indices, mixup: Floats, changes: tuple[Floats, ...]
) -> Array:
    (values, starts, lengths, periods), (warps, gains, drifts) = model.minority, changes
    own, out = model.own, np.zeros((len(parents), *values.shape[1:]), np.float32)
    for row, i in enumerate(parents):
        j, pace, lags = own.partner[pairs[row]], own.pace[pairs[row]], own.lags[pairs[row]]
        n, m, share = lengths[i], lengths[j], mixup[row]
        here, there = np.empty(n), np.empty(n)
        for t in range(n):
            at = t + between(warps[row], t, n) - share * between(lags, t, n)
            here[t] = inside(at, n, periods[i])
            there[t] = inside(pace * at + between(lags, at, n), m, periods[j])
        for c, stepped in enumerate(model.stepped):
            a, b, x = values[i, c, :n], values[j, c, :m], out[row, c, starts[i] : starts[i] + n]
            for t in range(n):
                mixed = (1 - share) * cubic(a, here[t]) + share * cubic(b, there[t])
                x[t] = a[round(here[t])] if stepped else mixed
            sign = model.counters[c, 0]
            if sign and stepped:
                x[:] = sign * np.sort(sign * x)
            elif sign:
                recount(x, a, b, here, share, model.counters[c])
            elif not stepped:
                _restore_detail(x, a)
                level = x.mean()
                for t in range(n):
                    x[t] = level + gains[row, c] * (x[t] - level) + between(drifts[row, c], t, n)
    return out


@kernel(allocates=True, fastmath=True)
def _restore_detail(x: Array, parent: Array) -> None:
    """Mixing and interpolation change fine detail. Give the top octaves the parent's power."""
    rest, detail = np.stack((x, parent)), np.zeros((2, len(x)), np.float32)
    for octave in range(_OCTAVES):
        lag, power = 1 << octave, np.full(2, 1e-20)
        for k in range(2):
            detail[k] = 0
            for t in range(lag, len(x) - lag):
                detail[k, t] = (2 * rest[k, t] - rest[k, t - lag] - rest[k, t + lag]) / 4
                power[k] += detail[k, t] ** 2
        x += (min(np.sqrt(power[1] / power[0]), 2.0) - 1) * detail[0]
        rest -= detail
