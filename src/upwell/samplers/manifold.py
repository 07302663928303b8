"""The manifold paper's framework, and its nonlinear instantiations."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import cast, get_args

from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from upwell.dimension.analysis import check_method
from upwell.generators.base import Fit
from upwell.generators.manifolds import autoencoder, choice, kernel_pca
from upwell.generators.manifolds.autoencoder import DEFAULT_SEARCH, Search, Selection
from upwell.generators.manifolds.framework import (
    MANIFOLDS,
    FrameworkModel,
    fit_framework,
    from_minority,
)
from upwell.generators.manifolds.local_pca import fit_local_pca
from upwell.runtime.types import Seed
from upwell.samplers.base import BaseOversampler
from upwell.samplers.checks import check_option, check_positive, check_up_to, checked_range
from upwell.synthesis.strategy import Strategy, rarest
from upwell.tables.kinds import Bounds, Kinds


class DAEOversampler(BaseOversampler):
    """Add noise to minority rows, and let a denoising autoencoder map them back to their manifold.

    The net has one hidden layer, and is the best of a random search. Noise levels are standard
    deviations, as shares of the minority rows' own spread.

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

    References
    ----------
    Bellinger, Drummond and Japkowicz (2018). Manifold-based synthetic oversampling with manifold
    conformance estimation. Machine Learning 107, 605-637.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from upwell import DAEOversampler
    >>> X, y = load_wine(return_X_y=True)
    >>> sampler = DAEOversampler(random_state=0)
    >>> X_new, y_new = sampler.fit_resample(X[:65], y[:65])  # 59 rows against 6
    >>> X_new.shape
    (118, 13)
    """

    def __init__(
        self,
        *,
        sigma: float = autoencoder.SIGMA,
        n_candidates: int = DEFAULT_SEARCH.n_candidates,
        hidden_units: int | tuple[int, int] = DEFAULT_SEARCH.hidden_units,
        epochs: int | tuple[int, int] = DEFAULT_SEARCH.epochs,
        noise: float | tuple[float, float] = DEFAULT_SEARCH.noise,
        selection: Selection = DEFAULT_SEARCH.selection,
        sampling_strategy: Strategy = "auto",
        random_state: Seed = None,
        column_kinds: Kinds | None = None,
        bounds: Bounds = None,
        rules: Sequence[str] | None = None,
        find_rules: bool = True,
        domain: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            sampling_strategy, random_state, column_kinds, bounds, domain, n_jobs, rules, find_rules
        )
        self.sigma = sigma
        self.n_candidates = n_candidates
        self.hidden_units = hidden_units
        self.epochs = epochs
        self.noise = noise
        self.selection = selection

    def _method(self) -> Fit:
        check_positive("sigma", self.sigma)
        check_positive("n_candidates", self.n_candidates, whole=True)
        check_option("selection", self.selection, get_args(Selection))
        search = Search(
            self.n_candidates,
            checked_range("hidden_units", self.hidden_units, whole=True),
            checked_range("epochs", self.epochs, whole=True),
            checked_range("noise", self.noise),
            self.selection,
        )
        return from_minority(autoencoder.fit_autoencoder, sigma=self.sigma, search=search)


class KernelPCAOversampler(BaseOversampler):
    """Move minority rows along the principal axes of an RBF kernel, and find each result's pre-
    image.

    Parameters
    ----------
    beta : float, default=0.5
        The noise along each axis has variance `beta` times that axis's eigenvalue.
    gamma : float, default=None
        The kernel is exp(-gamma * squared distance) on standardised columns. By default it
        follows the distances between neighbouring minority rows.
    n_components : int, default=None
        The most axes to keep. By default, those that hold 99% of the variance.

    References
    ----------
    Bellinger, Drummond and Japkowicz (2018). Manifold-based synthetic oversampling with manifold
    conformance estimation. Machine Learning 107, 605-637.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from upwell import KernelPCAOversampler
    >>> X, y = load_wine(return_X_y=True)
    >>> sampler = KernelPCAOversampler(random_state=0)
    >>> X_new, y_new = sampler.fit_resample(X[:65], y[:65])  # 59 rows against 6
    >>> X_new.shape
    (118, 13)
    """

    def __init__(
        self,
        *,
        beta: float = kernel_pca.BETA,
        gamma: float | None = None,
        n_components: int | None = None,
        sampling_strategy: Strategy = "auto",
        random_state: Seed = None,
        column_kinds: Kinds | None = None,
        bounds: Bounds = None,
        rules: Sequence[str] | None = None,
        find_rules: bool = True,
        domain: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            sampling_strategy, random_state, column_kinds, bounds, domain, n_jobs, rules, find_rules
        )
        self.beta = beta
        self.gamma = gamma
        self.n_components = n_components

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


class LocalPCAOversampler(BaseOversampler):
    """Move each minority row along the tangent plane of its neighbourhood.

    Where the rows form a thin curve or sheet, the planes bend with it and smooth its noise away.

    Parameters
    ----------
    beta : float, default=0.25
        A step along a local axis has variance `beta` times that axis's eigenvalue.
    n_neighbors : int, default=None
        The size of a neighbourhood. By default, the one from 8 to 64 that shows a sheet best.
    n_components : int, default=None
        The dimension of the planes. By default the sheet's, or all local axes if there is none.

    References
    ----------
    Bellinger, Drummond and Japkowicz (2018). Manifold-based synthetic oversampling with manifold
    conformance estimation. Machine Learning 107, 605-637.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from upwell import LocalPCAOversampler
    >>> X, y = load_wine(return_X_y=True)
    >>> sampler = LocalPCAOversampler(random_state=0)
    >>> X_new, y_new = sampler.fit_resample(X[:65], y[:65])  # 59 rows against 6
    >>> X_new.shape
    (118, 13)
    """

    def __init__(
        self,
        *,
        beta: float = 0.25,
        n_neighbors: int | None = None,
        n_components: int | None = None,
        sampling_strategy: Strategy = "auto",
        random_state: Seed = None,
        column_kinds: Kinds | None = None,
        bounds: Bounds = None,
        rules: Sequence[str] | None = None,
        find_rules: bool = True,
        domain: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            sampling_strategy, random_state, column_kinds, bounds, domain, n_jobs, rules, find_rules
        )
        self.beta = beta
        self.n_neighbors = n_neighbors
        self.n_components = n_components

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


class ManifoldOversampler(BaseOversampler):
    """The paper's framework: test conformance, choose a manifold, generate in it, map back.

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

    References
    ----------
    Bellinger, Drummond and Japkowicz (2018). Manifold-based synthetic oversampling with manifold
    conformance estimation. Machine Learning 107, 605-637.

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

    def __init__(
        self,
        manifold: str | TransformerMixin = "auto",
        *,
        threshold: float = choice.THRESHOLD,
        dimension_method: str = choice.ESTIMATOR,
        tested_rows: choice.Rows = choice.TESTED_ROWS,
        beta: float = 0.25,
        sampling_strategy: Strategy = "auto",
        random_state: Seed = None,
        column_kinds: Kinds | None = None,
        bounds: Bounds = None,
        rules: Sequence[str] | None = None,
        find_rules: bool = True,
        domain: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            sampling_strategy, random_state, column_kinds, bounds, domain, n_jobs, rules, find_rules
        )
        self.manifold = manifold
        self.threshold = threshold
        self.dimension_method = dimension_method
        self.tested_rows = tested_rows
        self.beta = beta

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
