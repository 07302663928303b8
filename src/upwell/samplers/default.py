"""The default sampler."""

from dataclasses import dataclass, replace

from upwell.domains.registry import domain_named
from upwell.generators.base import Fit
from upwell.samplers.base import BaseOversampler
from upwell.samplers.checks import check_positive
from upwell.synthesis.domain import Domain
from upwell.synthesis.recipe import Recipe

_MAJORITY_CELLS = 1 << 16


@dataclass(kw_only=True, eq=False, repr=False)
class Oversampler(BaseOversampler):
    """Move minority rows along their own manifold, with variation borrowed from the majority.

    It needs no tuning and runs no classifier. Pictures and series are aligned and warped instead.

    Parameters
    ----------
    spread : float, default=1.0
        Scales the borrowed variation: for pictures the bending and shading, for series the warps,
        gain and drift, and for spectra strength and gain. Less keeps new rows nearer the real ones,
        and 0 leaves only the minority's own variation.
    time_axis : {1, 2}, default=None
        Says that X holds series, with time on this axis. Short for `domain=TimeSeries(time_axis)`.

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

    spread: float = 1.0
    time_axis: int | None = None

    def _domain(self) -> str | Domain:
        return domain_named(self.domain, time_axis=self.time_axis) or "auto"

    def _method(self) -> Fit | None:
        if self.spread != 0:
            check_positive("spread", self.spread)
        return None

    def recipe(self) -> Recipe:
        return replace(super().recipe(), spread=self.spread, majority_cells=_MAJORITY_CELLS)
