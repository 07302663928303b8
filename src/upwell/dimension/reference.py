"""Eigenvalues that chance alone gives. They depend only on the shape, so no table is drawn."""

from functools import cached_property

import numpy as np
from scipy import linalg

from upwell.dimension.factors import FactorProblem, factor_eigenvalues
from upwell.runtime.types import Floats

QUANTILE = 0.95
QUANTILE_DRAWS = 20
MEAN_DRAWS = 100
# Up to here whole correlation matrices are drawn. Beyond it their eigenvalues are drawn directly,
# with an error that falls with the column count and is already far inside the draws' own scatter.
MAX_EXACT_COLUMNS = 100


class RandomReference:
    """Curves for a table of independent standard normal columns, from one shared set of draws.

    Each curve has min(rows − 1, columns) entries: the other eigenvalues are zero. Each draw has
    its own random stream, so that no curve depends on which others were asked for.
    """

    def __init__(self, rows: int, columns: int, seed: int) -> None:
        self._freedom = rows - 1
        self._columns = columns
        self._rank = min(self._freedom, columns)
        self._seed = seed

    @cached_property
    def component_quantile(self) -> Floats:
        """The 0.95 quantile of each correlation eigenvalue: Comp's reference."""
        return np.quantile(self._first_draws, QUANTILE, axis=0)

    @cached_property
    def component_mean(self) -> Floats:
        """The mean of each correlation eigenvalue: the reference of PA, OC and AF."""
        further = [self._eigenvalues(draw) for draw in range(QUANTILE_DRAWS, MEAN_DRAWS)]
        return np.vstack([self._first_draws, *further]).mean(axis=0)

    @cached_property
    def factor_quantile(self) -> Floats:
        """The 0.95 quantile of each factor eigenvalue: Fact's reference."""
        if self._columns > MAX_EXACT_COLUMNS:
            return np.quantile(self._perturbed(self._first_draws), QUANTILE, axis=0)
        draws = [
            factor_eigenvalues(FactorProblem(self._root(draw)), self._rank)
            for draw in range(QUANTILE_DRAWS)
        ]
        return np.quantile(draws, QUANTILE, axis=0)

    @cached_property
    def _first_draws(self) -> Floats:
        return np.array([self._eigenvalues(draw) for draw in range(QUANTILE_DRAWS)])

    def _eigenvalues(self, draw: int) -> Floats:
        if self._columns > MAX_EXACT_COLUMNS:
            return self._wishart_eigenvalues(draw)
        root = self._root(draw)
        return linalg.eigvalsh(root.T @ root)[::-1]

    def _root(self, draw: int) -> Floats:
        """B of an exact draw R = BB', from Bartlett's triangular root of the scatter matrix."""
        rng = np.random.default_rng([self._seed, draw])
        root = np.triu(rng.standard_normal((self._rank, self._columns)))
        np.fill_diagonal(root, np.sqrt(rng.chisquare(self._freedom - np.arange(self._rank))))
        return (root / np.linalg.norm(root, axis=0)).T

    def _wishart_eigenvalues(self, draw: int) -> Floats:
        """A scatter matrix's eigenvalues, from its bidiagonal root (Silverstein 1985).

        Unit variances leave the eigenvalues a little less spread than a scatter matrix's. A longer
        table does the same, so the length is set to give them a correlation matrix's expected sum
        of squares, once they are scaled to its sum.
        """
        rng, rank = np.random.default_rng([self._seed, draw]), self._rank
        excess = (rank - 1) / max(self._freedom, self._columns)
        length = (rank + 1 - 2 * (1 + excess) / rank) / excess
        steps = np.arange(rank)
        diagonal, below = rng.chisquare(length - steps), rng.chisquare(rank - steps[1:])
        values = linalg.eigvalsh_tridiagonal(
            diagonal + np.pad(below, (1, 0)), np.sqrt(diagonal[:-1] * below), lapack_driver="sterf"
        )
        return values[::-1] * (self._columns / values.sum())

    def _perturbed(self, eigenvalues: Floats) -> Floats:
        """Factor eigenvalues, to first order in the communalities, which are small for noise."""
        # The expected sum of v²w² over two eigenvectors' entries; three times that when v = w.
        overlap = self._freedom / (self._freedom + 2) / self._columns
        first = (eigenvalues[:, :1] - 1) / (1 - 3 * overlap)
        return np.hstack([first, eigenvalues[:, 1:] - 1 + first * overlap])
