"""What every sampler shares."""

import warnings
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from inspect import signature
from numbers import Integral
from types import SimpleNamespace
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import get_config
from sklearn.base import BaseEstimator, OneToOneFeatureMixin
from sklearn.utils import InputTags, Tags
from sklearn.utils.validation import check_is_fitted

from upwell.distributed import dask
from upwell.domains.registry import domain_named, find_domain, stacked
from upwell.generators.base import Fit, Model
from upwell.runtime.threads import thread_limit
from upwell.runtime.types import Seed, TableLike
from upwell.samplers.checks import checked_rules
from upwell.samplers.docstrings import with_shared_entries
from upwell.samplers.seeding import draw_seed
from upwell.synthesis.domain import Domain
from upwell.synthesis.multilabel import as_classes
from upwell.synthesis.recipe import Recipe
from upwell.synthesis.strategy import Strategy, rarest
from upwell.synthesis.synthesiser import Synthesiser
from upwell.tables.kinds import Bounds
from upwell.tables.labels import follow_labels
from upwell.tables.saving import Saveable
from upwell.tables.table import Table, keep_index

Values = TypeVar("Values")


class NothingToAddWarning(UserWarning):
    """The classes are already as large as the sampling strategy asks.

    Examples
    --------
    >>> import warnings
    >>> from upwell import NothingToAddWarning, Oversampler
    >>> with warnings.catch_warnings(action="ignore", category=NothingToAddWarning):
    ...     Oversampler().fit_resample([[1.5], [2.5]], [0, 1])
    ([[1.5], [2.5]], [0, 1])
    """


_WARN_IF_IDLE = ContextVar("warn_if_idle", default=True)


@contextmanager
def allowed_to_add_nothing() -> Iterator[None]:
    """No `NothingToAddWarning` in this thread. A warnings filter would apply to all threads."""
    token = _WARN_IF_IDLE.set(False)
    try:
        yield
    finally:
        _WARN_IF_IDLE.reset(token)


