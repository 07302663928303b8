"""A table as rules see it: one value for each column, whatever the matrix makes of it."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from upwell.runtime.types import Floats, Indices
from upwell.tables import kinds as kind
from upwell.tables.blocks import distinct_patterns
from upwell.tables.compact_dates import CompactDates
from upwell.tables.profile import grids
from upwell.tables.rules.expressions import DAY, Expression, Offsets, show
from upwell.tables.validity import ValidValues

NUMBER, DATE, DURATION, CATEGORY, GAPS = "number", "date", "duration", "category", "gaps"
"""The roles of variables. One of gaps is 1 where its column is missing, and otherwise 0."""


class Clock(NamedTuple):
    """A column of times, whose number n in the matrix is base + unit * n + offset seconds."""

    role: str = NUMBER
    base: float = 0.0
    unit: float = 1.0
    zone: str | Offsets | None = None

    @property
    def offsets(self) -> Offsets:
        """Zero for a named zone, whose numbers are the wall clock's already."""
        return self.zone if isinstance(self.zone, Offsets) else Offsets()


class Valid(NamedTuple):
    """The values base + unit * (phase + step * k) / grid between two ends. By default, none."""

    low: float = np.inf
    high: float = -np.inf
    base: float = 0.0
    unit: float = 1.0
    grid: float = 0.0
    step: float = 1.0
    phase: float = 0.0
    single: bool = False
    """Whether they have only 32 bits."""


@dataclass
class Variable:
    """A column's name and kind. On its own it is one that new rows take from their parents."""

    name: str
    role: str
    carried: bool = True
    levels: Floats | None = None
    """The values in order, if it takes no others."""
    labels: Sequence[str] = ()
    """For a category, whose values count its levels from 0."""

    def read(self, rows: NDArray[np.floating], parents: Floats) -> Floats:
        """The values in new `rows` of the matrix, given their parents'. Not if it is carried."""
        raise NotImplementedError

    def write(self, rows: NDArray[np.floating], where: Indices, values: Floats) -> None:
        raise NotImplementedError

    @property
    def choices(self) -> Floats:
        """The valid values, where no lattice gives them."""
        return np.empty(0) if self.levels is None else self.levels

    @property
    def valid(self) -> Valid:
        return Valid()

    def show(self, value: float) -> str:
        return repr(self.labels[int(value)].strip())


@dataclass(kw_only=True)
class Category(Variable):
    """Levels that are patterns in some columns of the matrix."""

    columns: Indices
    patterns: Floats
    reachable: int
    """Later levels share the last pattern, and a new row has one only if its parent does."""

    @cached_property
    def _codes_by_column(self) -> Floats | None:
        """Where a product gives the codes, as for plain one-hot columns. It is far quicker."""
        codes = np.arange(len(self.patterns), dtype=float)
        weights, adjacent = codes @ self.patterns, (np.diff(self.columns) == 1).all()
        return weights if adjacent and np.array_equal(self.patterns @ weights, codes) else None

    def read(self, rows: NDArray[np.floating], parents: Floats) -> Floats:
        if self._codes_by_column is not None:
            codes = rows[:, self.columns[0] : self.columns[-1] + 1] @ self._codes_by_column
        else:
            nearness = rows[:, self.columns] @ self.patterns.T - np.square(self.patterns).sum(1) / 2
            codes = nearness.argmax(axis=1)
        return np.where(codes < self.reachable, codes, parents)

    def write(self, rows: NDArray[np.floating], where: Indices, values: Floats) -> None:
        rows[np.ix_(where, self.columns)] = self.patterns.take(values.astype(int), 0, mode="clip")

    @property
    def valid(self) -> Valid:
        return Valid(0, self.reachable - 1)


