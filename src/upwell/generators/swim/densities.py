"""Fit SWIM's two flexible densities to a bounded sample of the whitened majority."""

import numpy as np

from upwell.generators.neighbours import squared_distances
from upwell.generators.swim.mixture import Mixture, normalise_logs
from upwell.runtime.types import Matrix

FITTED_ROWS = 1024
FULL_COVARIANCE_AXES = 16
_EM_STEPS = 8
_LEAST_VARIANCE = 1e-3


def fit_gmm(
    rows: Matrix, white: Matrix, leading_axes: Matrix, components: int, rng: np.random.Generator
) -> Mixture:
    """Full covariances within the leading axes, and one variance each for all other directions."""
    from sklearn.cluster import kmeans_plusplus  # slow to import, and no other method needs it

    leading = white @ leading_axes.T
    axes, others = len(leading_axes), white.shape[1] - len(leading_axes)
    other_norms = (white**2).sum(axis=1) - (leading**2).sum(axis=1)
    # Whitening squashes the very direction that separates clusters, so start from plain rows.
    components = min(components, max(len(rows) // 10, 1))
    centres = kmeans_plusplus(rows, components, random_state=rng.integers(2**32))[0]
    labels = squared_distances(rows, centres).argmin(axis=1)
    shares = (labels[:, None] == np.unique(labels)).astype(np.float32)
    for _ in range(_EM_STEPS):
        sizes = shares.sum(axis=0) + np.float32(1e-6)
        means = shares.T @ white / sizes[:, None]
        leading_means = means @ leading_axes.T
        centred = leading - leading_means[:, None]
        scatter = (centred * shares.T[:, :, None]).transpose(0, 2, 1) @ centred
        # A prior of one row with the majority's covariance keeps a component from collapsing.
        variances, rotations = np.linalg.eigh((scatter + np.eye(axes)) / (sizes + 1)[:, None, None])
        other_means = (means**2).sum(axis=1) - (leading_means**2).sum(axis=1)
        rest = (other_norms @ shares - sizes * other_means + others) / (sizes + 1) / max(others, 1)
        rest = np.maximum(rest, _LEAST_VARIANCE) if others else np.ones(len(sizes))
        log_determinants = np.log(variances).sum(axis=1) + others * np.log(rest)
        log_weights = np.log(sizes / len(white)) - log_determinants / 2
        parts = means, rotations.mT @ leading_axes, 1 / rest, 1 / variances - 1 / rest[:, None]
        mixture = Mixture(*(part.astype(np.float32) for part in (*parts, log_weights)))
        shares, _ = mixture.responsibilities(white)
    return mixture


def fit_rbf(white: Matrix, centres: int) -> Mixture:
    """Round kernels on a sample of rows, whose width maximises the leave-one-out likelihood."""
    means = white[np.unique(np.linspace(0, len(white) - 1, centres).astype(np.intp))]
    distances = squared_distances(white, means)
    # A row's own kernel, or a copy's, would drive the width to 0.
    distances[distances < 1e-4 * (1 + distances.mean())] = 1e30
    distances = distances[distances.min(axis=1) < 1e30]
    variance, width = 1.0, max(int(np.sum(np.ptp(white, axis=0) > 1e-3)), 1)
    for _ in range(_EM_STEPS if len(distances) else 0):
        shares, _ = normalise_logs(distances / np.float32(-2 * variance))
        spread = np.einsum("ij,ij->", shares, np.where(distances < 1e30, distances, 0))
        variance = max(float(spread) / (len(distances) * width), _LEAST_VARIANCE)
    no_axes, zeros = means[:, None][:, :0].copy(), np.zeros(len(means), np.float32)
    return Mixture(means, no_axes, zeros + 1 / variance, no_axes[:, :, 0].copy(), zeros)