@dataclass(kw_only=True, eq=False, repr=False)
class BaseOversampler(Saveable, OneToOneFeatureMixin, BaseEstimator):
    """The parameters, methods and attributes of every sampler.

    Parameters
    ----------
    sampling_strategy : str, float, dict or callable, default="auto"
        As in imbalanced-learn. "auto", "not majority", "minority", "not minority" and "all" name
        the classes to grow to the size of the largest. A float is the ratio to the largest that
        every class should reach. A dict gives classes' sizes after oversampling, and a callable
        returns such a dict from the labels. With several labels to a row, all this speaks of
        each label's count, and "auto" grows the rarer labels to the mean count.
    random_state : int, RandomState, Generator or None, default=None
        An int repeats the result, on any number of threads.
    column_kinds : dict, default=None
        Overrides how columns are read: column name (or position, for arrays) to "continuous",
        "integer", "few_valued", "boolean", "category", "one_hot", "datetime", "id" or "text".
    bounds : dict or pair, default=None
        Column to (low, high), or one pair for all numeric columns. By default, and where an end
        is None, new values stay within the range of the real ones.
    rules : list of str, default=None
        Rules that new rows must keep, such as "end >= start" or "total == a + b", beside those
        that are found. They are parsed, never run. Real rows that break one are reported.
    find_rules : bool, default=True
        Whether to search the real rows for rules: steps, calendars, sums, products, orders, and
        what a level says of other columns. Series, pictures and spectra are never searched.
    domain : {"auto", "table", "text", "series", "image", "spectra"} or TimeSeries, default="auto"
        The kind of data, which decides how columns are read and which method `Oversampler` uses.
        "auto" takes an array for pictures if neighbouring cells are alike along both of its axes,
        for series if one of its axes looks like time, and all else for a table.
    n_jobs : int, default=None
        The threads that make rows. None takes the cores that the container and any enclosing
        limit allow, and -1 all cores. The rows do not depend on it.

    Attributes
    ----------
    sampling_strategy_ : dict
        The number of new rows for each class.
    domain_ : str
        The kind of data that X was read as.
    columns_ : dict
        How each column was read.
    rules_ : list of str
        The declared and the found rules that new rows keep, in plain words.
    synthetic_mask_ : ndarray of bool
        Which rows of the output are new.
    seed_indices_ : ndarray of int
        For each row of the output, the position of the input row that it is, or of its parent.
    models_ : dict
        The fitted model of each class that grows.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of str
        Their names, if all are strings.

    Examples
    --------
    >>> from upwell import Oversampler
    >>> sampler = Oversampler(random_state=0)
    >>> X, y = sampler.fit_resample([[1.5], [2.5], [4.0]], [0, 0, 1])
    >>> y, sampler.seed_indices_.tolist()
    ([0, 0, 1, 1], [0, 1, 2, 2])
    """

    sampling_strategy: Strategy = "auto"
    random_state: Seed = None
    column_kinds: Mapping[Hashable, str] | None = None
    bounds: Bounds = None
    domain: str | Domain = "auto"
    n_jobs: int | None = None
    rules: Sequence[str] | None = None
    find_rules: bool = True

    _sampling_type = "over-sampling"  # imbalanced-learn's ensembles read this

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls.__doc__ = with_shared_entries(cls, BaseOversampler)

    def _method(self) -> Fit | None:
        """Check this sampler's own parameters, and bind them to its method.

        None leaves the method to the domain.
        """
        raise NotImplementedError

    def _domain(self) -> str | Domain:
        """The domain that the parameters ask for."""
        return domain_named(self.domain) or "auto"

    def recipe(self) -> Recipe:
        """The parameters as the synthesis core takes them, with the seed drawn."""
        return Recipe(
            self._method(),
            partial(find_domain, domain=self._domain(), column_kinds=self.column_kinds),
            draw_seed(self.random_state),
            self.sampling_strategy,
            self.column_kinds,
            self.bounds,
            checked_rules(self.rules, self.find_rules),
            self.find_rules,
        )

    def fit(self, X: TableLike, y: ArrayLike) -> Self:
        """Learn the table's columns and a model of each class that is to grow.

        Parameters
        ----------
        X, y
            As for `fit_resample`.

        Returns
        -------
        self
        """
        self._learn(X, y)
        return self

    def fit_resample(self, X: TableLike, y: ArrayLike) -> tuple[Any, Any]:
        """Fit, and return the real rows, untouched and in order, followed by the new ones.

        Parameters
        ----------
        X : array, list, sparse matrix, frame or Dask collection
            The rows. Columns may hold numbers, categories, dates, text and missing cells.
        y : array-like of shape (rows,) or (rows, labels)
            The classes, or a column of 0 and 1 for each label. A row's class is then its rarest
            label, and a new row has all its parent's labels.

        Returns
        -------
        X_resampled, y_resampled
            In the containers and dtypes of X and y.
        """
        return self._resample(X, y)

    def _learn(self, X: Any, y: Any, **per_row: ArrayLike | None) -> Table | None:
        """`fit`, with a subclass's per-row values. Returns X opened, unless it is Dask's."""
        recipe = replace(self.recipe(), per_row=per_row)
        with thread_limit(self.n_jobs):
            if dask.is_dask(X):
                self._adopt(dask.learn(X, y, recipe))
                return None
            X, domain, steps_back = stacked(X, domain_named(self._domain()))
            table = Table.open(X, self.column_kinds)
            if steps_back:
                table = replace(table, steps_back=(*table.steps_back, *steps_back))
                recipe = replace(recipe, find_domain=partial(find_domain, domain=domain))
            y, strategy = as_classes(y, recipe.sampling_strategy)
            recipe = replace(recipe, sampling_strategy=strategy)
            self._adopt(Synthesiser.learn_table(table, y, recipe))
        return table

    def _resample(self, X: Any, y: Any, **per_row: ArrayLike | None) -> tuple[Any, Any]:
        table = self._learn(X, y, **per_row)
        self._warn_if_idle()
        if table is None:
            return dask.extend(X, y, self.synthesiser_)
        with thread_limit(self.n_jobs):
            extended, parents = self.synthesiser_.generate(*self.synthesiser_.chunks(), after=table)
        if isinstance(X, list) and self.synthesiser_.domain.takes_missing:
            extended[: len(X)] = X  # A real series that ends in NaN keeps its length.
        return keep_index(extended, X, parents), follow_labels(y, parents)

    def _adopt(self, synthesiser: Synthesiser) -> None:
        self.synthesiser_ = synthesiser
        self.sampling_strategy_ = synthesiser.to_add
        self.n_features_in_ = len(synthesiser.names)
        if all(isinstance(name, str) for name in synthesiser.names):
            self.feature_names_in_ = np.array(synthesiser.names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _warn_if_idle(self) -> None:
        if _WARN_IF_IDLE.get() and not any(self.sampling_strategy_.values()):
            message = f"No rows were added. {self._why_idle()}"
            warnings.warn(message, NothingToAddWarning, stacklevel=4)

    def _why_idle(self) -> str:
        return (
            f"The class counts {self.synthesiser_.counts} already meet "
            f"sampling_strategy={self.sampling_strategy!r}."
        )

    def sample(self, n: int, label: Hashable = None, random_state: Seed = None) -> Any:
        """Make new rows of one class, without the real ones.

        Parameters
        ----------
        n : int
            How many.
        label : class, default=None
            By default the smallest class that grows.
        random_state : int, RandomState, Generator or None, default=None
            With None, repeated calls give the same rows.

        Returns
        -------
        rows
            In the container of the X that was fitted.
        """
        check_is_fitted(self)
        synthesiser = self.synthesiser_
        if not isinstance(n, Integral) or n < 1:
            raise ValueError(f"n must be a whole number from 1 up, not {n!r}.")
        if label is None:
            label = rarest({name: synthesiser.counts[name] for name in synthesiser.models})
        if label not in synthesiser.models:
            raise ValueError(
                f"There is no model of class {label!r}, only of {list(synthesiser.models)}. "
                "Fit with a sampling_strategy that grows it."
            )
        if random_state is not None:
            synthesiser = synthesiser.reseeded(draw_seed(random_state))
        with thread_limit(self.n_jobs):
            return synthesiser.sample(label, int(n))

    def follow_seeds(self, values: Values) -> Values:
        """Extend per-row values to the resampled table: each new row gets its parent's.

        Parameters
        ----------
        values : array-like of shape (rows,)
            Weights, groups or any other value for each real row.

        Returns
        -------
        extended
            In the container of `values`, with one for each row of `fit_resample`'s output.
        """
        check_is_fitted(self)
        if dask.is_dask(values):
            return dask.follow_seeds(values, self.synthesiser_)  # type: ignore[arg-type, return-value]
        return self.synthesiser_.follow_seeds(values)

    @property
    def domain_(self) -> str:
        return self.synthesiser_.domain.name

    @property
    def columns_(self) -> dict[Hashable, str]:
        return self.synthesiser_.columns

    @property
    def rules_(self) -> list[str]:
        return list(self.synthesiser_.rules.descriptions)

    @property
    def models_(self) -> dict[Hashable, Model]:
        return self.synthesiser_.models

    @property
    def synthetic_mask_(self) -> NDArray[np.bool_]:
        return self.synthesiser_.synthetic_mask()

    @property
    def seed_indices_(self) -> NDArray[np.intp]:
        return self.synthesiser_.seed_indices()

    def set_fit_resample_request(self, **aliases: bool | str | None) -> Self:
        """Request metadata for `fit_resample`, as `set_fit_request` does for `fit`.

        scikit-learn generates this method only for classes defined after imbalanced-learn was
        imported, so it is written out here.

        Parameters
        ----------
        **aliases : bool, str or None
            For each per-row argument of `fit_resample`, whether a pipeline should pass it on, or
            the name under which the pipeline is given it.

        Returns
        -------
        self
        """
        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError("Call sklearn.set_config(enable_metadata_routing=True) first.")
        takes = set(signature(self.fit_resample).parameters) - {"X", "y"}
        if unknown := set(aliases) - takes:
            raise TypeError(f"fit_resample takes no metadata {unknown}, only {sorted(takes)}.")
        request = super().get_metadata_routing()
        with suppress(ImportError):  # only then do copies of the request keep "fit_resample"
            import_module("imblearn.pipeline")
        if not hasattr(request, "fit_resample"):
            request.fit_resample = type(request.fit)(
                request.fit.owner, "fit_resample", dict.fromkeys(takes)
            )
        for name, alias in aliases.items():
            request.fit_resample.add_request(param=name, alias=alias)
        self._metadata_request = request
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "sampler"
        tags.target_tags.required = True
        # imbalanced-learn reads two tags that scikit-learn's slotted classes have no room for.
        tags = _SamplerTags(**{name: getattr(tags, name) for name in tags.__dataclass_fields__})
        tags.input_tags = _SamplerInputTags(
            sparse=True, allow_nan=True, string=True, three_d_array=True
        )
        return tags


class _SamplerTags(Tags):
    sampler_tags = SimpleNamespace(sample_indices=False)


class _SamplerInputTags(InputTags):
    dataframe = True
