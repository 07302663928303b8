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
from upwell.files.dialect import open_text
from upwell.files.reading import Reading
from upwell.files.source import BATCH_BYTES, SEED_ROW, SYNTHETIC, Source
from upwell.tables.notations.base import join

_MOST_FEATURES = 2**21


@dataclass(frozen=True)
class SparseRows:
    """The features that have the file's `indices`, as lists of index and value in the column X."""

    indices: NDArray[np.int64]

    @cached_property
    def names(self) -> list[str]:
        return [f"X_{index}" for index in self.indices.tolist()]

    def scatter(self, array: csr_matrix | NDArray) -> dict[str, pa.Array]:
        matrix = csr_matrix(array, dtype=np.float64).sorted_indices()
        pairs = pa.StructArray.from_arrays([self.indices[matrix.indices], matrix.data], "iv")
        return {"X": pa.LargeListArray.from_arrays(matrix.indptr.astype(np.int64), pairs)}

    def gather(self, table: pa.Table) -> csr_matrix:
        starts, indices, values = map(np.array, _parts(table))
        shape = (len(table), len(self.indices))
        return csr_matrix((values, self.indices.searchsorted(indices), starts), shape)

    def spread(self, batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """The same rows with a column for each feature, as other formats need."""
        count = 4 * BATCH_BYTES // (8 * len(self.indices))
        for rows in (pa.table(rows) for table in batches for rows in table.to_batches(count)):
            features = dict(zip(self.names, self.gather(rows).T.toarray("C"), strict=True))
            yield pa.table(features | {n: rows[n] for n in rows.column_names if n != "X"})


def _parts(table: pa.Table) -> tuple[pa.Array, pa.Array, pa.Array]:
    """Where each row starts, and the indices and values of all rows."""
    rows = decoded(table["X"])
    return pc.subtract(rows.offsets, rows.offsets[0]), *rows.flatten().flatten()


def read_libsvm(path: Path, reading: Reading, target: str | None) -> Source:
    """Read a whole file. The labels take the name `target`, or y."""
    from sklearn.datasets import load_svmlight_file

    with open_text(path, reading.encoding) as stream:
        # Sets with many labels start with their numbers of rows, features and labels.
        text = re.sub(r"\A\d+ \d+ \d+ *\n", "", stream.read().replace("\r", "\n"))
    several = bool(re.search(r"(?m)^[ \t]*[^#\s,:]+,", text))
    try:
        X, y, queries = load_svmlight_file(
            io.BytesIO(text.encode()), zero_based=True, query_id=True, multilabel=several
        )
    except (ValueError, OverflowError) as error:
        raise ValueError(
            f"Cannot read the libsvm file ({error}). Each line needs one number as its class, or "
            "labels such as 1,3, and then index:value pairs in rising order."
        ) from error
    first = 0 if not X.nnz or X.indices.min() == 0 else 1
    # Hashed features have indices in the billions, of which few are used.
    indices = np.unique(X.indices) if X.shape[1] > _MOST_FEATURES else np.arange(first, X.shape[1])
    features = SparseRows(indices.astype(np.int64))
    X = csr_matrix((X.data, np.searchsorted(indices, X.indices), X.indptr), (len(y), len(indices)))
    ends = re.findall(r"(?m)^[ \t]*[^#\s][^#\n]*#?(.*)", text)
    comments, marks, _ = np.char.strip(np.char.partition(ends, SYNTHETIC)).T
    carried = {"qid": queries, "comment": comments, SYNTHETIC: marks != ""}
    carried = {name: cells for name, cells in carried.items() if cells.any()}
    target = target if target and target not in ("X", *carried) else "y"
    targets = _label_columns(y, target) if several else {target: _whole_if_all_are(y)}
    table = pa.table({**features.scatter(X), **carried, **targets})
    labels = list(targets) if several else []
    return Source.of(
        "libsvm", table, carried=list(carried), target=target, labels=labels, array=features
    )


def _whole_if_all_are(y: NDArray) -> NDArray:
    return y.astype(np.int64) if np.all((y == np.round(y)) & (abs(y) < 2**53)) else y


def _label_columns(label_sets: list[tuple[float, ...]], target: str) -> dict[str, NDArray]:
    """A column of 0 and 1 for each label, whose name ends in the label."""
    labels, which = np.unique(np.concatenate(label_sets), return_inverse=True)
    marks = np.zeros((len(labels), len(label_sets)), np.int8)
    marks[which, np.repeat(np.arange(len(label_sets)), [*map(len, label_sets)])] = 1
    return {f"{target}_{label}": marks[i] for i, label in enumerate(_whole_if_all_are(labels))}


def _as_sparse(table: pa.Table, source: Source) -> pa.Table:
    """A table of numbers, as if it had been read from a libsvm file."""
    if source.carried:
        raise cannot_hold(source.carried[0], "values that are no features", "libsvm")
    numbers = {}
    for name in source.schema.names:
        dtype = (column := decoded(table[name])).type
        if column.null_count or not pa.types.is_primitive(dtype) or pa.types.is_temporal(dtype):
            raise cannot_hold(name, "missing cells" if column.null_count else dtype, "libsvm")
        try:
            numbers[name] = column.cast(pa.float64())
        except pa.ArrowInvalid:
            raise cannot_hold(name, "whole numbers of over 15 digits", "libsvm") from None
    others = {"y": numbers.pop(str(source.target))}
    others |= {SEED_ROW: table[SEED_ROW]} if SEED_ROW in table.column_names else {}
    features = SparseRows(np.arange(1, len(numbers) + 1))
    return pa.table(features.scatter(np.column_stack([*numbers.values()])) | others)


def write_libsvm(path: Path, batches: Iterable[pa.Table], source: Source, real_rows: int) -> None:
    """Write a line per row, with all 17 digits where scikit-learn's writer would keep 16."""
    done, target = 0, source.target
    if source.format != "libsvm":
        batches, target = (_as_sparse(table, source) for table in batches), "y"
    with pa.output_stream(path) as stream:
        for table in batches:
            cells = {n: as_text(n, table[n]).to_pylist() for n in table.column_names if n != "X"}
            starts, indices, values = _parts(table)
            pairs = join(" ", as_text("X", indices), ":", as_text("X", values))
            lines = pc.binary_join(pa.LargeListArray.from_arrays(starts, pairs), "")
            for i, features in enumerate(lines.to_pylist()):
                query = f" qid:{cells['qid'][i]}" if "qid" in cells else ""
                notes = [cells["comment"][i]] if "comment" in cells else []
                if done + i >= real_rows:  # A mark on each line outlasts sorting and filtering.
                    notes += [SYNTHETIC, SEED_ROW in cells and f"{SEED_ROW}={cells[SEED_ROW][i]}"]
                comment = " ".join([" #", *filter(None, notes)]) if any(notes) else ""
                on = (name.rpartition("_")[2] for name in source.labels if cells[name][i] == "1")
                label = ",".join(on) if source.labels else cells[target][i]
                stream.write(f"{label}{query}{features}{comment}\n".encode())
            done += len(table)
