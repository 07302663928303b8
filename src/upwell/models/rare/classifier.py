"""A classifier for a handful of minority rows that needs no estimator, encoder or setting."""

import os
from collections.abc import Hashable
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn import config_context
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.validation import check_is_fitted

from upwell.distributed.batches import Batch
from upwell.domains.registry import domain_named, stacked
from upwell.models.copies import find_copies
from upwell.models.multilabel import CERTAIN, PerLabel, per_label
from upwell.models.rare import sampling
from upwell.models.rare.arrays import Rows
from upwell.models.rare.blend import Blend
from upwell.models.rare.explanation import effects, typical_row
from upwell.models.rare.features import BlendFeatures
from upwell.models.rare.fitting import synthesise, units_of
from upwell.models.rare.lazy import is_lazy, on_workers, scan_of
from upwell.models.rare.sampling import Drawn, draw
from upwell.models.rows import Groups, one_per_row
from upwell.models.saved.layout import InputLayout
from upwell.runtime.threads import run_all, serial_blas
from upwell.runtime.types import Floats, Seed, TableLike
from upwell.samplers.seeding import draw_seed
from upwell.scoring.thresholds import check_rate, margins, offsets_for_rate, recalls
from upwell.synthesis.domain import Domain, PerRow
from upwell.tables.kinds import Kinds
from upwell.tables.labels import label_array
from upwell.tables.matching import as_rows
from upwell.tables.table import Table, count_rows, take_rows

_EXPLAINED_AT_ONCE = 256


