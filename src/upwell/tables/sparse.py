"""The codec of a sparse matrix, which is never made dense whole.

The columns that the rare rows use most, then the commonest, form a dense head that the method
works on. In the tail, a new row is its seed with a few cells from another rare row.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from upwell.runtime.compiler import kernel
from upwell.runtime.random import cell_bits, row_bits, subkey, unit
from upwell.runtime.types import Floats, Indices, Matrix
from upwell.tables import kinds as kind
from upwell.tables.blocks import MOST_HOT
from upwell.tables.inference import Setting, learn_valid_values
from upwell.tables.rules.repair import RuleSet
from upwell.tables.rules.steps import Ranges
from upwell.tables.rules.variables import Layout
from upwell.tables.validity import ValidValues

WIDEST_HEAD = 1024
_NARROWEST_HEAD = 128
_HEAD_COLUMNS_PER_STORED_CELL = 8
_SHARE_FROM_PARTNER = 0.15
_STAND_INS = {kind.CATEGORY: kind.FEW_VALUED}


@dataclass(frozen=True)
class SparseCodec:
    valid: ValidValues
    head: Indices
    thin: Indices
    """The head's mostly empty columns, where noise must not fill the zeros."""
    typical: Floats
    """The mean size of a stored value in each thin column."""
    stored: Indices
    """How many thin cells each sample row has."""
    tail: sp.csr_array
    cells: NDArray[np.int32]
    """A number per column, shared within a one-hot block."""

    @classmethod
    def learn(
        cls, sample: sp.csr_array, names: Sequence[Hashable], setting: Setting, weights: Floats
    ) -> tuple["SparseCodec", Floats]:
        sample = sample.copy()
        sample.sum_duplicates()
        sample.eliminate_zeros()
        cells = _one_hot_cells(sample)
        head = _choose_head(sample, weights, cells, setting.wishes)
        part = sample[:, head]
        raw = part.astype(np.float64).toarray()
        place = {column: position for position, column in enumerate(head.tolist())}
        given = setting.wishes
        kinds = {place[j]: _STAND_INS.get(wish, wish) for j, wish in given.kinds.items()}
        bounds = {place[j]: bound for j, bound in given.bounds.items() if j in place}
        setting = replace(setting, wishes=kind.Wishes(kinds, bounds, given.blanket))
        dtype = np.dtype(np.uint8) if sample.dtype == bool else sample.dtype
        valid = learn_valid_values(raw, [names[j] for j in head], dtype, setting)
        support = np.bincount(part.indices, minlength=len(head))
        varied = (valid.kinds != kind.ONE_HOT) & (valid.scale > 0)
        is_thin = varied & (support > 0) & (2 * support < len(raw))
        sizes = np.bincount(part.indices, np.nan_to_num(np.abs(part.data * 1.0)), len(head))
        thin, stored = np.flatnonzero(is_thin), (part != 0) @ is_thin.astype(np.intp)
        sample.data[np.isin(sample.indices, head)] = 0
        sample.eliminate_zeros()
        return cls(valid, head, thin, sizes[thin] / support[thin], stored, sample, cells), raw

    @property
    def kinds(self) -> list[str]:
        kinds = np.full(self.tail.shape[1], kind.SPARSE, object)
        kinds[self.head] = self.valid.kinds
        return list(kinds)

    def numbers(self, rows: sp.csr_array) -> Floats:
        return rows[:, self.head].toarray().astype(np.float64, copy=False)

    def layout(self, raw: Floats, names: Sequence[Hashable]) -> Layout:
        return Layout([names[j] for j in self.head])

    def sink(self, count: int, rules: RuleSet, real: sp.csr_array | None = None) -> "_SparseSink":
        return _SparseSink(self, rules, {} if real is None else {-1: real})


def _one_hot_cells(sample: sp.csr_array) -> NDArray[np.int32]:
    """Runs of used columns, as in `find_blocks`, that hold a level or so for most rows."""
    cells = np.arange(sample.shape[1], dtype=np.int32)
    used, rank = np.unique(sample.indices, return_inverse=True)
    if len(used) < 2:
        return cells
    row = np.repeat(np.arange(sample.shape[0]), np.diff(sample.indptr))
    value = np.empty(len(used), sample.dtype)
    value[rank] = sample.data
    many_valued = np.bincount(rank[sample.data != value[rank]], minlength=len(used)) > 0
    begins = many_valued | np.roll(many_valued, 1)
    begins[rank[1:][(np.diff(rank) == 1) & (np.diff(row) == 0)]] = True
    begins[0] = True
    run = np.cumsum(begins) - 1
    shape = sample.shape[0], run[-1] + 1
    hot = sp.csc_array((np.ones(len(row), np.int32), (row, run[rank])), shape)
    most, mean = hot.max(axis=0).toarray().ravel(), hot.sum(axis=0) / sample.shape[0]
    is_block = (((most <= MOST_HOT) & (mean >= 0.5)) | (most == mean))[run]
    cells[used[is_block]] = used[begins][run[is_block]]
    return cells


