"""How one column of a frame becomes numbers, and numbers become that column again."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from upwell.runtime.types import Floats, Indices
from upwell.tables import kinds as kind
from upwell.tables import series as native
from upwell.tables.names import named_like_code, named_like_id, named_like_subject
from upwell.tables.notations.base import Notation, Typed, Written, is_text
from upwell.tables.notations.dates import Date, Zones
from upwell.tables.notations.inference import Doubt, Hints, as_words, infer
from upwell.tables.rules.expressions import DAY, Offsets
from upwell.tables.rules.variables import DATE, DURATION, Clock

MOST_CATEGORY_COLUMNS = 32
"""A category's commonest levels get a column each. The others share one, and stay the parent's."""

_EXACT = 2**53


@dataclass(frozen=True)
class NumberColumn:
    """Numbers, booleans, dates and times, as (value - base) / unit."""

    type: pa.DataType
    base: int = 0
    unit: int = 1
    notation: Notation | None = None
    """How the values are written, if the column holds them as text."""
    marks: tuple[tuple[str, float], ...] = ()
    """The number that stands in for each mark such as "<5". Without one it is missing."""
    offsets: Offsets | None = field(default=None, compare=False)
    width = 1

    @classmethod
    def learn(cls, array: pa.Array, notation: Notation | None = None) -> "NumberColumn":
        temporal, base, unit = pa.types.is_temporal(array.type), 0, 1
        if (temporal or pa.types.is_integer(array.type)) and array.null_count < len(array):
            ticks = _ticks(array.drop_null() if array.null_count else array)
            low, high = int(ticks.min()), int(ticks.max())
            base = low if temporal or max(-low, high) > _EXACT else 0
            # Dates stay dates and whole minutes stay whole.
            unit = max(int(np.gcd.reduce(ticks - low)), 1) if temporal else 1
        return cls(array.type, base, unit, notation)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type that the numbers must fit."""
        if pa.types.is_boolean(self.type):
            return np.dtype(np.uint8)
        if pa.types.is_decimal(self.type):
            return np.dtype(np.float64)
        if self.base or pa.types.is_temporal(self.type):
            return np.dtype(np.int64)
        return np.dtype(self.type.to_pandas_dtype())

    @property
    def clock(self) -> Clock | None:
        """How the numbers become seconds, if they are times."""
        if not pa.types.is_temporal(self.type):
            return None
        tick = {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}[getattr(self.type, "unit", "ms")]
        tick = 86400 if pa.types.is_date32(self.type) else tick
        dated = pa.types.is_date(self.type) or pa.types.is_timestamp(self.type)
        base, unit = (round(Fraction(str(tick)) * ticks, 9) for ticks in (self.base, self.unit))
        zone = self.offsets or getattr(self.type, "tz", None)
        return Clock(DATE if dated else DURATION, float(base), float(unit), zone)

    @property
    def is_plain(self) -> bool:
        """Whether a value is its own number."""
        return not (self.base or pa.types.is_temporal(self.type))

    def numbers(self, series: Any) -> Floats:
        array = native.to_arrow(series)
        if array is not None and pa.types.is_dictionary(array.type):
            array = array.dictionary_decode()
        if array is not None and not is_text(array.type):
            return self._from_arrow(array)[:, None]
        texts = native.to_text(series)
        notation = self.notation or _notation_of(texts, Hints(numeric=True))
        if isinstance(notation, Date) and not getattr(self.type, "tz", None):
            notation, texts = notation.on_the_clock(texts)
        values, cells = notation.parse(texts), notation.cells(texts)
        if not isinstance(notation, Typed) and cells.null_count < len(cells):
            raise ValueError(f"A column of numbers holds {cells.drop_null()[0].as_py()!r}.")
        numbers = self._from_arrow(values).copy()
        if self.marks:
            marked = np.isnan(numbers)
            numbers[marked] = self.stand_ins(cells.filter(marked), notation).to_numpy(False)
        return numbers[:, None]

    def stand_ins(self, marks: pa.Array, notation: Notation) -> pa.Array:
        """The number that training gave each mark, or else the one in it."""
        known = dict(self.marks)
        at = pc.index_in(marks, pa.array(list(known), pa.string()))
        own = self._from_arrow(notation.widening()[-1].values(notation.bare(marks)))
        return pc.coalesce(
            pa.array(list(known.values()), pa.float64()).take(at), pa.array(own, from_pandas=True)
        )

    def number_of(self, value: Any) -> Any:
        """One end of a user's bound, in this column's numbers."""
        if value is None or self.is_plain:
            return value
        if isinstance(value, str) and pa.types.is_timestamp(self.type):
            value = pd.Timestamp(value, tz=self.type.tz)
        return self._from_arrow(pa.array([value]).cast(self.type))[0]

    def on_own_clock(self, array: pa.Array) -> pa.Array:
        """Times lose their zone if this column's had none, and so were a wall clock's."""
        zoned = getattr(array.type, "tz", None) and not getattr(self.type, "tz", None)
        return pc.local_timestamp(array) if zoned else array

    def _from_arrow(self, array: pa.Array) -> Floats:
        if self.is_plain:
            # Arrow's own cast of a decimal is not always to the nearest float.
            array = array.cast(pa.string()) if pa.types.is_decimal(array.type) else array
            return array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        ticks = _ticks(self.on_own_clock(array).cast(self.type))
        base = ticks.dtype.type(self.base)
        # Unsigned differences are exact even where they pass the signed range.
        above = (ticks - base).astype(np.uint64).astype(np.float64)
        below = (base - ticks).astype(np.uint64).astype(np.float64)
        numbers = np.where(ticks >= base, above, -below) / self.unit
        numbers[array.is_null().to_numpy(zero_copy_only=False)] = np.nan
        return numbers

    def series(self, numbers: NDArray[Any], sample: Any, parents: Indices) -> Any:
        """New `numbers` as a column like `sample`. Each is missing where its parent is."""
        texts = self.notation and native.to_text(sample)
        real: pa.Array = self.notation.parse(texts) if self.notation else native.to_arrow(sample)
        nulls = real.is_null().to_numpy(zero_copy_only=False)[parents] if real.null_count else None
        if pa.types.is_decimal(self.type):
            return native.from_arrow(self._decimals(pa.array(numbers, mask=nulls), real), sample)
        values = self.values(numbers, nulls)
        if self.notation is None:
            return native.from_arrow(values, sample)
        if (stored := native.to_arrow(sample)) is None:  # Python's numbers, beside marks
            cells = np.where(values.is_null(), sample.to_numpy()[parents], values.to_pylist())
            return pd.Series(cells, dtype=object)
        written = Written(self.notation, texts, real).write(values, pa.array(parents))
        return native.from_arrow(written.cast(stored.type), sample)

    def _decimals(self, floats: pa.Array, real: pa.Array) -> pa.Array:
        """A float's shortest digits, or the real cell that it stands for, which may have more."""
        known = real.take(pc.index_in(floats, pa.array(self._from_arrow(real))))
        digits, places = self.type.precision, self.type.scale
        most = np.nextafter(10.0 ** (digits - places), 0) - 0.1**places
        floats = pc.round(floats, places) if places < 15 else floats
        floats = pc.max_element_wise(floats, -most, skip_nulls=False)
        floats = pc.min_element_wise(floats, most, skip_nulls=False)
        exact = floats.cast(pa.string()).cast(pa.decimal256(76, 38), safe=False)
        return pc.coalesce(known, exact.cast(self.type, safe=False))

    def values(self, numbers: NDArray[Any], nulls: NDArray[np.bool_] | None) -> pa.Array:
        if pa.types.is_floating(self.type):
            return pa.array(numbers.astype(self.dtype, copy=False), mask=nulls)
        if nulls is not None:
            numbers = np.where(nulls, 0, numbers)
        if self.is_plain:
            return pa.array(numbers.astype(self.dtype), mask=nulls).cast(self.type)
        # A float this large may have been rounded up, past the column's greatest value.
        numbers = np.where(numbers > _EXACT, np.nextafter(numbers, 0), numbers)
        steps = np.abs(numbers).astype(np.uint64) * np.uint64(self.unit)
        base = np.uint64(self.base % 2**64)
        ticks = np.where(numbers < 0, base - steps, base + steps)
        array = pa.array(ticks.astype(f"u{self.type.bit_width // 8}"), mask=nulls)
        if not getattr(self.type, "tz", None):
            return array.view(self.type)
        local = array.view(pa.timestamp(self.type.unit))
        return pc.assume_timezone(local, self.type.tz, ambiguous="earliest", nonexistent="latest")


