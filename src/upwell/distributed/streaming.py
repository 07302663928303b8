"""Resampling a table file of any size: one pass to summarise it, and one to write."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from upwell.distributed.batches import summarise_batches
from upwell.files.formats import check_room, write_table
from upwell.files.output import Misfit, Output
from upwell.files.source import SEED_ROW, SYNTHETIC, batch_bytes
from upwell.files.table import TableFile, with_columns
from upwell.runtime.types import Indices
from upwell.synthesis.recipe import Recipe
from upwell.synthesis.summary import Summary
from upwell.synthesis.synthesiser import Chunk, Synthesiser
from upwell.tables import kinds
from upwell.tables.labels import Labels, check_classes
from upwell.tables.table import labelled

Advance = Callable[[int], None]
Stage = Callable[[str, int | None], Advance]
"""Starts a stage of the work, given its name and its number of rows if that is known."""


@dataclass(frozen=True)
class StreamedTable:
    """A file, and a bounded sample of each of its classes."""

    file: TableFile
    summary: Summary
    """Its rows are the features, as values."""
    stored: pa.Table
    """The sample as the file stores it, but with each class in its commonest spelling."""
    positions: pd.Index
    """Where each row of `stored` is in the file."""

    @classmethod
    def read(cls, file: TableFile, seed: int, stage: Stage) -> "StreamedTable":
        advance, target = stage("Reading", file.source.rows), file.target

        def summarise(rows: pa.Table, start: int) -> Summary:
            advance(len(rows))
            others = rows.drop_columns([target]) if rows.num_columns > 1 else rows
            spellings = Labels.as_spelled(rows[target].to_numpy(), start)
            return Summary.of(others, spellings, seed=seed, start=start)

        # Until a column's notation is known, each spelling of a label is a class of its own.
        raw = summarise_batches(file.batches(), summarise)
        stored = raw.rows.select([name for name in raw.rows.column_names if name != target])
        schema = file.source.schema
        field = schema.field(target) if target in schema.names else pa.field(target, pa.string())
        spellings = pa.array(list(raw.sizes)).cast(field.type)
        stored = stored.append_column(field, spellings.take(raw.classes))
        typed = with_columns(file.read(stored, raw.positions), file.local_times)
        labels = Labels.read(file.labels(typed))
        uses = pd.Series({span.start: raw.counts[each] for each, span in raw.spans.items()})
        by_class = uses.groupby(labels.codes[uses.index])
        check_classes(counts := dict(zip(labels.classes, by_class.sum(), strict=True)), target)
        usual = stored[target].take(by_class.idxmax().to_numpy()[labels.codes])
        order = np.lexsort((raw.priorities, labels.codes))
        array = file.source.array
        summary = replace(
            raw,
            counts=counts,
            rows=array.gather(typed.take(order)) if array else file.features(typed).take(order),
            sizes=labels.counts,
            positions=raw.positions[order],
            priorities=raw.priorities[order],
        )
        return cls(file, summary, with_columns(stored, {target: usual}), pd.Index(raw.positions))

    def fit(self, recipe: Recipe) -> Synthesiser:
        """Fit a recipe, whose columns may be named as loosely as on the command line."""
        file, bounds = self.file, recipe.bounds
        if isinstance(bounds, dict):
            bounds = {file.feature(name): bound for name, bound in bounds.items()}
        if file.label_sets:
            sizes = file.label_sets.sizes(recipe.sampling_strategy)
            recipe = replace(recipe, sampling_strategy=sizes)
        names = getattr(self.summary.rows, "column_names", file.column_kinds)
        wishes = {name: kind for name, kind in file.column_kinds.items() if name in names}
        rows = labelled(self.summary.rows, getattr(file.source.array, "names", ()), wishes)
        recipe = replace(recipe, column_kinds=wishes, bounds=bounds)
        return Synthesiser.learn(replace(self.summary, rows=rows), recipe)

    def write(
        self, synthesiser: Synthesiser, path: Path, format: str, provenance: bool, stage: Stage
    ) -> None:
        """Write the real rows and then the new ones."""
        source = replace(self.file.source, target=self.file.target)
        output = Output(self.file, format)
        real, width = sum(synthesiser.counts.values()), len(source.schema)
        total = real + sum(synthesiser.to_add.values())
        check_room(path, format, total, width + 2 * provenance)

        def parts() -> Iterator[tuple[pa.Table, Indices | None]]:
            for stored in filter(len, source.batches()):
                yield output.real_rows(stored), None
            size = batch_bytes(width) // max(synthesiser.row_bytes, 8 * width)
            for chunk in synthesiser.chunks(int(size)):
                yield self._new_rows(synthesiser, chunk, output)

        def rows() -> Iterator[pa.Table]:
            advance, done = stage("Writing", total), 0
            for table, parents in parts():
                if provenance:
                    own = range(done, done + len(table))
                    seeds = own if parents is None else self.positions[parents]
                    table = table.append_column(SYNTHETIC, pa.repeat(done >= real, len(table)))
                    table = table.append_column(SEED_ROW, pa.array(seeds, pa.int64()))
                done += len(table)
                advance(len(table))
                yield table

        try:
            write_table(path, format, rows(), source, real)
        except Misfit:
            output.allow_for_all_rows()
            write_table(path, format, rows(), source, real)

    def _new_rows(
        self, synthesiser: Synthesiser, chunk: Chunk, output: Output
    ) -> tuple[pa.Table, Indices]:
        """The rows, and where their parents are in `stored`."""
        (X, parents), array = synthesiser.generate(chunk), self.file.source.array
        X = X if array else self.file.with_instants(X)
        made = array.scatter(X) if array else {n: X[n].combine_chunks() for n in X.column_names}
        parents = self.positions.get_indexer(parents)
        return output.new_rows(made, self.stored, parents), parents

    def as_written(self, synthesiser: Synthesiser, chunk: Chunk) -> tuple[pa.Table, pa.Table]:
        """A chunk's parents and its new rows, row for row, in the input's own notation."""
        new, parents = self._new_rows(synthesiser, chunk, Output(self.file, "csv"))
        return self.stored.select(new.column_names).take(parents), new

    def describe(self, synthesiser: Synthesiser) -> dict[str, str]:
        """How each column was read, in words."""
        file, array = self.file, self.file.source.array
        targets = map(str, file.label_sets.names) if file.label_sets else [file.target]
        read_as = dict.fromkeys(file.source.carried, kinds.ID) | dict.fromkeys(targets, "target")
        names = array.names if array else map(str, synthesiser.names)
        read_as |= zip(names, synthesiser.columns.values(), strict=True)

        def described(name: str, kind: str) -> str:
            remark = "copied from the parent" if kind in kinds.CARRIED else file.remark(name)
            return kind.replace("_", "-") + (f" ({remark})" if remark else "")

        shown = read_as if array else file.source.schema.names
        return {name: described(name, read_as.get(name, "empty")) for name in shown}
