"""A classifier for a handful of minority rows that needs no estimator, encoder or setting."""

import os
import warnings
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn import config_context
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.validation import check_is_fitted

from upwell.domains.registry import domain_named
from upwell.models.copies import find_copies
from upwell.models.multilabel import PerLabel, per_label
from upwell.models.rare.arrays import Rows
from upwell.models.rare.blend import Blend
from upwell.models.rare.explanation import effects, typical_row
from upwell.models.rare.features import BlendFeatures
from upwell.models.rare.members import balanced_weights
from upwell.models.rare.sampling import MOST_ROWS, sample_rows
from upwell.models.rare.trees import fit_forest
from upwell.models.rows import Groups, LabelledRows
from upwell.models.saved.layout import InputLayout
from upwell.models.training import per_row_taken
from upwell.runtime.threads import run_all, serial_blas
from upwell.runtime.types import Floats, Indices, Seed, TableLike
from upwell.samplers.default import Oversampler
from upwell.samplers.methods import METHODS, make_sampler
from upwell.samplers.seeding import draw_seed
from upwell.scoring.splits import units_per_class
from upwell.scoring.thresholds import check_rate, margins, offsets_for_rate, recalls
from upwell.synthesis.domain import Domain, PerRow
from upwell.tables.kinds import Kinds
from upwell.tables.table import Table, count_rows, take_rows

_CHUNK_ROWS, _EXPLAINED_AT_ONCE = 4096, 256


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
            Anything that the samplers take.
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
        if self._fit_per_label(X, y, sample_weight=sample_weight, groups=groups, **per_row):
            return self
        seed = draw_seed(self.random_state)
        rows = LabelledRows.read(
            X,
            column_or_1d(y, warn=True) if np.asarray(y).ndim == 2 else y,
            groups=groups,
            column_kinds=self.column_kinds,
            domain=domain_named(self.domain, time_axis=self.time_axis) or "auto",
            arguments={"sample_weight": sample_weight, **per_row},
        )
        if unknown := [name for name in per_row if name not in rows.domain.per_row]:
            raise TypeError(f"RareClassifier.fit does not take {unknown[0]}.")
        positions = np.flatnonzero(rows.weights)
        rows, rng = rows.counted().prepared(seed)[0], np.random.default_rng(seed)
        self.classes_, self.class_shares_ = rows.classes, rows.shares
        self.group_column_, self.majority_ = rows.group_column, int(rows.counts.argmax())
        with serial_blas(), config_context(skip_parameter_validation=True):
            drawn, weights = _bounded(rows, rng)
            rows = rows if len(drawn) == len(rows) else rows.take(drawn)
            self.features_ = features = BlendFeatures.learn(rows)
            matrix, units = features.of(rows.X, rows.domain_values), _units(rows)
            ungrouped = groups is None and rows.groups is None and rows.timeline is None
            copies = find_copies(matrix, rows.codes) if ungrouped else None
            units, self.has_copies_ = units if copies is None else copies, copies is not None
            has_numbers = len(features.encoder.scale_) > 0
            synthesise = partial(_synthesise, rows, features) if has_numbers else None
            self.blend_, self.held_out_, held = Blend.fit(
                matrix, rows.codes, weights, units, rows.apart, synthesise, rng
            )
        self.held_out_rows_, self.held_out_groups_ = positions[drawn][held], units[held]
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
        """The logarithm of `predict_proba`, whose arguments it takes."""
        check_is_fitted(self)
        X = self.features_.match(X)
        values = self.features_.encoded.domain.check_per_row(per_row, count_rows(X))
        return _score(self._log_probabilities, len(self.classes_), self.features_, X, values)

    def _log_probabilities(self, matrix: Rows, per_row: PerRow) -> Floats:
        if usual := self.layout_.live_time:
            # A short spectrum's noise would raise alarms, so it is shrunk to that of training.
            kept = np.sqrt(np.minimum(per_row["live_time"] / usual, 1), dtype=np.float32)
            matrix = matrix + (1 - kept[:, None]) * (self.typical_ - matrix)
        return self.blend_.log_probabilities(matrix)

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
        """
        return np.exp(self.predict_log_proba(X, **per_row))

    @per_label(never=-np.inf, always=np.inf)
    def decision_function(self, X: TableLike, **per_row: ArrayLike) -> Floats:
        """Log odds with the threshold taken off. With two classes, above 0 means the second."""
        return margins(self.predict_log_proba(X, **per_row), self.offsets_)

    @per_label(never=0, always=1)
    def predict(self, X: TableLike, **per_row: ArrayLike) -> NDArray[Any]:
        """Each row's class by the threshold, which need not be the most probable one."""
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
        values = domain.check_per_row(per_row, len(codes))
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


