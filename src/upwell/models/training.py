"""The steps of training: encode the rows, draw new ones, fit, and score held-out rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from inspect import signature
from typing import Any, Literal, Protocol

import numpy as np
import scipy.sparse as sp
from joblib import effective_n_jobs
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.parallel import Parallel, delayed

from upwell.models.arguments import routed, weight_route
from upwell.models.boosting import (
    declared_categories,
    relabel_class_weights,
    relabelled,
    with_validation_sets,
)
from upwell.models.features import Features
from upwell.models.folds import internal_splits
from upwell.models.rows import LabelledRows
from upwell.samplers.base import BaseOversampler, allowed_to_add_nothing
from upwell.samplers.seeding import seeded
from upwell.scoring.predictions import Outputs
from upwell.scoring.splits import Split
from upwell.synthesis.strategy import Strategy, rows_to_add
from upwell.tables.labels import label_array
from upwell.tables.table import take_rows

ClassWeight = Literal["balanced"] | dict[Any, float] | None
TUNING_FOLDS = 3


class Sampler(Protocol):
    """Anything with imbalanced-learn's `fit_resample`."""

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]: ...


@dataclass(frozen=True)
class Draw:
    """What an estimator is fitted on: the real rows, and one draw of new ones if there is any."""

    X: Any
    y: NDArray[Any]
    sampler: Sampler | None = None
    """The fitted sampler."""


class TrainingSet:
    """Training rows, encoded once."""

    shared = False
    """Whether several estimators see the same rows. Each then gets a copy that it may write to."""

    def __init__(self, rows: LabelledRows, encode: bool = True) -> None:
        self.rows, self.features = rows, Features.learn(rows, encode)
        self.real = Draw(self.features.of(rows.X, rows.domain_values), rows.y)
        if encode and not self.real.X.shape[1]:
            raise ValueError("No column is left to learn from: all are ids, text or constant.")

    def folds(self, seed: int, resampled: bool) -> list["Fold"]:
        """Folds to tune a threshold on. There are none if a class is too small to be split."""
        rows, splits = internal_splits(self.rows, TUNING_FOLDS, seed)
        encode = self.features.encoder is not None
        # The encoding uses no label, so it serves every fold unless something needs raw rows.
        if not (resampled or rows.arguments):
            per_row = {k: v for k, v in rows.per_row.items() if k not in self.features.needs}
            rows, encode = replace(rows, X=self.real.X, kinds={}, per_row=per_row), False
        return [Fold(rows, split, encode, type(self)) for split in splits]

    def draw(self, sampler: Sampler | None, seed: int) -> Draw:
        """The rows after `sampler`. upwell's samplers get the table, and others its features."""
        if sampler is None:
            return self.real
        rows, encoder, sampler = self.rows, self.features.encoder, seeded(sampler, seed)
        taken = {name: rows.per_row[name] for name in per_row_taken(sampler, rows.per_row)}
        if isinstance(sampler, BaseOversampler):
            sampler.column_kinds = {**rows.kinds, **(sampler.column_kinds or {})} or None
            sampler.sampling_strategy = self._scaled(sampler.sampling_strategy)
            if sampler.domain == "auto" and not rows.domain.per_row:
                sampler.domain = rows.stated_domain
        with allowed_to_add_nothing():
            if encoder is None or not isinstance(sampler, BaseOversampler):
                X, y = sampler.fit_resample(self._own(self.real.X), rows.y.copy(), **taken)
                X = X if encoder is None or sp.issparse(X) else np.asarray(X)
            elif taken.keys() >= set(self.features.needs):
                X, y = sampler.fit_resample(rows.X, rows.y, **taken)
                values = {k: sampler.follow_seeds(v) for k, v in rows.domain_values.items()}
                X = self.features.of(X, values)
            else:
                # The sampler takes no per-row value such as a live time, so it gets the rates.
                table = rows.domain.features(rows.X, rows.domain_values, rows.kinds)
                X, y = sampler.fit_resample(table, rows.y, **taken)
                X = encoder.encode(X)
        return Draw(X, np.asarray(y), sampler)

    def _scaled(self, strategy: Strategy) -> Strategy:
        """Sizes meant for the whole table are scaled, so that a part gets the same class shares."""
        rows = self.rows
        share = len(rows) / rows.table_counts.sum()
        if share == 1 or isinstance(strategy, str):
            return strategy
        whole, part = rows.by_class(rows.table_counts), rows.by_class(rows.counts)
        return {
            label: max(round((whole[label] + added) * share), part[label])
            for label, added in rows_to_add(whole, strategy).items()
            if added
        }

    def fit(
        self,
        estimator: BaseEstimator,
        labels: NDArray[Any],
        draw: Draw,
        class_weight: ClassWeight,
        seed: int,
    ) -> BaseEstimator:
        """A copy of `estimator`, fitted on the draw with the classes called `labels`."""
        rows, model = self.rows, seeded(estimator, seed)
        if self.features.encoder is not None and declared_categories(model, rows.arguments):
            raise ValueError(
                f"{type(model).__name__} is told which columns are categories, but gets encoded "
                "columns. Name the categories in column_kinds instead."
            )
        optional = {"groups", *self.features.needs, *self.features.per_row_columns}
        optional |= set(per_row_taken(draw.sampler, rows.per_row)) - {"sample_weight"}
        keywords = routed(model, {**rows.arguments, **rows.per_row}, optional)
        for keyword, value in keywords.items():
            if any(value is values for values in rows.per_row.values()):
                keywords[keyword] = _extended(keyword, value, rows.y, draw)
        keywords = with_validation_sets(
            keywords,
            # A pipeline passes them to a step as they are, so the user has transformed them.
            lambda X: X if isinstance(model, Pipeline) else self.features.of(X, {}),
            lambda y: relabelled(y, rows.classes, labels),
        )
        X, y = self._own(draw.X), relabelled(draw.y, rows.classes, labels)
        route = weight_route(model) if class_weight else ""
        if route is None:
            raise ValueError(f"{type(model).__name__} takes neither class nor sample weights.")
        if route.endswith("class_weight"):
            model.set_params(**{route: class_weight})
        elif route:
            keywords[route] = compute_sample_weight(class_weight, draw.y) * keywords.get(route, 1)
        if labels is not rows.classes:
            relabel_class_weights(model, rows.by_class(labels))
        # These weights are not the user's metadata, so nothing has requested them.
        with config_context(enable_metadata_routing=False if set(keywords) == {route} else None):
            model.fit(X, y, **keywords)
        return model

    def _own(self, X: Any) -> Any:
        return X.copy() if self.shared else X


