"""Learn the valid values of a numeric matrix from a sample of its rows.

A sample is enough. What it misses, such as a level or an extreme, is only never generated.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from upwell.runtime.types import Floats, Indices, Mask
from upwell.tables import kinds as kind
from upwell.tables.blocks import NO_BLOCKS, Blocks, find_blocks
from upwell.tables.compact_dates import CompactDates, as_ticks
from upwell.tables.far_values import without_far_values
from upwell.tables.inference import Profile, Setting
from upwell.tables.marking import marking_cells
from upwell.tables.names import (
    named_like_id,
)
from upwell.tables.profile import distinct_values, grids, mirrors, moments, spikes
from upwell.tables.rules.heaps import find_heaps
from upwell.tables.rules.steps import Steps
from upwell.tables.sentinels import without_sentinels
from upwell.tables.validity import ValidValues

_MOST_CHOSEN_LEVELS = 1000
_NO_MIRRORS = np.array([[-np.inf], [np.inf], [0], [0]])


def learn_valid_values(
    raw: Floats,
    names: Sequence[Hashable],
    dtypes: np.dtype[Any] | Sequence[np.dtype[Any]],
    setting: Setting,
    categories: Sequence[Indices] = (),
) -> ValidValues:
    """`dtypes` are the types that the values must fit. `categories` are known one-hot blocks."""
    wished, allowed = setting.wishes.kinds, _allowed(setting.wishes, names)
    most = _MOST_CHOSEN_LEVELS if kind.FEW_VALUED in wished.values() else kind.MOST_LEVELS
    hide = setting.hide_sentinels and setting.validity.special_values
    dates = _compact_dates(raw, wished) if setting.validity.special_values else []
    # A classifier can take such dates as they are. New ones are made on an even scale.
    counted = dates if hide else []
    ticks = as_ticks(raw, counted)
    wishes = _bounds_as_ticks(setting.wishes, counted, names, allowed)
    profile = _profile(
        ticks, names, dtypes, most, _allowed(wishes, names) if hide else None, setting.parents
    )
    profile.order, plain, exact_grid = setting.order, profile.kinds.copy(), profile.grid
    setting.validity.refine(profile, setting.table_rows)
    if setting.find_rules:  # A step covers the usual precision, and spares rows that are off it.
        profile.grid = exact_grid
    for j in () if wishes.blanket else wishes.bounds:  # Bounds say that a column is measured.
        if profile.kinds[j] == kind.ID and not named_like_id(names[j]):
            profile.kinds[j] = plain[j]
    for j in {each.column for each in dates}:
        is_id = named_like_id(names[j]) or setting.gives_class_away(raw[:, j])
        profile.kinds[j] = kind.ID if is_id and j not in wished else kind.DATETIME
    for j in wished.keys() - {each.column for each in dates}:
        _apply_choice(profile, j, wished[j], most)

    kinds, low, high, scale = profile.kinds, profile.low, profile.high, profile.scale
    groups = _one_hot_groups(profile, categories, wished)
    blocks = Blocks.learn(profile.raw, high, groups) if groups else NO_BLOCKS
    kinds[blocks.columns] = kind.ONE_HOT
    # A rare level's own deviation is tiny, and would make it outweigh every other column.
    scale[blocks.columns] = (high - low)[blocks.columns]
    carried = (kinds == kind.ID) | (kinds == kind.TEXT)
    scale[carried] = 0
    has_levels = ((kinds == kind.FEW_VALUED) | (kinds == kind.BOOLEAN)) & (profile.level_counts > 0)
    has_levels |= (kinds == kind.DATETIME) & (profile.level_counts <= kind.MOST_LEVELS)

    bounds = _bounds(wishes, profile)
    may_spike = (profile.level_counts > kind.MOST_LEVELS) & ~has_levels & ~carried
    may_spike[[*bounds, *wished]] = False
    may_spike &= setting.validity.special_values
    spiked, above_spikes = spikes(profile.raw, np.flatnonzero(may_spike), low)
    for j, bound in bounds.items():
        _apply_bound(profile, j, bound, has_levels[j])

    varied = ~(has_levels | carried | (low == high))
    varied[blocks.columns] = False
    steps = Steps.find(profile.raw, profile.grid, low, varied & setting.find_rules)
    profile.grid[~varied] = 0
    grid, step, _ = steps.lattices.T
    step = step / np.where(grid > 0, grid, np.inf)
    reflections = mirrors(profile.raw, low, high, step) if hide else _NO_MIRRORS.repeat(len(low), 1)
    few_valued = np.flatnonzero(has_levels)
    profile.grid[few_valued], reflections[:, few_valued] = 1, _NO_MIRRORS
    # A parent's cell would not be the whole number that the user asked for.
    free = varied & ~((plain == kind.CONTINUOUS) & (kinds == kind.INTEGER))
    marks, equal = marking_cells(profile, free, has_levels, steps, setting) if hide else ([], [])
    passed_on = carried | (profile.count < len(raw))
    passed_on[[j for j, _ in marks]] = True
    cells = np.ascontiguousarray(raw[:, inherited := np.flatnonzero(passed_on)])
    # A sentinel passes from parent to new row, unless the user's bounds rule it out.
    ruled_out = (cells < allowed[0, inherited]) | (cells > allowed[1, inherited])
    kept = (missing := np.isnan(profile.raw[:, inherited])).copy()
    for j, rows in marks:
        kept[:, inherited.searchsorted(j)] |= rows
    return ValidValues(
        kinds=kinds,
        offset=profile.offset,
        scale=scale,
        low=low,
        high=high,
        grid=profile.grid,
        steps=steps,
        heaps=find_heaps(profile.raw, varied & setting.find_rules, low, high),
        epsilon=profile.epsilon,
        mirrors=reflections,
        few_valued=few_valued,
        levels=profile.levels[few_valued],
        first_gaps=_first_gaps(profile.levels[few_valued], low[few_valued], high[few_valued]),
        spiked=spiked,
        above_spikes=above_spikes,
        blocks=blocks,
        dates=counted,
        equal=equal,
        inherited=inherited,
        inherited_cells=cells,
        hidden=missing | carried[inherited],
        inherit=np.ascontiguousarray((kept & ~ruled_out) | carried[inherited]),
    )


def _first_gaps(levels: Floats, low: Floats, high: Floats) -> Floats:
    """Flags and counts can be rounded like any whole number, up to the first that they lack.

    Infinity where they lack none, and minus infinity for other levels.
    """
    run = np.logical_and.accumulate(levels == np.ceil(low[:, None]) + np.arange(levels.shape[1]), 1)
    last = np.where(run[:, 0] & (levels[:, 0] == low), low + run.sum(axis=1) - 1, -np.inf)
    return np.where(last == high, np.inf, last)


def _compact_dates(raw: Floats, wished: dict[int, str]) -> list[CompactDates]:
    probes = raw[:: 1 + len(raw) // 16]
    likely = np.flatnonzero(((probes >= 180001) & (probes == np.floor(probes))).any(axis=0))
    free = [j for j in likely.tolist() if wished.get(j, kind.DATETIME) == kind.DATETIME]
    return [dates for j in free if (dates := CompactDates.find(j, raw[:, j]))]


def _bounds_as_ticks(
    wishes: kind.Wishes, dates: list[CompactDates], names: Sequence[Hashable], ends: Floats
) -> kind.Wishes:
    bounds = dict(wishes.bounds)
    for each in dates:
        if bounds.pop(each.column, None) and not wishes.blanket:
            ticks = each.to_ticks(ends[:, each.column])
            if (np.isnan(ticks) & np.isfinite(ends[:, each.column])).any():
                name = names[each.column]
                raise ValueError(f"Column {name!r} holds dates, and so must its bounds.")
            low, high = (None if np.isnan(end) else end for end in ticks)
            bounds[each.column] = low, high
    return replace(wishes, bounds=bounds)


def _allowed(wishes: kind.Wishes, names: Sequence[Hashable]) -> Floats:
    """The user's lower and upper bounds as two rows, which are infinite where there is none."""
    ends = np.repeat([[-np.inf], [np.inf]], len(names), axis=1)
    for j, (low, high) in wishes.bounds.items():
        try:
            ends[0, j] = float(-np.inf if low is None else low)
            ends[1, j] = float(np.inf if high is None else high)
        except (TypeError, ValueError):
            message = f"The bounds of column {names[j]!r} must be numbers, not {(low, high)}."
            raise ValueError(message) from None
    return ends


