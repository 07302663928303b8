"""Whatever holds the table, as the matrix of numbers whose columns are correlated."""

from math import prod

import numpy as np
from scipy import sparse

from upwell.dimension.correlation import Numbers
from upwell.runtime.types import TableLike
from upwell.tables.codec import Codec
from upwell.tables.columns import CategoryColumn
from upwell.tables.encoding import learn_codec
from upwell.tables.frames import FrameCodec, read_numbers
from upwell.tables.kinds import CARRIED
from upwell.tables.table import Table


def as_numbers(X: TableLike) -> Numbers:
    """A 2-D array or sparse matrix. Arrays of numbers pass as they are, with no inference."""
    if type(X) is np.ndarray and X.dtype.kind in "biuf" and X.ndim >= 2:
        return X.reshape(len(X), prod(X.shape[1:]))
    table = Table.open(X)
    if sparse.issparse(table.core):
        return table.core
    return numbers_of(table, learn_codec(table)[0])


def numbers_of(table: Table, codec: Codec) -> Numbers:
    """The table as `codec` reads it, without ids, free text and each category's commonest level.

    With every level, a category's columns would sum to one and pass for a factor.
    """
    if sparse.issparse(table.core):
        return table.core
    keep = np.array([kind not in CARRIED for kind in codec.valid.kinds])
    numbers = table.core
    if isinstance(codec, FrameCodec):
        numbers = read_numbers(table.core, dict(enumerate(codec.columns)))
        for column, start in zip(codec.columns, codec.starts, strict=False):
            if isinstance(column, CategoryColumn):
                keep[start] = False
    return numbers if keep.all() else numbers[:, keep]
