"""Checks of parameters, whose errors name the parameter and what it may be."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import TypeVar

import numpy as np

Number = TypeVar("Number", bound=float)


def check_positive(name: str, value: object, whole: bool = False, optional: bool = False) -> None:
    """Refuse all but a finite number above 0, or None if that is `optional`."""
    if optional and value is None:
        return
    if not isinstance(value, Integral if whole else Real) or not 0 < float(value) < np.inf:
        raise ValueError(f"{name} must be a {'whole ' * whole}number above 0, not {value!r}.")


def check_up_to(name: str, value: object, most: float = np.inf, optional: bool = False) -> None:
    """Refuse all but a number from 0 to `most`, or None if that is `optional`."""
    if optional and value is None:
        return
    if not isinstance(value, Real) or not 0 <= float(value) <= most:
        end = "up" if most == np.inf else f"to {most}"
        raise ValueError(f"{name} must be a number from 0 {end}, not {value!r}.")


def check_option(name: str, value: object, options: Collection[str]) -> None:
    """Refuse all but one of the `options`."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}.")


def checked_range(
    name: str, value: Number | tuple[Number, Number], whole: bool = False
) -> tuple[Number, Number]:
    """The ends of a range above 0, which is given as a pair or as one number."""
    ends = tuple(value) if isinstance(value, tuple | list) else (value, value)
    for end in ends:
        check_positive(name, end, whole)
    if len(ends) != 2 or ends[0] > ends[1]:
        raise ValueError(f"{name} must be one number or a pair (low, high), not {value!r}.")
    return ends[0], ends[1]


def checked_rules(rules: object, find_rules: object) -> tuple[str, ...]:
    if not isinstance(find_rules, bool | np.bool_):
        raise ValueError(f"find_rules must be True or False, not {find_rules!r}.")
    rules = () if rules is None else rules
    if not isinstance(rules, list | tuple) or not all(isinstance(rule, str) for rule in rules):
        raise ValueError(
            f"rules must be a list of strings such as ['end >= start'], not {rules!r}. "
            "To turn the search for rules off, pass find_rules=False."
        )
    return tuple(rules)
