"""Find a sample's rules, add the declared ones, and plan their repairs."""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import DisjointSet

from upwell.runtime.random import MIXER
from upwell.runtime.types import Floats, Indices, Mask
from upwell.tables.inference import Setting
from upwell.tables.order import RowOrder
from upwell.tables.rules.base import WIDEST, Rule, Search
from upwell.tables.rules.calendars import find_calendars, find_clock_numbers, find_month_lengths
from upwell.tables.rules.declared import BrokenRuleWarning, column_values, declare
from upwell.tables.rules.dependences import find_formulas
from upwell.tables.rules.formulas import Formula, find_date_parts
from upwell.tables.rules.levels import DOUBTFUL, find_level_limits
from upwell.tables.rules.limits import Breach, Limit
from upwell.tables.rules.lookups import find_lookups
from upwell.tables.rules.orders import find_orders
from upwell.tables.rules.rates import find_rates
from upwell.tables.rules.repair import RuleSet
from upwell.tables.rules.screen import may_hold_rules, nearly_empty, probe
from upwell.tables.rules.sweep import RANGES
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

_FEWEST_ROWS, _ROWS_SHOWN = 12, 10


@np.errstate(all="ignore")
def learn_rules(
    raw: Floats,
    valid: ValidValues,
    layout: Layout,
    setting: Setting,
    order: RowOrder,
    texts: Sequence[str],
    growing: dict[int, Hashable],
) -> RuleSet:
    """The rules of the sample whose matrix is `raw`, and those that `texts` declare."""
    columns = np.arange(raw.shape[1])
    labels = ["" if name is None else label_of(name) for name in layout.names] if texts else []
    if len(columns) > WIDEST:
        named = [j for j, name in enumerate(labels) if name and any(name in t for t in texts)]
        wanted = np.isin(valid.cells, valid.cells[named]) if named else columns < 0
        wanted[: WIDEST // 2] = wanted[-WIDEST // 2 :] = True
        wanted[list(layout.clocks)[: WIDEST // 2]] = True
        columns = columns[wanted]
    searching = setting.find_rules and _worth_searching(raw, valid, layout, columns)
    if not (searching or texts or len(valid.steps.columns) or valid.heaps):
        return RuleSet()
    classes = order.classes
    variables, real = read_variables(raw, valid, layout, columns)
    if len(valid.inherited):
        gaps = np.flatnonzero(np.isnan(real).any(axis=1))
        variables += [Variable(variables[k].name, GAPS, levels=np.arange(2.0)) for k in gaps]
        real = np.vstack([real, np.isnan(real[gaps])])
    search = Search(variables, real, np.arange(len(classes)), classes, growing, setting.table_rows)
    for text in texts:
        rules = declare(search, text, column_values(variables, labels))
        broken = np.any([rule.broken(real, real) for rule in rules], axis=0)
        _report(text, np.sort(order.positions[broken]), len(raw), setting.table_rows)
    first_found = len(search.rules)
    if searching and search.size >= _FEWEST_ROWS:
        _find_rules(search)
    related = DisjointSet(range(len(variables)))
    ranked: list[tuple[int, str | Rule]] = [(0, f"{t} (declared)") for t in dict.fromkeys(texts)]
    ranked += [(_rank(rule, related), rule) for rule in search.rules[first_found:]]
    ranked += [(0, text) for text in _steps(valid, variables)]
    listed = [each for _, each in sorted(ranked, key=lambda pair: pair[0])]
    return RuleSet(listed, search, _computed_with_sentinels(search, raw))


def _computed_with_sentinels(search: Search, raw: Floats) -> Mask:
    """The rows that keep a formula with a value taken for a sentinel, as a price of 999."""
    rows = np.zeros(search.size, bool)
    for rule in (each for each in search.rules if isinstance(each, Formula)):
        if (hidden := np.isnan(search.cells[rule.variables]).any(axis=0)).any():
            cells = {k: search.cells[k] for k in rule.variables}
            cells |= {k: raw[:, n.column] for k, n in rule.numbers.items() if n.is_plain}
            complete = ~np.isnan([*cells.values()]).any(axis=0)
            rows |= hidden & complete & ~rule.broken(cells, cells)
    return rows


def _rank(rule: Rule, related: DisjointSet) -> int:
    """Ranges say less than other rules, and less still does one among columns already `related`."""
    first, *others = rule.variables
    if rule.note == DOUBTFUL:
        return 3
    repeats = others and not sum(related.merge(first, k) for k in others)
    if repeats and not (isinstance(rule, Breach) or (rule.derives and first in rule.targets)):
        return 2
    return int(isinstance(rule, Limit) and rule.kind == RANGES)


def _worth_searching(raw: Floats, valid: ValidValues, layout: Layout, columns: Indices) -> bool:
    if layout.others or layout.clocks or valid.dates:
        return True
    varied = columns[(valid.low < valid.high)[columns]]
    if nearly_empty(cells := probe(raw, varied)):
        return False
    has_levels = len(valid.few_valued) or len(valid.blocks.columns) or valid.hidden.any()
    return bool(has_levels) or may_hold_rules(cells)


def _find_rules(search: Search) -> None:
    distinct = _without_copies(search)
    find_calendars(distinct)
    find_clock_numbers(distinct)
    find_date_parts(distinct)
    find_lookups(distinct, among_levels=True)
    find_formulas(distinct)
    find_rates(distinct)
    find_month_lengths(distinct)
    find_lookups(distinct, among_levels=False)
    # Copies cannot show that a table has rules. Where it has, they show which rows are usual.
    trial = replace(distinct, rules=[*search.rules])
    for find in (find_orders, find_level_limits) if distinct is not search else ():
        if not trial.rules:
            find(trial)
    if trial.rules or distinct is search:
        find_orders(search)
        find_level_limits(search)


def _without_copies(search: Search) -> Search:
    """A copy would confirm any rule that its row keeps. Among levels, rows repeat by chance."""
    free = [k for k, each in enumerate(search.variables) if not each.carried]
    if all(search.variables[k].levels is not None for k in free):
        return search
    hashes = search.classes.astype(np.uint64)
    for bits in search.cells[free].view(np.uint64):
        hashes = hashes * MIXER + (bits ^ (bits >> 32))
    twins, distinct = pd.factorize(hashes)
    if not 64 < len(distinct) < search.size:
        return search
    rows = np.flatnonzero(np.diff(np.maximum.accumulate(twins), prepend=-1))  # each first of twins
    cells, classes = search.cells.take(rows, axis=1), search.classes[rows]
    return replace(search, cells=cells, twins=twins, classes=classes)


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
                text = f"is a multiple of {step / grid:.10g}"
                text += f", plus {phase / grid:.10g}" * bool(phase)
                text = f"ends in {str(phase / grid)[1:]}" if phase and step == grid else text
                timed = f"moves in steps of {show_duration(number.step)}"
                phrases.append(f"{number.name} {text if number.role == NUMBER else timed}")
    return phrases


def _report(text: str, rows: Indices, sample_rows: int, table_rows: int) -> None:
    if len(rows):
        listed = ", ".join(map(str, rows[:_ROWS_SHOWN])) + ", ..." * (len(rows) > _ROWS_SHOWN)
        among = "real rows" if sample_rows == table_rows else "sampled real rows"
        warning = BrokenRuleWarning(
            f"The rule {text!r} is broken by {len(rows):,} of {sample_rows:,} {among}: "
            f"row{'s' * (len(rows) > 1)} {listed} (counting from 0). They stay as they are."
        )
        warning.rows = rows
        warnings.warn(warning, stacklevel=3)
