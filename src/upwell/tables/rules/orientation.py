"""Which variable each equation computes, where equations share their variables.

Taken as they are found, equations may compute a price from a total, and leave the next total with
no variable to compute. Only a copy of the parent would then keep them all.
"""

from collections import Counter
from copy import copy
from dataclasses import replace

import numpy as np

from upwell.runtime.types import Floats, Mask
from upwell.tables.rules.base import Search
from upwell.tables.rules.equations import FAIRLY_FINE, FINE, Equation
from upwell.tables.rules.formulas import Formula

_MOST_BROKEN, _TRIED_FREE = 0.5, 12
_MOST_KEPT = 10
"""Of the formulas that only the parent's values can keep. More would make whole rows copies."""
_Breaches = list[tuple[Formula, Mask]]
_Terms = dict[Equation, set[int]]


def reorient(search: Search, found: dict[Equation, Formula]) -> None:
    """Keep the best of the plan as found and two new ones."""
    best, breaches = search, _breaches(search)
    for within in (FINE, FAIRLY_FINE):
        if any(faults := (_blamed_cells(breaches), _levels(best))):
            torn = _torn(search, _sharing(found), within)
            if (_blamed_cells(own := _breaches(torn)), _levels(torn)) < faults:
                best, breaches = torn, own
    rules, inputs = list(best.rules), dict(best.inputs)
    failing = (formula for formula, rows in breaches if rows.mean() > _MOST_BROKEN)
    if len(hopeless := [each for each in failing if not (each.targets or each.text)]) > _MOST_KEPT:
        rules = [rule for rule in rules if not any(rule is each for each in hopeless)]
    search.rules[:] = rules  # The search of all rows shares these two.
    search.inputs.clear()
    search.inputs.update(inputs)


def _sharing(found: dict[Equation, Formula]) -> dict[Equation, Formula]:
    """An equation that shares no variable is best as it was found."""
    uses = Counter(k for each in found for k in each.terms)
    return {each: f for each, f in found.items() if any(uses[k] > 1 for k in each.terms)}


def _torn(search: Search, found: dict[Equation, Formula], within: float) -> Search:
    """Free one variable at a time, and compute all that then follows, by the shortest equations.

    This is tearing, as simulators of equation systems know it.
    """
    plan = replace(search, rules=[], inputs={})
    for rule in search.rules:
        if not any(rule is formula for formula in found.values()):
            plan.add(copy(rule))
    readings = {each: _readings(plan, each, within, not found[each].loose) for each in found}
    targets = {each: set(own) for each, own in readings.items()}
    unknown = {each: set(each.terms) for each in sorted(found, key=lambda each: len(each.terms))}
    spare = []
    while unknown:
        if ready := _ready(unknown, targets):
            equation = ready[0]
            (settled,) = unknown.pop(equation)
            plan.add(readings[equation][settled])
            if settled not in equation.finest():
                spare.append(equation)
        else:
            settled = _best_freed(unknown, targets)
        spare += [each for each, terms in unknown.items() if terms == {settled}]
        unknown = _without(unknown, {settled})
    # If the plan is right, these follow from the others. A coarse term's formula would hide it.
    for each in spare:
        strictest = (formula for k, formula in readings[each].items() if k in each.finest())
        plan.add(copy(next(strictest, found[each])))
    return plan


def _readings(plan: Search, equation: Equation, within: float, exact: bool) -> dict[int, Formula]:
    """By variable, the formulas for it that the real rows keep."""
    options = equation.finest(within).intersection(plan.derivable(equation.terms))
    tried = {k: equation.accept(replace(plan, rules=[], inputs={}), [k], exact) for k in options}
    return {k: formula for k, formula in tried.items() if formula}


def _ready(unknown: _Terms, targets: _Terms) -> list[Equation]:
    return [each for each, terms in unknown.items() if len(terms) == 1 and terms <= targets[each]]


def _without(unknown: _Terms, settled: set[int]) -> _Terms:
    return {each: rest for each, terms in unknown.items() if (rest := terms - settled)}


def _best_freed(unknown: _Terms, targets: _Terms) -> int:
    """A variable that no equation can compute, or else the one from which most others follow."""
    waiting = Counter(k for terms in unknown.values() for k in terms)
    computing = Counter(k for each, terms in unknown.items() for k in terms & targets[each])
    likely = sorted(
        waiting, key=lambda k: (computing[k] > 0, computing[k] - waiting[k], -waiting[k])
    )

    def followers(k: int) -> int:
        rest, count = _without(unknown, {k}), 0
        while settled := {min(rest[each]) for each in _ready(rest, targets)}:
            rest, count = _without(rest, settled), count + len(settled)
        return count

    if not computing[likely[0]]:
        return likely[0]
    # A total is exact if it is computed from its price, but not the other way round.
    finest = Counter(each.terms[each.coarseness.argmin()] for each in unknown)
    return max(likely[:_TRIED_FREE], key=lambda k: (followers(k), -finest[k]))


def _breaches(plan: Search) -> _Breaches:
    """The rows that still break each formula, once real rows have moved and been computed anew."""
    real, formulas = plan.spread_rows, [each for each in plan.rules if isinstance(each, Formula)]
    cells = real.copy()

    def move(k: int, values: Floats) -> None:
        gaps, step = np.nan_to_num(values - real[k], posinf=0, neginf=0), plan.numbers[k].step
        cells[k] = real[k] + (np.rint(gaps / step) * step if step else gaps)

    for k in {k for each in formulas for k in each.variables if k in plan.numbers}:
        move(k, 0.75 * real[k] + 0.25 * np.roll(real[k], 1 + k))  # each towards another row
    for each in sorted(formulas, key=lambda each: len(plan.inputs.get(each.target, ()))):
        for k in plan.numbers.keys() & each.targets:
            move(k, each.repair(k, plan.numbers[k], cells, real))
    return [(each, each.broken(cells, real)) for each in formulas]


def _levels(plan: Search) -> int:
    """How many few-valued variables are computed. Their rounding lets the other terms stray."""
    return sum(plan.variables[k].levels is not None for k in plan.inputs)


def _blamed_cells(breaches: _Breaches) -> int:
    blamed: dict[int, Mask] = {}
    for formula, rows in breaches:
        blamed |= {k: rows | blamed.get(k, False) for k in formula.variables}
    return int(np.count_nonzero([*blamed.values()]))
