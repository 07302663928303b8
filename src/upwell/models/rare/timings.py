"""What a time tells of later rows too: the hour, the weekday, and the wait since another date."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import chi2

from upwell.models.periods import periods_of
from upwell.models.rows import LabelledRows
from upwell.runtime.types import Floats
from upwell.tables.rules.expressions import DAY, HOUR
from upwell.tables.table import Table
from upwell.tables.times import TimeColumn, time_columns

_CHANCE = 0.01
"""Of using a timing that is of no account."""
_FEWEST_CYCLES = 3


class Timing(NamedTuple):
    """One column's place in a `cycle` of so many seconds, or the gap between two columns."""

    columns: tuple[TimeColumn, ...]
    cycle: float = 0
    centre: float = 0

    def transform(self, table: Table) -> Floats:
        seconds = [column.seconds(table) for column in self.columns]
        if not self.cycle:
            return np.arcsinh((seconds[0] - seconds[1]) / HOUR)[:, None] - self.centre
        angles = 2 * np.pi * (seconds[0] % self.cycle) / self.cycle
        return np.sqrt(2) * np.c_[np.sin(angles), np.cos(angles)]


def find_timings(rows: LabelledRows) -> list[Timing]:
    """Those with which the classes vary from period to period alike, as they do not in a storm."""
    if rows.domain.derives_features or not rows.dates:
        return []
    table = Table.open(rows.X)
    seconds = {each: pd.Series(each.seconds(table)) for each in time_columns(table, rows.dates)}
    columns = [each for each in seconds if seconds[each].nunique() > 1]
    if not columns:
        return []
    latest = max(columns, key=lambda each: (seconds[each].count(), seconds[each].median()))
    gaps = [Timing((latest, each)) for each in columns if each is not latest]
    timings = [gap._replace(centre=pd.Series(gap.transform(table)[:, 0]).mean()) for gap in gaps]
    for each in columns:
        span = seconds[each].max() - seconds[each].min()
        timings += [Timing((each,), c) for c in (DAY, 7 * DAY) if span >= _FEWEST_CYCLES * c]
    periods, rare = periods_of(seconds[latest].to_numpy()), rows.codes != rows.counts.argmax()

    def chance(timing: Timing) -> float:
        """By a score test, in which each period counts once."""
        values = pd.DataFrame(timing.transform(table))
        scores = (values - values.groupby(periods).transform("mean"))[rare].groupby(periods[rare])
        sums = scores.sum().round(6).to_numpy()
        return chi2.sf(np.sum(sums @ np.linalg.pinv(sums)), sums.shape[1])

    return [timing for timing in timings if chance(timing) < _CHANCE]
