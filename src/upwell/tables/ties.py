"""Columns that a category decides, as a degree decides the years of study or a town its county."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from upwell.runtime.types import Floats, Indices
from upwell.tables.blocks import distinct_patterns

_MOST_BLOCKS, _TRIAL_ROWS = 64, 128
_FEWEST_CONFIRMING_ROWS = 30


class Tie(NamedTuple):
    block: Indices
    hot: NDArray[np.float32]
    """The block's patterns."""
    followers: Indices
    values: Floats
    """The followers' values for each pattern."""

    def write(self, high: Floats, out: NDArray[Any]) -> None:
        hot = (out[:, self.block] == high[self.block].astype(out.dtype)).astype(np.float32)
        patterns = (hot @ self.hot.T - self.hot.sum(axis=1) / 2).argmax(axis=1)
        out[:, self.followers] = self.values[patterns]


def find_ties(
    raw: Floats, high: Floats, blocks: Sequence[Indices], few_valued: Indices
) -> list[Tie]:
    """The blocks and `few_valued` columns that have one value for each level of some block."""
    blocks = sorted(blocks, key=len, reverse=True)[:_MOST_BLOCKS]
    free = [*blocks, *few_valued[: _MOST_BLOCKS * 4, None]]
    ties, at_high = [], raw == high
    for block in blocks:
        if not any(block is columns for columns in free):
            continue
        free = [columns for columns in free if columns is not block]
        rows = np.flatnonzero(~np.isnan(raw[:, block[0]]))
        hot = at_high[:, block][rows]
        first, pattern = distinct_patterns(hot)
        examples = raw[rows[first]]
        # A few rows rule out nearly every candidate, before all of them are read.
        agrees = (raw[rows[:_TRIAL_ROWS]] == examples[pattern[:_TRIAL_ROWS]]).all(axis=0)
        tied = [
            agrees[c].all()
            and np.array_equal(raw[np.ix_(rows, c)], examples[:, c][pattern])
            and _confirmed(examples[:, c], pattern)
            for c in free
        ]
        if any(tied):
            followers = np.concatenate([c for c, yes in zip(free, tied, strict=True) if yes])
            ties.append(
                Tie(block, hot[first].astype(np.float32), followers, examples[:, followers])
            )
            free = [c for c, yes in zip(free, tied, strict=True) if not yes]
    return ties


def _confirmed(values: Floats, pattern: Indices) -> bool:
    """Whether enough rows repeat a level, beside the commonest value's, to rule out luck."""
    if not len(values):
        return False
    value = np.unique(values, axis=0, return_inverse=True)[1].ravel()
    repeats = np.bincount(value, np.bincount(pattern) - 1)
    return bool(repeats.sum() - repeats.max() >= _FEWEST_CONFIRMING_ROWS)