@dataclass(kw_only=True)
class Number(Variable):
    """One column of the matrix. Times become seconds, so that any two can be compared."""

    column: int
    low: float
    high: float
    lattice: Sequence[float]
    """Valid numbers are (phase + step * k) / grid, given as grid, step, phase. 0 for any."""
    epsilon: float
    clock: Clock
    compact: CompactDates | None = None
    decides: bool = False
    """Whether it is kept to its seen values, since they decide another column."""
    marks: bool = False
    """Whether some of its values mark the minority, and so must not be moved."""

    @cached_property
    def step(self) -> float:
        """The distance between valid values, or 0."""
        grid, step, _ = self.lattice
        return grid and step / grid * (self.compact.seconds if self.compact else self.clock.unit)

    @property
    def is_plain(self) -> bool:
        """Whether its values are the numbers in its column, to 32 or 64 bits."""
        return self.role == NUMBER and not self.carried and self.epsilon <= 1e-4

    @cached_property
    def ends(self) -> Floats:
        return self.from_ticks(np.array([self.low, self.high]))

    def keep_to(self, seen: Floats) -> None:
        """Allow only those of the `seen` values that are within the range."""
        inside = seen[(self.ends[0] <= seen) & (seen <= self.ends[1])]
        self.levels, self.decides = (inside, True) if len(inside) else (None, False)

    def from_ticks(self, ticks: Floats) -> Floats:
        if self.compact:
            return self.compact.to_seconds(ticks)
        if self.role != NUMBER:
            seconds = self.clock.base + self.clock.unit * ticks
            return seconds + self.clock.offsets.at(seconds)
        stored = "e" if self.epsilon > 1e-4 else "f" if self.epsilon > 1e-10 else "d"
        return ticks.astype(stored, copy=False).astype(float)

    def read(self, rows: NDArray[np.floating], parents: Floats) -> Floats:
        numbers = rows[:, self.column].astype(float)
        return self.from_ticks(self.compact.to_ticks(numbers) if self.compact else numbers)

    def write(self, rows: NDArray[np.floating], where: Indices, values: Floats) -> None:
        if self.compact:
            values = self.compact.to_numbers(self.compact.from_seconds(values))
        elif self.role != NUMBER:
            values = np.rint((self.clock.offsets.utc(values) - self.clock.base) / self.clock.unit)
        rows[where, self.column] = values

    def on_step(self) -> Floats:
        """All the times on its step."""
        _, step, phase = self.lattice
        return self.from_ticks(np.arange(self.low + (phase - self.low) % step, self.high + 1, step))

    @property
    def choices(self) -> Floats:
        months = self.levels is None and self.compact and self.compact.seconds > DAY
        return self.on_step() if months else super().choices

    @property
    def valid(self) -> Valid:
        if self.carried:
            return Valid()
        (grid, step, phase), choices = self.lattice, self.choices
        unit = self.compact.seconds if self.compact else self.clock.unit
        single = self.role == NUMBER and self.epsilon > 1e-10
        low, high, grid = (choices[0], choices[-1], 0) if len(choices) else (*self.ends, grid)
        base = self.clock.base + self.clock.offsets.seconds[0]
        return Valid(low, high, base, unit, grid, step, phase, single)

    def error(self, values: Floats) -> Floats:
        """How far a value may lie from the true one by the precision of its floats alone."""
        size = np.abs(values)
        stored = 2 * max(self.epsilon, 1e-15) * size
        if self.step:
            return stored
        # Numbers without a grid have often passed through 32 bits or a printout.
        return np.maximum(stored, np.minimum(3e-7 * size, 1e-5 * (self.high - self.low)))

    def show(self, value: float) -> str:
        if self.role == DATE:
            return str(np.datetime64(round(value), "s")).replace("T", " ").removesuffix(" 00:00:00")
        return show_duration(value) if self.role == DURATION else f"{value + 0.0:.7g}"


def words(expression: Expression, variables: Mapping[int, Variable]) -> str:
    return show(expression, lambda k: variables[k].name)


def show_duration(seconds: float) -> str:
    units = {"day": DAY, "hour": 3600, "minute": 60}
    name, size = next(((n, s) for n, s in units.items() if seconds % s == 0), ("second", 1))
    return f"{seconds / size:g} {name}" + "s" * bool(seconds != size)


