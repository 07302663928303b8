"""The default sampler."""

from collections.abc import Hashable, Mapping
from dataclasses import replace

from upwell.generators.base import Fit
from upwell.runtime.types import Seed
from upwell.samplers.base import BaseOversampler
from upwell.samplers.checks import check_positive
from upwell.synthesis.recipe import Recipe
from upwell.synthesis.strategy import Strategy
from upwell.tables.kinds import Bounds


class Oversampler(BaseOversampler):
    """Move rare rows along their own manifold, with variation borrowed from the majority.

    It needs no tuning and runs no classifier. Arrays of pictures are morphed and bent instead.

    Parameters
    ----------
    spread : float, default=1.0
        Scales the borrowed variation. Less keeps new rows nearer to the real rare ones.
    """

    def __init__(
        self,
        *,
        spread: float = 1.0,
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
        self.spread = spread

    def _method(self) -> Fit | None:
        check_positive("spread", self.spread)
        return None

    def recipe(self) -> Recipe:
        return replace(super().recipe(), spread=self.spread)
