"""The steps of training, with what several pipelines on the same rows can share."""

import hashlib
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from inspect import signature
from typing import Any, Literal, Protocol

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import has_fit_parameter

from upwell.models.arguments import labels_for, relabelled, routed, with_validation_sets
from upwell.models.rows import LabelledRows
from upwell.samplers.base import BaseOversampler, NothingToAddWarning
from upwell.samplers.seeding import seeded
from upwell.scoring.predictions import Outputs
from upwell.scoring.splits import NoSplitError, Split
from upwell.synthesis.domain import Domain, PerRow
from upwell.synthesis.strategy import rows_to_add
from upwell.tables.encoding import Encoder
from upwell.tables.kinds import ID, Kinds
from upwell.tables.labels import label_array
from upwell.tables.matching import TrainingColumns
from upwell.tables.table import count_rows, take_rows

ClassWeight = Literal["balanced"] | dict[Any, float] | None


class Sampler(Protocol):
    """Anything with imbalanced-learn's `fit_resample`."""

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]: ...


@dataclass(frozen=True)
class Features:
    """From the user's rows to what the estimator is given. It holds no row."""

    columns: TrainingColumns
    kinds: Kinds
    domain: Domain
    needs: tuple[str, ...]
    """The per-row values that the features are computed from."""
    encoder: Encoder | None
    """None hands the rows over as they are, with 0 for every id."""

    def of(self, X: Any, per_row: PerRow, owner: str = "the model") -> Any:
        ids = [name for name, kind in self.kinds.items() if kind == ID]
        if self.encoder is None:
            return self.columns.blank(self.columns.match(X, owner, ids), ids)
        X = self.columns.match(X, owner, self.encoder.left_out_)
        values = self.domain.check_per_row(per_row, count_rows(X)) if self.needs else {}
        if missing := [name for name in self.needs if name not in values]:
            raise ValueError(f"The model was fitted with {missing[0]}, so it needs that here too.")
        return self.encoder.encode(self.domain.features(X, values, self.kinds))


@dataclass(frozen=True)
class Draw:
    """What an estimator is fitted on: the real rows, and one draw of new ones if there is any."""

    X: Any
    y: NDArray[Any]
    sampler: Sampler | None = None
    """The fitted sampler."""

    @cached_property
    def digest(self) -> bytes:
        """Of a matrix of numbers and its labels."""
        X = self.X.tocsr() if sp.issparse(self.X) else self.X
        content = hashlib.sha256(np.unique(self.y, return_inverse=True)[1].data)
        for array in [X.data, X.indices, X.indptr] if sp.issparse(X) else [X]:
            content.update(np.ascontiguousarray(array).data)
        return content.digest()


