"""A classifier for a handful of minority rows that needs no estimator, encoder or setting."""

import os
from collections.abc import Hashable
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from upwell.distributed.batches import Batch, is_lazy
from upwell.domains.registry import domain_named, stacked
from upwell.models.base import Arguments, BaseClassifier, Conversion
from upwell.models.copies import by_copies
from upwell.models.lazy import scan_of, scored
from upwell.models.periods import by_period
from upwell.models.rare import sampling
from upwell.models.rare.arrays import Rows
from upwell.models.rare.blend import Blend
from upwell.models.rare.explanation import effects, typical_row
from upwell.models.rare.features import BlendFeatures
from upwell.models.rare.fitting import synthesise, warn_of_guessed_id, with_foldable_groups
from upwell.models.rare.sampling import Drawn, draw
from upwell.models.rows import Groups, LabelledRows, one_per_row
from upwell.models.saved.layout import InputLayout
from upwell.runtime.threads import run_all, serial_blas
from upwell.runtime.types import Floats, Seed, TableLike
from upwell.samplers.seeding import draw_seed
from upwell.scoring.splits import assign_folds
from upwell.scoring.thresholds import HeldOut, recalls
from upwell.synthesis.domain import Domain, PerRow
from upwell.tables.kinds import Kinds
from upwell.tables.labels import label_array
from upwell.tables.matching import as_rows
from upwell.tables.table import Table, labels_of, take_rows

_FOLDS = 5
_EXPLAINED_AT_ONCE = 256


