"""Choosing a column's notation from its cells, and saying where they leave doubt."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from upwell.tables.notations.base import LIMIT, Boolean, Notation, Typed, Written
from upwell.tables.notations.dates import Date, guess_dates
from upwell.tables.notations.numerals import decimal_marks, guess_numbers

MISSING = (
    *("", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "<null>", "\\N"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
)
# Among words these may be values. Among numbers, dates or booleans they cannot.
MISSING_UNLESS_TEXT = ("-", "--", "–", "—", ".", "None", "none", "na", "n.a.", "NAN", "NaT", "Null")
_EXAMPLES, _MOST_MARKS = 200, 10
_CODE = re.compile(r"0[0-9]+|0[0-9]{2,}\.[0-9]+|0x[0-9A-Fa-f]+|[0-9]{19,}|\+[0-9 ]{8,}")
_DOTTED = re.compile(r"(?m)^\D*[1-9]\d{0,2}(\.\d{3})+\D*$")
"""A cell such as 1.234, whose points could mark thousands."""
_LIMIT = re.compile(LIMIT + r"-?[0-9.,]+\D{0,10}")


@dataclass(frozen=True)
class Hints:
    """What is known of a column beyond its cells."""

    missing: tuple[str, ...] = ()
    decimal: str | None = None
    date_format: str | None = None
    numeric: bool = False
    """The user said that it holds numbers."""


class Doubt(ValueError):
    """The cells can be read in more than one way."""


class DecimalDoubt(Doubt):
    """A point or comma could mark decimals or thousands."""


class _Fit(NamedTuple):
    notation: Typed
    values: pa.Array
    strays: pa.Array
    """The distinct cells that do not fit."""


def _indent(texts: pa.Array) -> str:
    first = texts[:_EXAMPLES]
    return " " if pc.starts_with(first, " ").true_count > len(first) / 2 else ""


def as_words(texts: pa.Array, missing: Sequence[str]) -> Written:
    """Read `texts` as words, of which `missing` stand for none."""
    notation = Notation(missing=("", *missing), indent=_indent(texts))
    return Written(notation, texts, notation.parse(texts))


def infer(texts: pa.Array, hints: Hints) -> Written:
    """Read `texts` as booleans, dates, numbers or else words. Raises `Doubt` if it is unclear."""
    missing = (*hints.missing, *MISSING, *MISSING_UNLESS_TEXT)
    cells = Notation(missing=missing).cells(texts)
    present = cells.drop_null()
    examples = present[:: 1 + len(present) // 2000].unique()[:_EXAMPLES].to_pylist()
    fits = _fits(cells, examples, hints)
    if fits and len(fits[0].strays):  # Late cells may show decimals, a sign or a finer time.
        examples += fits[0].strays[:_EXAMPLES].to_pylist()
        fits = _fits(cells, examples, hints)
    if fits and not hints.numeric:
        _refuse_mixture(fits)
    if not fits or not (hints.numeric or _strays_are_marks(fits[0], present)):
        # Beside DE and FR, or EMEA and APAC, NA is Namibia or North America.
        codes = bool(examples) and all(re.fullmatch("[A-Z][A-Z_&/-]{1,7}", e) for e in examples)
        return as_words(texts, [*hints.missing, *(m for m in MISSING if m != "NA" or not codes)])
    _refuse_ties(fits, examples)
    notation, values, strays = fits[0]
    marks = tuple(strays.to_pylist())
    notation = replace(notation, missing=missing, marks=marks, indent=_indent(texts))
    return Written(notation, texts, values)


def _guesses(examples: list[str], hints: Hints) -> Sequence[Typed]:
    lines = "\n".join(examples)
    if not re.search("[0-9]", lines):
        return [Boolean()] if {cell.lower() for cell in examples} <= {"true", "false"} else []
    dates = guess_dates(examples, hints.date_format)
    # A code or two among decimals is a slip of the hand, but among whole numbers a postcode.
    slips = len(examples) / 50 if re.search("[0-9][.,][0-9]", lines) else 0
    if sum(map(bool, map(_CODE.fullmatch, examples))) > slips and not hints.numeric:
        return dates
    points = hints.decimal or (".," if "," in lines or _DOTTED.search(lines) else ".")
    return [*dates, *guess_numbers(examples, points, hints.numeric)]


def _fits(cells: pa.Array, examples: list[str], hints: Hints) -> list[_Fit]:
    """How well each likely notation fits, the best and its rivals of the same type."""
    fits = []
    for guess in _guesses(examples, hints) if examples else ():
        if guess.values(pa.array(examples)).null_count < len(examples):
            values = guess.values(cells)
            strays = cells.filter(pc.and_(cells.is_valid(), values.is_null())).unique()
            fits.append(_Fit(guess, values, strays))
    fits.sort(key=lambda fit: len(fit.strays))
    return [fit for fit in fits if type(fit.notation) is type(fits[0].notation)]


def _strays_are_marks(fit: _Fit, present: pa.Array) -> bool:
    """Whether the cells that do not fit are marks among measurements, and not levels."""
    if not len(fit.strays):
        return True
    words = sum(not _LIMIT.fullmatch(mark) for mark in fit.strays[:2000].to_pylist())
    # Whole numbers beside a word, as in 0, 1, 2, 3+, are levels unless there are many.
    least = 10 if pa.types.is_integer(fit.values.type) else 3
    fitting = len(present.unique()) - len(fit.strays)
    return words <= _MOST_MARKS and fitting >= max(least, 4 * words - 1)


def _refuse_mixture(fits: list[_Fit]) -> None:
    """The cells that the best notation leaves must not be mostly in a rival one."""
    notation, _, strays = fits[0]
    for rival in fits[1:]:
        rescued = strays.filter(pc.invert(pc.is_in(strays, rival.strays)))
        if 2 * len(rescued) >= len(strays) > 0:
            option = "--date-format" if isinstance(notation, Date) else "--decimal"
            raise Doubt(
                f"{rescued[0].as_py()!r} is written in another way than the other cells. "
                f"Correct it, or name the usual way with {option}"
            )


def _refuse_ties(fits: list[_Fit], examples: list[str]) -> None:
    """Two notations must not fit equally well and give different values."""
    best = fits[0]
    for notation, values, _ in (fit for fit in fits[1:] if len(fit.strays) == len(best.strays)):
        if isinstance(notation, Date) and isinstance(best.notation, Date):
            if notation.pattern[:2] != best.notation.pattern[:2] and "%m" in notation.pattern:
                raise Doubt(
                    f"dates such as {examples[0]!r} could have the day or the month first. "
                    f"Pass --date-format '{best.notation.pattern}' or '{notation.pattern}'"
                )
        elif values.cast(pa.float64(), safe=False) != best.values.cast(pa.float64(), safe=False):
            example = next(cell for cell in examples if "." in cell or "," in cell)
            raise DecimalDoubt(
                f"{example!r} could have decimals or thousands. "
                "Pass --decimal . or --decimal , to say which is the decimal mark"
            )


def infer_all(
    columns: dict[str, tuple[pa.Array, Hints]], point_is_usual: bool = True
) -> dict[str, Written | Doubt]:
    """Read a table's columns of text. Those that show their decimal mark decide for the others."""

    def attempt(texts: pa.Array, hints: Hints) -> Written | Doubt:
        try:
            return infer(texts, hints)
        except Doubt as doubt:
            return doubt

    read = {name: attempt(*column) for name, column in columns.items()}
    shown = decimal_marks([each.notation for each in read.values() if isinstance(each, Written)])
    for name, (texts, hints) in columns.items():
        if not isinstance(read[name], DecimalDoubt):
            continue
        if len(shown) == 1:
            read[name] = attempt(texts, replace(hints, decimal=min(shown)))
        elif point_is_usual and not pc.match_substring(texts, ",").true_count:
            read[name] = attempt(texts, replace(hints, decimal="."))
    return read
