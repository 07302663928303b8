"""Sums, shares, products, ratios and durations, to the data's own rounding.

A sum is a linear dependence among the columns, and a product is one among their logarithms.
A Cholesky factor shows all dependences at once, however many terms each has.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from upwell.runtime.types import Floats, Indices, Mask
from upwell.tables.rules.base import DIRTY_SHARE, Rule, Search, needed_evidence, surprise
from upwell.tables.rules.expressions import (
    DATE_PARTS,
    DAY,
    UNITS,
    Cells,
    Expression,
    evaluate,
    or_zero,
    solve,
    variables_in,
)
from upwell.tables.rules.screen import SPARE_ROWS, WINDOW, independent, windows
from upwell.tables.rules.variables import NUMBER, Number, Variable, words

_FIRST_ROWS, _FEWEST_SPARE_ROWS, _SMALL_SUBSETS, _MOST_MISSES = 192, 8, 5, 8
_RIDGE, _EXACT, _MOST_UNEXPLAINED = 1e-13, 1e-11, 0.05
_HALF, _YEAR = 0.4999999, 365.25 * DAY
_DAYS = {"year": 365, "quarter": 91, "month": 30, "week": 7, "hour": 1 / 24, "minute": 1 / 1440}
_LENGTHS = {part: _DAYS.get(part, 1) * DAY for part in DATE_PARTS} | {"date": 1}
ROUNDINGS = ((0.0, False), (-_HALF, False), (_HALF, False), (0.0, True))
"""The bias in steps, and whether the inputs were rounded too: nearest, down, up, each by itself."""
_Finder = Callable[[Search], None]


@dataclass
class Formula(Rule):
    target: int
    value: Expression
    numbers: dict[int, Number]
    """The variables that it names, for their precision."""
    bias: float = 0.0
    loose: bool = False
    text: str = ""
    phrase: str = ""
    premise: Expression | None = None
    derives, exact = True, False

    def __post_init__(self) -> None:
        named = self.target, *variables_in(self.value), *variables_in(self.premise or 0.0)
        self.variables, self.targets = [*dict.fromkeys(named)], (self.target,)

    def _applies(self, cells: Cells) -> Mask:
        return np.asarray(evaluate(self.premise or 1.0, cells) == 1)

    def _value(self, cells: Cells) -> Floats:
        shift = self.bias * self.numbers[self.target].step
        return evaluate(self.value, cells) + shift + 0 * cells[self.target]

    def broken(self, cells: Cells, parents: Cells) -> Mask:
        value, own = self._value(cells), self.numbers[self.target]
        allowed = own.error(cells[self.target]) + own.step / 2 * (1 + 1e-9)
        gap = np.abs(cells[self.target] - value)
        # The inputs' own rounding is allowed for too, if any row needs it.
        exact = self.exact or (isinstance(self.value, tuple) and self.value[0] in DATE_PARTS)
        for k in [] if exact or not (gap > allowed).any() else self.numbers.keys() - {self.target}:
            error = self.numbers[k].error(cells[k]) + self.loose * self.numbers[k].step / 2
            moved = {j: cells[j] for j in self.variables}
            moved[k] = cells[k] + np.sign(cells[k] + 1e-300) * error
            allowed = allowed + np.abs(self._value(moved) - value)
        if (defined := np.isfinite(value)).all():  # no missing cell, or division by zero
            return ~(gap <= allowed) & self._applies(cells)
        usual = self._value(parents)
        alike = (value == usual) | (np.isnan(value) & np.isnan(usual))
        return ~np.where(defined, gap <= allowed, alike) & self._applies(cells)

    def repair(self, target: int, variable: Variable, cells: Cells, parents: Cells) -> Floats:
        """The formula's value, and the parent's own cell where the inputs are the parent's."""
        value, usual = self._value(cells), self._value(parents)
        kept = ~self.broken(parents, parents) if self.text else True  # or else it is exempt
        kept, value = kept & self._applies(parents), np.where(self._applies(cells), value, np.nan)
        if self.loose:
            value = value + np.where(kept & np.isfinite(usual), parents[target] - usual, 0)
        return np.where(kept & (value == usual), parents[target], value)

    def solved(self, k: int) -> Expression | None:
        return solve(self.target, self.value, k)

    def study(self, search: Search) -> None:
        """How much each variable moves the gap between the two sides, as a variance."""
        own = {k: search.cells[k, :_FIRST_ROWS] for k in self.variables}
        self.weights = {}
        # Under a limit on end - start, it would not help to move the start along with the end.
        limits = [r for r in search.rules if r.text and not r.derives and self.target in r.targets]
        self.pinned = {self.target}.union(*(rule.variables for rule in limits))
        for k, number in self.numbers.items():
            other, solved = own[k][::-1], self.solved(k)
            # Levels, spikes and heaps stay as they are.
            free = number.levels is None and not number.carried and np.mean(own[k] == other) < 0.1
            free = free and search.inputs.get(k, set()).isdisjoint(own)  # A tax follows its sum.
            if k == self.target or (free and solved is not None):
                gaps = np.abs(self._value(moved := own | {k: other}) - moved[self.target])
                self.weights[k] = np.mean(np.where(np.isfinite(gaps), gaps, 0)) ** 2

    def reconcile(self, cells: Cells, wholly: bool) -> Iterator[tuple[int, Floats]]:
        """Share the gap to the target among the variables, as least squares would.

        Computed from freely drawn inputs, a ratio or a difference would leave its class.
        """
        step = self.numbers[self.target].step
        weights = dict(self.weights)
        if wholly:
            others = {k: weights[k] for k in weights.keys() - self.pinned}
            weights = others or weights | {self.target: 0}
        for k in sorted(weights.keys() - {self.target}, key=lambda k: -weights[k]):
            value = evaluate(self.value, cells)
            share = weights[k] / sum(weights.values())
            gap = (cells[self.target] - value - self.bias * step) * share
            wanted = value + (np.rint(gap / step) * step if step else gap)
            values = {j: cells[j] for j in self.variables} | {self.target: wanted}
            value = evaluate(self.solved(k) or 0, values)
            value = np.where(self._applies(cells), value, np.nan)
            yield k, np.clip(value, *self.numbers[k].ends) if wholly else value
            del weights[k]

    def describe(self, variables: Mapping[int, Variable]) -> str:
        how = {-_HALF: ", rounded down", _HALF: ", rounded up"}.get(self.bias, "")
        how = ", to rounding" if self.loose else how
        value = self.phrase or words(self.value, variables)
        return self.text or f"{variables[self.target].name} = {value}{how}"


