"""From the user's rows to what an estimator is given."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from upwell.domains.registry import stacked
from upwell.models.rows import LabelledRows
from upwell.runtime.types import TableLike
from upwell.synthesis.domain import Domain, PerRow
from upwell.tables.encoding import Encoder
from upwell.tables.kinds import CARRIED, ID, Kinds
from upwell.tables.matching import TrainingColumns
from upwell.tables.names import named_like_year
from upwell.tables.table import count_rows


@dataclass(frozen=True)
class Features:
    """Matches the columns by name, and encodes them or hides the ids. It holds no row."""

    columns: TrainingColumns
    kinds: Kinds
    domain: Domain
    needs: tuple[str, ...]
    """The per-row values that the features are computed from."""
    encoder: Encoder | None
    """None hands the rows over as they are, with 0 for every id."""

    @classmethod
    def learn(cls, rows: LabelledRows, encode: bool) -> Self:
        values, encoder = {}, None
        if encode:
            values = dict(rows.domain_values)
            table = rows.domain.features(rows.X, values, rows.kinds)
            kinds = None if rows.domain.derives_features else rows.kinds or None
            encoder = Encoder.learn(table, kinds, rows.domain.feature_validity)
            # A year may be when its row was recorded. Like a date's, its trend is not carried on.
            years = [name in rows.dates and named_like_year(name) for name in encoder.columns_]
            for j in np.flatnonzero(np.take(years, encoder.owners)).tolist():
                column = encoder.encode(table)[:, j]
                encoder.date_spans_[j] = float(column.min()), float(column.max())
        return cls(rows.columns, rows.kinds, rows.domain, tuple(values), encoder)

    @property
    def unused(self) -> Collection[Hashable]:
        """The columns that new rows need not have."""
        if self.encoder is None or self.domain.derives_features:
            return self.ids
        return self.encoder.left_out_

    def match(self, X: TableLike, owner: str = "the model") -> TableLike:
        """New rows with the training rows' columns. Series may differ in length."""
        if self.domain.derives_features:
            X = stacked(X, self.domain)[0]
            if self.encoder is not None and np.ndim(X) > 2:
                return X
        return self.columns.match(X, owner, self.unused)

    @property
    def ids(self) -> list[Hashable]:
        hidden = CARRIED if self.domain.derives_features else (ID,)
        return [name for name, kind in self.kinds.items() if kind in hidden]

    @property
    def per_row_columns(self) -> dict[str, int]:
        return self.domain.per_row_columns(self.columns.names or ())

    def of(self, X: TableLike, per_row: PerRow, owner: str = "the model") -> Any:
        X = self.match(X, owner)
        if self.encoder is None:
            return self.columns.blank(X, self.ids)
        values = self.domain.check_per_row(per_row, count_rows(X), X) if self.needs else {}
        if missing := [name for name in self.needs if name not in values]:
            raise ValueError(f"The model was fitted with {missing[0]}, so it needs that here too.")
        return self.encoder.encode(self.domain.features(X, values, self.kinds))
