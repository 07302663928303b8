"""Whatever holds the table, as the matrix of numbers whose columns are correlated."""

from math import prod
from typing import Any

import numpy as np
from scipy import sparse


def as_numbers(X: Any) -> Any:
    """A 2-D array or sparse matrix. Numbers pass as they are, keeping their precision."""
    if sparse.issparse(X):
        return X
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf" and X.ndim >= 2:
        return np.asarray(X).reshape(len(X), prod(X.shape[1:]))
    return np.asarray(X, dtype=float)
