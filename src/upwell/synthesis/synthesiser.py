"""Fit a method to a table's summary, and generate any part of the new rows."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from upwell.generators.base import Model
from upwell.runtime.memory import memory_limit
from upwell.runtime.random import in_turn, subkey
from upwell.runtime.threads import run_all, serial_blas
from upwell.runtime.types import Indices, Matrix
from upwell.synthesis.domain import Domain, Finish, PerRow
from upwell.synthesis.fitting import Fitting, fill_missing
from upwell.synthesis.recipe import Recipe, modelled_classes
from upwell.synthesis.strategy import Counts, rows_to_add
from upwell.synthesis.summary import Summary
from upwell.tables.codec import Codec
from upwell.tables.forms import Steps
from upwell.tables.inference import Setting
from upwell.tables.kinds import Wishes
from upwell.tables.labels import Labels
from upwell.tables.order import RowOrder
from upwell.tables.rules.learning import learn_rules
from upwell.tables.rules.repair import RuleSet
from upwell.tables.table import Table, count_rows, follow_seeds, restore

# A block stays in the processor's cache from the method through to the output.
_CELLS_PER_BLOCK = 1 << 17
_FEWEST_BLOCK_ROWS, _MOST_BLOCK_ROWS = 64, 8192
_FEWEST_BLOCKS, _SMALL_BLOCK_ROWS, _SMALL_BLOCK_CELLS = 32, 512, 1 << 14


class OutputTooLargeError(ValueError, MemoryError):
    """The resampled table would not fit in the memory that this process may use.

    Examples
    --------
    >>> from upwell import OutputTooLargeError, Oversampler
    >>> sampler = Oversampler(sampling_strategy={1: 10**15})
    >>> try:
    ...     sampler.fit_resample([[1.5], [2.5], [4.0]], [0, 0, 1])
    ... except OutputTooLargeError:
    ...     print("use resample_file or iter_batches")
    use resample_file or iter_batches
    """


class Chunk(NamedTuple):
    """New rows `start` to `stop` of one class. `start` lies on a block's edge."""

    label: Hashable
    start: int
    stop: int


class NewRows(NamedTuple):
    X: Any
    seeds: Indices
    """For each new row, the position of its parent."""


@dataclass(frozen=True)
class _Unchanged:
    """The model where the codec does all the work."""

    rows: Matrix

    def sample(self, parents: Indices, key: int) -> Matrix:
        return self.rows[parents]


