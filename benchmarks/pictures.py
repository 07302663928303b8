"""How real and how varied new pictures are, and whether they help. The latter goes to results/.

python benchmarks/pictures.py DATA [likeness] [classifiers]
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE, RandomOverSampler
from protocol import fit_quietly, measure, papers_classifiers, predictions_and_scores
from result_files import write_results
from scipy.ndimage import zoom
from sklearn.metrics import euclidean_distances
from sklearn.preprocessing import StandardScaler

from upwell import Oversampler, PCAOversampler
from upwell.evaluation.compare.baselines import KernelJitter

COMMON = 250
# The method was developed on other classes: digits 2, 7, 9; objects 0, 2, 5; CIFAR 1, 3, 8.
CLASSES = {"mnist": (4, 5, 8), "coil20": (3, 9, 13), "cifar10_grey": (0, 5, 7)}
TITLES = {"mnist": "MNIST", "coil20": "COIL-20", "cifar10_grey": "CIFAR-10, grey"}


def load(data, name):
    """Pictures from 0 to 255, and their classes."""
    with np.load(Path(data) / "images" / f"{name}.npz") as file:
        X = file["X"].reshape(-1, *file["shape"]).astype(float)
        return X * 255 if X.max() <= 1 else X, file["y"]


def fours(data):
    """All the fours, and the other digits."""
    X, y = load(data, "mnist")
    return X[y == 4], X[y != 4]


def teapots(data):
    """The teapot's frames. It has no common class, so COIL-20's turning objects stand in."""
    teapot, others = load(data, "teapot")[0], load(data, "coil20")[0]
    return teapot, zoom(others, np.divide((len(others), *teapot.shape[1:]), others.shape), order=1)


def flat(pictures):
    return pictures.reshape(len(pictures), -1)


def new_pictures(method, rare, common, seed):
    """As many as balance the classes."""
    sampler = {
        "Copies": RandomOverSampler(),
        "Kernel jitter": KernelJitter(),
        "SMOTE": SMOTE(k_neighbors=min(5, len(rare) - 1)),
        "PCAOversampler": PCAOversampler(),
        "Oversampler": Oversampler(),
        "Oversampler, flattened": Oversampler(),
    }.get(method, method)
    X, y = np.concatenate([common, rare]), np.repeat([0, 1], [len(common), len(rare)])
    X = X if method == "Oversampler" else flat(X)
    made = sampler.set_params(random_state=seed).fit_resample(X, y)[0][len(X) :]
    return made.reshape(-1, *rare.shape[1:]).clip(0, 255)


def likeness(new, training, held_out):
    """Root mean square pixel differences to the nearest picture, and edge strength."""

    def distances(a, b):
        return euclidean_distances(flat(a), flat(b)) / np.sqrt(a[0].size)

    def edges(pictures):
        return np.sqrt(sum(np.mean(np.diff(pictures, axis=axis) ** 2) for axis in (1, 2)))

    to_real, among = distances(new, held_out), distances(new, new)
    np.fill_diagonal(among, np.inf)
    nearest = to_real.min(axis=1), to_real.min(axis=0), distances(new, training).min(axis=1)
    return [*map(np.mean, nearest), among.min(axis=1).mean(), edges(new) / edges(held_out)]


def show_likeness(data, trials=10):
    print("| Set | Method | New to real | Real to new | New to training | New to new | Edges |")
    print("|---" * 7 + "|")
    for name, (target, others), m in [("Fours", fours(data), 25), ("Teapot", teapots(data), 30)]:
        for method in ("Copies", "Kernel jitter", "SMOTE", "PCAOversampler", "Oversampler"):
            rows = []
            for trial in range(trials):
                rng = np.random.default_rng(trial)
                training, held_out = np.split(rng.permutation(target), [m])
                common = rng.choice(others, COMMON + m, replace=False)
                rows.append(
                    likeness(new_pictures(method, training, common, trial), training, held_out)
                )
            *gaps, edges = np.mean(rows, axis=0)
            print(f"| {name} | {method} |", *(f"{gap:.1f} |" for gap in gaps), f"{edges:.2f} |")


def classify(method, X, y, label, m):
    rng = np.random.default_rng(label)
    rare, common = rng.permutation(X[y == label]), rng.permutation(X[y != label])
    new = new_pictures(method, rare[:m], common[:COMMON], label)
    real = flat(np.concatenate([common[:COMMON], rare[:m]]))
    scaler = StandardScaler().fit(real)
    train = scaler.transform(np.vstack([real, flat(new)]))
    test = scaler.transform(flat(np.concatenate([common[COMMON:][:400], rare[m:][:200]])))
    labels, truth = np.arange(len(train)) >= COMMON, np.arange(len(test)) >= 400
    return [
        measure(truth, *predictions_and_scores(fit_quietly(classifier, train, labels), test))
        for classifier in papers_classifiers(label).values()
    ]


def show_classifiers(data):
    """A trial is one of a set's rare classes."""
    rows = []
    for (name, labels), m in product(CLASSES.items(), (4, 25)):
        X, y = load(data, name)
        for method in ("SMOTE", "Oversampler, flattened", "Oversampler"):
            means = np.mean([classify(method, X, y, label, m) for label in labels], axis=(0, 1))
            rows.append((TITLES[name], m, method, *means))
    columns = ["set", "m", "method", "gmean", "roc_auc", "average_precision"]
    write_results("pictures", pd.DataFrame(rows, columns=columns), trials=3)


if __name__ == "__main__":
    tables = {"likeness": show_likeness, "classifiers": show_classifiers}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("tables", nargs="*", default=list(tables))
    arguments = parser.parse_args()
    for table in arguments.tables:
        tables[table](arguments.data)
        print()
