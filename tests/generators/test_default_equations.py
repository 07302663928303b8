"""The default against docs/methods.md, whose equations are restated here in plain NumPy."""

import re
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from upwell import Oversampler
from upwell.generators.base import Majority, Minorities
from upwell.generators.default.fit import Borrowing
from upwell.generators.default.tuning import STEPS
from upwell.generators.default.tuning import TUNING as T
from upwell.runtime.random import cell_bits, row_bits, unit

SPREAD, MAJORITY_ROWS = 1.3, 5000


@pytest.fixture(
    params=[(1, 5, 0), (1, 80, 0), (4, 6, 0), (12, 90, 0), (40, 3, 30), (30, 12, 9)],
    ids=lambda case: "{} rows, {} columns, clusters {} apart".format(*case),
)
def case(request):
    """Simulated skewed columns, two majority classes, and the model fitted to them."""
    m, d, apart = request.param
    rng = np.random.default_rng(m + d)
    rows = rng.gamma(2, size=(200, d)) + np.repeat([[0], [0.5]], 100, axis=0)
    minority = (
        0.3 + rng.gamma(2, size=(m, d)) + apart * np.outer(np.arange(m) % 2, np.arange(d) < 4)
    )
    rows[:, 2], minority[:, 2] = rows[:, 2].round(), minority[:, 2].round()
    groups = np.r_[0, 0, 2:d].astype(np.uint32)  # the first two columns swap together
    majority = Majority(
        rows.astype("f4"), groups, np.arange(200) // 100, np.zeros(d), np.arange(200)
    )
    # Another class is fitted beside it, and must change nothing.
    both = np.vstack([minority, minority[:3]]).astype("f4")
    spans = np.array([[0, m], [m, min(m, 3)], [2, 1], [MAJORITY_ROWS, 100]])
    fit = partial(Borrowing(SPREAD).fit_all, Minorities(both, *spans), majority)
    with (
        patch("upwell.generators.default.fit.padded", np.asarray),
        patch("upwell.generators.default.strengths.padded", np.asarray),
    ):
        plain = fit()[0]
    return rows, minority, plain, fit()[0]


def test_the_second_largest_class_inherits_as_the_others_do():
    """Simulated: the class is a parity of few-valued columns, which no class mean shows."""
    X = np.random.default_rng(0).integers(6, size=(3000, 3))
    y = X.sum(axis=1) % 3
    kept = np.concatenate([np.flatnonzero(y == k)[:n] for k, n in enumerate((400, 200, 10))])
    X_new, y_new = Oversampler(find_rules=False, random_state=0).fit_resample(X[kept], y[kept])
    assert np.mean(X_new.sum(axis=1) % 3 == y_new) > 0.99


def test_padding_changes_no_row(case):
    plain, padded = case[2:]
    parents = np.arange(100) % len(plain.rows)
    assert np.allclose(padded.sample(parents, 1), plain.sample(parents, 1), atol=1e-5)


def expand(model, y):
    return model.medians + y + model.curvatures * y * np.abs(y)


def test_tails_are_compressed_by_their_excess(case):
    majority, minority, model, _ = case
    medians = np.sort(majority, axis=0)[100]
    excess = majority.std(axis=0) / np.abs(majority - medians).mean(axis=0) - 1.25
    expected = T.compression * excess.clip(0, T.max_tail_excess)
    assert np.allclose(model.curvatures, np.r_[0, 0, expected[2:]], atol=1e-4)
    assert np.allclose(expand(model, model.donors.rows), majority, atol=1e-4)
    assert np.allclose(expand(model, model.rows), minority, atol=1e-4)


