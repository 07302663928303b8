"""The manifold paper's framework, and its nonlinear instantiations."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import partial
from typing import cast, get_args

from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from upwell.dimension.analysis import check_method
from upwell.generators.base import Fit
from upwell.generators.manifolds import choice, kernel_pca
from upwell.generators.manifolds.autoencoder import Selection, fit_autoencoder
from upwell.generators.manifolds.framework import (
    MANIFOLDS,
    FrameworkModel,
    fit_framework,
    from_minority,
)
from upwell.generators.manifolds.local_pca import fit_local_pca
from upwell.samplers.base import BaseOversampler
from upwell.samplers.checks import check_option, check_positive, check_up_to, checked_range
from upwell.synthesis.strategy import rarest


@dataclass(kw_only=True, eq=False, repr=False)
class DAEOversampler(BaseOversampler):
    """Add noise to minority rows, and let a denoising autoencoder map them back to their manifold.

    This is Algorithm 1 of Bellinger et al. (2018). The net has one hidden layer, and is the best of
    a random search. Noise levels are standard deviations, as shares of the minority's own spread.

    Parameters
    ----------
    sigma : float, default=0.35
        The noise that moves a parent. More gives rows further from their parents.
    n_candidates : int, default=8
        How many nets the search trains.
    hidden_units : int or (low, high), default=(5, 30)
        The width of the hidden layer. A pair is a range to search.
    epochs : int or (low, high), default=(50, 500)
        How long a net is trained. A pair is a range to search.
    noise : float or (low, high), default=(0.05, 0.5)
        The noise that a net learns to remove. A pair is a range to search.
    selection : {"denoising", "reconstruction"}, default="denoising"
        Keep the settings that best restore noisy copies of held-out rows or, as the paper does,
        the net with the least error on the minority rows themselves.
    """

    sigma: float = 0.35
    n_candidates: int = 8
    hidden_units: int | tuple[int, int] = (5, 30)
    epochs: int | tuple[int, int] = (50, 500)
    noise: float | tuple[float, float] = (0.05, 0.5)
    selection: Selection = "denoising"

    def _method(self) -> Fit:
        check_positive("sigma", self.sigma)
        check_positive("n_candidates", self.n_candidates, whole=True)
        check_option("selection", self.selection, get_args(Selection))
        return from_minority(
            fit_autoencoder,
            sigma=self.sigma,
            n_candidates=self.n_candidates,
            hidden_units=checked_range("hidden_units", self.hidden_units, whole=True),
            epochs=checked_range("epochs", self.epochs, whole=True),
            noise=checked_range("noise", self.noise),
            selection=self.selection,
        )


@dataclass(kw_only=True, eq=False, repr=False)
class KernelPCAOversampler(BaseOversampler):
    """Move minority rows along the principal axes of an RBF kernel, after Bellinger et al. (2018).

    Parameters
    ----------
    beta : float, default=0.5
        The noise along each axis has variance `beta` times that axis's eigenvalue.
    gamma : float, default=None
        The kernel is exp(-gamma * squared distance) on standardised columns. By default it
        follows the distances between neighbouring minority rows.
    n_components : int, default=None
        The most axes to keep. By default, those that hold 99% of the variance.
    """

    beta: float = kernel_pca.BETA
    gamma: float | None = None
    n_components: int | None = None

    def _method(self) -> Fit:
        check_positive("beta", self.beta)
        check_positive("gamma", self.gamma, optional=True)
        check_positive("n_components", self.n_components, whole=True, optional=True)
        return from_minority(
            kernel_pca.fit_kernel_pca,
            beta=self.beta,
            gamma=self.gamma,
            n_components=self.n_components,
        )


@dataclass(kw_only=True, eq=False, repr=False)
class LocalPCAOversampler(BaseOversampler):
    """Move each minority row along the tangent plane of its neighbourhood.

    Bellinger et al. (2018) propose this. On a thin curve or sheet, the planes bend with the rows.

    Parameters
    ----------
    beta : float, default=0.25
        A step along a local axis has variance `beta` times that axis's eigenvalue.
    n_neighbors : int, default=None
        The size of a neighbourhood. By default, the one from 8 to 64 that shows a sheet best.
    n_components : int, default=None
        The dimension of the planes. By default the sheet's, or all local axes if there is none.
    """

    beta: float = 0.25
    n_neighbors: int | None = None
    n_components: int | None = None

    def _method(self) -> Fit:
        check_positive("beta", self.beta)
        check_positive("n_neighbors", self.n_neighbors, whole=True, optional=True)
        check_positive("n_components", self.n_components, whole=True, optional=True)
        return from_minority(
            fit_local_pca,
            beta=self.beta,
            n_neighbors=self.n_neighbors,
            n_components=self.n_components,
        )


@dataclass(kw_only=True, eq=False, repr=False)
class ManifoldOversampler(BaseOversampler):
    """After Bellinger et al. (2018): test conformance, choose a manifold, generate, map back.

    Parameters
    ----------
    manifold : str or transformer, default="auto"
        "auto" chooses by the conformance m(D). "pca", "dae", "kernel_pca", "local_pca" and
        "smote" skip the test, as does any object with `fit`, `transform` and
        `inverse_transform`. A copy of it is fitted to the standardised minority rows.
    threshold : float, default=0.176
        From this m(D) up, "auto" uses SMOTE's interpolation. Below it, it uses PCA, or the
        autoencoder where 50 or more minority rows show that PCA's rows would leave their manifold.
    dimension_method : str, default="comp"
        The method of `intrinsic_dimension` behind m(D).
    tested_rows : {"rare", "all"}, default="rare"
        Whether D is a sample of the minority class or of the whole table.
    beta : float, default=0.25
        For PCA and transformers, the noise's variance as a share of each score's.

    Attributes
    ----------
    manifold_ : str
        The method that the rarest class got.
    reason_ : str
        Why, in a sentence.
    conformance_ : float or None
        Its m(D), if that was tested.
    choices_ : dict
        For each class that grows, its `method`, `reason` and `conformance`.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from upwell import ManifoldOversampler
    >>> X, y = load_wine(return_X_y=True)
    >>> sampler = ManifoldOversampler("pca", random_state=0)
    >>> X_new, y_new = sampler.fit_resample(X[:65], y[:65])  # 59 rows against 6
    >>> X_new.shape, sampler.manifold_
    ((118, 13), 'pca')
    """

    manifold: str | TransformerMixin = field(default="auto", kw_only=False)
    threshold: float = choice.THRESHOLD
    dimension_method: str = choice.ESTIMATOR
    tested_rows: choice.Rows = choice.TESTED_ROWS
    beta: float = 0.25

    def _method(self) -> Fit:
        _check_manifold(self.manifold)
        check_option("tested_rows", self.tested_rows, get_args(choice.Rows))
        check_positive("beta", self.beta)
        check_up_to("threshold", self.threshold)
        choose = partial(
            choice.choose,
            threshold=self.threshold,
            estimator=check_method(self.dimension_method),
            rows=self.tested_rows,
        )
        return partial(fit_framework, manifold=self.manifold, choose=choose, beta=self.beta)

    @property
    def choices_(self) -> dict[Hashable, choice.Choice]:
        check_is_fitted(self)
        return {label: cast(FrameworkModel, model).choice for label, model in self.models_.items()}

    @property
    def _rarest_choice(self) -> choice.Choice:
        choices = self.choices_
        return choices[rarest({label: self.synthesiser_.counts[label] for label in choices})]

    @property
    def manifold_(self) -> str:
        return self._rarest_choice.method

    @property
    def reason_(self) -> str:
        return self._rarest_choice.reason

    @property
    def conformance_(self) -> float | None:
        return self._rarest_choice.conformance


def _check_manifold(manifold: object) -> None:
    if isinstance(manifold, str):
        check_option("manifold", manifold, ("auto", *MANIFOLDS))
    elif isinstance(manifold, type):
        raise ValueError(f"manifold must be an instance: pass {manifold.__name__}().")
    elif lacks := [
        name for name in ("fit", "transform", "inverse_transform") if not hasattr(manifold, name)
    ]:
        raise ValueError(
            f"manifold must map rows to scores and back, but {type(manifold).__name__} has no "
            f"{' or '.join(lacks)}."
        )
