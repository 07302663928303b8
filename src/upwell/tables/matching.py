"""Give a fitted model the columns that it was fitted on, whatever their order in new rows."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from math import prod
from os import PathLike
from typing import Any, Self

import narwhals as nw
import numpy as np
import pandas as pd
import scipy.sparse as sp

from upwell.tables.names import listed
from upwell.tables.series import column_names, is_frame
from upwell.tables.table import Table, restore


def as_rows(X: Any) -> Any:
    """`X` in a container whose rows can be taken, and whose columns can be found by name."""
    if isinstance(X, str | PathLike):
        raise ValueError("X is a path. Use load_dataset, or train_file and predict_file.")
    if isinstance(X, Table):
        return restore(X.core, X.steps_back)
    if sp.issparse(X):
        return X.tocsr()
    if isinstance(X, np.ndarray) and X.dtype.names:
        return pd.DataFrame(X)
    known = hasattr(X, "shape") or hasattr(X, "collect") or isinstance(X, list | tuple)
    return X if known else np.asarray(X)


@dataclass(frozen=True)
class TrainingColumns:
    """The columns of the training rows."""

    names: list[Hashable] | None
    """None for an array."""
    count: int
    labels: Sequence[str] = ()
    """Those of their `Table`."""

    @classmethod
    def of(cls, X: Any, labels: Sequence[str] = ()) -> Self:
        return cls(column_names(X) if is_frame(X) else None, _width(X), labels)

    def called(self, column: Hashable) -> Hashable:
        """A column's name or position as a report gives it, such as X_3 for position 3."""
        return self.labels[column] if self.labels and isinstance(column, int) else column

    def match(self, X: Any, owner: str, unused: Collection[Hashable] = ()) -> Any:
        """A frame's columns by name, where the `unused` may be absent. Others go by position."""
        X, names = as_rows(X), self.names
        if names is not None and is_frame(X) and (given := column_names(X)) != names:
            present = set(given)
            missing = [name for name in names if name not in present]
            needed = [name for name in missing if name not in unused]
            # Numbers as column labels are pandas' default, and say nothing about a named frame.
            if len(missing) < len(names) or any(isinstance(name, str) for name in names):
                if needed:
                    raise ValueError(
                        f"X lacks the column{'s' * (len(needed) > 1)} {listed(needed)}, "
                        f"which {owner} was fitted on."
                    )
                X = _select(X, names, missing)
        if (count := _width(X)) != self.count:
            raise ValueError(
                f"X has {count} features, but {owner} is expecting {self.count} features as input."
            )
        return X

    def blank(self, X: Any, columns: Collection[Hashable]) -> Any:
        """A copy of matched rows with 0 in the `columns`, which keep their names and places."""
        if not columns:
            return X
        blanked = np.array([name in columns for name in self.names or range(self.count)])
        if sp.issparse(X):
            X = X.copy()
            X.data[blanked[X.indices]] = 0
        elif isinstance(X, pd.DataFrame):
            X = X.copy(deep=False)
            for position in np.flatnonzero(blanked):
                X.isetitem(position, np.zeros(len(X), int))
        elif is_frame(X):
            names = column_names(X)
            X = _select(X, names, [names[position] for position in np.flatnonzero(blanked)])
        else:
            X = np.array(X, None if isinstance(X, np.ndarray) else object, order="C")
            X.reshape(len(X), -1)[:, blanked] = 0
        return X

    def describe(self, estimator: Any) -> None:
        """Set the attributes by which scikit-learn knows an estimator's input."""
        estimator.n_features_in_ = self.count
        vars(estimator).pop("feature_names_in_", None)
        if self.names and all(isinstance(name, str) for name in self.names):
            estimator.feature_names_in_ = np.array(self.names, dtype=object)


def _select(frame: Any, names: list[Any], zeros: list[Any]) -> Any:
    if isinstance(frame, pd.DataFrame):
        return frame.reindex(columns=names, fill_value=0) if zeros else frame[names]
    filled = nw.from_native(frame, eager_only=True).with_columns(nw.lit(0).alias(n) for n in zeros)
    return filled.select(names).to_native()


def _width(X: Any) -> int:
    shape = (len(X), *np.shape(X[0])) if isinstance(X, list | tuple) and X else np.shape(X)
    if len(shape) < 2:
        raise ValueError(
            f"X must have rows and columns, but its shape is {shape}. Reshape your data: "
            "X.reshape(1, -1) is one row, and X.reshape(-1, 1) one column."
        )
    return prod(shape[1:])
