"""Rules that the user writes. Python's parser reads them, and nothing is ever run."""

import ast
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pandas as pd

from upwell.runtime.types import Floats, Indices, Mask
from upwell.tables.rules.base import Rule, Search
from upwell.tables.rules.expressions import (
    FUNCTIONS,
    UNITS,
    Cells,
    Expression,
    evaluate,
    solve,
    variables_in,
)
from upwell.tables.rules.formulas import candidates
from upwell.tables.rules.variables import DATE, DURATION, Category, Number, Variable, words

_OPERATORS: dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**", ast.Mod: "%"},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Eq: "==", ast.NotEq: "!=", ast.GtE: ">=", ast.Gt: ">"},
    **{ast.FloorDiv: "//", ast.And: "and", ast.Or: "or"},
}
_SPELLINGS = {"≤": "<=", "≥": ">=", "≠": "!=", "<>": "!=", "=": "==", "^": "**"}
_SPELLINGS |= {"&": " and ", "|": " or ", "\n": " "}
_SPELLINGS |= {word.upper(): word for word in ("if", "then", "and", "or", "not", "in")}
_LONGEST, _DEEPEST = 2000, 200
_ARITIES = dict.fromkeys(FUNCTIONS, range(1, 2)) | {"round": range(1, 3)}
_ARITIES |= dict.fromkeys(("min", "max"), range(2, _DEEPEST))


class BrokenRuleWarning(UserWarning):
    """Real rows break a rule that was declared.

    Attributes
    ----------
    rows : ndarray of int
        Their positions in the table.
    """

    rows: Indices


@dataclass
class Condition(Rule):
    """Any test. A plain inequality has a repair, and others are mended by nearing the parent."""

    test: tuple[str, Expression, Expression]
    text: str = ""

    def __post_init__(self) -> None:
        self.variables = list(dict.fromkeys(variables_in(self.test)))
        solvable = [k for k in self.variables if solve(*self.test[1:], k) is not None]
        self.targets = solvable if self.test[0] in ("<", "<=", ">", ">=") else ()

    def broken(self, cells: Cells, parents: Cells) -> Mask:
        return evaluate(self.test, cells) == 0

    def repair(self, target: int, variable: Variable, cells: Cells, parents: Cells) -> Floats:
        """Mirror the value at the limit."""
        solved = solve(*self.test[1:], target)
        if solved is None or not isinstance(variable, Number):
            return parents[target]
        limit, values, (low, high) = evaluate(solved, cells), cells[target], variable.ends
        excess = np.maximum(np.abs(limit - values), variable.step or 1e-6 * (high - low))
        # On the limit itself only a trial shows the way, since the parent may lie there too.
        above = {k: cells[k] for k in self.variables} | {target: limit + excess}
        up = np.where(limit == values, ~self.broken(above, parents), limit > values)
        room = np.where(up, high, low) - limit
        return limit + np.where(room == 0, 0, np.sign(room) * excess % room)

    def describe(self, variables: Mapping[int, Variable]) -> str:
        return self.text or f" {self.test[0]} ".join(words(x, variables) for x in self.test[1:])


def declare(search: Search, text: str, names: dict[str, Expression]) -> list[Rule]:
    """Add the rules that `text` states. `names` gives the value of each column."""
    try:
        tests = _conjuncts(_Parser(search, names).parse(text))
    except (SyntaxError, ValueError, OverflowError, RecursionError) as error:
        reason = error if isinstance(error, ValueError) else "It is not well formed."
        raise ValueError(
            f"Cannot read the rule {text[:200]!r}. {reason} Rules look like 'end >= start', "
            "'total == a + b' or \"if kind == 'child' then age < 18\"."
        ) from None
    rules: list[Rule] = []
    for test in tests:
        options: list[Rule] = []
        premise, (sign, left, right) = None, test
        match test:
            case "or", ("not", condition), ("==", left, right):
                premise, sign = condition, "=="
        if sign == "==":
            # A column that stands alone on one side is the one to compute.
            order = sorted(variables_in((sign, left, right)), key=lambda k: k not in (left, right))
            solved = {k: solve(left, right, k) for k in order if k in search.numbers}
            readings = candidates(search, solved, again=bool(premise))
            options = [replace(f, text=text, premise=premise) for f in readings if not f.bias]
        options = options or [Condition(test, text)]
        # A looser reading must explain nearly all exceptions, or they are the user's to see.
        broken = [int(each.broken(search.cells, search.cells).sum()) for each in options]
        best = int(np.argmin(broken))
        rules.append(options[best if broken[0] > max(search.dirty, 10 * broken[best]) else 0])
        search.add(rules[-1])
    return rules


