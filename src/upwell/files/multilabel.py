"""Columns of yes and no: the labels of a target that has several, and the flag of new rows."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upwell.runtime.types import Mask
from upwell.synthesis.multilabel import LabelSets
from upwell.tables.notations.base import among
from upwell.tables.notations.inference import MISSING

RAREST_LABEL = "upwell_rarest_label"
"""The column of classes that such a table gets while it is read."""
# Spreadsheets write true and false in their own language.
_ON = ("1", "1.0", "1,0", "true", "t", "yes", "y", "x", "wahr", "vrai", "verdadero", "vero", "waar")
_OFF = ("0", "0.0", "0,0", "false", "f", "no", "n", "falsch", "faux", "falso", "onwaar")


def label_marks_in(table: pa.Table, names: Sequence[str]) -> Mask:
    """Which rows have each label."""
    return np.column_stack([among(_cells(table, name), _ON) for name in names])


def not_flagged(table: pa.Table, name: str) -> pa.ChunkedArray:
    """Which rows say no or, like those that were added later, nothing."""
    off = among(cells := _cells(table, name), [*_OFF, *map(str.lower, MISSING)])
    for cell in cells.filter(pc.invert(pc.or_(off, among(cells, _ON))))[:1]:
        raise ValueError(f"Column {name!r} has {cell.as_py()!r}. Write true or false there.")
    return off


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
