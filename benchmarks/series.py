"""New time series beside copies, SMOTE and a random time warp, with 4 minority series.

python benchmarks/series.py DATA

One class of each set stands against the rest, and the classes take turns. Classifiers are extra
trees on the flat values, and logistic regression on random convolutions (ROCKET: Dempster,
Petitjean and Webb 2020), which are not the ones that upwell uses.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE
from numba import njit
from result_files import write_results
from scipy.interpolate import CubicSpline
from scipy.signal import welch
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import upwell

SETS = ("italy_power_demand", "osu_leaf", "epilepsy")
SET_ASIDE = ("ecg_five_days", "japanese_vowels")
MINORITY, KERNELS = 4, 500


@njit(cache=True, fastmath=True)
def _pooled(X, weights, biases, dilations, channels):
    out = np.empty((len(X), len(weights), 2))
    steps = X.shape[2]
    for i in range(len(X)):
        for k in range(len(weights)):
            total = np.full(steps, biases[k], np.float32)
            for tap in range(9):
                lag = (tap - 4) * dilations[k]
                for c in range(2):
                    source = X[i, channels[k, c], max(lag, 0) : steps + min(lag, 0)]
                    target, weight = total[max(-lag, 0) :], weights[k, c, tap]
                    for t in range(len(source)):
                        target[t] += weight * source[t]
            out[i, k, 0], out[i, k, 1] = (total > 0).sum() / steps, total.max()
    return out.reshape(len(X), -1)


def convolutions(X, training):
    """Each kernel's share of positive outputs and its maximum, on standardised channels."""
    rng = np.random.default_rng(0)
    weights = rng.normal(0, 0.5**0.5, (KERNELS, 2, 9))
    weights -= weights.mean(axis=2, keepdims=True)
    dilations = (2 ** rng.uniform(0, np.log2((X.shape[2] - 1) / 8), KERNELS)).astype(int)
    biases, channels = rng.uniform(-1, 1, KERNELS), rng.integers(X.shape[1], size=(KERNELS, 2))
    X = (X - training.mean(axis=(0, 2))[:, None]) / training.std(axis=(0, 2))[:, None]
    return _pooled(X.astype("f4"), weights.astype("f4"), biases, dilations, channels)


def flat(X):
    return X.reshape(len(X), -1)


def copies(X, y, seed):
    return np.resize(X[y == 1], (len(y) - 2 * y.sum(), *X.shape[1:]))


def smote(X, y, seed):
    rows, _ = SMOTE(k_neighbors=MINORITY - 1, random_state=seed).fit_resample(flat(X), y)
    return rows[len(X) :].reshape(-1, *X.shape[1:])


def time_warp(X, y, seed):
    """The pace varies smoothly by 20%, through six knots (Um et al. 2017)."""
    rng, steps, new = np.random.default_rng(seed), np.arange(X.shape[2]), copies(X, y, seed)
    for series in new:
        pace = CubicSpline(np.linspace(0, steps[-1], 6), rng.normal(1, 0.2, 6))(steps).clip(0.1)
        at = (pace.cumsum() - pace[0]) / pace[1:].sum() * steps[-1]
        series[:] = [np.interp(at, steps, channel) for channel in series]
    return new


def oversampler(X, y, seed):
    return upwell.Oversampler(random_state=seed).fit_resample(X, y)[0][len(X) :]


METHODS = {"Copies": copies, "SMOTE": smote, "Time warp": time_warp, "Oversampler": oversampler}


def roughness(X):
    return np.abs(np.diff(X, 2)).mean()


def spectrum_gap(new, real):
    """The mean distance, in decibels, between two groups' mean power spectra."""
    ours, theirs = (welch(X, nperseg=min(X.shape[2], 64))[1].mean(axis=0) for X in (new, real))
    return np.abs(10 * np.log10(ours / theirs)).mean()


def split(data, name, trial):
    """Training series and classes, and test series and classes."""
    with np.load(data / "series" / f"{name}.npz") as file:
        X, (classes, codes) = file["X"], np.unique(file["y"], return_inverse=True)
    y, rng = (codes == trial % len(classes)).astype(int), np.random.default_rng(trial)
    rare, common = (rng.permutation(np.flatnonzero(y == label)) for label in (1, 0))
    count = min(250, 2 * len(common) // 3)
    train = np.r_[common[:count], rare[:MINORITY]]
    test = np.r_[common[count:][:400], rare[MINORITY:][:200]]
    return X[train], y[train], X[test], y[test]


def measure(X, y, X_test, y_test, method, seed):
    new, real = method(X, y, seed), np.concatenate([X[y == 1], X_test[y_test == 1]])
    rows, labels = np.concatenate([X, new]), np.r_[y, np.ones(len(new), int)]
    trees = ExtraTreesClassifier(random_state=seed).fit(flat(rows), labels)
    linear = make_pipeline(StandardScaler(), LogisticRegression(max_iter=500))
    linear.fit(convolutions(rows, X), labels)
    return {
        "extra_trees": average_precision_score(y_test, trees.predict_proba(flat(X_test))[:, 1]),
        "convolutions": average_precision_score(
            y_test, linear.decision_function(convolutions(X_test, X))
        ),
        "roughness": roughness(new) / roughness(real),
        "spectrum_gap_db": spectrum_gap(new, real),
    }


def rare_classifier(X, y, X_test, y_test, domain, seed):
    model = upwell.RareClassifier(domain=domain, random_state=seed).fit(X, y)
    return average_precision_score(y_test, model.decision_function(X_test))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--trials", type=int, default=10)
    arguments, records = parser.parse_args(), []
    for name in SETS + SET_ASIDE:
        for trial in range(arguments.trials):
            parts = split(arguments.data, name, trial)
            for label, method in METHODS.items():
                records.append({"set": name, "method": label} | measure(*parts, method, trial))
            records[-1]["rare_classifier"] = rare_classifier(*parts, "auto", trial)
    means = pd.DataFrame(records).groupby(["set", "method"], sort=False).mean().reset_index()
    print(means.round(3).to_string())
    overall = means.drop(columns="set").groupby("method", sort=False).mean().reset_index()
    ours = means[means["method"] == "Oversampler"]
    table = pd.concat([overall.assign(set="All five")[means.columns], ours])
    write_results("series", table, trials=arguments.trials)
