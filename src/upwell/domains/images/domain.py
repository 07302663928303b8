"""The domain of pictures."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from upwell.domains.images.method import fit_pictures
from upwell.domains.images.recognition import are_pictures, as_pictures, picture_axes
from upwell.generators.base import Fit
from upwell.synthesis.domain import Domain, FitContext
from upwell.tables.inference import Profile, Validity, refine_measurements
from upwell.tables.table import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PLOTTED = 8


class Pixels(Validity):
    """Every pixel is a measurement, however few values it takes."""

    special_values = False

    def refine(self, profile: Profile, table_rows: int) -> None:
        refine_measurements(profile)


class Images(Domain):
    """Arrays of grey or colour pictures, with channels first or last."""

    name = "image"
    validity = feature_validity = Pixels()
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

    def plot(self, ax: "Axes", majority: Any, minority: Any, new: Any) -> None:
        """Show the first few pictures of each kind in a row."""
        parts = [np.asarray(part[:_PLOTTED], float) for part in (majority, minority, new)]
        axes, channels_first = picture_axes(parts[0].shape[1:])
        height, width, channels = axes
        low, high = np.nanmin(np.concatenate(parts)), np.nanmax(np.concatenate(parts))
        for row, part in enumerate(parts):
            scaled = as_pictures((part - low) / ((high - low) or 1), axes, channels_first)
            for column, picture in enumerate(scaled):
                left, top = 1.05 * width * column, 1.05 * height * row
                shown = picture[..., :3] if channels in (3, 4) else picture[..., 0]
                extent = left, left + width, top + height, top
                ax.imshow(shown, cmap="gray", vmin=0, vmax=1, extent=extent)
        ax.set(xlim=(0, 1.05 * width * max(map(len, parts))), ylim=(3.1 * height, 0), xticks=[])
        ax.set_yticks(height * (1.05 * np.arange(3) + 0.5), ["majority", "minority", "new"])
        ax.set_frame_on(False)


def _is_stack(table: Table) -> bool:
    return bool(table.shape) and isinstance(table.core, np.ndarray)
