"""Dask frames whose rows can be paired by position. Only this module uses Dask's expressions."""

import threading
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from operator import is_
from typing import Self
from weakref import ref

import dask
import dask.dataframe as dd
import pandas as pd
from dask.dataframe.dask_expr import new_collection
from dask.dataframe.dask_expr._expr import (
    Assign,
    AssignAlign,
    Elemwise,
    Expr,
    MaybeAlignPartitions,
)
from dask.dataframe.dask_expr._shuffle import ShuffleBase
from dask.dataframe.dask_expr.io import FromGraph

from upwell.distributed.dask_parts import Lazy, Pandas, graph_of, new_name, shared, task

Dependents = Mapping[str, list[ref[Expr]]]

_BY_LABEL = (
    "Dask would pair these rows by index label, and labels may repeat. Assign labels and weights "
    "to the resampled frame first, or reset_index(drop=True) before the fit."
)
# Dask's settings are process-wide, so overlapping changes would not be undone.
_config_lock = threading.Lock()


def repeatable(frame: dd.DataFrame | dd.Series) -> dd.DataFrame | dd.Series:
    """The frame, planned with task shuffles: the others order the rows anew in each run."""
    done: dict[str, Expr] = {}

    def rewritten(old: Expr) -> Expr:
        if old._name not in done:
            new = [rewritten(x) if isinstance(x, Expr) else x for x in old.operands]
            method = "method" if isinstance(old, ShuffleBase) else "shuffle_method"
            if method in old._parameters and old.operand(method):
                new[old._parameters.index(method)] = "tasks"
            done[old._name] = old if all(map(is_, new, old.operands)) else type(old)(*new)
        return done[old._name]

    with _config_lock, dask.config.set({"dataframe.shuffle.method": "tasks"}):
        return new_collection(rewritten(frame.expr).lower_completely())


@dataclass(frozen=True)
class LazyIndex:
    """The row labels of each partition."""

    parts: Sequence[Lazy]
    """Each is a pandas Index."""
    meta: pd.Index
    divisions: tuple[Hashable, ...] = ()
    name: str = field(default_factory=new_name)

    @classmethod
    def counting(cls, lengths: Sequence[int], start: int = 0, name: Hashable = None) -> Self:
        edges = list(accumulate(lengths, initial=start))
        parts = [shared(pd.RangeIndex(*span, name=name)) for span in pairwise(edges)]
        return cls(parts, pd.RangeIndex(0, name=name), (*edges[:-1], edges[-1] - 1))

    def label(self, parts: Sequence[Lazy], meta: Pandas) -> dd.DataFrame | dd.Series:
        """The frame or series of these partitions, with this index. `meta` has their types."""
        parts = [task(_with_index, *pair) for pair in zip(parts, self.parts, strict=True)]
        # from_delayed would turn decimals and dates into text, and refuse types that drift.
        operands = _Operands(
            layer=graph_of(new_name(), {}, parts).to_dict(),
            _meta=meta.iloc[:0].set_axis(self.meta),
            divisions=self.divisions or (None,) * (len(parts) + 1),
            keys=[part.key for part in parts],
            name_prefix="resampled",
        )
        expression = _Aligned(self.name, operands)
        vars(expression)["lazy_index"] = self  # keeps the index alive while a collection has it
        return new_collection(expression)


class _Operands(dict[str, object]):
    def __dask_tokenize__(self) -> object:
        """A name tells graphs apart without hashing the data in them."""
        return self["keys"]


class _Aligned(FromGraph):
    """A graph that Dask pairs partition by partition with any other that has the same index.

    Dask does so where two sources differ only in the operand `_series`. It pairs all others
    through a shuffle on their labels, which mixes up the rows wherever a label repeats.
    """

    _parameters = ["index_name", "_series"]  # noqa: RUF012

    def operand(self, key: str) -> object:
        return self.operands[1][key] if key in FromGraph._parameters else super().operand(key)

    def _simplify_up(self, parent: Expr | None, dependents: Dependents) -> Expr | None:
        """Never be paired by label with a collection that has lost this index, as by `persist`."""
        if self.known_divisions:
            return None
        if isinstance(parent, AssignAlign) and parent.frame.npartitions == parent.value.npartitions:
            return Assign(parent.frame, parent.column, _Paired(parent.value, parent.frame))
        _refuse_pairing(parent, dependents)
        return None


class _Paired(Elemwise):
    """Values whose every partition has the labels of the frame's."""

    _parameters = ["frame", "other"]  # noqa: RUF012

    @staticmethod
    def operation(values: pd.Series, frame: pd.DataFrame) -> pd.Series:
        if len(frame) + len(values) and not values.index.equals(frame.index):
            raise ValueError(_BY_LABEL)
        return values


def _refuse_pairing(user: Expr | None, dependents: Dependents) -> None:
    if isinstance(user, MaybeAlignPartitions):
        raise ValueError(_BY_LABEL)
    for each in dependents[user._name] if isinstance(user, Elemwise) else ():
        _refuse_pairing(each(), dependents)


def _with_index(part: Pandas, index: pd.Index) -> Pandas:
    return part.set_axis(index)
