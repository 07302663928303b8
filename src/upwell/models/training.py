"""Resample training rows and fit a classifier on them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from inspect import signature
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from upwell.samplers.base import BaseOversampler, NothingToAddWarning
from upwell.synthesis.strategy import rows_to_add
from upwell.tables.labels import Labels, label_array
from upwell.tables.table import take_rows


def seeded(estimator: Any, seed: int, always: bool = False) -> Any:
    """A clone whose random states, the unset ones or all, follow from `seed`."""
    estimator = clone(estimator)
    states = {
        name: seed % 2**32
        for name, value in estimator.get_params().items()
        if name.split("__")[-1] == "random_state" and (always or value is None)
    }
    return estimator.set_params(**states)


def take_each(per_row: dict[str, Any], rows: Any) -> dict[str, Any]:
    return {name: take_rows(values, rows) for name, values in per_row.items()}


@contextmanager
def held_out_fold(owner: str) -> Iterator[None]:
    """Explain an error that the same estimator, fitted on all the rows, would not raise."""
    try:
        yield
    except ValueError as error:
        error.add_note(
            f"This came from scoring held-out rows in the internal folds of {owner}. A fold's "
            "training rows can lack a rare category. If that is the cause, give the encoder "
            'handle_unknown="ignore".'
        )
        raise


def fit_resampled(estimator: Any, sampler: Any, X: Any, y: Any, per_row: dict[str, Any]) -> Any:
    """Fit `estimator` in place. `per_row` values go to whichever of the two takes them."""
    extra = {name: values for name, values in per_row.items() if has_fit_parameter(sampler, name)}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", NothingToAddWarning)
        X_all, y_all = sampler.fit_resample(X, y, **extra)
    parameters = {}
    for name, values in per_row.items():
        keyword = _keyword(estimator, name)
        if keyword is not None:
            parameters[keyword] = _extend(name, values, sampler, y, y_all)
        elif name != "groups" and name not in extra:
            raise ValueError(f"{type(estimator).__name__}.fit does not take {name}.")
    return estimator.fit(X_all, y_all, **parameters)


def _keyword(estimator: Any, name: str) -> str | None:
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        keyword = _keyword(last, name)
        return keyword and f"{step}__{keyword}"
    return name if has_fit_parameter(estimator, name) or _passes_on(estimator, name) else None


def _passes_on(estimator: Any, name: str) -> bool:
    """Whether `name` belongs among the **kwargs of the estimator's `fit`."""
    if not any(p.kind is p.VAR_KEYWORD for p in signature(estimator.fit).parameters.values()):
        return False
    if name == "groups":
        # Ensembles refuse groups, and splitters that do not use them warn.
        splitter = get_routing_for_object(getattr(estimator, "cv", None))
        return bool(splitter.consumes("split", [name]))
    return name == "sample_weight"


def _extend(name: str, values: Any, sampler: Any, y: Any, y_all: Any) -> Any:
    if hasattr(sampler, "follow_seeds"):
        return sampler.follow_seeds(values)
    if hasattr(sampler, "sample_indices_"):
        return take_rows(values, sampler.sample_indices_)
    real, every = label_array(y), label_array(y_all)
    if name != "sample_weight" or not np.array_equal(real, every[: len(real)]):
        raise ValueError(
            f"{type(sampler).__name__} does not say where its rows come from, so {name} cannot "
            "follow them. Use one of upwell's samplers."
        )
    # Without seeds, the nearest thing to the seed's weight is its class's mean.
    classes, codes = np.unique(real, return_inverse=True)
    means = np.bincount(codes, values) / np.bincount(codes)
    return np.append(values, means[np.searchsorted(classes, every[len(real) :])])


def for_fold(sampler: Any, y: Any, rows: Any) -> Any:
    """Restate the sampler's strategy, in place, so that a fold gets the whole table's class shares.

    Sizes given as a dict would otherwise tilt a fold further than the final fit.
    """
    strategy = getattr(sampler, "sampling_strategy", None)
    if not isinstance(sampler, BaseOversampler) or isinstance(strategy, str):
        return sampler
    whole, fold = Labels.read(y).counts, Labels.read(take_rows(y, rows)).counts
    share = len(rows) / sum(whole.values())
    sizes = {
        label: max(round((whole[label] + added) * share), fold[label])
        for label, added in rows_to_add(whole, sampler.sampling_strategy).items()
        if added
    }
    return sampler.set_params(sampling_strategy=sizes)