@dataclass
class Layout:
    """What a codec knows of its columns that the matrix does not show."""

    names: Sequence[Hashable]
    """For each column of the matrix. None marks a category's."""
    clocks: dict[int, Clock] = field(default_factory=dict)
    others: list[tuple[Variable, Floats]] = field(default_factory=list)
    """Categories, ids and text, with their values in the sample."""


def read_variables(
    raw: Floats, valid: ValidValues, layout: Layout, columns: Indices
) -> tuple[list[Variable], Floats]:
    """The variables in these `columns` of the matrix and beside it, and the values of each."""
    names, hidden = layout.names, dict(zip(valid.inherited.tolist(), valid.hidden.T, strict=True))
    found = list(layout.others)
    for start, stop in pairwise(valid.blocks.column_starts):
        block = valid.blocks.columns[start:stop]
        if names[block[0]] is not None and block[0] in columns:
            found.append(_one_hot(raw[:, block], block, [label_of(names[j]) for j in block]))
    kinds, compact = valid.kinds.tolist(), {each.column: each for each in valid.dates}
    kept = [j for j in columns.tolist() if names[j] is not None and kinds[j] != kind.ONE_HOT]
    marking = set(valid.inherited[(valid.inherit > valid.hidden).any(axis=0)].tolist())
    levels = dict(zip(valid.few_valued.tolist(), valid.levels, strict=True))
    facts = np.column_stack([valid.low, valid.high, valid.epsilon, valid.steps.lattices])[kept]
    variables: list[Variable] = []
    cells = np.ascontiguousarray(raw.T[kept])
    # In 32 bits, only a column's small values show to how many decimals it was rounded.
    if (blurred := (facts[:, 3] == 0) & (facts[:, 2] > 1e-10)).any():
        sizes = np.abs(cells[blurred, :256])
        small = np.sort(np.where(sizes > 0, sizes, np.inf))[:, :16].max(axis=1)
        facts[blurred, 3] = grids(np.ascontiguousarray(cells[blurred].T), small, facts[blurred, 2])
    for k, (j, (low, high, epsilon, *lattice)) in enumerate(zip(kept, facts.tolist(), strict=True)):
        clock, dates = layout.clocks.get(j, Clock()), compact.get(j)
        number = Number(
            *(label_of(names[j]), DATE if dates else clock.role, kinds[j] in kind.CARRIED),
            column=j, low=low, high=high, lattice=lattice, epsilon=epsilon,
            clock=clock, compact=dates,
        )  # fmt: skip
        number.marks = j in marking
        if j in levels:
            number.levels = number.from_ticks(levels[j][levels[j] < np.inf])
        if dates or j in layout.clocks:
            cells[k] = number.from_ticks(dates.to_ticks(cells[k]) if dates else cells[k])
        if j in hidden and not number.carried:
            cells[k, hidden[j]] = np.nan
        variables.append(number)
    if found:
        cells = np.vstack([cells, *(values for _, values in found)])
    return variables + [variable for variable, _ in found], cells


def label_of(name: Hashable) -> str:
    """An array's columns are x0, x1 and so on, as in scikit-learn."""
    return f"x{name}" if isinstance(name, int | np.integer) else str(name)


def _one_hot(cells: Floats, columns: Indices, names: list[str]) -> tuple[Category, Floats]:
    complete = np.isnan(cells).sum(axis=1) == 0
    hot = cells[complete] == np.nanmax(cells, axis=0)
    first, pattern = distinct_patterns(hot)
    codes = np.full(len(cells), np.nan)
    codes[complete] = pattern
    labels = [" and ".join(np.compress(hot[row], names)) or "none" for row in first]
    name, levels = f"[{names[0]} to {names[-1]}]", np.arange(len(first), dtype=float)
    category = Category(
        name, CATEGORY, not len(first), levels, labels,
        columns=columns, patterns=cells[complete][first], reachable=len(first),
    )  # fmt: skip
    return category, codes
