"""Fitted state as a flat dict of named arrays, which can be stored without a pickle."""

from collections.abc import Mapping
from typing import Any, Self, TypeAlias, get_type_hints

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from upwell.runtime.types import Matrix, Vector

Rows: TypeAlias = Matrix | sp.csr_array
"""Finite float32 rows, dense or sparse."""


def dense(rows: Rows) -> Matrix:
    return rows.toarray() if isinstance(rows, sp.csr_array) else rows


def stack(first: Rows, second: Rows) -> Rows:
    if sp.issparse(first):
        return sp.csr_array(sp.vstack([first, second]))
    return np.concatenate([first, second])


def side_by_side(parts: list[Any]) -> Rows:
    """Sparse if any part is."""
    if not any(map(sp.issparse, parts)):
        return np.ascontiguousarray(np.hstack(parts), np.float32)
    joined = sp.csr_array(sp.hstack([sp.csr_array(part, dtype=np.float32) for part in parts]))
    joined.sort_indices()
    # scikit-learn's trees take only 32-bit indices. A huge number has become an infinity.
    indices, starts = joined.indices.astype(np.int32), joined.indptr.astype(np.int32)
    return sp.csr_array((np.nan_to_num(joined.data), indices, starts), joined.shape)


def variances(rows: Rows) -> Vector:
    return np.maximum((rows * rows).mean(axis=0) - rows.mean(axis=0) ** 2, 0)


def check(name: str, array: NDArray[Any], dtype: type, *shape: int | None) -> None:
    """Refuse an array of another type or shape, or with a cell that is not finite."""
    fits = array.ndim == len(shape) and all(
        wanted in (None, size) for wanted, size in zip(shape, array.shape, strict=True)
    )
    require(fits and array.dtype == dtype and np.isfinite(array).all(), name)


def require(condition: object, name: str) -> None:
    if not condition:
        raise ValueError(f"The model's {name!r} is not valid.")


class Stored:
    """A dataclass of arrays and of others like it, which checks itself in `__post_init__`."""

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], prefix: str = "") -> Self:
        values: dict[str, object] = {}
        for name, kind in get_type_hints(cls).items():
            if hasattr(kind, "from_arrays"):
                values[name] = kind.from_arrays(arrays, f"{prefix}{name}.")
            else:
                require(prefix + name in arrays, prefix + name)
                values[name] = np.array(arrays[prefix + name], order="C")
        return cls(**values)
