"""Exact values that mark a minority, such as a fraud's fixed amount or an attack's packet size.

A value beside such a one means nothing, so it must be kept as it is and learned as a level.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from upwell.runtime.types import Floats, Indices, Mask, Matrix

_MINORITY_ROWS, _OTHER_ROWS = 128, 1024
_FEWEST_ROWS, _LEAST_SHARE, _LEAST_RATIO, _CHANCE = 3, 0.1, 5, 1e-6


def probed_rows(minority: Mask) -> tuple[Indices, Indices]:
    """A bounded number of the minority's rows, and of the others."""
    own, others = np.flatnonzero(minority), np.flatnonzero(~minority)
    return own[:: 1 + len(own) // _MINORITY_ROWS], others[:: 1 + len(others) // _OTHER_ROWS]


def without_copies(rows: NDArray[np.floating]) -> NDArray[np.floating]:
    """Copies share all their values, which is no evidence."""
    return rows[[*{row.tobytes(): i for i, row in enumerate(rows)}.values()]]


def find_signatures(raw: Floats | Matrix, minority: Mask, columns: Indices) -> dict[int, Floats]:
    """By column, the values that many minority rows share, and hardly any other row."""
    own, others = probed_rows(minority)
    rows = raw[own]
    if len(rows) < _FEWEST_ROWS or not len(others) or not len(columns):
        return {}
    lines = np.sort(rows.T[columns])
    run = max(_FEWEST_ROWS, int(_LEAST_SHARE * len(rows))) - 1
    likely = columns[(lines[:, run:] == lines[:, :-run]).any(axis=1)]
    if not len(likely):
        return {}
    rows = without_copies(rows)
    majority = raw[others][:, likely]
    found = {j: _marking(rows[:, j], majority[:, k], run) for k, j in enumerate(likely.tolist())}
    return {j: values for j, values in found.items() if len(values)}


def _marking(own: Floats | Matrix, others: Floats | Matrix, run: int) -> Floats:
    values, counts = np.unique(own.astype(float), return_counts=True, equal_nan=False)
    values, counts = values[counts > run], counts[counts > run]
    usual = ((others[:, None] == values).sum(axis=0) + 1) / (len(others) + 1)
    apart = (counts > _LEAST_RATIO * usual * len(own)) & (
        bdtrc(counts - 1, len(own), usual) < _CHANCE
    )
    if not apart.any():
        return np.empty(0)
    # A class that is merely narrow also has the values on either side.
    gaps = np.diff(np.unique(np.append(own, others)))
    beside = (np.abs(own[:, None] - values) < 2.5 * np.nanmin(gaps, initial=np.inf)).sum(0) - counts
    return values[apart & (2 * beside < counts)]
