import numpy as np
import pytest

from upwell.dimension import reference
from upwell.dimension.factors import FactorProblem, factor_eigenvalues
from upwell.dimension.reference import RandomReference


def correlations_of_noise(rows, columns, count):
    rng = np.random.default_rng(1)
    return [np.corrcoef(rng.standard_normal((columns, rows))) for _ in range(count)]


@pytest.mark.parametrize("shape", [(200, 10), (8, 40), (600, 120), (120, 120), (25, 150), (4, 150)])
def test_curves_match_those_of_whole_random_tables(shape):
    rank = min(shape[0] - 1, shape[1])
    draws = np.linalg.eigvalsh(correlations_of_noise(*shape, 100))[:, ::-1][:, :rank]
    curves, scatter = RandomReference(*shape, seed=0), draws.std(axis=0)
    assert np.all(np.abs(curves.component_mean - draws.mean(axis=0)) < 0.7 * scatter + 0.003)
    quantile = np.quantile(draws, 0.95, axis=0)
    assert np.all(np.abs(curves.component_quantile - quantile) < 2 * scatter + 0.003)
    assert np.mean((curves.component_quantile - curves.component_mean) / scatter) > 1


@pytest.mark.parametrize("shape", [(600, 120), (25, 150)])
def test_perturbation_matches_real_one_factor_fits(shape):
    rank = min(shape[0] - 1, shape[1])
    matrices = correlations_of_noise(*shape, 5)
    roots = [vectors * np.sqrt(values.clip(0)) for values, vectors in map(np.linalg.eigh, matrices)]
    fitted = np.array([factor_eigenvalues(FactorProblem(root), rank) for root in roots])
    components = np.linalg.eigvalsh(matrices)[:, ::-1][:, :rank]
    perturbed = RandomReference(*shape, seed=0)._perturbed(components)
    assert np.abs(perturbed - fitted).max() < 0.01 * fitted.max()


def test_cost_does_not_depend_on_the_longer_side():
    tall = RandomReference(10**12, 20, seed=0).component_mean
    wide = RandomReference(20, 10**12, seed=0).component_mean
    assert tall == pytest.approx(np.ones(20), abs=1e-4)
    assert wide == pytest.approx(np.full(19, 10**12 / 19), rel=1e-4)


def test_comp_and_pa_share_their_draws(monkeypatch):
    drawn = []
    draw = RandomReference._eigenvalues
    monkeypatch.setattr(RandomReference, "_eigenvalues", lambda s, i: drawn.append(i) or draw(s, i))
    curves = RandomReference(50, 5, seed=0)
    assert curves.component_quantile[0] > curves.component_mean[0]
    assert drawn == list(range(reference.MEAN_DRAWS))