def _profile(
    raw: Floats,
    names: Sequence[Hashable],
    dtypes: np.dtype[Any] | Sequence[np.dtype[Any]],
    most_levels: int,
    allowed: Floats | None,
    parents: Mask | None,
) -> Profile:
    """Measure the columns. Given the `allowed` ranges, sentinels count as missing cells."""
    count, low, high, offset, scale = moments(raw)
    while allowed is not None:
        if (cleaned := without_sentinels(raw, low, high, allowed)) is None:
            cleaned = without_far_values(raw, low, high, allowed, parents)
        if cleaned is None:
            break
        raw = cleaned
        count, low, high, offset, scale = moments(raw)
    if (vast := high / 2 - low / 2 > np.finfo(float).max / 4).any():
        raise ValueError(
            f"Column {names[int(vast.argmax())]!r} holds an infinity, or spans "
            "more than a float can. Replace the value, or scale the column."
        )
    limits = _limits(dtypes) if isinstance(dtypes, np.dtype) else [*map(_limits, dtypes)]
    epsilon, floor, ceiling = np.broadcast_to(np.reshape(limits, (-1, 3)), (len(low), 3)).T.copy()
    grid = grids(raw, np.maximum(-low, high), epsilon)
    kinds = np.array([kind.CONTINUOUS, kind.INTEGER], object)[(grid == 1).astype(np.intp)]
    levels = distinct_values(raw, most_levels)
    return Profile(
        raw, names, kinds, count, low, high, offset, scale, grid, *levels, epsilon, floor, ceiling
    )


