"""The paper's PCA instantiation."""

from collections.abc import Sequence
from functools import partial

from upwell.generators.base import Fit
from upwell.generators.manifolds.pca import fit_pca
from upwell.runtime.types import Seed
from upwell.samplers.base import BaseOversampler
from upwell.samplers.checks import check_positive
from upwell.synthesis.strategy import Strategy
from upwell.tables.kinds import Bounds, Kinds


class PCAOversampler(BaseOversampler):
    """Move minority rows along their own principal axes.

    Parameters
    ----------
    beta : float, default=0.25
        The noise along each axis has variance `beta` times that axis's eigenvalue.
    n_components : int or float, default=None
        The most axes to keep or, below 1, the share of the variance to keep. None keeps all.

    References
    ----------
    Bellinger, Drummond and Japkowicz (2018). Manifold-based synthetic oversampling with manifold
    conformance estimation. Machine Learning 107, 605-637.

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

    def __init__(
        self,
        *,
        beta: float = 0.25,
        n_components: int | float | None = None,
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
        self.n_components = n_components

    def _method(self) -> Fit:
        check_positive("beta", self.beta)
        components = self.n_components
        if components is not None and not (isinstance(components, float) and 0 < components < 1):
            check_positive("n_components", components, whole=True)
        return partial(fit_pca, beta=self.beta, n_components=components)
