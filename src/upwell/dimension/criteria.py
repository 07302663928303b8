"""The estimators that score k = 1, 2, ... factors and take the best: MAP, VSS, BIC and ABIC."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from upwell.dimension.correlation import NEGLIGIBLE, Correlations
from upwell.dimension.factors import FactorProblem, varimax
from upwell.dimension.outcome import UndefinedDimensionError
from upwell.runtime.types import Floats

# With no cap given, a search over factor fits ends after this many without a better score.
PATIENCE = 20


class Found(NamedTuple):
    """The best number of factors, and whether no larger number could be scored."""

    factors: int
    at_end: bool


def search(
    losses: Iterator[float],
    max_factors: int | None,
    *,
    floor: Callable[[int], float] = lambda factors: -np.inf,
    patience: float = PATIENCE,
) -> Found:
    """The k with the least loss. `floor(k)` bounds the loss from below for k and beyond."""
    best, least, factors = 0, np.inf, 0
    for factors, loss in enumerate(islice(losses, max_factors), start=1):
        if loss < least:
            best, least = factors, loss
        elif floor(factors + 1) >= least or (max_factors is None and factors - best >= patience):
            break
    if best == 0:
        raise UndefinedDimensionError("not even one factor can be scored on these columns")
    return Found(best, at_end=best == factors)


def degrees_of_freedom(columns: int, factors: int) -> float:
    """The correlations that a factor model leaves over to test it."""
    return ((columns - factors) ** 2 - (columns + factors)) / 2


def average_partials(correlations: Correlations) -> Iterator[float]:
    """The mean squared correlation that is left after each further principal component."""
    loadings, p = correlations.loadings, correlations.columns
    remainder = None if correlations.is_wide else correlations.matrix.copy()
    variances = np.ones(p)
    for k in range(1, correlations.rank):
        component = loadings[:, k - 1]
        variances -= component**2
        if variances.min() < NEGLIGIBLE:
            return
        if remainder is None:
            rest = loadings[:, k:] / np.sqrt(variances)[:, None]
            squares = float(np.sum((rest.T @ rest) ** 2))
        else:
            remainder -= np.outer(component, component)
            squares = float((1 / variances) @ remainder**2 @ (1 / variances))
        yield (squares - p) / (p * (p - 1))


def minimum_average_partial(correlations: Correlations, max_factors: int | None) -> Found:
    """Velicer's MAP (1976), searched until no larger k can win."""
    p, rank = correlations.columns, correlations.rank

    def welch_bound(factors: int) -> float:
        """p unit vectors in few dimensions cannot all be far from parallel."""
        return (p / max(rank - factors, 1) - 1) / (p - 1)

    return search(average_partials(correlations), max_factors, floor=welch_bound, patience=np.inf)


def simple_structure(problem: FactorProblem, loadings: Floats) -> float:
    """VSS (Revelle and Rocklin 1979): the share of R that each column's main factor explains."""
    rotated = varimax(loadings)
    main = np.abs(rotated).argmax(axis=1)
    simple = rotated * (main[:, None] == np.arange(rotated.shape[1]))
    model_squares = np.sum(np.sum(simple**2, axis=0) ** 2)
    return (
        float(2 * np.sum((problem.root.T @ simple) ** 2) - model_squares) / problem.sum_of_squares
    )


def chi_square(correlations: Correlations, loadings: Floats) -> float:
    """The likelihood-ratio statistic of a factor model, with Bartlett's correction."""
    p, factors = loadings.shape
    model = loadings @ loadings.T
    np.fill_diagonal(model, 1)
    ratio = np.linalg.solve(model, correlations.matrix)
    sign, log_determinant = np.linalg.slogdet(ratio)
    misfit = np.trace(ratio) - log_determinant - p
    # Communalities above 1 can make a model that is no correlation matrix and has no likelihood.
    if sign <= 0 or misfit < -NEGLIGIBLE:
        return np.inf
    return float(misfit) * (correlations.rows - 1 - (2 * p + 5) / 6 - 2 * factors / 3)
