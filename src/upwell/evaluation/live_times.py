"""Keep the length of a measurement from giving a spectrum's class away."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from upwell.evaluation.features import Kinds
from upwell.tables import series as native
from upwell.tables.columns import may_be_counts
from upwell.tables.labels import Labels
from upwell.tables.profile import Floats

_ALIKE = 1.15
"""Classes' usual times may differ by this factor, as dead time makes them, and hardly show."""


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
    """
    seconds = np.broadcast_to(np.asarray(live_time, float), len(counts))
    usual = pd.Series(seconds).groupby(Labels.read(y, len(seconds)).codes).median()
    if usual.max() <= _ALIKE * usual.min():
        return counts, seconds
    shorter = np.minimum(seconds, usual.min())
    kept = (shorter / seconds)[:, None]

    def thin(channels: Floats) -> Floats:
        if not ((channels >= 0) & (channels == np.floor(channels))).all():
            return channels * kept  # no counts, so no counting noise to match
        return np.random.default_rng(seed).binomial(channels.astype(np.int64), kept).astype(float)

    return _on_channels(counts, column_kinds, thin), shorter


def _on_channels(X: Any, column_kinds: Kinds | None, change: Callable[[Floats], Floats]) -> Any:
    others = column_kinds or {}
    if not native.is_frame(X):
        table = np.array(X, float)
        channels = [j for j in range(table.shape[1]) if j not in others]
        table[:, channels] = change(table[:, channels])
        return table
    names, columns = native.column_names(X), native.split_columns(X)
    values: dict[int, NDArray[Any]] = dict(enumerate(map(native.to_numpy, columns)))
    channels = [j for j in values if names[j] not in others and may_be_counts(columns[j])]
    changed = change(np.array([values[j] for j in channels], float).reshape(-1, len(X)).T)
    values.update(zip(channels, changed.T, strict=True))
    return pd.DataFrame(values).set_axis(names, axis=1)
