import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from upwell.generators.manifolds.autoencoder import fit_autoencoder
from upwell.generators.manifolds.autoencoder_training import encode, gradient, train


def circle(count, rng):
    angles = rng.uniform(0, 2 * np.pi, count)
    return np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32)


def off_circle(points):
    return np.abs(np.linalg.norm(points, axis=1) - 1).mean()


def with_ones(rows):
    return np.column_stack([rows, np.ones(len(rows), np.float32)])


def loss(net, noisy, clean):
    """Equation 3 and its squared error, written out in float64."""
    z = noisy @ net[0, :, :-1]
    return np.sum((with_ones(z / np.sqrt(1 + z**2)) @ net[1].T - clean) ** 2) / 2


@settings(max_examples=25)
@given(st.integers(1, 6), st.integers(1, 5), st.integers(1, 5), st.integers(0, 100))
def test_gradient_matches_finite_differences(rows, width, hidden, seed):
    rng = np.random.default_rng(seed)
    net = rng.standard_normal((2, width + 1, hidden + 1), np.float32)
    clean = with_ones(rng.standard_normal((rows, width), np.float32))
    noisy, _ = encode(net, clean, 0.5, seed)
    steps = 1e-6 * np.eye(net.size).reshape(-1, *net.shape)
    expected = [(loss(net + h, noisy, clean) - loss(net - h, noisy, clean)) / 2e-6 for h in steps]
    found = gradient(net, clean, 0.5, seed).ravel()
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-4)


def test_noisy_points_are_mapped_closer_to_the_manifold():
    rng = np.random.default_rng(0)
    net = train(with_ones(circle(200, rng)), 20, 400, 0.2, key=0)
    noisy, hidden = encode(net, with_ones(circle(1000, rng)), 0.2, 1)
    assert off_circle(hidden @ net[1, :2].T) < off_circle(noisy[:, :2]) / 3


def test_new_rows_move_along_the_manifold_and_not_off_it():
    rng = np.random.default_rng(0)
    minority, parents = circle(200, rng), np.arange(2000) % 200
    rows = fit_autoencoder(minority, rng).sample(parents, 1)
    assert off_circle(rows) < np.linalg.norm(rows - minority[parents], axis=1).mean() / 3


def test_held_out_denoising_stays_closer_to_the_manifold_than_the_papers_rule():
    def distance(selection, seed):
        rng = np.random.default_rng(seed)
        model = fit_autoencoder(circle(100, rng), rng, selection=selection)
        return off_circle(model.sample(np.arange(1000) % 100, 1))

    ours, papers = (
        [distance(rule, s) for s in range(5)] for rule in ("denoising", "reconstruction")
    )
    assert np.mean(ours) < 0.8 * np.mean(papers)


@pytest.mark.parametrize("selection", ["denoising", "reconstruction"])
def test_the_search_keeps_to_its_ranges_and_picks_by_error(selection):
    rng = np.random.default_rng(0)
    ranges = {"hidden_units": (2, 9), "epochs": (5, 80), "noise": (0.1, 0.9)}
    model = fit_autoencoder(circle(30, rng), rng, n_candidates=6, selection=selection, **ranges)
    assert len(model.errors) == 6
    assert all(2 <= h <= 9 and 5 <= e <= 80 and 0.1 <= n <= 0.9 for h, e, n in model.errors)
    slack = 1.1 if selection == "denoising" else 1
    assert model.errors[model.settings] <= slack * min(model.errors.values())


def test_column_scaling_is_undone():
    minority = circle(25, np.random.default_rng(0))
    units, offset = np.float32([1000, 0.01]), np.float32([-500, 0.2])
    plain, scaled = (
        fit_autoencoder(rows, np.random.default_rng(1)).sample(np.arange(25), 2)
        for rows in (minority, minority * units + offset)
    )
    np.testing.assert_allclose((scaled - offset) / units, plain, atol=0.01)


def test_more_noise_moves_rows_further():
    minority = np.random.default_rng(0).standard_normal((25, 512), np.float32)
    spreads = [
        fit_autoencoder(minority, np.random.default_rng(0), sigma=sigma)
        .sample(np.zeros(200, np.intp), 0)
        .std(axis=0)
        .mean()
        for sigma in (0.1, 1.0)
    ]
    assert spreads[1] > 3 * spreads[0] > 0
