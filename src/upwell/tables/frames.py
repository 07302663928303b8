"""The codec of a frame whose columns have types of their own."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, compress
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
from upwell.tables.inference import Setting
from upwell.tables.learning import learn_valid_values
from upwell.tables.names import named_like_code
from upwell.tables.rules.repair import RuleSet
from upwell.tables.rules.variables import CATEGORY, Category, Layout, Variable, label_of
from upwell.tables.validity import ValidValues

_FLAG = np.dtype(np.uint8)
_Block = tuple[list[int], NDArray[Any]]
"""The positions of columns of one dtype, and their cells as lines."""
_QUANTITIES = (kind.CONTINUOUS, kind.INTEGER)


@dataclass(frozen=True)
class FrameCodec:
    valid: ValidValues
    columns: list[Column]
    starts: list[int]
    """Where each column begins in the matrix."""
    measured: list[Hashable]
    """For each column of the matrix, its name if it is a number."""
    sample: Any
    plain: dict[np.dtype[Any], list[int]]
    """By dtype, the columns that hold the matrix's numbers as they are, and move in bulk."""
    others: list[int]

    @classmethod
    def learn(
        cls, sample: Any, names: Sequence[Hashable], setting: Setting
    ) -> tuple["FrameCodec", Floats]:
        blocks = list(_plain_blocks(sample, names, setting))
        found: dict[int, Column] = {}
        plain: dict[np.dtype[Any], list[int]] = defaultdict(list)
        for chosen, block in blocks:
            found |= dict.fromkeys(chosen, NumberColumn(pa.from_numpy_dtype(block.dtype)))
            plain[block.dtype] += chosen
        others = {j: native.column_at(sample, j) for j in range(len(names)) if j not in found}
        for j, series in others.items():
            wish = setting.validity.frame_kind(series, names[j], setting.wishes.kinds.get(j))
            found[j] = learn_column(
                series, names[j], wish, setting.table_rows, setting.hide_sentinels
            )
        columns = [found[j] for j in range(len(names))]
        starts = [0, *accumulate(column.width for column in columns)]
        if not starts[-1] and setting.hide_sentinels:
            raise ValueError(
                "Every column is an id, free text or empty, so there is nothing to vary. "
                "Name the categories in column_kinds, or turn the text into features."
            )
        raw = _matrix(sample, dict(enumerate(columns)), blocks)
        measured: list[Hashable] = [None] * starts[-1]
        dtypes = [_FLAG] * starts[-1]
        plain_dtypes = {j: dtype for dtype, at in plain.items() for j in at}
        for j, (column, start) in enumerate(zip(columns, starts, strict=False)):
            if isinstance(column, NumberColumn):
                measured[start] = names[j]
                dtypes[start] = column.dtype if j in others else plain_dtypes[j]
        del blocks
        wishes = _matrix_wishes(setting, columns, others, starts, names, raw)
        coded = [j for j in others if isinstance(columns[j], CategoryColumn)]
        groups = [np.arange(starts[j], starts[j + 1]) for j in coded]
        valid = learn_valid_values(raw, measured, dtypes, replace(setting, wishes=wishes), groups)
        return cls(valid, columns, starts, measured, sample, dict(plain), list(others)), raw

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

    def layout(self, raw: Floats, names: Sequence[Hashable]) -> Layout:
        layout = Layout(self.measured)
        for j in self.others:
            column, name, start = self.columns[j], names[j], self.starts[j]
            if isinstance(column, NumberColumn):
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


def read_numbers(frame: Any, readers: Mapping[int, Column]) -> Floats:
    """The unscaled matrix that `readers` make of the columns at their positions."""
    blocks = []
    for positions in native.plain_columns(frame).values():
        at = [j for j in positions if getattr(readers.get(j), "is_plain", False)]
        blocks += [(at[part], block) for part, block in native.number_blocks(frame, at)]
    return _matrix(frame, readers, blocks)


