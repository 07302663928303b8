"""Type aliases that several layers share."""

from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    from narwhals.typing import IntoDataFrame
    from scipy.sparse import sparray, spmatrix

TableLike: TypeAlias = "ArrayLike | IntoDataFrame | sparray | spmatrix"
"""A table in memory, in any container that a user may bring."""

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Matrix = NDArray[np.float32]
"""Standardised rows, as the methods take and make them."""
Vector = NDArray[np.float32]
Seed = int | np.random.RandomState | np.random.Generator | None
