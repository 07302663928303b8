"""Variables out of new rows, and back into them. Plain numbers move all at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from upwell.runtime.types import Floats, Indices, Mask
from upwell.tables.rules.variables import Number, Variable


class Access(NamedTuple):
    columns: Indices
    """For each variable, its column of the matrix if it is a plain number, and otherwise -1."""
    single: Indices
    """The plain numbers that are stored in 32 bits."""
    others: dict[int, Variable]
    gaps: Indices
    """The variables that are missing in some real row."""

    @classmethod
    def of(cls, variables: Sequence[Variable], real: Floats) -> "Access":
        plain = {k: v for k, v in enumerate(variables) if isinstance(v, Number) and v.is_plain}
        return cls(
            np.array([plain[k].column if k in plain else -1 for k in range(len(variables))]),
            np.array([k for k, each in plain.items() if each.valid.single], np.intp),
            {k: each for k, each in enumerate(variables) if k not in plain},
            np.flatnonzero(np.isnan(real).any(axis=1)),
        )

    def read(self, rows: NDArray[np.floating], parents: Floats) -> Floats:
        """The values by variable and row. A cell is missing where its parent's is."""
        cells = np.ascontiguousarray(rows.T[self.columns], float)
        if rows.dtype != np.float32:
            cells[self.single] = cells[self.single].astype(np.float32)
        for k, variable in self.others.items():
            cells[k] = parents[k] if variable.carried else variable.read(rows, parents[k])
        cells[self.gaps] += 0 * parents[self.gaps]
        return cells

    def write(self, rows: NDArray[np.floating], cells: Floats, changed: Mask) -> None:
        for k, variable in self.others.items():
            if len(where := np.flatnonzero(changed[k])):
                variable.write(rows, where, cells[k, where])
        at = np.flatnonzero(changed & (self.columns >= 0)[:, None])
        variables, where = np.divmod(at, len(rows))
        rows[where, self.columns[variables]] = cells.take(at)