def test_the_strengths_follow_from_the_statistics(case):
    majority, _, model, _ = case
    r, z = model.rows.astype(float) - model.mean, model.donors.rows.astype(float)
    m, d = r.shape
    shift, scatter = model.mean - z.mean(axis=0), (r**2).sum(axis=0)
    majority_variance = (z[:100].var(axis=0) + z[100:].var(axis=0)) / 2

    prior = T.prior_rows / (T.prior_rows + m)
    wideness = max(1 - T.narrow_columns / d, 0)
    variance = (scatter + T.variance_rows * majority_variance) / (m - 1 + T.variance_rows)
    effect = shift**2 / variance
    column_weights = 1 / (T.half_weight_t2 + m * effect)
    column_weights = np.minimum(column_weights / column_weights.mean(), T.max_column_weight)
    score = z @ (shift / variance)
    discriminant = (score - score.mean()) / score.std()
    discriminant = discriminant.clip(-T.max_discriminant, T.max_discriminant)
    overlap = 1 / (1 + (max(effect.sum() - d / m, 0) / score.std()) ** T.overlap_power)
    distances = np.sqrt(((z - model.mean) ** 2 / variance).mean(axis=1))
    sparseness, purity, column_sparseness = 0, 0, np.ones(d)
    if m > 1:
        between = cdist(r, r)[~np.eye(m, dtype=bool)].reshape(m, m - 1)
        sparseness = np.sqrt(np.mean(between.min(axis=1) ** 2) / np.mean(between**2))
        purity = np.mean(between.min(axis=1) < cdist(r + model.mean, z).min(axis=1))
        gaps = ((r - r[(cdist(r, r) + np.diag(np.full(m, np.inf))).argmin(axis=1)]) ** 2).sum(
            axis=0
        )
        column_sparseness = gaps / scatter / (gaps.sum() / scatter.sum())
    diffuseness = min(sparseness / T.diffuse_sparseness, 1)
    ratio = (scatter.sum() / majority_variance.sum() + 1) / m
    within_clusters = max(ratio * (sparseness / T.clustered_sparseness) ** 2, 1)
    variance_ratio = min(ratio, within_clusters, T.max_variance_ratio)

    class_means = z.reshape(2, 100, d).mean(axis=1)
    agreement = np.mean(cdist(z, class_means).argmin(axis=1) == np.arange(200) // 100)
    agreement = max(2 * agreement - 1, 0)
    values = np.array([len(set(column)) for column in majority.T])
    few_valued = values <= T.few_values
    occupancy = min(np.log(MAJORITY_ROWS) / np.log(values[few_valued].prod()), 1)
    crowding = (1 - prior**2) * (1 - T.few_majority_rows / MAJORITY_ROWS)

    limit = T.max_shift * np.sqrt(variance)
    clear_shift = shift.clip(-limit, limit) * m * effect / (m * effect + T.half_weight_t2)

    column_reach = np.minimum(column_sparseness / T.clustered_column, 1)
    column_reach[few_valued | (scatter / m <= majority_variance)] = 1
    column_reach **= T.reach_by_clusters * crowding

    borrowed = SPREAD * prior**0.5 * variance_ratio**T.by_variance_ratio
    impurity = 1 - T.by_purity * purity * (1 - crowding)
    damping = T.wide_damping * wideness * prior
    slope = T.by_discriminant * (1 - T.wide_discriminant * wideness)
    column_mixup = column_weights**T.mixup_by_column
    expected = {
        "retention": 1 - T.shrinkage * sparseness * impurity * (1 - wideness * prior),
        "max_interpolation": T.interpolation * (1 - min(diffuseness, prior)) * (1 - crowding),
        "minority_scale": T.minority_noise * diffuseness * prior**0.5,
        "noise_scales": borrowed
        * (1 - damping)
        * (1 - damping * overlap)
        * column_weights ** (T.noise_by_column * (1 + wideness) * (1 - crowding)),
        "donor_mixup": np.minimum(
            T.mixup * borrowed * prior * impurity * np.exp(slope * discriminant),
            SPREAD * T.max_mixup_length / distances,
        )
        * (1 - T.mixup_by_crowding * crowding),
        "column_mixup": column_mixup,
        "swap_rates": np.minimum(
            SPREAD * T.swap_noise / (m + T.swap_rows) * column_mixup[model.groups], T.max_swap
        ),
        "inheritance": few_valued * (1 - agreement ** (T.inheritance * occupancy**2)),
        "reach": column_reach * min(T.many_pairs / (m * MAJORITY_ROWS), 1) ** T.reach_by_size,
        "fading": T.fading * crowding,
        "drift": SPREAD * T.drift * prior**0.5 * crowding * clear_shift * column_reach,
        "crossover": T.crossover * crowding * diffuseness,
        "jitter": T.single_row_jitter * (m == 1),
    }
    for name, value in expected.items():
        found = getattr(model.strengths, name)
        np.testing.assert_allclose(found, value, rtol=2e-3, atol=1e-6, err_msg=name)


def test_the_compiled_loop_draws_the_equations_rows(case):
    model, key, n = case[2], 12345, 450
    r, row, strength = model.rows - model.mean, np.arange(n), model.strengths
    bits = [np.uint64(row_bits(key, i)) for i in row]
    draws = np.array([[unit(np.uint32(cell_bits(b, -1 - k))) for b in bits] for k in range(6)])
    cell_draws = np.array([[unit(np.uint32(cell_bits(b, g))) for g in model.groups] for b in bits])

    def pick(draw, count):
        return (draw * count).astype(int)

    parent, other = row % len(r), pick(draws[1], len(r))
    neighbour = model.neighbours[parent, pick(draws[0], model.neighbours.shape[1])]
    donor = model.order[(key + row + (key + row) // 200) % 200]
    z, peer = model.donors.rows[[donor, model.donors.peers[donor]]]
    class_mean = model.donors.rows.reshape(2, 100, -1).mean(axis=1)[donor // 100]
    u = draws[2, :, None] * strength.max_interpolation
    v = 2 * draws[3, :, None] - 1
    length = 1 + strength.jitter * v

    y = model.mean + strength.retention * ((1 - u) * r[parent] + u * r[neighbour])
    y += strength.minority_scale * np.sqrt(3) * v * r[other]
    y += strength.noise_scales * T.majority_noise * length * (z - class_mean)
    y += strength.noise_scales * T.local_noise * (z - peer)
    weight = strength.donor_mixup[donor, None] * strength.column_mixup
    y += np.minimum(weight, T.max_mixup) * (z - y)
    spared = model.groups == model.groups[pick(draws[4], len(model.groups)), None]
    changed = 1 - strength.inheritance
    y = np.where(~spared & (cell_draws < changed * strength.swap_rates), z, y)
    own, step = model.mean + r[parent], (1 - strength.fading * draws[5, :, None]) ** 2
    y = own + step * (strength.reach * (y - own) + strength.drift)
    crossed = cell_draws > changed * (1 - step * strength.reach * strength.crossover)
    y = np.where(cell_draws > changed, own, np.where(crossed, model.rows[other], y))
    np.testing.assert_allclose(model.sample(parent, key), expand(model, y), rtol=1e-4, atol=1e-4)


def test_the_manual_names_only_tuned_numbers_that_exist_and_every_step():
    page = (Path(__file__).parents[2] / "docs" / "methods.md").read_text("utf-8")
    assert set(STEPS) - {"compression"} <= set(re.findall(r"\bT\.(\w+)", page)) <= set(vars(T))
