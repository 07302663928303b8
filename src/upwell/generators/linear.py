"""Linear algebra that several methods share."""

import numpy as np

from upwell.runtime.types import Matrix, Vector

# float32 rounding leaves eigenvalues of about this share of the largest where the truth is 0.
_NOISE_FLOOR = 1e-6


def principal_axes(centred: Matrix, most: int | None = None) -> tuple[Matrix, Vector]:
    """Unit axes, as rows, and the variance along each, largest first. Empty axes are left out.

    The smaller of the two Gram matrices is decomposed, so wide data needs no d × d matrix.
    """
    rows, width = centred.shape
    gram = centred.T @ centred if width <= rows else centred @ centred.T
    squares, vectors = np.linalg.eigh(gram.astype(np.float64))
    kept = np.flatnonzero(squares > max(_NOISE_FLOOR * squares[-1], 1e-10 * rows))[::-1][:most]
    squares, axes = squares[kept], vectors[:, kept].T
    if width > rows:
        axes = (axes / np.sqrt(squares)[:, None]).astype(np.float32) @ centred
    # LAPACK's signs are arbitrary, and a change of units must not flip them.
    axes = axes * np.where(axes @ np.cos(np.arange(width)) < 0, -1, 1)[:, None]
    return np.ascontiguousarray(axes, np.float32), (squares / max(rows - 1, 1)).astype(np.float32)
