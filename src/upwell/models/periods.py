"""Make held-out rows as new as later rows are.

A model is nearly always used on later rows. Their date cannot help it, and it has seen no other
row of their day, which would share a storm or an outbreak with them.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from upwell.models.rows import LabelledRows
from upwell.runtime.types import Floats, Indices
from upwell.tables.groups import likeness
from upwell.tables.kinds import ID
from upwell.tables.ranks import rank_scores
from upwell.tables.rules.expressions import DAY
from upwell.tables.table import Table
from upwell.tables.times import find_times

TIME = "time"
"""The kind that reports give such a column."""
_PERIODS, _FEWEST_PERIODS = 25, 5
_CHANCE = 0.002
"""Of holding out periods, by either test, where time is of no account."""
_NESTED_SHARE = 0.8
_INDEX = "the index"


def by_period(rows: LabelledRows, regroup: bool) -> LabelledRows:
    """The rows without their time as a feature. With `regroup`, periods may become their groups.

    They do if time matters, unless the user gave groups. A time that is all there is stays.
    """
    index = getattr(rows.X, "index", None)
    if rows.domain.derives_features or not (rows.dates or isinstance(index, pd.DatetimeIndex)):
        return rows
    times = find_times(table := Table.open(rows.X), rows.dates)
    kinds = {**rows.kinds, **dict.fromkeys(times, ID)}
    if not times and isinstance(index, pd.DatetimeIndex):
        times = find_times(Table.open(pd.DataFrame({_INDEX: index})), [_INDEX])
    dates = [name for name in rows.dates if name not in rows.ids]
    if not times or all(kinds.get(name) == ID for name in table.names):
        return replace(rows, dates=dates)
    rows = replace(rows, kinds=kinds, dates=dates, times=list(times))
    regroup = regroup and (rows.groups is None or rows.group_column is not None)
    periods = _matching_groups(rows, periods_of(times[rows.times[0]]), table) if regroup else None
    if periods is None or len(np.unique(periods)) < _FEWEST_PERIODS:
        return rows
    return rows.grouped(periods, group_column=rows.times[0])


def periods_of(seconds: Floats) -> Indices:
    """Stretches with about as many rows each. In a record of many days, none splits a day."""
    if np.nanmax(seconds) - np.nanmin(seconds) >= 2 * _FEWEST_PERIODS * DAY:
        seconds = seconds // DAY
    earlier = pd.Series(seconds).rank(method="min", na_option="bottom").to_numpy(np.intp) - 1
    return np.unique(earlier * _PERIODS // len(earlier), return_inverse=True)[1]


def _matching_groups(rows: LabelledRows, periods: Indices, table: Table) -> Indices | None:
    """The periods, with an id's rows kept together. None if the groups are better as they are."""
    rare = rows.codes != rows.counts.argmax()
    in_time, chance = likeness(rare, periods)
    if rows.groups is not None:
        first = pd.Series(periods).groupby(rows.groups).transform("min").to_numpy()
        if np.mean(first == periods) < _NESTED_SHARE:
            # Subjects that recur all the time, such as routes, cannot be kept apart as well.
            closer = chance < _CHANCE and in_time > likeness(rare, rows.groups)[0]
            return periods if closer else None
        periods = first
    unused = [j for j, name in enumerate(table.names) if name in rows.ids]
    of_columns = likeness(rank_scores(table, np.arange(len(rows)), unused), periods)[1]
    return periods if min(chance, of_columns.min() * len(of_columns)) < _CHANCE else None
