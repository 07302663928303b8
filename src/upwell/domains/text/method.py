"""A new document has its parent's words, each with a slightly different weight.

A word that is dropped, or lent by any other row, blurs the little that marks a rare class.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from upwell.runtime.random import normals, subkey, uniforms
from upwell.runtime.types import Floats, Indices, Matrix
from upwell.tables import kinds as kind
from upwell.tables.inference import Setting
from upwell.tables.learning import learn_valid_values
from upwell.tables.lengths import length_order, rescale
from upwell.tables.rules.repair import RuleSet
from upwell.tables.rules.variables import Layout
from upwell.tables.sparse import SparseRows
from upwell.tables.validity import ValidValues

_LOG_DEVIATION = 0.2


@dataclass(frozen=True)
class WordCodec:
    """Makes new rows from the parents' stored cells alone, so its matrix has no real column."""

    valid: ValidValues
    sample: sp.csr_array
    low: Floats
    high: Floats
    """The range of each column's stored values, without their signs."""
    order: int
    whole: bool
    deviation: float

    @classmethod
    def learn(cls, sample: sp.csr_array, spread: float) -> "WordCodec":
        sample = sample.copy()
        sample.sum_duplicates()
        sample.eliminate_zeros()
        values = abs(sample.data.astype(float))
        low, high = np.full(sample.shape[1], np.inf), np.zeros(sample.shape[1])
        np.minimum.at(low, sample.indices, values)
        np.maximum.at(high, sample.indices, values)
        valid = learn_valid_values(np.zeros((2, 1)), [0], np.dtype(float), Setting(2))
        whole = not (values % 1).any()
        return cls(valid, sample, low, high, length_order(sample), whole, _LOG_DEVIATION * spread)

    @property
    def kinds(self) -> list[str]:
        return [kind.SPARSE] * self.sample.shape[1]

    def layout(self, raw: Floats, names: Sequence[Hashable]) -> Layout:
        raise TypeError("Words have no rules.")

    def sink(self, count: int, rules: RuleSet, real: sp.csr_array | None = None) -> "_WordSink":
        return _WordSink(self, SparseRows(self.sample, real))

    def reweighted(self, parents: Indices, key: int) -> sp.csr_array:
        worded = self.sample.indptr[parents + 1] > self.sample.indptr[parents]
        if worded.any():  # an empty parent takes the words of another of its class
            parents = np.where(worded, parents, np.resize(parents[worded], len(parents)))
        rows = self.sample[parents]
        factors = np.exp(self.deviation * normals(key, 1, rows.nnz)[0], dtype=float)
        if self.order:
            rows.data *= factors
            rescale(rows.data, rows.indptr, self.order)
            return rows
        values = rows.data * factors
        if self.whole:
            values = np.floor(values + uniforms(subkey(key, 0), 1, rows.nnz)[0])
        sizes = abs(values).clip(self.low[rows.indices], self.high[rows.indices])
        rows.data = np.where(rows.data < 0, -sizes, sizes).astype(rows.dtype)
        return rows


@dataclass(frozen=True)
class _WordSink:
    codec: WordCodec
    rows: SparseRows

    def write(self, at: int, z: Matrix, seeds: Indices, key: int) -> None:
        new = self.codec.reweighted(seeds, key)
        self.rows.add(at, new.data, new.indices, np.diff(new.indptr))

    def finish(self) -> sp.csr_array:
        return self.rows.joined()
