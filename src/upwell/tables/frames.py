"""The codec of a frame whose columns have types of their own."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from upwell.runtime.types import Floats, Indices
from upwell.tables import kinds as kind
from upwell.tables import series as native
from upwell.tables.columns import (
    CarriedColumn,
    CategoryColumn,
    Column,
    NumberColumn,
    learn_column,
)
from upwell.tables.inference import Setting, learn_valid_values
from upwell.tables.rules.repair import RuleSet
from upwell.tables.rules.variables import CATEGORY, Category, Layout, Variable, label_of
from upwell.tables.validity import ValidValues

_FLAG = np.dtype(np.uint8)


@dataclass(frozen=True)
class FrameCodec:
    valid: ValidValues
    columns: list[Column]
    starts: list[int]
    """Where each column begins in the matrix."""
    sample: Any
    plain: dict[str, list[int]]
    """By dtype, the columns that hold the matrix's numbers as they are."""

    @classmethod
    def learn(
        cls, sample: Any, names: Sequence[Hashable], setting: Setting
    ) -> tuple["FrameCodec", Floats]:
        columns, cells = [], list(native.unwrapped_columns(sample))
        plain: dict[str, list[int]] = {}
        for j, (series, name) in enumerate(zip(cells, names, strict=True)):
            wish = setting.validity.frame_kind(series, name, setting.wishes.kinds.get(j))
            column = learn_column(series, name, wish, setting.table_rows, setting.hide_sentinels)
            columns.append(column)
            if isinstance(column, NumberColumn) and column.takes_as_is(series):
                plain.setdefault(series.dtype.char, []).append(j)
        starts = np.cumsum([0, *(column.width for column in columns)]).tolist()
        if not starts[-1] and setting.hide_sentinels:
            raise ValueError(
                "Every column is an id, free text or empty, so there is nothing to vary. "
                "Name the categories in column_kinds, or turn the text into features."
            )
        owners = [j for j, column in enumerate(columns) for _ in range(column.width)]
        raw = _numbers(columns, cells)
        measured = [names[j] if isinstance(columns[j], NumberColumn) else None for j in owners]
        dtypes = [getattr(columns[j], "dtype", _FLAG) for j in owners]
        setting = replace(setting, wishes=_matrix_wishes(setting, columns, starts, names, raw))
        coded = [j for j, column in enumerate(columns) if isinstance(column, CategoryColumn)]
        groups = [np.arange(starts[j], starts[j + 1]) for j in coded]
        valid = learn_valid_values(raw, measured, dtypes, setting, groups)
        return cls(valid, columns, starts, sample, plain), raw

    @property
    def kinds(self) -> list[str]:
        return [self._kind(*pair) for pair in zip(self.columns, self.starts, strict=False)]

    def _kind(self, column: Column, start: int) -> str:
        if isinstance(column, CarriedColumn):
            return column.kind
        if isinstance(column, CategoryColumn):
            return kind.CATEGORY
        read_as = self.valid.kinds[start]
        timed = pa.types.is_temporal(column.type) and read_as != kind.ID
        return kind.DATETIME if timed else read_as

    def numbers(self, rows: Any) -> Floats:
        return _numbers(self.columns, list(native.unwrapped_columns(rows)))

    def layout(self, raw: Floats, names: Sequence[Hashable]) -> Layout:
        owners: list[Hashable] = [None] * raw.shape[1]
        layout = Layout(owners)
        for j, (column, name) in enumerate(zip(self.columns, names, strict=True)):
            start = self.starts[j]
            if isinstance(column, NumberColumn):
                owners[start] = name
                if clock := column.clock:
                    layout.clocks[start] = clock
                continue
            sample = native.column_at(self.sample, j)
            codes, labels = column.codes(sample, raw[:, start : start + column.width])
            levels = np.arange(len(labels), dtype=float)
            variable = Variable(label_of(name), CATEGORY, True, levels, labels)
            if isinstance(column, CategoryColumn):
                variable = Category(
                    *(variable.name, CATEGORY, False, levels, labels),
                    columns=np.arange(start, start + column.width),
                    patterns=np.eye(column.width),
                    reachable=len(column.levels),
                )
            layout.others += [(variable, codes)] if len(labels) else []
        return layout

    def sink(self, count: int, rules: RuleSet, real: Any = None) -> "_FrameSink":
        return _FrameSink(self, count, rules, real)


def _numbers(columns: Sequence[Column], cells: Sequence[Any]) -> Floats:
    raw, start = np.empty((len(cells[0]), sum(column.width for column in columns))), 0
    for column, series in zip(columns, cells, strict=True):
        raw[:, start : start + column.width] = column.numbers(series)
        start += column.width
    return raw


