"""The colours and the projection that every plot of real and new rows shares."""

from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import randomized_svd

from upwell.runtime.types import Floats, Mask, Matrix
from upwell.tables.encoding import Encoder
from upwell.tables.sentinels import without_sentinels

if TYPE_CHECKING:
    import matplotlib.axes

Axes: TypeAlias = "matplotlib.axes.Axes"  # which is slow to import
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#555555")
"""From Okabe and Ito's palette, which colour-blind readers can tell apart."""
GREY = "#b4bac1"
GROUPS = {"majority": GREY, "real minority": COLOURS[1], "new": COLOURS[0]}
"""The name and colour of each group of rows."""
_MOST_ON_TOP = 300
"""More real minority points would hide the others."""


def hiding_sentinels(groups: list[Matrix], encoder: Encoder) -> list[Matrix]:
    """Encoded majority, minority and new rows, rescaled as if sentinels were missing cells."""
    if sp.issparse(groups[0]):
        return groups
    for column, (low, high) in encoder.ordinary_spans_.items():
        for rows in groups:
            rows[(rows[:, column] < low) | (rows[:, column] > high), column] = 0
    real = np.vstack(groups[:2], dtype=float)
    ends, unbounded = (real.min(axis=0), real.max(axis=0)), np.full((2, real.shape[1]), np.inf)
    real[real == 0] = np.nan  # as missing cells are encoded
    if (cleaned := without_sentinels(real, *ends, unbounded)) is not None:
        for j in np.flatnonzero((np.isnan(cleaned) > np.isnan(real)).any(axis=0)):
            known = ~np.isnan(cleaned[:, j])
            mean, scale = real[known, j].mean(), real[known, j].std() or 1
            for rows in groups:
                hidden = np.isin(rows[:, j], [0, *real[~known, j]])
                rows[:, j] = np.where(hidden, 0, (rows[:, j] - mean) / scale)
    return groups


def _plane(numbers: Matrix | sp.csr_matrix, is_minority: Mask) -> Floats:
    """Two directions: towards the minority, which principal components would miss, and across."""
    if not numbers.shape[1]:
        raise ValueError("No column varies, so there is nothing to draw.")
    towards = np.ravel(
        np.asarray(numbers[is_minority].mean(axis=0) - numbers[~is_minority].mean(axis=0))
    )
    towards = towards / (np.linalg.norm(towards) or 1)
    centred = numbers if sp.issparse(numbers) else numbers - numbers.mean(axis=0)
    widest = randomized_svd(centred, min(3, *numbers.shape), random_state=0)[2]
    across = widest - np.outer(widest @ towards, towards)
    return np.column_stack([towards, across[np.std(numbers @ across.T, axis=0).argmax()]])


def project(ax: Axes, *groups: Matrix | sp.csr_matrix) -> None:
    """Scatter encoded majority, minority and new rows. Real ones alone set the plane and frame."""
    real = sp.vstack(groups[:2], "csr") if sp.issparse(groups[0]) else np.vstack(groups[:2])
    directions = _plane(real, np.arange(real.shape[0]) >= groups[0].shape[0])
    majority, minority, new = (rows @ directions for rows in groups)
    size = np.clip(70 / len(minority) ** 0.5, 4.5, 7)
    styles = (
        {"markersize": 3, "markeredgewidth": 0, "alpha": 0.8},
        {"markersize": size, "markeredgewidth": size / 10, "markeredgecolor": "white", "zorder": 3},
        {"markersize": 4 if len(new) < 500 else 3, "markeredgewidth": 0, "alpha": 0.85},
    )
    for points, name, style in zip(
        (majority, minority[:_MOST_ON_TOP], new), GROUPS, styles, strict=True
    ):
        ax.plot(*points.T, "o", color=GROUPS[name], label=name)[0].set(**style)
    ends = np.vstack([np.quantile(majority, [0.005, 0.995], axis=0), minority])
    margin = 0.2 * np.ptp(ends, axis=0) + 1e-3
    limits = np.column_stack([ends.min(axis=0) - margin, ends.max(axis=0) + margin])
    ax.set(xlim=limits[0], ylim=limits[1], xticks=[], yticks=[])
    ax.set(xlabel="From the majority towards the minority", ylabel="Widest remaining spread")
    if outside := np.sum(((new < limits[:, 0]) | (new > limits[:, 1])).any(axis=1)):
        note = f"{outside:,} new outside the frame"
        ax.text(0.01, 0.01, note, transform=ax.transAxes, color=GROUPS["new"], size="small")
    add_legend(ax)


def add_legend(ax: Axes) -> None:
    """Name the groups in a line above the axes, where no row can be hidden."""
    spacing = {"handletextpad": 0.3, "columnspacing": 1, "borderaxespad": 0}
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False, **spacing)