class Fold:
    """One split: a training set, and test rows from which nothing is learned."""

    def __init__(
        self, rows: LabelledRows, split: Split, encode: bool, kind: type[TrainingSet] = TrainingSet
    ) -> None:
        self.training = kind(rows.take(split[0]), encode)
        test = rows.take(split[1])
        self.X = self.training.features.of(test.X, test.domain_values)
        self.codes, self.weights = test.codes, test.weights
        self._outputs: dict[int, Outputs] = {}

    def outputs(self, fitted: BaseEstimator, labels: NDArray[Any]) -> Outputs:
        """What an estimator that was fitted on the training set says about the test rows."""
        outputs = Outputs(fitted, self.X, labels, self.training.shared)
        return self._outputs.setdefault(id(fitted), outputs)


def run_jobs(jobs: Sequence[Callable[[], Any]], n_jobs: int | None) -> list[Any]:
    """Each job's result, under the caller's scikit-learn configuration."""
    # Parallel rebuilds the warning filters for every job, which is slow and not thread-safe.
    if effective_n_jobs(n_jobs) == 1:
        return [job() for job in jobs]
    return Parallel(n_jobs)(delayed(job)() for job in jobs)


@contextmanager
def scoring_held_out_rows(owner: str) -> Iterator[None]:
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


def per_row_taken(sampler: Sampler | None, names: Mapping[str, Any]) -> list[str]:
    """Those of `names` that the sampler's `fit_resample` takes."""
    parameters = () if sampler is None else signature(sampler.fit_resample).parameters
    return [name for name in names if name in parameters]


def _extended(name: str, values: Any, y: NDArray[Any], draw: Draw) -> Any:
    """Per-row values of the real rows, and for each new row its parent's."""
    sampler = draw.sampler
    if sampler is None:
        return values
    if hasattr(sampler, "follow_seeds"):
        return sampler.follow_seeds(values)
    if hasattr(sampler, "sample_indices_"):
        return take_rows(values, sampler.sample_indices_)
    every = label_array(draw.y)
    if not name.endswith("sample_weight") or not np.array_equal(y, every[: len(y)]):
        raise ValueError(
            f"{type(sampler).__name__} does not say where its rows come from, so {name} cannot "
            "follow them. Use one of upwell's samplers."
        )
    # Without parents, the nearest thing to the parent's weight is its class's mean.
    classes, codes = np.unique(y, return_inverse=True)
    means = np.bincount(codes, values) / np.bincount(codes)
    return np.append(values, means[np.searchsorted(classes, every[len(y) :])])
