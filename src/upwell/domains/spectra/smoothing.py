"""Take the counting noise out of spectra, for the method and for classifiers."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from upwell.runtime.types import Floats, Indices

_MAX_WIDTH = 64
_THRESHOLD = 2.5
"""Detail is kept where its local power exceeds this many times that of the noise."""
_WINDOW_SHARE, _LEAST_WINDOW = 0.07, 12
"""At the last channel a window reaches this share of the spectrum to each side, which suits a
scintillator's peaks. Narrower ones are added down to this many channels."""


def denoise(signal: Floats, variance: Floats) -> Floats:
    """Split `signal` into octaves of detail, and shrink each by how far it stands above noise.

    `variance` is that of each channel's noise. The last channel, where instruments put
    everything above their range, is left alone.
    """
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


def window_means(counts: Floats) -> Floats:
    """Each channel's mean with its neighbours, in a triangular window.

    Windows widen with the root of the energy, as peaks do. In a finely divided spectrum the
    channels take turns at windows 4, 16 or more times narrower, which keeps germanium's lines.
    """
    size = counts.shape[1]
    channel, widest = np.arange(size), _WINDOW_SHARE * size
    scales = 1 + int(np.log2(max(widest / _LEAST_WINDOW, 1)) / 2)
    reach = np.ceil(widest * np.sqrt((channel + 1) / size) / 4 ** (channel % scales)).astype(int)
    # The second difference of a double running sum is a triangular sum, whatever its width.
    margin = reach.max(initial=0)
    sums = np.pad(counts, [(0, 0), (margin + 1, margin)]).cumsum(axis=1).cumsum(axis=1)
    middle = channel + margin
    return (sums[:, middle + reach] - 2 * sums[:, middle] + sums[:, middle - reach]) / reach**2


def band_starts(weights: Floats, bands: int) -> Indices:
    """The first channel of each of at most `bands` bands that share `weights` about equally."""
    before = (np.cumsum(weights) - weights) / weights.sum()
    return np.unique((before * bands).astype(int), return_index=True)[1]
