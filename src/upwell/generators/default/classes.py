"""The compressed rows of several classes, and the moments of each."""

from typing import NamedTuple

import numpy as np

from upwell.generators.default.tails import Tails
from upwell.runtime.compiler import kernel
from upwell.runtime.types import Indices, Matrix, Vector


class Classes(NamedTuple):
    rows: Matrix
    edges: Indices
    """Class k is rows `edges[k]` to `edges[k + 1]`."""
    sizes: Indices
    means: Matrix
    scatters: Matrix
    """Sums of squared deviations from the class's mean."""

    @classmethod
    def compress(
        cls, rows: Matrix, starts: Indices, sizes: Indices, tails: Tails, to_median: bool
    ) -> "Classes":
        """A value beyond a limit counts as that limit or, with `to_median`, as the median."""
        edges = np.concatenate([[0], sizes.cumsum()])
        out = np.empty((edges[-1], rows.shape[1]), np.float32)
        means, scatters = np.zeros((2, len(sizes), rows.shape[1]), np.float32)
        _compress(rows, starts, edges, to_median, *tails, out, means, scatters)
        return cls(out, edges, sizes, means, scatters)


@kernel(fastmath=True, error_model="numpy")
def _compress(
    rows: Matrix,
    starts: Indices,
    edges: Indices,
    to_median: bool,
    medians: Vector,
    curvatures: Vector,
    low: Vector,
    high: Vector,
    out: Matrix,
    means: Matrix,
    scatters: Matrix,
) -> None:
    """The moments are Welford's (1962)."""
    f = np.float32
    for k in range(len(starts)):
        for i in range(edges[k + 1] - edges[k]):
            source, target, weight = (
                np.uint64(starts[k] + i),
                np.uint64(edges[k] + i),
                f(1 / (i + 1)),
            )
            for j in range(len(low)):
                x = rows[source, j] if rows[source, j] > low[j] else low[j]
                x = x if x < high[j] else high[j]
                x = f(0) if to_median & (x != rows[source, j]) else x - medians[j]
                y = f(2) * x / (f(1) + np.sqrt(f(1) + f(4) * curvatures[j] * abs(x)))
                out[target, j], step = y, y - means[k, j]
                means[k, j] += weight * step
                scatters[k, j] += step * (y - means[k, j])
