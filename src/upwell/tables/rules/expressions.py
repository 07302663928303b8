"""Arithmetic on a table's variables, as small trees that are walked and never run as code."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upwell.runtime.types import Floats

Expression: TypeAlias = int | float | tuple[Any, ...]
"""A variable's number, a constant, or an operation's name and its operands."""


@dataclass(frozen=True, slots=True)
class Lines:
    """Some of the variables, as the lines of a matrix."""

    matrix: Floats
    places: dict[int, int]

    def __getitem__(self, variable: int) -> Floats:
        return self.matrix[self.places[variable]]


Cells: TypeAlias = Floats | dict[int, Floats] | Lines
"""Each variable's values in some rows. Times are in seconds, and missing cells are NaN."""

DAY, HOUR, MONTH = 86400.0, 3600.0, 31 * 86400.0
YEAR = 365.25 * DAY
UNITS = {"days": DAY, "hours": HOUR, "minutes": 60.0, "seconds": 1.0}


def _calendar(part: Callable[[pa.Array], pa.Array]) -> Callable[[Floats], Floats]:
    def of(seconds: Floats) -> Floats:
        moments = pa.array(np.floor(seconds).astype(np.int64), pa.timestamp("s"))
        return part(moments).to_numpy() + 0 * seconds

    return of


def _in_cycle(seconds: Floats, unit: float, length: int) -> Floats:
    count = np.floor(seconds / unit)
    return count - length * np.floor(count / length)


def month_start(months: Any) -> Any:
    return months.astype(np.int64).astype("M8[M]").astype("M8[s]").astype(float)


def _padded(seconds: Floats) -> Floats:
    """The date on a calendar whose months all have 31 days, so that months can be counted."""
    days = np.floor(seconds / DAY)
    months = days.astype(np.int64).astype("M8[D]").astype("M8[M]").astype(float)
    return months * MONTH + days * DAY - month_start(months)


@dataclass(frozen=True)
class Offsets:
    """A zone that is known only by its offsets from UTC, which take turns at the `changes`."""

    seconds: tuple[float, ...] = (0.0,)
    changes: tuple[float, ...] = field(default=(), compare=False)

    def at(self, instants: Floats) -> Any:
        return np.take(self.seconds, np.searchsorted(self.changes, instants) % 2)

    def utc(self, clocks: Floats) -> Any:
        return clocks - self.at(clocks - self.at(clocks - self.seconds[-1]))


def _utc(seconds: Floats, zone: str | Offsets) -> Floats:
    if isinstance(zone, Offsets):
        return zone.utc(seconds)
    whole = np.nan_to_num(seconds).astype(np.int64)
    clocks = pa.array(whole, pa.timestamp("s"))
    moments = pc.assume_timezone(clocks, zone, ambiguous="earliest", nonexistent="latest")
    return seconds + (moments.cast(pa.int64()).to_numpy() - whole)


def _local(seconds: Floats, zone: str | Offsets) -> Floats:
    """NaN in the hour that the clock repeats, which would be written as the hour before."""
    if isinstance(zone, Offsets):
        local = seconds + zone.at(seconds)
    else:
        whole = np.nan_to_num(seconds).astype(np.int64)
        clocks = pc.local_timestamp(pa.array(whole, pa.timestamp("s", zone)))
        local = seconds + (clocks.cast(pa.int64()).to_numpy() - whole)
    return np.where(np.abs(_utc(local, zone) - seconds) < 1, local, np.nan)


DATE_PARTS: dict[str, Callable[[Floats], Floats]] = {
    **{name: _calendar(getattr(pc, name)) for name in ("year", "quarter", "month")},
    "weekday": lambda t: _in_cycle(t + 3 * DAY, DAY, 7),  # 1970 began on a Thursday.
    "day": _calendar(pc.day),
    "hour": lambda t: _in_cycle(t, HOUR, 24),
    "minute": lambda t: _in_cycle(t, 60, 60),
    "day_of_year": _calendar(pc.day_of_year),
    "week": _calendar(pc.iso_week),
    "date": lambda t: np.floor(t / DAY) * DAY,
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **DATE_PARTS,
    **{name: lambda x, seconds=seconds: x * seconds for name, seconds in UNITS.items()},
    "abs": np.abs,
    "round": lambda x, digits=0: np.rint(x * 10.0**digits) / 10.0**digits,
    "min": lambda *operands: reduce(np.minimum, operands),
    "max": lambda *operands: reduce(np.maximum, operands),
}
_OPERATIONS: dict[str, Callable[..., Any]] = {
    **FUNCTIONS,
    **{"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "**": np.power},
    **{"%": np.mod, "//": np.floor_divide, "and": np.minimum, "or": np.maximum},
    "not": lambda x: 1 - x,
    "or_zero": np.nan_to_num,
    "nonzero": lambda x: np.where(x == 0, np.nan, x),
    **{"utc": _utc, "local": _local, "padded": _padded},
    "pick": lambda at, values: np.append(values, np.nan)[np.nan_to_num(at, nan=-1).astype(int)],
}
_SIGNS = {"<": (-1,), "<=": (-1, 0), "==": (0,), "!=": (-1, 1), ">=": (0, 1), ">": (1,)}
_INVERSES = {"+": "-", "-": "+", "*": "/", "/": "*", "utc": "local"}
_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "**": 3}


