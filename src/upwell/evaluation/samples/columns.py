"""How each column is spread in each group of rows, and which columns are worth showing."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp

from upwell.report.plots import Histogram
from upwell.runtime.types import Floats
from upwell.tables import kinds

MOST_SHOWN = 24
_MOST_COMPARED = 200
_MOST_LEVELS, _MOST_NUMBERS_AS_LEVELS, _BINS, _SKEWED = 8, 5, 36, 25


class Levels(NamedTuple):
    """The share of each level in the majority, minority and new rows."""

    name: str
    levels: list[str]
    shares: Floats


def as_frames(groups: Sequence[Any], names: Sequence[str]) -> list[pd.DataFrame]:
    """A file's groups of rows as frames. Of a sparse matrix, the columns most often filled."""
    if isinstance(groups[0], pa.Table):
        options = {"ignore_metadata": True, "date_as_object": False, "integer_object_nulls": True}
        return [rows.to_pandas(**options) for rows in groups]
    if sp.issparse(groups[0]):
        filled = sum(np.ravel((rows != 0).mean(axis=0)) for rows in groups)
        kept = np.sort(np.argsort(-filled, kind="stable")[:_MOST_COMPARED])
        groups, names = [rows[:, kept].toarray() for rows in groups], [names[j] for j in kept]
    return [pd.DataFrame(rows.reshape(len(rows), -1), columns=list(names)) for rows in groups]


def chosen_columns(
    frames: Sequence[pd.DataFrame], read_as: Mapping[str, str]
) -> list[Histogram | Levels]:
    """The columns that vary, in their order, for the majority, minority and new rows.

    Of too many, half are those where the minority differs most from the majority, and half those
    where the new rows differ most from the minority.
    """
    names = [name for name in frames[0] if read_as[name] not in (*kinds.CARRIED, kinds.CONSTANT)]
    if len(names) > _MOST_COMPARED:  # Means are quick to compare, and make a short list.
        numbers = [frame[names].select_dtypes(["number", "bool"]).astype(float) for frame in frames]
        gaps = pd.DataFrame([each.mean() for each in numbers]).diff().abs()
        gaps = (gaps / pd.concat(numbers).std()).fillna(0).reindex(columns=names, fill_value=np.inf)
        names = [names[j] for j in _largest(gaps.to_numpy()[1:].T, _MOST_COMPARED)]
    columns = [_column(name, [frame[name] for frame in frames], read_as[name]) for name in names]
    distances = np.array([_distances(column) for column in columns]).reshape(-1, 2)
    return [columns[j] for j in _largest(distances, MOST_SHOWN)]


def _largest(scores: Floats, count: int) -> list[int]:
    """The rows that lead in either column of `scores`, taken in turn, and then put in order."""
    return sorted(pd.unique(np.argsort(-scores, axis=0, kind="stable").ravel())[:count])


def _distances(column: Histogram | Levels) -> Floats:
    """From each group to the next: Kolmogorov's distance, or for levels the total variation."""
    gaps = np.diff(column.shares, axis=0)
    if isinstance(column, Levels):
        return np.abs(gaps).sum(axis=1) / 2
    return np.abs(gaps.cumsum(axis=1)).max(axis=1)


def _column(name: str, groups: list[pd.Series], kind: str) -> Histogram | Levels:
    values = pd.concat(groups).dropna().infer_objects()
    if kind == kinds.CATEGORY or values.nunique() <= _MOST_NUMBERS_AS_LEVELS:
        return _levels(name, groups, ordered=kind != kinds.CATEGORY)
    held = pd.api.types.infer_dtype(values)
    unit = {"datetime64": "date", "timedelta64": "hours", "time": "hours"}.get(held, "")
    return histogram(name, [_numbers(each, unit) for each in groups], unit)


def _numbers(cells: pd.Series, unit: str) -> Floats:
    """Dates as days since 1970 by the wall clock, and durations and times of day as hours."""
    if unit == "date":
        cells = (cells.dt.tz_localize(None) - pd.Timestamp(0).as_unit("s")) / pd.Timedelta(days=1)
    elif unit:
        cells = pd.to_timedelta(cells.map(str, na_action="ignore")) / pd.Timedelta(hours=1)
    return cells.to_numpy(float, na_value=np.nan)


def _levels(name: str, groups: list[pd.Series], ordered: bool) -> Levels:
    counted = [each.astype(object).value_counts() / len(each) for each in groups]
    shares = pd.concat(counted, axis=1).fillna(0)
    order = np.argsort(shares.index if ordered else -shares.sum(axis=1).to_numpy(), kind="stable")
    lines = [(cell_text(level), line) for level, line in shares.iloc[order].iterrows()]
    if len(lines) > _MOST_LEVELS:
        rest = lines[_MOST_LEVELS - 1 :]
        lines[_MOST_LEVELS - 1 :] = [(f"({len(rest):,} others)", sum(line for _, line in rest))]
    if any(missing := [each.isna().mean() for each in groups]):
        lines.append(("(no value)", missing))
    return Levels(name, [text for text, _ in lines], np.array([line for _, line in lines]).T)


def histogram(name: str, groups: Sequence[Floats], unit: str = "") -> Histogram:
    """Each group's shares in the same bins, which widen along a long tail."""
    missing = [float(np.isnan(each).mean()) for each in groups]
    groups = [each[~np.isnan(each)] for each in groups]
    values = np.concatenate(groups)
    distinct = np.unique(values)
    low, high = distinct[0], distinct[-1]
    finest = max(1e-14 * max(-low, high), 1e-290)  # that floats can tell apart
    step = max(np.diff(distinct).min(initial=(high - low) or 1), finest)
    if np.abs(((distinct - low) / step + 0.5) % 1 - 0.5).max() > 0.01:  # on no grid
        step = max((high - low) * 1e-6, finest)
    sizes = np.abs(values[values != 0])
    linear_below = None
    if unit != "date" and len(sizes) and sizes.max() > _SKEWED * np.median(sizes):
        # A logarithm on both sides of 0 would split one hump there in two.
        small = np.quantile(sizes, 0.5 if low < 0 < high else 0.02)
        linear_below = 10 ** np.ceil(np.log10(max(small, 4 * step)))
        ends = np.arcsinh(np.array([low - step / 2, high + step / 2]) / linear_below)
        edges = linear_below * np.sinh(np.linspace(ends[0], ends[1], _BINS + 1))
    else:
        # Every bin holds the same number of a rounded column's steps, or it would show a comb.
        width = step * np.ceil(((high - low) / step + 1) / _BINS)
        edges = low - step / 2 + width * np.arange((high - low + step / 2) // width + 2)
    shares = [
        np.histogram(each.clip(*edges[[0, -1]]), edges)[0] / max(len(each), 1) for each in groups
    ]
    return Histogram(name, edges, np.array(shares), missing, unit, linear_below)


def cell_text(cell: object) -> str:
    """A value as a person would write it."""
    if pd.api.types.is_scalar(cell) and pd.isna(cell):
        return ""
    if isinstance(cell, float | np.floating):
        return str(cell).removesuffix(".0")
    return str(cell).removesuffix(" 00:00:00") if isinstance(cell, pd.Timestamp) else str(cell)
