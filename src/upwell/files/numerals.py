"""Numbers as people write them: decimal marks, thousands, signs, currencies and units."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import filterfalse

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upwell.files.notation import Notation, blank_out, join

_SPACES = " \u00a0\u202f"
_THOUSANDS = re.compile(f"([.,'\u2019{_SPACES}])(?<=[0-9].)[0-9]{{3}}")
_PREFIX = re.compile(r"[-−(]?([$€£¥₹]\s?)")
_SUFFIX = re.compile(r"[0-9](\s?[%‰$€£¥]|\s?°[CF]?|\s[^\W\d_][^\s\d()]{0,9}|[kmc]?[gm])[-)]?$")
_NEGATIVES = (("(", ")"), ("−", ""), ("-", ""), ("", "-"))


@cache
def _pattern(mark: str, thousands: str, whole: bool, padded: bool) -> str:
    """What a number looks like without its unit, in a syntax that `re` and Arrow share."""
    digits = "[0-9]{1,18}" if padded else f"0|[1-9][0-9]{'{0,17}' if whole else '*'}"
    if thousands:
        lakhs = "(?:,[0-9]{2})*" if thousands == "," else ""
        digits += f"|[1-9][0-9]{{0,2}}{lakhs}(?:[{thousands}][0-9]{{3}}){{1,5}}"
    body = f"(?:{digits})"
    if not whole:
        body = f"(?:(?:{body}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"
        body += "|(?i:inf|infinity))"
    return rf"^(?:[-+−]?{body}|\({body}\)|{body}-)$"


@dataclass(frozen=True, kw_only=True)
class Number(Notation):
    """Whole or decimal numbers."""

    mark: str = "."
    thousands: str = ""
    prefix: str = ""
    suffix: str = ""
    whole: bool = False
    negative: tuple[str, str] = ("-", "")
    plus: str = ""
    decimals: int = 0
    """The fewest decimals that a cell has."""
    width: int = 0
    """The length to which zeros pad a number, or 0."""
    exponent: str = ""
    """The letter of exponents, if a cell has one."""
    mantissa: int | None = None
    """The most decimals that a cell has, if every cell has an exponent."""

    @property
    def dtype(self) -> pa.DataType:
        return pa.int64() if self.whole else pa.float64()

    @property
    def exact(self) -> bool:
        return not (self.prefix or self.suffix or self.width)

    @property
    def meaning(self) -> object:
        return self.dtype, self.mark

    def describe(self) -> str:
        unit = (self.prefix + self.suffix).strip()
        notes = (
            "decimal comma" if self.mark == "," and not self.whole else "",
            unit and f"in {unit}",
        )
        return ", ".join(filter(None, notes))

    @property
    def pattern(self) -> str:
        return _pattern(self.mark, self.thousands, self.whole, bool(self.width))

    def bare(self, cell: str) -> str:
        """`cell` without its unit."""
        return cell.replace(self.prefix, "").replace(self.suffix, "")

    def misfits(self, cells: Sequence[str]) -> list[str]:
        """Those of `cells` that are not written in this way."""
        fits = re.compile(self.pattern).fullmatch
        if self.prefix or self.suffix:
            return [cell for cell in cells if not fits(self.bare(cell))]
        return list(filterfalse(fits, cells))

    def values(self, cells: pa.Array) -> pa.Array:
        if self.exact and not self.thousands and self.negative == ("-", ""):
            with suppress(pa.ArrowInvalid):
                return self._plain_values(cells)
        for unit in filter(None, (self.prefix, self.suffix)):
            cells = pc.replace_substring(cells, unit, "")
        cells = blank_out(cells, pc.invert(pc.match_substring_regex(cells, self.pattern)))
        for old, new in ((self.thousands, ""), (self.mark, "."), ("−", "-")):
            cells = pc.replace_substring(cells, old, new) if old else cells
        negative = pc.or_(pc.starts_with(cells, "("), pc.ends_with(cells, "-"))
        values = pc.ascii_rtrim(pc.ascii_ltrim(cells, "+("), ")-").cast(self.dtype)
        return pc.if_else(negative, pc.negate(values), values)

    def _plain_values(self, cells: pa.Array) -> pa.Array:
        """Several times as fast as the pattern, where every cell is a plain number."""
        if self.mark != ".":
            cells = blank_out(cells, pc.match_substring(cells, "."))
            cells = pc.replace_substring(cells, self.mark, ".")
        values = cells.cast(self.dtype)
        # Arrow also takes 00501 and 0x1F, which are codes, and NaN, which marks a missing cell.
        odd = pc.and_(pc.greater_equal(cells, "00"), pc.less(cells, "1"))
        return blank_out(values, odd if self.whole else pc.or_(odd, pc.is_nan(values)))

    def texts(self, values: pa.Array) -> pa.Array:
        texts = self._digits(pc.abs(values))
        if self.mark != ".":
            texts = pc.replace_substring(texts, ".", self.mark)
        if self.thousands:
            grouping = (r"^([0-9]+)([0-9]{3})", rf"\1{self.thousands}\2")
            while not (grouped := pc.replace_substring_regex(texts, *grouping)).equals(texts):
                texts = grouped
        if self.width:
            texts = pc.ascii_lpad(texts, self.width, "0")
        if self.prefix or self.suffix:
            texts = join(self.prefix, texts, self.suffix)
        negative = pc.less(values, 0)
        if not (negative.true_count or self.plus):
            return texts
        before, after = self.negative
        return pc.if_else(negative, join(before, texts, after), join(self.plus, texts))

    def _digits(self, sizes: pa.Array) -> pa.Array:
        if self.mantissa is not None:
            floats = sizes.to_numpy(zero_copy_only=False)
            texts = pa.array(np.char.mod(f"%.{self.mantissa}{self.exponent}", floats), pa.string())
            if self.mantissa > self.decimals:
                zeros = rf"(\.[0-9]{{{self.decimals},}}?)0*([eE])"
                texts = pc.replace_substring_regex(texts, zeros, r"\1\2")
                texts = pc.replace_substring(texts, f".{self.exponent}", self.exponent)
            return blank_out(texts, sizes.is_null())
        texts = sizes.cast(pa.string())
        if self.whole:
            return texts
        extreme = pc.match_substring(texts, "e").fill_null(False)
        if extreme.true_count and not self.exponent:
            plain = [
                np.format_float_positional(x, trim="-") for x in sizes.filter(extreme).to_numpy()
            ]
            texts = pc.replace_with_mask(texts, extreme, pa.array(plain))
        elif extreme.true_count:
            texts = pc.replace_substring_regex(texts, "e-([0-9])$", r"e-0\1")
            texts = pc.replace_substring(texts, "e", self.exponent)
        if not self.decimals:
            return texts
        point = pc.find_substring(texts, ".").fill_null(0).to_numpy()
        length = pc.binary_length(texts).fill_null(0).to_numpy()
        lacking = np.where(point < 0, self.decimals + 1, self.decimals + 1 + point - length).clip(0)
        if self.exponent:
            lacking[extreme.to_numpy(zero_copy_only=False)] = 0
        endings = ["0" * n for n in range(self.decimals + 1)] + ["." + "0" * self.decimals]
        return join(texts, pa.array(endings).take(lacking))


def _usual(pattern_matches: list[re.Match[str] | None], at_least: float) -> str:
    found = Counter(match[1] for match in pattern_matches if match).most_common(1)
    return found[0][0] if found and found[0][1] >= at_least else ""


def guess_numbers(cells: Sequence[str], marks: str, padded: bool = False) -> list[Number]:
    """For each decimal mark in `marks`, the notation that `cells` would have as numbers.

    Zeros in front make a cell a code, unless `padded` is true.
    """
    some = cells[:20]
    unit = Number(
        prefix=_usual([_PREFIX.match(cell) for cell in some], len(some) / 2),
        suffix=_usual([_SUFFIX.search(cell) for cell in some], len(some) / 2),
        width=min(map(len, cells)) if padded and any(re.match("0[0-9]", c) for c in cells) else 0,
    )
    bare = [unit.bare(cell) for cell in cells] if unit.prefix or unit.suffix else cells
    joined = "\n".join(bare)
    between = Counter(_THOUSANDS.findall(joined))
    exponents = re.findall(r"([eE])(?<=[0-9].)[-+]?[0-9]", joined)
    negative = next(
        (
            (before, after)
            for before, after in _NEGATIVES
            if before in joined
            and re.search(f"^{re.escape(before)}[0-9].*{re.escape(after)}$", joined, re.MULTILINE)
        ),
        ("-", ""),
    )
    # Cells such as 1e-05 say nothing about the decimals of cells such as 0.25.
    scientific = len(exponents) == len(bare)
    typical = bare if scientific or not exponents else [c for c in bare if "e" not in c.lower()]
    return [
        replace(
            unit,
            mark=mark,
            thousands=next((sign for sign, _ in between.most_common() if sign != mark), ""),
            whole=not (mark in joined or exponents or "inf" in joined.lower()),
            negative=negative,
            plus="+" if "+" in joined and all(cell[:1] in "+-−0" for cell in bare) else "",
            decimals=min(_decimals(typical, mark)),
            exponent=exponents[0] if exponents else "",
            mantissa=max(_decimals(typical, mark)) if scientific else None,
        )
        for mark in marks
    ]


def _decimals(cells: Sequence[str], mark: str) -> set[int]:
    """The numbers of decimals that occur."""
    fractions = re.findall(f"[{mark}]([0-9]*)", "\n".join(cells))
    return set(map(len, fractions)) | ({0} if len(fractions) < max(len(cells), 1) else set())
