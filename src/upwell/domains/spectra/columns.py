"""Which columns of a table are channels, what they may hold, and their cells as a matrix."""

import re
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp
from numpy.typing import NDArray

from upwell.domains.numbering import numbered_columns
from upwell.runtime.types import Floats, Mask, TableLike
from upwell.tables import kinds as kind
from upwell.tables import series as native
from upwell.tables.columns import NumberColumn, is_plain_number
from upwell.tables.inference import Profile, Validity
from upwell.tables.names import named_like_id
from upwell.tables.table import Table, keep_index, restore

_UNIX_TIME = 1e9
"""A column that is always above this holds timestamps since 2001, and no counts."""
_LENGTH = re.compile(r"(live|real|measur[a-z]*).?time|duration|seconds|exposure", re.IGNORECASE)
_LIVE_TIMES = (
    ".*live.?time.*",
    ".*real.?time.*",
    r"(duration|seconds|exposure.?time)[\W_]*(s|sec)?\W?",
)
"""The names that leave no doubt, the best first. `seconds_since_noon` is no live time."""


class Channels(Validity):
    """Channels stay unscaled, and take any whole number from 0 up. Other columns are carried."""

    special_values = False

    def frame_kind(self, series: object, name: Hashable, wish: str | None) -> str | None:
        if wish in (kind.CATEGORY, kind.BOOLEAN):
            return kind.TEXT
        if wish in kind.CARRIED or _may_be_counts(series):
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
        others = ~numbered_columns(profile.names) | (profile.low >= _UNIX_TIME)
        others[profile.ids(profile.grid == 1, table_rows)] = True
        profile.kinds[:] = np.where(others, kind.ID, kind.INTEGER)
        profile.grid[:], profile.offset[:], profile.scale[:], profile.low[:] = 1, 0, 1, 0
        profile.high = np.minimum(profile.ceiling, 2.0**53)


def not_counts(values: NDArray[np.number]) -> Mask:
    """The cells that no detector could have counted."""
    return values < 0 if values.dtype.kind in "iub" else (values < 0) | (values != np.floor(values))


def _may_be_counts(series: object) -> bool:
    """False for the dates, booleans and text that a table keeps beside its channels."""
    return (array := native.to_arrow(series)) is not None and is_plain_number(array.type)


def channels_and_lengths(table: Table, others: kind.Kinds | None) -> tuple[Mask, Mask]:
    """The channels, which are none of the `others`, and the columns that hold the live time."""
    numeric = np.ones(len(table.names), bool)
    if native.is_frame(table.core):
        numeric[:] = [_may_be_counts(column) for column in native.split_columns(table.core)]
    named = numbered_columns(table.names)
    unclaimed = [name not in (others or {}) for name in table.names]
    lengths = [isinstance(name, str) and bool(_LENGTH.search(name)) for name in table.names]
    return numeric & named & unclaimed, numeric & ~named & lengths


def live_time_column(names: Sequence[Hashable]) -> int | None:
    """The position of the column that says how long each spectrum was measured."""
    texts = [(j, name.lower()) for j, name in enumerate(names) if isinstance(name, str)]
    return next((j for each in _LIVE_TIMES for j, name in texts if re.fullmatch(each, name)), None)


def read_cells(table: Table, chosen: Mask) -> Floats:
    """The `chosen` columns, with NaN for a missing cell."""
    if not native.is_frame(table.core):
        cells = table.core[:, np.flatnonzero(chosen)]
        return (cells.toarray() if sp.issparse(cells) else cells).astype(float)
    columns = native.split_columns(table.core)
    arrays: list[pa.Array] = [native.to_arrow(columns[j]) for j in np.flatnonzero(chosen)]
    cells = np.array([array.cast(pa.float64(), safe=False) for array in arrays])
    return cells.reshape(len(arrays), len(table)).T


def with_cells(X: TableLike, table: Table, chosen: Mask, cells: Floats) -> TableLike:
    """`X`, opened as `table`, with `cells` in the `chosen` columns. Every dtype is kept."""
    if native.is_frame(core := table.core):
        columns = native.split_columns(core)
        for j, values in zip(np.flatnonzero(chosen), cells.T, strict=True):
            old: pa.Array = native.to_arrow(columns[j])
            column = NumberColumn(old.type)
            array = column.values(_rounded_for(values, column.dtype), np.isnan(values))
            columns[j] = native.from_arrow(array, columns[j])
        if isinstance(core, pd.DataFrame):
            columns = [column.reset_index(drop=True) for column in columns]
        core = native.join_columns(columns, core)
    else:
        core = core.toarray() if sp.issparse(core) else core.copy()
        core[:, chosen] = _rounded_for(cells, core.dtype)
    return keep_index(restore(core, table.steps_back), X, np.empty(0, np.intp))


def with_floats(table: Table, chosen: Mask, cells: Floats) -> Floats | pd.DataFrame:
    """As `with_cells`, but unrounded: in a dense array, or in pandas if X was a frame."""
    if native.is_frame(table.core):
        values = dict(enumerate(map(native.to_numpy, native.split_columns(table.core))))
        values.update(zip(np.flatnonzero(chosen).tolist(), cells.T, strict=True))
        return pd.DataFrame(values).set_axis(table.names, axis=1)
    matrix = read_cells(table, np.ones_like(chosen))
    matrix[:, chosen] = cells
    return matrix if isinstance(table.names, range) else pd.DataFrame(matrix, columns=table.names)


def _rounded_for(values: Floats, dtype: np.dtype[np.generic]) -> Floats:
    return values if dtype.kind == "f" else np.rint(values)
