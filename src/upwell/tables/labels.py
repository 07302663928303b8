"""Class labels, whatever their container."""

import warnings
from collections.abc import Hashable, Mapping, Set
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp
from numpy.typing import NDArray

from upwell.tables import series as native
from upwell.tables.names import loosely
from upwell.tables.table import Table, keep_index, stack_rows, take_rows

MOST_CLASSES = 10_000


@dataclass(frozen=True)
class Labels:
    classes: list[Hashable]
    """In sorted order."""
    codes: NDArray[np.intp]
    """Each row's position in `classes`."""
    counts: dict[Hashable, int]

    @classmethod
    def read(cls, y: Any, rows: int | None = None, first_row: int = 0) -> "Labels":
        """`rows` is the length that `y` must have. `first_row` is its position, for messages."""
        if isinstance(y, Labels):
            return y
        labels = cls.as_spelled(_one_per_row(y), first_row)
        if rows is not None and len(labels.codes) != rows:
            raise ValueError(f"X has {rows} rows, but y has {len(labels.codes)} labels.")
        if not isinstance(labels.classes[0] if labels.classes else None, str):
            return labels
        # Labels that differ only in spaces around them are joined under the commonest spelling.
        by_size = sorted(labels.classes, key=labels.counts.__getitem__)
        usual = {str(name).strip(): name for name in by_size}
        if len(usual) == len(by_size):
            return labels
        stray = next(name for name in by_size if name not in usual.values())
        meant = usual[str(stray).strip()]
        warnings.warn(f"The label {stray!r} is read as {meant!r}.", stacklevel=1)
        names = np.array([usual[str(name).strip()] for name in labels.classes], object)
        return cls.as_spelled(names[labels.codes])

    @classmethod
    def as_spelled(cls, values: NDArray[Any], first_row: int = 0) -> "Labels":
        """A class for each distinct value."""
        names: list[Hashable]
        if values.dtype.kind in "biu" and len(values) and 0 <= values.min() <= values.max() < 256:
            codes = values.astype(np.intp, copy=False)
            tally = np.bincount(codes)
            classes = np.flatnonzero(tally)
            if len(classes) < len(tally):
                codes = (np.cumsum(tally > 0) - 1)[codes]
            names, tally = list(classes.astype(values.dtype).tolist()), tally[classes]
        else:
            codes, names = _factorize(_values(values), first_row)
            tally = np.bincount(codes)
        check_class_count(len(names))
        return cls(names, codes, dict(zip(names, tally.tolist(), strict=True)))


def label_array(y: Any) -> NDArray[Any]:
    """Each row's class. A one-hot target gives its column numbers."""
    values = _one_per_row(y)
    if not (len(values) and isinstance(values[0], str)):
        return values
    labels = Labels.read(values)
    return np.array(labels.classes, values.dtype)[labels.codes]


def label_marks(y: Any) -> tuple[list[Hashable], NDArray[np.bool_]] | None:
    """The labels' names and which rows have each, if `y` has a column for each of several."""
    flat = y is None or len(getattr(y, "shape", (0, 0))) < 2 or isinstance(y, Labels)
    if flat or (values := _values(y)).ndim == 1:
        return None
    if values.ndim > 2 or pd.isna(values).any() or not np.isin(values, (0, 1)).all():
        raise ValueError(
            f"y has shape {values.shape}. Give one class per row, or a column of 0 and 1 for "
            "each label. Multioutput targets are not supported."
        )
    names = list(Table.open(y).names) if native.is_frame(y) else []
    named = len(set(names)) == values.shape[1] and all(isinstance(each, str) for each in names)
    return names if named else list(range(values.shape[1])), values.astype(bool)


def follow_labels(y: Any, parents: NDArray[np.intp]) -> Any:
    """`y`, followed by each parent's label in its class's usual spelling."""
    values, rows = _values(y), parents
    if isinstance(values[0], str):
        labels = Labels.read(values)
        first = pd.Series(values).drop_duplicates()
        examples = first.index[pd.Index(first).get_indexer(labels.classes)].to_numpy()
        rows = examples[labels.codes[parents]]
    return keep_index(stack_rows([y, take_rows(y, rows)]), y, parents)


