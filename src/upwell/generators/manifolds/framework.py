"""The paper's four steps: test conformance, choose a manifold, generate in it, map back."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from upwell.generators.base import Fit, Majority, Model
from upwell.generators.manifolds.autoencoder import fit_autoencoder
from upwell.generators.manifolds.choice import WITHOUT_SPREAD, Choice
from upwell.generators.manifolds.interpolation import fit_interpolation
from upwell.generators.manifolds.kernel_pca import fit_kernel_pca
from upwell.generators.manifolds.local_pca import fit_local_pca
from upwell.generators.manifolds.pca import fit_pca
from upwell.generators.manifolds.transformer import Transformer, fit_transformer
from upwell.generators.subsets import has_spread
from upwell.runtime.types import Indices, Matrix


def from_minority(learn: Callable[..., Model], **settings: object) -> Fit:
    """A method from `learn(minority, rng, **settings)`, which needs minority rows that differ."""
    return partial(_learn_or_borrow, learn=partial(learn, **settings))


def _learn_or_borrow(
    minority: Matrix, majority: Majority, rng: np.random.Generator, *, learn: Callable[..., Model]
) -> Model:
    return learn(minority, rng) if has_spread(minority) else fit_pca(minority, majority, rng)


MANIFOLDS: dict[str, Fit] = {
    "pca": fit_pca,
    "dae": from_minority(fit_autoencoder),
    "kernel_pca": from_minority(fit_kernel_pca),
    "local_pca": from_minority(fit_local_pca),
    "smote": from_minority(fit_interpolation),
}


@dataclass(frozen=True)
class FrameworkModel:
    """The chosen method's model, with the record of its choice."""

    choice: Choice
    model: Model

    def sample(self, parents: Indices, key: int) -> Matrix:
        return self.model.sample(parents, key)


def fit_framework(
    minority: Matrix,
    majority: Majority,
    rng: np.random.Generator,
    *,
    manifold: str | Transformer,
    choose: Callable[[Matrix, Majority], Choice],
    beta: float,
) -> FrameworkModel:
    """Fit `manifold`: "auto", a key of MANIFOLDS, or a transformer."""
    methods = MANIFOLDS | {"pca": partial(fit_pca, beta=beta)}
    if not has_spread(minority):
        choice = WITHOUT_SPREAD
    elif not isinstance(manifold, str):
        model = fit_transformer(minority, rng, transformer=manifold, beta=beta)
        return FrameworkModel(Choice(type(manifold).__name__, "This transformer was given."), model)
    elif manifold == "auto":
        choice = choose(minority, majority)
    else:
        choice = Choice(manifold, "This method was asked for.")
    return FrameworkModel(choice, methods[choice.method](minority, majority, rng))
