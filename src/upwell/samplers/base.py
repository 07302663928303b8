"""What every sampler shares."""

import warnings
from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial
from numbers import Integral
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, OneToOneFeatureMixin
from sklearn.utils import InputTags, Tags
from sklearn.utils.validation import check_is_fitted

from upwell.distributed import dask
from upwell.domains.registry import domain_named, find_domain
from upwell.generators.base import Fit, Model
from upwell.runtime.threads import thread_limit
from upwell.runtime.types import Seed
from upwell.samplers.seeding import draw_seed
from upwell.synthesis.domain import Domain
from upwell.synthesis.recipe import Recipe
from upwell.synthesis.strategy import Strategy, rarest
from upwell.synthesis.synthesiser import Synthesiser
from upwell.tables.kinds import Bounds
from upwell.tables.table import Table, follow_seeds, keep_index


class NothingToAddWarning(UserWarning):
    """The classes are already as large as the sampling strategy asks."""


class BaseOversampler(OneToOneFeatureMixin, BaseEstimator):
    """The parameters, methods and attributes of every sampler.

    Parameters
    ----------
    sampling_strategy : str, float, dict or callable, default="auto"
        As in imbalanced-learn. "auto", "not majority", "minority", "not minority" and "all" name
        the classes to grow to the size of the largest. A float is the ratio to the largest that
        every class should reach. A dict gives classes' sizes after oversampling, and a callable
        returns such a dict from the labels.
    random_state : int, RandomState, Generator or None, default=None
        An int repeats the result, on any number of threads.
    column_kinds : dict, default=None
        Overrides how columns are read: column name (or position, for arrays) to "continuous",
        "integer", "few_valued", "boolean", "category", "one_hot", "datetime", "id" or "text".
    bounds : dict or pair, default=None
        Column to (low, high), or one pair for all numeric columns. By default, and where an end
        is None, new values stay within the range of the real ones.

    Attributes
    ----------
    sampling_strategy_ : dict
        The number of new rows for each class.
    columns_ : dict
        How each column was read.
    synthetic_mask_ : ndarray of bool
        Which rows of the output are new.
    seed_indices_ : ndarray of int
        For each row of the output, the position of the input row that it is or that seeded it.
    models_ : dict
        The fitted model of each class that grows.
    """

    def __init__(
        self,
        *,
        sampling_strategy: Strategy = "auto",
        random_state: Seed = None,
        column_kinds: Mapping[Hashable, str] | None = None,
        bounds: Bounds = None,
        domain: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.sampling_strategy = sampling_strategy
        self.random_state = random_state
        self.column_kinds = column_kinds
        self.bounds = bounds
        self.domain = domain
        self.n_jobs = n_jobs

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
            partial(find_domain, domain=self._domain()),
            draw_seed(self.random_state),
            self.sampling_strategy,
            self.column_kinds,
            self.bounds,
        )

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the table's columns and a model of each class that is to grow."""
        self._learn(X, y)
        return self

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        """Return X and y in their own containers: the real rows, untouched, then the new ones."""
        return self._resample(X, y)

    def _learn(self, X: Any, y: Any, **per_row: ArrayLike | None) -> None:
        """`fit`, with the per-row values that a subclass names in its own signature."""
        recipe = replace(self.recipe(), per_row=per_row)
        with thread_limit(self.n_jobs):
            if dask.is_dask(X):
                self._adopt(dask.learn(X, y, recipe))
            else:
                self._adopt(Synthesiser.learn_table(Table.open(X, self.column_kinds), y, recipe))

    def _resample(self, X: Any, y: Any, **per_row: ArrayLike | None) -> tuple[Any, Any]:
        table = None if dask.is_dask(X) else Table.open(X, self.column_kinds)
        self._learn(X if table is None else table, y, **per_row)
        self._warn_if_idle()
        if table is None:
            return dask.extend(X, y, self.synthesiser_)
        with thread_limit(self.n_jobs):
            extended, parents = self.synthesiser_.generate(*self.synthesiser_.chunks(), after=table)
        return keep_index(extended, X, parents), follow_seeds(y, parents)

    def _adopt(self, synthesiser: Synthesiser) -> None:
        self.synthesiser_ = synthesiser
        self.sampling_strategy_ = synthesiser.to_add
        self.n_features_in_ = len(synthesiser.names)
        if all(isinstance(name, str) for name in synthesiser.names):
            self.feature_names_in_ = np.array(synthesiser.names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _warn_if_idle(self) -> None:
        if not any(self.sampling_strategy_.values()):
            warnings.warn(
                f"No rows were added: the class counts {self.synthesiser_.counts} already meet "
                f"sampling_strategy={self.sampling_strategy!r}.",
                NothingToAddWarning,
                stacklevel=4,
            )

    def sample(self, n: int, label: Hashable = None, random_state: Seed = None) -> Any:
        """Make `n` new rows of the class `label`, by default the rarest that grows.

        Repeated calls give the same rows, unless each has a `random_state` of its own.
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

    def follow_seeds(self, values: Any) -> Any:
        """Extend weights, groups or any per-row values: each new row gets its seed's."""
        check_is_fitted(self)
        if dask.is_dask(values):
            return dask.follow_seeds(values, self.synthesiser_)
        return self.synthesiser_.follow_seeds(values)

    @property
    def domain_(self) -> str:
        return self.synthesiser_.domain.name

    @property
    def columns_(self) -> dict[Hashable, str]:
        return self.synthesiser_.columns

    @property
    def models_(self) -> dict[Hashable, Model]:
        return self.synthesiser_.models

    @property
    def synthetic_mask_(self) -> NDArray[np.bool_]:
        return self.synthesiser_.synthetic_mask()

    @property
    def seed_indices_(self) -> NDArray[np.intp]:
        return self.synthesiser_.seed_indices()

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
