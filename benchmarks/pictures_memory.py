"""Peak memory of every sampler at the teapot's size, on generated pictures. For Linux.

python benchmarks/pictures_memory.py [SAMPLER ...]
"""

import multiprocessing
import resource
import sys

import numpy as np
from scipy.ndimage import zoom
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import upwell
from upwell.samplers.methods import METHODS, make_sampler

RARE, COMMON, SHAPE = 30, 300, (76, 101, 3)


def smooth_pictures():
    rng = np.random.default_rng(0)
    coarse = rng.uniform(0, 255, (RARE + COMMON, 6, 8, 3))
    down, across = (zoom(np.eye(n), (side / n, 1), order=1) for n, side in [(6, 76), (8, 101)])
    return np.stack([down @ (across @ each).reshape(6, -1) for each in coarse]).round()


def peak_megabytes(name, as_pictures):
    X = smooth_pictures().reshape(RARE + COMMON, *(SHAPE if as_pictures else [-1]))
    y = np.repeat([1, 0], [RARE, COMMON])
    if name == "cv":
        flatten = FunctionTransformer(lambda rows: rows.reshape(len(rows), -1))
        sampler = upwell.OversamplerCV(make_pipeline(flatten, RidgeClassifier()), random_state=0)
    else:
        sampler = make_sampler(name, random_state=0)
    assert sampler.fit_resample(X, y)[0].shape[1:] == X.shape[1:]
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


if __name__ == "__main__":
    print("| Method | Peak of the whole process, MB |\n|---|---|")
    cases = [(name, True) for name in sys.argv[1:] or [*METHODS, "cv"]] + [("default", False)]
    for name, as_pictures in cases:
        with multiprocessing.get_context("fork").Pool(1) as pool:
            peak = pool.apply(peak_megabytes, (name, as_pictures))
        print(f"| {name}{'' if as_pictures else ', flattened'} | {peak:.0f} |", flush=True)
