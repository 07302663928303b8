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

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from upwell import PCAOversampler
    >>> X, y = load_wine(return_X_y=True)
    >>> sampler = PCAOversampler(beta=0.5, random_state=0)
    >>> X_new, y_new = sampler.fit_resample(X[:65], y[:65])  # 59 rows against 6
    >>> X_new.shape
    (118, 13)
    """

    beta: float = 0.25
    n_components: int | float | None = None

    def _method(self) -> Fit:
        check_positive("beta", self.beta)
        components = self.n_components
        if components is not None and not (isinstance(components, float) and 0 < components < 1):
            check_positive("n_components", components, whole=True)
        return partial(fit_pca, beta=self.beta, n_components=components)
