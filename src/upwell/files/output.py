"""The rows of a resampled table file, typed as far as its format can without changing a cell."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TypeVar

import numpy as np
import pyarrow as pa

from upwell.files.cells import blank_cells
from upwell.files.table import TableFile, with_columns
from upwell.runtime.threads import run_all
from upwell.runtime.types import Indices
from upwell.tables.notations.base import Notation, Typed

Result = TypeVar("Result")


class Misfit(Exception):
    """A cell that the sample lacked would change if it were stored as its column's type."""


class Output:
    """The columns of a file's output in `format`: values where nothing is lost, and else text."""

    def __init__(self, file: TableFile, format: str) -> None:
        self.file, source = file, file.source
        retyped = () if format in ("csv", "tsv", source.format) else source.written
        self.types = {name: file.written[name].notation for name in retyped}
        # A separator at the end of each line gives a column with neither name nor values.
        unnamed = [name for name in source.written if not source.headings.get(name, name).strip()]
        self.dropped = unnamed if source.has_header else []
        sample = pa.table({name: each.texts for name, each in file.written.items()})
        self._allow_for([sample], {name: [each] for name, each in self.types.items()})

    def allow_for_all_rows(self) -> None:
        """After a `Misfit`, choose the types by every cell of the file."""
        self._allow_for(self.file.batches(), {n: each.widening() for n, each in self.types.items()})

    def _allow_for(self, batches: Iterable[pa.Table], choices: dict[str, list[Notation]]) -> None:
        """Give each column the first of its `choices` that holds every cell, if any does."""
        for rows in batches:
            self.dropped = [name for name in self.dropped if blank_cells(rows[name]).all()]
            for name, notations in choices.items():
                texts = rows[name].combine_chunks()
                choices[name] = [each for each in notations if each.lossless(texts) is not None]
        self.types = {name: notations[0] for name, notations in choices.items() if notations}

    def real_rows(self, stored: pa.Table) -> pa.Table:
        values = _each(lambda n: self.types[n].lossless(stored[n].combine_chunks()), self.types)
        changed = any(cells is None for cells in values.values())
        if changed or not all(blank_cells(stored[name]).all() for name in self.dropped):
            raise Misfit
        return with_columns(stored, values).drop_columns(self.dropped)

    def new_rows(
        self, made: Mapping[str, pa.Array], sample: pa.Table, parents: Indices, label_row: int
    ) -> pa.Table:
        """The columns that a sampler `made`, and the others from the rows `parents` of `sample`."""

        def column(name: str) -> pa.Array:
            real = sample[name]
            notation, written = self.types.get(name), self.file.written.get(name)
            if name in made and isinstance(notation, Typed):
                dtype = notation.parse(pa.array([], pa.string())).type
                return made[name].cast(dtype, safe=False)
            if name in made:
                cells = written.write(made[name], pa.array(parents)) if written else made[name]
            else:
                rows = np.full(len(parents), label_row) if name == self.file.target else parents
                cells = real.take(rows).combine_chunks()
            return notation.lossless(cells) if notation else cells.cast(real.type)

        columns = _each(column, names := self.file.source.schema.names)
        return with_columns(sample.select(names), columns).drop_columns(self.dropped)


def _each(convert: Callable[[str], Result], names: Collection[str]) -> dict[str, Result]:
    """Convert columns side by side, since Arrow releases the GIL."""
    done: dict[str, Result] = {}
    run_all(lambda name: done.update({name: convert(name)}), list(names))
    return {name: done[name] for name in names}
