"""The autoencoder's whole search on 25 × 512, beside the same search with MLPRegressor.

Both train the same candidates on the same rows, with Adam and fresh noise in each epoch.
MLPRegressor gets its quickest form: float32, and all the epochs' noisy copies in one call.
"""

import time
import warnings
from dataclasses import replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import minmax_scale
from threadpoolctl import threadpool_limits

from upwell.generators.manifolds.autoencoder import (
    HELD_OUT_SHARE,
    NOISY_COPIES,
    SIGMA,
    fit_autoencoder,
)

ROWS, COLUMNS = 25, 512
REPEATS = 5
LEARNING_RATE = 0.01


def simulated_peaks(rng):
    """Noisy spectra of one peak whose place and height vary."""
    centres, heights = rng.uniform(0.3, 0.7, (ROWS, 1)), rng.uniform(1, 2, (ROWS, 1))
    peaks = heights * np.exp(-(((np.linspace(0, 1, COLUMNS) - centres) / 0.15) ** 2))
    return minmax_scale(peaks + rng.normal(0, 0.02, peaks.shape), (-1, 1)).astype(np.float32)


def train_mlp(rows, settings, spread, rng):
    clean = np.tile(rows, (settings.epochs, 1))
    net = MLPRegressor(
        hidden_layer_sizes=(settings.hidden_units,),
        activation="tanh",
        alpha=0,
        batch_size=len(rows),
        learning_rate_init=LEARNING_RATE,
        max_iter=1,
        shuffle=False,
        random_state=0,
    )
    return net.fit(with_noise(clean, settings.noise * spread, rng), clean)


def with_noise(rows, sigma, rng):
    return rows + np.float32(sigma) * rng.standard_normal(rows.shape, np.float32)


def search_with_mlp(rows, candidates, rng):
    """Judge each candidate on noisy held-out rows, then train the best on all the rows."""
    spread = np.sqrt(rows.var(axis=0).sum() / (ROWS - 1))
    held_out, training = np.split(rows, [round(HELD_OUT_SHARE * ROWS)])
    clean = np.tile(held_out, (NOISY_COPIES // len(held_out), 1))
    noisy = with_noise(clean, SIGMA * spread, rng)

    def error(settings):
        return np.mean((train_mlp(training, settings, spread, rng).predict(noisy) - clean) ** 2)

    return train_mlp(rows, min(candidates, key=error), spread, rng)


def timed(function, *arguments):
    start = time.process_time()
    result = function(*arguments)
    return result, time.process_time() - start


def main():
    warnings.simplefilter("ignore", ConvergenceWarning)
    rng = np.random.default_rng(0)
    rows = simulated_peaks(rng)
    fit_autoencoder(rows, rng)  # compiles
    ours, theirs = [], []
    for _ in range(REPEATS):
        model, seconds = timed(fit_autoencoder, rows, rng)
        restored = replace(model, sigma=0.0).sample(np.arange(ROWS), 0)
        ours.append((seconds, np.mean((restored - rows) ** 2)))
        net, seconds = timed(search_with_mlp, rows, list(model.errors), rng)
        theirs.append((seconds, np.mean((net.predict(rows) - rows) ** 2)))

    ours, theirs = np.median(ours, axis=0), np.median(theirs, axis=0)
    print("| Search | CPU time | Share | Winner's reconstruction error |\n|---|--:|--:|--:|")
    for name, (seconds, error) in {"upwell": ours, "MLPRegressor": theirs}.items():
        print(f"| {name} | {seconds * 1e3:.0f} ms | {seconds / theirs[0]:.3f} | {error:.4f} |")


if __name__ == "__main__":
    # Matrices this small are slower on several threads.
    with threadpool_limits(1):
        main()
