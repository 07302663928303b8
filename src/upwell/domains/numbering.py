"""Tell a table's channels or steps from the columns beside them."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

from upwell.runtime.types import Indices, Mask

_NUMBER = re.compile(r"[-+]?\d[\d.,]*")
_STEP = re.compile(r"([-+]?\d+(?:\.\d+)?)")
_FEWEST_NUMBERED = 8


def numbered_columns(names: Sequence[Hashable]) -> Mask:
    """Channels and steps are numbered, as ch0 or t0 and on, and a flag or a temperature is not.

    Where no columns are numbered, the names rule out none.
    """
    patterns = [_NUMBER.sub("#", name) if isinstance(name, str) else "#" for name in names]
    uses = Counter(patterns)
    numbered = np.array([uses[pattern] >= _FEWEST_NUMBERED for pattern in patterns])
    return numbered if numbered.any() else ~numbered


def named_cells(names: Sequence[Hashable], channels: int) -> Indices | None:
    """The column of each channel and step, where names such as ax_0 or t0_ch1 show them."""
    parts = [_STEP.split(str(name)) for name in names]
    if min(map(len, parts), default=1) == 1 or len(set(names)) < len(names):
        return None
    grids = {}
    for at in (1, -2):  # The step is a name's first number or its last.
        runs: dict[tuple[str, ...], dict[float, int]] = {}
        for j, each in enumerate(parts):
            runs.setdefault((*each[:at], *each[at + 1 :]), {})[float(each[at])] = j
        if all(len(run) * len(runs) == len(names) > len(runs) for run in runs.values()):
            grids[len(runs)] = np.array([*map(_in_time, runs.values())])
    # Numbers alone show no channels unless those are stated: 09:15 is one time.
    lettered = len({tuple(each[::2]) for each in parts}) > 1
    if lettered and channels == len(grids) == 1:
        return grids.popitem()[1]
    # One count may run through all channels, but t0.1 is pandas' name for a second t0.
    cells = grids.get(channels, None if any("." in each[1] for each in parts) else grids.get(1))
    if cells is None and (lettered or channels > 1):
        raise ValueError(
            f"The column names {names[0]!r} to {names[-1]!r} do not show {channels} channel(s) of "
            "equally many steps. Give their number, as in domain=TimeSeries(channels=3), drop "
            "columns that are no readings, or name them t0, t1 and on to go by position."
        )
    return cells


def _in_time(columns: dict[float, int]) -> list[int]:
    """Columns by their steps. A countdown keeps its order, and the dash of ax-1 is no sign."""
    steps = sorted(columns, reverse=max(columns) <= 0)
    return [columns[step] for step in (columns if steps[::-1] == list(columns) else steps)]
