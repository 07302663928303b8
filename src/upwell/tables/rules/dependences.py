"""The search for sums and products among a table's columns.

A sum is a linear dependence among the columns, and a product is one among their logarithms.
A Cholesky factor shows all dependences at once, however many terms each has.
"""

from collections.abc import Hashable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from upwell.runtime.types import Floats, Indices, Mask
from upwell.tables.rules.base import DIRTY_SHARE, Search
from upwell.tables.rules.equations import Equation, adopt
from upwell.tables.rules.expressions import evaluate
from upwell.tables.rules.formulas import FIRST_ROWS, Formula
from upwell.tables.rules.orientation import reorient
from upwell.tables.rules.screen import SPARE_ROWS, WINDOW, independent, windows
from upwell.tables.rules.spans import find_spans
from upwell.tables.rules.variables import NUMBER

_FEWEST_SPARE_ROWS, _SMALL_SUBSETS, _MOST_MISSES = 8, 5, 8
_RIDGE, _EXACT, _MOST_UNEXPLAINED = 1e-13, 1e-11, 0.05


def find_formulas(search: Search) -> None:
    numbers, width = search.numbers, min(WINDOW, search.size - _FEWEST_SPARE_ROWS)
    plain = [k for k, each in numbers.items() if each.role == NUMBER]
    factors = [k for k in plain if (numbers[k].low, numbers[k].high, numbers[k].step) != (0, 1, 1)]
    terms = sorted(numbers, key=lambda k: k not in search.dates)
    found: dict[Equation, Formula] = {}
    for product, keys in ((False, terms), (True, factors)):
        for window in windows(len(keys), width):
            _search_window(search, np.array(keys[window]), product, found)
    if not all(each.finest().intersection(formula.targets) for each, formula in found.items()):
        reorient(search, found)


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


def _search_window(
    search: Search, window: Indices, product: bool, found: dict[Equation, Formula]
) -> None:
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
                at = _fewest_terms(gram, last, unexplained, len(part))
                tried[view, keys[last]] = unexplained[last]
                misses[view] += not any(
                    adopt(search, keys[each].tolist(), part[:, each], product, found)
                    for each in (_through_inputs(search, keys, at, gram, len(part)), at)
                    if len(each) > 1
                )
            for at in triples[relative[triples[:, 2]] < most]:
                if (triple := tuple(sorted(keys[at].tolist()))) not in tried:
                    tried[triple] = 0
                    adopt(search, keys[at].tolist(), part[:, at], product, found)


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


def _fewest_terms(gram: Floats, last: int, unexplained: Floats, rows: int) -> Indices:
    """Columns that follow exactly from earlier ones are used only if they shorten the sum."""
    basis = np.flatnonzero(unexplained[:last] > _EXACT)
    options = [_needed_terms(gram, last, basis, rows)]
    if len(basis) < last:
        options.append(_needed_terms(gram, last, np.arange(last), rows))
    return min(options, key=lambda terms: len(terms) if len(terms) > 1 else np.inf)


def _needed_terms(gram: Floats, last: int, terms: Indices, rows: int) -> Indices:
    """Backward elimination in the regression of column `last` on the `terms`."""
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
    if search.derivable(terms := keys[at].tolist()):
        return at[:0]
    sources = {j for k in terms for j in search.inputs.get(k, [k])} - search.inputs.keys()
    free = np.flatnonzero(np.isin(keys, list(sources)))
    factor = lapack.dpotrf(gram[free][:, free] + _RIDGE * np.eye(len(free)))[0]
    unexplained = np.square(factor.diagonal())
    if not (unexplained < _MOST_UNEXPLAINED).any():
        return at[:0]
    return _needed_terms(gram, free[last := unexplained.argmin()], free[:last], rows)
