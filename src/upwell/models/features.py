"""From the user's rows to what an estimator is given."""

from dataclasses import dataclass
from typing import Any, Self

from upwell.models.rows import LabelledRows
from upwell.synthesis.domain import Domain, PerRow
from upwell.tables.encoding import Encoder
from upwell.tables.kinds import ID, Kinds
from upwell.tables.matching import TrainingColumns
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
            encoder = Encoder.learn(table, rows.kinds or None, rows.domain.feature_validity)
        return cls(TrainingColumns.of(rows.X), rows.kinds, rows.domain, tuple(values), encoder)

    def of(self, X: Any, per_row: PerRow, owner: str = "the model") -> Any:
        ids = [name for name, kind in self.kinds.items() if kind == ID]
        if self.encoder is None:
            return self.columns.blank(self.columns.match(X, owner, ids), ids)
        X = self.columns.match(X, owner, self.encoder.left_out_)
        values = self.domain.check_per_row(per_row, count_rows(X)) if self.needs else {}
        if missing := [name for name in self.needs if name not in values]:
            raise ValueError(f"The model was fitted with {missing[0]}, so it needs that here too.")
        return self.encoder.encode(self.domain.features(X, values, self.kinds))