def _one_per_row(y: Any) -> NDArray[Any]:
    if (values := _values(y)).ndim == 1:
        return values
    if (target := label_marks(y)) and (target[1].sum(axis=1) == 1).all():
        return values.argmax(axis=1)
    raise ValueError(
        "Multilabel targets can be trained on, and resampled in memory. "
        "Here, give one class per row, such as one label at a time."
    )


def _values(y: Any) -> NDArray[Any]:
    if y is None:
        raise ValueError("Oversampling requires y to be passed, but the target y is None.")
    if isinstance(y, pa.Array):
        y = pa.chunked_array([y])
    if sp.issparse(y):
        values = y.toarray()
    elif np.ma.is_masked(y):
        values = np.where(y.mask, None, y.data)
    elif isinstance(y, np.ndarray):
        values = np.asarray(y)
    elif native.is_series(y):
        values = native.to_numpy(y)
    elif native.is_frame(y):
        values = np.column_stack([native.to_numpy(series) for series in native.split_columns(y)])
    elif isinstance(y, list) and y and _differ_in_length(y):
        values = np.fromiter(y, object)
    else:
        values = np.asarray(y)
        if values.dtype.kind == "U":  # NumPy has turned any NaN or number into text
            values = np.asarray(y, dtype=object)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim == 0:
        raise ValueError(f"y must hold one label per row, not the single value {y!r}.")
    one = values[:1] if values.ndim == 1 else ()  # Tuples of one length can be classes.
    if any(isinstance(each, list | Set | np.ndarray) or _differ_in_length(values) for each in one):
        raise ValueError(
            "The target holds lists of labels. Give each label a column of 0 and 1, as "
            "MultiLabelBinarizer does."
        )
    return values


def _differ_in_length(rows: list[Any] | NDArray[Any]) -> bool:
    listed = isinstance(rows[0], list | tuple | np.ndarray)
    return listed and len({len(np.atleast_1d(row)) for row in rows}) > 1


def _factorize(values: NDArray[Any], first_row: int) -> tuple[NDArray[np.intp], list[Hashable]]:
    codes, uniques = pd.factorize(values, sort=True)
    if len(codes) and codes.min() < 0:
        raise ValueError(
            f"The label of row {first_row + codes.argmin()} (counting from 0) is missing. "
            "Drop the rows without a label, or label them."
        )
    names = [name.item() if isinstance(name, np.generic) else name for name in uniques.tolist()]
    for name in names:
        if isinstance(name, float) and not name.is_integer():
            raise ValueError(
                f"Unknown label type: the target looks continuous (it holds {name}). "
                "Upwell needs classes, so bin the values first."
            )
    if len({isinstance(name, str) for name in names}) > 1:
        raise ValueError(f"The labels mix text and numbers: {names[:6]}. Use one type.")
    return codes, names


def check_class_count(classes: int) -> None:
    if classes > MOST_CLASSES:
        raise ValueError(
            f"The target has over {MOST_CLASSES:,} classes, which is the limit. "
            "If it is continuous or an id, choose another target or bin it."
        )


def plainly(label: str) -> str:
    """A label without the differences that a slip of the hand makes."""
    plain = loosely(label).rstrip(".:")
    # Single letters are often classes by their case.
    return plain if len(plain) > 1 else label


def check_classes(counts: Mapping[Hashable, int], column: str | None = None) -> None:
    """Refuse a whole table's target that is no classification. `column` names it in a file."""
    seen: dict[str, str] = {}
    for label in sorted(counts, key=counts.__getitem__, reverse=True):
        # A typo would pass for a minority class, and be multiplied.
        if isinstance(label, str) and seen.setdefault(plainly(label), label) != label:
            remedy = f"pass --text {column!r}" if column else "give it a name of its own"
            raise ValueError(
                f"The target has both {seen[plainly(label)]!r} and {label!r}. "
                f"Correct {label!r}, or {remedy} if it is a class."
            )
    if len(counts) < 2:
        raise ValueError(
            f"The target has only one class, {next(iter(counts), None)!r}. "
            "Oversampling needs a common class beside the rare one."
        )
    rows = sum(counts.values())
    if len(counts) > 20 and 2 * len(counts) > rows:
        raise ValueError(
            f"Unknown label type: the target has {len(counts):,} values in {rows:,} rows, so it "
            "looks continuous or like an id. Choose another target, or bin it."
        )
