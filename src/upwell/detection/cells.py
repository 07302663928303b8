"""A new file's cells as the values that a model's columns had in training."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from upwell.files.cells import as_text, decoded
from upwell.files.reading import Reading
from upwell.models.saved.layout import InputLayout
from upwell.runtime.types import Indices
from upwell.tables.columns import CategoryColumn, Column, NumberColumn
from upwell.tables.names import meaning
from upwell.tables.notations.base import Boolean, Notation, Typed, Written, among, is_text
from upwell.tables.notations.dates import Date
from upwell.tables.notations.durations import Duration
from upwell.tables.notations.inference import MISSING, MISSING_UNLESS_TEXT, Doubt, Hints, infer_all
from upwell.tables.notations.numerals import Number, decimal_marks


@dataclass(frozen=True)
class NewColumn:
    """One of the model's columns, in a new file."""

    name: str
    reader: Column
    trained: Notation | None
    """How the training input wrote it, if as text."""
    reading: Reading
    first_year: int
    """Of the hundred that two digits stand for."""
    notation: Notation | None = None
    """How this file writes it, as far as a sample shows."""

    @cached_property
    def missing(self) -> tuple[str, ...]:
        usual = self.trained.missing if self.trained else MISSING
        more = (*MISSING, *MISSING_UNLESS_TEXT) if isinstance(self.reader, NumberColumn) else ()
        given = (mark.strip() for mark in self.reading.missing or ())
        return tuple(dict.fromkeys([*usual, *more, *given]))

    def hints(self, like: Notation | None = None) -> Hints:
        levels = getattr(self.reader, "levels", ())
        return Hints(
            self.missing,
            self.reading.decimal or getattr(like, "point", None),
            self.reading.date_format or getattr(like, "pattern", None),
            numeric=isinstance(self.reader, NumberColumn)
            or any(type(level) in (int, float) for level in levels),
        )

    def read(self, stored: pa.ChunkedArray, rows: Indices) -> pd.Series:
        """`rows` are the cells' positions in the file, for messages."""
        cells = decoded(stored)
        if isinstance(self.reader, NumberColumn):
            return self._numbers(cells, self.reader, rows)
        texts = as_text(self.name, cells)
        if isinstance(self.reader, CategoryColumn):
            return self._levels(texts, self.reader)
        return Notation(missing=self.missing).parse(texts).to_pandas()

    def _levels(self, texts: pa.Array, reader: CategoryColumn) -> pd.Series:
        """The level that each cell spells or stands for."""
        encoded = texts.dictionary_encode(null_encoding="encode")
        words = Notation().parse(encoded.dictionary).to_pylist()
        values = (self.notation or self.trained or Notation()).parse(encoded.dictionary).to_pylist()
        exact = {level: level for level in reader.levels}
        alike = {meaning(level): level for level in reversed(reader.levels)}
        missing, levels = {None, *self.missing}, np.empty(len(words), object)
        for i, (word, value) in enumerate(zip(words, values, strict=True)):
            known = exact.get(value, exact.get(word, alike.get(meaning(word))))
            levels[i] = word if known is None and word not in missing else known
        return pd.Series(levels[encoded.indices.to_numpy()], dtype=object)

    def _numbers(self, cells: pa.Array, reader: NumberColumn, rows: Indices) -> pd.Series:
        values, timed = cells, pa.types.is_temporal(reader.type)
        if is_text(cells.type):
            cells = Notation(missing=self.missing).cells(cells.cast(pa.string()))
            values = self._parse(cells, reader)
        if cells.is_null(nan_is_null=True).false_count == 0:
            values = cells = pa.nulls(len(cells), reader.type)
        wrong = pc.and_(values.is_null(), cells.is_valid())
        if pa.types.is_temporal(values.type) != timed:
            wrong = cells.is_valid()
        elif pa.types.is_floating(values.type):
            wrong = pc.or_(wrong, pc.is_inf(values.cast(pa.float64())).fill_null(False))
        if wrong.true_count:
            row = pc.index(wrong, True).as_py()
            raise ValueError(
                f"Data row {rows[row] + 1:,} has {str(cells[row])!r} in column {self.name!r}, "
                f"which held {'dates or times' if timed else 'numbers'} in training. Correct it, "
                f"or pass --missing for it, or {'--date-format' if timed else '--decimal'}."
            )
        values = reader.on_own_clock(values)
        if timed or reader.base:
            return pd.Series(pd.arrays.ArrowExtensionArray(values.cast(reader.type, safe=False)))
        return pd.Series(NumberColumn(values.type).numbers(pa.chunked_array([values]))[:, 0])

    def _parse(self, cells: pa.Array, reader: NumberColumn) -> pa.Array:
        """Cells that the sample lacked may have decimals, or be marks such as "<5"."""
        if pa.types.is_duration(reader.type):  # Short ones look like times of day.
            return (self.trained or Duration()).values(cells)
        known = (n for n in (self.notation, self.trained, Number()) if isinstance(n, Typed))
        notation = next(each for each in known if not isinstance(each, Duration))
        if isinstance(notation, Date):
            if not getattr(reader.type, "tz", None):
                notation, cells = notation.on_the_clock(cells)
            return notation.values(cells, self.first_year)
        if reader.base or isinstance(notation, Boolean):
            return notation.values(cells)
        values = notation.widening()[-1].values(cells)
        unmarked = values.null_count == cells.null_count
        return values if unmarked else reader.stand_ins(cells, notation)


def find_notations(
    columns: Mapping[str, NewColumn],
    sample: pa.Table,
    layout: InputLayout,
    separator: str | None,
    reading: Reading,
) -> tuple[dict[str, NewColumn], dict[str, Written]]:
    """The `columns` with their notations, and how each of the sample's texts is read, if clear.

    What this file's cells show comes first. Where they leave doubt, training decides.
    """
    plain = Hints(tuple(reading.missing or ()), reading.decimal, reading.date_format)
    texts = {name: decoded(sample[name]) for name in sample.column_names}
    texts = {name: each.cast(pa.string()) for name, each in texts.items() if is_text(each.type)}
    hints = {name: columns[name].hints() if name in columns else plain for name in texts}
    found = infer_all({name: (texts[name], hints[name]) for name in texts}, point_is_usual=False)
    points, settled = decimal_marks(list(layout.notations.values())), dict(columns)
    for name in [name for name in texts if hints[name].numeric]:
        column, hint = columns[name], hints[name]
        if isinstance(found[name], Doubt):
            cells, before = Notation(missing=hint.missing).cells(texts[name]), column.trained
            fits = before and before.values(cells).null_count == _marked(cells, column.reader)
            if fits or isinstance(before, Date):
                hint = column.hints(like=before)
            if separator == layout.separator and len(points) == 1:
                hint = replace(hint, decimal=reading.decimal or min(points))
            found |= infer_all({name: (texts[name], hint)}, point_is_usual=separator != ";")
        if isinstance(written := found[name], Doubt):
            raise ValueError(f"In column {name!r}, {written}.")
        units = [each and each.unit for each in (column.trained, written.notation)]
        if all(units) and units[0] != units[1]:
            raise ValueError(f"Column {name!r} is in {units[1]}, but in training in {units[0]}.")
        settled[name] = replace(column, notation=written.notation)
    return settled, {name: each for name, each in found.items() if isinstance(each, Written)}


def _marked(cells: pa.Array, reader: Column) -> int:
    """How many cells are missing, or marks that training had."""
    return cells.null_count + among(cells, list(dict(getattr(reader, "marks", ())))).true_count
