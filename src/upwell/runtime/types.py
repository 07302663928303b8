"""Type aliases that several layers share."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Matrix = NDArray[np.float32]
"""Standardised rows, as the methods take and make them."""
Vector = NDArray[np.float32]
Seed = int | np.random.RandomState | np.random.Generator | None
