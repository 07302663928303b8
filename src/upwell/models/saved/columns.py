"""Labels, levels, notations and column readers as JSON, and back."""

import datetime as dt
from collections.abc import Callable
from decimal import Decimal
from math import isfinite
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa

from upwell.models.rare.arrays import require
from upwell.models.rare.timings import Timing
from upwell.models.saved.archive import Json
from upwell.tables.columns import CategoryColumn, Column, NumberColumn
from upwell.tables.notations.base import Boolean, Notation
from upwell.tables.notations.dates import Date
from upwell.tables.notations.durations import Duration
from upwell.tables.notations.numerals import Number
from upwell.tables.times import TimeColumn

_Convert = Callable[[Any], Any]
_TAGS: dict[str, tuple[Any, _Convert, _Convert]] = {
    "float": (float, str, float),
    "decimal": (Decimal, str, Decimal),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "uuid": (UUID, str, UUID),
    "timestamp": (dt.datetime | np.datetime64, lambda v: pd.Timestamp(v).isoformat(), pd.Timestamp),
    "date": (dt.date, str, dt.date.fromisoformat),
    "time": (dt.time, str, dt.time.fromisoformat),
    "duration": (dt.timedelta | np.timedelta64, lambda v: pd.Timedelta(v).value, pd.Timedelta),
    "period": (pd.Period, lambda v: (str(v), v.freqstr), lambda parts: pd.Period(*parts)),
    "interval": (pd.Interval, lambda v: (v.left, v.right, v.closed), lambda p: pd.Interval(*p)),
}
"""The values that JSON lacks: their types, and the ways to a plainer value and back."""

_NUMBER = {name: (name, str) for name in ("point", "thousands", "prefix", "suffix")}
_DATE = {name: (name, str) for name in ("pattern", "zone")}
_NOTATIONS: dict[str, tuple[type[Notation], Json]] = {
    "numbers": (Number, _NUMBER | {"whole": ("whole", bool), "padded_to": ("width", int)}),
    "dates": (Date, _DATE | {"fraction_digits": ("fraction", int)}),
    "durations": (Duration, {"seconds": ("seconds", bool)}),
    "booleans": (Boolean, {}),
    "words": (Notation, {}),
}
"""Each kind's class, and by their keys in the file the fields that reading needs, with types."""


def write_value(value: Any) -> Any:
    if isinstance(value, np.generic) and value.dtype.kind not in "Mm":
        value = value.item()
    if value is None or isinstance(value, str | int) or (type(value) is float and isfinite(value)):
        return value
    if isinstance(value, tuple | list):
        return list(map(write_value, value))
    for tag, (kind, plain, _) in _TAGS.items():
        if isinstance(value, kind):
            return {tag: write_value(plain(value))}
    raise ValueError(f"A model file cannot hold the label, level or name {value!r}. Make it text.")


def read_value(stored: Any) -> Any:
    if isinstance(stored, dict):
        ((tag, plain),) = stored.items()
        return _TAGS[tag][2](read_value(plain))
    return tuple(map(read_value, stored)) if isinstance(stored, list) else stored


def write_notation(notation: Notation | None) -> Json | None:
    if notation is None:
        return None
    of = next(name for name, (kind, _) in _NOTATIONS.items() if isinstance(notation, kind))
    values = {key: getattr(notation, name) for key, (name, _) in _NOTATIONS[of][1].items()}
    return {"of": of, **values, "missing": notation.missing}


def read_notation(stored: Json | None) -> Notation | None:
    if stored is None:
        return None
    kind, fields = _NOTATIONS[stored["of"]]
    values = {name: convert(stored[key]) for key, (name, convert) in fields.items()}
    marks = values.get("point", "."), values.get("thousands", "")
    require(marks[0] in (".", ",") and len(marks[1]) < 2, "notation")
    return kind(missing=tuple(map(str, stored["missing"])), **values)


def write_reader(reader: Column) -> Json:
    if isinstance(reader, CategoryColumn):
        stored = {"levels": write_value(list(reader.levels))}
        stored["other_levels"] = reader.width > len(reader.levels)
    else:
        assert isinstance(reader, NumberColumn)
        dtype, zone = reader.type, getattr(reader.type, "tz", None)
        dtype = pa.timestamp(dtype.unit) if zone else dtype
        stored = {"type": "double" if pa.types.is_decimal(dtype) else str(dtype), "zone": zone}
        stored |= {"origin": reader.base, "unit": reader.unit, "marks": write_value(reader.marks)}
    return stored | {"notation": write_notation(reader.notation)}


def read_reader(stored: Json) -> Column:
    notation = read_notation(stored["notation"])
    if "levels" in stored:
        levels = pd.Index(read_value(stored["levels"]), dtype=object, tupleize_cols=False)
        require(levels.is_unique, "levels")
        width = len(levels) + bool(stored["other_levels"])
        return CategoryColumn(levels, np.full(width, -1), notation)
    dtype = pa.type_for_alias(stored["type"])
    dtype = pa.timestamp(dtype.unit, stored["zone"]) if stored["zone"] else dtype
    marks = tuple((str(mark), float(number)) for mark, number in read_value(stored["marks"]))
    require(stored["unit"] >= 1, "unit")
    return NumberColumn(dtype, int(stored["origin"]), int(stored["unit"]), notation, marks)


def write_timing(timing: Timing) -> Json:
    readers = [{"column": j, "tick": tick, **write_reader(of)} for j, of, tick in timing.columns]
    return {"readers": readers, "cycle": timing.cycle, "centre": timing.centre}


def read_timing(stored: Json) -> Timing:
    readers: list[Any] = list(map(read_reader, stored["readers"]))
    require(list(map(type, readers)) == [NumberColumn] * (1 if stored["cycle"] else 2), "timings")
    pairs = zip(stored["readers"], readers, strict=True)
    columns = tuple(TimeColumn(each["column"], of, float(each["tick"])) for each, of in pairs)
    return Timing(columns, float(stored["cycle"]), float(stored["centre"]))
