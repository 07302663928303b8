"""The manifold paper's PCA method in the feature space of an RBF kernel."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh
from scipy.spatial.distance import pdist, squareform
from sklearn.utils.extmath import svd_flip

from upwell.generators.linear import principal_axes
from upwell.generators.neighbours import squared_distances
from upwell.generators.subsets import at_most, distinct
from upwell.runtime.random import normals
from upwell.runtime.types import Indices, Matrix

MAX_LANDMARKS = 256
KEPT_VARIANCE = 0.99
PRE_IMAGE_STEPS = 8
# By default the kernel falls to 1/e at twice the usual distance to this nearest neighbour.
WIDTH_NEIGHBOUR = 5
BETA = 0.5


@dataclass(frozen=True)
class KernelPCAModel:
    """Noise is added to a parent's kernel scores, and the nearest pre-image is found."""

    origin: Matrix
    span: Matrix  # the axes that the landmarks span: a row is origin + coordinates @ span
    coordinates: Matrix
    landmarks: Matrix
    gamma: float
    axes: Matrix  # the kernel's principal axes, as weights on the landmarks' images
    mean_scores: Matrix
    noise: Matrix

    def sample(self, parents: Indices, key: int) -> Matrix:
        starts = self.coordinates[parents]
        scores = _exp(squared_distances(starts, self.landmarks) * -self.gamma) @ self.axes.T
        scores -= self.mean_scores
        scores += self.noise * normals(key, *scores.shape)
        weights = scores @ self.axes + np.float32(1 / len(self.landmarks))
        found = pre_image(weights, self.landmarks, self.gamma, starts)
        return found @ self.span + self.origin


def fit_kernel_pca(
    minority: Matrix,
    rng: np.random.Generator,
    *,
    gamma: float | None = None,
    n_components: int | None = None,
    beta: float = BETA,
) -> KernelPCAModel:
    """Kernel PCA of a bounded sample of the minority rows, which must not all be alike."""
    chosen = at_most(MAX_LANDMARKS, distinct(minority)[0], rng)
    origin = chosen.mean(axis=0, dtype=np.float64).astype(np.float32)
    # A pre-image is a weighted sum of landmarks, so their span holds every answer. A class that
    # is tight beside the table's spread is enlarged, so as not to be taken for rounding error.
    span, _ = principal_axes((chosen - origin) / np.abs(chosen - origin).max())
    landmarks, coordinates = (chosen - origin) @ span.T, (minority - origin) @ span.T
    squared = squareform(pdist(landmarks, "sqeuclidean"))
    if gamma is None:
        to_neighbour = np.sort(squared, axis=1)[:, min(WIDTH_NEIGHBOUR, len(squared) - 1)]
        gamma = 0.25 / float(np.median(to_neighbour[to_neighbour > 0]))

    if gamma * squared.max() < 1e-3 or gamma * squared[squared > 0].min() > 10:
        raise ValueError(
            f"With gamma={gamma:g} the kernel finds the rare rows all alike or all unrelated. "
            f"Leave it out, or try about {1 / squared.mean():.2g}."
        )

    kernel = np.exp(-gamma * squared)
    means = kernel.mean(axis=0)
    values, vectors = eigh(kernel - means - means[:, None] + means.mean())
    values, vectors = values[::-1], vectors[:, ::-1]
    count = n_components or 1 + np.searchsorted(values.cumsum(), KEPT_VARIANCE * values.sum())
    count = min(count, np.count_nonzero(values > 1e-6 * values[0]))
    vectors = svd_flip(vectors, None)[0]  # so that a change of units cannot flip the signs
    axes = (vectors[:, :count] / np.sqrt(values[:count])).T
    noise = np.sqrt(beta * values[:count] / len(landmarks))
    weights = (part.astype(np.float32) for part in (axes, axes @ means, noise))
    return KernelPCAModel(origin, span, coordinates, landmarks, gamma, *weights)


def _exp(exponent: Matrix) -> Matrix:
    # The floor keeps clear of subnormal numbers, which are slow.
    return np.exp(exponent.clip(-60, 0, out=exponent), out=exponent)


def pre_image(weights: Matrix, landmarks: Matrix, gamma: float, starts: Matrix) -> Matrix:
    """The points whose images are nearest to the weighted sums of the landmarks' images.

    That is to maximise sum_i w_i k(z, x_i). The usual fixed point (Mika et al., 1999) divides by
    this sum, and flies off when negative weights bring it near 0. Dividing by the sum of absolute
    terms has the same fixed points, and no step is longer than the way to the farthest landmark.
    """
    points, scaled = starts.copy(), 2 * gamma * landmarks.T
    norms = gamma * np.vecdot(landmarks, landmarks)
    for _ in range(PRE_IMAGE_STEPS):
        pull = points @ scaled  # the log kernel, up to a term per point, which cancels
        pull -= norms
        pull -= pull.max(axis=1, keepdims=True)
        pull = _exp(pull)
        pull *= weights
        slope = pull @ landmarks - pull.sum(axis=1, keepdims=True) * points
        points += slope / (np.abs(pull, out=pull).sum(axis=1, keepdims=True) + np.float32(1e-30))
    return points
