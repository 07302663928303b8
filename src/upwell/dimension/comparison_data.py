"""Comparison data (Ruscio and Roche 2012): add factors while simulated screes match better."""

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from upwell.dimension.correlation import Correlations
from upwell.dimension.criteria import Found
from upwell.dimension.factors import leading_eigenpairs, scale_axes
from upwell.dimension.outcome import UndefinedDimensionError
from upwell.runtime.types import Floats

POPULATION = 10_000
SAMPLES = 500
SIGNIFICANCE = 0.30
MAX_COLUMNS = 2_000
FAILED_TRIALS = 5
MAX_TRIALS = 100

# A population is float32 with one variable per row, the layout in which sorting is fastest.
Population = NDArray[np.float32]


def comparison_data(
    correlations: Correlations, max_factors: int | None, rng: np.random.Generator
) -> Found:
    """The last k whose population's samples match the eigenvalues better than those of k − 1."""
    if correlations.columns > MAX_COLUMNS:
        raise UndefinedDimensionError(
            f"it tunes a columns × columns matrix, and the limit is {MAX_COLUMNS:,} columns"
        )
    last = max(correlations.rank - 1, 1)
    last = min(last, max_factors or last)
    previous = None
    for factors in range(1, last + 1):
        errors = _scree_errors(correlations, build_population(correlations, factors, rng), rng)
        if previous is not None:
            test = stats.mannwhitneyu(errors, previous, alternative="less")
            if not test.pvalue < SIGNIFICANCE:
                return Found(factors - 1, at_end=False)
        previous = errors
    return Found(last, at_end=correlations.rank > 1)


def build_population(
    correlations: Correlations, factors: int, rng: np.random.Generator
) -> Population:
    """Rows with `factors` factors, the table's marginals and correlations tuned towards its own.

    Imposing the marginals distorts the correlations, so the factor model is fitted to a matrix
    that is corrected by the residual until that stops helping (Ruscio and Kaczetow 2008).
    """
    marginals = correlations.draw_rows(POPULATION, rng).T
    marginals = np.sort((marginals - marginals.mean(axis=1, keepdims=True)).astype("f4", order="C"))
    shared = rng.standard_normal((factors, POPULATION), np.float32)
    unique = rng.standard_normal(marginals.shape, np.float32)

    def trial(aim: Floats) -> tuple[Population, Floats]:
        loadings = np.clip(_principal_axes(aim, factors), -1, 1).astype(np.float32)
        uniqueness = np.maximum(1 - np.sum(loadings**2, axis=1, keepdims=True), 0)
        population = loadings @ shared + np.sqrt(uniqueness) * unique
        for variable, marginal in zip(population, marginals, strict=True):
            variable[variable.argsort()] = marginal
        return population, correlations.matrix - _unit_diagonal(population @ population.T)

    aim = correlations.matrix
    population, residual = trial(aim)
    failures = 0
    for _ in range(MAX_TRIALS):
        next_aim = aim + residual * 0.5**failures
        next_population, next_residual = trial(next_aim)
        if np.linalg.norm(next_residual) < np.linalg.norm(residual):
            aim, population, residual, failures = next_aim, next_population, next_residual, 0
        elif (failures := failures + 1) == FAILED_TRIALS:
            break
    return population


def _principal_axes(matrix: Floats, factors: int) -> Floats:
    """Loadings by iterated principal axes, the fit that the method prescribes."""
    reduced = matrix.copy()
    for _ in range(50):
        loadings = scale_axes(*leading_eigenpairs(reduced, factors))
        communalities = np.sum(loadings**2, axis=1)
        if np.abs(communalities - reduced.diagonal()).max() < 1e-3:
            break
        np.fill_diagonal(reduced, communalities)
    # An eigenvector's sign is arbitrary, and a flip would make trials differ by chance.
    return loadings * np.where(loadings[0] < 0, -1, 1)


def _scree_errors(
    correlations: Correlations, population: Population, rng: np.random.Generator
) -> Floats:
    """Each sample's root mean squared difference from the table's eigenvalues."""
    members = np.ascontiguousarray(population.T)
    rows = correlations.rows
    errors = np.empty(SAMPLES)
    for i in range(SAMPLES):
        if rows <= POPULATION:
            sample = members.take(rng.integers(POPULATION, size=rows), axis=0)
            # Subtracting a member first leaves a constant column at exactly zero.
            sample -= sample[0].copy()
            sample -= np.einsum("ij->j", sample) / rows  # quicker than `mean` on few columns
        else:
            # Weights stand for repeats, so the cost stops growing with the table.
            weights = rng.multinomial(rows, np.full(POPULATION, 1 / POPULATION)).astype("f4")
            sample = (members - weights @ members / rows) * np.sqrt(weights)[:, None]
        eigenvalues = np.linalg.eigvalsh(_unit_diagonal(sample.T @ sample))[::-1]
        errors[i] = np.sqrt(np.mean((eigenvalues - correlations.eigenvalues) ** 2))
    return errors


def _unit_diagonal(scatter: NDArray[np.float32]) -> Floats:
    """Correlations from a scatter matrix. A column that a sample left constant has none."""
    lengths = np.sqrt(scatter.diagonal(), dtype=np.float64)
    lengths[lengths == 0] = 1
    correlation = scatter / np.outer(lengths, lengths)
    np.fill_diagonal(correlation, 1)
    return correlation