def _choose_head(
    sample: sp.csr_array, weights: Floats, cells: NDArray[np.int32], wishes: kind.Wishes
) -> Indices:
    wanted = _HEAD_COLUMNS_PER_STORED_CELL * sample.nnz // sample.shape[0]
    size = min(max(wanted, _NARROWEST_HEAD), WIDEST_HEAD)
    if sample.shape[1] <= size:
        return np.arange(sample.shape[1])
    use = np.bincount(sample.indices, np.repeat(weights, np.diff(sample.indptr)), sample.shape[1])
    chosen = np.zeros(sample.shape[1], bool)
    chosen[np.argsort(-use, kind="stable")[:size]] = True
    # A block that straddled head and tail could get a level from each.
    chosen &= ~np.isin(cells, cells[~chosen])
    chosen[[*wishes.kinds, *([] if wishes.blanket else wishes.bounds)]] = True
    if not chosen.any():
        raise ValueError(
            f"The matrix is one one-hot block of over {size} levels, so there is nothing to vary."
        )
    return np.flatnonzero(chosen)


@dataclass(frozen=True)
class _SparseSink:
    codec: SparseCodec
    rules: RuleSet
    parts: dict[int, sp.csr_array]

    def write(self, at: int, z: Matrix, seeds: Indices, key: int) -> None:
        codec, valid, thin = self.codec, self.codec.valid, self.codec.thin
        head = np.empty(z.shape)
        valid.write(z, seeds, key, head)
        if len(thin):
            _keep_largest(z, valid.ranges, thin, codec.typical, codec.stored[seeds], head)
        self.rules.impose(head, seeds)
        head = head.astype(codec.tail.dtype, copy=False)
        filled = np.flatnonzero(head != 0)  # Several times as fast as SciPy's conversion.
        row = filled // z.shape[1]
        starts = np.bincount(row + 1, minlength=len(z) + 1).cumsum(dtype=np.int32)
        columns = codec.head.astype(codec.tail.indices.dtype)[filled - row * z.shape[1]]
        rows = sp.csr_array((head.take(filled), columns, starts), (len(z), codec.tail.shape[1]))
        if codec.tail.nnz:
            partners = seeds[np.random.default_rng(key).permutation(len(z))]
            for source, from_partner in ((seeds, False), (partners, True)):
                part = codec.tail[source]
                swapped = _swapped(part.indptr, codec.cells[part.indices], subkey(key, 1))
                part.data[swapped != from_partner] = 0
                rows = rows + part
        self.parts[at] = rows

    def finish(self) -> sp.csr_array:
        parts = [self.parts.pop(at) for at in sorted(self.parts)]
        return sp.vstack(parts or [self.codec.tail[:0]], format="csr")


@kernel(error_model="numpy")
def _keep_largest(
    z: Matrix, ranges: Ranges, thin: Indices, typical: Floats, counts: Indices, head: Floats
) -> None:
    """Empty each row's thin cells but for the `counts` largest, in units of a typical value."""
    offset, scale, low, _, _ = ranges
    sizes, filled = np.empty(len(thin)), np.empty(len(thin), np.intp)
    for i, count in enumerate(counts):
        row, found = head[i], 0
        for k in range(len(thin)):
            filled[found] = k
            found += row[thin[k]] != 0
        for at in range(found):
            j = thin[filled[at]]
            exact = offset[j] + scale[j] * z[i, j]
            size = (abs(exact) if low[j] < 0 else max(exact, 0.0)) / typical[filled[at]]
            sizes[at] = size if row[j] == row[j] else np.inf
        # Narrow in on the least size that is kept. Few sizes need ranking, and that runs in SIMD.
        dropped, kept = -1.0, np.inf
        for size in sizes[:found]:
            if dropped < size < kept:
                larger = 0
                for other in range(found):
                    larger += sizes[other] > size
                dropped, kept = (dropped, size) if larger < count else (size, kept)
        for at, k in enumerate(filled[:found]):
            row[thin[k]] = row[thin[k]] if sizes[at] >= kept else 0.0


@kernel()
def _swapped(row_starts: NDArray[Any], cells: NDArray[np.int32], key: int) -> NDArray[np.bool_]:
    out = np.empty(len(cells), np.bool_)
    for row in range(len(row_starts) - 1):
        bits = row_bits(key, row)
        for k in range(row_starts[row], row_starts[row + 1]):
            out[k] = unit(cell_bits(bits, cells[k])) < _SHARE_FROM_PARTNER
    return out
