"""The sampler for spectra of counts."""

from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags

from upwell.distributed import dask
from upwell.domains.spectra.live_times import checked_seconds
from upwell.domains.spectra.method import check_counts, fit_spectra
from upwell.runtime.types import Seed
from upwell.samplers.base import BaseOversampler
from upwell.synthesis.recipe import Recipe
from upwell.synthesis.strategy import Counts, Strategy
from upwell.synthesis.synthesiser import Synthesiser
from upwell.tables.kinds import Bounds
from upwell.tables.table import Table


class SpectraOversampler(BaseOversampler):
    """Make spectra of counts: the rare spectra's sources, laid on real backgrounds.

    The source in each rare spectrum is learned as its excess over the backgrounds. A new spectrum
    has that source at another strength and gain, another background, and Poisson noise. It is as
    long as its seed, so ``follow_seeds(live_time)`` gives the output's live times.

    Parameters
    ----------
    background : label, default=None
        The class without a source. By default the class named "background", or else the largest.
    strength_spread : float, default=0.4
        The standard deviation of the logarithm of a source's strength, around its seed's.
    gain_spread : float, default=None
        The standard deviation of the source's gain, such as 0.01 for 1%. By default it follows the
        width of the source's peaks, up to 1.5%.
    clearance : float or None, default=1.5
        A faint source is made stronger until one channel tops the busiest backgrounds by this
        many standard deviations of counting noise, or it is as plain as the class's plainest.
        Fainter ones, by the thousand, teach a classifier false alarms. None leaves them faint.
    sampling_strategy, random_state, column_kinds, bounds
        As for every sampler.
    """

    _live_time: NDArray[np.float64] | None = None

    def __init__(
        self,
        *,
        background: Hashable = None,
        strength_spread: float = 0.4,
        gain_spread: float | None = None,
        clearance: float | None = 1.5,
        sampling_strategy: Strategy = "auto",
        random_state: Seed = None,
        column_kinds: Mapping[Hashable, str] | None = None,
        bounds: Bounds = None,
    ) -> None:
        super().__init__(
            sampling_strategy=sampling_strategy,
            random_state=random_state,
            column_kinds=column_kinds,
            bounds=bounds,
        )
        self.background = background
        self.strength_spread = strength_spread
        self.gain_spread = gain_spread
        self.clearance = clearance

    def _method(self) -> partial[Any]:
        _check_range("strength_spread", self.strength_spread, 3)
        if self.clearance is not None:
            _check_range("clearance", self.clearance, 100)
        if self.gain_spread is not None:
            _check_range("gain_spread", self.gain_spread, 0.25)
        return partial(
            fit_spectra,
            strength_spread=self.strength_spread,
            gain_spread=self.gain_spread,
            clearance=self.clearance,
            live_time=self._live_time,
        )

    def recipe(self) -> Recipe:
        """The parameters as the synthesis core takes them, with the seed drawn."""
        named = partial(_background_class, self.background)
        return replace(super().recipe(), raw_counts=True, common_class=named)

    def fit(self, X: Any, y: Any, live_time: ArrayLike | None = None) -> Self:
        """Learn the backgrounds and each rare class's sources.

        Parameters
        ----------
        X : array-like of shape (spectra, channels)
            Counts, with nothing subtracted or scaled.
        y : array-like of shape (spectra,)
            The classes.
        live_time : array-like of shape (spectra,), optional
            Seconds. Without them, all spectra are taken as equally long.
        """
        with self._timed(live_time, X):
            return super().fit(X, y)

    def fit_resample(self, X: Any, y: Any, live_time: ArrayLike | None = None) -> tuple[Any, Any]:
        """Return X and y with new spectra after the real ones. The arguments are those of `fit`."""
        with self._timed(live_time, X):
            return super().fit_resample(X, y)

    @contextmanager
    def _timed(self, live_time: ArrayLike | None, X: Any) -> Iterator[None]:
        """Let `_method` see the live times for the length of one fit, in which `fit` may nest."""
        if live_time is not None:
            self._live_time = checked_seconds(live_time, dask.length(X))
        try:
            yield
        finally:
            self.__dict__.pop("_live_time", None)

    def _fit(self, table: Table, y: Any) -> None:
        synthesiser = Synthesiser.learn_table(table, y, self.recipe())
        # The method checks the rows that it samples. A plain array is cheap to check in full.
        if isinstance(table.core, np.ndarray) and synthesiser.codec.rules.scale.all():
            for start in range(0, len(table), 4096):
                check_counts(table.core[start : start + 4096], np.arange(start, start + 4096))
        self._adopt(synthesiser)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        tags.input_tags.allow_nan = False
        return tags


def _background_class(name: Hashable, counts: Counts) -> Hashable:
    """Never several classes: the other common ones hold sources of their own."""
    if name is None:
        return max(counts, key=lambda label: (str(label).lower() == "background", counts[label]))
    if name not in counts:
        raise ValueError(f"background={name!r} is not one of the classes {list(counts)}.")
    return name


def _check_range(name: str, value: Any, most: float) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) <= most:
        raise ValueError(f"{name} must be a number from 0 to {most}, not {value!r}.")