@cache
def _limits(dtype: np.dtype[Any]) -> tuple[float, float, float]:
    """The type's relative precision (0 for integers), least value and greatest."""
    if dtype.kind == "f":
        return float(np.finfo(dtype).eps), float(np.finfo(dtype).min), float(np.finfo(dtype).max)
    return 0.0, max(np.iinfo(dtype).min, -(2**53)), min(np.iinfo(dtype).max, 2**53)


def _apply_choice(profile: Profile, j: int, choice: str, most_levels: int) -> None:
    """Read column `j` as the kind that the user chose, if it can be."""
    levels, low, high = profile.level_counts[j], profile.low[j], profile.high[j]
    problem = None
    if choice in (kind.BOOLEAN, kind.ONE_HOT) and levels > 2:
        problem = "has more than two values"
    elif choice == kind.FEW_VALUED and levels > most_levels:
        problem = f"has more than {most_levels} values"
    elif choice == kind.INTEGER and profile.grid[j] != 1 and np.ceil(low) > high:
        problem = "has no whole number in its range"
    elif choice == kind.DATETIME:
        problem = "holds plain numbers"
    if problem:
        raise ValueError(f"Column {profile.names[j]!r} cannot be read as {choice}: it {problem}.")
    profile.kinds[j] = choice
    if choice == kind.INTEGER:
        profile.grid[j], profile.low[j], profile.high[j] = 1, np.ceil(low), np.floor(high)
    elif choice == kind.CONTINUOUS and profile.epsilon[j]:
        profile.grid[j] = 0


def _one_hot_groups(
    profile: Profile, categories: Sequence[Indices], wished: dict[int, str]
) -> list[Indices]:
    raw, kinds, high = profile.raw, profile.kinds, profile.high
    two_valued = profile.level_counts == 2
    if not two_valued.any():
        return []
    groups = [group[two_valued[group]] for group in categories]
    chosen = np.flatnonzero((kinds == kind.ONE_HOT) & two_valued)
    free = kinds == kind.BOOLEAN
    free[list(wished)] = False
    free[[j for group in categories for j in group]] = False
    flags = np.flatnonzero(free)
    groups += [chosen, *find_blocks(raw[:, flags] == high[flags], flags)]
    return [group for group in groups if len(group)]


def _bounds(wishes: kind.Wishes, profile: Profile) -> dict[int, kind.Bound]:
    kinds, names = profile.kinds, profile.names
    unbounded = (kind.ONE_HOT, *kind.CARRIED)
    for j in wishes.bounds:
        if kinds[j] in unbounded and not wishes.blanket:
            raise ValueError(f"Column {names[j]!r} is read as {kinds[j]}, which takes no bounds.")
    return {j: bound for j, bound in wishes.bounds.items() if kinds[j] not in unbounded}


def _apply_bound(profile: Profile, j: int, bound: kind.Bound, has_levels: bool) -> None:
    """Move the user's bound inwards onto column `j`'s grid. None keeps the observed end."""
    name, grid = profile.names[j], profile.grid[j]
    low = max(profile.low[j] if bound[0] is None else float(bound[0]), profile.floor[j])
    high = min(profile.high[j] if bound[1] is None else float(bound[1]), profile.ceiling[j])
    if grid and bound[0] is not None and abs(low) < 2**53:
        low = np.ceil(round(low * grid, 6)) / grid
    if grid and bound[1] is not None and abs(high) < 2**53:
        high = np.floor(round(high * grid, 6)) / grid
    if not low <= high:
        raise ValueError(f"The bounds {bound} leave column {name!r} no valid value.")
    profile.low[j], profile.high[j] = low, high
    if has_levels:
        seen = profile.levels[j, : profile.level_counts[j]]
        kept = seen[(seen >= low) & (seen <= high)]
        if not len(kept):
            raise ValueError(f"Column {name!r} has no value within the bounds {bound}.")
        profile.levels[j], profile.level_counts[j] = np.inf, len(kept)
        profile.levels[j, : len(kept)] = kept
