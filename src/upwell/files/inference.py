"""Choosing each column's notation from some of its cells, and saying where that leaves doubt."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import filterfalse

from upwell.files.dates import Date, guess_dates, looks_like_date
from upwell.files.notation import Label, Notation, Text, fit_boolean
from upwell.files.numerals import Number, guess_numbers
from upwell.files.reading import Reading

MISSING = (
    *("", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "\\N"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
)
# Among words these may be values. Among numbers, dates or booleans they cannot.
MISSING_UNLESS_TEXT = ("-", "--", "–", "—", ".", "None", "none", "na", "n.a.", "NAN", "NaT", "Null")
MOST_STRAYS = 10
_NO_THOUSANDS = re.compile(r"\.(?![0-9]{3}(?![0-9]))")
_CODE = re.compile(r"0[0-9]+|[0-9]{19,}|\+[0-9 ]{8,}")


@dataclass
class Evidence:
    """Some cells of a column, as they are written."""

    counts: Counter[str] = field(default_factory=Counter)
    rows: dict[str, int] = field(default_factory=dict)
    """The first row, counted from 1, in which each trimmed cell was met."""

    def add(self, cell: str, row: int) -> None:
        self.counts[cell] += 1
        self.rows.setdefault(cell.strip(), row)


@dataclass(frozen=True)
class Choice:
    """A column's notation, and what to tell the user if later cells do not remove a doubt."""

    notation: Notation
    doubt: str = ""
    rivals: Sequence[Notation] = ()
    """The notations whose misfits could remove the doubt."""


@dataclass(frozen=True)
class Column:
    """What is known of a column before any cell is read."""

    name: str
    is_target: bool = False
    said: str = ""
    """What the user said: "text", "number", "levels" (text if in doubt) or nothing."""


def infer(column: Column, evidence: Evidence, reading: Reading, usual_mark: str | None) -> Choice:
    """Choose a notation. `usual_mark` settles whether 1.234 has decimals or thousands."""
    counts: Counter[str] = Counter()
    for cell, count in evidence.counts.items():
        counts[cell.strip()] += count
    seen = [cell for cell, _ in counts.most_common()]
    indented = all(cell.startswith(" ") for cell in evidence.counts if cell)
    indent = " " if indented and any(evidence.counts) else ""

    given = [marker.strip() for marker in reading.missing or ()]
    markers = (*given, *(("",) if column.said == "text" else MISSING))
    wider = {*markers, *MISSING_UNLESS_TEXT}
    cells = [cell for cell in seen if cell not in wider]
    text = _as_text(column, seen, markers, given, indent)
    if all(cell in text.markers for cell in seen):
        return Choice(Notation(markers=text.markers, indent=indent))
    if column.said == "text" or not cells:
        return Choice(text)
    choice = _as_typed(column, cells, evidence, reading, usual_mark)
    if choice is None or (choice.doubt and column.said == "levels"):
        return Choice(text)
    if column.is_target and not choice.notation.exact:
        return Choice(text)

    def styled(notation: Notation) -> Notation:
        return replace(
            notation,
            markers=tuple(cell for cell in seen if cell in wider),
            spaced=evidence.counts.keys() != counts.keys(),
            indent=indent,
        )

    notation = text if isinstance(choice.notation, Text) else styled(choice.notation)
    return Choice(notation, choice.doubt, [styled(rival) for rival in choice.rivals])


def _as_text(
    column: Column, seen: list[str], markers: Sequence[str], given: list[str], indent: str
) -> Text:
    words = list(filterfalse(set(markers).__contains__, seen))
    if "NA" not in given and words and all(re.fullmatch("[A-Z]{2,4}", w) for w in words):
        # Beside DE and FR, or EU and APAC, NA is Namibia or North America.
        markers = [m for m in markers if m != "NA" or all(len(word) > 2 for word in words)]
    text = Text(
        markers=tuple(filter(set(markers).__contains__, seen)),
        unseen_markers=tuple(sorted(set(markers).difference(seen))),
        indent=indent,
    )
    if not column.is_target:
        return text
    accented = next((word for word in words if not word.isascii()), "")
    return Label(**vars(text), decomposed=not unicodedata.is_normalized("NFC", accented))


def _as_typed(
    column: Column, cells: list[str], evidence: Evidence, reading: Reading, usual_mark: str | None
) -> Choice | None:
    """The notation of booleans, dates or numbers, or None for what is plainly text."""
    if boolean := fit_boolean(cells):
        return Choice(boolean)
    if column.said != "number" and not any(
        character.isdigit() for cell in cells for character in cell
    ):
        return None
    dates = [] if column.is_target else guess_dates(cells, reading.date_format)
    if fitting_dates := [date for date in dates if not date.misfits(cells)]:
        return _choose_date(column.name, cells, fitting_dates)
    joined = "".join(cells)
    fractions = "." in joined or "," in joined
    if column.said != "number" and not fractions and any(map(_CODE.fullmatch, cells)):
        return None
    only_point = "," not in joined and (not fractions or any(map(_NO_THOUSANDS.search, cells)))
    marks = reading.decimal or ("." if only_point else ".,")
    numbers = guess_numbers(cells, marks, padded=column.said == "number")
    if fitting_numbers := [number for number in numbers if not number.misfits(cells)]:
        return _choose_number(column.name, cells, fitting_numbers, usual_mark)
    return _doubt_strays(column, cells, evidence, [*dates, *numbers])


def _choose_date(name: str, cells: list[str], dates: list[Date]) -> Choice:
    if len(dates) == 1 or "%m" not in dates[0].format:
        return Choice(dates[0])
    doubt = (
        f"In column {name!r}, dates such as {cells[0]!r} could have the day or the month first. "
        f"Pass --date-format '{dates[0].format}' or --date-format '{dates[1].format}'."
    )
    return Choice(dates[0], doubt, dates[1:])


def _choose_number(name: str, cells: list[str], numbers: list[Number], usual: str | None) -> Choice:
    example = next((cell for cell in cells if "." in cell or "," in cell), None)
    if len(numbers) == 1 or example is None:
        return Choice(numbers[0])
    if usual is not None:
        return Choice(next(number for number in numbers if number.mark == usual), rivals=numbers)
    doubt = (
        f"In column {name!r}, {example!r} could have decimals or thousands. "
        "Pass --decimal . or --decimal , to say which is the decimal mark."
    )
    return Choice(numbers[0], doubt, numbers)


def _doubt_strays(
    column: Column, cells: list[str], evidence: Evidence, guesses: Sequence[Date | Number]
) -> Choice | None:
    """A few stray cells, or two notations in one column, must not turn measurements into text."""
    misfits = [guess.misfits(cells) for guess in guesses]
    strays, nearest = min(zip(misfits, guesses, strict=True), key=lambda pair: len(pair[0]))
    fitting = len(cells) - len(strays)
    few = len(strays) <= MOST_STRAYS and fitting >= max(10, 4 * len(strays))
    mixed = not set.intersection(*map(set, misfits)) or all(map(looks_like_date, cells))
    if not (few or (mixed and fitting) or column.said == "number"):
        return None
    stray = min(strays, key=evidence.rows.__getitem__)
    doubt = (
        f"Column {column.name!r} holds {'dates' if isinstance(nearest, Date) else 'numbers'}, but "
        f"{stray!r} in data row {evidence.rows[stray]:,} is not written like the others. Correct "
        f"it, or pass --missing {stray!r} if it marks a missing cell, or --text {column.name!r}."
    )
    return Choice(Text(), doubt, [nearest] if len(strays) <= MOST_STRAYS else [])
