"""Normal scores of long-tailed columns, in which random cuts and distances see only the largest."""

from collections.abc import Iterable

import numpy as np
from scipy.special import ndtri

from upwell.runtime.types import Floats
from upwell.tables.kinds import MOST_LEVELS

_KNOTS, _MOST_COLUMNS = 128, 64
_NARROW = 0.15
"""The span of a quarter of the distinct values, in deviations. A normal column has 0.67."""


def learn_knots(numbers: Floats, positions: list[int]) -> dict[int, Floats]:
    """By position, quantiles and their normal scores, for the columns with the longest tails."""
    spans = {}
    for j, column in enumerate(numbers.T):
        if len(values := np.unique(column[~np.isnan(column)])) > MOST_LEVELS:
            values /= np.abs(values).max()  # lest their squares overflow
            low, middle, high = values[np.arange(1, 4) * len(values) // 4]
            spans[j] = min(middle - low, high - middle) / values.std()
    narrow = [j for j in sorted(spans, key=spans.__getitem__) if spans[j] < _NARROW]
    return {positions[j]: _knots(numbers[:, j]) for j in sorted(narrow[:_MOST_COLUMNS])}


def _knots(column: Floats) -> Floats:
    values = np.sort(column[~np.isnan(column)])
    knots = np.unique(np.quantile(values, np.linspace(0, 1, _KNOTS), method="nearest"))
    ranks = (values.searchsorted(knots) + values.searchsorted(knots, "right")) / 2
    return np.array([knots, ndtri(ranks / len(values))])


def normal_scores(numbers: Floats, knots: Iterable[Floats]) -> Floats:
    """0 for a missing cell."""
    return np.nan_to_num([np.interp(numbers[:, j], *each) for j, each in enumerate(knots)]).T
