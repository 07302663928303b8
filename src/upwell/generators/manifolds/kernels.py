"""Compiled row operations that NumPy would do with a temporary copy."""

from upwell.runtime.compiler import kernel
from upwell.runtime.types import Indices, Matrix


@kernel()
def add_rows(target: Matrix, source: Matrix, rows: Indices) -> Matrix:
    """target += source[rows]"""
    for i, row in enumerate(rows):
        into, added = target[i], source[row]
        for j in range(len(into)):
            into[j] += added[j]
    return target
