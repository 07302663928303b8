"""Any table as plain numbers, for classifiers."""

from collections.abc import Hashable, Iterable
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from upwell.runtime.types import Floats, Indices, Matrix, TableLike
from upwell.tables import kinds as kind
from upwell.tables.codec import Codec
from upwell.tables.columns import CategoryColumn, Column
from upwell.tables.far_values import far_cells
from upwell.tables.forms import to_core
from upwell.tables.frames import FrameCodec, read_numbers
from upwell.tables.ids import find_ids
from upwell.tables.inference import Setting, Validity
from upwell.tables.kinds import Kinds, Wishes
from upwell.tables.matching import TrainingColumns, as_rows
from upwell.tables.profile import standardise
from upwell.tables.rules.variables import DURATION
from upwell.tables.saving import Saveable
from upwell.tables.table import Table

_DATE_MARGIN = 0.01
"""Of a column's span. A date this near to it, such as a new youngest birth, still counts."""
_ALMOST_ZERO = 1e-6


def learn_codec(
    table: Table, column_kinds: Kinds | None = None, validity: Validity | None = None
) -> tuple[Codec, Floats]:
    """A whole table's codec, which holds its rows, and the numbers that it gives."""
    table.refuse_infinities()
    wishes = Wishes.resolve(table.names, column_kinds, None)
    return table.learn(Setting(len(table), wishes, validity or Validity()), np.ones(len(table)))


