"""A table file of new rows, with its columns matched to a model's."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp

from upwell.detection.cells import NewColumn, find_notations
from upwell.files.formats import open_source, rereadable
from upwell.files.libsvm import SparseRows
from upwell.files.output import Output
from upwell.files.reading import Reading
from upwell.files.source import MOST_COLUMNS, Source
from upwell.files.table import TableFile
from upwell.models.predictions import by_label
from upwell.models.rare.classifier import RareClassifier
from upwell.runtime.types import Indices, TableLike
from upwell.synthesis.domain import PerRow
from upwell.tables.columns import Column, NumberColumn
from upwell.tables.names import listed, loosely
from upwell.tables.notations.base import Written
from upwell.tables.notations.dates import FIRST_YEAR
from upwell.tables.notations.inference import MISSING, as_words
from upwell.tables.notations.numerals import decimal_marks
from upwell.tables.rules.expressions import YEAR

_SAMPLED_CELLS = 400_000


class NewTable:
    """Reads the file once for its notations. `batches` then gives its rows as they are stored."""

    def __init__(
        self, model: RareClassifier, source: Source, reading: Reading, format: str | None
    ) -> None:
        self.model, *_ = by_label(model).values()
        self.names, self.readers = _inputs(model)
        self.format, layout = format or source.format.replace("libsvm", "csv"), self.model.layout_
        if not source.has_header:
            source = _renamed(source, self._names_by_position(source))
        file = TableFile(source, None, reading, labelled=False)
        self.source, self.batches = file.source, file.batches
        self.sparse = source.array if isinstance(source.array, SparseRows) else None
        self.found = {} if self.sparse else self._match()
        columns = {}
        for j, name in self.found.items():
            own = getattr(self.readers[j], "notation", None)
            trained = layout.notations.get(self.names[j], own)
            columns[name] = NewColumn(
                name, self.readers[j], trained, reading, _first_year(self.model, j)
            )
        sample, self.rows = _sample(file)
        separator = getattr(source.details, "separator", None)
        self.columns, written = find_notations(columns, sample, layout, separator, reading)
        self._refuse_mixed_shares(sample, written)
        for name in self.source.written:  # For an output that has types.
            words = as_words(sample[name].combine_chunks(), MISSING)
            file.written[name] = words if name in file.as_text else written.get(name, words)
        self.output = Output(file, self.format)
        notations = [each.notation for each in file.written.values()]
        self.has_decimal_comma = self.format in ("csv", "tsv") and decimal_marks(notations) == {","}
        if self.sparse and len(self.sparse.indices) > MOST_COLUMNS:
            warnings.warn("The features are too many to write, and are left out.", stacklevel=3)
            self.source = replace(self.source, array=None)

    def as_written(self, stored: pa.Table) -> pa.Table:
        table = self.output.real_rows(stored)
        return table.drop_columns("X") if self.sparse and not self.source.array else table

    def _refuse_mixed_shares(self, sample: pa.Table, written: dict[str, Written]) -> None:
        """A spreadsheet holds 0.103 where it shows and exports 10.3%."""
        encoder = self.model.features_.encoder
        trained = dict(zip(encoder.owners, np.abs(encoder.offset_), strict=False))
        for j, name in self.found.items():
            column = self.columns[name]
            before, now = (
                bool(each and each.unit == "%") for each in (column.trained, column.notation)
            )
            if before == now or not isinstance(column.reader, NumberColumn):
                continue
            cells = written[name].values if name in written else sample[name]
            plain = pd.to_numeric(cells.to_pandas(), "coerce").abs().mean()
            if (trained.get(j, np.nan) if now else plain) <= 1:
                raise ValueError(
                    f"Column {name!r} has percentages {'here' if now else 'in training'}, but "
                    f"{'in training' if now else 'here'} small numbers that may be fractions. "
                    "Write it as in training."
                )

    def _names_by_position(self, source: Source) -> list[str]:
        """Without a header, the columns must be training's, perhaps less what is no feature."""
        layout, given = self.model.layout_, source.schema.names
        unlabelled = [name for name in layout.columns if name != layout.target]
        for names in (layout.columns, unlabelled, self.names):
            if len(names) == len(given):
                return list(names)
        raise ValueError(
            f"The columns have no names to go by, and are {len(given)} where the model takes "
            f"{len(self.names)}: {listed(self.names)}. Give the file a header with these names."
        )

    def _match(self) -> dict[int, str]:
        """The file's name for each column that the model uses."""
        source, layout, given = self.source, self.model.layout_, self.source.schema.names
        by_name = {loosely(name): name for name in given} | {name: name for name in given}
        wanted = {j: self.names[j] for j in self.readers}
        found = {j: by_name.get(name, by_name.get(loosely(name), "")) for j, name in wanted.items()}
        named = layout.header and self.model.features_.columns.names is not None
        shape, trained = getattr(source.array, "shape", ()), layout.row_shape
        if len(shape) > 1 and trained and _long_axes(shape) != _long_axes(trained):
            raise ValueError(
                f"The array's rows have the shape {shape}, and the model was trained on {trained}. "
                "Give the same axes in the same order."
            )
        if source.array and len(source.array.names) == len(self.names):
            return {j: source.array.names[j] for j in wanted}
        if not (named or any(found.values())):
            names = self._names_by_position(source)
            return {j: given[names.index(name)] for j, name in wanted.items()}
        if lacking := [wanted[j] for j, name in found.items() if not name]:
            others = [name for name in given if name not in (*self.names, *found.values())]
            raise ValueError(
                f"The input lacks the column{'s' * (len(lacking) > 1)} {listed(lacking)}, which "
                "the model was trained on." + f" It has, unused: {listed(others)}." * bool(others)
            )
        if source.array and self.model.features_.columns.labels:
            raise ValueError(
                f"The array has {len(source.array.names):,} features, and the model takes "
                f"{len(self.names):,}."
            )
        return found

    def features(self, stored: pa.Table, rows: Indices) -> tuple[TableLike, PerRow]:
        """The model's X for the file's `rows`, which are `stored`."""
        if self.sparse:
            return self._by_index(self.sparse, stored), {}
        columns = dict.fromkeys(range(len(self.names)), pd.Series(np.zeros(len(stored))))
        columns |= {j: self.columns[n].read(stored[n], rows) for j, n in self.found.items()}
        X, names = pd.DataFrame(columns), self.model.features_.columns.names
        return X if names is None else X.set_axis(names, axis=1), {}

    def _by_index(self, array: SparseRows, stored: pa.Table) -> sp.csr_array:
        """Features are matched by their index in the file, and new ones are passed over."""
        known, count = self.model.layout_.libsvm_indices, len(self.names)
        if known is None:
            if array.indices[0] and array.indices[-1] != count:
                raise ValueError("It is unclear if the libsvm file counts from 0. Give CSV or npz.")
            known = np.arange(count) + min(array.indices[0], 1)
        _, new, old = np.intersect1d(array.indices, known, return_indices=True)
        moves = sp.csr_array((np.ones(len(new)), (new, old)), (len(array.indices), count))
        return sp.csr_array(array.gather(stored) @ moves)


