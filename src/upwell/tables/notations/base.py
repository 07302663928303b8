"""How the cells of one column are written: from text to values, and back."""

from collections.abc import Sequence
from dataclasses import dataclass
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray


def is_text(dtype: pa.DataType) -> bool:
    return dtype in (pa.string(), pa.large_string(), pa.string_view())


def blank_out(cells: pa.Array, where: pa.Array) -> pa.Array:
    """`cells`, with null wherever `where` is true."""
    return pc.if_else(where, pa.scalar(None, cells.type), cells) if where.true_count else cells


def join(*parts: pa.Array | str) -> pa.Array:
    """Concatenate texts, row by row."""
    parts = tuple(part for part in parts if part or not isinstance(part, str))
    return parts[0] if len(parts) == 1 else pc.binary_join_element_wise(*parts, "")


def spans(cells: pa.Array) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    """The bytes that hold the cells, and where each cell starts in them and the last one ends."""
    _, offsets, data = (cells := cells.cast(pa.string())).buffers()
    edges = np.frombuffer(offsets, np.int32)[cells.offset :][: len(cells) + 1]
    return np.frombuffer(data or b" ", np.uint8), edges


def text_bytes(cells: pa.Array) -> bytes:
    """The text of all cells, end to end."""
    text, edges = spans(cells)
    return text[edges[0] : edges[-1]].tobytes()


def among(cells: pa.Array, texts: Sequence[str]) -> pa.Array:
    return pc.is_in(cells, pa.array(texts, pa.string()))


@dataclass(frozen=True, kw_only=True)
class Notation:
    """What all notations share. On its own it reads words and codes."""

    missing: tuple[str, ...] = ()
    """The texts that stand for a missing cell."""
    marks: tuple[str, ...] = ()
    """Texts such as "<5" among numbers. They have no value, and are kept as they are."""
    indent: str = ""
    """What cells start with, as in a file with a space after each comma."""

    @property
    def unit(self) -> str:
        """Such as % or kg, if the cells have one."""
        return ""

    def cells(self, texts: pa.Array) -> pa.Array:
        """The texts without spaces around them, and null where they are missing."""
        # Cells that all end in a digit, and start with no space, need neither trimming nor lookup.
        text, edges = spans(texts)
        first, last = (text.take(at, mode="clip") for at in (edges[:-1], edges[1:] - 1))
        bare = (first - ord("!") < 90) & (last - ord("0") < 10) & (np.diff(edges) > 0)
        if bare.all() and not any(each[-1:].isdigit() for each in self.missing):
            return texts
        cells = pc.utf8_trim_whitespace(texts)
        if pc.string_is_ascii(cells).false_count:  # East Asian keyboards type full-width digits.
            wide = pc.match_substring_regex(cells, r"^[-+0-9.,\x{FF0B}-\x{FF19}]+$")
            if wide.true_count:
                cells = pc.if_else(wide, pc.utf8_normalize(cells, "NFKC"), cells)
        return blank_out(cells, among(cells, self.missing))

    def parse(self, texts: pa.Array) -> pa.Array:
        """The value of each text, or null if it is missing or does not fit."""
        return self.values(self.cells(texts))

    def values(self, cells: pa.Array) -> pa.Array:
        if not pc.string_is_ascii(cells).false_count:
            return cells
        # Unicode's two ways to store an accent, or a space, must not make two levels.
        encoded = cells.dictionary_encode()
        levels = [normalize("NFC", level) for level in encoded.dictionary.to_pylist()]
        return pc.replace_substring(pa.array(levels), "\u00a0", " ").take(encoded.indices)

    def lossless(self, texts: pa.Array) -> pa.Array | None:
        """The values for a typed file, or None if they would not hold all that `texts` say."""
        kept = pc.utf8_ltrim(texts, self.indent) if self.indent else texts
        return blank_out(kept, self.cells(texts).is_null())

    def bare(self, marks: pa.Array) -> pa.Array:
        """Marks such as "<5" as the numbers in them. Other texts stay as they are."""
        return marks

    def widening(self) -> list["Notation"]:
        """This notation, and any that holds more, for cells that a sample lacked."""
        return [self]

    def format(self, values: pa.Array, real: "Written") -> pa.Array:
        """The text of each new value. Words and booleans are spelled as in a real cell."""
        return real.texts.take(pc.index_in(values, real.values))


@dataclass(frozen=True, kw_only=True)
class Typed(Notation):
    """A notation whose values are not text."""

    def lossless(self, texts: pa.Array) -> pa.Array | None:
        cells = self.cells(texts)
        values = self.values(cells)
        fits = values.null_count == cells.null_count and self.holds_all(cells, values)
        return values if fits else None

    def holds_all(self, cells: pa.Array, values: pa.Array) -> bool:
        """Whether `values` say all that `cells` do: no unit, digit or offset is lost."""
        return True


@dataclass(frozen=True, kw_only=True)
class Boolean(Typed):
    """True and false, in any letter case."""

    def values(self, cells: pa.Array) -> pa.Array:
        return pc.index_in(pc.ascii_lower(cells), pa.array(["false", "true"])).cast(pa.bool_())


@dataclass(frozen=True)
class Written:
    """A sample of a column of text, with its notation and its values."""

    notation: Notation
    texts: pa.Array
    values: pa.Array

    def write(self, new: pa.Array, parents: pa.Array) -> pa.Array:
        """New values as text. One that is missing or equals its parent's has the parent's text."""
        new = new.cast(self.values.type)
        inherited = pc.equal(new, self.values.take(parents)).fill_null(False)
        texts = blank_out(self.notation.format(new, self), inherited)
        return pc.coalesce(texts, self.texts.take(parents)) if texts.null_count else texts