def _score(
    score: Callable[[Rows, PerRow], Floats],
    width: int,
    features: BlendFeatures,
    X: TableLike,
    values: PerRow,
) -> Floats:
    """Encode and score a chunk at a time, so that memory does not grow with the rows."""
    scores = np.empty((count_rows(X), width))

    def fill(start: int) -> None:
        chunk = np.arange(start, min(start + _CHUNK_ROWS, len(scores)))
        own = {name: each[chunk] for name, each in values.items()}
        scores[chunk] = score(features.of(take_rows(X, chunk), own), own)

    with serial_blas():
        run_all(fill, range(0, len(scores), _CHUNK_ROWS))
    return scores


def _bounded(rows: LabelledRows, rng: np.random.Generator) -> tuple[Indices, Floats]:
    """The rows to train on, and their weights. A pilot forest finds a large table's hard rows."""
    if len(rows) <= MOST_ROWS:
        return np.arange(len(rows)), rows.weights
    drawn, _ = sample_rows(rows.codes, np.ones(len(rows)), MOST_ROWS // 3, rng)
    pilot, classes = rows.take(drawn), len(rows.classes)
    features = BlendFeatures.learn(pilot)
    weights = balanced_weights(pilot.codes, pilot.weights, np.ones(len(pilot), bool))
    matrix = features.of(pilot.X, pilot.domain_values)
    forest, _ = fit_forest(matrix, pilot.codes, weights, classes, rng)
    shares = _score(lambda m, _: forest.predict(m), classes, features, rows.X, rows.domain_values)
    errors = 1 - shares[np.arange(len(rows)), rows.codes]
    drawn, stands_for = sample_rows(rows.codes, rows.weights * errors**2, MOST_ROWS, rng)
    return drawn, rows.weights[drawn] * stands_for


def _units(rows: LabelledRows) -> Indices:
    """What is held out together. Groups that the user did not give yield if they must."""
    units, name = rows.units, rows.group_column
    if name is None or units_per_class(rows.codes, units)[rows.counts.argmax()] > 1:
        return units
    message = f"The largest class has one value of {name!r}, so the folds ignore that id."
    warnings.warn(message, stacklevel=3)
    return np.arange(len(rows))


def _synthesise(
    rows: LabelledRows, features: BlendFeatures, training: Indices, added: Indices, seed: int
) -> tuple[Rows, Indices]:
    part = rows.take(training)
    sizes = {int(code): int(part.counts[code] + added[code]) for code in np.flatnonzero(added)}
    settings: dict[str, Any] = {"sampling_strategy": sizes, "column_kinds": rows.kinds or None}
    if part.domain_values:  # Only the domain's own sampler takes them.
        suited = rows.domain.sampler_name(rows.X)
        method = next(name for name, (kind, _) in METHODS.items() if kind == suited)
        sampler = make_sampler(method, random_state=seed, **settings)
    else:
        sampler = Oversampler(domain=rows.domain, random_state=seed, **settings)
    taken = {name: part.per_row[name] for name in per_row_taken(sampler, part.domain_values)}
    X, _ = sampler.fit_resample(part.X, part.codes, **taken)
    new = np.flatnonzero(sampler.synthetic_mask_)
    values = {name: sampler.follow_seeds(each)[new] for name, each in part.domain_values.items()}
    return features.of(take_rows(X, new), values), sampler.seed_indices_[new]
