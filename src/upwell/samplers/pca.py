"""The paper's PCA instantiation."""

from collections.abc import Hashable, Mapping
from functools import partial

from upwell.generators.base import Fit
from upwell.generators.manifolds.pca import fit_pca
from upwell.runtime.types import Seed
from upwell.samplers.base import BaseOversampler
from upwell.samplers.checks import check_positive
from upwell.synthesis.strategy import Strategy
from upwell.tables.kinds import Bounds


class PCAOversampler(BaseOversampler):
    """Move rare rows along their own principal axes.

    Parameters
    ----------
    beta : float, default=0.25
        The noise along each axis has variance `beta` times that axis's eigenvalue.
    n_components : int or float, default=None
        The most axes to keep or, below 1, the share of the variance to keep. None keeps all.
    """

    def __init__(
        self,
        *,
        beta: float = 0.25,
        n_components: int | float | None = None,
        sampling_strategy: Strategy = "auto",
        random_state: Seed = None,
        column_kinds: Mapping[Hashable, str] | None = None,
        bounds: Bounds = None,
        domain: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            sampling_strategy=sampling_strategy,
            random_state=random_state,
            column_kinds=column_kinds,
            bounds=bounds,
            domain=domain,
            n_jobs=n_jobs,
        )
        self.beta = beta
        self.n_components = n_components

    def _method(self) -> Fit:
        check_positive("beta", self.beta)
        components = self.n_components
        if components is not None and not (isinstance(components, float) and 0 < components < 1):
            check_positive("n_components", components, whole=True)
        return partial(fit_pca, beta=self.beta, n_components=components)