def _matrix_wishes(
    setting: Setting,
    columns: Sequence[Column],
    starts: Sequence[int],
    names: Sequence[Hashable],
    raw: Floats,
) -> kind.Wishes:
    """The wishes for the table's columns, as wishes for the matrix's."""
    wishes, kinds, bounds = setting.wishes, {}, {}
    for j, column in enumerate(columns):
        bound, wish = wishes.bounds.get(j), wishes.kinds.get(j)
        if not isinstance(column, NumberColumn):
            if bound is not None and not wishes.blanket:
                raise ValueError(f"Column {names[j]!r} holds no numbers, so it takes no bounds.")
            continue
        temporal = pa.types.is_temporal(column.type)
        if temporal and wish in (None, kind.DATETIME):
            # One row a day would otherwise pass for a row number.
            times = raw[:, starts[j]]
            if wish is None and len(columns) > 1 and setting.gives_class_away(times):
                wish = kind.ID
            else:
                wish = kind.INTEGER if len(np.unique(times)) > kind.MOST_LEVELS else None
        if wish is not None:
            kinds[starts[j]] = wish
        plain = not temporal and not pa.types.is_boolean(column.type)
        if bound is not None and (plain or not wishes.blanket):
            bounds[starts[j]] = column.number_of(bound[0]), column.number_of(bound[1])
    return kind.Wishes(kinds, bounds, wishes.blanket)


class _FrameSink:
    """Plain columns are written in place. Each other has a buffer, freed as the column is built."""

    def __init__(self, codec: FrameCodec, count: int, rules: RuleSet, real: Any) -> None:
        self.codec, self.rules, self.real = codec, rules, real
        self.seeds: NDArray[Any] = np.empty(count, np.int32)
        # Arrow and polars chain the new rows to the real ones. pandas needs both in one array.
        self.first = len(real) if isinstance(real, pd.DataFrame) else 0
        self.blocks: list[tuple[Indices, NDArray[Any]]] = []
        self.plain: dict[int, NDArray[Any]] = {}
        for dtype, columns in codec.plain.items():
            block = np.empty((len(columns), self.first + count), dtype)
            self.blocks.append((np.take(codec.starts, columns), block[:, self.first :]))
            self.plain |= zip(columns, block, strict=True)
        self.buffers: dict[int, NDArray[Any]] = {}
        for j, column in enumerate(codec.columns):
            if isinstance(column, NumberColumn) and j not in self.plain:
                self.buffers[j] = np.empty(count, np.promote_types(column.dtype, np.float32))
            elif isinstance(column, CategoryColumn):
                self.buffers[j] = np.empty(count, np.int32)

    def write(self, at: int, z: NDArray[np.float32], seeds: Indices, key: int) -> None:
        raw, rows = np.empty(z.shape), slice(at, at + len(z))
        self.codec.valid.write(z, seeds, key, raw)
        self.rules.impose(raw, seeds)
        self.seeds[rows] = seeds
        for starts, block in self.blocks:
            block[:, rows] = raw.T if len(starts) == z.shape[1] else raw.T[starts]
        for j, buffer in self.buffers.items():
            column, start = self.codec.columns[j], self.codec.starts[j]
            if isinstance(column, CategoryColumn):
                buffer[rows] = column.sample_rows(raw[:, start : start + column.width], seeds)
            else:
                buffer[rows] = raw[:, start]

    def finish(self) -> Any:
        real = native.unwrapped_columns(self.real) if self.first else repeat(())
        columns = []
        for j, cells in zip(range(len(self.codec.columns)), real, strict=False):
            if j in self.plain:
                columns.append(self.plain[j])
                columns[j][: self.first] = cells
            else:
                above = [pd.Series(cells, copy=False)] if self.first else []
                columns.append(native.stack([*above, self._column(j)]))
        frame = native.join_columns(columns, self.codec.sample if self.real is None else self.real)
        return frame if self.first or self.real is None else native.stack([self.real, frame])

    def _column(self, j: int) -> Any:
        column, buffer = self.codec.columns[j], self.buffers.pop(j, self.seeds)
        sample = native.column_at(self.codec.sample, j)
        if not isinstance(column, NumberColumn):
            return native.take(sample, buffer)
        if self.codec.valid.kinds[self.codec.starts[j]] in kind.CARRIED:
            return native.take(sample, self.seeds)
        return column.series(buffer, sample, self.seeds)