def _conjuncts(test: Expression) -> list[tuple[str, Expression, Expression]]:
    if not isinstance(test, tuple) or not any(True for _ in variables_in(test)):
        raise ValueError("It must compare a column with something.")
    if test[0] == "and":
        return _conjuncts(test[1]) + _conjuncts(test[2])
    if test[0] == "or" and test[2][0] == "and":
        return [each for part in test[2][1:] for each in _conjuncts(("or", test[1], part))]
    return [("==", test[1], 0.0) if test[0] == "not" else test]


def _joined(word: str, tests: Iterable[Expression]) -> Expression:
    return reduce(lambda a, b: (word, a, b), tests)


@dataclass
class _Parser:
    search: Search
    names: dict[str, Expression]

    def parse(self, text: str) -> Expression:
        if len(text) > _LONGEST:
            raise ValueError(f"It is longer than {_LONGEST} characters.")
        # Columns become plain identifiers first, since their names may hold spaces or signs.
        present = sorted((n for n in self.names if n.strip() and n in text), key=len, reverse=True)
        reserved = re.compile(r"[\d.]+|if|then|and|or|not|in")
        bare = [re.escape(name) for name in present if not reserved.fullmatch(name)]
        named = rf"(?<![\w.])(?:{'|'.join(bare) or '(?!)'})(?![\w(])"
        spelt = r"[≤≥≠^&|\n]|<>|(?<![<>=!])=(?!=)|\b(?:IF|THEN|AND|OR|NOT|IN)\b"
        pattern = "|".join(["`[^`]*`", named, '"[^"]*"', "'[^']*'", spelt])
        self.used: dict[str, str] = {}
        plain = re.sub(pattern, self._replace, text).strip()
        plain = re.sub(r"^if\b(.*?)\bthen\b(.*)$", r"not (\1) or (\2)", plain)
        tree = ast.parse(plain, mode="eval").body
        if sum(isinstance(node, ast.expr) for node in ast.walk(tree)) > _DEEPEST:
            raise ValueError(f"It has more than {_DEEPEST} parts.")
        return self._test(tree)

    def _replace(self, match: re.Match[str]) -> str:
        if match[0] not in self.names and match[0][0] != "`":
            return _SPELLINGS.get(match[0], match[0])
        self.used[identifier := f"_column_{len(self.used)}"] = match[0].strip("`")
        return identifier

    def _test(self, node: ast.expr) -> Expression:
        match node:
            case ast.BoolOp(op, values):
                return _joined(_OPERATORS[type(op)], map(self._test, values))
            case ast.UnaryOp(ast.Not(), operand):
                return "not", self._test(operand)
            case ast.Compare(left, [ast.NotIn()], listed):
                return "not", self._test(ast.Compare(left, [ast.In()], listed))
            case ast.Compare(left, [ast.In()], [listed]) if items := getattr(listed, "elts", None):
                return _joined("or", [self._compare("==", left, item) for item in items])
            case ast.Compare(left, ops, others) if all(type(op) in _OPERATORS for op in ops):
                signs = [_OPERATORS[type(op)] for op in ops]
                return _joined("and", map(self._compare, signs, [left, *others], others))
            case ast.Name():
                return "!=", self._number(node), 0.0
        raise ValueError("It must compare two things.")

    def _compare(self, sign: str, left: ast.expr, right: ast.expr) -> Expression:
        for column, other, flipped in ((left, right, False), (right, left, True)):
            if not isinstance(column, ast.Name) or not isinstance(k := self._column(column), int):
                continue
            variable, literal = self.search.variables[k], getattr(other, "value", None)
            if not isinstance(variable, Number) and sign in ("==", "!="):
                if isinstance(other, ast.Constant):
                    return sign, self._level(k, literal), 1.0
                if isinstance(other, ast.Name) and isinstance(j := self._column(other), int):
                    labels = [*variable.labels, *self.search.variables[j].labels]
                    codes = pd.factorize(np.char.strip(labels))[0].astype(float)
                    if len(theirs := codes[len(variable.labels) :]):
                        return sign, ("pick", k, codes[: -len(theirs)]), ("pick", j, theirs)
            elif literal and isinstance(literal, str) and variable.role in (DATE, DURATION):
                if variable.role == DURATION:
                    given = pd.Timedelta(literal)
                else:
                    given = pd.Timestamp(literal).tz_localize(None) - pd.Timestamp(0)
                sides = k, given.total_seconds()
                return sign, *(sides[::-1] if flipped else sides)
        # A number beside a time counts days, unless an equation holds in another unit.
        options = [(sign, *self._alike(left, right, unit)) for unit in UNITS]
        if sign != "==" or options[0] == options[1]:
            return options[0]
        gaps = [evaluate(("-", *test[1:]), self.search.cells) for test in options]
        return options[np.nanmedian(np.abs(np.reshape(gaps, (len(gaps), -1))), axis=1).argmin()]

    def _level(self, k: int, literal: object) -> Expression:
        variable, spellings = self.search.variables[k], (str(literal).strip(), f"{literal}.0")
        hits = np.array([label.strip() in spellings for label in variable.labels], float)
        if not hits.any():
            raise ValueError(f"No real row has the level {literal!r} in {variable.name!r}.")
        return "pick", k, hits

    def _alike(self, left: ast.expr, right: ast.expr, unit: str) -> list[Expression]:
        sides = [self._number(left, unit), self._number(right, unit)]
        if not any(map(self._is_time, sides)):
            return sides
        return [side if self._is_time(side) else (unit, side) for side in sides]

    def _is_time(self, expression: Expression) -> bool:
        if isinstance(expression, int):
            return self.search.variables[expression].role in (DATE, DURATION)
        if not isinstance(expression, tuple):
            return False
        if expression[0] in ("/", "//"):
            return self._is_time(expression[1]) and not self._is_time(expression[2])
        passes_on = expression[0] in ("+", "-", "*", "abs", "min", "max", "utc", "date")
        return expression[0] in UNITS or (passes_on and any(map(self._is_time, expression[1:])))

    def _number(self, node: ast.expr, unit: str = "days") -> Expression:
        match node:
            case ast.Constant(int() | float() as value):
                return float(value)
            case ast.Name():
                if not isinstance(k := self._column(node), int):
                    return k
                if not isinstance(variable := self.search.variables[k], Number):
                    name = variable.name
                    raise ValueError(f"{name!r} holds levels. Use == or != with a quoted one.")
                return self.search.operand(k) if k in self.search.numbers else k
            case ast.UnaryOp(ast.USub(), operand):
                return "*", -1.0, self._number(operand, unit)
            case ast.BinOp(left, ast.Add() | ast.Sub() as op, right):
                return _OPERATORS[type(op)], *self._alike(left, right, unit)
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)], self._number(left, unit), self._number(right, unit)
            case ast.Call(ast.Name(name), operands, []) if len(operands) in _ARITIES.get(name, ()):
                values = [self._number(operand, unit) for operand in operands]
                zoned = isinstance(values[0], tuple) and values[0][0] == "utc"
                if zoned and len(values) == 1:  # A date's parts are those of its own clock.
                    values = list(variables_in(values[0]))
                return name, *values
            case ast.Constant(str() as name) if name in self.names:
                return self._number(ast.Name(name))
        functions = ", ".join(FUNCTIONS)
        raise ValueError(f"It may hold only columns, numbers, + - * / ** %, and {functions}.")

    def _column(self, node: ast.Name) -> Expression:
        name = self.used.get(node.id, node.id)
        if name not in self.names:
            known = ", ".join(map(repr, list(self.names)[:12])) + ", ..." * (len(self.names) > 12)
            raise ValueError(f"There is no column {name!r}. The columns are {known}.")
        return self.names[name]


def column_values(variables: Sequence[Variable], names: Sequence[str]) -> dict[str, Expression]:
    """What each name stands for. A column of a one-hot block is looked up from its level."""
    values: dict[str, Expression] = {}
    for k, variable in enumerate(variables):
        values.setdefault(variable.name, k)
        if isinstance(variable, Category):
            for j, cells in zip(variable.columns, variable.patterns.T, strict=True):
                values |= {names[j]: ("pick", k, cells)} if names[j] else {}
    return values