@dataclass(frozen=True)
class Synthesiser:
    """Frozen and picklable. A block's rows depend only on the seed, the class and its number."""

    domain: Domain
    counts: Counts
    to_add: Counts
    models: dict[Hashable, Model]
    spans: dict[Hashable, slice]
    positions: Indices
    codec: Codec
    rules: RuleSet
    names: Sequence[Hashable]
    steps_back: Steps
    row_bytes: float
    seed: int
    finish: Finish | None

    @classmethod
    def learn(cls, summary: Summary, recipe: Recipe) -> "Synthesiser":
        counts = summary.counts
        to_add = rows_to_add(counts, recipe.sampling_strategy)
        needed = recipe.rows_needed(counts, to_add, Table.open(summary.rows))
        return cls._fit(summary.trim(needed), recipe, to_add)

    @classmethod
    def learn_table(cls, table: Table, y: Any, recipe: Recipe) -> "Synthesiser":
        """As `learn`, for a table that is all in memory."""
        labels = Labels.read(y, len(table))
        to_add = rows_to_add(labels.counts, recipe.sampling_strategy)
        needed = recipe.rows_needed(labels.counts, to_add, table)
        summary = Summary.of(table, labels, seed=recipe.seed, needed=needed)
        fitted = cls._fit(summary, recipe, to_add)
        if isinstance(table.core, np.ndarray):  # cheap to check in full, and not only the sample
            fitted.domain.check_values(table.core, range(len(table)), fitted.codec.valid)
        return fitted

    @classmethod
    def _fit(cls, summary: Summary, recipe: Recipe, to_add: Counts) -> "Synthesiser":
        sample = Table.open(summary.rows, recipe.column_kinds)
        counts, spans, domain = summary.counts, summary.spans, recipe.find_domain(sample)
        given = domain.check_per_row(recipe.per_row, sum(counts.values()))
        per_row: PerRow = {name: each[summary.positions] for name, each in given.items()}
        per_row = per_row or domain.check_per_row({}, len(sample), sample)
        wishes = Wishes.resolve(sample.names, recipe.column_kinds, recipe.bounds)
        sizes = np.array(list(summary.sizes.values()))
        order = RowOrder(summary.positions, summary.classes)
        plain = not (recipe.fit or recipe.column_kinds or recipe.rules) and recipe.bounds is None
        copier = domain.copier(sample, recipe.spread) if plain else None
        rows = sum(counts.values())
        search = recipe.find_rules and domain.validity.special_values and not copier
        search = search and not sample.has_unit_length  # A chance rule would cost rows that length.
        modelled = modelled_classes(counts, to_add)
        parents = np.repeat([label in modelled for label in spans], sizes)
        setting = Setting(
            rows,
            wishes,
            domain.validity,
            hide_sentinels=True,
            order=order,
            find_rules=search,
            parents=parents,
            keep_bands=not recipe.fit,
        )
        if not (recipe.fit or recipe.rules):  # The default does nothing for mostly empty columns.
            setting = replace(setting, narrowest_head=1)
        if copier:
            codec, raw = copier, np.zeros((len(sample), 1))
        else:
            codec, raw = sample.learn(setting, (1 / sizes).repeat(sizes))
        valid = codec.valid
        domain.check_values(raw, summary.positions, valid)
        rules = RuleSet()
        if (search and recipe.across_columns) or recipe.rules:
            codes = {label: code for code, label in enumerate(spans)}
            growing = {codes[label]: label for label in modelled}
            layout = codec.layout(raw, sample.labels or sample.names)
            with serial_blas():
                rules = learn_rules(raw, valid, layout, setting, order, recipe.rules, growing)
        matrix = valid.standardise(raw)
        del raw
        if domain.takes_missing and not recipe.fit:
            matrix[:, valid.inherited] = np.where(valid.hidden, np.nan, matrix[:, valid.inherited])
        elif len(valid.inherited):
            fill_missing(matrix, valid, summary)
        models: dict[Hashable, Model]
        if copier:
            models = {label: _Unchanged(matrix[spans[label]]) for label in modelled}
        else:
            fitting = Fitting(matrix, valid, summary, recipe, domain, per_row, sample.shape)
            models = fitting.models(modelled)
        return cls(
            domain=domain,
            counts=counts,
            to_add=to_add,
            models=models,
            spans=spans,
            positions=summary.positions,
            codec=codec,
            rules=rules,
            names=sample.names,
            steps_back=sample.steps_back,
            row_bytes=sample.row_bytes,
            seed=recipe.seed,
            finish=domain.finisher(sample) if per_row and not recipe.fit else None,
        )

    @property
    def columns(self) -> dict[Hashable, str]:
        """How each column was read."""
        return dict(zip(self.names, self.codec.kinds, strict=True))

    @property
    def block_rows(self) -> int:
        width = len(self.codec.valid.scale)
        # On a small table a full block would weigh as much as the output.
        small = max(_SMALL_BLOCK_CELLS // width, _SMALL_BLOCK_ROWS)
        share = max(max(self.counts.values()) // _FEWEST_BLOCKS, small)
        if self.rules.steps:  # Each block pays for each rule, however few its rows.
            share = _MOST_BLOCK_ROWS
        return min(max(min(_CELLS_PER_BLOCK // width, share), _FEWEST_BLOCK_ROWS), _MOST_BLOCK_ROWS)

    def chunks(self, rows: int | None = None) -> list[Chunk]:
        """All the new rows in order, in chunks of about `rows`, or in one per class."""
        whole = [Chunk(label, 0, count) for label, count in self.to_add.items() if count]
        if rows is None:
            return whole
        return _split(whole, max(1, rows // self.block_rows) * self.block_rows)

    def reseeded(self, seed: int) -> "Synthesiser":
        """The same models, with other draws."""
        return replace(self, seed=seed)

    def generate(self, *chunks: Chunk, after: Table | None = None) -> NewRows:
        """The chunks' rows in the table's own container, behind the real rows `after` if given."""
        count = sum(chunk.stop - chunk.start for chunk in chunks)
        self._refuse_too_large(count + (0 if after is None else len(after)))
        sink = self.codec.sink(count, self.rules, None if after is None else after.core)
        parent_rows = np.empty(count, np.intp)
        block_rows = self.block_rows
        blocks = _split(chunks, block_rows)
        offsets = np.cumsum([0, *(block.stop - block.start for block in blocks)]).tolist()

        def make(number: int) -> None:
            label, at, key = blocks[number].label, offsets[number], self.key_of(blocks[number])
            span = self.spans[label]
            parents = self._parents_in_class(blocks[number])
            z = np.ascontiguousarray(self.models[label].sample(parents, key), np.float32)
            parents = parents + span.start
            sink.write(at, z, parents, subkey(key, -2))
            parent_rows[at : at + len(parents)] = self.positions[parents]

        with serial_blas():
            run_all(make, range(len(blocks)))
        X = restore(sink.finish(), self.steps_back)
        if count and self.finish:
            X = self.finish(X, self.peers_of(chunks))
        return NewRows(X, parent_rows)

    def key_of(self, chunk: Chunk) -> int:
        """The randomness of a chunk. Its row i is number `key + i` among its class's new rows."""
        return subkey(~self.seed, self.spans[chunk.label].start) // 2 + chunk.start

    def sample(self, label: Hashable, rows: int) -> Any:
        return self.generate(Chunk(label, 0, rows)).X

    def synthetic_mask(self) -> Any:
        return np.repeat([False, True], [sum(self.counts.values()), sum(self.to_add.values())])

    def seed_indices(self) -> Any:
        """For each row of the resampled table, the position of the real row behind it."""
        real = np.arange(sum(self.counts.values()))
        return np.concatenate([real, *map(self.seeds_of, self.chunks())])

    def follow_seeds(self, values: Any) -> Any:
        real = sum(self.counts.values())
        if count_rows(values) != real:
            raise ValueError(f"Expected one value per real row, {real}, not {count_rows(values)}.")
        return follow_seeds(values, Synthesiser.seed_indices(self)[real:])

    def seeds_of(self, chunk: Chunk) -> Indices:
        """The position in the table of each new row's parent."""
        return self.positions[self.spans[chunk.label]][self._parents_in_class(chunk)]

    def peers_of(self, chunks: Sequence[Chunk]) -> Indices:
        """For each new row, the row of the sample whose per-row values it takes."""
        span = self.spans[max(self.counts, key=self.counts.__getitem__)]
        size = span.stop - span.start
        turns = (in_turn(self.key_of(c), size, 0, c.stop - c.start) for c in chunks)
        return span.start + np.concatenate([np.empty(0, np.intp), *turns])

    def _parents_in_class(self, chunk: Chunk) -> Indices:
        # The sample is in random order, and taking its rows in turn uses each equally often.
        size = self.spans[chunk.label].stop - self.spans[chunk.label].start
        return in_turn(self.seed, size, chunk.start, chunk.stop)

    def _refuse_too_large(self, rows: int) -> None:
        memory = memory_limit()
        needed = rows * (self.row_bytes + 16)
        if needed > memory:
            raise OutputTooLargeError(
                f"The output of {rows:,} rows needs {needed / 1e9:,.1f} GB, and this process may "
                f"use {memory / 1e9:,.1f} GB of memory. Lower sampling_strategy, or stream the "
                "rows with `upwell resample`, upwell.iter_batches, Dask or Spark."
            )


def _split(chunks: Sequence[Chunk], step: int) -> list[Chunk]:
    return [
        Chunk(label, first, min(first + step, stop))
        for label, start, stop in chunks
        for first in range(start, stop, step)
    ]
