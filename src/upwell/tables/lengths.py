"""Sparse rows of unit length, as TF-IDF and hashed words have."""

import numpy as np
import scipy.sparse as sp

from upwell.runtime.types import Floats


def length_order(rows: sp.csr_array) -> int:
    """2 or 1 if every row that is not empty has length 1 in that norm, and otherwise 0."""
    for order in (2, 1) if rows.dtype.kind == "f" else ():
        lengths = _lengths(rows, order)
        if np.allclose(lengths[lengths != 0], 1, atol=1e-3):
            return order
    return 0


def rescale(rows: sp.csr_array, order: int) -> None:
    """Give the rows length 1. Those that have it keep their last digits, which may be levels."""
    lengths = _lengths(rows, order)
    rows.data /= np.where(abs(lengths - 1) < 1e-6, 1, lengths).repeat(np.diff(rows.indptr))


def _lengths(rows: sp.csr_array, order: int) -> Floats:
    # SciPy's norm would sort the user's matrix in place.
    powers = abs(rows.data.astype(float)) ** order
    sums = sp.csr_array((powers, rows.indices, rows.indptr), rows.shape).sum(axis=1)
    return np.asarray(sums ** (1 / order))
