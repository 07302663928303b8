"""The sampler for spectra of counts."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from upwell.distributed.dask import is_dask
from upwell.domains.spectra.domain import Spectra
from upwell.runtime.types import Floats, Indices, TableLike
from upwell.samplers.base import BaseOversampler, Values
from upwell.samplers.checks import check_option, check_up_to
from upwell.synthesis.synthesiser import Synthesiser
from upwell.tables.table import Table, follow_seeds, keep_index


@dataclass(kw_only=True, eq=False, repr=False)
class SpectraOversampler(BaseOversampler):
    """Make spectra of counts: the minority spectra's sources, laid on real backgrounds.

    The source in each minority spectrum is learned as its excess over the backgrounds. A new
    spectrum has that source at another strength, another background, and Poisson noise. It is as
    long as a spectrum of the largest class, so that its length says nothing of its class.

    Parameters
    ----------
    background : label, default=None
        The class without a source. By default the class named "background", or else the largest.
    strength_spread : float, default=0.4
        The standard deviation of the logarithm of a source's strength, around its parent's.
    gain_spread : float, default=None
        The standard deviation of the source's gain, such as 0.01 for 1%. It is for a detector that
        drifts more than the minority spectra show. None leaves the gain as it was measured.
    domain : {"auto", "spectra"}, default="auto"
        Both read X as spectra. Any other domain is refused.

    Attributes
    ----------
    live_time_ : ndarray or None
        The seconds of each row of the output, if `fit` was given any.
    length_indices_ : ndarray of int
        For each row of the output, the position of the input row whose live time it has.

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

    background: Hashable = None
    strength_spread: float = 0.4
    gain_spread: float | None = None
    _seconds: Floats | None = field(default=None, init=False)

    def _method(self) -> None:
        check_up_to("strength_spread", self.strength_spread, 3)
        check_up_to("gain_spread", self.gain_spread, 0.25, optional=True)

    def _domain(self) -> Spectra:
        check_option("SpectraOversampler's domain", self.domain, ("auto", Spectra.name))
        return Spectra(self.background, self.strength_spread, self.gain_spread)

    def fit(self, X: TableLike, y: ArrayLike, live_time: ArrayLike | None = None) -> Self:
        """Learn the backgrounds and each minority class's sources.

        Parameters
        ----------
        X : array-like of shape (spectra, channels)
            Counts, with nothing subtracted or scaled.
        y : array-like of shape (spectra,)
            The classes.
        live_time : array-like of shape (spectra,), optional
            Seconds. The default is X's column of that name, or else that all are equally long.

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

    def _learn(self, X: TableLike, y: ArrayLike, **per_row: ArrayLike | None) -> Table | None:
        table, fitted = super()._learn(X, y, **per_row), self.synthesiser_
        values = fitted.domain.check_per_row(per_row, sum(fitted.counts.values()), table)
        self._seconds = values.get("live_time")
        return table

    @property
    def length_indices_(self) -> Indices:
        fitted = self.synthesiser_
        new = fitted.positions[fitted.peers_of(fitted.chunks())]
        return np.append(np.arange(sum(fitted.counts.values())), new)

    @property
    def live_time_(self) -> Floats | None:
        return None if self._seconds is None else self._seconds[self.length_indices_]

    def follow_seeds(self, values: Values) -> Values:
        """Extend per-row values to the resampled table: each new row gets its parent's.

        The live times that `fit` had are the exception. Each new row gets its own.

        Parameters
        ----------
        values : array-like of shape (rows,)
            Live times, weights, groups or any other value for each real row.

        Returns
        -------
        extended
            In the container of `values`, with one for each row of `fit_resample`'s output.
        """
        # Only the values tell live times from weights, and a parent's time would give wrong rates.
        extended, seconds, given = super().follow_seeds(values), self._seconds, cast(Any, values)
        if seconds is None or getattr(given, "ndim", 1) > 1 or not np.array_equal(given, seconds):
            return extended
        new = slice(len(seconds), None)
        timed = follow_seeds(seconds if is_dask(given) else given, self.length_indices_[new])
        return keep_index(timed, given, Synthesiser.seed_indices(self.synthesiser_)[new])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        tags.input_tags.allow_nan = False
        return tags
