"""Column kinds, and what the user says about columns."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from upwell.tables.names import listed

CONTINUOUS = "continuous"
INTEGER = "integer"
FEW_VALUED = "few_valued"
BOOLEAN = "boolean"
CATEGORY = "category"
ONE_HOT = "one_hot"
DATETIME = "datetime"
ID = "id"
TEXT = "text"
CONSTANT = "constant"
SPARSE = "sparse"

CHOOSABLE = (CONTINUOUS, INTEGER, FEW_VALUED, BOOLEAN, CATEGORY, ONE_HOT, DATETIME, ID, TEXT)
CARRIED = (ID, TEXT)
"""Kinds that stay out of the geometry. A new row has its parent's value."""

MOST_LEVELS = 20
"""A numeric column with more distinct values than this is not few-valued."""

Kinds = Mapping[Hashable, str]
Bound = tuple[Any, Any]
Bounds = Mapping[Hashable, Bound] | Bound | None


@dataclass(frozen=True)
class Wishes:
    """The user's overrides, keyed by column position."""

    kinds: dict[int, str] = field(default_factory=dict)
    bounds: dict[int, Bound] = field(default_factory=dict)
    blanket: bool = False
    """One bound was given for all columns, so those that can take none are passed over."""

    @classmethod
    def resolve(
        cls, names: Sequence[Hashable], kinds: Mapping[Hashable, str] | None, bounds: Bounds
    ) -> "Wishes":
        if kinds is not None and not isinstance(kinds, Mapping):
            raise ValueError(f"column_kinds must be a dict of column to kind, not {kinds!r}.")
        for name, kind in (kinds or {}).items():
            if kind not in CHOOSABLE:
                raise ValueError(
                    f"Unknown kind {kind!r} for column {name!r}. Use one of {', '.join(CHOOSABLE)}."
                )
        by_position = {_position(names, name): kind for name, kind in (kinds or {}).items()}
        if isinstance(bounds, Mapping):
            pairs = {_position(names, name): _pair(bound) for name, bound in bounds.items()}
            return cls(by_position, pairs)
        if bounds is None:
            return cls(by_position)
        return cls(by_position, dict.fromkeys(range(len(names)), _pair(bounds)), blanket=True)


def _position(names: Sequence[Hashable], name: Hashable) -> int:
    if name not in names:
        raise ValueError(f"There is no column {name!r}. The columns are {listed(names)}.")
    return names.index(name)


def _pair(bound: Any) -> Bound:
    if not isinstance(bound, tuple | list) or len(bound) != 2:
        raise ValueError(f"A bound must be a pair (low, high), not {bound!r}.")
    return bound[0], bound[1]
