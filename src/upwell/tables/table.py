"""A user's table, whatever its container."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp

from upwell.runtime.threads import in_any_slice
from upwell.runtime.types import Floats, Indices
from upwell.tables import arrays, frames, lengths, sparse
from upwell.tables import series as native
from upwell.tables.codec import Codec
from upwell.tables.forms import Steps, to_core
from upwell.tables.inference import Setting
from upwell.tables.kinds import CATEGORY

MOST_DENSE_COLUMNS = 1_000_000
MOST_FRAME_COLUMNS = 100_000


@dataclass(frozen=True)
class Table:
    core: Any
    """A numeric matrix, a CSR array or a frame."""
    steps_back: Steps
    names: Sequence[Hashable]
    shape: tuple[int, ...]
    """The axes of one row, where X has three or more."""
    labels: Sequence[str] = ()
    """What rules and reports call an array's columns, if its file names them."""

    @classmethod
    def open(cls, X: Any, column_kinds: Any = None) -> "Table":
        if isinstance(X, Table):
            return X
        by_column = isinstance(column_kinds, Mapping) and CATEGORY in column_kinds.values()
        core, steps = to_core(X, by_column)
        rows, width = core.shape
        if not rows or not width:
            raise ValueError(
                f"X is empty: it has 0 {'feature' if rows else 'row'}(s) (shape={core.shape}) "
                "while a minimum of 1 is required."
            )
        most = MOST_FRAME_COLUMNS if native.is_frame(core) else MOST_DENSE_COLUMNS
        if width > most and not sp.issparse(core):
            raise ValueError(
                f"X has {width:,} columns, past the limit of {most:,}. "
                "Reduce them, or pass a sparse matrix."
            )
        named = X if isinstance(X, pd.DataFrame) else core
        names = native.column_names(named) if native.is_frame(named) else range(width)
        shape = np.shape(X[0]) if isinstance(X, list | tuple) else getattr(X, "shape", ())[1:]
        # A complex array's core has two columns for each cell.
        return cls(core, steps, names, shape if len(shape) > 1 and np.prod(shape) == width else ())

    def __len__(self) -> int:
        return int(self.core.shape[0])

    @property
    def dense_width(self) -> int:
        """How many columns a method sees, before categories are expanded."""
        width = len(self.names)
        return min(width, sparse.WIDEST_HEAD) if sp.issparse(self.core) else width

    @property
    def has_unit_length(self) -> bool:
        """Whether the rows are sparse and of Euclidean length 1, as TF-IDF is."""
        return sp.issparse(self.core) and lengths.length_order(self.core) == 2

    @property
    def row_bytes(self) -> float:
        if sp.issparse(self.core):
            return (self.core.data.nbytes + self.core.indices.nbytes) / len(self)
        is_array = isinstance(self.core, np.ndarray)
        return (self.core.nbytes if is_array else native.byte_size(self.core)) / len(self)

    def refuse_infinities(self, first_row: int = 0) -> None:
        for row, column in _infinite_cells(self.core):
            raise ValueError(
                f"Column {self.names[column]!r} holds an infinity in row {first_row + row} "
                "(counting from 0). Replace it with a number or a missing value."
            )

    def learn(self, setting: Setting, weights: Floats) -> tuple[Codec, Floats]:
        """The codec of these rows, and their numbers. `weights` say how much each row matters."""
        if sp.issparse(self.core):
            return sparse.SparseCodec.learn(self.core, self.names, setting, weights)
        if isinstance(self.core, np.ndarray):
            return arrays.ArrayCodec.learn(self.core, self.names, setting)
        return frames.FrameCodec.learn(self.core, self.names, setting)


