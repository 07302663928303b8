"""The pages' plots. Users' names go in a page's HTML, and never into a plot."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes

from upwell.domains.plotting import COLOURS, GREY, GROUPS
from upwell.report.pages import axes_url, new_axes
from upwell.runtime.types import Floats

# Past this many times the reference, the first eigenvalue would flatten the crossing out of sight.
_MAX_LINEAR_RANGE = 8
_MAX_DOTS = 60
_SCREE_CURVES = {
    "eigenvalues": ("Components", COLOURS[0], ".-"),
    "chance_quantile": ("Chance, 95% (Comp)", COLOURS[0], "--"),
    "chance_mean": ("Chance, mean (PA, OC, AF)", COLOURS[0], ":"),
    "factor_eigenvalues": ("Factors", COLOURS[1], ".-"),
    "factor_chance_quantile": ("Chance for factors, 95% (Fact)", COLOURS[1], "--"),
}


Curve = tuple[Floats, Floats]


def precision_recall(curves: dict[str, Curve], share: float) -> str:
    """Precision against recall in each colour, above the class's `share`, which guessing gives."""
    top = min(1.03, 1.25 * max(share, *(y.max() for _, y in curves.values())))
    axes = new_axes(xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, top))
    axes.axhline(share, color=GREY, linestyle="--", linewidth=1)
    for colour, curve in reversed(curves.items()):
        axes.plot(*curve, color=colour, linewidth=1.8)
    return axes_url(axes)


def calibration(curves: dict[str, Curve], share: float) -> str:
    """The observed share against the predicted probability, on log scales for rare classes."""
    axes = new_axes(xlabel="Predicted probability", ylabel="Observed share")
    low = 10 ** np.floor(np.log10(min(0.1, share, *(y.min() for _, y in curves.values())) / 2))
    axes.loglog([low, 1], [low, 1], color=GREY, linestyle="--", linewidth=1)
    for colour, (x, y) in reversed(curves.items()):
        # A probability of 0 has no place on this scale.
        axes.plot(x.clip(low), y, "o-", color=colour, linewidth=1.5, markersize=4)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(lambda value, _: f"{100 * value:g}%")
    axes.minorticks_off()
    axes.set(xlim=(low / 1.2, 1.2), ylim=(low / 1.2, 1.2))
    return axes_url(axes)


def scree(ax: Axes, curves: Mapping[str, Sequence[float]], kept: int) -> None:
    """A table's eigenvalues beside those that chance gives. Comp has `kept` so many."""
    eigenvalues = curves["eigenvalues"]
    if eigenvalues[0] > _MAX_LINEAR_RANGE * curves["chance_quantile"][0]:
        # Factor eigenvalues can be negative, so the scale is linear near zero.
        ax.set_yscale("symlog", linthresh=1, linscale=0.5)
        ax.yaxis.set_major_formatter("{x:,g}")
        ax.yaxis.set_major_locator(ticker.SymmetricalLogLocator(base=10, linthresh=1, subs=(1, 3)))
        ax.minorticks_off()
    dot = 6 if len(eigenvalues) <= _MAX_DOTS else 0
    for name, values in curves.items():
        label, colour, style = _SCREE_CURVES[name]
        ax.plot(range(1, len(values) + 1), values, style, color=colour, label=label, lw=1.2, ms=dot)
    if min(eigenvalues) <= 1:
        ax.axhline(1, color=GREY, linewidth=1, zorder=0, label="Mean eigenvalue (Kaiser)")
    ax.axvspan(0.5, kept + 0.5, color=COLOURS[0], alpha=0.08, label=f"Comp keeps {kept}")
    ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    ax.set(xlabel="Position", ylabel="Eigenvalue of the correlations")
    ax.set_xlim(0.5, len(eigenvalues) + 0.5)
    ax.legend(frameon=False, fontsize="small")


class Histogram(NamedTuple):
    """A number's spread in each of the last `len(shares)` of GROUPS."""

    name: str
    edges: Floats
    shares: Floats
    missing: list[float]
    unit: str
    """Either "date" for days since 1970, "hours", or "" for the column's own."""
    linear_below: float | None
    """The axis is logarithmic beyond this size."""

    def draw(self, size: tuple[float, float] = (3.4, 1.9)) -> str:
        """A lane for each group, each as tall as its own fullest bin."""
        axes = new_axes(size, yticks=[], ylim=(-0.08, len(self.shares)))
        edges = self.edges + (dates.date2num(np.datetime64(0, "D")) if self.unit == "date" else 0)
        for lane, shares in enumerate(self.shares[::-1]):
            colour = list(GROUPS.values())[-1 - lane]
            # One row in a thousand must not vanish: an outlier is what a reader looks for.
            heights = np.maximum(0.85 * shares / (shares.max() or 1), 0.04) * (shares > 0)
            axes.stairs(lane + heights, edges, baseline=lane, fill=True, color=colour)
            axes.axhline(lane, color=colour, linewidth=0.5)
        if self.unit == "date":
            axes.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=2, maxticks=5))
            axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
        elif self.linear_below:
            axes.set_xscale("asinh", linear_width=self.linear_below)
            axes.locator_params("x", numticks=5)
        else:
            axes.locator_params("x", nbins=4, steps=[1, 2, 5, 10])
        if self.unit != "date":
            comma = "," if np.abs(edges).max() >= 10_000 else ""  # Years take no separator.
            axes.xaxis.set_major_formatter(lambda x, _: format(x + 0.0, f"{comma}.10g"))
        axes.set_xlim(edges[0], edges[-1])
        axes.minorticks_off()
        axes.spines[["left", "bottom"]].set_visible(False)
        axes.tick_params(color=GREY, labelsize=9)
        return axes_url(axes)
