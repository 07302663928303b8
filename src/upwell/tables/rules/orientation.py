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
from upwell.tables.rules.equations import Equation
from upwell.tables.rules.formulas import Formula

_MOST_BROKEN, _TRIED_FREE = 0.5, 12
_Breaches = list[tuple[Formula, Mask]]
_Terms = dict[Equation, set[int]]


def reorient(search: Search, found: dict[Equation, Formula]) -> None:
    """Keep the better of the plan as found and a new one, less what only copies could keep."""
    plans = [(plan, _breaches(plan)) for plan in (_torn(search, found), search)]
    best, breaches = min(plans, key=lambda pair: _blamed_cells(pair[1]))
    rules, inputs = list(best.rules), dict(best.inputs)
    for formula, rows in breaches:
        if rows.mean() > _MOST_BROKEN and not (formula.targets or formula.text):
            rules = [rule for rule in rules if rule is not formula]
    search.rules[:] = rules  # The search of all rows shares these two.
    search.inputs.clear()
    search.inputs.update(inputs)


def _torn(search: Search, found: dict[Equation, Formula]) -> Search:
    """Free one variable at a time, and compute all that then follows, by the shortest equations.

    This is tearing, as simulators of equation systems know it.
    """
    plan = replace(search, rules=[], inputs={})
    for rule in search.rules:
        if not any(rule is formula for formula in found.values()):
            plan.add(copy(rule))
    targets = {each: each.finest.intersection(plan.derivable(each.terms)) for each in found}
    unknown = {each: set(each.terms) for each in sorted(found, key=lambda each: len(each.terms))}
    spare = []
    while unknown:
        if not (ready := _ready(unknown, targets)):
            settled = _best_freed(unknown, targets)
        elif ready[0].accept(plan, [settled := min(unknown[ready[0]])]):
            del unknown[ready[0]]
        else:
            targets[ready[0]].remove(settled)
            continue
        spare += [each for each, terms in unknown.items() if terms == {settled}]
        unknown = _without(unknown, {settled})
    for each in spare:  # If the plan is right, these follow from the others.
        plan.add(copy(found[each]))
    return plan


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

    return max(likely[:_TRIED_FREE], key=followers) if computing[likely[0]] else likely[0]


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


def _blamed_cells(breaches: _Breaches) -> int:
    blamed: dict[int, Mask] = {}
    for formula, rows in breaches:
        blamed |= {k: rows | blamed.get(k, False) for k in formula.variables}
    return int(np.count_nonzero([*blamed.values()]))
