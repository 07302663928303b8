"""Keep the length of a measurement from giving a spectrum's class away."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp
from numpy.typing import ArrayLike

from upwell.domains.spectra.validity import Channels, may_be_counts, not_counts
from upwell.runtime.types import Floats, Indices, TableLike
from upwell.tables import series as native
from upwell.tables.columns import NumberColumn
from upwell.tables.ids import find_ids
from upwell.tables.inference import Setting
from upwell.tables.kinds import Kinds, Wishes
from upwell.tables.labels import Labels
from upwell.tables.table import Table, count_rows, keep_index, restore, take_rows

_MOST_TIME_RATIO = 1.15
"""Classes' median times may differ by this factor, as dead time causes, without being cut."""
_JUDGED_ROWS = 2048


def checked_seconds(live_time: ArrayLike | None, rows: int) -> Floats | None:
    """A time per spectrum, or None if none is known, as `read_spectra` reports with NaN."""
    seconds = np.asarray(live_time, dtype=float)
    if seconds.shape not in ((), (rows,)):
        raise ValueError(f"live_time has {seconds.size} values for {rows} spectra.")
    seconds = np.broadcast_to(seconds, rows)
    if np.isnan(seconds).all():
        return None
    wrong = np.flatnonzero(~((seconds > 0) & np.isfinite(seconds)))
    if len(wrong):
        raise ValueError(
            f"live_time is {seconds[wrong[0]]} in row {wrong[0]} (counting from 0). Give every "
            "spectrum a time above 0 seconds, or leave live_time out if all are equally long."
        )
    return seconds


def per_second(counts: Any, live_time: ArrayLike, column_kinds: Kinds | None = None) -> Any:
    """Spectra as count rates. Dates, text and the columns in `column_kinds` stay as they are."""
    table = Table.open(counts)
    seconds = np.broadcast_to(np.asarray(live_time, float), len(table))
    rates = _on_channels(table, column_kinds, lambda cells, rows: cells / seconds[rows], float)
    return _restored(counts, rates, table) if isinstance(counts, pd.DataFrame) else rates


def equally_long(
    counts: TableLike,
    live_time: ArrayLike,
    y: ArrayLike,
    column_kinds: Kinds | None = None,
    seed: int = 0,
) -> tuple[Any, Floats]:
    """Cut spectra to the shortest class's median live time, if the classes' times differ.

    Rates are not enough: a longer measurement's are smoother, and a classifier learns that.
    Counts are dropped at random (binomial thinning), which gives just what a shorter measurement
    would have.

    Parameters
    ----------
    counts : array, sparse matrix or frame of shape (spectra, channels)
        Ids, dates and text may stand beside the channels, and stay as they are.
    live_time : array-like of shape (spectra,) or float
        Seconds.
    y : array-like of shape (spectra,)
        The classes.
    column_kinds : dict, default=None
        Its keys are further columns to leave as they are.
    seed : int, default=0
        Decides which counts are dropped.

    Returns
    -------
    counts : array, sparse matrix or frame
        In the same container, with the same dtypes and index.
    live_time : ndarray of shape (spectra,)
        The seconds after the cut.

    Examples
    --------
    >>> import numpy as np
    >>> from upwell import equally_long
    >>> counts = np.array([[50, 20], [48, 23], [260, 170]])
    >>> cut, seconds = equally_long(counts, [60, 60, 300], [0, 0, 1])
    >>> seconds.tolist(), cut.dtype == counts.dtype
    ([60.0, 60.0, 60.0], True)
    """
    rows = count_rows(counts)
    seconds = checked_seconds(live_time, rows)
    if seconds is None:
        return counts, np.full(rows, np.nan)
    medians = _median_seconds(seconds, Labels.read(y, rows))
    if medians.max() <= _MOST_TIME_RATIO * medians.min():
        return counts, seconds
    kinds = find_ids(counts, y, column_kinds, Channels()).kinds
    shorter = np.minimum(seconds, medians.min())
    kept, rng = shorter / seconds, np.random.default_rng(seed)

    def thin(cells: Floats, rows: Indices) -> Floats:
        if not_counts(cells).any():
            return cells * kept[rows]  # no counts, so no counting noise to match
        return rng.binomial(cells.astype(np.int64), kept[rows]).astype(float)

    table = Table.open(counts)
    return _restored(counts, _on_channels(table, kinds, thin), table), shorter


