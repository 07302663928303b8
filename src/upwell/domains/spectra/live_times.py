"""Keep the length of a measurement from giving a spectrum's class away."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from upwell.domains.spectra import columns
from upwell.runtime.types import Floats, Indices, Mask, TableLike
from upwell.tables.ids import find_ids
from upwell.tables.kinds import Kinds
from upwell.tables.labels import Labels
from upwell.tables.series import column_at, to_numpy
from upwell.tables.table import Table, count_rows

_MOST_TIME_RATIO = 1.15
"""Classes' median times may differ by this factor, as dead time causes, without being cut."""


def checked_seconds(live_time: ArrayLike | None, rows: int) -> Floats | None:
    """A time per spectrum, or None if none is known, as `read_spectra` reports with NaN."""
    given = np.asarray(live_time)
    if isinstance(live_time, str):
        raise ValueError(f"live_time takes seconds, not a name. Give X[{live_time!r}].")
    seconds = given / np.timedelta64(1, "s") if given.dtype.kind == "m" else given.astype(float)
    if seconds.shape not in ((), (rows,)):
        raise ValueError(f"live_time has {seconds.size} values for {rows} spectra.")
    seconds = np.broadcast_to(seconds, rows)
    if np.isnan(seconds).all():
        return None
    wrong = np.flatnonzero(~((seconds > 0) & np.isfinite(seconds)))
    if len(wrong):
        raise ValueError(
            f"live_time is {seconds[wrong[0]]} in row {wrong[0]} (counting from 0). Give every "
            "spectrum a time above 0 seconds, or leave live_time and any such column out."
        )
    return seconds


def seconds_in(table: Table) -> Floats | None:
    """The table's column of live times, unless that is empty. The table may be a sample."""
    if (j := columns.live_time_column(table.names)) is None:
        return None
    chosen = columns.channels_and_lengths(table, None)[1] & (np.arange(len(table.names)) == j)
    seconds = columns.read_cells(table, chosen).ravel()
    filled = seconds > 0 if chosen.any() else pd.notna(to_numpy(column_at(table.core, j)))
    if filled.any() and not (filled.all() and chosen.any()):
        raise ValueError(f"Column {table.names[j]!r} needs a number of seconds in every row.")
    return seconds if filled.any() else None


def with_lengths(chosen: Mask, sampled: Floats, X: TableLike, peers: Indices) -> TableLike:
    """`X` with the `sampled` times of the `peers` in the `chosen` columns of its last rows."""
    cells = columns.read_cells(table := Table.open(X), chosen)
    cells[-len(peers) :] = sampled[peers]
    return columns.with_cells(X, table, chosen, cells)


def equally_long(
    counts: TableLike,
    live_time: ArrayLike,
    y: ArrayLike,
    column_kinds: Kinds | None = None,
    seed: int = 0,
) -> tuple[TableLike, Floats]:
    """Cut spectra to the shortest class's median live time, if the classes' times differ.

    Rates are not enough: a longer measurement's are smoother, and a classifier learns that.
    Counts are dropped at random (binomial thinning), which gives just what a shorter measurement
    would have. Where the medians agree, only spectra that outlast all of a large class are cut.

    Parameters
    ----------
    counts : array, sparse matrix or frame of shape (spectra, channels)
        Other columns stay as they are, but one that is named like a live time is shortened.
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
    if (seconds := checked_seconds(live_time, rows)) is None:
        return counts, np.full(rows, np.nan)
    by_class = pd.Series(seconds).groupby(Labels.read(y, rows).codes)
    medians, sizes = by_class.median(), by_class.size()
    limit = medians.min()
    if medians.max() <= _MOST_TIME_RATIO * limit:
        limit = by_class.max()[2 * sizes >= sizes.max()].min()
    if seconds.max() <= _MOST_TIME_RATIO * limit:
        return counts, seconds
    table, shorter = Table.open(counts), np.minimum(seconds, limit)
    kinds = find_ids(counts, y, column_kinds, columns.Channels()).kinds
    channels, lengths = columns.channels_and_lengths(table, kinds)
    chosen, kept = channels | lengths, (shorter / seconds)[:, None]
    cells = columns.read_cells(table, chosen)
    cut, counted = cells * kept, cells[:, channels[chosen]]
    if not columns.not_counts(counted).any():  # Fractions have no counting noise to match.
        cut[:, channels[chosen]] = np.random.default_rng(seed).binomial(counted.astype(int), kept)
    return columns.with_cells(counts, table, chosen, cut), shorter


def refuse_short_classes(seconds: Floats, labels: Labels) -> None:
    """For a model of raw counts, which must be trained at the length that it will be used at."""
    medians = pd.Series(seconds).groupby(labels.codes).median().to_numpy()
    majority, shortest = medians[np.bincount(labels.codes).argmax()], medians.argmin()
    if majority > _MOST_TIME_RATIO * medians[shortest]:
        raise ValueError(
            f"Spectra of class {labels.classes[shortest]!r} last about {medians[shortest]:g} s, "
            f"the commonest class's {majority:g} s. A classifier would tell them apart by length. "
            "Cut them with upwell.equally_long, and predict on spectra of that length."
        )
