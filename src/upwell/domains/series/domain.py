"""The domain of time series."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from upwell.domains.numbering import named_cells, numbered_columns
from upwell.domains.plotting import GROUPS, Axes, add_legend
from upwell.domains.series.counters import directions, exact_units
from upwell.domains.series.features import describe, feature_names
from upwell.domains.series.layout import (
    NUMBERS,
    ends,
    flat_time_axis,
    may_be_spectra,
    padded_side,
    time_axes,
    without_padding,
)
from upwell.domains.series.method import MOST_STATES, fit_series
from upwell.domains.series.overlaps import timeline
from upwell.generators.base import Fit
from upwell.runtime.types import Floats, Indices, Mask, Matrix, TableLike
from upwell.synthesis.domain import Domain, FitContext, Measurements, PerRow
from upwell.tables import kinds as kind
from upwell.tables import series as native
from upwell.tables.inference import Profile, Validity
from upwell.tables.kinds import Kinds
from upwell.tables.names import named_like_id
from upwell.tables.profile import distinct_values, grids, moments
from upwell.tables.sentinels import without_sentinels
from upwell.tables.table import Table

_PLOTTED, _PLOTTED_CHANNELS = 4, 4
_LENGTH_MARGIN, _COMMON_GAPS = 0.1, 0.25
_FILL_VALUES = 1e19
"""Instruments and netCDF files mark a gap with 1e20, 9.9e37 and the like."""


@dataclass(frozen=True)
class TimeSeries(Domain):
    """Time series, for `domain=` where "series" alone would leave their layout in doubt.

    Parameters
    ----------
    time_axis : {1, 2}, default=None
        1 for (series, time, channels), and 2 for (series, channels, time). None recognises it.
    channels : int, default=1
        How many a flat row holds: in turn (`time_axis=1`) or one after another. Names such as
        ax_0 and ay_0 show the channels and steps, in any order.
    padding : {"start", "end", "nowhere"}, default=None
        Where zeros are padding, and no readings. None judges that from the training series.
    steps, others, sentinels, lengths, order, names
        Found in training: the length that the features suit, the columns with no readings, the
        numbers that stand for a gap, each after its channel, the least and greatest length, the
        order in which their names put the readings, and the columns of listed frames.

    Examples
    --------
    >>> from upwell import Oversampler, TimeSeries
    >>> X = np.random.default_rng(0).normal(size=(12, 10, 10))
    >>> Oversampler(domain=TimeSeries(time_axis=1)).fit(X, np.arange(12) < 3).domain_
    'series'
    """

    time_axis: int | None = None
    channels: int = 1
    padding: str | None = None
    steps: int = 0
    others: tuple[Hashable, ...] = ()
    sentinels: tuple[tuple[int, float], ...] | None = None
    lengths: tuple[int, int] | None = None
    order: tuple[int, ...] = field(default=(), repr=False)
    names: tuple[Hashable, ...] = ()

    name = "series"
    feature_validity = Measurements()
    derives_features = takes_missing = True
    advice = "The rows are time series. They are aligned and warped whole, and not step by step."

    @property
    def validity(self) -> Validity:  # type: ignore[override]
        return _Channels(self)

    def recognises(self, table: Table) -> bool:
        if len(table.shape) != 2 or not isinstance(table.core, np.ndarray):
            return False
        X = table.core.reshape(-1, *table.shape)
        return max(table.shape) >= 8 and bool(time_axes(X)) and not may_be_spectra(X)

    def for_table(self, table: Table, column_kinds: Kinds | None) -> Self:
        if len(table.shape) > 2 or sp.issparse(table.core):
            raise ValueError("Series need a dense X of two or three axes.")
        if self.time_axis not in (None, 1, 2, -1, -2):
            raise ValueError(f"time_axis must be 1 or 2, not {self.time_axis!r}.")
        if self.padding not in (None, "start", "end", "nowhere"):
            raise ValueError(f'padding must be "start", "end" or "nowhere", not {self.padding!r}.')
        axes = [(self.time_axis or 2) % 3]
        if table.shape and not self.time_axis:
            axes = time_axes(np.asarray(table.core).reshape(-1, *table.shape))
        if len(axes) != 1:
            raise ValueError(
                f"It is unclear which axis of series of shape {table.shape} is time. Give "
                "time_axis=1 for (series, time, channels) or 2 for (series, channels, time), as in "
                'domain=TimeSeries(time_axis=1). For other data, give domain="image" or "table".'
            )
        others = () if table.shape else self.others or _other_columns(table, column_kinds or {})
        channels = table.shape[2 - axes[0]] if table.shape else self.channels
        names = [name for name in table.labels or table.names if name not in others]
        order = () if table.shape or len(self.order) != len(names) else self.order
        named = not (table.shape or isinstance(table.labels or table.names, range))
        cells = named_cells(names, channels) if named else None
        if cells is not None:  # An array keeps the order of training.
            order = tuple((cells.T if axes == [1] else cells).ravel().tolist())
            channels = max(channels, len(cells))
        steps, left = divmod(len(table.names) - len(others), channels or -1)
        if left or steps < 2:
            raise ValueError(f"A row's numbers are not {channels} channel(s) of 2 or more steps.")
        found = replace(self, time_axis=axes[0], channels=channels, steps=steps, others=others)
        found = replace(found, order=() if order == tuple(sorted(order)) else order)
        if channels > (1 if cells is None else len(cells)) and not (table.shape or self.time_axis):
            found = replace(found, time_axis=flat_time_axis(found._series(table)))
        if self.lengths:  # Training has settled the rest.
            return found
        found = replace(found, padding=self.padding or padded_side(found._series(table)))
        found = replace(found, sentinels=_sentinels(series := found._series(table)))
        lengths = _lengths(found.readings(series))
        return replace(found, lengths=(int(lengths.min()), int(lengths.max())))

    def lenient(self) -> Self:
        return replace(self, lengths=(0, self.steps))

    def by_channel(self, rows: np.ndarray) -> np.ndarray:
        """A view of flat rows with the axes (series, channel, time)."""
        if self.time_axis == 1:
            return rows.reshape(len(rows), -1, self.channels).swapaxes(1, 2)
        return rows.reshape(len(rows), self.channels, -1)

    def cells(self, read: Mask) -> Indices:
        """The column of each channel and step, given those that hold readings."""
        return self.by_channel(np.flatnonzero(read)[None, list(self.order) or slice(None)])[0]

    def _series(self, X: "TableLike | Table") -> Floats:
        """The readings by channel, with NaN for padding and sentinels."""
        table = Table.open(X)
        if table.shape and table.shape[2 - (self.time_axis or 2)] != self.channels:
            raise ValueError(f"Expected series of {self.channels} channel(s), not {table.shape}.")
        table.refuse_infinities()
        pairs = zip(table.names, _columns(table), strict=True)
        kept = [column for name, column in pairs if name not in self.others]
        if not table.shape and len(kept) != self.channels * self.steps:
            raise ValueError(f"X needs column names, to tell the readings from {self.others}.")
        kept = [kept[j] for j in self.order] if self.order and not table.shape else kept
        return self.readings(self.by_channel(np.array(kept, float).T))

    def readings(self, series: Floats) -> Floats:
        """A copy with NaN for the cells that are no readings."""
        series = without_padding(series, self.padding)
        series[abs(series) >= _FILL_VALUES] = np.nan
        for channel, value in self.sentinels or ():
            series[:, channel][series[:, channel] == value] = np.nan
        return series

    def method(self, context: FitContext) -> Fit:
        read = (context.scale > 0) | bool(context.shape)  # Flat rows may have ids too.
        return partial(
            fit_series, cells=self.cells(read), scale=context.scale, spread=context.spread
        )

    def features(self, X: TableLike, per_row: PerRow, column_kinds: Kinds | None = None) -> Matrix:
        series, (least, most) = self._series(X), self.lengths or (0, np.inf)
        # Features shift with the length, so a model takes an unfamiliar one for a fault.
        lengths, margin = _lengths(series), max(_LENGTH_MARGIN * most, (most - least) / 2, 2)
        if least and not lengths.all():
            raise ValueError("A series has no reading at all, so it cannot be judged. Remove it.")
        if len(odd := lengths[(lengths < least - margin) | (lengths > most + margin)]):
            raise ValueError(
                f"A series has {odd[0]} steps without its padding, and the training series had "
                f"{f'{least} to ' * (least < most)}{most}. Cut new series to such a length, or "
                "train on series as long as the new ones."
            )
        return describe(series, self.steps)

    def explained_parts(self, shape: tuple[int, ...], edges: Floats | None) -> list[str]:
        return feature_names(self.channels, self.steps)

    def timeline(self, X: TableLike) -> Indices | None:
        return timeline(self._series(X))

    def plot(
        self,
        ax: Axes,
        majority: TableLike,
        minority: TableLike,
        new: TableLike,
        column_kinds: Kinds | None = None,
    ) -> None:
        """Draw a few series of each group side by side, and their channels one below another."""
        groups = [self._series(X)[:_PLOTTED, :_PLOTTED_CHANNELS] for X in (majority, minority, new)]
        low, high = (f.reduce(np.vstack(groups), (0, 2))[:, None] for f in (np.fmin, np.fmax))
        lanes, time = np.arange(len(low)), np.linspace(0, 0.95, groups[0].shape[2])
        for place, (name, series) in enumerate(zip(GROUPS, groups, strict=True)):
            lines = np.vstack(0.9 * (series - low) / (high - low + 1e-300) - lanes[:, None])
            ax.plot(time + place, lines.T, color=GROUPS[name], linewidth=0.8)[0].set_label(name)
        ax.set_yticks(0.45 - lanes, [f"channel {c}" for c in lanes])
        ax.set(xticks=[], xlabel=f"Time, {len(time):,} steps for each group", xmargin=0.01)
        add_legend(ax)


@dataclass(frozen=True)
class _Channels(Validity):
    """All steps of a channel share a range and a kind. Padding passes from parent to new row."""

    domain: TimeSeries
    special_values = False

    def frame_kind(self, series: object, name: Hashable, wish: str | None) -> str | None:
        own = name not in self.domain.others
        return (wish or kind.CONTINUOUS) if own else wish if wish in kind.CARRIED else kind.ID

    def refine(self, profile: Profile, table_rows: int) -> None:
        own = np.array([name not in self.domain.others for name in profile.names])
        cells = self.domain.cells(own)
        series = self.domain.readings(profile.raw[:, cells])
        pooled = np.concatenate(series, axis=1).T.copy()
        profile.raw = profile.raw.copy()
        profile.raw[:, cells.T] = pooled.reshape(-1, *cells.T.shape)
        profile.count = np.sum(~np.isnan(profile.raw), axis=0, dtype=float)
        _, low, high, offset, scale = moments(pooled)
        levels, counts = distinct_values(pooled, profile.levels.shape[1] - 1)
        grid = grids(pooled, np.maximum(-low, high), profile.epsilon[cells].max(axis=1))
        exact = (directions(series) != 0) & (grid > 0)
        offset[exact], scale[exact] = exact_units(offset[exact], scale[exact], grid[exact])
        tests = [counts <= MOST_STATES, grid == 1]
        kinds = np.select(tests, [kind.FEW_VALUED, kind.INTEGER], kind.CONTINUOUS)
        at, profile.kinds[~own] = cells.T, kind.ID
        profile.low[at], profile.high[at], profile.grid[at] = low, high, grid
        profile.offset[at], profile.scale[at] = offset, np.where(scale > 0, scale, 1)
        profile.kinds[at], profile.levels[at], profile.level_counts[at] = kinds, levels, counts


def _lengths(series: Floats) -> Indices:
    starts, stops = ends(series)
    return np.where(np.isnan(series).all(axis=(1, 2)), 0, stops - starts)


def _columns(table: Table) -> Iterable[np.ndarray]:
    core = table.core
    return map(native.to_numpy, native.split_columns(core)) if native.is_frame(core) else core.T


def _other_columns(table: Table, kinds: Kinds) -> tuple[Hashable, ...]:
    """The ids, dates, text and unnumbered columns that flat rows may have beside their readings."""
    columns = zip(table.names, _columns(table), numbered_columns(table.names), strict=True)
    return tuple(
        name
        for name, column, numbered in columns
        if not numbered
        or pd.api.types.infer_dtype(column) not in NUMBERS
        or kinds.get(name) in kind.CARRIED
        or named_like_id(name)
    )


def _sentinels(series: Floats) -> tuple[tuple[int, float], ...]:
    """Channels and their sentinels. A value between 0 and the readings is a machine at rest."""
    pooled = cleaned = np.concatenate(series, axis=1).T.copy()
    zero = np.zeros((2, series.shape[1]))
    while (fewer := without_sentinels(cleaned, *moments(cleaned)[1:3], zero)) is not None:
        cleaned = fewer
    rows, channels = np.nonzero(np.isnan(cleaned) & ~np.isnan(pooled))
    far = sorted({*zip(channels.tolist(), pooled[rows, channels].tolist(), strict=True)})
    # A value that only a few series reach, as when a sensor saturates, may be the fault itself.
    return tuple(
        (channel, value)
        for channel, value in far
        if set(f"{abs(value):.10g}") <= {"9", "."}
        or (series[:, channel] == value).any(axis=1).mean() > _COMMON_GAPS
    )
