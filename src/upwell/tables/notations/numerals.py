"""Numbers as people write them: decimal marks, thousands, signs, currencies and units."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import mode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upwell.tables.notations.base import (
    Notation,
    Typed,
    Written,
    blank_out,
    join,
    spans,
    text_bytes,
)

_GROUPS = ".,'\u2019 \u00a0\u202f"
_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹]|USD|EUR|GBP|CHF|CAD|AUD|JPY|INR)[^\S\n]*"
_UNIT = r"[kmcµ]?(?:g|m|mol)(?:/[a-z]?[lLhs])?|mmHg|bpm|m[lLsV]|k?(?:Hz|Pa)|kWh|lbs?|min"
"""Those that need no space. Any other letters after a number may make it a code, such as 12B."""
_PARTS = re.compile(
    rf"(?m)^([-+−(]?)({_CURRENCY}|)-?([.,]?[0-9](?:[{_GROUPS}]?[0-9])*[.,]?|(?i:inf\w*))"
    rf"([eE][-+]?[0-9]+|)([^\S\n]?(?:[%‰$€£¥]|°[CF]?)|[^\S\n][^\W\d_][^\s\d()]{{0,9}}|{_UNIT}|)"
    r"([-)]?)$"
)
"""A number's sign, currency, digits, exponent, unit and closing sign."""
LIMIT = r"^[<>≤≥]=?\s*"
"""The start of a mark such as "<5", which says on which side of a number the value lies."""
_LAB_FLAG = r"|\s*(\(?[HL]{1,2}\)?|\*+)$"
_SAFE_DIGITS = 15
"""A float holds any number of this many digits."""


@dataclass(frozen=True, kw_only=True)
class Number(Typed):
    """Whole or decimal numbers."""

    point: str = "."
    thousands: str = ""
    prefix: str = ""
    suffix: str = ""
    whole: bool = False
    negative: tuple[str, str] = ("-", "")
    """What stands before and after a number below zero."""
    decimals: int = 0
    """The fewest decimals that a cell has or, with `exponent`, the most."""
    exponent: str = ""
    """The letter of the exponent, if every cell has one."""
    dumped: bool = False
    """A program wrote floats with more digits than they hold, as "%.17g" does."""
    width: int = 0
    """The length to which zeros pad a number, or 0."""

    @property
    def unit(self) -> str:
        return (self.prefix + self.suffix).strip()

    def widening(self) -> list[Notation]:
        return [self, replace(self, whole=False)] if self.whole else [self]

    def bare(self, marks: pa.Array) -> pa.Array:
        flag = "" if self.suffix else _LAB_FLAG  # Beside 500 mL, 2 L is no low 2.
        return pc.replace_substring_regex(marks, LIMIT + flag, "")

    def values(self, cells: pa.Array) -> pa.Array:
        dtype = pa.int64() if self.whole else pa.float64()
        # Arrow is several times as fast as the pattern, but also takes 007, 0x7 and 19 digits.
        plain = self.point == "." and not (self.thousands or self.prefix or self.suffix)
        if plain and not (self.whole and _long_or_padded(cells, 18).any()):
            with suppress(pa.ArrowInvalid):
                return blank_out(values := cells.cast(dtype), pc.is_nan(values))
        for unit in filter(None, (self.prefix.strip(), self.suffix.strip())):
            # Excel's accounting format pads the currency, and writes 0 as a dash.
            padded = rf"[\pZ\t]*\Q{unit}\E[\pZ\t]*"
            cells = pc.replace_substring_regex(cells, padded, "", max_replacements=1)
            cells = pc.if_else(pc.equal(cells, "-"), "0", cells)
        cells = blank_out(cells, pc.invert(pc.match_substring_regex(cells, self._pattern())))
        for old, new in ((self.thousands, ""), (self.point, "."), ("−", "-")):
            cells = pc.replace_substring(cells, old, new) if old and old != new else cells
        negative = pc.or_(pc.starts_with(cells, "("), pc.ends_with(cells, "-"))
        values = pc.ascii_rtrim(pc.ascii_ltrim(cells, "+("), ")-").cast(dtype)
        return pc.if_else(negative, pc.negate(values), values)

    def _pattern(self) -> str:
        # Zeros before a whole number make it a code, such as 00501.
        body = "[0-9]+" if not self.whole else "[0-9]{1,18}" if self.width else "0|[1-9][0-9]{0,17}"
        if self.thousands:
            lakhs = "(?:,[0-9]{2})*" if self.thousands == "," else ""
            body += f"|[1-9][0-9]{{0,2}}{lakhs}(?:[{self.thousands}][0-9]{{3}}){{1,5}}"
        if not self.whole:
            body = rf"(({body})([{self.point}]\d*)?|[{self.point}]\d+)(e[-+]?\d+)?|inf|infinity"
        return rf"(?i)^([-+−]?({body})|\(({body})\)|({body})-)$"

    def holds_all(self, cells: pa.Array, values: pa.Array) -> bool:
        if self.prefix or self.suffix or self.width or self.whole:
            return not (self.prefix or self.suffix or self.width)
        doubtful = pa.array(_long_or_padded(cells, _SAFE_DIGITS))
        cells, values = cells.filter(doubtful), values.filter(doubtful)
        # Most programs write the shortest digits that give the float back, as Arrow does.
        other = pc.not_equal(cells, values.cast(pa.string()))
        pairs = zip(cells.filter(other).to_pylist(), values.filter(other).to_pylist(), strict=True)
        return all(self._holds(cell, value) for cell, value in pairs)

    def _holds(self, cell: str, value: float) -> bool:
        digits = _digits_of(cell)
        stored = f"{value:.{len(digits) - 1}e}" if self.dumped else repr(value)
        return digits == _digits_of(stored) and not re.match("0[0-9]([0-9]|$)", cell)

    def format(self, values: pa.Array, real: Written) -> pa.Array:
        usual_sign = self.negative[0] == "-" and not (self.prefix or self.thousands or self.width)
        texts = self._digits(pc.add(values, 0) if usual_sign else pc.abs(values))  # -0.0 + 0 is 0.0
        texts = pc.replace_substring(texts, ".", ",") if self.point == "," else texts
        grouping = (r"^([0-9]+)([0-9]{3})", rf"\1{self.thousands}\2")
        while self.thousands and (grouped := pc.replace_substring_regex(texts, *grouping)) != texts:
            texts = grouped
        texts = pc.ascii_lpad(texts, self.width, "0") if self.width else texts
        signs = ("", "") if usual_sign else self.negative
        before, after = (sign and pc.if_else(pc.less(values, 0), sign, "") for sign in signs)
        return join(self.indent, before, self.prefix, texts, self.suffix, after)

    def _digits(self, values: pa.Array) -> pa.Array:
        if self.exponent:
            spell = f"{{:.{self.decimals}{self.exponent}}}".format
            return pa.array([v if v is None else spell(v) for v in values.to_pylist()], pa.string())
        if b"e" in text_bytes(texts := values.cast(pa.string())):
            extreme = pc.match_substring(texts, "e").fill_null(False)
            numbers = values.filter(extreme).tolist()
            plain = [np.format_float_positional(each, trim="-") for each in numbers]
            texts = pc.replace_with_mask(texts, extreme, pa.array(plain, pa.string()))
        if not self.decimals:
            return texts
        parts = pc.split_pattern(join(texts, "."), ".")
        whole, fraction = (pc.list_element(parts, i) for i in (0, 1))
        return join(whole, ".", pc.ascii_rpad(fraction, self.decimals, "0"))


