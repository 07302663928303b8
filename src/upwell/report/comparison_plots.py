"""The comparison's plots, as data URLs. Names go in the page's legends and never into a plot."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from upwell.report.pages import data_url
from upwell.runtime.types import Floats

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#555555")
"""From Okabe and Ito's palette, which colour-blind readers can tell apart."""
GREY = "#b4bac1"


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
    axes = _axes("Recall", "Precision")
    axes.axhline(share, color=GREY, linestyle="--", linewidth=1)
    for curve in reversed(curves):
        axes.plot(curve.x, curve.y, color=COLOURS[curve.colour], linewidth=1.8)
    top = max(share, *(curve.y.max() for curve in curves))
    axes.set(xlim=(0, 1), ylim=(0, min(1.03, top * 1.25)))
    return _data_url(axes)


def calibration(curves: list[Curve]) -> str:
    """The observed share against the predicted probability."""
    axes = _axes("Predicted probability", "Observed share")
    axes.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1)
    for curve in reversed(curves):
        axes.plot(curve.x, curve.y, "o-", color=COLOURS[curve.colour], linewidth=1.5, markersize=4)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return _data_url(axes)


def cloud(rows: Cloud) -> str:
    """Synthetic rows among the real ones, which alone set the frame so that panels compare."""
    axes = _axes("From the other rows towards the class", "Widest remaining spread")
    axes.scatter(rows.common[:, 0], rows.common[:, 1], s=9, color=GREY, linewidths=0)
    axes.scatter(
        rows.synthetic[:, 0], rows.synthetic[:, 1], s=9, color=COLOURS[0], alpha=0.55, linewidths=0
    )
    axes.scatter(
        rows.rare[:, 0], rows.rare[:, 1], s=34, color=COLOURS[1], edgecolors="white", linewidths=0.7
    )
    ends = np.vstack([np.quantile(rows.common, [0.005, 0.995], axis=0), rows.rare])
    margin = 0.2 * np.ptp(ends, axis=0) + 1e-3
    limits = np.column_stack([ends.min(axis=0) - margin, ends.max(axis=0) + margin])
    axes.set(xlim=limits[0], ylim=limits[1], xticks=[], yticks=[])
    return _data_url(axes)


def _axes(across: str, up: str) -> Axes:
    axes = Figure(figsize=(4, 3.2), layout="constrained").subplots()
    axes.set(xlabel=across, ylabel=up)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _data_url(axes: Axes) -> str:
    return data_url(axes.figure, dpi=180)  # type: ignore[arg-type]
