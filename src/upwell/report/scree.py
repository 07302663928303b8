"""The scree plot: a table's eigenvalues beside those that chance gives."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator, SymmetricalLogLocator

from upwell.domains.plotting import COLOURS, GREY

SIZE, DPI = (7, 4.2), 130
# Past this many times the reference, the first eigenvalue would flatten the crossing out of sight.
MAX_LINEAR_RANGE = 8
MAX_DOTS = 60

_COMPONENTS, _FACTORS = COLOURS[:2]
_CURVES = {
    "eigenvalues": ("Components", _COMPONENTS, ".-"),
    "chance_quantile": ("Chance, 95% (Comp)", _COMPONENTS, "--"),
    "chance_mean": ("Chance, mean (PA, OC, AF)", _COMPONENTS, ":"),
    "factor_eigenvalues": ("Factors", _FACTORS, ".-"),
    "factor_chance_quantile": ("Chance for factors, 95% (Fact)", _FACTORS, "--"),
}


def draw_scree(found: dict[str, Any], ax: Axes | None = None) -> Axes:
    """Draw the curves of `Diagnosis.to_dict()` on `ax`, or on a new pyplot figure."""
    curves, whole = found["scree"], found["conformance"]["whole"]
    if not curves:
        raise ValueError(f"There is no scree to plot: {whole['note']}.")
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=SIZE, layout="constrained").subplots()
    if curves["eigenvalues"][0] > MAX_LINEAR_RANGE * curves["chance_quantile"][0]:
        # Factor eigenvalues can be negative, so the scale is linear near zero.
        ax.set_yscale("symlog", linthresh=1, linscale=0.5)
        ax.yaxis.set_major_formatter("{x:,g}")
        ax.yaxis.set_major_locator(SymmetricalLogLocator(base=10, linthresh=1, subs=(1, 3)))
        ax.yaxis.set_minor_locator(NullLocator())
    dot = 6 if len(curves["eigenvalues"]) <= MAX_DOTS else 0
    for name, values in curves.items():
        label, colour, style = _CURVES[name]
        ax.plot(range(1, len(values) + 1), values, style, color=colour, label=label, lw=1.2, ms=dot)
    if min(curves["eigenvalues"]) <= 1:
        ax.axhline(1, color=GREY, linewidth=1, zorder=0, label="Mean eigenvalue (Kaiser)")
    count = found["estimates"]["comp"]["count"]
    ax.axvspan(0.5, count + 0.5, color=_COMPONENTS, alpha=0.08, label=f"Comp keeps {count}")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(
        title=f"Scree of {whole['rows']:,} rows × {whole['columns']:,} columns",
        xlabel="Position",
        ylabel="Eigenvalue of the correlations",
        xlim=(0.5, len(curves["eigenvalues"]) + 0.5),
    )
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False, fontsize="small")
    return ax


def scree_figure(found: dict[str, Any]) -> Figure:
    """The plot on a figure that pyplot does not know of."""
    figure = Figure(figsize=SIZE, layout="constrained")
    draw_scree(found, figure.subplots())
    return figure
