"""Find a sample's rules, add the declared ones, and plan their repairs."""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from upwell.runtime.types import Floats, Indices, Mask
from upwell.tables.order import RowOrder
from upwell.tables.rules.base import DIRTY_SHARE, Rule, Search
from upwell.tables.rules.calendars import find_calendars
from upwell.tables.rules.declared import BrokenRuleWarning, column_values, declare
from upwell.tables.rules.formulas import find_date_parts, find_formulas
from upwell.tables.rules.levels import find_level_limits, find_lookups
from upwell.tables.rules.orders import find_orders
from upwell.tables.rules.repair import RuleSet, plan
from upwell.tables.rules.variables import (
    GAPS,
    NUMBER,
    Layout,
    Number,
    Variable,
    label_of,
    read_variables,
    show_duration,
)
from upwell.tables.validity import ValidValues

_END_COLUMNS = 128
"""Of a wider matrix, so many columns at each end are searched for rules across columns."""
_FEWEST_ROWS, _ROWS_SHOWN = 12, 10
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Request:
    """Which rules are wanted, and for which rows."""

    declared: Sequence[str]
    search: bool
    order: RowOrder
    growing: dict[int, Hashable]
    table_rows: int


def learn_rules(raw: Floats, valid: ValidValues, layout: Layout, request: Request) -> RuleSet:
    """The rules of the sample whose matrix is `raw`."""
    columns, names = np.arange(raw.shape[1]), layout.names
    labels = ["" if name is None else label_of(name) for name in names] if request.declared else []
    named = [
        j
        for j, name in enumerate(labels)
        if name and any(name in text for text in request.declared)
    ]
    if len(columns) > 2 * _END_COLUMNS:
        wanted = np.isin(valid.cells, valid.cells[named]) | np.isin(
            columns, list(layout.clocks)[:_END_COLUMNS]
        )
        columns = columns[
            wanted | (columns < _END_COLUMNS) | (columns >= len(columns) - _END_COLUMNS)
        ]
    variables, real = read_variables(raw, valid, layout, columns)
    if len(valid.inherited):
        gaps = np.flatnonzero(np.isnan(real).any(axis=0))
        variables += [Variable(variables[k].name, GAPS, levels=np.arange(2.0)) for k in gaps]
        real = np.hstack([real, np.isnan(real[:, gaps])])
    classes, declared = request.order.classes, {}
    with np.errstate(all="ignore"):
        rows = _without_copies(real, variables, classes)
        search = Search(variables, real[rows], classes[rows], request.growing, request.table_rows)
        for text in request.declared:
            declared[text] = declare(search, text, column_values(variables, labels))
            _report(text, declared[text], real, request)
        first_found = len(search.rules)
        # Where every column is nearly empty, all that is not 0 would pass for dirt.
        filled = (
            each.role != GAPS and np.count_nonzero(np.abs(column) > 0) > DIRTY_SHARE * len(real)
            for each, column in zip(variables, real.T, strict=True)
        )
        if request.search and len(search.rows) >= _FEWEST_ROWS and any(filled):
            find_calendars(search)
            find_date_parts(search)
            find_lookups(search, among_levels=True)
            find_formulas(search)
            find_lookups(search, among_levels=False)
            find_orders(search)
            find_level_limits(search)
        # Formulas and lookups say most, and what relates a column to its own inputs least.
        ranked = [(0, f"{text} (declared)") for text in declared]
        ranked += [(2, text) for text in _steps(valid, variables)]
        exempt: list[Mask | None] = [None] * first_found
        for rule in search.rules[first_found:]:
            broken = rule.broken(real.T, real.T)
            spared = search.exempt_classes(broken[rows]) if broken.any() else []
            broken |= np.isin(classes, spared) if spared else False
            exempt.append(broken if broken.any() else None)
            others = " and ".join(repr(request.growing[code]) for code in spared)
            text = rule.describe(variables) + f" (not in class {others})" * bool(spared)
            implied = any(search.inputs.get(k, set()) & {*rule.variables} for k in rule.variables)
            ranked.append((1 if rule.derives else 2 + implied, text))
    descriptions = [text for _, text in sorted(ranked, key=lambda pair: pair[0])]
    if not search.rules:
        return RuleSet(descriptions)
    used = sorted({k for rule in search.rules for k in rule.variables})
    return RuleSet(
        descriptions,
        plan(search, exempt),
        {k: variables[k] for k in used},
        {k: real[:, k].copy() for k in used},
        search.inputs,
    )


def _without_copies(
    real: Floats, variables: Sequence[Variable], classes: Indices
) -> Indices | slice:
    """The rows that are evidence. A copy of a row would confirm any rule that the row keeps.

    In a table of levels alone, rows repeat by chance, and all of them count.
    """
    measured = [k for k, each in enumerate(variables) if each.levels is None and not each.carried]
    free = [k for k, each in enumerate(variables) if not each.carried]
    for columns in (measured[:4], free) if measured else ():  # A few columns usually settle it.
        bits = np.column_stack([real[:, columns], classes]).view(np.uint64)
        hashes = (bits ^ (bits >> 32)) @ np.cumprod(np.full(bits.shape[1], _MIXER))
        distinct = 1 + np.count_nonzero(np.diff(np.sort(hashes)))
        if distinct == len(real):
            break
        if columns is free and distinct > 64:
            return np.sort(np.unique(hashes, return_index=True)[1])
    return slice(None)


def _steps(valid: ValidValues, variables: Sequence[Variable]) -> list[str]:
    """The steps and heaps in words. `ValidValues` rounds to them."""
    phrases, stepped = [], set(valid.steps.columns.tolist())
    heaped = {heap.column for heap in valid.heaps}
    for number in variables if stepped or heaped else ():
        if isinstance(number, Number) and number.column in heaped:
            phrases.append(f"{number.name} heaps on a few values")
        if isinstance(number, Number) and number.column in stepped:
            grid, step, phase = number.lattice
            # Floats such as 0.30000000000000004 need a finer grid, which the step only undoes.
            if step > 1 and not (phase == 0 and grid % step == 0 and np.log10(step) % 1 == 0):
                text = (
                    f"is a multiple of {step / grid:.10g}"
                    + f", plus {phase / grid:.10g}" * bool(phase)
                )
                text = f"ends in {str(phase / grid)[1:]}" if phase and step == grid else text
                timed = f"moves in steps of {show_duration(number.step)}"
                phrases.append(f"{number.name} {text if number.role == NUMBER else timed}")
    return phrases


def _report(text: str, rules: Sequence[Rule], real: Floats, request: Request) -> None:
    broken = np.any([rule.broken(real.T, real.T) for rule in rules], axis=0)
    if len(rows := np.sort(request.order.positions[broken])):
        listed = ", ".join(map(str, rows[:_ROWS_SHOWN])) + ", ..." * (len(rows) > _ROWS_SHOWN)
        among = "real rows" if len(real) == request.table_rows else "sampled real rows"
        warning = BrokenRuleWarning(
            f"The rule {text!r} is broken by {len(rows):,} of {len(real):,} {among}: "
            f"row{'s' * (len(rows) > 1)} {listed} (counting from 0). They stay as they are."
        )
        warning.rows = rows
        warnings.warn(warning, stacklevel=2)
