"""Typing the text columns of a file batch by batch, without holding the file."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from upwell.files.inference import Choice, Column, Evidence, infer
from upwell.files.notation import Notation
from upwell.files.numerals import Number
from upwell.files.reading import Reading

CELLS_PER_GUESS = 200


class Survey:
    """Guesses notations from the first cells, checks every cell, and revises where one misfits.

    Parameters
    ----------
    columns : sequence of Column
        The columns that are stored as text.
    reading : Reading
        What the user said about the file.
    point_is_decimal : bool
        Whether 1.234 has decimals when no other column shows the file's decimal mark.
    """

    def __init__(self, columns: Sequence[Column], reading: Reading, point_is_decimal: bool) -> None:
        self._columns = {column.name: column for column in columns}
        self._evidence = {column.name: Evidence() for column in columns}
        self._reading = reading
        self._point_is_decimal = point_is_decimal
        self._choices: dict[str, Choice] = {}
        self._showing: dict[str, set[str]] = {".": set(), ",": set()}
        self._ambiguous: set[str] = set()

    @property
    def notations(self) -> dict[str, Notation]:
        """The notation of each column, as far as the file has been read."""
        return {name: choice.notation for name, choice in self._choices.items()}

    def parse(self, batch: pa.Table, start: int) -> dict[str, pa.Array]:
        """The values of each column in `batch`, whose first row is row `start` of the table."""
        texts = {name: batch[name].combine_chunks() for name in self._columns}
        if not self._choices:
            for name, cells in texts.items():
                for row, cell in enumerate(cells[:CELLS_PER_GUESS].to_pylist(), start + 1):
                    self._evidence[name].add(cell or "", row)
                self._revise(name)
        values = {name: self._parse(name, cells, start) for name, cells in texts.items()}
        for name in sorted(self._ambiguous):
            before = self._choices[name]
            self._revise(name)
            if self._choices[name] != before:
                values[name] = self._parse(name, texts[name], start)
        return values

    def refuse_doubts(self) -> None:
        """Once the whole file is read, raise the first doubt that no cell has removed."""
        for choice in self._choices.values():
            if choice.doubt:
                raise ValueError(choice.doubt)

    def _parse(self, name: str, cells: pa.Array, start: int) -> pa.Array:
        evidence = self._evidence[name]
        while True:
            choice = self._choices[name]
            parsed = [notation.parse(cells) for notation in (choice.notation, *choice.rivals)]
            known = len(evidence.counts)
            for _, misfits in parsed:
                if misfits is not None:
                    unknown = pc.invert(pc.is_in(cells, pa.array(evidence.counts, pa.string())))
                    rows = pc.indices_nonzero(pc.and_(misfits, unknown))[:CELLS_PER_GUESS]
                    for row, cell in zip(
                        rows.to_pylist(), cells.take(rows).to_pylist(), strict=True
                    ):
                        evidence.add(cell, start + row + 1)
            if len(evidence.counts) == known:
                break
            self._revise(name)
        values, misfits = parsed[0]
        if misfits is not None:
            row = pc.index(misfits, True).as_py()
            raise ValueError(
                f"Cannot read {cells[row].as_py()!r} in column {name!r}, data row "
                f"{start + row + 1:,}. Correct it, or pass --text {name!r}."
            )
        return values

    def _revise(self, name: str) -> None:
        for names in self._showing.values():
            names.discard(name)
        evidence = self._evidence[name]
        choice = infer(self._columns[name], evidence, self._reading, self._usual_mark(evidence))
        self._choices[name] = choice
        self._ambiguous.discard(name)
        if isinstance(choice.notation, Number):
            if choice.rivals:
                self._ambiguous.add(name)
            elif not choice.notation.whole or choice.notation.thousands in (".", ","):
                self._showing[choice.notation.mark].add(name)

    def _usual_mark(self, evidence: Evidence) -> str | None:
        shown = [mark for mark, names in self._showing.items() if names]
        if len(shown) == 1:
            return shown.pop()
        points_only = "," not in "".join(evidence.counts)
        return "." if self._point_is_decimal and points_only else None
