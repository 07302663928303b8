"""The comparison's plots, as data URLs. Names go in the page's legends and never into a plot."""

from dataclasses import dataclass

import numpy as np

from upwell.domains.plotting import COLOURS, GREY, scatter
from upwell.report.pages import axes_url, new_axes
from upwell.runtime.types import Floats


@dataclass(frozen=True)
class Curve:
    """A named line. `colour` is a position in COLOURS."""

    name: str
    colour: int
    x: Floats
    y: Floats


@dataclass(frozen=True)
class Cloud:
    """One method's training rows in two dimensions."""

    method: str
    common: Floats
    rare: Floats
    synthetic: Floats


def precision_recall(curves: list[Curve], share: float) -> str:
    """Precision against recall, above the precision of guessing."""
    axes = new_axes(xlabel="Recall", ylabel="Precision")
    axes.axhline(share, color=GREY, linestyle="--", linewidth=1)
    for curve in reversed(curves):
        axes.plot(curve.x, curve.y, color=COLOURS[curve.colour], linewidth=1.8)
    top = max(share, *(curve.y.max() for curve in curves))
    axes.set(xlim=(0, 1), ylim=(0, min(1.03, top * 1.25)))
    return axes_url(axes)


def calibration(curves: list[Curve]) -> str:
    """The observed share against the predicted probability, on log scales for rare classes."""
    axes = new_axes(xlabel="Predicted probability", ylabel="Observed share")
    low = 10 ** np.floor(np.log10(min(0.1, *(curve.y.min() for curve in curves)) / 2))
    axes.loglog([low, 1], [low, 1], color=GREY, linestyle="--", linewidth=1)
    for curve in reversed(curves):
        x = curve.x.clip(low)  # A probability of 0 has no place on this scale.
        axes.plot(x, curve.y, "o-", color=COLOURS[curve.colour], linewidth=1.5, markersize=4)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    axes.minorticks_off()
    axes.set(xlim=(low / 1.2, 1.2), ylim=(low / 1.2, 1.2))
    return axes_url(axes)


def cloud(rows: Cloud) -> str:
    """Synthetic rows among the real ones."""
    scatter(axes := new_axes(), rows.common, rows.rare, rows.synthetic)
    return axes_url(axes)
