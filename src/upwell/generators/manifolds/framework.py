"""The paper's four steps: test conformance, choose a manifold, generate in it, map back."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from upwell.generators.base import Fit, Majority, Model
from upwell.generators.linear import has_spread
from upwell.generators.manifolds.autoencoder import fit_autoencoder
from upwell.generators.manifolds.choice import WITHOUT_SPREAD, Choice
from upwell.generators.manifolds.interpolation import fit_interpolation
from upwell.generators.manifolds.kernel_pca import fit_kernel_pca
from upwell.generators.manifolds.local_pca import fit_local_pca
from upwell.generators.manifolds.pca import fit_pca
from upwell.generators.manifolds.transformer import fit_transformer
from upwell.runtime.types import Indices, Matrix


def from_rare_rows(learn: Callable[..., Model], **settings: Any) -> Fit:
    """A method from `learn(rare, rng, **settings)`, which needs rare rows that differ."""
    return partial(_learn_or_borrow, learn=partial(learn, **settings))


def _learn_or_borrow(
    rare: Matrix, majority: Majority, rng: np.random.Generator, *, learn: Callable[..., Model]
) -> Model:
    return learn(rare, rng) if has_spread(rare) else fit_pca(rare, majority, rng)


def _interpolate(rare: Matrix, rng: np.random.Generator) -> Model:
    return fit_interpolation(rare)


METHODS: dict[str, Fit] = {
    "pca": fit_pca,
    "dae": from_rare_rows(fit_autoencoder),
    "kernel_pca": from_rare_rows(fit_kernel_pca),
    "local_pca": from_rare_rows(fit_local_pca),
    "smote": from_rare_rows(_interpolate),
}


@dataclass(frozen=True)
class FrameworkModel:
    """The chosen method's model, with the record of its choice."""

    choice: Choice
    model: Model

    def sample(self, seeds: Indices, key: int) -> Matrix:
        return self.model.sample(seeds, key)


def fit_framework(
    rare: Matrix,
    majority: Majority,
    rng: np.random.Generator,
    *,
    manifold: Any,
    choose: Callable[[Matrix, Majority], Choice],
    beta: float,
) -> FrameworkModel:
    """Fit `manifold`: "auto", a key of METHODS, or a transformer."""
    methods = METHODS | {"pca": partial(fit_pca, beta=beta)}
    if not has_spread(rare):
        choice = WITHOUT_SPREAD
    elif not isinstance(manifold, str):
        model = fit_transformer(rare, rng, transformer=manifold, beta=beta)
        return FrameworkModel(Choice(type(manifold).__name__, "This transformer was given."), model)
    elif manifold == "auto":
        choice = choose(rare, majority)
    else:
        choice = Choice(manifold, "This method was asked for.")
    return FrameworkModel(choice, methods[choice.method](rare, majority, rng))
