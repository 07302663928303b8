"""The sampler for spectra of counts."""

from collections.abc import Hashable, Sequence
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.utils import Tags

from upwell.domains.spectra.domain import Spectra
from upwell.runtime.types import Seed, TableLike
from upwell.samplers.base import BaseOversampler
from upwell.samplers.checks import check_up_to
from upwell.synthesis.strategy import Strategy
from upwell.tables.kinds import Bounds, Kinds


class SpectraOversampler(BaseOversampler):
    """Make spectra of counts: the minority spectra's sources, laid on real backgrounds.

    The source in each minority spectrum is learned as its excess over the backgrounds. A new
    spectrum has that source at another strength and gain, another background, and Poisson noise. It
    is as long as its parent, so ``follow_seeds(live_time)`` gives the output's live times.

    Parameters
    ----------
    background : label, default=None
        The class without a source. By default the class named "background", or else the largest.
    strength_spread : float, default=0.4
        The standard deviation of the logarithm of a source's strength, around its parent's.
    gain_spread : float, default=None
        The standard deviation of the source's gain, such as 0.01 for 1%. By default it follows the
        width of the source's peaks, up to 1.5%.
    clearance : float or None, default=1.5
        A faint source is made stronger until one channel tops the busiest backgrounds by this
        many standard deviations of counting noise, or it is as plain as the class's plainest.
        Fainter ones, by the thousand, teach a classifier false alarms. None leaves them faint.
    domain : {"auto", "spectra"}, default="auto"
        Both read X as spectra. Any other domain is refused.

    Examples
    --------
    >>> import numpy as np
    >>> from upwell import SpectraOversampler
    >>> y = np.repeat(["background", "source"], [50, 4])
    >>> peak = 30 * np.exp(-((np.arange(64) - 40) ** 2) / 8)
    >>> counts = np.random.default_rng(0).poisson(20 + np.outer(y == "source", peak))  # simulated
    >>> X_new, y_new = SpectraOversampler(random_state=0).fit_resample(counts, y, live_time=60)
    >>> X_new.shape, X_new.dtype == counts.dtype
    ((100, 64), True)
    """

    def __init__(
        self,
        *,
        background: Hashable = None,
        strength_spread: float = 0.4,
        gain_spread: float | None = None,
        clearance: float | None = 1.5,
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
        self.background = background
        self.strength_spread = strength_spread
        self.gain_spread = gain_spread
        self.clearance = clearance

    def _method(self) -> None:
        check_up_to("strength_spread", self.strength_spread, 3)
        check_up_to("gain_spread", self.gain_spread, 0.25, optional=True)
        check_up_to("clearance", self.clearance, 100, optional=True)

    def _domain(self) -> Spectra:
        if self.domain not in ("auto", Spectra.name):
            raise ValueError(
                f"SpectraOversampler takes domain='auto' or 'spectra', not {self.domain!r}. "
                "For other data use Oversampler."
            )
        return Spectra(self.background, self.strength_spread, self.gain_spread, self.clearance)

    def fit(self, X: TableLike, y: ArrayLike, live_time: ArrayLike | None = None) -> Self:
        """Learn the backgrounds and each minority class's sources.

        Parameters
        ----------
        X : array-like of shape (spectra, channels)
            Counts, with nothing subtracted or scaled.
        y : array-like of shape (spectra,)
            The classes.
        live_time : array-like of shape (spectra,), optional
            Seconds. Without them, all spectra are taken as equally long.

        Returns
        -------
        self
        """
        self._learn(X, y, live_time=live_time)
        return self

    def fit_resample(
        self, X: TableLike, y: ArrayLike, live_time: ArrayLike | None = None
    ) -> tuple[Any, Any]:
        """Fit, and return the real spectra followed by the new ones.

        Parameters
        ----------
        X, y, live_time
            As for `fit`.

        Returns
        -------
        X_resampled, y_resampled
            In the containers and dtypes of X and y.
        """
        return self._resample(X, y, live_time=live_time)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        tags.input_tags.allow_nan = False
        return tags
