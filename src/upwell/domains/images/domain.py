"""The domain of pictures."""

from functools import partial
from typing import Any

import numpy as np

from upwell.domains.images.method import fit_pictures
from upwell.domains.images.recognition import are_pictures, as_pictures, picture_axes
from upwell.domains.plotting import GROUPS, Axes
from upwell.generators.base import Fit
from upwell.runtime.types import Floats
from upwell.synthesis.domain import Domain, FitContext, Measurements
from upwell.tables.kinds import Kinds
from upwell.tables.table import Table

_PER_LINE, _LINES_OF_NEW, _GAP = 10, 3, 0.06
_NINTHS = [
    f"{up} {side}".strip() or "centre"
    for up in ("top", "", "bottom")
    for side in ("left", "", "right")
]


class Images(Domain):
    """Arrays of grey or colour pictures, with channels first or last."""

    name = "image"
    validity = feature_validity = Measurements()
    advice = "The rows are pictures. Do not flatten them, so that they are morphed and bent whole."

    def recognises(self, table: Table) -> bool:
        return _is_stack(table) and are_pictures(table.core, table.shape)

    def check_table(self, table: Table) -> None:
        if not _is_stack(table) or min(picture_axes(table.shape)[0][:2]) < 2:
            raise ValueError(
                'domain="image" needs an array of numbers, with no category, of shape (pictures, '
                "height, width) and sides from 2 up. Channels may come first or last. "
                f"One row of X has the shape {table.shape or (len(table.names),)}."
            )

    def method(self, context: FitContext) -> Fit:
        return partial(fit_pictures, context=context)

    def explained_parts(self, shape: tuple[int, ...], edges: Floats | None) -> list[str]:
        """Each cell's ninth of the picture. Colours may come first or last."""
        axes = (-2, -1) if picture_axes(shape)[1] else (0, 1)
        down, across = (np.indices(shape)[axis] * 3 // shape[axis] for axis in axes)
        return [_NINTHS[each] for each in (3 * down + across).flat]

    def plot(
        self, ax: Axes, majority: Any, minority: Any, new: Any, column_kinds: Kinds | None = None
    ) -> None:
        """Show a line of each kind of real picture, and a few lines of new ones."""
        lines = [("majority", majority[:_PER_LINE]), ("real minority", minority[:_PER_LINE])]
        starts = range(0, len(new), _PER_LINE)[:_LINES_OF_NEW]
        lines += [("new", new[start : start + _PER_LINE]) for start in starts]
        _show(ax, [[(name, picture) for picture in line] for name, line in lines])
        ax.set_yticks(range(len(lines)), [name for name, _ in lines])

    def plot_parent(
        self, ax: Axes, majority: Any, parent: Any, new: Any, column_kinds: Kinds | None = None
    ) -> None:
        _show(ax, [[("real minority", parent[0]), *(("new", picture) for picture in new)]])


def _show(ax: Axes, lines: list[list[tuple[str, Any]]]) -> None:
    """Draw pictures on one scale of brightness, each underlined in the colour of its group."""
    cells = np.array([picture for line in lines for _, picture in line], float)
    axes, channels_first = picture_axes(cells.shape[1:])
    low, high = np.nanmin(cells), np.nanmax(cells)
    pictures = iter(as_pictures((cells - low) / ((high - low) or 1), axes, channels_first))
    half = 0.5 - _GAP
    for y, line in enumerate(lines):
        for x, (name, _) in enumerate(line):
            shown = next(pictures)[..., slice(3) if axes[2] in (3, 4) else 0]
            extent = x - half, x + half, y + half - _GAP, y - half
            ax.imshow(shown, cmap="gray", vmin=0, vmax=1, extent=extent)
            ax.fill_between(extent[:2], y + half - _GAP, y + half, color=GROUPS[name], linewidth=0)
    ax.set(xlim=(-0.5, max(map(len, lines)) - 0.5), ylim=(len(lines) - 0.5, -0.5))
    ax.set(xticks=[], yticks=[], frame_on=False)
    ax.set_aspect(axes[0] / axes[1] * 2 * half / (2 * half - _GAP))
    ax.tick_params(length=0)


def _is_stack(table: Table) -> bool:
    return bool(table.shape) and isinstance(table.core, np.ndarray)
