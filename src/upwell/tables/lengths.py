"""Sparse rows of unit length, as TF-IDF and hashed words have."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from upwell.runtime.types import Floats


def length_order(rows: sp.csr_array) -> int:
    """2 or 1 if every row that is not empty has length 1 in that norm, and otherwise 0."""
    for order in (2, 1) if rows.dtype.kind == "f" else ():
        lengths = _lengths(rows.data, rows.indptr, order)
        if (abs(lengths - 1) < 1e-3)[lengths != 0].all():
            return order
    return 0


def rescale(data: NDArray[Any], starts: NDArray[Any], order: int) -> None:
    """Give CSR rows length 1. Those that have it keep their last digits, which may be levels."""
    lengths = _lengths(data, starts, order)
    data /= np.where(abs(lengths - 1) < 1e-6, 1, lengths).repeat(np.diff(starts))


@np.errstate(over="ignore")
def _lengths(data: NDArray[Any], starts: NDArray[Any], order: int) -> Floats:
    # SciPy's norm would sort the user's matrix in place.
    powers = np.append(abs(data[: starts[-1]].astype(float)) ** order, 0)
    sums = np.where(starts[1:] > starts[:-1], np.add.reduceat(powers, starts[:-1]), 0)
    return sums ** (1 / order)
