"""Learn the rules of a numeric matrix from a sample of its rows.

A sample is enough. What it misses, such as a level or an extreme, is only never generated.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from upwell.runtime.types import Floats, Indices
from upwell.tables import kinds as kind
from upwell.tables.blocks import NO_BLOCKS, Blocks, find_blocks
from upwell.tables.profile import distinct_values, grids, moments, spikes, usual_grids
from upwell.tables.sentinels import without_codes
from upwell.tables.ties import find_ties
from upwell.tables.validity import Rules

_MOST_CHOSEN_LEVELS = 1000
_UNIX_TIME = 1e9
"""Times since 2001 are above this, and no channel is in every spectrum."""
_FEWEST_ROWS_OF_A_ROW_NUMBER = 30


@dataclass(frozen=True)
class Setting:
    """What is known of a table beyond the sample's values."""

    table_rows: int
    wishes: kind.Wishes = field(default_factory=kind.Wishes)
    pictures: bool = False
    raw_counts: bool = False
    """Leave the values unscaled, and allow any whole number from 0 up."""
    hide_codes: bool = False
    """Treat a code for "unknown" as a missing cell. Classifiers must see it, so it is optional."""


def learn_rules(
    raw: Floats,
    names: Sequence[Hashable],
    dtypes: np.dtype[Any] | Sequence[np.dtype[Any]],
    setting: Setting,
    categories: Sequence[Indices] = (),
) -> Rules:
    """`dtypes` are the types that the values must fit. `categories` are known one-hot blocks."""
    given, width = raw, raw.shape[1]
    count, low, high, offset, scale = moments(raw)
    while setting.hide_codes and (
        (cleaned := without_codes(raw, low, high, setting.wishes.bounds)) is not None
    ):
        raw = cleaned
        count, low, high, offset, scale = moments(raw)
    epsilon, floor, ceiling = _limits(dtypes, width)
    grid = grids(raw, np.maximum(-low, high), epsilon)
    wished = setting.wishes.kinds
    asks_for_levels = kind.FEW_VALUED in wished.values()
    most = _MOST_CHOSEN_LEVELS if asks_for_levels else kind.MOST_LEVELS
    levels, level_counts = distinct_values(raw, most)

    kinds = np.array([kind.CONTINUOUS, kind.INTEGER], object)[(grid == 1).astype(np.intp)]
    if setting.raw_counts:
        ids = _ids(raw, names, grid == 1, high - low, setting.table_rows)
        ids += np.flatnonzero(low >= _UNIX_TIME).tolist()
        kinds[:], grid[:], offset[:], scale[:], low[:] = kind.INTEGER, 1, 0, 1, 0
        high = np.minimum(ceiling, 2.0**53)
        kinds[ids] = kind.ID
    else:
        if not setting.pictures:
            # Values must repeat, or every column of a tiny table would count as few-valued.
            few = (level_counts <= kind.MOST_LEVELS) & (2 * level_counts <= count)
            kinds[few] = kind.FEW_VALUED
            kinds[few & (level_counts == 2)] = kind.BOOLEAN
            kinds[_ids(raw, names, (grid == 1) & ~few, high - low, setting.table_rows)] = kind.ID
        kinds[low == high] = kind.CONSTANT
        grid = usual_grids(raw, grid, low, high, epsilon)
    for j, choice in wished.items():
        _check_choice(choice, names[j], level_counts[j], most, high[j] - low[j], low[j], grid[j])
        kinds[j] = choice
        if choice == kind.INTEGER:
            grid[j], low[j], high[j] = 1, np.ceil(low[j]), np.floor(high[j])
        elif choice == kind.CONTINUOUS and epsilon[j]:
            grid[j] = 0

    groups = _one_hot_groups(raw, kinds, high, level_counts, categories, wished)
    blocks = Blocks.learn(raw, high, groups) if groups else NO_BLOCKS
    kinds[blocks.columns] = kind.ONE_HOT
    # A rare level's own deviation is tiny, and would make it outweigh every other column.
    scale[blocks.columns] = (high - low)[blocks.columns]
    carried = (kinds == kind.ID) | (kinds == kind.TEXT)
    scale[carried] = 0
    has_levels = ((kinds == kind.FEW_VALUED) | (kinds == kind.BOOLEAN)) & (level_counts > 0)

    bounds = _bounds(setting.wishes, kinds, names)
    may_spike = (level_counts > kind.MOST_LEVELS) & ~has_levels & ~carried
    may_spike[[*bounds, *wished]] = False
    may_spike &= not (setting.pictures or setting.raw_counts)
    spiked, above_spikes = spikes(raw, np.flatnonzero(may_spike), low)
    for j, bound in bounds.items():
        low[j], high[j] = _narrow(bound, names[j], low[j], high[j], grid[j], floor[j], ceiling[j])
        if has_levels[j]:
            seen = levels[j, : level_counts[j]]
            allowed = seen[(seen >= low[j]) & (seen <= high[j])]
            if not len(allowed):
                raise ValueError(f"Column {names[j]!r} has no value within the bounds {bound}.")
            levels[j, : len(allowed)], level_counts[j] = allowed, len(allowed)

    grid[has_levels | carried | (low == high)] = 0
    grid[blocks.columns] = 0
    few_valued = np.flatnonzero(has_levels)
    inherited = np.flatnonzero(carried | (count < len(raw)))
    return Rules(
        kinds=kinds,
        offset=offset,
        scale=scale,
        low=low,
        high=high,
        grid=grid,
        few_valued=few_valued,
        levels=levels[few_valued],
        level_counts=level_counts[few_valued],
        spiked=spiked,
        above_spikes=above_spikes,
        blocks=blocks,
        ties=find_ties(raw, high, groups, np.setdiff1d(few_valued, list(bounds))) if groups else [],
        inherited=inherited,
        inherited_cells=np.ascontiguousarray(given[:, inherited]),
        inherit=np.ascontiguousarray(np.isnan(raw[:, inherited])) | carried[inherited],
    )


