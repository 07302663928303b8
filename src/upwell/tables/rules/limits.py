"""Rules that test two variables against a table: orders, a level's range, and pairs of levels."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import islice

import numpy as np

from upwell.runtime.types import Floats, Mask
from upwell.tables.rules.base import Rule
from upwell.tables.rules.expressions import Cells
from upwell.tables.rules.sweep import ORDER_OR_ZERO, PAIRS, RANGES, codes_of
from upwell.tables.rules.variables import GAPS, Variable

_SHOWN = 3


@dataclass
class Limit(Rule):
    """The `table` of an order is the range of high - low, so that days do not become years.

    That of ranges has the second variable's least and greatest value for each level of the first.
    That of pairs says how often chance would have given each forbidden pair, and is 0 for others.
    Each axis of levels ends with a place for a missing one.
    """

    kind: int
    variables: tuple[int, int]
    table: Floats
    levels: tuple[Floats, ...] = ()
    closed: bool = False
    """Whether it forbids all unseen pairs, which implies each level's range."""

    def __post_init__(self) -> None:
        self.targets = self.variables

    def broken(self, cells: Cells, parents: Cells) -> Mask:
        x, y = (cells[k] for k in self.variables)
        if self.kind == PAIRS:
            return self.table[codes_of(self.levels[0], x), codes_of(self.levels[1], y)] > 0
        if self.kind == RANGES:
            low, high = self.table[codes_of(self.levels[0], x)].T
            return (y < low) | (y > high)
        outside = (y - x < self.table[0]) | (y - x > self.table[1])
        return outside & (y != 0) if self.kind == ORDER_OR_ZERO else outside

    def describe(self, variables: Mapping[int, Variable]) -> str:
        first, second = (variables[k] for k in self.variables)
        if self.kind == PAIRS:
            i = self.table.max(axis=1).argmax()
            never = np.flatnonzero(self.table[i])
            text = f"no row where {_is(first, [i])} and {_is(second, never)}"
            more = int(np.count_nonzero(self.table)) - len(never)
            text += f", nor with {more} other such pair{'s' * (more > 1)}" * (more > 0)
        elif self.kind == RANGES:
            spans: dict[str, list[int]] = {}
            for at in np.flatnonzero(np.isfinite(self.table).any(axis=1)).tolist():
                low, high = (second.show(end) if np.isfinite(end) else "" for end in self.table[at])
                span = f"at least {low}" if low else f"at most {high}"
                span = f"from {low} to {high}" if low and high else span
                spans.setdefault(low if low == high else span, []).append(at)
            phrases = [f"{span} where {_is(first, codes)}" for span, codes in spans.items()]
            more = len(phrases) - _SHOWN
            text = f"{second.name} is {'; '.join(phrases[:_SHOWN])}"
            text += f"; and {more} more" * (more > 0)
        else:
            text = f"{first.name} {'<' if self.table[0] > 0 else '<='} {second.name}"
            text += f", unless {second.name} is 0" * (self.kind == ORDER_OR_ZERO)
        return text


@dataclass
class Breach(Rule):
    """A limit of the other classes that a minority breaks. That signal passes to new rows."""

    limit: Limit

    def __post_init__(self) -> None:
        self.variables, self.targets = self.limit.variables, ()

    def broken(self, cells: Cells, parents: Cells) -> Mask:
        return self.limit.broken(parents, parents) & ~self.limit.broken(cells, parents)

    def describe(self, variables: Mapping[int, Variable]) -> str:
        return f"the minority breaks the others' rule: {self.limit.describe(variables)}"


def _is(variable: Variable, codes: Collection[int | np.integer]) -> str:
    show = (lambda gap: "missing" if gap else "present") if variable.role == GAPS else variable.show
    names = [show(variable.choices[code]) for code in islice(codes, _SHOWN)]
    more = [f"{len(codes) - _SHOWN} more"] * (len(codes) > _SHOWN)
    return f"{variable.name} is {' or '.join(names + more)}"
