"""How one column of a frame becomes numbers, and numbers become that column again."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from upwell.runtime.types import Floats, Indices
from upwell.tables import kinds as kind
from upwell.tables import series as native

MOST_CATEGORY_COLUMNS = 32
"""A category's commonest levels get a column each. The others share one, and stay the seed's."""

_EXACT = 2**53


@dataclass(frozen=True)
class NumberColumn:
    """Numbers, booleans, dates and times, as (value - base) / unit."""

    type: pa.DataType
    base: int = 0
    unit: int = 1
    width = 1

    @classmethod
    def learn(cls, array: pa.Array) -> "NumberColumn":
        temporal = pa.types.is_temporal(array.type)
        if not (temporal or pa.types.is_integer(array.type)) or array.null_count == len(array):
            return cls(array.type)
        ticks = _ticks(array.drop_null())
        low, high = int(ticks.min()), int(ticks.max())
        if temporal:
            # Dates stay dates and whole minutes stay whole.
            return cls(array.type, low, max(int(np.gcd.reduce(ticks - low)), 1))
        return cls(array.type, low if max(-low, high) > _EXACT else 0)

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

    def numbers(self, series: Any) -> Floats:
        array = native.to_arrow(series)
        if array is None:
            raise ValueError(f"Column {series.name!r} mixes numbers with other values.")
        return self._from_arrow(array)[:, None]

    def number_of(self, value: Any) -> Any:
        """One end of a user's bound, in this column's numbers."""
        if value is None or not (self.base or pa.types.is_temporal(self.type)):
            return value
        if isinstance(value, str) and pa.types.is_timestamp(self.type):
            value = pd.Timestamp(value, tz=self.type.tz)
        return self._from_arrow(pa.array([value]).cast(self.type))[0]

    def _from_arrow(self, array: pa.Array) -> Floats:
        if not (self.base or pa.types.is_temporal(self.type)):
            return array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        ticks = _ticks(array.cast(self.type))
        base = ticks.dtype.type(self.base)
        # Unsigned differences are exact even where they pass the signed range.
        above = (ticks - base).astype(np.uint64).astype(np.float64)
        below = (base - ticks).astype(np.uint64).astype(np.float64)
        numbers = np.where(ticks >= base, above, -below) / self.unit
        numbers[array.is_null().to_numpy(zero_copy_only=False)] = np.nan
        return numbers

    def values(self, numbers: NDArray[Any], nulls: NDArray[np.bool_] | None) -> pa.Array:
        if pa.types.is_floating(self.type):
            return pa.array(numbers.astype(self.dtype, copy=False), mask=nulls)
        if nulls is not None:
            numbers = np.where(nulls, 0, numbers)
        if not (self.base or pa.types.is_temporal(self.type)):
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
    ticks = array.fill_null(0).to_numpy()
    return ticks if ticks.dtype == np.uint64 else ticks.astype(np.int64)


@dataclass(frozen=True)
class CategoryColumn:
    """One-hot columns. A level is written back by taking it from a real row that has it."""

    levels: pd.Index
    examples: Indices
    """A sample row for each column, or -1 for the one that the uncommon levels share."""

    @property
    def width(self) -> int:
        return len(self.examples)

    def numbers(self, series: Any) -> NDArray[np.float16]:
        values = native.to_numpy(series)
        codes = self.levels.get_indexer(pd.Index(values, dtype=object))
        codes[codes < 0] = len(self.levels)
        hot = (codes[:, None] == np.arange(self.width)).astype(np.float16)
        hot[pd.isna(values)] = np.nan
        return hot

    def sample_rows(self, hot: Floats, seeds: Indices) -> Indices:
        rows = self.examples[hot.argmax(axis=1)]
        return np.where((rows < 0) | np.isnan(hot[:, 0]), seeds, rows)


@dataclass(frozen=True)
class CarriedColumn:
    """Left out of the geometry. A new row has its seed's value."""

    kind: str
    width = 0

    def numbers(self, series: Any) -> Floats:
        return np.empty((len(series), 0))


Column = NumberColumn | CategoryColumn | CarriedColumn


def learn_column(series: Any, name: Hashable, wish: str | None, table_rows: int) -> Column:
    if wish in kind.CARRIED:
        return CarriedColumn(wish)
    array = native.to_arrow(series)
    if array is not None and wish != kind.CATEGORY and _is_numeric(array.type):
        column = NumberColumn.learn(array)
        if not column.base or pa.types.is_temporal(array.type):
            return column
        if wish is None and kind.named_like_id(name):
            return CarriedColumn(kind.ID)
        # Floats cannot tell such integers apart, so a few of them are kept exact as levels.
        inexact = np.nanmax(column.numbers(series)) > _EXACT
        if not inexact or len(array.unique()) > kind.MOST_LEVELS:
            return column
    elif wish not in (None, kind.CATEGORY, kind.BOOLEAN, kind.FEW_VALUED):
        raise ValueError(
            f"Column {name!r} cannot be read as {wish}: it does not hold numbers or dates. "
            "Convert it first."
        )
    if array is not None and pa.types.is_nested(array.type):
        return CarriedColumn(kind.TEXT)
    return _learn_levels(native.to_numpy(series), name, wish, table_rows)


def is_plain_number(type: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    return any(test(type) for test in tests)


def _is_numeric(type: pa.DataType) -> bool:
    is_time = pa.types.is_temporal(type) and not pa.types.is_interval(type)
    return is_plain_number(type) or pa.types.is_boolean(type) or is_time


def _learn_levels(
    values: NDArray[Any], name: Hashable, wish: str | None, table_rows: int
) -> Column:
    try:
        codes, levels = pd.factorize(values)
    except TypeError:  # lists, dicts and other unhashable cells
        return CarriedColumn(kind.TEXT)
    if not len(levels):
        return CarriedColumn(kind.CONSTANT)
    present = np.flatnonzero(codes >= 0)
    _, first, counts = np.unique(codes[present], return_index=True, return_counts=True)
    if wish is None and len(levels) > kind.MOST_LEVELS:
        if kind.named_like_id(name):
            return CarriedColumn(kind.ID)
        if _mostly_unique(counts, table_rows / len(values)):
            return CarriedColumn(kind.TEXT)
    common = np.argsort(-counts, kind="stable")[:MOST_CATEGORY_COLUMNS]
    examples = present[first[common]]
    if len(common) < len(levels):
        examples = np.append(examples, -1)
    return CategoryColumn(pd.Index(levels[common], dtype=object), examples)


def _mostly_unique(counts: Indices, table_per_sample: float) -> bool:
    """Whether the whole table has a level for every second cell, by Chao's estimate."""
    once, twice = np.sum(counts == 1), np.sum(counts == 2)
    if once > 0.9 * counts.sum():
        return True
    unseen = min(once * (once - 1) / (2 * (twice + 1)), once * (table_per_sample - 1))
    return bool(len(counts) + unseen > 0.5 * counts.sum() * table_per_sample)