class DatePart(Formula):
    def reconcile(self, cells: Cells, wholly: bool) -> Iterator[tuple[int, Floats]]:
        """A drawn date is noise within its day, where the drawn hour is not."""
        date = self.variables[1]
        if (length := _LENGTHS[self.value[0]]) < DAY or wholly:  # type: ignore[index]
            yield date, cells[date] + (cells[self.target] - self._value(cells)) * length


def candidates(
    search: Search, solved: dict[int, Expression | None], again: bool = False
) -> Iterator[Formula]:
    """The readings of one equation, given solved for each variable, with the strictest first."""
    values = {k: value for k, value in solved.items() if value is not None}
    named = {k for target, value in values.items() for k in (target, *variables_in(value))}
    numbers = {k: each for k in sorted(named) if isinstance(each := search.variables[k], Number)}
    if zeros := _blanks_that_are_zero(search, values, numbers):
        values = {k: or_zero(value, zeros) for k, value in values.items() if k not in zeros}
    free = [k for k in values if search.can_derive(k, sorted(named - {k}), again)]
    for bias, loose in ROUNDINGS:
        for target in free or values:
            if numbers[target].step or not bias:
                yield Formula(target, values[target], numbers, bias, loose)


def _blanks_that_are_zero(
    search: Search, values: dict[int, Expression], numbers: dict[int, Number]
) -> set[int]:
    """The terms that count as 0 where they are missing, as rows with two other terms show."""
    if not values or not (blank := np.isnan(search.cells[[*numbers]])).any():
        return set()
    target, value = next(iter(values.items()))
    cells = {k: np.nan_to_num(search.cells[k]) for k in (target, *variables_in(value))}
    kept = ~Formula(target, value, numbers, loose=True).broken(cells, cells)
    kept &= np.isfinite(evaluate(value, cells))
    blank &= np.count_nonzero([cells[k] for k in numbers], axis=0) > 1
    # A term that is truly unknown spoils its rows as evidence for the others.
    blank &= ~blank[10 * (blank & kept).sum(axis=1) < blank.sum(axis=1)].any(axis=0)
    wrong = (blank & ~kept) @ np.where(search.parents, search.size, 1)  # Parents are never dirt.
    return set(compress(numbers, (wrong <= search.dirty) & (10 * wrong < blank.sum(axis=1))))


