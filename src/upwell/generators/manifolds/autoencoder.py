"""Algorithm 1 of the manifold paper, and the random search for its autoencoder."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from upwell.generators.linear import principal_axes
from upwell.generators.manifolds.autoencoder_training import encode, train
from upwell.generators.subsets import at_most, distinct
from upwell.runtime.random import KEY_LIMIT
from upwell.runtime.types import Indices, Matrix

Selection = Literal["denoising", "reconstruction"]

MAX_TRAINING_ROWS = 512
MIN_AXES = 64
HELD_OUT_SHARE = 0.2
MIN_ROWS_TO_HOLD_OUT = 5
NOISY_COPIES = 256


class Settings(NamedTuple):
    """One candidate of the search."""

    hidden_units: int
    epochs: int
    noise: float


@dataclass(frozen=True)
class AutoencoderModel:
    """Noise moves a parent off the manifold, and the net maps it back to another place on it."""

    coordinates: Matrix
    net: Matrix
    decoder: Matrix  # from the hidden units to the table's columns
    sigma: float
    settings: Settings
    errors: dict[Settings, float]  # each candidate's, under the selection rule

    def sample(self, parents: Indices, key: int) -> Matrix:
        return encode(self.net, self.coordinates[parents], self.sigma, key)[1] @ self.decoder


def fit_autoencoder(
    minority: Matrix,
    rng: np.random.Generator,
    *,
    sigma: float = 0.35,
    n_candidates: int = 8,
    hidden_units: tuple[int, int] = (5, 30),
    epochs: tuple[int, int] = (50, 500),
    noise: tuple[float, float] = (0.05, 0.5),
    selection: Selection = "denoising",
) -> AutoencoderModel:
    """Search for an autoencoder of the minority rows, which must not all be alike."""
    # Duplicates would sit on both sides of the held-out split, and so reward copying.
    training = at_most(MAX_TRAINING_ROWS, distinct(minority)[0], rng)
    half_range = np.ptp(minority, axis=0) / 2
    half_range[half_range == 0] = 1
    origin = training.mean(axis=0, dtype=np.float64).astype(np.float32)
    # Weights outside the rows' span could only pass noise on, so the net is trained within it.
    axes, variances = principal_axes(
        (training - origin) / half_range, max(MIN_AXES, hidden_units[1])
    )
    unit = np.sqrt(np.mean(variances))

    def to_net(rows: Matrix) -> Matrix:
        coordinates = (rows - origin) / half_range @ axes.T / unit
        return np.pad(coordinates, [(0, 0), (0, 1)], constant_values=1)

    def draw(ends: tuple[int, int]) -> int:
        return int(rng.integers(*ends, endpoint=True))

    candidates = [
        Settings(draw(hidden_units), draw(epochs), rng.uniform(*noise)) for _ in range(n_candidates)
    ]
    sigma, key = float(sigma), int(rng.integers(KEY_LIMIT))
    net, best, errors = _select(to_net(training), candidates, selection, sigma, key)
    decoder = net[1].T @ np.vstack([axes * (unit * half_range), origin])
    return AutoencoderModel(to_net(minority), net, decoder, sigma, best, errors)


def _select(
    rows: Matrix, candidates: list[Settings], selection: Selection, sigma: float, key: int
) -> tuple[Matrix, Settings, dict[Settings, float]]:
    """The best candidate's net, trained on all the shuffled `rows`; its settings; all errors."""
    training = held_out = rows
    if selection == "denoising" and len(rows) >= MIN_ROWS_TO_HOLD_OUT:
        held_out, training = np.split(rows, [round(HELD_OUT_SHARE * len(rows))])
    nets = {settings: train(training, *settings, key) for settings in candidates}

    def errors_on(clean: Matrix, noise: float) -> dict[Settings, float]:
        return {
            settings: float(np.mean((encode(net, clean, noise, key)[1] @ net[1].T - clean) ** 2))
            for settings, net in nets.items()
        }

    errors = reconstruction = errors_on(training, 0.0)
    if selection == "denoising":
        errors = errors_on(np.tile(held_out, (-(-NOISY_COPIES // len(held_out)), 1)), sigma)
    # Few held-out rows cannot rank close errors. Among those nets, the one that reconstructs
    # best shrinks the class least.
    tie = (1 + 0.5 / len(held_out)) * min(errors.values())
    best = min((each for each in nets if errors[each] <= tie), key=reconstruction.__getitem__)
    return nets[best] if training is rows else train(rows, *best, key), best, errors