def _limits(dtypes: np.dtype[Any] | Sequence[np.dtype[Any]], width: int) -> Floats:
    """Per column, the type's relative precision (0 for integers), least value and greatest."""

    def of(dtype: np.dtype[Any]) -> tuple[float, float, float]:
        if dtype.kind == "f":
            return (
                float(np.finfo(dtype).eps),
                float(np.finfo(dtype).min),
                float(np.finfo(dtype).max),
            )
        return 0.0, max(np.iinfo(dtype).min, -(2**53)), min(np.iinfo(dtype).max, 2**53)

    if isinstance(dtypes, np.dtype):
        return np.array(of(dtypes))[:, None].repeat(width, axis=1)
    return np.array([of(dtype) for dtype in dtypes]).reshape(width, 3).T.copy()


def _ids(
    raw: Floats, names: Sequence[Hashable], whole: NDArray[np.bool_], span: Floats, table_rows: int
) -> list[int]:
    """Whole-numbered columns that are named like an id, or that number the rows."""
    could_number = (span < 1.2 * table_rows) & (span + 1 >= table_rows)
    could_number &= len(raw) >= _FEWEST_ROWS_OF_A_ROW_NUMBER
    return [
        j
        for j in np.flatnonzero(whole).tolist()
        if kind.named_like_id(names[j])
        or (could_number[j] and len(np.unique(raw[:, j])) == len(raw))
    ]


def _check_choice(
    choice: str, name: Hashable, levels: int, most: int, span: float, low: float, grid: float
) -> None:
    if choice in (kind.BOOLEAN, kind.ONE_HOT) and levels > 2:
        problem = "has more than two values"
    elif choice == kind.FEW_VALUED and levels > most:
        problem = f"has more than {most} values"
    elif choice == kind.INTEGER and grid != 1 and np.ceil(low) > low + span:
        problem = "has no whole number in its range"
    elif choice == kind.DATETIME:
        problem = "holds plain numbers"
    else:
        return
    raise ValueError(f"Column {name!r} cannot be read as {choice}: it {problem}.")


def _one_hot_groups(
    raw: Floats,
    kinds: NDArray[np.object_],
    high: Floats,
    level_counts: NDArray[np.int64],
    categories: Sequence[Indices],
    wished: dict[int, str],
) -> list[Indices]:
    two_valued = level_counts == 2
    if not two_valued.any():
        return []
    groups = [group[two_valued[group]] for group in categories]
    chosen = np.flatnonzero((kinds == kind.ONE_HOT) & two_valued)
    free = kinds == kind.BOOLEAN
    free[list(wished)] = False
    for group in categories:
        free[group] = False
    flags = np.flatnonzero(free)
    groups += [chosen, *find_blocks(raw[:, flags] == high[flags], flags)]
    return [group for group in groups if len(group)]


def _bounds(
    wishes: kind.Wishes, kinds: NDArray[np.object_], names: Sequence[Hashable]
) -> dict[int, kind.Bound]:
    unbounded = (kind.ONE_HOT, *kind.CARRIED)
    for j in wishes.bounds:
        if kinds[j] in unbounded and not wishes.blanket:
            raise ValueError(f"Column {names[j]!r} is read as {kinds[j]}, which takes no bounds.")
    return {j: bound for j, bound in wishes.bounds.items() if kinds[j] not in unbounded}


def _narrow(
    bound: kind.Bound,
    name: Hashable,
    low: float,
    high: float,
    grid: float,
    floor: float,
    ceiling: float,
) -> tuple[float, float]:
    """The user's bound, moved inwards onto the column's grid. None keeps the observed end."""
    try:
        low = max(low if bound[0] is None else float(bound[0]), floor)
        high = min(high if bound[1] is None else float(bound[1]), ceiling)
    except (TypeError, ValueError):
        raise ValueError(f"The bounds of column {name!r} must be numbers, not {bound}.") from None
    if grid and bound[0] is not None and abs(low) < 2**53:
        low = np.ceil(round(low * grid, 6)) / grid
    if grid and bound[1] is not None and abs(high) < 2**53:
        high = np.floor(round(high * grid, 6)) / grid
    if not low <= high:
        raise ValueError(f"The bounds {bound} leave column {name!r} no valid value.")
    return low, high
