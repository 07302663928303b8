"""How the cells of one column are written: from text to values, and back."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc


def blank_out(cells: pa.Array, where: pa.Array) -> pa.Array:
    """`cells`, with null wherever `where` is true."""
    return pc.if_else(where, pa.scalar(None, cells.type), cells) if where.true_count else cells


def join(*parts: pa.Array | str) -> pa.Array:
    """Concatenate texts, row by row."""
    return pc.binary_join_element_wise(*parts, "")


def _among(cells: pa.Array, texts: Sequence[str]) -> pa.Array:
    return pc.is_in(cells, pa.array(texts, pa.string()))


@dataclass(frozen=True, kw_only=True)
class Notation:
    """What all notations share. On its own it describes a column with no values."""

    markers: tuple[str, ...] = ()
    """The texts that stand for a missing cell, the most frequent first."""
    spaced: bool = True
    """Some cells have spaces around them."""
    indent: str = ""
    """What every cell starts with, as in a file with a space after each comma."""

    @property
    def dtype(self) -> pa.DataType:
        return pa.null()

    @property
    def exact(self) -> bool:
        """The value holds all that the text says, so a typed file may store it instead."""
        return True

    @property
    def meaning(self) -> object:
        """Notations that have the same meaning give the same value for a text that fits both."""
        return self.dtype

    def describe(self) -> str:
        """What a user may want to check, in a few words."""
        return ""

    def parse(self, texts: pa.Array) -> tuple[pa.Array, pa.Array | None]:
        """Return the values, and a mask of the cells that do not fit, if there are any."""
        cells = pc.utf8_trim_whitespace(texts) if self.spaced else texts
        if self.markers:
            cells = blank_out(cells, _among(cells, self.markers))
        values = self.values(cells)
        if values.null_count == cells.null_count:
            return values, None
        return values, pc.and_(cells.is_valid(), values.is_null())

    def render(self, values: pa.Array) -> pa.Array:
        """Write values the way the column's own cells are written."""
        texts = self.texts(values).fill_null(self.markers[0] if self.markers else "")
        return join(self.indent, texts) if self.indent else texts

    def values(self, cells: pa.Array) -> pa.Array:
        """The value of each trimmed cell, or null if it does not fit."""
        return pa.nulls(len(cells))

    def texts(self, values: pa.Array) -> pa.Array:
        """The text of each value, or null if it is missing."""
        return values.cast(pa.string())


@dataclass(frozen=True, kw_only=True)
class Text(Notation):
    """Words, codes and anything else that is no number, date or boolean."""

    unseen_markers: tuple[str, ...] = ()

    @property
    def dtype(self) -> pa.DataType:
        return pa.string()

    @property
    def meaning(self) -> object:
        return self.dtype, frozenset(self.markers + self.unseen_markers)

    def values(self, cells: pa.Array) -> pa.Array:
        return blank_out(cells, _among(cells, self.unseen_markers))


def _normalise(texts: pa.Array, decompose: bool) -> pa.Array:
    encoded = texts.dictionary_encode()
    levels = encoded.dictionary.to_pylist()
    normal = [unicodedata.normalize("NFD" if decompose else "NFC", level) for level in levels]
    return texts if normal == levels else pa.array(normal, pa.string()).take(encoded.indices)


@dataclass(frozen=True, kw_only=True)
class Label(Text):
    """Class names. The two ways in which Unicode stores an accent must not make two classes."""

    decomposed: bool = False

    def values(self, cells: pa.Array) -> pa.Array:
        return _normalise(super().values(cells), decompose=False)

    def texts(self, values: pa.Array) -> pa.Array:
        return _normalise(super().texts(values), self.decomposed)


@dataclass(frozen=True, kw_only=True)
class Boolean(Notation):
    """True and false, in any letter case."""

    true: str = "true"
    false: str = "false"

    @property
    def dtype(self) -> pa.DataType:
        return pa.bool_()

    def values(self, cells: pa.Array) -> pa.Array:
        return pc.index_in(pc.ascii_lower(cells), pa.array(["false", "true"])).cast(pa.bool_())

    def texts(self, values: pa.Array) -> pa.Array:
        return pc.if_else(values, self.true, self.false)


def fit_boolean(cells: Sequence[str]) -> Boolean | None:
    """The notation of `cells`, which come most frequent first, if all are true or false."""
    spellings = {cell.lower(): cell for cell in reversed(cells)}
    return Boolean(**spellings) if spellings.keys() <= {"true", "false"} else None  # type: ignore[arg-type]
