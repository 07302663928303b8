"""One-hot blocks: groups of two-valued columns that take only the patterns seen in real rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from upwell.runtime.types import Floats, Indices, Mask

# Neighbouring blocks may merge into one run. More hot cells than this are unrelated flags.
MOST_HOT = 4


class Blocks(NamedTuple):
    """Nested lists, flattened for the compiled kernel. List i is values[starts[i]:starts[i+1]]."""

    column_starts: Indices
    columns: Indices
    pattern_starts: Indices
    """The patterns of each block."""
    hot_starts: Indices
    hot_columns: Indices
    """The hot columns of each pattern."""

    @classmethod
    def learn(cls, raw: Floats, high: Floats, groups: Sequence[Indices]) -> "Blocks":
        patterns_per_block, patterns = [], []
        at_high, missing = raw == high, np.isnan(raw)
        for group in groups:
            hot, complete = at_high[:, group], ~missing[:, group].any(axis=1)
            hot = hot[complete] if complete.any() else hot
            first, _ = distinct_patterns(hot)
            patterns_per_block.append(len(first))
            patterns += [group[hot[row]] for row in first]
        return cls(*_flatten(groups), _starts(patterns_per_block), *_flatten(patterns))


def distinct_patterns(hot: Mask) -> tuple[Indices, Indices]:
    """The first row of each pattern, and each row's pattern."""
    packed = np.packbits(np.ascontiguousarray(hot), axis=1)
    if (width := packed.shape[1]) > 2:
        return np.unique(packed.view(f"V{width}")[:, 0], True, True)[1:]
    return np.unique(packed.view(f">u{width}")[:, 0].astype(np.uint16), True, True)[1:]


def find_blocks(hot: Mask, columns: Indices) -> list[Indices]:
    """Runs of two-valued `columns` in which no two neighbours are hot in the same row.

    A true block is never cut this way. Two may merge, which is safe, since only seen patterns
    are written.
    """
    cuts = np.flatnonzero((hot[:, 1:] & hot[:, :-1]).any(axis=0)) + 1
    runs = []
    for run in np.split(np.arange(len(columns)), cuts):
        if len(run) > 1:
            per_row = hot[:, run].sum(axis=1)
            if per_row.max() <= MOST_HOT or per_row.min() == per_row.max():
                runs.append(columns[run])
            else:
                runs += _exclusive_runs(hot[:, run], columns[run])
    return runs


def _exclusive_runs(hot: Mask, columns: Indices) -> list[Indices]:
    """Cut a long run wherever a row would get a second hot cell."""
    cuts, taken = [], np.zeros(len(hot), bool)
    for position, column in enumerate(hot.T):
        if (taken & column).any():
            cuts.append(position)
            taken[:] = False
        taken |= column
    return [run for run in np.split(columns, cuts) if len(run) > 1]


def _starts(lengths: Sequence[int]) -> Indices:
    return np.array([0, *lengths], np.intp).cumsum()


def _flatten(lists: Sequence[Indices]) -> tuple[Indices, Indices]:
    return _starts([len(item) for item in lists]), np.concatenate([np.empty(0, np.intp), *lists])


NO_BLOCKS = Blocks.learn(np.empty((0, 0)), np.empty(0), [])
