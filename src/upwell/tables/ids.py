"""Find the columns that name a row or its subject instead of measuring it."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from upwell.runtime.types import Indices
from upwell.tables import series as native
from upwell.tables.inference import Setting, Validity
from upwell.tables.kinds import CARRIED, ID, Kinds, Wishes
from upwell.tables.labels import Labels
from upwell.tables.names import named_like_id, named_like_subject
from upwell.tables.order import RowOrder
from upwell.tables.table import Table, take_rows

_JUDGED_ROWS = 4096


@dataclass(frozen=True)
class Ids:
    """A table's ids and free text, and the groups that an id gives if it repeats."""

    kinds: dict[Hashable, str]
    """With the kinds that the user gave."""
    group_column: Hashable | None = None
    groups: Indices | None = None


def find_ids(X: Any, y: Any, column_kinds: Kinds | None, validity: Validity | None = None) -> Ids:
    """Judge a whole table, before it is split: part of a row number no longer looks like one."""
    table, codes = Table.open(X, column_kinds), Labels.read(y).codes
    # A stride would meet each subject of a sorted table once, and make any column look unique.
    odds = np.minimum(1, _JUDGED_ROWS / 2 / np.bincount(codes))[codes]
    rows = np.flatnonzero(np.random.default_rng(0).random(len(table)) < odds)
    wishes = Wishes.resolve(table.names, column_kinds, None)
    setting = Setting(len(table), wishes, validity or Validity(), order=RowOrder(rows, codes[rows]))
    read_as = take_rows(table, rows).learn(setting, np.ones(len(rows)))[0].kinds
    kinds = {name: kind for name, kind in zip(table.names, read_as, strict=True) if kind in CARRIED}
    kinds |= column_kinds or {}
    ids = [j for j, name in enumerate(table.names) if kinds.get(name) == ID]
    groups = {table.names[j]: _groups(table.core, j) for j in ids}
    # Calling a weight an id makes it follow its row. Its few values or fractions are no groups.
    repeating = [
        name
        for name, each in groups.items()
        if 1 < each.max() < len(each) - 1
        and (named_like_id(name) or each.max() >= min(20, len(each) // 10))
    ]
    if not repeating:
        return Ids(kinds)
    # Ids nest, as visits do in patients, and the coarsest keeps all of them together.
    name = min(repeating, key=lambda name: (not named_like_subject(name), groups[name].max()))
    return Ids(kinds, name, groups[name])


def _groups(core: Any, column: int) -> Indices:
    """A number for each value. A row without one is a group of its own."""
    if native.is_frame(core):
        values = native.to_numpy(native.split_columns(core)[column])
    else:
        values = core[:, [column]].toarray()[:, 0] if sp.issparse(core) else core[:, column]
    codes, distinct = pd.factorize(values)
    if distinct.dtype.kind == "f" and (distinct % 1).any():
        return np.arange(len(codes))
    codes[codes < 0] = len(distinct) + np.arange(np.sum(codes < 0))
    return codes