def evaluate(expression: Expression, cells: Cells) -> Any:
    """The value in each row. A comparison gives 1 or 0, or NaN if a cell is missing."""
    if not isinstance(expression, tuple):
        return cells[expression] if isinstance(expression, int) else expression
    name, *operands = expression
    values = [evaluate(operand, cells) for operand in operands]
    if name not in _SIGNS:
        return _OPERATIONS[name](*values)
    gap = values[0] - values[1]
    tied = np.abs(gap) <= 1e-15 * (np.abs(values[0]) + np.abs(values[1]))  # as 0.1 + 0.2 and 0.3
    return np.isin(np.where(tied, 0, np.sign(gap)), _SIGNS[name]) + 0 * np.sign(gap)


def variables_in(expression: Expression) -> Iterator[int]:
    if isinstance(expression, int):
        yield expression
    elif isinstance(expression, tuple):
        for operand in expression[1:]:
            yield from variables_in(operand)


def slopes_of(expression: Expression) -> dict[int, float] | None:
    """Each variable's factor, if the expression is a sum of multiples of them and a constant."""
    match expression:
        case int():
            return {expression: 1.0}
        case float():
            return {}
        case ("*", float(factor), term) | ("*", term, float(factor)):
            parts = [(factor, slopes_of(term))]
        case "/", term, float(divisor) if divisor:
            parts = [(1 / divisor, slopes_of(term))]
        case "+" | "-" as sign, left, right:
            parts = [(1, slopes_of(left)), (1 if sign == "+" else -1, slopes_of(right))]
        case _:
            return None
    slopes: dict[int, float] = {}
    for factor, part in parts:
        if part is None:
            return None
        slopes |= {k: slopes.get(k, 0) + factor * slope for k, slope in part.items()}
    return slopes


def or_zero(expression: Expression, variables: set[int]) -> Expression:
    """The expression with 0 for the missing cells of these variables."""
    if isinstance(expression, tuple):
        return expression[0], *(or_zero(operand, variables) for operand in expression[1:])
    return (
        ("or_zero", expression)
        if type(expression) is int and expression in variables
        else expression
    )


def solve(left: Expression, right: Expression, variable: int) -> Expression | None:
    """The value of `variable` at which the sides are equal, if plain inversion gives it."""
    if variable in variables_in(right):
        left, right = right, left
    if [*variables_in(left), *variables_in(right)].count(variable) != 1:
        return None
    while isinstance(left, tuple):
        name, first, second = left[0], left[1], left[-1]
        if name in ("nonzero", "or_zero"):
            left = first
        elif name in UNITS:
            left, right = first, ("/", right, UNITS[name])
        elif name not in _INVERSES:
            return None
        elif variable in variables_in(first):
            left, right = first, (_INVERSES[name], right, second)
        elif name in "+*":
            left, right = second, (_INVERSES[name], right, first)
        else:
            left, right = second, (name, first, right)
    return right


def show(expression: Expression, name_of: Callable[[int], str], within: float = 0) -> str:
    """The expression as it would be declared. `within` is the enclosing operator's precedence."""
    if not isinstance(expression, tuple):
        return name_of(expression) if isinstance(expression, int) else f"{expression:.10g}"
    name, first, *others = expression
    if name in ("utc", "local", "nonzero", "padded"):
        return show(first, name_of, within)
    if name == "or_zero":
        return f"({show(first, name_of)} or 0)"
    if name not in _PRECEDENCE:
        return f"{name}({show(first, name_of)})"
    rank = _PRECEDENCE[name]
    text = f"{show(first, name_of, rank)} {name} {show(others[0], name_of, rank + 0.5)}"
    return f"({text})" if rank < within else text
