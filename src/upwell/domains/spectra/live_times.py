"""Keep the length of a measurement from giving a spectrum's class away."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import ArrayLike, NDArray

from upwell.domains.spectra.validity import Channels, may_be_counts
from upwell.runtime.types import Floats
from upwell.tables import series as native
from upwell.tables.ids import with_ids
from upwell.tables.inference import Setting
from upwell.tables.kinds import Kinds
from upwell.tables.labels import Labels
from upwell.tables.table import Table, count_rows, take_rows

_ALIKE = 1.15
"""Classes' usual times may differ by this factor, as dead time makes them, and hardly show."""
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
    seconds = np.reshape(np.asarray(live_time, float), (-1, 1))
    return _on_channels(counts, column_kinds, lambda channels: channels / seconds)


def equally_long(
    counts: Any, live_time: ArrayLike, y: Any, column_kinds: Kinds | None = None, seed: int = 0
) -> tuple[Any, Floats]:
    """The counts and live times, cut to the shortest class's median time if the classes differ.

    Rates are not enough: a longer measurement's are smoother, and a classifier learns that.
    Counts are dropped at random, which gives just what a shorter measurement would have.
    Ids, dates, text and the columns in `column_kinds` stay as they are.
    """
    rows = count_rows(counts)
    seconds = checked_seconds(live_time, rows)
    if seconds is None:
        return counts, np.full(rows, np.nan)
    usual = _usual_seconds(seconds, Labels.read(y, rows))
    if usual.max() <= _ALIKE * usual.min():
        return counts, seconds
    judged = take_rows(counts, np.linspace(0, rows - 1, min(rows, _JUDGED_ROWS)).round())
    kinds = with_ids(judged, rows, column_kinds, Channels())
    shorter = np.minimum(seconds, usual.min())
    kept = (shorter / seconds)[:, None]

    def thin(channels: Floats) -> Floats:
        if not ((channels >= 0) & (channels == np.floor(channels))).all():
            return channels * kept  # no counts, so no counting noise to match
        return np.random.default_rng(seed).binomial(channels.astype(np.int64), kept).astype(float)

    return _on_channels(counts, kinds, thin), shorter


def refuse_short_classes(live_time: ArrayLike, labels: Labels) -> None:
    """For a model of raw counts, which must be trained at the length that it will be used at."""
    seconds = checked_seconds(live_time, len(labels.codes))
    if seconds is None:
        return
    usual = _usual_seconds(seconds, labels)
    common = usual[np.bincount(labels.codes).argmax()]
    if common > _ALIKE * usual.min():
        raise ValueError(
            f"Spectra of class {labels.classes[usual.argmin()]!r} last about {usual.min():g} s, "
            f"the commonest class's {common:g} s. A classifier would tell them apart by length. "
            "Cut them with upwell.equally_long, and predict on spectra of that length."
        )


def channels_of(X: Any) -> Floats:
    """The channels alone, of the first rows."""
    rows = count_rows(X)
    table = Table.open(take_rows(X, np.arange(min(rows, _JUDGED_ROWS))))
    codec, raw = table.learn(Setting(rows, validity=Channels()), np.ones(len(table)))
    return raw[:, codec.rules.scale > 0]


def _usual_seconds(seconds: Floats, labels: Labels) -> Floats:
    return pd.Series(seconds).groupby(labels.codes).median().to_numpy()


def _on_channels(X: Any, column_kinds: Kinds | None, change: Callable[[Floats], Floats]) -> Any:
    others = column_kinds or {}
    if not native.is_frame(X):
        table = np.array(X.toarray() if sp.issparse(X) else X, float)
        channels = [j for j in range(table.shape[1]) if j not in others]
        table[:, channels] = change(table[:, channels])
        return table
    names, columns = native.column_names(X), native.split_columns(X)
    values: dict[int, NDArray[Any]] = dict(enumerate(map(native.to_numpy, columns)))
    channels = [j for j in values if names[j] not in others and may_be_counts(columns[j])]
    changed = change(np.array([values[j] for j in channels], float).reshape(-1, len(X)).T)
    values.update(zip(channels, changed.T, strict=True))
    return pd.DataFrame(values).set_axis(names, axis=1)
