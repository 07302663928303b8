"""The rows of a resampled table file, typed as far as its format can without changing a cell."""

from collections.abc import Callable, Collection, Iterable, Mapping

import pyarrow as pa

from upwell.files.table import TableFile, with_columns
from upwell.runtime.threads import run_all
from upwell.runtime.types import Indices
from upwell.tables.notations.base import Notation, Typed


class Misfit(Exception):
    """A cell that the sample lacked would change if it were stored as its column's type."""


class Output:
    """The columns of a file's output in `format`: values where nothing is lost, and else text."""

    def __init__(self, file: TableFile, format: str) -> None:
        self.file, source = file, file.source
        retyped = () if format in ("csv", "tsv", source.format) else source.written
        sample = pa.table({name: file.written[name].texts for name in retyped})
        self._allow_for([sample], {name: [file.written[name].notation] for name in retyped})

    def allow_for_all_rows(self) -> None:
        """After a `Misfit`, choose the types by every cell of the file."""
        self._allow_for(self.file.batches(), {n: each.widening() for n, each in self.types.items()})

    def _allow_for(self, batches: Iterable[pa.Table], choices: dict[str, list[Notation]]) -> None:
        """Give each column the first of its `choices` that holds every cell, if any does."""
        for rows in batches:
            for name, notations in choices.items():
                texts = rows[name].combine_chunks()
                choices[name] = [each for each in notations if each.lossless(texts) is not None]
        self.types = {name: notations[0] for name, notations in choices.items() if notations}

    def real_rows(self, stored: pa.Table) -> pa.Table:
        values = _each(lambda n: self.types[n].lossless(stored[n].combine_chunks()), self.types)
        if any(cells is None for cells in values.values()):
            raise Misfit
        return with_columns(stored, values)

    def new_rows(
        self, made: Mapping[str, pa.Array], sample: pa.Table, parents: Indices
    ) -> pa.Table:
        """The columns that a sampler `made`, and the others from the rows `parents` of `sample`."""

        def column(name: str) -> pa.Array:
            notation, written = self.types.get(name), self.file.written.get(name)
            if name not in made:
                cells = sample[name].take(parents).combine_chunks()
            elif written and isinstance(notation, Typed):
                return made[name].cast(notation.parse(written.texts[:0]).type, safe=False)
            else:
                cells = written.write(made[name], pa.array(parents)) if written else made[name]
            return notation.lossless(cells) if notation else cells.cast(sample[name].type)

        names = self.file.source.schema.names
        return with_columns(sample.select(names), _each(column, names))


def _each(convert: Callable[[str], pa.Array], names: Collection[str]) -> dict[str, pa.Array]:
    """Convert columns side by side, since Arrow releases the GIL."""
    done: dict[str, pa.Array] = {}
    run_all(lambda name: done.update({name: convert(name)}), list(names))
    return done
