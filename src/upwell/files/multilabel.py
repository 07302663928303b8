"""A target of several columns, each of which says whether a row has one label."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upwell.runtime.types import Mask
from upwell.synthesis.multilabel import LabelSets
from upwell.tables.notations.base import among

RAREST_LABEL = "upwell_rarest_label"
"""The column of classes that such a table gets while it is read."""
_ON, _OFF = ("1", "1.0", "1,0", "true", "yes", "y", "x"), ("0", "0.0", "0,0", "false", "no", "n")


def label_marks_in(table: pa.Table, names: Sequence[str]) -> Mask:
    """Which rows have each label."""
    return np.column_stack([among(_cells(table, name), _ON) for name in names])


def count_label_sets(batches: Iterable[pa.Table], names: Sequence[str]) -> LabelSets:
    """Check the columns `names`. A blank cell is a no, unless its column also spells that out."""
    parts, seen = [], {name: set[str]() for name in names}
    for table in batches:
        for name, values in seen.items():
            values.update(_cells(table, name).unique().to_pylist())
            if wrong := values - {*_ON, *_OFF, *([] if values & {*_OFF} else [""])}:
                raise ValueError(
                    f"With several targets, each holds 1 and 0, or yes and no. Column {name!r} "
                    f"has {repr(min(wrong)) if min(wrong) else 'a blank cell too'}."
                )
        parts.append(np.unique(label_marks_in(table, names), axis=0, return_counts=True))
    return LabelSets(names, *map(np.concatenate, zip(*parts, strict=True)))


def _cells(table: pa.Table, name: str) -> pa.ChunkedArray:
    return pc.utf8_lower(pc.utf8_trim_whitespace(table[name].cast(pa.string()))).fill_null("")
