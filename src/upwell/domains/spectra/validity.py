"""How the columns of a table of spectra are read, and which values a channel may hold."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from upwell.domains.spectra.columns import may_be_counts, named_like_channels
from upwell.runtime.types import Mask
from upwell.tables import kinds as kind
from upwell.tables import series as native
from upwell.tables.inference import Profile, Validity
from upwell.tables.names import named_like_id

_UNIX_TIME = 1e9
"""A column that is always above this holds timestamps since 2001, and no counts."""


class Channels(Validity):
    """Channels stay unscaled, and take any whole number from 0 up. Other columns are carried."""

    special_values = False

    def frame_kind(self, series: Any, name: Hashable, wish: str | None) -> str | None:
        if wish in (kind.CATEGORY, kind.BOOLEAN):
            return kind.TEXT
        if wish in kind.CARRIED or may_be_counts(series):
            return wish
        cells = pd.Series(native.to_numpy(series)).dropna().astype(str)
        others = cells[pd.to_numeric(cells, errors="coerce").isna()]
        if 0 < len(others) < len(cells) / 2 and not named_like_id(name):
            raise ValueError(
                f"Column {name!r} holds numbers, but also {others.iloc[0]!r}. Correct that, or "
                'name the column as "id" in column_kinds if it is no channel.'
            )
        return kind.TEXT

    def refine(self, profile: Profile, table_rows: int) -> None:
        ids = profile.ids(profile.grid == 1, table_rows)
        # A constant passes for a channel, so an id with one value is known by its name alone.
        constants = np.flatnonzero(profile.low == profile.high).tolist()
        ids += [j for j in constants if named_like_id(profile.names[j])]
        profile.kinds[:] = kind.INTEGER
        profile.kinds[ids] = profile.kinds[profile.low >= _UNIX_TIME] = kind.ID
        profile.kinds[~named_like_channels(profile.names)] = kind.ID
        profile.grid[:], profile.offset[:], profile.scale[:], profile.low[:] = 1, 0, 1, 0
        profile.high = np.minimum(profile.ceiling, 2.0**53)


def not_counts(values: NDArray[np.number]) -> Mask:
    """The cells that no detector could have counted."""
    return values < 0 if values.dtype.kind in "iub" else (values < 0) | (values != np.floor(values))
