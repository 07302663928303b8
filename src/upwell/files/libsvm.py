"""libsvm (svmlight) files. Each sparse row travels as one cell, so width costs nothing."""

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from upwell.files.cells import as_text, cannot_hold, decoded
from upwell.files.reading import Reading
from upwell.files.source import BATCH_BYTES, SEED_ROW, SYNTHETIC, Source
from upwell.tables.notations.base import join

_MOST_FEATURES = 2**21


@dataclass(frozen=True)
class SparseRows:
    """The features of a libsvm file, held in the column X as lists of index and value."""

    indices: NDArray[np.int64]
    """The file's index for each column of the matrix."""

    @cached_property
    def names(self) -> list[str]:
        return [f"X_{index}" for index in self.indices.tolist()]

    def scatter(self, array: csr_matrix | NDArray) -> dict[str, pa.Array]:
        matrix = csr_matrix(array, dtype=np.float64).sorted_indices()
        cells = [self.indices[matrix.indices], matrix.data]
        pairs = pa.StructArray.from_arrays(cells, ["index", "value"])
        return {"X": pa.LargeListArray.from_arrays(matrix.indptr.astype(np.int64), pairs)}

    def gather(self, table: pa.Table) -> csr_matrix:
        starts, indices, values = _pairs(decoded(table["X"]))
        columns = np.searchsorted(self.indices, indices.to_numpy())
        shape = (len(table), len(self.indices))
        return csr_matrix((values.to_numpy().copy(), columns, starts), shape)

    def spread(self, batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """The same rows with a column for each feature, as other formats need."""
        count = 4 * BATCH_BYTES // (8 * len(self.indices))
        for table in batches:
            for start in range(0, len(table), count):
                rows = table.slice(start, count)
                features = dict(zip(self.names, self.gather(rows).T.toarray("C"), strict=True))
                others = {name: rows[name] for name in rows.column_names if name != "X"}
                yield pa.table(features | others)


def _pairs(rows: pa.LargeListArray) -> tuple[NDArray[np.int64], pa.Array, pa.Array]:
    """Where each row starts, and the indices and values of all rows."""
    starts = rows.offsets.to_numpy()
    indices, values = rows.flatten().flatten()
    return starts - starts[0], indices, values


def read_libsvm(path: Path, reading: Reading, target: str | None) -> Source:
    """Read a whole file. The labels take the name `target`, or y."""
    from sklearn.datasets import load_svmlight_file

    with pa.input_stream(path) as stream:
        text = stream.read().removeprefix(b"\xef\xbb\xbf")
    try:
        X, y, queries = load_svmlight_file(io.BytesIO(text), zero_based=True, query_id=True)
    except (ValueError, OverflowError) as error:
        raise ValueError(
            f"Cannot read the libsvm file ({error}). Each line needs one number as its class, and "
            "then index:value pairs in rising order."
        ) from error
    if len(queries) not in (0, len(y)):
        raise ValueError("Only some lines of the libsvm file have a qid. Give all one, or none.")
    first = 0 if not X.nnz or X.indices.min() == 0 else 1
    # Hashed features have indices in the billions, of which few are used.
    indices = np.unique(X.indices) if X.shape[1] > _MOST_FEATURES else np.arange(first, X.shape[1])
    features = SparseRows(indices.astype(np.int64))
    X = csr_matrix((X.data, np.searchsorted(indices, X.indices), X.indptr), (len(y), len(indices)))

    comments = re.findall(r"(?m)^[ \t]*[^#\s][^#\n]*#?(.*)", text.decode(errors="replace"))
    synthetic = np.array([SYNTHETIC in comment for comment in comments], bool)
    comments = [comment.partition(SYNTHETIC)[0].strip() for comment in comments]
    carried = {"qid": queries} if len(queries) else {}
    if any(comments):
        carried["comment"] = pa.array(comments)
    target = target if target and target not in ("X", *carried) else "y"
    labels = y.astype(np.int64) if np.all((y == np.round(y)) & (abs(y) < 2**53)) else y
    table = pa.table({**features.scatter(X), **carried, target: labels})
    return Source(
        "libsvm",
        table.schema,
        lambda: [table],
        carried=list(carried),
        rows=len(table),
        target=target,
        array=features,
        synthetic=synthetic,
    )


def _numbers(name: str, chunks: pa.ChunkedArray) -> pa.Array:
    dtype = (column := decoded(chunks)).type
    if column.null_count or not pa.types.is_primitive(dtype) or pa.types.is_temporal(dtype):
        raise cannot_hold(name, "missing cells" if column.null_count else dtype, "libsvm")
    try:
        return column.cast(pa.float64())
    except pa.ArrowInvalid:
        raise cannot_hold(name, "whole numbers of over 15 digits", "libsvm") from None


def write_libsvm(
    path: Path, batches: Iterable[pa.Table], source: Source, real_rows: int | None
) -> None:
    """Write a line per row, with all 17 digits where scikit-learn's writer would keep 16."""
    target, sparse = source.target or "y", isinstance(source.array, SparseRows)
    if source.carried and not sparse:
        raise cannot_hold(source.carried[0], "values that are no features", "libsvm")
    done = 0
    with pa.output_stream(path) as stream:
        for table in batches:
            if sparse:
                rows = decoded(table["X"])
            else:
                names = [n for n in table.column_names if n not in (target, SYNTHETIC, SEED_ROW)]
                X = np.column_stack([_numbers(name, table[name]) for name in names])
                rows = SparseRows(np.arange(1, len(names) + 1)).scatter(X)["X"]
            starts, indices, values = _pairs(rows)
            pairs = join(" ", as_text("X", indices), ":", as_text("X", values))
            parts = [as_text(target, _numbers(target, table[target]))]
            if "qid" in source.carried:
                parts += [" qid:", as_text("qid", table["qid"])]
            parts.append(pc.binary_join(pa.ListArray.from_arrays(starts, pairs), ""))
            comments = table["comment"].to_pylist() if "comment" in source.carried else None
            parents = table[SEED_ROW].to_pylist() if SEED_ROW in table.column_names else None
            for i, line in enumerate(join(*parts).to_pylist()):
                comment = comments[i] if comments else ""
                # A mark on each line outlasts sorting and filtering.
                if real_rows is not None and done + i >= real_rows:
                    comment += f" {SYNTHETIC}" + (f" {SEED_ROW}={parents[i]}" if parents else "")
                stream.write(f"{line}{' # ' * bool(comment)}{comment.strip()}\n".encode())
            done += len(table)
