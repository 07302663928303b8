"""The manifold paper's gamma-ray study on semi-synthetic data. Prints Markdown tables.

python benchmarks/spectra_study.py DATA --cache FOLDER
"""

import argparse
import json
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE
from protocol import fit_quietly, papers_classifiers
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.preprocessing import StandardScaler
from spectra_stations import (
    BANDS,
    TUNING_SOURCES,
    SOURCES,
    STATIONS,
    draw,
    split_measurements,
)

import upwell

FALSE_ALARMS = 1e-3
MOST_TEST_BACKGROUNDS = 10_000
TEST_SOURCES = 600
"""A fold's own 15 to 22 sources would measure a detection rate too coarsely."""
OCTAVES = {"8-16": (8, 16), "16-32": (16, 32), "32-64": (32, 64), "all": (0, np.inf)}
REGIONS_KEV = {
    "Am-241": (40, 80),
    "Co-57": (100, 145),
    "I-131": (315, 405),
    "Cs-137": (590, 730),
    "Ba-133": (20, 45),
    "Eu-152": (100, 145),
    "Co-60": (1100, 1400),
    "Sr-90": (20, 100),
}
RULE = "Region of interest"
IDEAL = "Unlimited true sources"
METHODS = (RULE, "No resampling", "SMOTE", "PCAOversampler", "SpectraOversampler", IDEAL)


class Half(NamedTuple):
    common: np.ndarray
    rare: np.ndarray
    test_sources: np.ndarray
    sigmas: np.ndarray
    draw_more: Callable


def halves(data, station, repeat, sources):
    """Both halves of one repeat, each made from its own measurements, with extra test sources."""
    rng = np.random.default_rng([station.backgrounds, repeat])
    made = []
    for side, rates in enumerate(split_measurements(data, sources, rng)):
        n, m = ((size + side) // 2 for size in (station.backgrounds, station.sources))
        common = draw(rates, station.seconds, n, rng)[0]
        rare, sigmas = draw(rates, station.seconds, TEST_SOURCES, rng, sources)
        more = partial(draw, rates, station.seconds, sources=sources)
        made.append(Half(common, rare[:m], rare, sigmas, more))
    return made


def region_scores(common, X, sources):
    """The largest excess, in the background's standard deviations, in any isotope's window."""
    channel = (BANDS[1:] + BANDS[:-1]) / 2
    kev = np.polyval([0.00813342, 9.45942, 1.9060767], channel)
    windows = np.array([(kev > REGIONS_KEV[s][0]) & (kev < REGIONS_KEV[s][1]) for s in sources]).T
    return StandardScaler().fit(common @ windows).transform(X @ windows).max(axis=1)


def ranking(name, classifier, X):
    """Log odds where probabilities would round to 1, and so tie."""
    if name == "naive Bayes":
        return np.diff(classifier.predict_joint_log_proba(X))[:, 0]
    if name == "MLP":
        hidden = np.maximum(X @ classifier.coefs_[0] + classifier.intercepts_[0], 0)
        return (hidden @ classifier.coefs_[1])[:, 0]
    return classifier.decision_function(X) if name == "SVM" else classifier.predict_proba(X)[:, 1]


def classifier_scores(method, train, test, seed):
    common, rare = train.common, train.rare
    X, y = np.vstack([common, rare]), np.repeat([0, 1], [len(common), len(rare)])
    scaler = StandardScaler().fit(X)
    if method.endswith("Oversampler"):
        X, y = getattr(upwell, method)(random_state=seed).fit_resample(X, y)
    if method == IDEAL:
        more = train.draw_more(len(common) - len(rare), np.random.default_rng(seed))[0]
        X, y = np.vstack([X, more]), np.repeat([0, 1], len(common))
    X, test = (scaler.transform(rows).astype(np.float32) for rows in (X, test))
    if method == "SMOTE":
        X, y = SMOTE(random_state=seed).fit_resample(X, y)
    return {
        name: ranking(name, fit_quietly(classifier, X, y), test)
        for name, classifier in papers_classifiers(seed).items()
    }


def measure(common, rare):
    """AUC, and the ROC curve's height at FALSE_ALARMS. Tied scores are broken at random."""
    y, scores = np.repeat([0, 1], [len(common), len(rare)]), np.append(common, rare)
    false_alarms, found, _ = roc_curve(y, scores)
    return {"auc": roc_auc_score(y, scores), "found": np.interp(FALSE_ALARMS, false_alarms, found)}


def run_fold(method, train, test, sources, seed):
    common, sigmas = test.common[:MOST_TEST_BACKGROUNDS], test.sigmas
    X = np.vstack([common, test.test_sources])
    if method == RULE:
        scores = {"rule": region_scores(train.common, X, sources)}
    else:
        scores = classifier_scores(method, train, X, seed)
    return [
        {"classifier": name, "strength": octave}
        | measure(s[: len(common)], s[len(common) :][(sigmas >= low) & (sigmas < high)])
        for (name, s), (octave, (low, high)) in product(scores.items(), OCTAVES.items())
    ]


def run(data, methods, sources, cache):
    rows = []
    for repeat, station in product(range(5), STATIONS):
        both = halves(data, station, repeat, sources)
        for side, method in product((0, 1), methods):
            fold = 2 * repeat + side
            file = cache / f"{sources[0]} {station.name} {fold} {method}.json" if cache else None
            if file and file.exists():
                found = json.loads(file.read_text())
            else:
                found = run_fold(method, both[side], both[1 - side], sources, fold)
                if file:
                    file.write_text(json.dumps(found))
            rows += [{"station": station.name, "fold": fold, "method": method} | r for r in found]
    return pd.DataFrame(rows)


def show(results, by):
    """Detection rate, with AUC in brackets."""
    means = results.groupby(["method", by], sort=False)[["found", "auc"]].mean()
    columns = results[by].unique()
    print("\n| Method |", " | ".join(columns), "|\n" + "|---" * (len(columns) + 1) + "|")
    for method in results.method.unique():
        cells = ["{:.3f} ({:.4f})".format(*means.loc[method, column]) for column in columns]
        print("|", method, "|", " | ".join(cells), "|")


def show_miss_ratios(results, by):
    missed = 1 - results.groupby(["method", by], sort=False).found.mean()
    ratios = missed["SpectraOversampler"] / missed["SMOTE"]
    print("| Misses, SpectraOversampler ÷ SMOTE |", " | ".join(f"{r:.2f}" for r in ratios), "|")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path, help="a folder that keeps finished folds")
    parser.add_argument("--methods", nargs="+", default=METHODS)
    parser.add_argument("--development", action="store_true", help="use the other isotopes")
    arguments = parser.parse_args()
    if arguments.cache:
        arguments.cache.mkdir(parents=True, exist_ok=True)
    sources = TUNING_SOURCES if arguments.development else SOURCES
    results = run(arguments.data, arguments.methods, sources, arguments.cache)

    overall = results[results.strength == "all"]
    learned = overall[overall.method != RULE]
    paired = {"SMOTE", "SpectraOversampler"} <= set(arguments.methods)
    for part, by in [(results, "strength"), (overall, "station"), (learned, "classifier")]:
        show(part, by)
        if paired:
            show_miss_ratios(part, by)
    if paired:
        folds = overall.groupby(["method", "station", "fold"]).found.mean()
        wins = folds["SpectraOversampler"] > folds["SMOTE"]
        print(f"\nSpectraOversampler finds more than SMOTE in {wins.sum()} of {len(wins)} folds.")


if __name__ == "__main__":
    main()
