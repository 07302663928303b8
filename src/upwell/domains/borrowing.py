"""How much of the majority's variation pictures and series borrow."""

import numpy as np


def scaled_to_minority(borrowed: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Scale the majority's changes down to the minority's median size, unless that is 0.

    Sizes are first winsorised, since the largest come from pairs that could not be aligned.
    """
    axes = tuple(range(1, own.ndim))
    sizes, own_sizes = (np.sqrt(np.mean(x**2, axis=axes)) + 1e-12 for x in (borrowed, own))
    theirs, ours = np.median(sizes), np.median(own_sizes)
    factor = np.minimum(1.25 * theirs / sizes, 1) * (ours / theirs if 1e-6 < ours < theirs else 1)
    return borrowed * np.expand_dims(factor.astype(borrowed.dtype), axes)
