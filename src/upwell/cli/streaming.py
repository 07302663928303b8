"""Resampling a table file of any size: one pass to summarise it, and one to write."""

import warnings
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path

import numpy as np
import pyarrow as pa

from upwell.cli.arguments import name_classes
from upwell.cli.display import Advance, Stage
from upwell.files.formats import check_room, open_source, write_table
from upwell.files.reading import Reading
from upwell.files.source import SEED_ROW, SYNTHETIC, batch_bytes, regroup
from upwell.files.table import TableFile
from upwell.synthesis.recipe import Recipe
from upwell.synthesis.summary import Summary
from upwell.synthesis.synthesiser import Chunk, Synthesiser
from upwell.tables import kinds

# A merge copies the whole sample, so it should bring in at least as many bytes as that holds.
_BYTES_PER_MERGE = 32 * 2**20
_SAID_BY_KIND = {
    **dict.fromkeys((kinds.CATEGORY, kinds.ID, kinds.TEXT), "levels"),
    **dict.fromkeys((kinds.CONTINUOUS, kinds.INTEGER), "number"),
}


@dataclass(frozen=True)
class Outcome:
    """What to tell the user."""

    counts: dict[Hashable, int]
    added: dict[Hashable, int]
    columns: dict[str, str]
    """How each column was read, in words."""
    notes: list[str]


def resample_file(
    path: Path,
    output: Path,
    format: str | None,
    target: str | None,
    reading: Reading,
    recipe: Recipe,
    provenance: bool,
    stage: Stage,
) -> Outcome:
    """Write the rows of `path` and new ones to `output`, in `format` or else the input's."""
    said = {str(n): _SAID_BY_KIND.get(kind, "") for n, kind in (recipe.column_kinds or {}).items()}
    with open_source(path, reading, target) as source:
        file = TableFile(source, target, reading, said)
        recipe = _with_file_columns(recipe, file)
        summary = file.scan(
            lambda batches: _summarise(file, batches, recipe.seed, stage("Reading", source.rows))
        )
        file.check_classes(summary.counts)
        if isinstance(sizes := recipe.sampling_strategy, dict):
            recipe = replace(recipe, sampling_strategy=name_classes(sizes, summary.counts))
        stage("Fitting", None)
        synthesiser = Synthesiser.learn(summary, recipe)
        del summary

        added = sum(synthesiser.to_add.values())
        if not added:
            warnings.warn("No rows were added: the classes already meet --strategy.", stacklevel=1)
        total = sum(synthesiser.counts.values()) + added
        format = format or source.format
        check_room(output, format, total, len(source.schema) + 2 * provenance)
        rows = _all_rows(file, synthesiser, format, provenance, stage("Writing", total))
        write_table(output, format, rows, source)
    columns = _describe(file, synthesiser)
    return Outcome(synthesiser.counts, synthesiser.to_add, columns, list(source.notes))


def _with_file_columns(recipe: Recipe, file: TableFile) -> Recipe:
    """The recipe, with its columns named as the sampler will see them."""

    def key(name: Hashable) -> Hashable:
        column = file.find(str(name))
        if column == file.target:
            raise ValueError(f"{column!r} is the target, which takes no --kind and no --bounds.")
        if file.array is None:
            return column
        if column not in file.array.names:
            raise ValueError(f"New rows copy {column!r} from their seed, so it takes no option.")
        return file.array.names.index(column)

    column_kinds: dict[Hashable, str] = {}
    if file.array is None:
        column_kinds = dict.fromkeys(file.source.carried, kinds.ID)
    column_kinds |= {key(name): kind for name, kind in (recipe.column_kinds or {}).items()}
    bounds = recipe.bounds
    if isinstance(bounds, dict):
        bounds = {key(name): bound for name, bound in bounds.items()}
    return replace(recipe, column_kinds=column_kinds, bounds=bounds)


def _summarise(
    file: TableFile, batches: Iterator[pa.Table], seed: int, advance: Advance
) -> Summary:
    def parts() -> Iterator[Summary]:
        start = 0
        for typed in regroup(batches, _BYTES_PER_MERGE):
            yield Summary.of(file.features(typed), file.labels(typed), seed=seed, start=start)
            start += len(typed)
            advance(len(typed))

    return reduce(Summary.merge, parts())


def _all_rows(
    file: TableFile, synthesiser: Synthesiser, format: str, provenance: bool, advance: Advance
) -> Iterator[pa.Table]:
    def marked(table: pa.Table, seeds: np.ndarray, synthetic: bool) -> pa.Table:
        advance(len(table))
        if not provenance:
            return table
        table = table.append_column(SYNTHETIC, pa.repeat(synthetic, len(table)))
        return table.append_column(SEED_ROW, pa.array(seeds, pa.int64()))

    start = 0
    for table in file.real_rows(format):
        yield marked(table, np.arange(start, start + len(table)), False)
        start += len(table)
    width = len(file.source.schema)
    rows = int(batch_bytes(width) // max(synthesiser.row_bytes, 8 * width))
    for chunk in synthesiser.chunks(rows):
        yield marked(*_new_rows(file, synthesiser, chunk, format), True)


def _new_rows(
    file: TableFile, synthesiser: Synthesiser, chunk: Chunk, format: str
) -> tuple[pa.Table, np.ndarray]:
    X, seeds = synthesiser.generate(chunk)
    if file.array is None:
        columns = {name: X[name].combine_chunks() for name in X.column_names}
    else:
        (real,) = file.source.batches()
        columns = {name: real[name].take(seeds).combine_chunks() for name in file.source.carried}
        columns |= file.array.scatter(X)
    columns[file.target] = pa.repeat(chunk.label, len(seeds))
    return file.new_rows(columns, format), seeds


def _describe(file: TableFile, synthesiser: Synthesiser) -> dict[str, str]:
    names = synthesiser.names if file.array is None else file.array.names
    read_as = dict(zip(names, synthesiser.columns.values(), strict=True))
    read_as |= dict.fromkeys(file.source.carried if file.array else (), kinds.ID)
    notations, described = file.notations, {}
    for name in file.source.schema.names:
        kind = "target" if name == file.target else read_as.get(name, "empty")
        if kind in kinds.CARRIED:
            remark = "copied from the seed row"
        else:
            remark = notations[name].describe() if name in notations else ""
        described[name] = kind.replace("_", "-") + (f" ({remark})" if remark else "")
    return described