def _infinite_cells(core: Any) -> Iterator[tuple[int, int]]:
    """Rows and columns, of at least the first such cell."""
    if sp.issparse(core):
        for at in np.flatnonzero(np.isinf(core.data)):
            yield core.indptr.searchsorted(at, "right") - 1, core.indices[at]
    elif not isinstance(core, np.ndarray):
        plain = native.plain_columns(core)
        for columns in (at for dtype, at in plain.items() if dtype.kind == "f"):
            for part, block in native.number_blocks(core, columns):
                if (infinite := np.isinf(block)).any():
                    line, row = divmod(int(infinite.argmax()), len(core))
                    yield row, columns[part][line]
        for j in sorted(set(range(core.shape[1])).difference(*plain.values())):
            cells = native.floats_in(native.column_at(core, j))
            if cells is not None and (infinite := np.isinf(cells)).any():
                yield int(infinite.argmax()), j
    elif core.dtype.kind == "f" and in_any_slice(lambda part: np.isinf(part).any(), core):
        yield divmod(int(np.isinf(core).argmax()), core.shape[1])


def labelled(X: Any, labels: Sequence[str], column_kinds: Any = None) -> Any:
    """An array as a table whose columns have `labels`, if there are any."""
    return replace(Table.open(X, column_kinds), labels=labels) if labels else X


def labels_of(X: Any) -> Sequence[str]:
    return X.labels if isinstance(X, Table) else ()


def restore(core: Any, steps_back: Steps) -> Any:
    for step in steps_back:
        core = step(core)
    return core


def count_rows(X: Any) -> int:
    return int(X.shape[0]) if sp.issparse(X) else len(X)


def take_rows(X: Any, indices: Any) -> Any:
    """Rows by position, from any table or per-row values, in the same kind of container."""
    indices = np.asarray(indices, np.intp)
    if isinstance(X, np.ndarray):
        return X.take(indices, axis=0) if X.flags.c_contiguous else X[indices]
    if isinstance(X, Table):
        return replace(X, core=take_rows(X.core, indices))
    if isinstance(X, list | tuple):
        return [X[i] for i in indices.tolist()]
    if sp.issparse(X):
        return X.tocsr()[indices]
    if isinstance(X, pa.Array | pa.RecordBatch | pd.Index | pd.api.extensions.ExtensionArray):
        return X.take(indices)
    if native.is_frame(X) or native.is_series(X):
        return native.take(X, indices)
    return np.asarray(X)[indices]


def stack_rows(parts: Sequence[Any]) -> Any:
    """Containers of one kind, end to end. A pandas result is numbered from 0."""
    first = parts[0]
    if isinstance(first, list | tuple):
        return [row for part in parts for row in part]
    if sp.issparse(first):
        return sp.vstack(parts, format=first.format)
    if isinstance(first, pa.Array):
        return pa.concat_arrays(parts)
    if isinstance(first, pa.RecordBatch):
        return pa.Table.from_batches(parts).combine_chunks().to_batches()[0]
    if isinstance(first, pd.api.extensions.ExtensionArray):
        return pd.concat([pd.Series(part) for part in parts]).array
    if native.is_frame(first) or native.is_series(first):
        return native.stack(parts)
    return np.concatenate(parts)


def follow_seeds(values: Any, seeds: Indices) -> Any:
    """Per-row values, followed by each new row's parent's."""
    return keep_index(stack_rows([values, take_rows(values, seeds)]), values, seeds)


def keep_index(extended: Any, real: Any, seeds: Indices) -> Any:
    """Give pandas output the real rows' index. New rows count on, or take a parent's label."""
    if not isinstance(real, pd.DataFrame | pd.Series):
        return extended
    index = real.index
    if isinstance(index, pd.RangeIndex) and index.step == 1:
        extended.index = pd.RangeIndex(index.start, index.stop + len(seeds), name=index.name)
    elif pd.api.types.is_integer_dtype(index.dtype) and index.is_unique:
        start = int(index.max()) + 1
        extended.index = index.append(pd.RangeIndex(start, start + len(seeds), name=index.name))
    else:
        extended.index = index.append(index.take(seeds))
    return extended
