"""The count rates behind noisy background spectra."""

from dataclasses import dataclass

import numpy as np

from upwell.domains.spectra.smoothing import denoise
from upwell.runtime.types import Floats, Indices, Matrix

_MAX_RANK = 12


@dataclass(frozen=True)
class Backgrounds:
    """Each real spectrum's rates, as the mean plus a few components (level, rain, gain)."""

    seconds: Floats
    mean: Floats
    scores: Floats
    components: Floats

    def rates(self, which: Indices) -> Floats:
        """Counts per second in each channel, without counting noise."""
        return np.maximum(self.mean + self.scores[which] @ self.components, 0)


def learn_backgrounds(counts: Matrix, seconds: Floats, starts: Indices) -> Backgrounds:
    """Keep the variation, seen in the bands at `starts`, that counting noise cannot explain."""
    mean = counts.sum(axis=0, dtype=float) / seconds.sum()
    root_time = np.sqrt(seconds)
    banded = np.add.reduceat(counts, starts, axis=1, dtype=float)
    band_mean = np.add.reduceat(mean, starts)
    spread = np.outer(root_time, np.sqrt(band_mean + 1 / seconds.sum()))
    left, singular_values, _ = np.linalg.svd(
        (banded - np.outer(seconds, band_mean)) / spread, False
    )

    # Noise of variance 1 has no singular value above sqrt(rows) + sqrt(bands) (Marchenko-Pastur).
    rank = min(_MAX_RANK, np.count_nonzero(singular_values > 1.05 * np.sqrt(banded.shape).sum()))
    weights = left[:, :rank] / root_time[:, None]
    raw = weights.T.astype(np.float32) @ counts - np.outer(seconds @ weights, mean)
    components = np.array([denoise(each, mean) for each in raw]).reshape(raw.shape)
    signal_share = np.sqrt(1 - sum(banded.shape) / singular_values[:rank] ** 2)
    smooth_mean = denoise(mean, mean / seconds.sum())
    return Backgrounds(seconds, smooth_mean, weights * signal_share, components)
