"""One split's work. Nothing is learned from its test rows."""

import hashlib
import inspect
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.class_weight import compute_sample_weight

from upwell.domains.spectra.live_times import per_second
from upwell.evaluation.compare.candidates import (
    NOTHING,
    TUNED,
    WEIGHTS,
    seeded,
    takes_tables,
    weight_route,
)
from upwell.evaluation.compare.checkpoint import Prediction
from upwell.evaluation.compare.design import Design
from upwell.evaluation.compare.features import SparseEncoder, encoder_for
from upwell.evaluation.compare.thresholds import decide, find_thresholds
from upwell.scoring.metrics import class_scores
from upwell.tables.encoding import Encoder
from upwell.tables.kinds import Kinds
from upwell.tables.table import take_rows


@dataclass(frozen=True)
class Rows:
    """What a classifier is trained on."""

    numbers: Any
    y: NDArray[Any]

    @cached_property
    def content(self) -> bytes:
        numbers = self.numbers.tocsr() if sparse.issparse(self.numbers) else self.numbers
        arrays = (
            [numbers.data, numbers.indices, numbers.indptr]
            if sparse.issparse(numbers)
            else [numbers]
        )
        content = hashlib.sha256(np.unique(self.y, return_inverse=True)[1].data)
        for array in arrays:
            content.update(np.ascontiguousarray(array).data)
        return content.digest()


@dataclass(frozen=True)
class Fold:
    """A split's training rows as a table and as numbers, and its test rows as numbers."""

    table: Any
    counts: Any
    """With live times, `table` holds rates, and this holds the counts."""
    real: Rows
    test: Any
    encoder: Encoder | SparseEncoder
    kinds: Kinds
    labels: NDArray[Any]
    per_row: dict[str, Any]
    """The training rows' groups and live times, where there are any."""
    seed: int
    _fitted: dict[tuple[str, bytes], Prediction] = field(default_factory=dict)

    @classmethod
    def of(cls, design: Design, split: int, seed: int) -> "Fold":
        """Learn the encoding from the training rows of a split."""
        train, test = design.splits[split]
        X, kinds = design.X, design.column_kinds
        if design.live_time is not None:
            X = per_second(X, design.live_time, kinds)
        table = take_rows(X, train)
        encoder = encoder_for(X).learn(table, kinds or None)
        numbers = encoder.transform(table)
        if not numbers.shape[1]:
            raise ValueError("No column is left to learn from: all are ids, text or constant.")
        per_row = {"groups": design.groups, "live_time": design.live_time}
        return cls(
            table=table,
            counts=None if design.live_time is None else take_rows(design.X, train),
            real=Rows(numbers, design.y[train]),
            test=encoder.transform(take_rows(X, test)),
            encoder=encoder,
            kinds=kinds,
            labels=design.labels,
            per_row={name: values[train] for name, values in per_row.items() if values is not None},
            seed=(seed + split) % 2**32,
        )

    def resample(self, sampler: Any) -> Rows:
        """The training rows after `sampler`, as numbers."""
        sampler = seeded(sampler, self.seed)
        extras = {name: self.per_row[name] for name in accepted(sampler, self.per_row)}
        if takes_tables(sampler):
            timed = "live_time" in extras
            table, y = sampler.fit_resample(
                self.counts if timed else self.table, self.real.y, **extras
            )
            if timed:
                table = per_second(table, sampler.follow_seeds(extras["live_time"]), self.kinds)
            return Rows(self.encoder.transform(table), np.asarray(y))
        # Copies, since a sampler that writes to its input would change the other methods' rows.
        numbers, y = sampler.fit_resample(self.real.numbers.copy(), self.real.y.copy(), **extras)
        return Rows(numbers if sparse.issparse(numbers) else np.asarray(numbers), np.asarray(y))

    def predict(self, name: str, classifier: Any, rows: Rows) -> Prediction:
        """Fit on `rows` and predict, once for all the methods that give the very same rows."""
        if (name, rows.content) not in self._fitted:
            self._fitted[name, rows.content] = self._fit(seeded(classifier, self.seed), rows)
        return self._fitted[name, rows.content]

    def predict_without(self, method: str, name: str, classifier: Any) -> Prediction:
        """Predict by one of the methods that add no rows."""
        model = seeded(classifier, self.seed)
        if method == WEIGHTS:
            route = str(weight_route(model))
            if route.endswith("class_weight"):
                return self._fit(model.set_params(**{route: "balanced"}), self.real)
            return self._fit(
                model, self.real, **{route: compute_sample_weight("balanced", self.real.y)}
            )
        plain = self.predict(name, classifier, self.real)
        if method == NOTHING:
            return plain
        thresholds = find_thresholds(
            model, self.real.numbers, self.real.y, self.per_row.get("groups"), method == TUNED
        )
        return replace(plain, predicted=decide(plain.scores, plain.probabilities, thresholds))

    def _fit(self, model: Any, rows: Rows, **arguments: Any) -> Prediction:
        model.fit(rows.numbers.copy(), rows.y, **arguments)
        if not np.array_equal(getattr(model, "classes_", []), self.labels):
            raise ValueError("The fitted model's classes_ are not the classes of y.")
        scores, probabilities = class_scores(model, self.test.copy())
        if scores.shape != (self.test.shape[0], len(self.labels)) or np.isnan(scores).any():
            raise ValueError("The model did not give a score for every row and class.")
        predicted = np.searchsorted(self.labels, np.ravel(model.predict(self.test.copy())))
        return Prediction(predicted, scores, probabilities)


def accepted(sampler: Any, names: Any) -> list[str]:
    """Those of `names` that the sampler's fit_resample takes."""
    return [name for name in names if name in inspect.signature(sampler.fit_resample).parameters]
