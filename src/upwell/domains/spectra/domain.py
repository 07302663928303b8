"""The domain of spectra of counts."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

from upwell.domains.plotting import COLOURS, GROUPS, Axes, add_legend
from upwell.domains.spectra import columns, live_times
from upwell.domains.spectra.method import fit_spectra
from upwell.domains.spectra.smoothing import window_means
from upwell.generators.base import Fit
from upwell.runtime.types import Floats, TableLike
from upwell.synthesis.domain import Domain, Finish, FitContext, PerRow, Positions, Prepared
from upwell.synthesis.strategy import Counts
from upwell.tables.kinds import Kinds
from upwell.tables.labels import Labels
from upwell.tables.table import Table, count_rows, take_rows
from upwell.tables.validity import ValidValues

_CHECKED_AT_ONCE = 4096
_PLOTTED, _MOST_POINTS = 20, 256


@dataclass(frozen=True)
class Spectra(Domain):
    """Counts by channel. `SpectraOversampler` describes the fields."""

    background: Hashable = None
    strength_spread: float = 0.4
    gain_spread: float | None = None

    name = "spectra"
    validity = columns.Channels()
    per_row = ("live_time",)
    advice = "The rows are spectra. Give raw counts, with nothing subtracted or scaled."

    def check_values(
        self, rows: NDArray[np.number], positions: Positions, valid: ValidValues
    ) -> None:
        for start in range(0, len(rows), _CHECKED_AT_ONCE):
            wrong = columns.not_counts(rows[start : start + _CHECKED_AT_ONCE]) & (valid.scale > 0)
            if wrong.any():
                row, channel = np.argwhere(wrong)[0] + (start, 0)
                raise ValueError(
                    "SpectraOversampler needs counts, which are whole numbers from 0 up, but row "
                    f"{positions[row]}, channel {channel} (counting from 0) holds "
                    f"{rows[row, channel]:g}. Give it raw counts and live_time, and scale, "
                    "normalise or subtract afterwards. For other data use Oversampler."
                )

    def per_row_columns(self, names: Sequence[Hashable]) -> dict[str, int]:
        return {} if (j := columns.live_time_column(names)) is None else {"live_time": j}

    def check_per_row(
        self, given: Mapping[str, ArrayLike | None], rows: int, X: "TableLike | Table | None" = None
    ) -> PerRow:
        seconds = live_times.checked_seconds(given.get("live_time"), rows)
        if seconds is None and X is not None and rows:
            seconds = live_times.checked_seconds(live_times.seconds_in(Table.open(X)), rows)
        return {} if seconds is None else {"live_time": seconds}

    def finisher(self, sample: Table) -> Finish | None:
        lengths = columns.channels_and_lengths(sample, None)[1]
        cells = columns.read_cells(sample, lengths)
        return partial(live_times.with_lengths, lengths, cells) if lengths.any() else None

    def majority_class(self, counts: Counts) -> Hashable:
        """The class of backgrounds. Other large classes hold sources, so they must not join it."""
        if self.background is None:
            return max(counts, key=lambda name: (str(name).lower() == "background", counts[name]))
        if self.background not in counts:
            raise ValueError(
                f"background={self.background!r} is not one of the classes {list(counts)}."
            )
        return self.background

    def method(self, context: FitContext) -> Fit:
        spreads = context.spread * np.array([self.strength_spread, self.gain_spread or 0])
        return partial(fit_spectra, context, spreads)

    def sampler_name(self, X: TableLike) -> str:
        """Spectra that were scaled or rebinned have no counting noise to model."""
        first = take_rows(X, np.arange(min(count_rows(X), _CHECKED_AT_ONCE)))
        counted = not columns.not_counts(_channels(first, None)).any()
        return "SpectraOversampler" if counted else "Oversampler"

    def prepare(
        self, X: TableLike, y: ArrayLike, per_row: PerRow, column_kinds: Kinds | None, seed: int
    ) -> Prepared:
        if "live_time" not in per_row:
            return Prepared(X, per_row)
        X, seconds = live_times.equally_long(X, per_row["live_time"], y, column_kinds, seed)
        note = (
            "The classes were measured for different times, which would give them away, so "
            f"longer spectra were cut to {seconds.max():,.4g} s."
        )
        was_cut = (seconds < per_row["live_time"]).any()
        return Prepared(X, {**per_row, "live_time": seconds}, note if was_cut else "")

    def check_training(self, y: ArrayLike, per_row: PerRow) -> None:
        if "live_time" in per_row:
            live_times.refuse_short_classes(per_row["live_time"], Labels.read(y))

    def features(
        self, X: TableLike, per_row: PerRow, column_kinds: Kinds | None = None
    ) -> TableLike:
        """The root of the count rate in a window around each channel.

        A window gathers a faint peak, and the root gives high and low rates the same noise.
        """
        table = Table.open(X)
        table.refuse_infinities()
        channels, lengths = columns.channels_and_lengths(table, column_kinds)
        missing = np.isnan(counts := columns.read_cells(table, channels))
        rates = window_means(np.where(missing, 0, counts))
        if missing.any():
            rates[window_means(missing * 1.0) > 0] = np.nan
        rates /= np.reshape(per_row.get("live_time", 1), (-1, 1))
        # A column of live times is blanked, or it could give the class away.
        chosen = channels | lengths
        cells = np.zeros((len(table), chosen.sum()))
        cells[:, channels[chosen]] = np.sign(rates) * np.sqrt(np.abs(rates))
        return columns.with_floats(table, chosen, cells)

    def explained_parts(self, shape: tuple[int, ...], edges: Floats | None) -> list[str]:
        """Each channel's band, of 32."""
        width = -(-(channels := int(np.prod(shape))) // 32)
        starts = np.arange(channels) // width * width
        return [
            f"channels {a}-{b - 1}" if edges is None else f"{edges[a]:.0f}-{edges[b]:.0f} keV"
            for a, b in zip(starts, np.minimum(starts + width, channels), strict=True)
        ]

    def scaled_like(
        self, X: TableLike, per_row: PerRow, others: PerRow, column_kinds: Kinds | None = None
    ) -> TableLike:
        """The counts that the others' median live time would give."""
        if "live_time" not in per_row:
            return X
        channels = columns.channels_and_lengths(table := Table.open(X), column_kinds)[0]
        ratios = np.median(others["live_time"]) / per_row["live_time"]
        return columns.with_floats(table, channels, _channels(X, column_kinds) * ratios[:, None])

    def plot(
        self,
        ax: Axes,
        majority: TableLike,
        minority: TableLike,
        new: TableLike,
        column_kinds: Kinds | None = None,
    ) -> None:
        """Draw each group's mean spectrum, and faintly the first few of the minority's."""
        groups = np.vstack([_channels(rows, column_kinds) for rows in (majority, minority, new)])
        # Wider bins keep the counting noise of a finely divided spectrum from hiding its peaks.
        width = -(-groups.shape[1] // _MOST_POINTS)
        starts = np.arange(0, groups.shape[1], width)
        groups = np.add.reduceat(groups, starts, axis=1) / np.diff(starts, append=groups.shape[1])
        ends = np.cumsum([count_rows(majority), count_rows(minority)])
        channels = starts + (width - 1) / 2
        for rows, name in zip(np.split(groups, ends), GROUPS, strict=True):
            colour = COLOURS[3] if name == "majority" else GROUPS[name]
            if name != "majority" and len(rows) > 1:
                faint = 0.7 / min(len(rows), _PLOTTED) ** 0.6
                ax.plot(channels, rows[:_PLOTTED].T, color=colour, linewidth=0.5, alpha=faint)
            label = name + ", mean" * (len(rows) > 1)
            ax.plot(channels, rows.mean(axis=0), color=colour, linewidth=1.2, label=label, zorder=3)
        ax.set_yscale("symlog", linthresh=1, linscale=0.5)
        ax.yaxis.set_major_formatter("{x:,.0f}")
        ax.set(xlabel="Channel", ylabel="Counts per channel", ylim=(0, None), xmargin=0)
        add_legend(ax)


def _channels(X: TableLike, column_kinds: Kinds | None) -> Floats:
    table = Table.open(X)
    return columns.read_cells(table, columns.channels_and_lengths(table, column_kinds)[0])
