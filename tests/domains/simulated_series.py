"""Simulated time series, and new ones made from them."""

import numpy as np

from upwell import Oversampler

Y = np.repeat([0, 1], [60, 6])


def waves(y=Y, channels=2, steps=60, seed=0):
    """Noisy sines of any phase, with 2 cycles in the majority and 3 in the minority."""
    rng, time = np.random.default_rng(seed), np.linspace(0, 2 * np.pi, steps)
    phases = rng.uniform(0, 2 * np.pi, (len(y), 1, 1)) + np.arange(channels)[:, None]
    X = np.sin((2 + y[:, None, None]) * time + phases)
    return X + 0.02 * rng.normal(size=X.shape)


def vibration(y=Y, steps=1024, seed=0):
    """A shaft's tone in noise. A fault adds a higher one."""
    rng, time = np.random.default_rng(seed), 2 * np.pi * np.arange(steps)
    shaft, fault = (np.sin(f * time + rng.uniform(0, 7, (len(y), 1, 1))) for f in (0.05, 0.21))
    return shaft + 0.5 * y[:, None, None] * fault + 0.3 * rng.normal(size=shaft.shape)


def new_series(X, y=Y, **settings):
    sampler = Oversampler(random_state=0, **settings)
    return sampler.fit_resample(X, y)[0][len(y) :], sampler.seed_indices_[len(y) :]


def roughness(X):
    return np.abs(np.diff(X, 2)).mean()