def _ticks(array: pa.Array) -> NDArray[Any]:
    """The integers behind a column. Times are the wall clock's, so midnight stays midnight."""
    if getattr(array.type, "tz", None):
        array = pc.local_timestamp(array)
    if pa.types.is_temporal(array.type):
        array = array.view(pa.int64() if array.type.bit_width == 64 else pa.int32())
    ticks = (array.fill_null(0) if array.null_count else array).to_numpy()
    return ticks if ticks.dtype == np.uint64 else ticks.astype(np.int64)


@dataclass(frozen=True)
class CategoryColumn:
    """One-hot columns. A level is written back by taking it from a real row that has it."""

    levels: pd.Index
    examples: Indices
    """A sample row for each column, or -1 for the one that the uncommon levels share."""
    notation: Notation | None = None
    """How words are tidied, and which of them stand for a missing cell."""

    @property
    def width(self) -> int:
        return len(self.examples)

    def factorized(self, series: Any) -> tuple[Indices, NDArray[Any]]:
        return _factorized(series, self.notation)

    def numbers(self, series: Any) -> NDArray[np.float32]:
        codes, seen = self.factorized(series)
        places = self.levels.get_indexer(pd.Index(seen, dtype=object))
        places[places < 0] = len(self.levels)
        hot = np.vstack([places[:, None] == np.arange(self.width), np.full(self.width, np.nan)])
        return hot.astype(np.float32)[codes]

    def codes(self, series: Any, hot: Floats) -> tuple[Floats, list[str]]:
        """Each cell's level by number, the common ones first, and the levels."""
        codes = hot @ np.arange(self.width, dtype=float)
        others: Any = []
        if (uncommon := codes == len(self.levels)).any():
            own, seen = self.factorized(series)
            more, among_seen = pd.factorize(own[uncommon])
            codes[uncommon], others = len(self.levels) + more, seen[among_seen]
        return codes, [str(level) for level in (*self.levels, *others)]

    def sample_rows(self, hot: Floats, seeds: Indices) -> Indices:
        rows = hot @ self.examples.astype(float)  # NaN where the cell is missing
        return np.where(rows >= 0, rows, seeds).astype(np.intp)


