"""Find the columns that name a row instead of measuring it."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from upwell.tables.inference import Setting, Validity
from upwell.tables.kinds import CARRIED, Kinds, Wishes
from upwell.tables.table import Table


def with_ids(
    sample: Any, rows: int, given: Kinds | None, validity: Validity | None = None
) -> dict[Hashable, str]:
    """The `given` kinds, and the ids and free text in a sample of a table of `rows` rows.

    This is judged before splitting, and without the labels. Half of a row number no longer looks
    like one, and in a file sorted by class it would give the class away.
    """
    table = Table.open(sample, given)
    setting = Setting(rows, Wishes.resolve(table.names, given, None), validity or Validity())
    kinds = table.learn(setting, np.ones(len(table)))[0].kinds
    carried = {name: kind for name, kind in zip(table.names, kinds, strict=True) if kind in CARRIED}
    return carried | dict(given or {})
