"""One plot of a sampler's new rows among the real ones."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from sklearn.utils.validation import has_fit_parameter

from upwell.domains.registry import domain_named, find_domain, per_row_names, stacked
from upwell.evaluation.samples.rows import (
    Group,
    added_rows,
    comparable,
    new_rows,
    real_rows,
    rows_shown,
)
from upwell.models.training import Sampler
from upwell.runtime.types import TableLike
from upwell.samplers.base import BaseOversampler
from upwell.samplers.methods import sampler_for
from upwell.samplers.seeding import seeded
from upwell.synthesis.strategy import Counts, rarest
from upwell.synthesis.summary import Summary
from upwell.tables.encoding import Encoder
from upwell.tables.ids import find_ids
from upwell.tables.labels import label_array
from upwell.tables.table import Table, take_rows


def plot_samples(
    X: TableLike,
    y: ArrayLike,
    sampler: Sampler | None = None,
    ax: Axes | None = None,
    *,
    label: Hashable = None,
    domain: str = "auto",
    **per_row: ArrayLike,
) -> Axes:
    """Draw one class's new rows beside its real rows and the majority's.

    A table is projected on two directions that depend on the real rows alone, so that the plots
    of different samplers compare. Pictures and spectra are drawn as such. Of a large table a
    random sample is drawn.

    Parameters
    ----------
    X, y
        The real rows and their classes, in memory, as for `fit_resample`.
    sampler : object with `fit_resample`, default=None
        It is never changed. A fitted upwell sampler shows the rows that it makes. Any other,
        such as imbalanced-learn's SMOTE, is copied and fitted, with a fixed seed if it has none.
        None is the upwell sampler that suits the data.
    ax : matplotlib Axes, default=None
        By default, those of a new pyplot figure.
    label : class, default=None
        By default, the smallest class that gets new rows.
    domain : {"auto", "table", "text", "series", "image", "spectra"} or TimeSeries, default="auto"
        How to draw the rows. "auto" follows an upwell sampler, and else guesses as one would.
    **per_row : array-like of shape (rows,)
        Values such as `live_time`, for the plot and for a sampler that takes them.

    Returns
    -------
    ax : matplotlib Axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from sklearn.datasets import make_classification
    >>> from upwell import SWIM, plot_samples
    >>> X, y = make_classification(300, weights=[0.95], random_state=0)
    >>> plot_samples(X, y, SWIM(), ax=Figure().subplots()).get_title()
    'SWIM: class 1 beside 0'
    """
    if unknown := per_row.keys() - per_row_names():
        raise TypeError(f"plot_samples takes no argument {min(unknown)!r}.")
    if sampler is not None and (isinstance(sampler, type) or not hasattr(sampler, "fit_resample")):
        raise TypeError(f"sampler must be an object with fit_resample, or None, not {sampler!r}.")
    X, asked, _ = stacked(X, domain_named(domain))
    shown_as, summary = find_domain(X, asked, per_row), Summary.of(X, y, seed=0)
    if sampler is None:
        sampler = sampler_for(shown_as, X).set_params(domain=asked or "auto")
    values = shown_as.check_per_row(per_row, sum(summary.counts.values()), X)
    taken = {name: each for name, each in per_row.items() if has_fit_parameter(sampler, name)}
    if isinstance(sampler, BaseOversampler):
        if not hasattr(sampler, "synthesiser_"):
            sampler = seeded(sampler, 0).fit(X, y, **taken)
        synthesiser = sampler.synthesiser_
        if list(synthesiser.names) != list(Table.open(X).names):
            raise ValueError("The sampler was fitted on other columns than those of X.")
        label = _label(label, summary.counts, synthesiser.to_add)
        shown_as = synthesiser.domain if domain == "auto" else shown_as
        new = new_rows(sampler, label, rows_shown(summary), values)[1]
    else:
        label, new = _added_by(seeded(sampler, 0), X, y, taken, label, summary)
    other, majority, minority = real_rows(summary, label, shown_as, values)
    kinds = find_ids(X, y, getattr(sampler, "column_kinds", None), shown_as.validity).kinds
    ax = ax or pyplot.figure(layout="constrained").subplots()
    shown_as.plot(ax, *comparable(shown_as, kinds, majority, minority, new))
    title = f"{type(sampler).__name__}: class {label} beside {other}"
    ax.set_title(title, parse_math=False, usetex=False, pad=24 if ax.get_legend() else None)
    return ax


def _label(label: Hashable, counts: Counts, added: Counts) -> Hashable:
    grown = {name: count for name, count in counts.items() if added.get(name, 0) > 0}
    if not grown:
        raise ValueError(f"The sampler adds no rows to the classes {counts}, so none can be drawn.")
    if label is not None and label not in grown:
        raise ValueError(f"Class {label!r} gets no new rows. Choose label from {list(grown)}.")
    return rarest(grown) if label is None else label


def _added_by(
    sampler: Any, X: Any, y: Any, per_row: dict[str, ArrayLike], label: Hashable, summary: Summary
) -> tuple[Hashable, Group]:
    """A class, and a sample of the rows that another library's sampler adds to it."""
    shape = Table.open(X).shape  # Such samplers take pictures only as flat rows.
    flat = np.reshape(X, (len(X), -1)) if shape else X
    rows, labels = sampler.fit_resample(flat, y, **per_row)
    before, after = label_array(y), label_array(labels)
    added = {name: np.sum(after == name) - count for name, count in summary.counts.items()}
    label = _label(label, summary.counts, added)
    real = take_rows(flat, np.flatnonzero(before == label))
    grown = take_rows(rows, np.flatnonzero(after == label))
    new = added_rows(*map(Encoder.learn(flat).encode, (real, grown)))
    rows = take_rows(grown, new[: rows_shown(summary)])
    return label, Group(np.reshape(rows, (-1, *shape)) if shape else rows, {})