@dataclass(kw_only=True, eq=False, repr=False)
class RareClassifier(BaseClassifier):
    """Find rare classes from as little as one example, with no estimator, encoder or setting.

    It blends extra trees, gradient boosting, a kernel machine, logistic regression, the distance
    to other classes' rows and the columns' residuals, fitted on the real rows and `Oversampler`'s.
    Held-out real rows set the members' weights, the probabilities and the threshold.

    Parameters
    ----------
    false_alarm_rate : float, default=None
        The share of fresh rows of the largest class that `predict` may call anything else. None
        predicts a class when its probability is furthest above its share of the training rows,
        which weighs all classes' recalls alike. Setting it on a fitted model needs no refit.
    column_kinds : dict, default=None
        Overrides how columns are read, as for the samplers. The words of a "text" column are
        features, and an "id" never is.
    domain : str or TimeSeries, default="auto"
        The kind of data, as for `Oversampler`.
    time_axis : {1, 2}, default=None
        As for `Oversampler`.
    random_state : int, RandomState, Generator or None, default=None
        An int repeats the result.

    Attributes
    ----------
    recall_ : ndarray
        The share of each class's held-out rows that `predict` gets right. It is NaN for a class
        of one row or group, which cannot be held out.
    columns_ : dict
        How each column was read.
    time_columns_ : list
        The columns that say when a row was recorded. Unless `column_kinds` names them, only their
        hour, weekday and gap to other dates can be features, since later rows have those too.
    grouping_ : str
        Which rows were held out together, if `groups` did not say.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> train = [*y.index[y == 1][:300], *y.index[y == 0][:5]]
    >>> model = RareClassifier(false_alarm_rate=0.02, random_state=0)
    >>> model = model.fit(X.loc[train], y[train])
    >>> model.score(X.drop(train), y.drop(train)) > 0.7
    True
    """

    false_alarm_rate: float | None = None
    column_kinds: Kinds | None = None
    domain: str | Domain = "auto"
    time_axis: int | None = None
    random_state: Seed = None
    held_out_: HeldOut = field(init=False)

    def _fit(self, X: Any, y: Any, groups: Groups, arguments: Arguments) -> None:
        kinds, grouped, seed = self.column_kinds, groups is not False, draw_seed(self.random_state)
        given = {**arguments, "groups": groups} if grouped and groups is not None else arguments
        domain = domain_named(self.domain, time_axis=self.time_axis)
        labels = labels_of(X)
        if is_lazy(X):
            scan, kinds = scan_of(X, y, given, kinds)
            drawn = draw(scan, kinds, domain, seed)
        else:
            y, (X, domain, _) = label_array(y), stacked(as_rows(X), domain)
            drawn = Drawn(X, y, given)
            if len(y) > sampling.MOST_ROWS:
                batch = Batch(X, y, one_per_row(given, len(y)), 0)
                drawn = draw(lambda summarise: summarise(batch), kinds, domain, seed)
        self._fit_rows(replace(drawn.read(kinds, domain, grouped), labels=labels), grouped, seed)

    def _fit_rows(self, rows: LabelledRows, grouped: bool, seed: int) -> None:
        known = {"sample_weight", "groups", *rows.domain.per_row}
        if unknown := {*rows.per_row, *rows.arguments} - known:
            raise TypeError(f"RareClassifier.fit does not take {min(unknown)}.")
        rows, rng = rows.prepared(seed)[0], np.random.default_rng(seed)
        rows = with_foldable_groups(by_period(rows, grouped))
        warn_of_guessed_id(rows, self.column_kinds)
        self._learn_classes(rows)
        with serial_blas():
            self.features_ = features = BlendFeatures.learn(rows)
            training = replace(features, patchy=True)
            matrix = training.of(rows.X, rows.domain_values)
            rows = by_copies(rows, matrix) if grouped else rows
            units = rows.units
            has_numbers = len(features.encoder.scale_) > 0
            folds = assign_folds(rows.codes, units, _FOLDS, rng)
            rates = features.fold_rates(rows, folds)
            new_rows = partial(synthesise, rows, training) if has_numbers else None
            differs = features.vocabularies or len(features.pairs)
            tested = features.held_out(rows) if differs else matrix
            self.blend_, self.held_out_, held = Blend.fit(
                matrix, tested, rows.codes, rows.weights, folds, rows.apart, new_rows, rng, rates
            )
        self.held_out_rows_, self.held_out_groups_ = rows.positions[held], units[held]
        self.time_columns_, self.grouping_ = list(rows.times), rows.group_note
        self.typical_ = typical_row(matrix[rows.codes == self.majority_])
        usual = {name: float(np.median(each)) for name, each in rows.domain_values.items()}
        self.layout_ = InputLayout(Table.open(rows.X).shape, live_time=usual.get("live_time"))
        self._adopt()

    def _adopt(self, offsets: Floats | None = None) -> Self:
        """The last step of fitting, and of loading."""
        self.features_.columns.describe(self)
        self.columns_, self.domain_ = self.features_.encoder.columns_, self.features_.domain.name
        self._decide_by(offsets)
        return self

    @property
    def recall_(self) -> Floats:
        return recalls(self.offsets_, self.held_out_)

    def _output(self, convert: Conversion, X: TableLike, per_row: Arguments) -> Any:
        if is_lazy(X):  # The workers get the model as it is now.
            return scored(copy(self), convert, X, per_row)
        return super()._output(convert, X, per_row)

    def _logits(self, X: TableLike, per_row: Arguments) -> Floats:
        X = self.features_.match(X, type(self).__name__)
        scores = self.features_.score(self._log_probabilities, len(self.classes_), X, per_row)
        self.features_.warn_of_lost_columns(X, self.typical_)
        return scores

    def _log_probabilities(self, matrix: Rows, per_row: PerRow) -> Floats:
        if usual := self.layout_.live_time:
            # A short spectrum's noise would raise alarms, so it is shrunk to that of training.
            kept = np.sqrt(np.minimum(per_row["live_time"] / usual, 1), dtype=np.float32)
            matrix = matrix + (1 - kept[:, None]) * (self.typical_ - matrix)
        return self.blend_.log_probabilities(matrix)

    def explain(
        self, X: TableLike, y: ArrayLike | None = None, **per_row: ArrayLike
    ) -> list[dict[Hashable, float]]:
        """For each alarm, the columns that raised it.

        A column's effect is measured on the model, by exchanging its value with the largest
        class's median: once in the row, and once the other way round in a row of medians.

        Parameters
        ----------
        X, **per_row
            As for `predict`, in memory.
        y : labels, optional
            The class to explain for each row, in place of the predicted one.

        Returns
        -------
        list of dict
            For each row, what columns add to its log odds against the largest class, the most
            first. It is empty for a row of that class. Spectra have bands, pictures regions,
            and series channels, spans of time and the lengths of shapes.
        """
        if self._members:
            raise ValueError(
                "With several labels, explain one: model.per_label_[label].explain(X)."
            )
        if is_lazy(X):
            raise ValueError("explain needs rows in memory. Collect the alarms, and explain those.")
        labels = np.asarray(self.predict(X, **per_row) if y is None else y)
        if not (matches := labels[:, None] == self.classes_).any(axis=1).all():
            raise ValueError(f"y must hold only the classes {self.classes_.tolist()}.")
        features, codes = self.features_, matches.argmax(axis=1)
        X, domain, owners = features.match(X), features.domain, features.owners
        values = domain.check_per_row(per_row, len(codes), X)
        columns = map(features.columns.called, self.columns_)
        names = self.layout_.parts(domain, features.columns)
        parts, part_names = pd.factorize(np.fromiter(names or columns, object))
        found: list[dict[Hashable, float]] = [{} for _ in codes]
        alarms, owners = np.flatnonzero(codes != self.majority_), parts[owners]

        def log_odds(rows: Rows, code: int) -> Floats:
            logs = self.blend_.log_probabilities(rows)
            return logs[:, code] - logs[:, self.majority_]

        def fill(start: int) -> None:
            chunk = alarms[start : start + _EXPLAINED_AT_ONCE]
            matrix = features.of(take_rows(X, chunk), {n: v[chunk] for n, v in values.items()})
            for code in np.unique(codes[chunk]):
                own, score = np.flatnonzero(codes[chunk] == code), partial(log_odds, code=code)
                measured = effects(matrix[own], self.typical_, owners, score)
                for row, each in zip(chunk[own], measured, strict=True):
                    found[row] = {part_names[j]: size for j, size in each.items() if size > 0}

        with serial_blas():
            run_all(fill, range(0, len(alarms), _EXPLAINED_AT_ONCE))
        return found

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model, whole or not at all, for `load_model` and `upwell predict`.

        The file holds plain arrays and JSON, and opens in every later release. It holds no id and
        no free text, but it does hold the features of some thousands of training rows.

        Parameters
        ----------
        path : str or path
            Such as "model.upwell".
        """
        from upwell.models.saved.model import save_model  # which imports this class

        save_model(self, path)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags
