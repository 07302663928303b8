"""Choosing a column's notation from its cells, and saying where they leave doubt."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from upwell.tables.notations.base import Boolean, Notation, Typed, Written, among
from upwell.tables.notations.dates import Date, guess_dates
from upwell.tables.notations.numerals import Number, guess_numbers

MISSING = (
    *("", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "<null>", "\\N"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
)
# Among words these may be values. Among numbers, dates or booleans they cannot.
MISSING_UNLESS_TEXT = ("-", "--", "–", "—", ".", "None", "none", "na", "n.a.", "NAN", "NaT", "Null")
_EXAMPLES, _MOST_MARKS = 200, 10
_CODE = re.compile(r"0[0-9]+|0[0-9]{2,}\.[0-9]+|0x[0-9A-Fa-f]+|[0-9]{19,}|\+[0-9 ]{8,}")
_LIMIT = re.compile(r"[<>≤≥]=?\s*-?[0-9.,]+\D{0,10}")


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

    def __init__(self, problem: str, remedy: str) -> None:
        super().__init__(f"{problem} {remedy}")
        self.remedy = remedy


class _Fit(NamedTuple):
    notation: Typed
    values: pa.Array
    strays: pa.Array
    """The distinct cells that do not fit."""


def as_words(texts: pa.Array, missing: Sequence[str]) -> Written:
    """Read `texts` as words, of which `missing` stand for none."""
    indented = pc.starts_with(texts[:_EXAMPLES], " ").true_count > min(len(texts), _EXAMPLES) / 2
    notation = Notation(missing=("", *missing), indent=" " * indented)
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
    if not fits or not _few_strays(fits, present, hints):
        # Beside DE and FR, or EMEA and APAC, NA is Namibia or North America.
        codes = bool(examples) and all(re.fullmatch("[A-Z][A-Z_&/-]{1,7}", e) for e in examples)
        return as_words(texts, [*hints.missing, *(m for m in MISSING if m != "NA" or not codes)])
    _refuse_rivals(fits, examples)
    notation, values, strays = fits[0]
    indent = as_words(texts[:_EXAMPLES], ()).notation.indent
    marks = tuple(strays.to_pylist())
    return Written(replace(notation, missing=missing, marks=marks, indent=indent), texts, values)


def _fits(cells: pa.Array, examples: list[str], hints: Hints) -> list[_Fit]:
    """How well each likely notation fits, the best first."""
    guesses: list[Typed] = []
    if examples and {cell.lower() for cell in examples} <= {"true", "false"}:
        guesses = [Boolean()]
    elif re.search("[0-9]", lines := "\n".join(examples)):
        guesses += guess_dates(examples, hints.date_format)
        # A code or two among decimals is a slip of the hand, but among whole numbers a postcode.
        codes = sum(map(bool, map(_CODE.fullmatch, examples)))
        if hints.numeric or codes <= len(examples) / 50 * bool(re.search("[0-9][.,][0-9]", lines)):
            plain = "," not in lines and not re.search(r"(?m)^\D*[1-9]\d{0,2}(\.\d{3})+\D*$", lines)
            guesses += guess_numbers(examples, hints.decimal or ".,"[: 2 - plain], hints.numeric)
    fits = []
    for guess in guesses:
        if guess.values(pa.array(examples)).null_count < len(examples):
            values = guess.values(cells)
            strays = cells.filter(pc.and_(cells.is_valid(), values.is_null())).unique()
            fits.append(_Fit(guess, values, strays))
    return sorted(fits, key=lambda fit: len(fit.strays))


def _few_strays(fits: list[_Fit], present: pa.Array, hints: Hints) -> bool:
    """Whether the cells that do not fit are marks among measurements, and not levels."""
    notation, _, strays = fits[0]
    if not len(strays) or hints.numeric:
        return True
    fitting = len(present.unique()) - len(strays)
    marks = strays[: 10 * _EXAMPLES].to_pylist()
    for rival in fits[1:]:
        rescued = rival.notation.values(pa.array(marks)).drop_null()
        if type(rival.notation) is type(notation) and 2 * len(rescued) >= len(marks):
            stray = strays.filter(pc.invert(among(strays, rival.strays.to_pylist())))[0].as_py()
            option = "--date-format" if isinstance(notation, Date) else "--decimal"
            problem = f"{stray!r} is written in another way than the other cells."
            raise Doubt(problem, f"Correct it, or name the usual way with {option}")
    words = sum(not _LIMIT.fullmatch(mark) for mark in marks)
    # Whole numbers beside a word, as in 0, 1, 2, 3+, are levels unless there are many.
    least = 10 if isinstance(notation, Number) and notation.whole else 3
    return words <= _MOST_MARKS and fitting >= max(least, 4 * words - 1)


def _refuse_rivals(fits: list[_Fit], examples: list[str]) -> None:
    """Two notations must not fit equally well and give different values."""
    best = fits[0]
    for notation, values, strays in fits[1:]:
        if len(strays) > len(best.strays) or type(notation) is not type(best.notation):
            continue
        if isinstance(notation, Date) and isinstance(best.notation, Date):
            if notation.pattern[:2] != best.notation.pattern[:2] and "%m" in notation.pattern:
                raise Doubt(
                    f"dates such as {examples[0]!r} could have the day or the month first.",
                    f"Pass --date-format '{best.notation.pattern}' or '{notation.pattern}'",
                )
        elif values.cast(pa.float64(), safe=False) != best.values.cast(pa.float64(), safe=False):
            example = next(cell for cell in examples if "." in cell or "," in cell)
            raise Doubt(
                f"{example!r} could have decimals or thousands.",
                "Pass --decimal . or --decimal , to say which is the decimal mark",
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
    notations = [each.notation for each in read.values() if isinstance(each, Written)]
    numbers = [each for each in notations if isinstance(each, Number)]
    shown = {each.point for each in numbers if not each.whole or each.thousands in (".", ",")}
    for name, (texts, hints) in columns.items():
        if isinstance(doubt := read[name], Doubt) and doubt.remedy.startswith("Pass --decimal"):
            usual = point_is_usual and not pc.match_substring(texts, ",").true_count
            if decimal := "".join(shown) if len(shown) == 1 else "." * usual:
                read[name] = attempt(texts, replace(hints, decimal=decimal))
    return read
