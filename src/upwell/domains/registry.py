"""The kinds of data that upwell knows. No other general module imports any one of them."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from upwell.domains.images.domain import Images
from upwell.domains.series.domain import TimeSeries
from upwell.domains.series.layout import as_numbers, padded, unpadded
from upwell.domains.spectra.domain import Spectra
from upwell.domains.table.domain import Tables
from upwell.domains.text.domain import Text
from upwell.runtime.types import TableLike
from upwell.synthesis.domain import Domain
from upwell.tables.forms import Steps
from upwell.tables.kinds import Kinds
from upwell.tables.table import Table

DOMAINS: list[Domain] = [Tables(), Text(), TimeSeries(), Images(), Spectra()]
"""Where several recognise the data, the last has it."""


def per_row_names() -> set[str]:
    """The names of the per-row values that any domain takes."""
    return {name for domain in DOMAINS for name in domain.per_row}


def domain_named(name: str | Domain | None, **layout: int | None) -> Domain | None:
    """The domain that `domain=` asks for, or None for "auto". A `layout` says that it is series."""
    if layout := {key: value for key, value in layout.items() if value is not None}:
        if not isinstance(series := domain_named(name) or TimeSeries(), TimeSeries):
            raise ValueError(f"{min(layout)} is for series, and not for domain={name!r}.")
        return replace(series, **layout)  # type: ignore[arg-type]
    if name is None or isinstance(name, Domain):
        return name
    known = {"auto": None} | {domain.name: domain for domain in DOMAINS}
    if not isinstance(name, str) or name not in known:
        raise ValueError(f"domain must be one of {', '.join(map(repr, known))}, not {name!r}.")
    return known[name]


def stacked(X: TableLike, domain: Domain | None) -> tuple[TableLike, Domain | None, Steps]:
    """A list of series as a padded array, with its domain and the way back. Other X is kept."""
    if isinstance(X, pd.Series | np.ndarray) and X.ndim == 1 and np.ndim(next(iter(X), 0)):
        rows, found, steps = stacked(X.tolist(), domain)
        if not steps:
            raise ValueError(
                'X has an array in each cell. Give domain="series" if those are series, and '
                "np.stack(X) if they are a table's rows."
            )
        if isinstance(X, pd.Series):
            return rows, found, (*steps, partial(pd.Series, name=X.name))
        return rows, found, (*steps, partial(np.fromiter, dtype=object))
    listed = isinstance(X, list | tuple) and X and isinstance(domain or TimeSeries(), TimeSeries)
    first = X[0] if listed else None  # type: ignore[index]
    axes, lists = np.asarray(first, object).ndim, isinstance(first, list | tuple)
    # Unless series are asked for, a list that is shorter than the others is a table's bad row.
    flat = getattr(domain, "channels", 1) > 1 or (lists and not domain)
    if axes != 2 and (axes != 1 or flat):
        return X, domain, ()
    known = getattr(domain, "names", ())
    names = known or tuple(getattr(first, "columns", ()))
    series = [as_numbers(each, names, bool(known)) for each in X]  # type: ignore[union-attr]
    varying = [axis for axis in (2, 1) if len({each.shape[axis - 1] for each in series}) > 1]
    found = domain if varying else find_domain(np.array(series if axes == 2 else X), domain)
    if not isinstance(found := found or TimeSeries(), TimeSeries):
        return X, domain, ()
    axis = 2 if axes == 1 else (found.time_axis or varying[0]) % 3
    dtype = np.result_type(*{each.dtype for each in series})
    if axis == 1 and isinstance(first, pd.DataFrame):  # Take dtypes that suit every frame.
        heads = [pd.DataFrame(each).head(1) for each in X]  # type: ignore[union-attr]
        first = pd.concat(heads).iloc[:0, : first.shape[1]]
    back = partial(unpadded, axis=axis, like=first, dtype=dtype)
    found = replace(found, time_axis=axis, names=names if axis == 1 else ())
    return padded(series, axis), found, (back,)


def shortest_name(domain: Domain, X: TableLike, per_row: Collection[str]) -> str | Domain:
    """The least that `domain=` must say for `X` to be read so."""
    for name in ("auto", domain.name):
        with suppress(ValueError):
            if find_domain(X, name, per_row) == domain:
                return name
    return domain


def find_domain(
    X: "TableLike | Table",
    domain: str | Domain | None = "auto",
    per_row: Collection[str] = (),
    column_kinds: Kinds | None = None,
) -> Domain:
    """The `domain` asked for, or else the one that takes a `per_row` value or recognises `X`."""
    X, found, _ = stacked(X, domain_named(domain))
    table = Table.open(X)
    found = found or next(
        each
        for each in reversed(DOMAINS)
        if set(each.per_row).intersection(per_row) or each.recognises(table)
    )
    found.check_table(table)
    return found.for_table(table, column_kinds)
