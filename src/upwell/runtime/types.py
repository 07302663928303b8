"""Type aliases that several layers share."""

from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    from scipy.sparse import sparray, spmatrix

TableLike: TypeAlias = "ArrayLike | sparray | spmatrix"
"""A table in memory. Frames of pandas, polars and Arrow count as array-like."""

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Matrix = NDArray[np.float32]
"""Standardised rows, as the methods take and make them."""
Vector = NDArray[np.float32]
Seed = int | np.random.RandomState | np.random.Generator | None