@contextmanager
def open_new_table(
    model: RareClassifier, path: Path, reading: Reading, format: str | None
) -> Iterator[NewTable]:
    """Open any table file. A column that the model knows helps to find its header or sheet."""
    names, readers = _inputs(model)
    with rereadable(path) as path:
        with open_source(path, reading, names[min(readers)], labelled=False) as source:
            if reading.header is not None or not _header_is_misjudged(source, names, readers):
                yield NewTable(model, source, reading, format)
                return
        other = replace(reading, header=not source.has_header)
        with open_source(path, other, None, labelled=False) as source:
            yield NewTable(model, source, reading, format)


def _header_is_misjudged(source: Source, names: list[str], readers: dict[int, Column]) -> bool:
    """One row, or words alone, look like a header, and names such as 2024 look like a row."""
    if source.format not in ("csv", "tsv", "xlsx"):
        return False
    if not source.has_header:
        first = {
            loosely(str(each[0])) for each in next(iter(source.batches())).columns if len(each)
        }
        return first >= {loosely(names[j]) for j in readers} and names[0] != "0"
    cells = [source.heading(name).strip() for name in source.schema.names]
    known = set(map(loosely, cells)) & set(map(loosely, names))
    if 2 * len(known) >= len(readers) or cells[:3] == ["0", "1", "2"]:
        return False
    levels = {str(level) for each in readers.values() for level in getattr(each, "levels", ())}
    values = [cell in levels or re.fullmatch(r"\W?[0-9][-+0-9.,eE/:]*", cell) for cell in cells]
    return sum(map(bool, values)) > len(known)


def _long_axes(shape: tuple[int, ...]) -> list[int]:
    return [size for size in shape if size > 1]


def _inputs(model: RareClassifier) -> tuple[list[str], dict[int, Column]]:
    """The names of training's columns, and by position how those in use are read."""
    models = list(by_label(model).values())
    columns = models[0].features_.columns
    names = [str(columns.called(name)) for name in columns.names or range(columns.count)]
    return names, {j: reader for each in models for j, reader in _readers(each).items()}


def _first_year(model: RareClassifier, position: int) -> int:
    """The usual century of two-digit years, unless training's dates began before it."""
    encoder = model.features_.encoder
    clock = getattr((encoder.readers_ or {}).get(position), "clock", None)
    for j, ends in encoder.date_spans_.items():
        if clock and encoder.owners[j] == position:
            ticks = np.multiply(ends, encoder.scale_[j]) + encoder.offset_[j]
            first, last = 1970 + (clock.base + clock.unit * ticks) / YEAR
            if first < FIRST_YEAR - 1:  # A placeholder such as 1900 must not cost the latest years.
                return min(int(max(first - 5, last - 90)), FIRST_YEAR)
    return FIRST_YEAR


def _readers(model: RareClassifier) -> dict[int, Column]:
    features, number = model.features_, NumberColumn(pa.float64())
    if features.domain.derives_features:
        names = features.columns.names or range(features.columns.count)
        return {j: number for j, name in enumerate(names) if name not in features.ids}
    readers = features.encoder.readers_ or dict.fromkeys(features.encoder.owners.tolist(), number)
    per_row = {j: number for name, j in features.per_row_columns.items() if name in features.needs}
    return readers | per_row | features.further_readers


def _renamed(source: Source, names: list[str]) -> Source:
    new = dict(zip(source.schema.names, names, strict=True))
    return replace(
        source,
        schema=pa.schema([field.with_name(new[field.name]) for field in source.schema]),
        batches=lambda: (table.rename_columns(names) for table in source.batches()),
        written=[new[name] for name in source.written],
        headings={},
    )


def _sample(file: TableFile) -> tuple[pa.Table, int]:
    """Rows from all over the file, in bounded memory, and the count of all."""
    most, rows, step = max(_SAMPLED_CELLS // len(file.source.schema), 200), 0, 1
    parts: list[pa.Table] = []
    for stored in file.batches():
        rows += len(stored)
        parts.append(stored.take(np.arange(0, len(stored), step)))
        while (count := sum(map(len, parts))) > most:
            parts, step = [pa.concat_tables(parts).take(np.arange(0, count, 2))], 2 * step
    return pa.concat_tables(parts), rows