def refuse_short_classes(live_time: ArrayLike, labels: Labels) -> None:
    """For a model of raw counts, which must be trained at the length that it will be used at."""
    seconds = checked_seconds(live_time, len(labels.codes))
    if seconds is None:
        return
    medians = _median_seconds(seconds, labels)
    majority = medians[np.bincount(labels.codes).argmax()]
    shortest = medians.argmin()
    if majority > _MOST_TIME_RATIO * medians[shortest]:
        raise ValueError(
            f"Spectra of class {labels.classes[shortest]!r} last about {medians[shortest]:g} s, "
            f"the commonest class's {majority:g} s. A classifier would tell them apart by length. "
            "Cut them with upwell.equally_long, and predict on spectra of that length."
        )


def channels_of(
    X: Any, column_kinds: Kinds | None = None, most: int | None = _JUDGED_ROWS
) -> Floats:
    """The channels alone, of the first `most` rows."""
    rows = count_rows(X)
    table = Table.open(take_rows(X, np.arange(min(rows, most or rows))))
    wishes = Wishes.resolve(table.names, column_kinds, None)
    codec, raw = table.learn(Setting(rows, wishes, Channels()), np.ones(len(table)))
    return raw[:, codec.valid.scale > 0]


def _median_seconds(seconds: Floats, labels: Labels) -> Floats:
    return pd.Series(seconds).groupby(labels.codes).median().to_numpy()


def _restored(X: Any, core: Any, table: Table) -> Any:
    return keep_index(restore(core, table.steps_back), X, np.empty(0, np.intp))


def _on_channels(
    table: Table,
    others: Kinds | None,
    change: Callable[[Floats, Indices], Floats],
    dtype: type[float] | None = None,
) -> Any:
    """The core with `change(cells, their rows)` in its channels, as `dtype` or their own."""
    core, rows = table.core, np.arange(len(table))
    is_channel = np.array([name not in (others or {}) for name in table.names])
    if sp.issparse(core):
        core = core.astype(dtype or core.dtype)
        core.sum_duplicates()
        stored, rows = is_channel[core.indices], rows.repeat(np.diff(core.indptr))
        core.data[stored] = _rounded_for(change(core.data[stored] * 1.0, rows[stored]), core.dtype)
        core.eliminate_zeros()
        return core
    if isinstance(core, np.ndarray):
        core = core.astype(dtype or core.dtype)
        changed = change(core[:, is_channel].astype(float), rows[:, None])
        core[:, is_channel] = _rounded_for(changed, core.dtype)
        return core
    columns = native.split_columns(core)
    channels = [j for j in np.flatnonzero(is_channel).tolist() if may_be_counts(columns[j])]
    arrays: list[pa.Array] = [native.to_arrow(columns[j]) for j in channels]
    cells = np.array([array.cast(pa.float64(), safe=False) for array in arrays])
    changed = change(cells.reshape(-1, len(rows)).T, rows[:, None])
    if dtype:
        values = dict(enumerate(map(native.to_numpy, columns)))
        values.update(zip(channels, changed.T, strict=True))
        return pd.DataFrame(values).set_axis(table.names, axis=1)
    for j, array, cut in zip(channels, arrays, changed.T, strict=True):
        column, nulls = NumberColumn(array.type), np.array(array.is_null())
        columns[j] = native.from_arrow(
            column.values(_rounded_for(cut, column.dtype), nulls), columns[j]
        )
    if isinstance(core, pd.DataFrame):
        columns = [column.reset_index(drop=True) for column in columns]
    return native.join_columns(columns, core)


def _rounded_for(values: Floats, dtype: np.dtype[Any]) -> Floats:
    return values if dtype.kind == "f" else np.rint(values)