@dataclass(frozen=True)
class CarriedColumn:
    """Left out of the geometry. A new row has its parent's value."""

    kind: str
    width = 0

    def numbers(self, series: Any) -> Floats:
        return np.empty((len(series), 0))

    def codes(self, series: Any, hot: Floats) -> tuple[Floats, list[str]]:
        try:
            codes, levels = pd.factorize(native.to_numpy(series))
        except TypeError:  # lists, dicts and other unhashable cells
            return hot, []
        return np.where(codes < 0, np.nan, codes), list(map(str, levels))


Column = NumberColumn | CategoryColumn | CarriedColumn


def learn_column(
    series: Any, name: Hashable, wish: str | None, table_rows: int, hide_marks: bool = True
) -> Column:
    """Read a sample of a column as the kind `wish`, or as what it seems to be."""
    if wish in kind.CARRIED:
        return CarriedColumn(wish)
    array, notation = native.to_arrow(series), None
    if array is not None and pa.types.is_nested(array.type):
        return CarriedColumn(kind.TEXT)
    if native.may_hold_text(series, array):
        texts = native.to_text(series)
        notation = _notation_of(texts, Hints(numeric=wish in (kind.CONTINUOUS, kind.INTEGER)))
        if isinstance(notation, Typed):
            array = notation.parse(texts)
    if array is None or not _is_numeric(array.type) or wish == kind.CATEGORY:
        if wish not in (None, kind.CATEGORY, kind.BOOLEAN, kind.FEW_VALUED):
            raise ValueError(
                f"Column {name!r} cannot be read as {wish}: it does not hold numbers or dates. "
                "Convert it first."
            )
        words = None if isinstance(notation, Typed) or array is None else notation
        return _learn_levels(series, words, name, wish, table_rows)
    column = NumberColumn.learn(array, notation)
    if notation and notation.marks and not hide_marks:
        column = replace(column, marks=_stand_ins(notation, column.numbers(series)))
    if pa.types.is_temporal(array.type):
        zoned = getattr(notation, "zone", "")
        return replace(column, offsets=_offsets(texts, array)) if zoned else column
    if wish is None and column.base and named_like_id(name):
        return CarriedColumn(kind.ID)
    if wish is None and named_like_code(name) and len(array.unique()) > 2:
        marked = notation and notation.marks  # as V57 among the diagnoses 250.01 and 428
        whole = not np.nansum(column.numbers(series) % 1)
        if (marked or whole) and not pa.types.is_boolean(array.type):
            return _learn_levels(series, None, name, wish, table_rows)
    # Floats cannot tell such integers apart, so a few of them are kept exact as levels.
    vast = column.base and np.nanmax(column.numbers(series)) > _EXACT
    if vast and len(array.unique()) <= kind.MOST_LEVELS:
        return _learn_levels(series, None, name, wish, table_rows)
    return column


