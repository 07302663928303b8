"""Sampling with the majority."""

from dataclasses import dataclass, field, replace
from functools import partial

from upwell.generators.base import Fit
from upwell.generators.swim.fit import DENSITIES, fit_swim
from upwell.samplers.base import BaseOversampler
from upwell.samplers.checks import check_option, check_positive
from upwell.synthesis.recipe import Recipe


@dataclass(kw_only=True, eq=False, repr=False)
class SWIM(BaseOversampler):
    """Move minority rows along the contours of the majority's density.

    Parameters
    ----------
    density : {"mahalanobis", "gmm", "rbf"}, default="mahalanobis"
        One Gaussian, a mixture of Gaussians, or round kernels on a sample of the majority.
    alpha : float, default=None
        A step reaches `alpha` standard deviations of the whitened minority rows from its parent.
        None takes 4 / sqrt(minority rows), and at most 2.
    n_components : int, default=None
        The Gaussians of "gmm" (4 by default) or the kernels of "rbf" (128).

    References
    ----------
    Bellinger. Synthetic oversampling with the majority class (slides).
    """

    density: str = field(default="mahalanobis", kw_only=False)
    alpha: float | None = None
    n_components: int | None = None

    def _method(self) -> Fit:
        check_option("density", self.density, DENSITIES)
        check_positive("alpha", self.alpha, optional=True)
        check_positive("n_components", self.n_components, whole=True, optional=True)
        return partial(
            fit_swim, density=self.density, alpha=self.alpha, components=self.n_components
        )

    def recipe(self) -> Recipe:
        # A covariance needs more rows than a pool of donors does.
        return replace(super().recipe(), majority_rows=8192)
