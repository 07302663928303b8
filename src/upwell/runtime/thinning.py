"""A bounded part of some rows, taken without randomness."""

from typing import Any

from numpy.typing import NDArray


def thinned(rows: NDArray[Any], most: int) -> NDArray[Any]:
    """At most `most` of the rows, evenly spaced."""
    return rows[:: -(-len(rows) // most)]
