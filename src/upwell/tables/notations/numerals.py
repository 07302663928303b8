"""Numbers as people write them: decimal marks, thousands, signs, currencies and units."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upwell.tables.notations.base import Notation, Typed, Written, blank_out, join

_THOUSANDS = re.compile("(?<=[0-9])([.,'\u2019 \u00a0\u202f])[0-9]{3}")
_PREFIX = re.compile(r"[-−(]?([$€£¥₹]\s?)")
_SUFFIX = re.compile(r"[0-9](\s?[%‰$€£¥]|\s?°[CF]?|\s[^\W\d_][^\s\d()]{0,9}|[kmc]?[gm])[-)]?$")
_BARE = re.compile(r"(?mi)^[-+−(]?(?:[.,]?[0-9][-+0-9.,'\u2019e \u00a0\u202f]*|inf\w*)\)?$")
_NEGATIVE = {r"(?m)^\([0-9]": ("(", ")"), "(?m)^−[0-9]": ("−", ""), "(?m)[0-9]-$": ("", "-")}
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

    def describe(self) -> str:
        unit = (self.prefix + self.suffix).strip()
        comma = "decimal comma" if self.point == "," and not self.whole else ""
        return ", ".join(filter(None, [comma, unit and f"in {unit}"]))

    def widening(self) -> list[Notation]:
        return [self, replace(self, whole=False)] if self.whole else [self]

    def values(self, cells: pa.Array) -> pa.Array:
        dtype = pa.int64() if self.whole else pa.float64()
        if self.point == "." and not (self.thousands or self.prefix or self.suffix):
            with suppress(pa.ArrowInvalid):  # Several times as fast as the pattern.
                values = cells.cast(dtype)
                if not self.whole:
                    return blank_out(values, pc.is_nan(values))
                # Arrow also takes 007, 0x7 and 19 digits, which are left to the pattern.
                long = pc.greater(pc.binary_length(cells), 18).true_count
                if not long and values.cast(cells.type) == cells:
                    return values
        for unit in filter(None, (self.prefix, self.suffix)):
            cells = pc.replace_substring(cells, unit, "")
        cells = blank_out(cells, pc.invert(pc.match_substring_regex(cells, self._pattern())))
        for old, new in ((self.thousands, ""), (self.point, "."), ("−", "-")):
            cells = pc.replace_substring(cells, old, new) if old and old != new else cells
        negative = pc.or_(pc.starts_with(cells, "("), pc.ends_with(cells, "-"))
        values = pc.ascii_rtrim(pc.ascii_ltrim(cells, "+("), ")-").cast(dtype)
        return pc.if_else(negative, pc.negate(values), values)

    def _pattern(self) -> str:
        digits = "[0-9]+"
        if self.whole:  # Zeros before a whole number make it a code, such as 00501.
            digits = "[0-9]{1,18}" if self.width else "0|[1-9][0-9]{0,17}"
        if self.thousands:
            lakhs = "(?:,[0-9]{2})*" if self.thousands == "," else ""
            digits += f"|[1-9][0-9]{{0,2}}{lakhs}(?:[{self.thousands}][0-9]{{3}}){{1,5}}"
        body, point = f"(?:{digits})", f"[{self.point}]"
        if not self.whole:
            body = f"(?:(?:{body}(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][-+]?[0-9]+)?"
            body += "|(?i:inf|infinity))"
        return rf"^(?:[-+−]?{body}|\({body}\)|{body}-)$"

    def holds_all(self, cells: pa.Array, values: pa.Array) -> bool:
        if self.prefix or self.suffix or self.width:
            return False
        if self.whole:
            return True
        padded = cells.filter(pc.and_(pc.greater_equal(cells, "00"), pc.less(cells, "0:")))
        if pc.match_substring_regex(padded, r"^(0[0-9]{2}|[0-9]+$)").true_count:  # such as 00501
            return False
        long = pc.greater(pc.binary_length(cells), _SAFE_DIGITS)
        cells, values = cells.filter(long), values.filter(long)
        # Most programs write the shortest digits that give the float back, as Arrow does.
        other = pc.not_equal(cells, values.cast(pa.string()))
        pairs = zip(cells.filter(other).to_pylist(), values.filter(other).to_pylist(), strict=True)
        return all(_same_digits(cell, value, self.dumped) for cell, value in pairs)

    def format(self, values: pa.Array, real: Written) -> pa.Array:
        usual_sign = self.negative[0] == "-" and not (self.prefix or self.thousands or self.width)
        texts = self._digits(pc.add(values, 0) if usual_sign else pc.abs(values))  # -0.0 + 0 is 0.0
        if self.point != ".":
            texts = pc.replace_substring(texts, ".", self.point)
        grouping = (r"^([0-9]+)([0-9]{3})", rf"\1{self.thousands}\2")
        while self.thousands and (grouped := pc.replace_substring_regex(texts, *grouping)) != texts:
            texts = grouped
        if self.width:
            texts = pc.ascii_lpad(texts, self.width, "0")
        signs = ("", "") if usual_sign else self.negative
        before, after = (sign and pc.if_else(pc.less(values, 0), sign, "") for sign in signs)
        return join(self.indent, before, self.prefix, texts, self.suffix, after)

    def _digits(self, values: pa.Array) -> pa.Array:
        if self.exponent:
            floats = values.to_numpy(zero_copy_only=False)
            printed = np.char.mod(f"%.{self.decimals}{self.exponent}", floats)
            return pa.array(printed, pa.string(), mask=np.isnan(floats))
        texts = values.cast(pa.string())
        if b"e" in bytes(texts.buffers()[2] or b""):
            extreme = pc.match_substring(texts, "e").fill_null(False)
            plain = [f"{Decimal(text):f}" for text in texts.filter(extreme).to_pylist()]
            texts = pc.replace_with_mask(texts, extreme, pa.array(plain))
        if not self.decimals:
            return texts
        # Add the zeros, and perhaps the point, that each number lacks.
        point = pc.find_substring(texts, ".").fill_null(0).to_numpy()
        length = pc.binary_length(texts).fill_null(0).to_numpy()
        lacking = np.where(point < 0, self.decimals + 1, self.decimals + 1 + point - length).clip(0)
        endings = ["0" * n for n in range(self.decimals + 1)] + ["." + "0" * self.decimals]
        return join(texts, pa.array(endings).take(lacking))


def _digits_of(cell: str) -> str:
    return re.sub("[eE].*|[^0-9]", "", cell).strip("0") or "0"


def _same_digits(cell: str, value: float, dumped: bool) -> bool:
    digits = _digits_of(cell)
    return digits == _digits_of(f"{value:.{len(digits) - 1}e}" if dumped else repr(value))


def _commonest(found: Iterable[str], at_least: float = 1) -> str:
    text, count = [*Counter(found).most_common(1), ("", 0)][0]
    return text if count >= at_least else ""


def decimal_marks(notations: list[Notation]) -> set[str]:
    """Those that the columns of numbers show."""
    numbers = [each for each in notations if isinstance(each, Number)]
    return {each.point for each in numbers if not each.whole or each.thousands in (".", ",")}


def guess_numbers(cells: Sequence[str], points: str, padded: bool = False) -> list[Number]:
    """For each decimal mark in `points`, the notation that `cells` would have as numbers."""
    first = cells[:20]
    prefix = _commonest((m[1] for m in map(_PREFIX.match, first) if m), len(first) / 2)
    suffix = _commonest((m[1] for m in map(_SUFFIX.search, first) if m), len(first) / 2)
    # Marks such as "<0.5" say nothing about the column's numbers.
    bare = _BARE.findall("\n".join(cells).replace(prefix, "").replace(suffix, ""))
    lines, fixed = "\n".join(bare), [cell for cell in bare if "e" not in cell.lower()]
    shared = Number(
        prefix=prefix,
        suffix=suffix,
        negative=next((ends for s, ends in _NEGATIVE.items() if re.search(s, lines)), ("-", "")),
        exponent="" if fixed else _commonest(re.findall("[eE]", lines)),
        dumped=sum(len(_digits_of(cell)) > _SAFE_DIGITS for cell in bare[:40]) >= 5,
        width=min(map(len, bare)) if padded and re.search("(?m)^0[0-9]", lines) else 0,
    )
    guesses = []
    for point in points:
        places = [len(re.split("[^0-9]", cell.partition(point)[2])[0]) for cell in fixed or bare]
        thousands = _commonest(each for each in _THOUSANDS.findall(lines) if each != point)
        whole = not re.search(f"(?i)[{point}e]|inf", lines)
        decimals = min(places) if fixed else max(places, default=0)
        guesses.append(
            replace(shared, point=point, thousands=thousands, whole=whole, decimals=decimals)
        )
    return guesses
