"""The default sampler."""

from collections.abc import Sequence
from dataclasses import replace

from upwell.generators.base import Fit
from upwell.runtime.types import Seed
from upwell.samplers.base import BaseOversampler
from upwell.samplers.checks import check_positive
from upwell.synthesis.recipe import Recipe
from upwell.synthesis.strategy import Strategy
from upwell.tables.kinds import Bounds, Kinds


class Oversampler(BaseOversampler):
    """Move minority rows along their own manifold, with variation borrowed from the majority.

    It needs no tuning and runs no classifier. Arrays of pictures are morphed and bent instead.

    Parameters
    ----------
    spread : float, default=1.0
        Scales the borrowed variation: for pictures the bending and shading, and for spectra the
        changes of strength and gain. Less keeps new rows nearer to the real minority rows.

    References
    ----------
    Bellinger, Drummond and Japkowicz (2018). Manifold-based synthetic oversampling with manifold
    conformance estimation. Machine Learning 107, 605-637.

    Bellinger. Synthetic oversampling with the majority class (slides).

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from upwell import Oversampler
    >>> X, y = load_wine(return_X_y=True)
    >>> sampler = Oversampler(random_state=0)
    >>> X_new, y_new = sampler.fit_resample(X[:65], y[:65])  # 59 rows against 6
    >>> X_new.shape, sampler.domain_
    ((118, 13), 'table')
    """

    def __init__(
        self,
        *,
        spread: float = 1.0,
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
        self.spread = spread

    def _method(self) -> Fit | None:
        check_positive("spread", self.spread)
        return None

    def recipe(self) -> Recipe:
        return replace(super().recipe(), spread=self.spread)
