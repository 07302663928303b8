"""What all pages share. Every value is escaped on its way into the HTML."""

import base64
import io

from jinja2 import Environment, PackageLoader, StrictUndefined

from upwell.domains.plotting import Axes

DPI = 160

_PAGES = Environment(
    loader=PackageLoader("upwell.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(template: str, title: str | None, **values: object) -> str:
    """A page that needs no other file. Without a `title`, just its body, for a notebook."""
    return _PAGES.get_template(template).render(values, title=title)


def new_axes(size: tuple[float, float] = (4, 3.2), **settings: object) -> Axes:
    """Axes on a figure of their own, which pyplot does not know of."""
    from matplotlib.figure import Figure

    axes = Figure(figsize=size, dpi=DPI, layout="constrained").subplots()
    axes.set(**settings)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def axes_url(axes: Axes, cropped: bool = False) -> str:
    """A plot as the source of an HTML image."""
    image, box = io.BytesIO(), "tight" if cropped else None
    axes.figure.savefig(image, format="png", bbox_inches=box)  # type: ignore[union-attr]
    return f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"
