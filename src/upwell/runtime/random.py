"""Counter-based random numbers: a draw depends on a key and a position, and on no state.

So threads, chunk sizes and retries change nothing, and the loops that draw can use SIMD.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from upwell.runtime.compiler import kernel
from upwell.runtime.types import Floats, Indices

KEY_LIMIT = 2**63
MIXER = np.uint64(0x9E3779B97F4A7C15)
"""2**64 over the golden ratio, by which a product spreads bits well."""


@njit(inline="always")
def row_bits(key: int, position: int) -> np.uint64:
    """The SplitMix64 output at `position` of the stream that starts at `key`."""
    z = np.uint64(key) + np.uint64(position + 1) * MIXER
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@njit(inline="always")
def row_uniform(key: int, position: int) -> float:
    """A uniform draw strictly between 0 and 1."""
    return (np.int64(row_bits(key, position) >> np.uint64(12)) + 0.5) * 2.0**-52


@njit(inline="always")
def cell_bits(bits: np.uint64, column: int) -> np.uint32:
    """32 bits for one cell from its row's 64, in 32-bit arithmetic for the widest SIMD."""
    z = np.uint32(np.uint32(bits) + np.uint32(column) * np.uint32(0x9E3779B9))
    z = np.uint32(np.uint32(z ^ (z >> np.uint32(16))) * np.uint32(0x85EBCA6B))
    z = np.uint32(z ^ np.uint32(bits >> np.uint64(32)))
    z = np.uint32(np.uint32(z ^ (z >> np.uint32(13))) * np.uint32(0xC2B2AE35))
    return np.uint32(z ^ (z >> np.uint32(16)))


@njit(inline="always")
def unit(bits: np.uint32) -> np.float32:
    """A uniform draw between 0 and 1 from the top 23 of 32 bits."""
    return (np.float32(np.int32(bits >> np.uint32(9))) + np.float32(0.5)) * np.float32(2.0**-23)


@kernel()
def subkey(key: int, position: int) -> int:
    """An independent key for each `position`."""
    return int(row_bits(key, position) >> np.uint64(1))


def seed_of(random_state: int) -> int:
    """The seed that a whole number as `random_state` stands for."""
    return subkey(random_state % KEY_LIMIT, 0)


@kernel(allocates=True)
def priorities(seed: int, positions: Indices) -> Floats:
    """The draws by which a class's rows, at these `positions` in their table, are put in order."""
    return np.array([row_uniform(seed, position) for position in positions])


def in_turn(seed: int, size: int, start: int, stop: int) -> Indices:
    """Which of `size` rows in that order are the parents of the new rows `start` to `stop`."""
    first = (start + seed) % size
    return np.arange(first, first + stop - start) % size


def donor_order(positions: Indices) -> Indices:
    """The order in which majority rows, at these `positions` in their table, take turns as donors.

    It is a quadratic Weyl sequence. It needs no seed, so that a resampled table can be known by it.
    """
    return (np.square(positions.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)).argsort()


def uniforms(key: int, rows: int, columns: int) -> NDArray[np.float32]:
    """A matrix of uniform draws between 0 and 1."""
    _fill_uniformly(key, out := np.empty(rows * columns, np.float32))
    return out.reshape(rows, columns)


@kernel()
def _fill_uniformly(key: int, out: NDArray[np.float32]) -> None:
    bits = row_bits(key, 0)
    for i in range(len(out)):
        out[i] = unit(cell_bits(bits, i))


@kernel(allocates=True, fastmath=True, error_model="numpy")
def normals(key: int, rows: int, columns: int) -> NDArray[np.float32]:
    """A matrix of standard normal draws, by inverting the distribution function.

    The inverse is formula 26.2.23 of Abramowitz and Stegun, good to 4.5e-4. It and the logarithm
    are written as arithmetic, since a call to the maths library would stop SIMD.
    """
    f = np.float32
    flat = np.empty(rows * columns, np.float32)
    _fill_uniformly(key, flat)
    for i in range(flat.size):
        u = flat[i]
        tail = f(min(u, f(1) - u)).view(np.int32)
        exponent = f(np.int32((tail >> 23) - 127))
        mantissa = np.int32((tail & 0x7FFFFF) | 0x3F800000).view(np.float32)
        s = (mantissa - f(1)) / (mantissa + f(1))
        q = s * s
        log = exponent * f(np.log(2)) + s * (f(2) + q * (f(2 / 3) + q * (f(2 / 5) + q * f(2 / 7))))
        t = np.sqrt(f(-2) * log)
        z = t - (f(2.515517) + t * (f(0.802853) + t * f(0.010328))) / (
            f(1) + t * (f(1.432788) + t * (f(0.189269) + t * f(0.001308)))
        )
        flat[i] = z if u > f(0.5) else -z
    return flat.reshape(rows, columns)
