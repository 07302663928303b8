"""Algorithm 1 of the manifold paper, and the random search for its autoencoder."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from upwell.generators.linear import Subspace
from upwell.generators.manifolds.autoencoder_training import encode, layers, reconstruct, train
from upwell.generators.subsets import at_most, distinct
from upwell.runtime.random import KEY_LIMIT, normals
from upwell.runtime.types import Indices, Matrix

Selection = Literal["denoising", "reconstruction"]

SIGMA = 0.35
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
class Search:
    """The ranges that candidates are drawn from, and how the winner is picked."""

    n_candidates: int = 8
    hidden_units: tuple[int, int] = (5, 30)
    epochs: tuple[int, int] = (50, 500)
    noise: tuple[float, float] = (0.05, 0.5)
    selection: Selection = "denoising"

    def draw(self, rng: np.random.Generator) -> list[Settings]:
        return [
            Settings(
                int(rng.integers(*self.hidden_units, endpoint=True)),
                int(rng.integers(*self.epochs, endpoint=True)),
                float(rng.uniform(*self.noise)),
            )
            for _ in range(self.n_candidates)
        ]


DEFAULT_SEARCH = Search()


@dataclass(frozen=True)
class AutoencoderModel:
    """Noise moves a parent off the manifold, and the net maps it back to another place on it."""

    coordinates: Matrix
    parameters: Matrix
    decoder: Matrix
    """W', followed by the map from the net's coordinates back to the columns."""
    offset: Matrix
    sigma: float
    settings: Settings
    errors: dict[Settings, float]
    """Each candidate's error under the selection rule."""

    def sample(self, parents: Indices, key: int) -> Matrix:
        noisy = normals(key, len(parents), self.coordinates.shape[1])
        noisy *= self.sigma
        noisy += self.coordinates[parents]
        rows = encode(self.parameters, noisy) @ self.decoder
        rows += self.offset
        return rows


def fit_autoencoder(
    minority: Matrix,
    rng: np.random.Generator,
    *,
    sigma: float = SIGMA,
    search: Search = DEFAULT_SEARCH,
) -> AutoencoderModel:
    """Search for an autoencoder of the minority rows, which must not all be alike."""
    # Duplicates would sit on both sides of the held-out split, and so reward copying.
    training = at_most(MAX_TRAINING_ROWS, distinct(minority)[0], rng)
    half_range = np.ptp(minority, axis=0) / 2
    middle = minority.min(axis=0) + half_range
    half_range[half_range == 0] = 1
    # Weights outside the rows' span could only pass noise on, so the net is trained within it.
    subspace = Subspace.of((training - middle) / half_range, max(MIN_AXES, search.hidden_units[1]))
    unit = np.sqrt(np.mean(subspace.variances))

    def to_net(rows: Matrix) -> Matrix:
        return subspace.coordinates((rows - middle) / half_range) / unit

    parameters, settings, errors = select(to_net(training), search, float(sigma), rng)
    _, _, decoder, bias = layers(parameters, len(subspace.axes))
    to_columns = subspace.axes * (unit * half_range)
    offset = middle + subspace.origin * half_range + bias @ to_columns
    return AutoencoderModel(
        to_net(minority), parameters, decoder @ to_columns, offset, sigma, settings, errors
    )


def select(
    rows: Matrix, search: Search, sigma: float, rng: np.random.Generator
) -> tuple[Matrix, Settings, dict[Settings, float]]:
    """The best candidate's net, trained on all the shuffled `rows`; its settings; all errors."""
    candidates = search.draw(rng)
    key = int(rng.integers(KEY_LIMIT))
    denoising = search.selection == "denoising"
    training = held_out = rows
    if denoising and len(rows) >= MIN_ROWS_TO_HOLD_OUT:
        held_out, training = np.split(rows, [round(HELD_OUT_SHARE * len(rows))])
    nets = {settings: train(training, *settings, key) for settings in candidates}

    def errors_on(given: Matrix, wanted: Matrix) -> dict[Settings, float]:
        return {
            settings: float(np.mean((reconstruct(net, given) - wanted) ** 2))
            for settings, net in nets.items()
        }

    errors = reconstruction = errors_on(training, training)
    if denoising:
        clean = np.tile(held_out, (-(-NOISY_COPIES // len(held_out)), 1))
        errors = errors_on(clean + sigma * rng.standard_normal(clean.shape, np.float32), clean)
    # Few held-out rows cannot rank close errors. Among those nets, the one that reconstructs
    # best shrinks the class least.
    tie = (1 + 0.5 / len(held_out)) * min(errors.values())
    tied = [settings for settings in nets if errors[settings] <= tie]
    best = min(tied, key=reconstruction.__getitem__)
    return nets[best] if training is rows else train(rows, *best, key), best, errors
