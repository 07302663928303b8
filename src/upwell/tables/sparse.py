"""The codec of a sparse matrix, which is never made dense whole.

The columns that are often filled form a dense head that the method works on. In the tail, a new
row is its parent with a few cells from another minority row.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from upwell.runtime.compiler import kernel
from upwell.runtime.random import cell_bits, row_bits, subkey, uniforms, unit
from upwell.runtime.types import Floats, Indices, Mask, Matrix
from upwell.tables import kinds as kind
from upwell.tables.blocks import MOST_HOT
from upwell.tables.inference import Setting
from upwell.tables.learning import learn_valid_values
from upwell.tables.lengths import length_order, rescale
from upwell.tables.rules.repair import RuleSet
from upwell.tables.rules.steps import Ranges
from upwell.tables.rules.variables import Layout
from upwell.tables.validity import ValidValues

WIDEST_HEAD = 1024
_HEAD_COLUMNS_PER_STORED_CELL, _WIDEST_HEAD_BLOCK = 8, 32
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
    sample: sp.csr_array
    order: int
    """The norm in which the real rows have length 1, or 0."""
    bounded: bool
    """Whether the user has set bounds or kinds."""
    refills: Mask
    """The sample rows that take the place of a new row of theirs which lost every cell."""

    @classmethod
    def learn(
        cls, sample: sp.csr_array, names: Sequence[Hashable], setting: Setting, weights: Floats
    ) -> tuple["SparseCodec", Floats]:
        sample = sample.copy()
        sample.sum_duplicates()
        sample.eliminate_zeros()
        cells = _one_hot_cells(sample)
        head = _choose_head(sample, weights, cells, setting)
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
        tail, typical = sample.copy(), sizes[thin] / support[thin]
        tail.data[np.isin(tail.indices, head, kind="table")] = 0
        tail.eliminate_zeros()
        order, bounded = length_order(sample), bool(given.kinds or given.bounds)
        # Measurements may all be 0 if a real row's are. A document always keeps a word.
        refills = np.diff(sample.indptr) > 0
        refills &= bool(order or refills.all() or sample.dtype.kind in "iu")
        codec = cls(
            valid, head, thin, typical, stored, tail, cells, sample, order, bounded, refills
        )
        return codec, raw

    @property
    def kinds(self) -> list[str]:
        kinds = np.full(self.tail.shape[1], kind.SPARSE, object)
        kinds[self.head] = self.valid.kinds
        return list(kinds)

    def layout(self, raw: Floats, names: Sequence[Hashable]) -> Layout:
        return Layout([names[j] for j in self.head])

    def sink(self, count: int, rules: RuleSet, real: sp.csr_array | None = None) -> "_SparseSink":
        return _SparseSink(self, rules, SparseRows(self.tail, real))


def _one_hot_cells(sample: sp.csr_array) -> NDArray[np.int32]:
    """Runs of used columns, as in `find_blocks`, that hold a level or so for most rows."""
    cells = np.arange(sample.shape[1], dtype=np.int32)
    is_used = np.bincount(sample.indices, minlength=len(cells)) > 0
    used, rank = np.flatnonzero(is_used), (is_used.cumsum() - 1)[sample.indices]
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
    runs = run[rank]
    firsts = np.flatnonzero(np.diff(row * len(used) + runs, prepend=-1))
    most, mean = np.zeros(run[-1] + 1, np.intp), np.bincount(runs) / sample.shape[0]
    np.maximum.at(most, runs[firsts], np.diff(firsts, append=len(runs)))
    is_block = (((most <= MOST_HOT) & (mean >= 0.5)) | (most == mean))[run]
    cells[used[is_block]] = used[begins][run[is_block]]
    return cells


def _choose_head(
    sample: sp.csr_array, weights: Floats, cells: NDArray[np.int32], setting: Setting
) -> Indices:
    """The columns and small one-hot blocks that are often filled, if all classes weigh alike."""
    width, wishes = sample.shape[1], setting.wishes
    affordable = min(_HEAD_COLUMNS_PER_STORED_CELL * sample.nnz // sample.shape[0], WIDEST_HEAD)
    if width <= max(affordable, setting.narrowest_head):
        return np.arange(width)
    shares = np.repeat(weights / weights.sum(), np.diff(sample.indptr))
    # A block that straddled head and tail could get a level from each.
    fill, sizes = np.bincount(cells[sample.indices], shares, width), np.bincount(cells, None, width)
    units = np.flatnonzero((fill > 0) & (sizes <= max(_WIDEST_HEAD_BLOCK, setting.narrowest_head)))
    units = units[np.argsort(-fill[units], kind="stable")]
    before = sizes[units].cumsum() - sizes[units]
    often = fill[units] * _HEAD_COLUMNS_PER_STORED_CELL >= 1
    chosen = np.zeros(width, bool)
    chosen[units[(before < setting.narrowest_head) | (often & (before < WIDEST_HEAD))]] = True
    chosen = chosen[cells]
    chosen[[*wishes.kinds, *([] if wishes.blanket else wishes.bounds)]] = True
    if not chosen.any():  # There are only large blocks, and a method needs a column.
        chosen = cells == cells[sizes[cells].argmin()]
        if chosen.sum() > WIDEST_HEAD:
            raise ValueError(
                f"The matrix has only one-hot blocks of over {WIDEST_HEAD} levels, so there is "
                "nothing to vary."
            )
    return np.flatnonzero(chosen)


class SparseRows:
    """Blocks of a matrix `like` another, which come in any order and follow the `real` rows."""

    def __init__(self, like: sp.csr_array, real: sp.csr_array | None) -> None:
        self.width, real = like.shape[1], like[:0] if real is None else real
        self.data, self.indices = {-1: real.data}, {-1: real.indices}
        self.lengths = {-1: np.diff(real.indptr, prepend=0)}

    def add(
        self, at: int, data: NDArray[Any], indices: NDArray[Any], lengths: NDArray[Any]
    ) -> None:
        self.data[at], self.indices[at], self.lengths[at] = data, indices, lengths

    def joined(self) -> sp.csr_array:
        data, indices, lengths = (
            np.concatenate([parts.pop(at) for at in sorted(parts)])
            for parts in (self.data, self.indices, self.lengths)
        )
        starts = lengths.cumsum(dtype=indices.dtype if len(data) < 2**31 else np.int64)
        return sp.csr_array((data, indices, starts), (len(starts) - 1, self.width))


@dataclass(frozen=True)
class _SparseSink:
    codec: SparseCodec
    rules: RuleSet
    rows: SparseRows

    def write(self, at: int, z: Matrix, seeds: Indices, key: int) -> None:
        codec, valid, thin, tail = self.codec, self.codec.valid, self.codec.thin, self.codec.tail
        head = np.empty(z.shape)
        valid.write(z, seeds, key, head)
        if len(thin):
            _keep_largest(z, valid.ranges, thin, codec.typical, codec.stored[seeds], head)
            valid.pass_on(seeds, head)
        self.rules.impose(head, seeds)
        filled = head != 0
        partners = seeds[(uniforms(subkey(key, 2), 1, len(z))[0] * len(z)).astype(np.intp) % len(z)]
        sizes = tail.indptr[1:] - tail.indptr[:-1]
        most = np.count_nonzero(filled) + sizes[seeds].sum() + sizes[partners].sum()
        sources, columns = np.empty(most, np.intp), np.empty(most, tail.indices.dtype)
        lengths = np.empty(len(z), np.int32)
        count = _merge(
            *(filled, codec.head, tail.indptr, tail.indices, codec.cells, seeds, partners),
            *(subkey(key, 1), sources, columns, lengths),
        )
        sources = sources[:count]
        data = tail.data.take(sources, mode="clip") if tail.nnz else np.empty(count, tail.dtype)
        data[sources < 0] = head.take(np.flatnonzero(filled))
        columns = columns[:count].copy()
        # Bounds and rules come first, and a parent or a rescaled row may break them.
        if not (codec.bounded or (codec.order and self.rules.steps)):
            if len(empty := np.flatnonzero((lengths == 0) & codec.refills[seeds])):
                own, ends = codec.sample[seeds[empty]], lengths.cumsum()[empty]
                lengths[empty] = np.diff(own.indptr)
                places = ends.repeat(lengths[empty])
                data = np.insert(data, places, own.data)
                columns = np.insert(columns, places, own.indices)
            if codec.order:
                rescale(data, np.append(0, lengths.cumsum()), codec.order)
        self.rows.add(at, data, columns, lengths)

    def finish(self) -> sp.csr_array:
        return self.rows.joined()


@kernel(allocates=True, error_model="numpy")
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
def _merge(
    filled: Mask,
    head: Indices,
    starts: NDArray[Any],
    indices: NDArray[Any],
    cells: NDArray[np.int32],
    parents: Indices,
    partners: Indices,
    key: int,
    sources: Indices,
    columns: NDArray[Any],
    lengths: NDArray[np.int32],
) -> int:
    """List the new rows' stored cells in order, each with its place in the tail, or -1 if none."""
    count, end = 0, len(cells)
    for i in range(len(parents)):
        own, other, j, first = starts[parents[i]], starts[partners[i]], 0, count
        own_end, other_end, bits = starts[parents[i] + 1], starts[partners[i] + 1], row_bits(key, i)
        while True:
            a = indices[np.uintp(own)] if own < own_end else end
            b = indices[np.uintp(other)] if other < other_end else end
            column = a if a < b else b
            while j < len(head) and head[j] < column:
                if filled[i, j]:
                    sources[count], columns[count] = -1, head[j]
                    count += 1
                j += 1
            if column == end:
                break
            # Arithmetic in place of choices, which the processor could not foresee.
            swapped = unit(cell_bits(bits, cells[np.uintp(column)])) < _SHARE_FROM_PARTNER
            sources[np.uintp(count)], columns[np.uintp(count)] = (
                own + swapped * (other - own),
                column,
            )
            count += int((swapped & (b <= a)) | ((not swapped) & (a <= b)))
            own, other = own + (a <= b), other + (b <= a)
        lengths[i] = count - first
    return count
