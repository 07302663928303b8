"""Any table as plain numbers, for classifiers and for diagnosis."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from upwell.tables.codec import Codec
from upwell.tables.forms import to_core
from upwell.tables.inference import Setting
from upwell.tables.kinds import Wishes
from upwell.tables.table import Table


@dataclass(frozen=True)
class Encoder:
    """Standardises numbers, expands categories, and drops ids, free text and constants.

    A missing cell becomes its column's mean. Of a wide sparse matrix, only the commonest columns
    are kept.
    """

    codec: Codec
    columns: dict[Hashable, str]
    """How each column was read."""
    by_column: bool

    @classmethod
    def learn(cls, X: Any, column_kinds: Mapping[Hashable, str] | None = None) -> "Encoder":
        table = Table.open(X, column_kinds)
        table.refuse_infinities()
        wishes = Wishes.resolve(table.names, column_kinds, None)
        codec, _ = table.learn(Setting(len(table), wishes), np.ones(len(table)))
        by_column = not (isinstance(table.core, np.ndarray) or sp.issparse(table.core))
        return cls(codec, dict(zip(table.names, codec.kinds, strict=True)), by_column)

    def transform(self, X: Any) -> NDArray[np.float32]:
        core, _ = to_core(X, self.by_column)
        rules = self.codec.rules
        matrix = rules.standardise(self.codec.numbers(core))
        matrix[np.isnan(matrix)] = 0
        return matrix if rules.scale.all() else np.ascontiguousarray(matrix[:, rules.scale > 0])
