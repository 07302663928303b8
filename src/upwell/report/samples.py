"""The page of a resampled file, from plain data. Users' text goes in the HTML, never in a plot."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from upwell.domains.plotting import GROUPS
from upwell.report.pages import axes_url, new_axes, render
from upwell.runtime.types import Floats


@dataclass(frozen=True)
class Histogram:
    """A number's spread in each of the last `len(shares)` of GROUPS."""

    name: str
    edges: Floats
    shares: Floats
    missing: list[float]
    unit: str
    """Either "date" for days since 1970, "hours", or "" for the column's own."""
    linear_below: float | None
    """The axis is logarithmic beyond this size."""


@dataclass(frozen=True)
class Levels:
    """The share of each level in each of GROUPS."""

    name: str
    levels: list[str]
    shares: Floats


@dataclass(frozen=True)
class Family:
    """A parent and a few of its new rows, as each column's cells or as a picture."""

    name: str
    cells: dict[str, list[str]] = field(default_factory=dict)
    picture: str | None = None


@dataclass(frozen=True)
class Nearness:
    """Distances to the nearest real minority row, from the other real ones and from new ones."""

    histogram: Histogram
    new_median: float
    real_median: float | None
    copies: int


@dataclass(frozen=True)
class ClassPage:
    """All that the page shows of one class. Pictures are data URLs."""

    label: str
    majority_label: str
    rows: list[int]
    """How many rows of each of GROUPS were looked at."""
    overview: str | None
    columns: list[Histogram | Levels]
    projection: str
    families: list[Family]
    nearness: Nearness


def render_page(
    name: str,
    facts: Mapping[str, str],
    sizes: Mapping[Hashable, tuple[int, int]],
    rules: Sequence[str] | None,
    varied: int,
    classes: Sequence[ClassPage],
) -> str:
    """A whole page. `sizes` are each class's real and new rows, and `varied` counts columns."""
    return render(
        "page.html",
        body="samples.html",
        headline=f"{sum(new for _, new in sizes.values()):,} new rows for {name}",
        facts=facts,
        sizes=sizes,
        rules=rules,
        varied=varied,
        classes=classes,
        groups=GROUPS,
        draw=_draw_histogram,
    )


def _draw_histogram(column: Histogram, size: tuple[float, float] = (3.4, 1.9)) -> str:
    """A lane for each group, each as tall as its own fullest bin."""
    from matplotlib import dates, ticker

    axes, lanes = new_axes(size, yticks=[]), len(column.shares)
    edges = column.edges + (dates.date2num(np.datetime64(0, "D")) if column.unit == "date" else 0)
    for lane, (shares, colour) in enumerate(
        zip(column.shares[::-1], reversed(GROUPS.values()), strict=False)
    ):
        # One row in a thousand must not vanish: an outlier is what a reader looks for.
        heights = np.where(shares > 0, np.maximum(0.85 * shares / (shares.max() or 1), 0.04), 0)
        axes.stairs(lane + heights, edges, baseline=lane, fill=True, color=colour)
        axes.axhline(lane, color=colour, linewidth=0.5)
    if column.unit == "date":
        axes.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=2, maxticks=5))
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    else:
        if column.linear_below:
            axes.set_xscale("asinh", linear_width=column.linear_below)
            powers = column.linear_below * 10.0 ** np.arange(30)
            ticks = np.concatenate([-powers[::-1], [0], powers])
            ticks = ticks[(ticks >= edges[0]) & (ticks <= edges[-1])]
            axes.set_xticks(ticks[:: 1 + len(ticks) // 6])
            axes.minorticks_off()
        else:
            gaps = 5 if 0.01 < np.abs(edges).max() < 100_000 else 3  # Long numbers need room.
            axes.xaxis.set_major_locator(ticker.MaxNLocator(gaps, steps=[1, 2, 5, 10]))
        # Years take no separator.
        comma = "," * bool(np.abs(edges).max() >= 10_000)
        axes.xaxis.set_major_formatter(lambda x, _: format(x + 0.0, f"{comma}.10g"))
    axes.set(ylim=(-0.08, lanes), xlim=edges[[0, -1]])
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.tick_params(color=GROUPS["majority"], labelsize=9)
    return axes_url(axes)
