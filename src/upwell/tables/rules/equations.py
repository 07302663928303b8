"""From a dependence among some columns to a formula in round numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from upwell.runtime.types import Floats
from upwell.tables.rules.base import Search
from upwell.tables.rules.expressions import DAY, UNITS, YEAR, Expression, evaluate, solve
from upwell.tables.rules.formulas import Formula, candidates, try_formula
from upwell.tables.rules.variables import NUMBER

_WIDEST_POWERS = 200  # Flags give exact products with powers in the thousands.
FINE, FAIRLY_FINE = 1, 7
"""How far a term's `coarseness` may lie above the least: under twice its rounding, or 30 times."""


@dataclass(frozen=True, eq=False)
class Equation:
    """A weighted sum that is constant: of the operands or, for a `product`, their logarithms."""

    terms: list[int]
    operands: list[Expression]
    weights: Floats
    doubt: Floats
    """Each weight's relative error."""
    coarseness: Floats
    """The logarithm of the variance that each term's rounding adds."""
    product: bool

    def finest(self, within: float = FINE) -> set[int]:
        """The terms whose rounding can take whatever the others give."""
        return set(
            np.compress(self.coarseness <= self.coarseness.min() + within, self.terms).tolist()
        )

    def accept(self, search: Search, targets: Sequence[int], exact: bool = False) -> Formula | None:
        """Add the strictest formula for one of the `targets` that the rows keep, if any."""
        options = [*candidates(search, {k: self._solved(search, k) for k in targets})]
        loosest = next((each for each in options if each.loose), None)
        if not loosest or loosest.broken(few := search.spread_rows, few).mean() > 0.7:
            return None  # Not even the loosest reading comes near.
        # Among variables that are settled already, a loose reading only echoes the exact ones.
        if exact or not search.derivable(self.terms):
            options = [each for each in options if not each.loose]
        rivals = len(search.numbers) ** min(len(self.terms), 4)
        return next((each for each in options if try_formula(search, each, rivals)), None)

    def _solved(self, search: Search, k: int) -> Expression | None:
        at, product = self.terms.index(k), self.product
        target, timed = self.operands[at], search.numbers[k].role != NUMBER
        times = any(search.numbers[j].role != NUMBER for j in self.terms)
        units = (1.0, *UNITS.values(), 7 * DAY, YEAR) if times else (1.0,)
        exact = -self.weights / self.weights[at]
        errors = np.abs(exact) * (self.doubt + self.doubt[at])
        slopes = [
            (_simplest(slope, error, units), operand)
            for slope, error, operand in zip(exact, errors, self.operands, strict=True)
            if operand != target
        ]
        constant, real = float(product), evaluate(target, search.cells)
        made = evaluate(_combined(slopes, constant, product, timed), search.cells)
        rest = real / made if product else real - made
        if len(rest := np.sort(rest[np.isfinite(rest)])):
            low, middle, high = rest[np.arange(1, 4) * len(rest) // 4]
            size = abs(middle) if product else np.nanmean(np.abs(made))
            constant = _simplest(middle, (high - low) * 1.4 + 1e-13 * size)
        return solve(target, _combined(slopes, constant, product, timed), k)


def adopt(
    search: Search, terms: list[int], part: Floats, product: bool, found: dict[Equation, Formula]
) -> bool:
    """Whether the dependence of `terms` in `part` follows from a rule, or is a new one `found`."""
    # A date and its own month are nearly in line, which says nothing new.
    free = sum(not search.inputs.get(k, {-1}) <= set(terms) for k in terms)
    if free < 2 or set(terms) in search.derivations():
        return True
    centred = part - part.mean(axis=0)
    spread = centred.std(axis=0)
    inverse = np.linalg.pinv(centred[:, :-1] / spread[:-1])
    weights = np.append(-inverse @ centred[:, -1] / spread[:-1], 1)
    residual = np.std(centred @ weights)
    doubt = np.append(np.linalg.norm(inverse, axis=1), len(part) ** -0.5) * 6 * residual / spread
    doubt = doubt / np.abs(weights) + 1e-12
    shares = np.abs(weights) * spread
    # An exact fit lets idle terms in, and the floats' own errors give them a weight.
    if not (needed := (doubt < 1) & (shares > 1e-13 * shares.max())).all():
        terms = np.compress(needed, terms).tolist()
        return len(terms) > 1 and adopt(search, terms, part[:, needed], product, found)
    # Coarse columns that are merely correlated also agree to rounding, but with odd weights.
    ratios = 2 * np.abs(weights) / np.abs(weights).min()
    simple = (np.abs(ratios - ratios.round()) < 0.15).all() and ratios.max() < 25
    timed = any(search.numbers[k].role != NUMBER for k in terms)
    if not (simple or timed or doubt.max() < 0.015) or (product and ratios.max() > _WIDEST_POWERS):
        return False
    steps = [search.numbers[k].step for k in terms] / np.exp(product * part.mean(axis=0))
    coarseness = np.log(np.square(steps * weights) + 1e-300)
    alike = (np.sign(weights) == np.sign(weights)[:, None]).sum(axis=1)
    bound = np.isin(terms, search.derivable(terms), invert=True)
    # Where no term is a plain total, the others' inputs stay free, lest a chain of sums grow long.
    feeding = set() if simple else set().union(*search.inputs.values())
    fed, size = np.isin(terms, list(feeding)), np.log(shares).round(2)
    marks = np.array([search.numbers[k].marks for k in terms])
    order = np.lexsort((-np.abs(weights), -size, alike, fed, marks, coarseness.round(), bound))
    plain = Equation(terms, [*map(search.operand, terms)], weights, doubt, coarseness, product)
    for equation in (*_in_calendar_years(search, plain), plain):
        if formula := equation.accept(search, [terms[at] for at in order[:4]]):
            found[equation] = formula
            return True
    return False


def _in_calendar_years(search: Search, equation: Equation) -> list[Equation]:
    """An age is often a difference of calendar years."""
    dates = [k in search.dates for k in equation.terms]
    yearly = np.abs(equation.weights) * np.where(dates, YEAR, 1)
    if not any(dates) or all(dates) or np.ptp(yearly) >= 0.2 * yearly.min():
        return []
    years: list[Expression] = [("year", k) if k in search.dates else k for k in equation.terms]
    return [replace(equation, operands=years, weights=np.sign(equation.weights))]


def _simplest(value: float, error: float, units: Sequence[float] = ()) -> float:
    """A unit or else the number of fewest digits within `error` of `value`, or one over such."""
    if abs(value) <= error:
        return 0.0
    for size in (*units, *(1 / unit for unit in units)):
        if abs(abs(value) - size) <= error:
            return size if value > 0 else -size
    value = float(value)
    for digits in range(14):
        plain, inverse = float(f"{value:.{digits}e}"), 1 / float(f"{1 / value:.{digits}e}")
        nearer = plain if abs(plain - value) <= abs(inverse - value) else inverse
        if abs(nearer - value) <= error:
            return nearer
    return value


def _combined(
    slopes: list[tuple[float, Expression]], constant: float, product: bool, timed: bool
) -> Expression:
    """The sum of the terms, or their product with the slopes as powers."""
    join, remove = "*/" if product else "+-"
    units = {seconds: name for name, seconds in UNITS.items() if timed and seconds > 1}
    parts: list[tuple[str, Expression]] = []
    sizes = {abs(slope) for slope, _ in slopes}
    if not product and len(slopes) > 1 and len(sizes) == 1 and 0 < (size := sizes.pop()) < 1:
        signs = [(slope / size, operand) for slope, operand in slopes]
        return "/", _combined(signs, constant / size, product, timed), float(f"{1 / size:.15g}")
    for slope, operand in sorted(slopes, key=lambda pair: (pair[0] < 0, abs(pair[0]) != 1)):
        size = abs(slope)
        if size in units:
            operand = (units[size], operand)
        elif size != 1 and product:
            operand = ("**", operand, size)
        elif size != 1:
            divides = size and 1 / size % 1 == 0
            operand = ("/", operand, 1 / size) if divides else ("*", size, operand)
        parts.append((join if slope >= 0 else remove, operand))
    spans = [size for size in units if constant % size == 0 and 0 < abs(constant) < 20 * YEAR]
    if spans and not product:
        span = units[max(spans)], abs(constant) / max(spans)
        parts, constant = [*parts, (join if constant > 0 else remove, span)], 0.0
    first: Expression = constant
    if parts[0][0] == join and constant == product:
        first = parts.pop(0)[1]
    return reduce(lambda left, part: (part[0], left, part[1]), parts, first)
