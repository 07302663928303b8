"""The search for sums and products among a table's columns.

A sum is a linear dependence among the columns, and a product is one among their logarithms.
A Cholesky factor shows all dependences at once, however many terms each has.
"""

from collections.abc import Hashable, Iterator, Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from upwell.runtime.types import Floats, Indices, Mask
from upwell.tables.rules.base import DIRTY_SHARE, Search
from upwell.tables.rules.expressions import (
    DAY,
    UNITS,
    Expression,
    evaluate,
    solve,
    variables_in,
)
from upwell.tables.rules.formulas import FIRST_ROWS, candidates, try_formula
from upwell.tables.rules.screen import SPARE_ROWS, WINDOW, independent, windows
from upwell.tables.rules.spans import find_spans
from upwell.tables.rules.variables import NUMBER

_FEWEST_SPARE_ROWS, _SMALL_SUBSETS, _MOST_MISSES = 8, 5, 8
_RIDGE, _EXACT, _MOST_UNEXPLAINED = 1e-13, 1e-11, 0.05
_WIDEST_POWERS = 200  # Flags give exact products with powers in the thousands.
_YEAR = 365.25 * DAY


def find_formulas(search: Search) -> None:
    numbers, width = search.numbers, min(WINDOW, search.size - _FEWEST_SPARE_ROWS)
    plain = [k for k, each in numbers.items() if each.role == NUMBER]
    factors = [k for k in plain if (numbers[k].low, numbers[k].high, numbers[k].step) != (0, 1, 1)]
    terms = sorted(numbers, key=lambda k: k not in search.dates)
    for product, keys in ((False, terms), (True, factors)):
        for window in windows(len(keys), width):
            _search_window(search, np.array(keys[window]), product)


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


def _search_window(search: Search, window: Indices, product: bool) -> None:
    """Exact formulas come first, lest one that dirty rows hid be replaced by a rough one."""
    latest = search.cells[:, : -5 * FIRST_ROWS : -1]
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
                misses[view] += not any(
                    len(each) > 1 and _adopt(search, keys[each].tolist(), part[:, each], product)
                    for each in (_through_inputs(search, keys, at, gram, len(part)), at)
                )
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
    first = np.log(np.abs(values[:, :FIRST_ROWS])) if product else values[:, :FIRST_ROWS]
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
        rows = rows.take(subset, mode="wrap") if attempt else rows[:FIRST_ROWS]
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
    if not (simple or timed or doubt.max() < 0.015) or (product and ratios.max() > _WIDEST_POWERS):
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
        if not loosest or loosest.broken(few := search.spread_rows, few).mean() > 0.7:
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


def _through_inputs(search: Search, keys: Indices, at: Indices, gram: Floats, rows: int) -> Indices:
    """The dependence of the columns `at` among those that they follow from, if it is circular.

    No term of a circular one could be computed, so only a parent's own values would keep it.
    """
    terms = keys[at].tolist()
    if any(search.can_derive(k, [j for j in terms if j != k]) for k in terms):
        return at[:0]
    sources = {j for k in terms for j in search.inputs.get(k, [k])} - search.inputs.keys()
    free = np.flatnonzero(np.isin(keys, list(sources)))
    gram = gram[free][:, free]
    unexplained = np.square(lapack.dpotrf(gram + _RIDGE * np.eye(len(free)))[0].diagonal())
    if not (unexplained < _MOST_UNEXPLAINED).any():
        return at[:0]
    return free[_needed_terms(gram, int(unexplained.argmin()), rows)]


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
