"""One description of a result, which prints as text and renders as HTML."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from upwell.report.text import table, wrapped


class Noted(NamedTuple):
    """A table's cell with a line of small print."""

    text: str
    note: str


class Bar(NamedTuple):
    """A table's cell that a page draws as an interval. Its places are shares of the width."""

    text: str
    colour: str
    places: Sequence[float]  # of the mean, the low end and the high end

    def __str__(self) -> str:
        return self.text


class Figure(NamedTuple):
    caption: str
    url: str
    key: Mapping[str, str] = {}  # each name's colour


class Section(NamedTuple):
    """A heading, a table, paragraphs, code and figures, whose words are all plain text."""

    title: str
    header: Sequence[str] = ()
    rows: Sequence[Sequence[object]] = ()
    numeric: Collection[int] = ()  # the columns that are flush right
    paragraphs: Sequence[str] = ()
    code: str = ""
    # Only a page shows these:
    figures: Sequence[Figure] = ()
    note: str = ""  # on how to read the section
    key: Mapping[str, str] = {}
    shaded: int | None = None  # a row that stands out

    def __str__(self) -> str:
        cells = [table(self.header, self.rows, self.numeric)] if self.rows else []
        text = "\n".join([self.title, *cells, *map(wrapped, self.paragraphs)])
        return f"{text}\n\n{self.code}".rstrip()
