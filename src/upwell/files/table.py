"""A labelled table file: typed batches going in, and rows in the file's own notation coming out."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from upwell.files.inference import Column
from upwell.files.notation import Notation
from upwell.files.npz import Archive, Block
from upwell.files.reading import Reading
from upwell.files.source import SEED_ROW, SYNTHETIC, Source, find_name, listing, loosely
from upwell.files.survey import Survey

Result = TypeVar("Result")
_TOTALS = {"total", "totals", "grand total", "sum", "summe", "gesamt", "totaal", "totale"}


class TableFile:
    """The rows of `source`, with the class in the column `target`.

    Parameters
    ----------
    source : Source
        The open file.
    target : str or None
        The column of classes. An npz file's is "y" by default.
    reading : Reading
        What the user said about the file.
    said : mapping of str to str, optional
        What the user said about single columns, as `Column.said`.
    """

    def __init__(
        self,
        source: Source,
        target: str | None,
        reading: Reading,
        said: Mapping[str, str] | None = None,
    ) -> None:
        self.source = source
        if target is None and source.format != "npz":
            names = listing(source.schema.names)
            raise ValueError(f"Name the column of classes with --target. There are: {names}.")
        if marks := {SYNTHETIC, SEED_ROW} & set(source.schema.names):
            raise ValueError(
                f"The column {max(marks)!r} shows that this table was resampled, and its new rows "
                "would pass for real ones. Use the original, or drop the new rows and the column."
            )
        if reading.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal takes . or , and not {reading.decimal!r}.")
        self.target = self.find(target or "y")
        said = {**(said or {}), **dict.fromkeys(reading.text or (), "text")}
        said = self._said = {self.find(name): what for name, what in said.items()}
        columns = [Column(name, name == self.target, said.get(name, "")) for name in source.written]
        semicolons = getattr(source.details, "separator", None) == ";"
        self._survey = Survey(columns, reading, point_is_decimal=not semicolons)

    def find(self, name: str) -> str:
        """The column that the user means by `name`."""
        names = self.source.schema.names
        twins = [each for each, cell in self.source.headings.items() if cell.strip() == name]
        if len(twins) > 1:
            raise ValueError(f"Several columns are named {name!r}. Choose from {listing(twins)}.")
        return find_name(name, names)

    @property
    def notations(self) -> dict[str, Notation]:
        """How each column that is stored as text is written. Complete after a `scan`."""
        return self._survey.notations

    @property
    def array(self) -> Block | None:
        """The array that holds all features, if the file has one."""
        details = self.source.details
        return details.features if isinstance(details, Archive) else None

    def scan(self, fold: Callable[[Iterator[pa.Table]], Result]) -> Result:
        """Give `fold` all rows, in typed batches that share a schema.

        Types are guessed from the first rows. In the rare file where a later cell changes one,
        `fold` is run a second time.
        """
        settled = True

        def batches() -> Iterator[pa.Table]:
            nonlocal settled
            start, first = 0, None
            for stored in filter(len, self.source.batches()):
                typed = _replace(stored, self._survey.parse(stored, start))
                self._check_labelled(typed, start)
                meanings = [notation.meaning for notation in self.notations.values()]
                first = meanings if first is None else first
                settled = settled and meanings == first
                if settled:
                    yield typed
                start += len(stored)
            if not start:
                raise ValueError("The table has a header but no rows.")
            self._refuse_totals(stored)
            self._survey.refuse_doubts()

        result = fold(batches())
        return result if settled else self.scan(fold)

    def features(self, typed: pa.Table, aside: Sequence[str] = ()) -> Any:
        """What a sampler should see: an array if the file has one, and else a table."""
        if self.array is not None:
            return self.array.gather(typed)
        left_out = {self.target, *aside}
        names = [f.name for f in typed.schema if f.name not in left_out and f.type != pa.null()]
        if not names:
            raise ValueError(
                f"The table has no values beside the classes in {self.target!r}. "
                "If its cells were not told apart, pass --separator."
            )
        return typed.select(names)

    def labels(self, typed: pa.Table) -> Any:
        """The class of each row, as an array."""
        return typed[self.target].to_numpy()

    def check_classes(self, counts: Mapping[Any, int]) -> None:
        """Refuse a typo, which would pass for a rare class and be multiplied."""
        if self.target not in self.source.written or self.target in self._said:
            return
        seen: dict[str, str] = {}
        for label in sorted(counts, key=counts.__getitem__, reverse=True):
            if not isinstance(label, str):
                return
            plain = loosely(label).rstrip(".:")
            # Single letters are often classes by their case.
            if len(plain) > 1 and seen.setdefault(plain, label) != label:
                raise ValueError(
                    f"Column {self.target!r} has both {seen[plain]!r} and {label!r}. "
                    f"Correct {label!r}, or pass --text {self.target!r} if it is a class."
                )

    def real_rows(self, format: str) -> Iterator[pa.Table]:
        """The file's rows, as an output in `format` takes them."""
        as_text = self._kept_as_text(format)
        typed = {name: how for name, how in self.notations.items() if name not in as_text}
        for stored in filter(len, self.source.batches()):
            parsed = {
                name: how.parse(stored[name].combine_chunks())[0] for name, how in typed.items()
            }
            yield self._tidy(_replace(stored, parsed))

    def new_rows(self, columns: Mapping[str, pa.Array], format: str) -> pa.Table:
        """Typed new rows, as an output in `format` takes them. Absent columns are empty."""
        count = len(columns[self.target])
        notations, as_text = self.notations, self._kept_as_text(format)
        arrays = []
        for field in self.source.schema:
            notation = notations.get(field.name)
            dtype = notation.dtype if notation else field.type
            values = columns[field.name] if field.name in columns else pa.nulls(count, dtype)
            values = values.cast(dtype)
            arrays.append(notations[field.name].render(values) if field.name in as_text else values)
        return self._tidy(_replace_all(self.source.schema, arrays))

    def _kept_as_text(self, format: str) -> set[str]:
        everything = format in ("csv", "tsv") or format == self.source.format
        return {name for name, how in self.notations.items() if everything or not how.exact}

    def _tidy(self, table: pa.Table) -> pa.Table:
        """Drop columns with neither name nor values, as a separator at each line's end gives."""
        notations = self.notations
        return table.drop_columns(
            [
                name
                for name, cell in self.source.headings.items()
                if not cell.strip() and name in notations and notations[name].dtype == pa.null()
            ]
        )

    def _refuse_totals(self, last: pa.Table) -> None:
        """The sum of the labels, or the word itself, would pass for a class of one row."""
        for name in self.source.written:
            cell = last[name][-1].as_py()
            if loosely(cell).rstrip(":") in _TOTALS and name not in self._said:
                alone = pc.sum(pc.equal(last[name], cell)).as_py() == 1
                if alone and len(last) > 1:
                    raise ValueError(
                        f"The last row has {cell!r} in column {name!r}, so it seems to hold "
                        f"totals. Delete it, or pass --text {name!r} if it is a real row."
                    )

    def _check_labelled(self, typed: pa.Table, start: int) -> None:
        missing = pc.is_null(typed[self.target], nan_is_null=True)
        if (row := pc.index(missing, True).as_py()) >= 0:
            raise ValueError(
                f"Data row {start + row + 1:,} has no class in column {self.target!r}. Fill it in, "
                "or delete the row if it holds totals, units or a note. If a class is named like "
                f"a missing cell, such as NA, pass --text {self.target!r}."
            )


def _replace(table: pa.Table, columns: Mapping[str, pa.Array]) -> pa.Table:
    if not columns:
        return table
    arrays = [columns.get(name, old) for name, old in zip(table.column_names, table, strict=True)]
    return _replace_all(table.schema, arrays)


def _replace_all(schema: pa.Schema, arrays: Iterable[pa.Array]) -> pa.Table:
    """A table of `arrays`, with the names and metadata of `schema`."""
    arrays = list(arrays)
    fields = [field.with_type(array.type) for field, array in zip(schema, arrays, strict=True)]
    return pa.table(arrays, schema=pa.schema(fields, schema.metadata))
