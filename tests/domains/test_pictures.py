import numpy as np
import pytest
from scipy.ndimage import median_filter
from sklearn.datasets import load_digits
from sklearn.metrics import euclidean_distances

from upwell import Oversampler
from upwell.domains.images.flow import estimate_flow, warp
from upwell.domains.images.method import PictureModel


def spots(centres, side=24, radius=2.5):
    down, across = np.mgrid[:side, :side]
    squares = [(down - y) ** 2 + (across - x) ** 2 for y, x in centres]
    return (255 * np.exp(-np.array(squares) / (2 * radius**2))).astype(np.float32)


def fitted(rare, common):
    y = np.repeat([0, 1], [len(common), len(rare)])
    return Oversampler(random_state=0).fit(np.concatenate([common, rare]), y)


def scattered(n, **options):
    return spots(np.random.default_rng(0).uniform(4, 20, (n, 2)), **options)


def test_flow_finds_a_known_shift():
    a, b = spots([(11, 10), (13, 14)])[:, None, ..., None]
    flow = estimate_flow(a, b)
    np.testing.assert_allclose(24 * flow[0, :, 12, 12], [2, 4], atol=0.3)
    assert np.abs(warp(a, -flow / 2) - spots([(12, 12)])[..., None]).max() < 20


def test_between_two_spots_lies_one_spot():
    made = fitted(spots([(12, 8), (12, 15)]), scattered(60, radius=3)).sample(200)
    # A blend of the two would fall to half their brightness.
    assert np.quantile(made.max(axis=(1, 2)), 0.1) > 200
    across = made.max(axis=1).argmax(axis=1)
    assert np.mean((across >= 10) & (across <= 13)) > 0.25


@pytest.mark.parametrize("m", [1, 5])
def test_pictures_vary_without_speckle(m):
    rare = scattered(m, radius=4)
    made = fitted(rare, scattered(80)).sample(50)

    def speckle(pictures):
        return np.abs(pictures - median_filter(pictures, (1, 3, 3))).mean()

    assert speckle(made) < 2 * speckle(rare)
    assert len(np.unique(made.round(), axis=0)) == 50


@pytest.mark.parametrize("channels_first", [False, True])
def test_colour_channels_move_together(channels_first):
    grey = scattered(45, side=60, radius=6).round().astype(np.uint8)
    X = np.stack([grey, grey, 255 - grey], axis=1 if channels_first else 3)
    sampler = fitted(X[:5], X[5:])
    made = sampler.sample(20)
    assert isinstance(sampler.models_[1], PictureModel)
    assert (made.shape[1:], made.dtype) == (X.shape[1:], np.uint8)
    red, green, blue = np.moveaxis(made, 1 if channels_first else 3, 0).astype(int)
    assert max(np.abs(red - green).max(), np.abs(red + blue - 255).max()) <= 1


def test_units_do_not_matter():
    X = scattered(45).astype(float)
    plain, other = (fitted(Z[:5], Z[5:]).sample(20) for Z in (X, 1e6 + X / 1000))
    assert np.abs((other - 1e6) * 1000 - plain).mean() < 0.5


def test_identical_common_pictures_still_give_variety():
    made = fitted(spots([(12, 12)]), np.zeros((20, 24, 24), np.float32)).sample(10)
    assert len(np.unique(made, axis=0)) == 10


@pytest.mark.parametrize("shape", [(2, 50), (12, 12)])
def test_other_arrays_are_not_bent(shape):
    X = np.random.default_rng(0).normal(size=(40, *shape))
    assert not isinstance(fitted(X[:5], X[5:]).models_[1], PictureModel)


def test_new_digits_come_nearer_to_unseen_ones_than_copies_do():
    digits = load_digits()
    rare, unseen = np.split(
        np.random.default_rng(0).permutation(digits.images[digits.target == 4]), [10]
    )
    sampler = fitted(rare, digits.images[digits.target != 4])
    assert isinstance(sampler.models_[1], PictureModel)
    made, copies = (
        euclidean_distances(unseen.reshape(-1, 64), each.reshape(-1, 64)).min(axis=1).mean()
        for each in (sampler.sample(250), rare)
    )
    assert made < 0.92 * copies
