"""Take the counting noise out of a spectrum, and keep its peaks however narrow they are."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

Array = NDArray[np.float64]

_MAX_WIDTH = 64
_THRESHOLD = 2.5
"""Detail is kept where its local power exceeds this many times that of the noise."""


def denoise(signal: Array, variance: Array) -> Array:
    """Split `signal` into octaves of detail, and shrink each by how far it stands above noise.

    `variance` is that of each channel's noise. The last channel, where instruments put
    everything above their range, is left alone.
    """
    if len(signal) < 8:
        return signal
    finer, noise = signal[:-1], variance[:-1]
    impulse = np.zeros(8 * _MAX_WIDTH + 1)
    impulse[4 * _MAX_WIDTH] = 1
    finer_kernel, kept, width = impulse, np.zeros(len(finer)), 1
    while width <= min(_MAX_WIDTH, len(signal) / 16):
        coarser, kernel = gaussian_filter1d(signal[:-1], width), gaussian_filter1d(impulse, width)
        detail = finer - coarser
        expected = gaussian_filter1d(noise, width) * np.sum((finer_kernel - kernel) ** 2)
        power = gaussian_filter1d(detail**2, 1.5 * width)
        kept += detail * (1 - (_THRESHOLD * expected / np.maximum(power, 1e-300)).clip(0, 1) ** 2)
        finer, finer_kernel, width = coarser, kernel, 2 * width
    return np.append(kept + finer, signal[-1])


def band_starts(weights: Array, bands: int) -> NDArray[np.intp]:
    """The first channel of each of at most `bands` bands that share `weights` about equally."""
    before = (np.cumsum(weights) - weights) / weights.sum()
    return np.unique((before * bands).astype(int), return_index=True)[1]