def _offsets(texts: pa.Array, instants: pa.Array) -> Offsets | None:
    """As new cells are written: with the nearest real instant's offset. None for mixed zones."""
    names, seconds, codes, borders = Zones.of(texts, instants)
    if not 0 < len(names) <= 2:
        return None
    changes = np.append(-np.inf, borders)[np.diff(seconds[codes], prepend=seconds.min()) != 0]
    return None if (np.diff(changes) < DAY).any() else Offsets((*np.sort(seconds),), (*changes,))


def _notation_of(texts: pa.Array, hints: Hints) -> Notation:
    try:
        return infer(texts, hints).notation
    except Doubt:  # Levels are right whichever way the cells are meant.
        return as_words(texts, ()).notation


def _stand_ins(notation: Notation, numbers: Floats) -> tuple[tuple[str, float], ...]:
    """For a classifier, "<5" counts as 5, or 4 beside a real 5, and a word as the lowest."""
    values = notation.parse(notation.bare(pa.array(notation.marks))).to_pylist()
    low, step = np.nanmin(numbers), np.nanstd(numbers) or 1
    gap = min(np.diff(np.unique(numbers[~np.isnan(numbers)])), default=1)

    def number(mark: str, value: float) -> float:
        side = 0 if "=" in mark else mark.startswith(">") - mark.startswith("<")
        return float(value + side * gap * (value in numbers))

    return tuple(
        (mark, number(mark, value) if isinstance(value, int | float) else low - step * (1 + i))
        for i, (mark, value) in enumerate(zip(notation.marks, values, strict=True))
    )


def _factorized(series: Any, notation: Notation | None) -> tuple[Indices, NDArray[Any]]:
    """Each cell's place among the distinct values, or -1, and these. Each is tidied only once."""
    if notation is None:
        return pd.factorize(native.to_numpy(series))
    texts = native.to_text(series).dictionary_encode("encode")
    codes, levels = pd.factorize(notation.parse(texts.dictionary).to_numpy(zero_copy_only=False))
    return codes[texts.indices.to_numpy()], levels


def is_plain_number(type: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    return any(test(type) for test in tests)


def _is_numeric(type: pa.DataType) -> bool:
    is_time = pa.types.is_temporal(type) and not pa.types.is_interval(type)
    return is_plain_number(type) or pa.types.is_boolean(type) or is_time


def _learn_levels(
    series: Any, notation: Notation | None, name: Hashable, wish: str | None, table_rows: int
) -> Column:
    try:
        codes, levels = _factorized(series, notation)
    except TypeError:  # lists, dicts and other unhashable cells
        return CarriedColumn(kind.TEXT)
    if not len(levels):
        return CarriedColumn(kind.CONSTANT)
    present = np.flatnonzero(codes >= 0)
    _, first, counts = np.unique(codes[present], return_index=True, return_counts=True)
    if wish is None and len(levels) > 2:
        many = len(levels) > min(kind.MOST_LEVELS, len(codes) / 2)
        # The subject of a letter is text, and that of a lesson a level, unlike that of a study.
        letters = "".join(map(str, levels)) if str(name).lower() == "subject" else "0"
        worded = " " in letters or not (len(levels) > 20 or any(map(str.isdigit, letters)))
        if (named_like_id if many else named_like_subject)(name) and not worded:
            return CarriedColumn(kind.ID)
        if len(levels) > kind.MOST_LEVELS and _mostly_unique(counts, table_rows / len(codes)):
            return CarriedColumn(kind.TEXT)
    common = np.argsort(-counts, kind="stable")[:MOST_CATEGORY_COLUMNS]
    examples = present[first[common]]
    if len(common) < len(levels):
        examples = np.append(examples, -1)
    return CategoryColumn(pd.Index(levels[common], dtype=object), examples, notation)


def _mostly_unique(counts: Indices, table_per_sample: float) -> bool:
    """Whether the whole table has a level for every second cell, by Chao's estimate."""
    once, twice = np.sum(counts == 1), np.sum(counts == 2)
    if once > 0.9 * counts.sum():
        return True
    unseen = min(once * (once - 1) / (2 * (twice + 1)), once * (table_per_sample - 1))
    return bool(len(counts) + unseen > 0.5 * counts.sum() * table_per_sample)