class TrainingSet:
    """Training rows, encoded once.

    With `shared`, which needs `encode`, many pipelines will be fitted on them. Those that follow
    one another with the same sampler then share a draw, and those that would give one estimator
    the very same rows share its fit.
    """

    def __init__(self, rows: LabelledRows, encode: bool = True, shared: bool = False) -> None:
        self.rows, self.shared = rows, shared
        columns, encoder = TrainingColumns.of(rows.X), None
        values = rows.domain_values if encode else {}
        if encode:
            self._table = rows.domain.features(rows.X, values, rows.kinds)
            encoder = Encoder.learn(self._table, rows.kinds or None, rows.domain.feature_validity)
            if not len(encoder.scale_):
                raise ValueError("No column is left to learn from: all are ids, text or constant.")
        self.features = Features(columns, rows.kinds, rows.domain, tuple(values), encoder)
        X = self.features.of(rows.X, {}) if encoder is None else encoder.encode(self._table)
        self.real = Draw(X, rows.y)
        self._last_draw: tuple[Sampler | None, int | None, Draw] = None, None, self.real
        self._folds: dict[tuple[int, int, bool], list[Fold]] = {}
        self._fits: dict[object, tuple[BaseEstimator, BaseEstimator]] = {}

    def folds(self, count: int, seed: int, resampled: bool) -> list["Fold"]:
        """Folds within these rows. There are none if a class is too small to be split."""
        if (key := (count, seed, resampled)) not in self._folds:
            try:
                rows, splits = self.rows.with_workable_groups(lambda r: r.splits(count, seed))
            except NoSplitError:
                return []
            encode = self.features.encoder is not None
            # The encoding knows no label, so it is learned again only if raw rows will need it.
            if not (resampled or rows.arguments):
                per_row = {k: v for k, v in rows.per_row.items() if k not in self.features.needs}
                rows, encode = replace(rows, X=self.real.X, kinds={}, per_row=per_row), False
            self._folds[key] = [Fold(rows, split, encode, self.shared) for split in splits]
        return self._folds[key]

    def draw(self, sampler: Sampler | None, seed: int) -> Draw:
        """The rows after `sampler`. upwell's samplers get the table, and others its features."""
        if sampler is None:
            return self.real
        last = self._last_draw
        if last[0] is not sampler or last[1] != seed:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", NothingToAddWarning)
                last = self._last_draw = sampler, seed, self._resample(seeded(sampler, seed))
        return last[2]

    def _resample(self, sampler: Sampler) -> Draw:
        rows, encoder = self.rows, self.features.encoder
        taken = {name: rows.per_row[name] for name in per_row_taken(sampler, rows.per_row)}
        if isinstance(sampler, BaseOversampler):
            kinds = {**rows.kinds, **(sampler.column_kinds or {})}
            sampler.set_params(column_kinds=kinds or None, **self._strategy(sampler))
        if encoder is None or not isinstance(sampler, BaseOversampler):
            X, y = sampler.fit_resample(self._own(self.real.X), rows.y.copy(), **taken)
            X = X if encoder is None or sp.issparse(X) else np.asarray(X)
        elif taken.keys() & self.features.needs:
            X, y = sampler.fit_resample(rows.X, rows.y, **taken)
            values = {name: sampler.follow_seeds(each) for name, each in rows.domain_values.items()}
            X = self.features.of(X, values)
        else:
            X, y = sampler.fit_resample(self._table, rows.y, **taken)
            X = encoder.encode(X)
        return Draw(X, np.asarray(y), sampler)

    def _strategy(self, sampler: BaseOversampler) -> dict[str, Any]:
        """Sizes meant for the whole table are scaled, so that a part gets the same class shares."""
        rows = self.rows
        share = len(rows) / rows.table_counts.sum()
        if share == 1 or isinstance(sampler.sampling_strategy, str):
            return {}
        whole, part = (
            dict(zip(rows.classes.tolist(), counts.tolist(), strict=True))
            for counts in (rows.table_counts, rows.counts)
        )
        sizes = {
            label: max(round((whole[label] + added) * share), part[label])
            for label, added in rows_to_add(whole, sampler.sampling_strategy).items()
            if added
        }
        return {"sampling_strategy": sizes}

    def fit(
        self, estimator: BaseEstimator, draw: Draw, class_weight: ClassWeight, seed: int
    ) -> BaseEstimator:
        """A copy of `estimator`, fitted on the draw."""
        if not self.shared:
            return self._fit(seeded(estimator, seed), draw, class_weight)
        # Weights follow each new row's parent, which the digest does not cover.
        origin = draw.sampler if "sample_weight" in self.rows.per_row else None
        key = id(estimator), draw.digest, origin, repr(class_weight), seed
        if key not in self._fits:
            # The estimator is kept so that no other object takes its id.
            self._fits[key] = estimator, self._fit(seeded(estimator, seed), draw, class_weight)
        return self._fits[key][1]

    def _fit(self, model: BaseEstimator, draw: Draw, class_weight: ClassWeight) -> BaseEstimator:
        rows, labels = self.rows, labels_for(model, self.rows)
        optional = {"groups", *self.features.needs}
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
        # These weights are not the user's metadata, so nothing has requested them.
        with config_context(enable_metadata_routing=False if set(keywords) == {route} else None):
            model.fit(X, y, **keywords)
        return model

    def _own(self, X: Any) -> Any:
        """A copy where others use the rows too, since estimators may write to their input."""
        return X.copy() if self.shared else X


class Fold:
    """One split: a training set, and test rows from which nothing is learned."""

    def __init__(
        self, rows: LabelledRows, split: Split, encode: bool, shared: bool = False
    ) -> None:
        self.training = TrainingSet(rows.take(split[0]), encode, shared)
        test = rows.take(split[1])
        self.X = self.training.features.of(test.X, test.domain_values)
        self.codes, self.weights = test.codes, test.weights
        self._outputs: dict[int, Outputs] = {}

    def outputs(self, fitted: BaseEstimator) -> Outputs:
        """What an estimator that was fitted on the training set says about the test rows."""
        if id(fitted) not in self._outputs:
            labels = labels_for(fitted, self.training.rows)
            self._outputs[id(fitted)] = Outputs(fitted, self.X, labels, self.training.shared)
        return self._outputs[id(fitted)]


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


def weight_route(classifier: BaseEstimator) -> str | None:
    """The name of the "class_weight" setting or "sample_weight" argument, if there is either."""
    if isinstance(classifier, Pipeline):
        name, last = classifier.steps[-1]
        route = weight_route(last)
        return route and f"{name}__{route}"
    settings = classifier.get_params() if hasattr(classifier, "get_params") else {}
    # Row weights come first: forests mistake labels such as "4" for numbers in class_weight.
    if has_fit_parameter(classifier, "sample_weight") and settings.get("class_weight") is None:
        return "sample_weight"
    return "class_weight" if "class_weight" in settings else None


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