class RareClassifier(ClassifierMixin, PerLabel):
    """Find rare classes from as little as one example, with no estimator, encoder or setting.

    It blends extra trees, gradient boosting, a kernel machine, logistic regression and the
    distance to other classes' rows, fitted on the real rows and on `Oversampler`'s. Held-out real
    rows set the members' weights, the probabilities and the threshold.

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
    classes_ : ndarray
    class_shares_ : ndarray
        Each class's share of the training rows, by weight.
    majority_ : int
        The position of the largest class in `classes_`.
    threshold_ : float or None
        With two classes, the rarer one's probability above which it is predicted.
    recall_ : ndarray
        The share of each class's held-out rows that `predict` gets right. It is NaN for a class
        of one row or group, which cannot be held out.
    columns_ : dict
        How each column was read.
    group_column_ : str or None
        The id that set the groups of the folds.
    has_copies_ : bool
        Whether rows that repeat one another were held out together.
    labels_, per_label_ : list, dict
        With several labels: their names, and each one's own model, which has the attributes above.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only where the columns have names.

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

    # Both change how the model is validated, so they are taken without being requested.
    __metadata_request__fit = {"sample_weight": True, "groups": True}  # noqa: RUF012

    def __init__(
        self,
        *,
        false_alarm_rate: float | None = None,
        column_kinds: Kinds | None = None,
        domain: str | Domain = "auto",
        time_axis: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.false_alarm_rate = false_alarm_rate
        self.column_kinds = column_kinds
        self.domain = domain
        self.time_axis = time_axis
        self.random_state = random_state

    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: Groups = None,
        **per_row: ArrayLike,
    ) -> Self:
        """Fit on raw rows.

        Parameters
        ----------
        X : table, sparse matrix or array
            Anything that the samplers take, or a Spark DataFrame. With a Dask or Spark frame, `y`,
            `sample_weight` and `groups` may name its columns, and on Spark they must.
        y : labels
            Two or more classes, of one row or more each. With a column of 0 and 1 for each of
            several labels, every output has such a column too.
        sample_weight : array-like, optional
            How many rows each row stands for.
        groups : array-like or False, optional
            Rows of one group are held out together. By default an id that repeats sets the
            groups, or else overlapping windows or copies of a row do, and False turns that off.
        **per_row
            What the domain takes for each row, such as the `live_time` of spectra.

        Returns
        -------
        self
        """
        check_rate(self.false_alarm_rate)
        kinds, grouped = self.column_kinds, groups is not False
        given = {"sample_weight": sample_weight, "groups": groups if grouped else None, **per_row}
        given = {name: values for name, values in given.items() if values is not None}
        domain = domain_named(self.domain, time_axis=self.time_axis)
        if is_lazy(X):
            scan, kinds = scan_of(X, y, given, kinds)
            seed, self._members = draw_seed(self.random_state), None
            return self._fit(draw(scan, kinds, domain, seed), kinds, domain, grouped, seed)
        if self._fit_per_label(X, y, sample_weight=sample_weight, groups=groups, **per_row):
            return self
        y = label_array(column_or_1d(y, warn=True) if np.asarray(y).ndim == 2 else y)
        (X, domain, _), seed = stacked(as_rows(X), domain), draw_seed(self.random_state)
        drawn = Drawn(X, y, given, np.arange(len(y)))
        if len(y) > sampling.MOST_ROWS:
            batch = Batch(X, y, one_per_row(given, len(y)), 0)
            drawn = draw(lambda summarise: summarise(batch), kinds, domain, seed)
        return self._fit(drawn, kinds, domain, grouped, seed)

    def _fit(
        self, drawn: Drawn, kinds: Kinds | None, domain: Domain | None, grouped: bool, seed: int
    ) -> Self:
        rows = drawn.read(kinds, domain, grouped)
        if unknown := drawn.per_row.keys() - {"sample_weight", "groups", *rows.domain.per_row}:
            raise TypeError(f"RareClassifier.fit does not take {min(unknown)}.")
        positions = drawn.positions[rows.weights > 0]
        rows, rng = rows.counted().prepared(seed)[0], np.random.default_rng(seed)
        self.classes_, self.class_shares_ = rows.classes, rows.shares
        self.group_column_ = rows.group_column
        counts = self._as_decided(drawn.total("counted", rows.classes, rows.counts))
        self.majority_ = int(counts.argmax())
        with serial_blas(), config_context(skip_parameter_validation=True):
            self.features_ = features = BlendFeatures.learn(rows)
            matrix, units = features.of(rows.X, rows.domain_values), units_of(rows)
            ungrouped = grouped and rows.groups is None and rows.timeline is None
            copies = find_copies(matrix, rows.codes) if ungrouped else None
            units, self.has_copies_ = units if copies is None else copies, copies is not None
            has_numbers = len(features.encoder.scale_) > 0
            new_rows = partial(synthesise, rows, features) if has_numbers else None
            self.blend_, self.held_out_, held = Blend.fit(
                matrix, rows.codes, rows.weights, units, rows.apart, new_rows, rng
            )
        self.held_out_rows_, self.held_out_groups_ = positions[held], units[held]
        self.typical_ = typical_row(matrix[rows.codes == self.majority_])
        usual = {name: float(np.median(each)) for name, each in rows.domain_values.items()}
        self.layout_ = InputLayout(Table.open(rows.X).shape, usual=usual)
        return self._adopt(self._find_offsets())

    def _adopt(self, offsets: Floats) -> Self:
        """The last step of fitting, and of loading."""
        self.features_.encoded.columns.describe(self)
        self.columns_ = self.features_.encoder.columns_
        self._rule = check_rate(self.false_alarm_rate), offsets
        return self

    def _find_offsets(self) -> Floats:
        offsets, rate = -np.log(self.class_shares_), check_rate(self.false_alarm_rate)
        if rate is None:
            return offsets
        return offsets_for_rate(rate, offsets, self.majority_, self.held_out_)

    @property
    def offsets_(self) -> Floats:
        """What the decision rule adds to each class's log probability."""
        check_is_fitted(self)
        return self._rule[1] if self._rule[0] == self.false_alarm_rate else self._find_offsets()

    @property
    def threshold_(self) -> float | None:
        offsets = self.offsets_
        log_share = offsets[self.majority_] - np.logaddexp.reduce(offsets)
        return float(np.exp(log_share)) if len(offsets) == 2 else None

    @property
    def recall_(self) -> Floats:
        return recalls(self.offsets_, self.held_out_)

    @per_label(never=-np.inf, always=0)
    def predict_log_proba(self, X: TableLike, **per_row: ArrayLike) -> Floats:
        """The logarithm of `predict_proba`, for a table in memory.

        Parameters
        ----------
        X, **per_row
            As for `predict_proba`.

        Returns
        -------
        ndarray of shape (rows, classes)
        """
        check_is_fitted(self)
        X = self.features_.match(X)
        values = self.features_.encoded.domain.check_per_row(per_row, count_rows(X), X)
        return self.features_.score(self._log_probabilities, len(self.classes_), X, values)

    def _log_probabilities(self, matrix: Rows, per_row: PerRow) -> Floats:
        if usual := self.layout_.live_time:
            # A short spectrum's noise would raise alarms, so it is shrunk to that of training.
            kept = np.sqrt(np.minimum(per_row["live_time"] / usual, 1), dtype=np.float32)
            matrix = matrix + (1 - kept[:, None]) * (self.typical_ - matrix)
        return self.blend_.log_probabilities(matrix)

    @on_workers
    def predict_proba(self, X: TableLike, **per_row: ArrayLike) -> Floats:
        """Each class's probability where classes are as common as in the training rows.

        Parameters
        ----------
        X : table, sparse matrix or array
            A frame's columns are matched by name, and others are ignored.
        **per_row
            The per-row values that `fit` had, such as `live_time`.

        Returns
        -------
        ndarray of shape (rows, classes)
            Like all scores, it is lazy for a Dask array or frame. A Spark DataFrame comes back
            with the columns that `upwell predict` adds, and from `decision_function` `decision`.
        """
        return np.exp(self.predict_log_proba(X, **per_row))

    @on_workers
    @per_label(never=-CERTAIN, always=CERTAIN)
    def decision_function(self, X: TableLike, **per_row: ArrayLike) -> Floats:
        """Log odds with the threshold taken off. With two classes, above 0 means the second.

        Parameters
        ----------
        X, **per_row
            As for `predict_proba`.

        Returns
        -------
        ndarray of shape (rows,) or (rows, classes)
        """
        return margins(self.predict_log_proba(X, **per_row), self.offsets_)

    @on_workers
    @per_label(never=0, always=1)
    def predict(self, X: TableLike, **per_row: ArrayLike) -> NDArray[Any]:
        """Each row's class by the threshold, which need not be the most probable one.

        Parameters
        ----------
        X, **per_row
            As for `predict_proba`.

        Returns
        -------
        ndarray of shape (rows,)
        """
        codes = (self.predict_log_proba(X, **per_row) + self.offsets_).argmax(axis=1)
        return self.classes_[codes]

    def explain(
        self, X: TableLike, y: ArrayLike | None = None, **per_row: ArrayLike
    ) -> list[dict[Hashable, float]]:
        """For each alarm, the columns that raised it.

        A column's effect is measured on the model, by exchanging its value with the largest
        class's median: once in the row, and once the other way round in a row of medians.

        Parameters
        ----------
        X, **per_row
            As for `predict_proba`.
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
        labels = np.asarray(self.predict(X, **per_row) if y is None else y)
        if not (matches := labels[:, None] == self.classes_).any(axis=1).all():
            raise ValueError(f"y must hold only the classes {self.classes_.tolist()}.")
        features, codes = self.features_, matches.argmax(axis=1)
        X, domain, owners = features.match(X), features.encoded.domain, features.owners
        values = domain.check_per_row(per_row, len(codes), X)
        columns = map(self.name_of, self.columns_)
        names = self.layout_.parts(domain, features.encoded.columns)
        parts, part_names = pd.factorize(np.fromiter(names or columns, object))
        found: list[dict[Hashable, float]] = [{} for _ in codes]
        alarms, owners = np.flatnonzero(codes != self.majority_), parts[owners]

        def log_odds(rows: Rows, code: int) -> Floats:
            logs = self.blend_.log_probabilities(rows)
            return logs[:, code] - logs[:, self.majority_]

        def fill(start: int) -> None:
            chunk = alarms[start : start + _EXPLAINED_AT_ONCE]
            matrix = features.of(take_rows(X, chunk), {n: v[chunk] for n, v in values.items()})
            for i, row in enumerate(chunk):
                own = effects(
                    matrix[[i]], self.typical_, owners, partial(log_odds, code=codes[row])
                )
                found[row] = {part_names[j]: effect for j, effect in own.items() if effect > 0}

        with serial_blas():
            run_all(fill, range(0, len(alarms), _EXPLAINED_AT_ONCE))
        return found

    def name_of(self, column: Hashable) -> Hashable:
        """What the training file called a key of `columns_`, such as X_3 for position 3."""
        names = self.layout_.array_names
        return names[column] if names and isinstance(column, int) else column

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

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_rule") or self._members is not None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.classifier_tags.multi_label = True
        return tags