def find_date_parts(search: Search) -> None:
    """Columns that equal the year, month or another part of a date."""
    numbers, probes = search.numbers, search.cells[:, -32:]
    for date in list(search.dates)[:16]:
        for part, value_of in DATE_PARTS.items():
            values = value_of(probes[date])
            equal, unequal = np.sum([probes == values, np.abs(probes - values) > 0], axis=2)
            for k in np.flatnonzero(equal > 4 * unequal).tolist():
                if k in numbers and k != date and search.can_derive(k, [date]):
                    formula = DatePart(k, (part, date), {k: numbers[k]})
                    try_formula(search, formula, len(numbers) * len(DATE_PARTS) * len(search.dates))


def try_formula(search: Search, formula: Formula, rivals: float) -> bool:
    """Accept the formula if it holds, and would not with its target taken from another row."""
    cells = {k: search.cells[k] for k in formula.variables}
    broken = int(formula.broken(cells, cells).sum())
    if broken > search.dirty:
        return False
    cells[formula.target] = np.roll(cells[formula.target], search.size // 3)
    expected = float(formula.broken(cells, cells).sum())
    enough = 10 * broken <= expected and surprise(expected, broken) >= needed_evidence(rivals)
    return enough and search.accept(formula)


def find_formulas(search: Search, find_spans: _Finder) -> None:
    numbers, width = search.numbers, min(WINDOW, search.size - _FEWEST_SPARE_ROWS)
    plain = [k for k, each in numbers.items() if each.role == NUMBER]
    factors = [k for k in plain if (numbers[k].low, numbers[k].high, numbers[k].step) != (0, 1, 1)]
    terms = sorted(numbers, key=lambda k: k not in search.dates)
    for product, keys in ((False, terms), (True, factors)):
        for window in windows(len(keys), width):
            _search_window(search, np.array(keys[window]), product, find_spans)


class _Dependences(NamedTuple):
    """Some rows of the variables `keys`, in which the columns `near` follow from earlier ones."""

    keys: Indices
    part: Floats
    gram: Floats
    unexplained: Floats
    relative: Floats
    """The same as a share of the largest terms, as two dates are beside their short gap."""
    near: Indices
    triples: Indices


def _search_window(search: Search, window: Indices, product: bool, find_spans: _Finder) -> None:
    """Exact formulas come first, lest one that dirty rows hid be replaced by a rough one."""
    latest = search.cells[:, : -5 * _FIRST_ROWS : -1]
    values = np.array([evaluate(search.operand(k), latest) for k in window.tolist()])
    # The parts of a sum may never all be present, so blanks are tried as 0 too.
    views = [np.nan_to_num(values), values] if not product and np.isnan(values).any() else [values]
    found_in = partial(_dependences, search, window, product)
    attempts, misses = [(v, each) for v in range(len(views)) for each in found_in(views[v])], [0, 0]
    tried: dict[Hashable, float] = {}  # what was left unexplained: only far less is worth a new try
    for most in (_EXACT, _MOST_UNEXPLAINED):
        # In a wide table, an age may lie outside the window of the dates.
        if most > _EXACT and window[0] in search.dates and (attempts or len(window) == WINDOW):
            find_spans(search)
        for view, (keys, part, gram, unexplained, relative, near, triples) in attempts:
            for last in near[relative[near] < most]:
                repeats = 4 * unexplained[last] > tried.get((view, keys[last]), 1)
                if repeats or misses[view] >= _MOST_MISSES:
                    continue
                at = _needed_terms(gram, last, len(part))
                tried[view, keys[last]] = unexplained[last]
                found = len(at) > 1 and _adopt(search, keys[at].tolist(), part[:, at], product)
                misses[view] += not found
            for at in triples[relative[triples[:, 2]] < most]:
                if (triple := tuple(sorted(keys[at].tolist()))) not in tried:
                    tried[triple] = 0
                    _adopt(search, keys[at].tolist(), part[:, at], product)


def _dependences(
    search: Search, window: Indices, product: bool, values: Floats
) -> Iterator[_Dependences]:
    """One dirty row hides a dependence, so small sets of rows are tried where one may be near."""
    # The logarithms of a column that crosses 0 have outliers by nature.
    telling = np.array([not (product and search.numbers[k].low < 0) for k in window.tolist()])
    first = np.log(np.abs(values[:, :_FIRST_ROWS])) if product else values[:, :_FIRST_ROWS]
    if independent(first[:, np.isfinite(first).all(axis=0)], telling):
        return
    # Nearly empty columns, as of word counts, are in line wherever they share their one row.
    filled = np.count_nonzero(values, axis=1) > DIRTY_SHARE * values.shape[1]
    if filled.sum() < 2:
        return
    window, values, telling = window[filled], values[filled].T, telling[filled]
    steps = np.array([search.numbers[k].step for k in window.tolist()])
    absent = ~(np.abs(values) > 0) if product else np.isnan(values)
    small = len(window) + SPARE_ROWS
    for attempt in range(1 + _SMALL_SUBSETS):
        rows, used = _complete(absent, attempt)
        subset = np.arange(small)[: len(rows)] + small * attempt
        rows = rows.take(subset, mode="wrap") if attempt else rows[:_FIRST_ROWS]
        part, whole = values[rows], used.all()
        used &= (part != part[:1]).any(axis=0)
        if not 1 < used.sum() <= len(rows) - _FEWEST_SPARE_ROWS:
            continue
        part, keys = part[:, used], window[used]
        noise = np.mean(np.square(steps[used] / (part if product else [[1]])), axis=0) / 12
        part = np.log(np.abs(part)) if product else part
        if whole and not attempt and independent(part.T, telling[used]):
            return
        centred = part - part.mean(axis=0)
        centred /= (size := np.abs(centred).max(axis=0) + 1e-300)
        gram = centred.T @ centred
        length = np.sqrt(gram.diagonal()) + 1e-300
        gram /= length * length[:, None]
        factor, failed = lapack.dpotrf(gram + _RIDGE * np.eye(len(gram)), lower=True)
        unexplained = np.square(factor.diagonal())
        if failed or unexplained.min() > _MOST_UNEXPLAINED:
            continue
        spread = size * length / np.sqrt(len(rows))
        weights = np.square(lapack.dtrtri(factor, lower=True)[0])
        rounding = weights @ (noise / np.square(spread) + 1e-11)
        near = np.flatnonzero((rounding > 0.4) & (unexplained < _MOST_UNEXPLAINED))
        triples = _plain_triples(gram * np.outer(spread, spread), noise, near)
        near = near[unexplained[near].argsort()]
        yield _Dependences(keys, part, gram, unexplained, 1 / weights.sum(axis=1), near, triples)


def _plain_triples(covariance: Floats, noise: Floats, lasts: Indices) -> Indices:
    """Each of `lasts` with two earlier columns of which it is the sum or the difference.

    Correlated columns stand in for the terms of a regression, but not for these.
    """
    own, found = covariance.diagonal(), []
    noise = noise + 1e-11 * own
    for sign in (1, -1):
        across = 2 * covariance[lasts]
        left = (own[:, None] + own + 2 * sign * covariance) + own[lasts, None, None]
        left -= across[:, :, None] + sign * across[:, None]
        at, a, b = np.nonzero(left < 3 * (noise[lasts, None, None] + noise[:, None] + noise))
        triples = np.column_stack([a, b, lasts[at]])
        telling = left[at, a, b] < _MOST_UNEXPLAINED * own[triples].min(axis=1)
        found.append(triples[telling & (np.maximum(a, b) < lasts[at]) & ((a < b) | (sign < 0))])
    return np.concatenate(found)[:WINDOW]


def _complete(absent: Mask, attempt: int) -> tuple[Indices, Mask]:
    """Many columns, and the rows that have them all. Some attempts take one row's columns."""
    present, complete = len(absent) - absent.sum(axis=0), absent.sum(axis=1) == 0
    enough = min(len(present) + SPARE_ROWS, len(absent) // 2)
    used = present >= enough
    if complete.sum() < enough:
        complete[:] = True
        used &= ~absent[attempt * len(absent) // (1 + _SMALL_SUBSETS)] | (attempt % 2 == 0)
        order = np.argsort(-present, kind="stable")
        for j in order[(used & (present < len(absent)))[order]]:
            fewer = complete & ~absent[:, j]
            used[j] = np.count_nonzero(fewer) >= enough
            complete = fewer if used[j] else complete
    return np.flatnonzero(complete), used


def _adopt(search: Search, terms: list[int], part: Floats, product: bool) -> bool:
    """Whether the dependence of `terms` in `part` is a rule, or follows from one."""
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
        return len(terms) > 1 and _adopt(search, terms, part[:, needed], product)
    # Coarse columns that are merely correlated also agree to rounding, but with odd weights.
    ratios = 2 * np.abs(weights) / np.abs(weights).min()
    simple = (np.abs(ratios - ratios.round()) < 0.15).all() and ratios.max() < 25
    timed = any(search.numbers[k].role != NUMBER for k in terms)
    if not (simple or timed or doubt.max() < 0.015):
        return False
    # The variable with the finest rounding comes first: it can take whatever the others give.
    steps = [search.numbers[k].step for k in terms] / np.exp(product * part.mean(axis=0))
    coarseness = np.rint(np.log(np.square(steps * weights) + 1e-300))
    alike = (np.sign(weights) == np.sign(weights)[:, None]).sum(axis=1)
    bound = [not search.can_derive(k, [j for j in terms if j != k]) for k in terms]
    size = np.log(spread * np.abs(weights)).round(2)
    order = np.lexsort((-np.abs(weights), -size, alike, coarseness, bound))[:4]

    def holds(operands: Sequence[Expression], weights: Floats) -> bool:
        solved = {terms[i]: _solution(search, operands, i, weights, doubt, product) for i in order}
        options = [*candidates(search, solved)]
        loosest = next((each for each in options if each.loose), None)
        if not loosest or loosest.broken(search.cells, search.cells).mean() > 0.6:
            return False  # Not even the loosest reading comes near.
        rivals = len(search.numbers) ** min(len(terms), 4)
        # Among variables that are settled already, a loose reading only echoes the exact ones.
        options = [each for each in options if not (each.loose and all(bound))]
        return any(try_formula(search, each, rivals) for each in options)

    dates = [k in search.dates for k in terms]
    yearly = np.abs(weights) * np.where(dates, _YEAR, 1)
    # An age is often a difference of calendar years.
    aged = any(dates) and not all(dates) and np.ptp(yearly) < 0.2 * yearly.min()
    if aged and holds([("year", k) if k in search.dates else k for k in terms], np.sign(weights)):
        return True
    return holds([search.operand(k) for k in terms], weights)


def _needed_terms(gram: Floats, last: int, rows: int) -> Indices:
    """Backward elimination in the regression of column `last` on those before it."""
    terms = np.arange(last)
    while len(terms):
        among, across = gram[terms][:, terms], gram[last, terms]
        factor, weights, _ = lapack.dposv(among + 10 * _RIDGE * np.eye(len(terms)), across)
        inflation = lapack.dpotri(factor)[0].diagonal()
        residual = gram[last, last] - 2 * weights @ across + weights @ among @ weights
        variance = max(residual, 100 * _RIDGE) / (rows - len(terms))
        t_squared = weights**2 / inflation / variance
        if t_squared.min() > 25:
            break
        # Terms that repeat each other look idle together, so of those only one goes at a time.
        idle = (t_squared < 4) & (inflation < 100)
        idle[t_squared.argmin()] = True
        terms = terms[~idle]
    return np.append(terms, last)


def _solution(
    search: Search,
    operands: Sequence[Expression],
    at: int,
    weights: Floats,
    doubt: Floats,
    product: bool,
) -> Expression | None:
    """The value of term `at` in round numbers. `doubt` is each weight's relative error."""
    terms = [next(variables_in(operand)) for operand in operands]
    target, timed = operands[at], search.numbers[terms[at]].role != NUMBER
    times = any(search.numbers[k].role != NUMBER for k in terms)
    units = (1.0, *UNITS.values(), 7 * DAY, _YEAR) if times else (1.0,)
    slopes = [
        (_simplest(slope, abs(slope) * (doubt[i] + doubt[at]), units), operands[i])
        for i, slope in enumerate(-weights / weights[at])
        if i != at
    ]
    real = evaluate(target, search.cells)
    made = evaluate(_combined(slopes, float(product), product, timed), search.cells)
    rest = real / made if product else real - made
    if not len(rest := np.sort(rest[np.isfinite(rest)])):
        return solve(target, _combined(slopes, float(product), product, timed), terms[at])
    low, middle, high = rest[np.arange(1, 4) * len(rest) // 4]
    error = (high - low) * 1.4 + 1e-13 * (abs(middle) if product else np.nanmean(np.abs(made)))
    return solve(target, _combined(slopes, _simplest(middle, error), product, timed), terms[at])


def _simplest(value: float, error: float, units: Sequence[float] = ()) -> float:
    """A unit or else the number of fewest digits within `error` of `value`, or one over such."""
    if abs(value) <= error:
        return 0.0
    for size in (*units, *(1 / unit for unit in units)):
        if abs(abs(value) - size) <= error:
            return size if value > 0 else -size
    for digits in range(14):
        options = float(f"{value:.{digits}e}"), 1 / float(f"{1 / value:.{digits}e}")
        for option in sorted(options, key=lambda option: abs(option - value)):
            if abs(option - value) <= error:
                return option
    return float(value)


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
    spans = [size for size in units if constant % size == 0 and 0 < abs(constant) < 20 * _YEAR]
    if spans and not product:
        span = units[max(spans)], abs(constant) / max(spans)
        parts, constant = [*parts, (join if constant > 0 else remove, span)], 0.0
    first: Expression = constant
    if parts[0][0] == join and constant == product:
        first = parts.pop(0)[1]
    return reduce(lambda left, part: (part[0], left, part[1]), parts, first)