class Encoder(Saveable, TransformerMixin, BaseEstimator):
    """Standardise numbers, expand categories, and drop ids, free text and constants.

    A missing cell becomes its column's mean. A column with one value, such as "yes", and otherwise
    blanks is read as a flag. A sparse matrix stays sparse: each column is scaled to at most 1 in
    size, and a missing cell becomes 0. A frame's columns are matched by name.
    The encoder keeps means, scales and the levels of categories, but no row, id or free text.

    Parameters
    ----------
    column_kinds : dict, default=None
        Overrides how columns are read, as for the samplers.

    Attributes
    ----------
    columns_ : dict
        How each column was read.
    left_out_ : dict
        The columns that give no output, with their kinds. New rows need not have them.
    offset_, scale_ : ndarray
        Each output column is (value - offset) / scale.
    date_spans_ : dict
        The ends of each output column of dates, by position. A date beyond them becomes the mean.
    ordinary_spans_ : dict
        Likewise where a thousandfold gap parts some values from the ordinary ones. These alone set
        the offset and scale, and beyond their ends the output grows as a logarithm.
    flag_values_ : ndarray
        For an output column that is a flag, the value that counts as 1. NaN for the others.
    readers_ : dict or None
        How each used column becomes numbers, by position. None if all are plain numbers.
    kept_ : ndarray of bool
        Which of those numbers are output columns.
    sparse_ : bool
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only where the columns have names.

    Examples
    --------
    >>> import pandas as pd
    >>> from upwell import Encoder
    >>> rows = pd.DataFrame({"age": [20.0, 30, None, 40], "ward": ["a", "b", "a", "a"]})
    >>> encoder = Encoder().fit(rows)
    >>> encoder.get_feature_names_out().tolist()
    ['age', 'ward_a', 'ward_b']
    >>> encoder.transform(pd.DataFrame({"ward": ["b"], "age": [30]})).tolist()
    [[0.0, -0.75, 0.75]]
    """

    def __init__(self, column_kinds: Kinds | None = None) -> None:
        self.column_kinds = column_kinds

    def fit(self, X: TableLike, y: ArrayLike | None = None) -> Self:
        """Learn how to read and scale each column.

        Parameters
        ----------
        X : frame, array or sparse matrix
        y : array-like of shape (rows,), optional
            Class labels, which reveal an id that only follows the order of a table sorted by class.

        Returns
        -------
        self
        """
        if getattr(getattr(X, "dtype", None), "kind", None) == "c":
            raise ValueError("Complex data not supported. Give the real and imaginary parts.")
        X, kinds, labels = as_rows(X), self.column_kinds, np.asarray(y)
        if labels.shape == (len(Table.open(X)),):
            codes, classes = pd.factorize(labels, use_na_sentinel=False)
            kinds = find_ids(X, codes, kinds).kinds if len(classes) <= kind.MOST_LEVELS else kinds
        return self._learn(X, kinds)

    @classmethod
    def learn(
        cls, X: Any, column_kinds: Kinds | None = None, validity: Validity | None = None
    ) -> Self:
        """A fitted encoder. Unlike `fit` it takes complex numbers, as two columns each.

        `validity` is a domain's way of reading columns.
        """
        return cls(column_kinds)._learn(X, column_kinds, validity)

    def _learn(self, X: Any, column_kinds: Kinds | None, validity: Validity | None = None) -> Self:
        X = as_rows(X)
        table = Table.open(X, column_kinds)
        self.readers_: dict[int, Column] | None = None
        self.date_spans_: dict[int, tuple[float, float]] = {}
        self.ordinary_spans_: dict[int, tuple[float, float]] = {}
        self.sparse_ = sp.issparse(X)
        if self.sparse_:
            self._learn_sparse(table, X, column_kinds)
        else:
            self._learn_dense(table, *learn_codec(table, column_kinds, validity))
        self._columns = TrainingColumns.of(X)
        self._columns.describe(self)
        return self

    def _learn_sparse(self, table: Table, X: Any, column_kinds: Kinds | None) -> None:
        table.refuse_infinities()
        wished = Wishes.resolve(table.names, column_kinds, None).kinds
        self.left_out_: dict[Hashable, str] = {j: k for j, k in wished.items() if k in kind.CARRIED}
        self.columns_ = dict.fromkeys(table.names, kind.SPARSE) | self.left_out_
        scale = abs(_filled(X)).max(axis=0).toarray().ravel()
        scale[list(self.left_out_)] = 0
        self.kept_ = scale > 0
        self.scale_ = scale[self.kept_]
        self.offset_ = np.zeros_like(self.scale_)
        self.flag_values_ = np.full_like(self.scale_, np.nan)

    def _learn_dense(self, table: Table, codec: Codec, numbers: Floats) -> None:
        offset, scale = codec.valid.offset.copy(), codec.valid.scale.copy()
        flag_values = np.full(len(scale), np.nan)
        # A constant with blanks is a flag, which filling in the mean would erase.
        for j in np.flatnonzero((scale == 0) & ~np.isin(codec.valid.kinds, kind.CARRIED)):
            present = ~np.isnan(numbers[:, j])
            if present.any():
                flag_values[j] = numbers[present.argmax(), j]
                offset[j], scale[j] = present.mean(), present.std()
        varies = scale > 0
        for k, far in far_cells(numbers, codec.valid.low, codec.valid.high).items():
            if varies[k]:
                ordinary = numbers[~far & ~np.isnan(numbers[:, k]), k]
                offset[k], scale[k] = ordinary.mean(), ordinary.std()
                low, high = (np.array([ordinary.min(), ordinary.max()]) - offset[k]) / scale[k]
                self.ordinary_spans_[int(varies[:k].sum())] = float(low), float(high)
        self.offset_, self.scale_ = offset[varies], scale[varies]
        self.flag_values_ = flag_values[varies]
        used = self.kept_ = varies
        if isinstance(codec, FrameCodec):
            parts = np.split(varies, codec.starts[1:-1])
            used = np.array([part.any() for part in parts])
            self.readers_ = {j: codec.columns[j] for j in np.flatnonzero(used).tolist()}
            self.kept_ = varies[np.repeat(used, np.diff(codec.starts))]
        kinds = np.array(codec.kinds, object)
        kinds[used & (kinds == kind.CONSTANT)] = kind.BOOLEAN
        self.columns_ = dict(zip(table.names, kinds, strict=True))
        self._leave_out(table.names[j] for j in np.flatnonzero(~used).tolist())
        for output, (cell, owner) in enumerate(
            zip(np.flatnonzero(varies), self.owners, strict=True)
        ):
            clock = getattr((self.readers_ or {}).get(owner), "clock", None)
            if kinds[owner] == kind.DATETIME and not (clock and clock.role == DURATION):
                dates = (numbers[:, cell] - offset[cell]) / scale[cell]
                low, high = float(np.nanmin(dates)), float(np.nanmax(dates))
                margin = _DATE_MARGIN * (high - low)
                self.date_spans_[output] = low - margin, high + margin

    def _leave_out(self, names: Iterable[Hashable]) -> None:
        kinds = self.columns_
        self.left_out_ = {n: kinds[n] if kinds[n] in kind.CARRIED else kind.CONSTANT for n in names}

    @classmethod
    def restored(cls, columns: TrainingColumns, left_out: list[Hashable], **fitted: Any) -> Self:
        """An encoder with the `fitted` attributes that a model file holds."""
        self = cls()
        self.__dict__.update(fitted, _columns=columns)
        self._leave_out(left_out)
        columns.describe(self)
        return self

    @property
    def owners(self) -> Indices:
        """For each output column, the position of the column that it comes from."""
        if self.readers_ is None:
            return np.flatnonzero(self.kept_)
        widths = [reader.width for reader in self.readers_.values()]
        return np.repeat(np.array(list(self.readers_), np.intp), widths)[self.kept_]

    @property
    def columns(self) -> dict[Hashable, str]:
        """The same as `columns_`."""
        return self.columns_

    def transform(self, X: TableLike) -> Matrix | sp.csr_matrix:
        """Encode rows.

        Parameters
        ----------
        X : frame, array or sparse matrix
            A frame's columns are matched by name.

        Returns
        -------
        ndarray of float32, or a sparse matrix if the encoder was fitted on one
        """
        return self.encode(X)

    def encode(self, X: TableLike) -> Matrix | sp.csr_matrix:
        """As `transform`, whatever output container scikit-learn is set to."""
        check_is_fitted(self)
        rows = self._columns.match(X, type(self).__name__, self.left_out_)
        if self.sparse_:
            matrix = _filled(rows)[:, np.flatnonzero(self.kept_)]
            cells = matrix.data = matrix.data / self.scale_[matrix.indices]
            matrix.sort_indices()
        else:
            numbers = self._numbers(rows.toarray() if sp.issparse(rows) else rows)
            cells = matrix = standardise(numbers, self.offset_, 1 / self.scale_)
            for j, ends in self.ordinary_spans_.items():
                scaled = (numbers[:, j] - self.offset_[j]) / self.scale_[j]
                excess = scaled - (inside := scaled.clip(*ends))
                matrix[:, j] = inside + np.sign(excess) * np.log1p(np.abs(excess))
            matrix[np.isnan(matrix)] = 0
        if np.isinf(cells).any():
            Table.open(rows).refuse_infinities()
        # A trend, or a bad last week, would be carried on to every later row. 0 means missing.
        for j, (low, high) in self.date_spans_.items():
            matrix[(matrix[:, j] < low) | (matrix[:, j] > high), j] = _ALMOST_ZERO
        return matrix

    @property
    def measured(self) -> Indices:
        """The output columns that hold quantities."""
        kinds = np.array(list(self.columns_.values()))[self.owners]
        return np.flatnonzero(np.isin(kinds, (kind.CONTINUOUS, kind.INTEGER)))

    def measurements(self, X: Any, positions: list[int]) -> Floats:
        """The unscaled quantities at these `positions` of rows that have the training columns."""
        core, _ = to_core(X.toarray() if sp.issparse(X) else X, self.readers_ is not None)
        if self.readers_ is not None:
            return read_numbers(core, {j: self.readers_[j] for j in positions})
        return np.asarray(core)[:, positions].astype(float)

    def _numbers(self, X: Any) -> Floats:
        core, _ = to_core(X, by_column=self.readers_ is not None)
        if self.readers_ is not None:
            core = read_numbers(core, self.readers_)
        core = core if self.kept_.all() else np.asarray(core)[:, self.kept_]
        numbers, is_flag = np.ascontiguousarray(core, np.float64), ~np.isnan(self.flag_values_)
        if not is_flag.any():
            return numbers
        return np.where(is_flag, numbers == self.flag_values_, numbers)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """The output columns' names. A category gives ``column_level`` for each common level.

        Parameters
        ----------
        input_features : array-like of str, optional
            The input columns' names, where `fit` had none.

        Returns
        -------
        ndarray of str
        """
        check_is_fitted(self)
        known = getattr(self, "feature_names_in_", None)
        names = known if input_features is None else np.asarray(input_features, object)
        if known is not None and not np.array_equal(known, names):  # type: ignore[arg-type]
            raise ValueError("input_features is not equal to feature_names_in_.")
        if names is None:
            names = np.array([f"x{j}" for j in range(len(self.columns_))], object)
        elif len(names) != self.n_features_in_:
            raise ValueError(f"input_features should have length equal to {self.n_features_in_}.")
        if self.readers_ is not None:
            expanded = [_names(names[j], reader) for j, reader in self.readers_.items()]
            names = np.array([name for each in expanded for name in each], object)
        return names[self.kept_]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _names(name: str, reader: Column) -> list[str]:
    if isinstance(reader, CategoryColumn):
        return [f"{name}_{level}" for level in [*reader.levels, "infrequent"][: reader.width]]
    return [name] if reader.width == 1 else [f"{name}_{part}" for part in range(reader.width)]


def _filled(X: Any) -> sp.csr_matrix:
    matrix = sp.csr_matrix(X, dtype=float, copy=True)
    matrix.data[np.isnan(matrix.data)] = 0
    return matrix