def _long_or_padded(cells: pa.Array, most: int) -> np.ndarray:
    """Which cells have over `most` characters, or a zero in front that no point follows."""
    text, edges = spans(cells)
    first, second = (text.take(edges[:-1] + i, mode="clip") for i in (0, 1))
    lengths = np.diff(edges)
    return (lengths > most) | ((first == ord("0")) & (second > ord(".")) & (lengths > 1))


def _digits_of(cell: str) -> str:
    return re.sub("[eE].*|[^0-9]", "", cell).strip("0") or "0"


def decimal_marks(notations: list[Notation]) -> set[str]:
    """Those that the columns of numbers show."""
    numbers = [each for each in notations if isinstance(each, Number)]
    return {each.point for each in numbers if not each.whole or each.thousands in (".", ",")}


def guess_numbers(cells: Sequence[str], points: str, padded: bool = False) -> list[Number]:
    """For each decimal mark in `points`, the notation that `cells` would have as numbers."""
    # Marks such as "<0.5" do not match, and say nothing about the column's numbers.
    parts = _PARTS.findall("\n".join(cells)) or [("",) * 6]
    opens, prefixes, digits, exponents, suffixes, closes = zip(*parts, strict=True)
    signs = {*zip(opens, closes, strict=True)} & {("(", ")"), ("−", ""), ("", "-")}
    fixed = [each for each, exponent in zip(digits, exponents, strict=True) if not exponent]
    lines = "\n".join(digits + exponents)
    groups = re.findall(f"[0-9]([{_GROUPS}])(?=[0-9]{{3}})", lines)
    long = [each for each in digits[:40] if len(each) > _SAFE_DIGITS]
    return [
        Number(
            point=point,
            thousands=mode([each for each in groups if each != point] or [""]),
            prefix=mode(prefixes),
            suffix=mode(suffixes),
            whole=not re.search(f"(?i)[{point}e]|inf", lines),
            negative=min(signs, default=("-", "")),
            decimals=(min if fixed else max)(len(d.partition(point)[2]) for d in fixed or digits),
            exponent="" if fixed else exponents[0][0],
            dumped=sum(len(_digits_of(each)) > _SAFE_DIGITS for each in long) >= 5,
            width=min(map(len, digits)) if padded and re.search("(?m)^0[0-9]", lines) else 0,
        )
        for point in points
    ]