def _matrix(frame: Any, readers: Mapping[int, Column], blocks: Iterable[_Block]) -> Floats:
    """As `read_numbers`, given the columns that need no reader."""
    ends = [0, *accumulate(reader.width for reader in readers.values())]
    lines, starts = np.empty((len(frame), ends[-1])).T, dict(zip(readers, ends, strict=False))
    for positions, block in blocks:
        lines[[starts.pop(j) for j in positions]] = block
    for j, start in starts.items():
        lines[start : start + readers[j].width] = readers[j].numbers(native.column_at(frame, j)).T
    return lines.T


def _plain_blocks(sample: Any, names: Sequence[Hashable], setting: Setting) -> Iterator[_Block]:
    """The columns of plain numbers that are taken as they are."""

    def is_plain(j: int, cells: NDArray[Any]) -> bool:
        wish = setting.validity.frame_kind(cells, names[j], setting.wishes.kinds.get(j))
        return wish in _QUANTITIES if wish else not named_like_code(names[j])

    for positions in native.plain_columns(sample).values():
        for part, block in native.number_blocks(sample, positions):
            kept = np.array(list(map(is_plain, positions[part], block)))
            if not native.floats_hold(block):
                kept &= list(map(native.floats_hold, block))
            if kept.any():
                yield list(compress(positions[part], kept)), block if kept.all() else block[kept]


def _matrix_wishes(
    setting: Setting,
    columns: Sequence[Column],
    others: Iterable[int],
    starts: Sequence[int],
    names: Sequence[Hashable],
    raw: Floats,
) -> kind.Wishes:
    """The wishes for the table's columns, as wishes for the matrix's."""
    wishes, kinds, bounds = setting.wishes, {}, {}
    for j in sorted({*others, *wishes.kinds, *wishes.bounds}):
        column, bound, wish = columns[j], wishes.bounds.get(j), wishes.kinds.get(j)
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
        self.blocks = [
            (at, np.take(codec.starts, at), np.empty((len(at), self.first + count), dtype))
            for dtype, at in codec.plain.items()
        ]
        self.buffers: dict[int, NDArray[Any]] = {}
        for j in codec.others:
            if isinstance(column := codec.columns[j], NumberColumn):
                self.buffers[j] = np.empty(count, np.promote_types(column.dtype, np.float32))
            elif isinstance(column, CategoryColumn):
                self.buffers[j] = np.empty(count, np.int32)

    def write(self, at: int, z: NDArray[np.float32], seeds: Indices, key: int) -> None:
        raw, rows = np.empty(z.shape), slice(at, at + len(z))
        self.codec.valid.write(z, seeds, key, raw)
        self.rules.impose(raw, seeds)
        self.seeds[rows] = seeds
        for _, starts, block in self.blocks:
            block[:, self.first :][:, rows] = raw.T if len(starts) == z.shape[1] else raw.T[starts]
        for j, buffer in self.buffers.items():
            column, start = self.codec.columns[j], self.codec.starts[j]
            if isinstance(column, CategoryColumn):
                buffer[rows] = column.sample_rows(raw[:, start : start + column.width], seeds)
            else:
                buffer[rows] = raw[:, start]

    def finish(self) -> Any:
        columns: dict[int, Any] = {}
        for at, _, block in self.blocks:
            for part, real in native.number_blocks(self.real, at) if self.first else ():
                block[part, : self.first] = real
            columns |= zip(at, native.block_columns(block, self.codec.sample), strict=True)
        for j in self.codec.others:
            above = [native.column_at(self.real, j)] if self.first else []
            columns[j] = native.stack([*above, self._column(j)])
        like = self.codec.sample if self.real is None else self.real
        frame = native.join_columns([columns[j] for j in range(len(columns))], like)
        return frame if self.first or self.real is None else native.stack([self.real, frame])

    def _column(self, j: int) -> Any:
        column, buffer = self.codec.columns[j], self.buffers.pop(j, self.seeds)
        sample = native.column_at(self.codec.sample, j)
        if not isinstance(column, NumberColumn):
            return native.take(sample, buffer)
        if self.codec.valid.kinds[self.codec.starts[j]] in kind.CARRIED:
            return native.take(sample, self.seeds)
        return column.series(buffer, sample, self.seeds)
