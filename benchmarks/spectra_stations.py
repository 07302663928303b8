"""Semi-synthetic monitoring data: measured spectra of one CsI detector, thinned and mixed."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

# Co-57 (122 keV) stands in for Tc-99m (140 keV), and Am-241 (60 keV) for Tl-201 (70 keV X-rays).
SOURCES = ("I-131", "Cs-137", "Co-57", "Am-241")
SIGNIFICANCE = (8.0, 64.0)
"""Their strengths lie between these, evenly in the logarithm."""
TUNING_SOURCES = ("Ba-133", "Eu-152", "Co-60", "Sr-90")
TUNING_SIGNIFICANCES = (7.0, 10.0, 20.0, 40.0)
"""The method and the features are tuned on these isotopes, at these four strengths alone."""
RAINY_SHARE, RAIN_MEAN = 0.1, 0.3
LEVEL_SPREAD, GAIN_SPREAD = 0.1, 0.01
# Channels are joined in pairs (about 20 keV), without the two dead ones and the overflow.
BANDS = np.append(np.arange(2, 256, 2), 255)


@dataclass(frozen=True)
class Station:
    name: str
    backgrounds: int
    sources: int
    seconds: float


STATIONS = (
    Station("Vancouver", 39_000, 39, 60),
    Station("Saanich", 19_068, 44, 120),
    Station("Thunder Bay", 11_573, 29, 120),
)


def split_measurements(data: Path, labels, rng) -> list[dict[str, np.ndarray]]:
    """Two sets of count rates per label, which share no measurement."""
    with np.load(data / "spectra" / "csi_sources_256ch.npz") as file:
        counts, seconds, label, group = (
            file[key] for key in ("counts", "live_time_s", "label", "group")
        )
    sides = [{}, {}]
    for name in ("background", "radon_progeny", *labels):
        rows = np.flatnonzero(label == name)
        groups = np.unique(group[rows])
        if len(groups) > 1:
            # The longest spectrum of a group contains the others.
            rows = [max(np.flatnonzero(group == g), key=seconds.__getitem__) for g in groups]
        else:
            # Ten-minute spectra are separate runs; only a longer one can contain another.
            rows = rows[seconds[rows] < 700]
        halves = np.array_split(rng.permutation(rows), 2)[:: rng.choice([1, -1])]
        for side, half in zip(sides, halves, strict=True):
            side[name] = counts[half].sum(axis=0) / seconds[half].sum()
    return sides


def in_bands(rates: np.ndarray, gain=1.0) -> np.ndarray:
    """The rates in `BANDS`, at each gain."""
    cumulative = np.append(0, np.cumsum(rates[:-1]))
    return np.diff(np.interp(BANDS / np.asarray(gain)[..., None], np.arange(256), cumulative))


def significance(source: np.ndarray, background: np.ndarray, radon: np.ndarray) -> float:
    """Standard deviations between source + background and the nearest mix of background and rain.

    At 3.1, an ideal test for that isotope finds half the sources with 1 false alarm in 1,000.
    """
    seen, parts = source + background + 1e-9, np.array([background, radon]) + 1e-9
    weights = np.array([1, 0.1 * background.sum() / radon.sum()])
    for _ in range(300):
        weights *= parts @ (seen / (weights @ parts)) / parts.sum(axis=1)
    fitted = weights @ parts
    return np.sqrt(2 * np.sum(seen * np.log(seen / fitted) - seen + fitted))


def draw(rates: dict, seconds: float, n: int, rng, sources=()) -> tuple[np.ndarray, np.ndarray]:
    """Spectra, with one of `sources` each if any are named, and the sources' significance."""
    gain = rng.normal(1, GAIN_SPREAD, n)
    background, radon = (seconds * rates[name] for name in ("background", "radon_progeny"))
    radon = radon * background.sum() / radon.sum()
    rain = rng.exponential(RAIN_MEAN, n) * (rng.random(n) < RAINY_SHARE)
    expected = rng.lognormal(0, LEVEL_SPREAD, (n, 1)) * in_bands(background, gain)
    expected += rain[:, None] * in_bands(radon, gain)
    sigmas = np.exp(rng.uniform(*np.log(SIGNIFICANCE), n)) if sources else np.zeros(n)
    if sources == TUNING_SOURCES:
        sigmas = rng.choice(TUNING_SIGNIFICANCES, n)
    for i, name in enumerate(sources):
        rows = slice(i, None, len(sources))
        shape = rates[name] * background.sum() / rates[name].sum()
        ratios = np.geomspace(0.003, 30, 25)
        parts = in_bands(background), in_bands(radon)
        curve = [significance(ratio * in_bands(shape), *parts) for ratio in ratios]
        ratio = np.exp(np.interp(np.log(sigmas[rows]), np.log(curve), np.log(ratios)))
        expected[rows] += ratio[:, None] * in_bands(shape, gain[rows])
    return rng.poisson(expected), sigmas
