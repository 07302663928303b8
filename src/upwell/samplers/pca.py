"""The paper's PCA instantiation."""

from dataclasses import dataclass
from functools import partial

from upwell.generators.base import Fit
from upwell.generators.manifolds.pca import fit_pca
from upwell.samplers.base import BaseOversampler
from upwell.samplers.checks import check_positive


@dataclass(kw_only=True, eq=False, repr=False)
class PCAOversampler(BaseOversampler):
    """Move minority rows along their own principal axes, as Bellinger et al. (2018) do.

    Parameters
    ----------
    beta : float, default=0.25
        The noise along each axis has variance `beta` times that axis's eigenvalue.
    n_components : int or float, default=None
        The most axes to keep or, below 1, the share of the variance to keep. None keeps all.
    """

    beta: float = 0.25
    n_components: int | float | None = None

    def _method(self) -> Fit:
        check_positive("beta", self.beta)
        components = self.n_components
        if components is not None and not (isinstance(components, float) and 0 < components < 1):
            check_positive("n_components", components, whole=True)
        return partial(fit_pca, beta=self.beta, n_components=components)
