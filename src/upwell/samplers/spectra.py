"""The sampler for spectra of counts."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from upwell.distributed.dask import is_dask
from upwell.domains.spectra.columns import channels_and_lengths, read_cells, with_cells
from upwell.domains.spectra.domain import Spectra
from upwell.domains.spectra.method import SpectraModel
from upwell.runtime.types import Floats, Indices, TableLike
from upwell.samplers.base import BaseOversampler, Values
from upwell.samplers.checks import check_option, check_up_to
from upwell.synthesis.synthesiser import Chunk, Synthesiser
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
        X, y = self._resample(X, y, live_time=live_time)
        if self._seconds is not None and not is_dask(X):
            lengths = channels_and_lengths(table := Table.open(X), None)[1]
            if lengths.any():
                X = with_cells(X, table, lengths, read_cells(table, lengths)[self.length_indices_])
        return X, y

    def _learn(self, X: TableLike, y: ArrayLike, **per_row: ArrayLike | None) -> Any:
        learned, fitted = cast(Any, super())._learn(X, y, **per_row), self.synthesiser_
        values = fitted.domain.check_per_row(per_row, sum(fitted.counts.values()), learned)
        self._seconds, rows = values.get("live_time"), _largest_class(fitted)
        lengths = fitted.per_row.get("live_time", np.ones(len(fitted.positions)))[rows]
        for label, model in fitted.models.items():
            fitted.models[label] = replace(cast(SpectraModel, model), lengths=lengths)
        return learned

    @property
    def length_indices_(self) -> Indices:
        real = np.arange(sum(self.synthesiser_.counts.values()))
        return np.append(real, rows_as_long(self.synthesiser_, self.synthesiser_.chunks()))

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


def rows_as_long(synthesiser: Synthesiser, chunks: Sequence[Chunk]) -> Indices:
    """For each new spectrum of the `chunks`, the position of the row whose live time it has."""
    turns = [np.empty(0, np.intp)]
    for chunk in chunks:
        model = cast(SpectraModel, synthesiser.models[chunk.label])
        turns.append(model.turns(synthesiser.key_of(chunk), chunk.stop - chunk.start))
    return synthesiser.positions[_largest_class(synthesiser)][np.concatenate(turns)]


def _largest_class(synthesiser: Synthesiser) -> slice:
    """Its rows in the sample, which are in random order. They need not be the backgrounds."""
    counts = synthesiser.counts
    return synthesiser.spans[max(counts, key=counts.__getitem__)]
