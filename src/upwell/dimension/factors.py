"""Factor models of a correlation matrix R: the minimum-residual fit and the varimax rotation."""

from functools import cached_property

import numpy as np
from scipy import linalg, optimize

from upwell.dimension.correlation import NEGLIGIBLE
from upwell.runtime.types import Floats

MIN_UNIQUENESS = 0.005


def is_low_rank(columns: int, rank: int) -> bool:
    """Whether factor fits go without the columns × columns matrix."""
    return columns > max(256, 4 * (rank + 1))


class FactorProblem:
    """R as BB'. Where `is_low_rank`, the `root` B must be R's principal components."""

    def __init__(self, root: Floats) -> None:
        self.root, self.low_rank = root, is_low_rank(*root.shape)
        self.sum_of_squares = float(np.sum((root.T @ root) ** 2))

    @cached_property
    def _matrix(self) -> Floats:
        return self.root @ self.root.T

    def start(self, factors: int) -> Floats:
        """The uniquenesses that a fit starts from."""
        if self.low_rank:
            return 1 - np.sum(self.root[:, :factors] ** 2, axis=1)
        # One minus the squared multiple correlations. The ridge admits a singular R.
        return 1 / np.diag(np.linalg.inv(self._matrix + NEGLIGIBLE * np.eye(len(self.root))))

    def reduced(self, uniqueness: Floats, count: int) -> tuple[Floats, Floats]:
        """The leading eigenvalues and eigenvectors of R − diag(uniqueness), largest first."""
        if not self.low_rank:
            return leading_eigenpairs(self._matrix - np.diag(uniqueness), count)
        # Rayleigh–Ritz on R's axes and the directions in which the diagonal pulls them. The
        # diagonal is at most 1 and the eigenvalues that matter are large, so that is enough.
        eigenvalues = np.einsum("ij,ij->j", self.root, self.root)
        axes = self.root / np.sqrt(eigenvalues)
        pulled = uniqueness[:, None] * axes
        pulled -= axes @ (axes.T @ pulled)
        strengths, directions = np.linalg.eigh(pulled.T @ pulled)
        keep = strengths > NEGLIGIBLE
        basis = np.hstack([axes, pulled @ (directions[:, keep] / np.sqrt(strengths[keep]))])
        projected = np.diag(np.pad(eigenvalues, (0, keep.sum())))
        projected -= basis.T @ (uniqueness[:, None] * basis)
        values, vectors = leading_eigenpairs(projected, count)
        return values, basis @ vectors


def leading_eigenpairs(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    """The `count` largest eigenvalues of a symmetric matrix and their vectors, largest first."""
    size = len(matrix)
    if 8 * count < size:
        values, vectors = linalg.eigh(matrix, subset_by_index=(size - count, size - 1))
        # LAPACK can return too few from inside a cluster of equal eigenvalues.
        if len(values) == count:
            return values[::-1], vectors[:, ::-1]
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1][:count], vectors[:, ::-1][:, :count]


def scale_axes(values: Floats, vectors: Floats) -> Floats:
    """Loadings from eigenpairs, with negative eigenvalues taken as zero."""
    return vectors * np.sqrt(np.maximum(values, 0))


def minres(problem: FactorProblem, factors: int) -> Floats:
    """The loadings L that, with uniquenesses u, minimise the squares of R − diag(u) − LL'."""

    def residual(uniqueness: Floats) -> tuple[float, Floats]:
        values, vectors = problem.reduced(uniqueness, factors)
        values = np.maximum(values, 0)
        squares = problem.sum_of_squares + uniqueness @ (uniqueness - 2) - values @ values
        return float(squares), 2 * (uniqueness + vectors**2 @ values - 1)

    fit = optimize.minimize(
        residual,
        np.clip(problem.start(factors), MIN_UNIQUENESS, 1),
        jac=True,
        method="L-BFGS-B",
        bounds=optimize.Bounds(MIN_UNIQUENESS, 1),
        options={"maxiter": 100, "ftol": 1e-10},
    )
    return scale_axes(*problem.reduced(fit.x, factors))


def factor_eigenvalues(problem: FactorProblem, count: int) -> Floats:
    """The leading eigenvalues of R once its diagonal holds a one-factor fit's communalities."""
    return problem.reduced(1 - minres(problem, 1)[:, 0] ** 2, count)[0]


def varimax(loadings: Floats) -> Floats:
    """Rotate loadings to maximise the variance of their squares, with Kaiser's normalisation."""
    lengths = np.linalg.norm(loadings, axis=1, keepdims=True)
    rotated = unit = loadings / np.maximum(lengths, NEGLIGIBLE)
    criterion = 0.0
    for _ in range(1000):
        squares = rotated**2
        left, singular, right = np.linalg.svd(unit.T @ (rotated * (squares - squares.mean(axis=0))))
        rotated = unit @ (left @ right)
        previous, criterion = criterion, singular.sum()
        if criterion <= previous * (1 + 1e-5):
            break
    return rotated * lengths
