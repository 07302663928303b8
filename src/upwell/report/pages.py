"""What all pages share. Every value is escaped on its way into the HTML."""

import base64
import io
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def render(template: str, **values: object) -> str:
    pages = Environment(
        loader=PackageLoader("upwell.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return pages.get_template(template).render(values)


def data_url(figure: "Figure", dpi: int, cropped: bool = False) -> str:
    """A plot as the source of an HTML image."""
    image = io.BytesIO()
    figure.savefig(
        image,
        format="png",
        dpi=dpi,
        bbox_inches="tight" if cropped else None,
        metadata={"Software": None},
    )
    return f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"


def new_axes(size: tuple[float, float] = (4, 3.2), **settings: object) -> "Axes":
    """Axes on a figure of their own, which pyplot does not know of."""
    from matplotlib.figure import Figure

    axes = Figure(figsize=size, layout="constrained").subplots()
    axes.set(**settings)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def axes_url(axes: "Axes", cropped: bool = False) -> str:
    return data_url(axes.figure, 180, cropped)  # type: ignore[arg-type]
