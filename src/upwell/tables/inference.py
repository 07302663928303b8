"""How the columns of a numeric matrix are read: what is known of them, and their kinds."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from upwell.runtime.types import Floats, Indices, Mask
from upwell.tables import kinds as kind
from upwell.tables.names import (
    named_like_id,
    named_like_rank,
    named_like_subject,
    named_like_turn,
    surely_an_id,
)
from upwell.tables.order import RowOrder, is_shuffled_row_number
from upwell.tables.profile import usual_grids

_PROBED_ROWS = 128


@dataclass
class Profile:
    """What a sample shows of each column. The steps of `learn_valid_values` refine it in place."""

    raw: Floats
    names: Sequence[Hashable]
    kinds: NDArray[np.object_]
    count: Floats
    """The cells that are not missing."""
    low: Floats
    high: Floats
    offset: Floats
    scale: Floats
    grid: Floats
    levels: Floats
    level_counts: Indices
    epsilon: Floats
    floor: Floats
    ceiling: Floats
    """The precision, least value and greatest value of the column's type."""
    order: RowOrder | None = None

    def ids(self, candidates: Mask, table_rows: int) -> list[int]:
        """The `candidates` that are named like an id, number the rows, or follow their order."""
        whole = (self.grid == 1) & (self.low < self.high)
        wide = candidates & whole & (self.high - self.low + 1 >= table_rows / 2)
        # A repeat among the first rows rules out a row number.
        wide[wide] = np.diff(np.sort(self.raw[:_PROBED_ROWS].T[wide])).all(axis=1)
        # Decimals that are negative or all small are a target encoding, whatever their name.
        labels = (
            (self.grid > 0) & (self.low < self.high) & (whole | ((self.low >= 0) & (self.high > 1)))
        )
        named = [
            j
            for j in np.flatnonzero(labels).tolist()
            if (named_like_id if whole[j] else surely_an_id)(name := self.names[j])
            and (candidates[j] or (self.level_counts[j] > 2 and named_like_subject(name)))
            and not (named_like_turn(name) and self.high[j] ** 2 < table_rows)
        ]
        numbering = [
            j
            for j in np.flatnonzero(wide).tolist()
            if is_shuffled_row_number(self.raw[:, j], table_rows)
            and not named_like_rank(self.names[j])
        ]
        numbering += self.order.followers(self.raw, whole) if self.order else []
        found = sorted({*named, *(j for j in numbering if candidates[j])})
        if len(found) < np.sum(self.low < self.high):
            return found
        # Where every column rises with the rows, as in a made-up example, they are the features.
        return [j for j in found if j in named or 30 <= self.high[j] - self.low[j] < table_rows]


class Validity:
    """How columns are read, and so which values a new row may take.

    This class reads each column for itself, as suits a table. A domain may subclass it.
    """

    special_values = True
    """Whether to look for sentinels, for columns that are often at an end, and for rules."""

    def frame_kind(self, series: Any, name: Hashable, wish: str | None) -> str | None:
        """The kind to read a frame's column as, given the user's `wish`. None infers it."""
        return wish

    def refine(self, profile: Profile, table_rows: int) -> None:
        """Settle the kinds, ranges and grids of columns that start as continuous or integer."""
        # Values must repeat, or every column of a tiny table would count as few-valued.
        levels = profile.level_counts
        few = (levels <= kind.MOST_LEVELS) & (2 * levels <= profile.count)
        profile.kinds[few] = kind.FEW_VALUED
        profile.kinds[few & (levels == 2)] = kind.BOOLEAN
        profile.kinds[profile.ids(~few, table_rows)] = kind.ID
        refine_measurements(profile)


def refine_measurements(profile: Profile) -> None:
    """Mark the constant columns, and give the others the precision that most values have."""
    profile.kinds[profile.low == profile.high] = kind.CONSTANT
    profile.grid = usual_grids(
        profile.raw, profile.grid, profile.low, profile.high, profile.epsilon
    )


@dataclass(frozen=True)
class Setting:
    """What is known of a table beyond the sample's values."""

    table_rows: int
    wishes: kind.Wishes = field(default_factory=kind.Wishes)
    validity: Validity = field(default_factory=Validity)
    hide_sentinels: bool = False
    """Treat a sentinel as a missing cell. Classifiers must see it, so this is optional."""
    order: RowOrder | None = None
    find_rules: bool = False
    parents: Mask | None = None
    """The sample's rows that get new ones."""
    keep_bands: bool = False
    """Whether new rows keep the minority's bands, usual values and equal cells."""
    narrowest_head: int = 128
    """How many columns of a sparse matrix a method sees at least."""

    def gives_class_away(self, times: Floats) -> bool:
        """Whether a classifier could learn the class from `times`. A sampler may vary them."""
        return not self.hide_sentinels and self.order is not None and self.order.sorted_by(times)
