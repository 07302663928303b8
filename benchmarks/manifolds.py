"""How close new rows stay to the paper's helix and Swiss roll, and how much of them they cover.

Usage: python benchmarks/manifolds.py [--trials 30]
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE
from result_files import write_results
from scipy.spatial import KDTree
from sklearn.base import clone

from upwell import DAEOversampler, KernelPCAOversampler, LocalPCAOversampler, PCAOversampler
from upwell.evaluation.compare.baselines import KernelJitter

NEW_ROWS = 2000
IDEAL_COVERAGE = 0.95


@dataclass(frozen=True)
class Shape:
    """A curve in the first two or three columns, with noise or a width along the third."""

    name: str
    curve: Callable[[np.ndarray], np.ndarray]
    """Points for positions from 0 to 1."""
    noise: float = 0.0
    width: float = 0.0

    def sample(self, count: int, rng: np.random.Generator, *, noisy: bool = True) -> np.ndarray:
        points = self.curve(rng.random(count))
        points[:, 2] += self.width * rng.random(count)
        return points + noisy * self.noise * rng.standard_normal(points.shape)

    @cached_property
    def _dense_curve(self) -> KDTree:
        return KDTree(self.curve(np.linspace(0, 1, 20_000)))

    def distance(self, points: np.ndarray) -> np.ndarray:
        """From each point to the noise-free shape."""
        flattened = points.astype(float)
        flattened[:, 2] -= flattened[:, 2].clip(0, self.width)
        return self._dense_curve.query(flattened)[0]

    def _gaps(self, points: np.ndarray) -> np.ndarray:
        probes = self.sample(2000, np.random.default_rng(0), noisy=False)
        return KDTree(points).query(probes)[0]

    @cached_property
    def reach(self) -> float:
        """The radius at which NEW_ROWS real points cover IDEAL_COVERAGE of the shape."""
        rng = np.random.default_rng(1)
        gaps = [self._gaps(self.sample(NEW_ROWS, rng)) for _ in range(10)]
        return float(np.quantile(gaps, IDEAL_COVERAGE))

    def coverage(self, points: np.ndarray) -> float:
        """The share of the noise-free shape that has one of the points within reach."""
        return float(np.mean(self._gaps(points) <= self.reach))


def _helix(position: np.ndarray) -> np.ndarray:
    t = 2 * np.pi * position
    return np.column_stack([np.cos(t), np.sin(t), t])


def _spiral(position: np.ndarray) -> np.ndarray:
    t = 1.5 * np.pi + 3 * np.pi * position
    return np.column_stack([t * np.cos(t), t * np.sin(t), np.zeros_like(t)])


HELIX = Shape("Helix", _helix, noise=0.1)
SWISS_ROLL = Shape("Swiss roll", _spiral, width=15.0)


def kernel_jitter(rare: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draws from a Gaussian kernel density of Silverman's width: the paper's kernel method."""
    return new_rows(KernelJitter(), rare, count, rng)


def new_rows(sampler, rare: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` new rows, from a table whose common class fills the rare rows' bounding box."""
    common = rng.uniform(rare.min(axis=0), rare.max(axis=0), (len(rare) + count, rare.shape[1]))
    X, y = np.vstack([rare, common]), np.repeat([1, 0], [len(rare), len(common)])
    seeded = clone(sampler).set_params(random_state=int(rng.integers(2**31)))
    return seeded.fit_resample(X, y)[0][len(X) :]


def methods() -> dict:
    return {
        "SMOTE": SMOTE(),
        "Kernel jitter": KernelJitter(),
        "PCA": PCAOversampler(),
        "Autoencoder": DAEOversampler(),
        "Autoencoder, the paper's rule": DAEOversampler(selection="reconstruction"),
        "Kernel PCA": KernelPCAOversampler(),
        "Local PCA": LocalPCAOversampler(),
    }


def measure(sampler, shape: Shape, points: int, trials: int) -> np.ndarray:
    """Mean distance and coverage. A trial has the same real points for every sampler."""
    results = []
    for trial in range(trials):
        rng = np.random.default_rng([points, trial])
        rows = new_rows(sampler, shape.sample(points, rng), NEW_ROWS, rng)
        results.append((shape.distance(rows).mean(), shape.coverage(rows)))
    return np.mean(results, axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=30)
    trials = parser.parse_args().trials
    cases = [(shape, points) for points in (25, 200) for shape in (HELIX, SWISS_ROLL)]
    rows = [
        (shape.name, points, name, *measure(sampler, shape, points, trials))
        for name, sampler in methods().items()
        for shape, points in cases
    ]
    columns = ["shape", "m", "method", "distance", "coverage"]
    write_results("manifolds", pd.DataFrame(rows, columns=columns), trials)


if __name__ == "__main__":
    main()
