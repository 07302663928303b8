"""Choosing a column's notation from its cells, and saying where they leave doubt."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from upwell.tables.notations.base import Boolean, Notation, Typed, Written
from upwell.tables.notations.dates import Date, guess_dates
from upwell.tables.notations.durations import guess_durations
from upwell.tables.notations.numerals import LIMIT, decimal_marks, guess_numbers

MISSING = (
    *("", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "<null>", "\\N"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
)
# Among words these may be values. Among numbers, dates or booleans they cannot.
MISSING_UNLESS_TEXT = ("-", "--", "–", "—", ".", "None", "none", "na", "n.a.", "NAN", "NaT", "Null")
_EXAMPLES, _MOST_MARKS = 200, 10
_CODE = re.compile(r"(?m)^(0[0-9]+|0[0-9]{2,}\.[0-9]+|0x[0-9A-Fa-f]+|[0-9]{19,}|\+[0-9 ]{8,})$")
_AMOUNT = r"^[-+0-9][0-9]{4,}[.,][0-9]+$"
"""Wider before the point than a diagnosis, a tariff line or a census tract."""
_OTHER_POINT = re.compile(r"(?m),|^\D*[1-9]\d{0,2}(\.\d{3})+\D*$")
"""A comma, or a cell such as 1.234, whose points could mark thousands."""
_PLAIN_DECIMALS = re.compile(r"(?=(?s:.*?)\.(?!\d{3}\b))(-?\d++(\.\d++)?(\n|$))++")
"""Lines such as 1.5 and -2, with a point that marks no thousands. They have no other reading."""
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
    present = (cells := Notation(missing=missing).cells(texts)).drop_null()
    distinct = (sample := present[:: 1 + len(present) // 2000]).unique()
    examples = distinct[:_EXAMPLES].to_pylist()
    # Zeros in front pad an amount, which seldom repeats unless it is 0, but are part of a code.
    above_zero = pc.match_substring_regex(sample, "[1-9]").true_count
    amounts = pc.match_substring_regex(distinct, _AMOUNT).true_count > above_zero / 2

    def fit() -> list[Written]:
        """The likely notations, best first. Each has as marks the cells that do not fit it."""
        fits, guesses = [], _guesses(examples, hints, hints.numeric or amounts) if examples else ()
        misfits = [guess.values(pa.array(examples, pa.string())).null_count for guess in guesses]
        for guess, count in zip(guesses, misfits, strict=True):
            if count < (len(examples) if min(misfits) else 1):
                values = guess.values(cells)
                marks = tuple(cells.filter(values.is_null()).unique().drop_null().to_pylist())
                notation = replace(guess, missing=missing, marks=marks, indent=_indent(texts))
                fits.append(Written(notation, texts, values))
        return sorted(fits, key=lambda each: len(each.notation.marks))

    if (fits := fit()) and fits[0].notation.marks:
        examples += fits[0].notation.marks[:_EXAMPLES]  # They may show decimals or a finer time.
        fits = fit()
    usable = fits and (hints.numeric or _marks_are_few(fits[0], present))
    for rival in (each for each in fits[1:] if type(each.notation) is type(fits[0].notation)):
        left, by_rival = set(fits[0].notation.marks), set(rival.notation.marks)
        if not hints.numeric and 2 * len(left - by_rival) >= len(left) > 0:
            option = "--date-format" if isinstance(rival.notation, Date) else "--decimal"
            raise Doubt(
                f"{min(left - by_rival)!r} is written in another way than the other cells. "
                f"Correct it, or name the usual way with {option}"
            )
        if usable and len(by_rival) == len(left):
            _refuse_tie(fits[0], rival, examples)
    percent = usable and "%" in getattr(fits[0].notation, "suffix", "")
    if percent and (share := re.search(r"(?m)^-?0?[.,]0*[1-9][0-9]*$", "\n".join(examples))):
        raise Doubt(f"{share[0]!r} could be a share among percentages. Write it like the others")
    # Beside DE and FR, or EMEA and APAC, NA is Namibia or North America.
    codes = bool(examples) and all(re.fullmatch("[A-Z][A-Z_&/-]{1,7}", each) for each in examples)
    among_words = [*hints.missing, *(each for each in MISSING if each != "NA" or not codes)]
    return fits[0] if usable else as_words(texts, among_words)


def _guesses(examples: list[str], hints: Hints, padded: bool) -> Sequence[Typed]:
    lines = "\n".join(examples)
    if not re.search("[0-9]", lines):
        return [Boolean()] if {cell.lower() for cell in examples} <= {"true", "false"} else []
    # A code or two among decimals is a slip of the hand, but among whole numbers a postcode.
    slips = len(examples) / 50 if re.search("[0-9][.,][0-9]", lines) else 0
    coded = len(_CODE.findall(lines)) > slips and not padded
    if not (coded or hints.decimal or hints.date_format) and _PLAIN_DECIMALS.fullmatch(lines):
        return guess_numbers(examples, ".", padded)
    points = "" if coded else hints.decimal or (".," if _OTHER_POINT.search(lines) else ".")
    dates = guess_dates(examples, hints.date_format)
    return [*dates, *guess_durations(examples), *guess_numbers(examples, points, padded)]


def _marks_are_few(fit: Written, present: pa.Array) -> bool:
    """Whether the cells that do not fit are marks among measurements, and not levels."""
    marks = fit.notation.marks
    others = pa.array([mark for mark in marks[:2000] if not _LIMIT.fullmatch(mark)], pa.string())
    words = fit.notation.values(fit.notation.bare(others)).null_count
    # Whole numbers beside a word, as in 0, 1, 2, 3+, are levels unless there are many.
    least = max(10 if pa.types.is_integer(fit.values.type) else 3, 4 * words - 1)
    return not marks or (words <= _MOST_MARKS and len(present.unique()) >= len(marks) + least)


def _refuse_tie(best: Written, rival: Written, examples: list[str]) -> None:
    """Two notations that fit equally well must not give different values."""
    if isinstance(one := best.notation, Date) and isinstance(other := rival.notation, Date):
        if one.pattern[:2] != other.pattern[:2] and "%m" in other.pattern:
            raise Doubt(
                f"dates such as {examples[0]!r} could have the day or the month first. "
                f"Pass --date-format '{one.pattern}' or '{other.pattern}'"
            )
    elif best.values.cast(pa.float64(), safe=False) != rival.values.cast(pa.float64(), safe=False):
        raise DecimalDoubt(
            f"{next(cell for cell in examples if re.search('[.,]', cell))!r} could have decimals "
            "or thousands. Pass --decimal . or --decimal , to say which is the decimal mark"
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
        if isinstance(read[name], DecimalDoubt):
            usual = point_is_usual and not pc.match_substring(texts, ",").true_count
            point = min(shown) if len(shown) == 1 else "." if usual else None
            read[name] = attempt(texts, replace(hints, decimal=point))
    return read
