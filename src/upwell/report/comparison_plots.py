"""The comparison's plots, as data URLs. Names go in the page's legends and never into a plot."""

from dataclasses import dataclass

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
    """The observed share against the predicted probability."""
    axes = new_axes(xlabel="Predicted probability", ylabel="Observed share")
    axes.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1)
    for curve in reversed(curves):
        axes.plot(curve.x, curve.y, "o-", color=COLOURS[curve.colour], linewidth=1.5, markersize=4)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return axes_url(axes)


def cloud(rows: Cloud) -> str:
    """Synthetic rows among the real ones."""
    scatter(axes := new_axes(), rows.common, rows.rare, rows.synthetic)
    return axes_url(axes)
