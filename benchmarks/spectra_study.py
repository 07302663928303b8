"""The manifold paper's gamma-ray study on semi-synthetic data. Writes results/spectra.csv.

python benchmarks/spectra_study.py DATA --cache FOLDER

The paper's spectra are not public, so its three stations are rebuilt at their sizes from spectra
of one 1 cm³ CsI detector, measured by SÚRO, Prague (CC BY-SA 4.0). A trial trains on one half of
each station and tests on the other, and the halves share no measurement. The threshold is set on
the test backgrounds, at 1 false alarm in 1,000.
"""

import argparse
import json
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE
from protocol import fit_quietly, papers_classifiers
from result_files import write_results
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.preprocessing import StandardScaler
from spectra_stations import (
    BANDS,
    SOURCES,
    STATIONS,
    TUNING_SOURCES,
    draw,
    split_measurements,
)

import upwell

FALSE_ALARMS, TRIALS = 1e-3, 10
MOST_BACKGROUNDS = 3_000
"""For the SVM and the MLP, since an SVM's cost grows with the square of its rows."""
MOST_TEST_BACKGROUNDS = 10_000
TEST_SOURCES = 600
"""A fold's own 15 to 22 sources would measure a detection rate too coarsely."""
OCTAVES = {"8 to 16": (8, 16), "16 to 32": (16, 32), "32 to 64": (32, 64), "all": (0, np.inf)}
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
RULE = "The stations' rule"
METHODS = (RULE, "RareClassifier", "No resampling", "SMOTE", "SpectraOversampler")


class Half(NamedTuple):
    common: np.ndarray
    rare: np.ndarray
    test_sources: np.ndarray
    sigmas: np.ndarray


def halves(data, station, repeat, sources):
    """Both halves of one repeat, each made from its own measurements, with extra test sources."""
    rng = np.random.default_rng([station.backgrounds, repeat])
    made = []
    for side, rates in enumerate(split_measurements(data, sources, rng)):
        n, m = ((size + side) // 2 for size in (station.backgrounds, station.sources))
        common = draw(rates, station.seconds, n, rng)[0]
        rare, sigmas = draw(rates, station.seconds, TEST_SOURCES, rng, sources)
        made.append(Half(common, rare[:m], rare, sigmas))
    return made


def region_scores(common, X, sources):
    """The largest excess, in the background's standard deviations, in any isotope's window."""
    channel = (BANDS[1:] + BANDS[:-1]) / 2
    kev = np.polyval([0.00813342, 9.45942, 1.9060767], channel)
    windows = np.array([(kev > REGIONS_KEV[s][0]) & (kev < REGIONS_KEV[s][1]) for s in sources]).T
    return StandardScaler().fit(common @ windows).transform(X @ windows).max(axis=1)


def ranking(name, classifier, X):
    """Log odds where probabilities would round to 1, and so tie."""
    if name == "SVM":
        return classifier.decision_function(X)
    hidden = np.maximum(X @ classifier.coefs_[0] + classifier.intercepts_[0], 0)
    return (hidden @ classifier.coefs_[1])[:, 0]


def scores_of(method, train, test, sources, seed):
    """The test spectra's scores, by classifier."""
    if method == RULE:
        return {"": region_scores(train.common, test, sources)}
    common = train.common if method == "RareClassifier" else train.common[:MOST_BACKGROUNDS]
    X, y = np.vstack([common, train.rare]), np.repeat([0, 1], [len(common), len(train.rare)])
    if method == "RareClassifier":
        model = upwell.RareClassifier(domain="spectra", random_state=seed).fit(X, y)
        return {"": model.decision_function(test)}
    scaler = StandardScaler().fit(X)
    if method == "SpectraOversampler":
        X, y = upwell.SpectraOversampler(random_state=seed).fit_resample(X, y)
    X, test = (scaler.transform(rows).astype(np.float32) for rows in (X, test))
    if method == "SMOTE":
        X, y = SMOTE(random_state=seed).fit_resample(X, y)
    fitted = {name: fit_quietly(papers_classifiers(seed)[name], X, y) for name in ("SVM", "MLP")}
    return {name: ranking(name, classifier, test) for name, classifier in fitted.items()}


def measure(common, rare):
    """ROC AUC, and the share of sources missed at FALSE_ALARMS. Ties are broken at random."""
    y, scores = np.repeat([0, 1], [len(common), len(rare)]), np.append(common, rare)
    false_alarms, found, _ = roc_curve(y, scores)
    missed = 1 - np.interp(FALSE_ALARMS, false_alarms, found)
    return {"missed": missed, "roc_auc": roc_auc_score(y, scores)}


def run_fold(method, train, test, sources, seed):
    common, sigmas = test.common[:MOST_TEST_BACKGROUNDS], test.sigmas
    scores = scores_of(method, train, np.vstack([common, test.test_sources]), sources, seed)
    return [
        {"method": f"{name}, {method}" if name else method, "strength": octave}
        | measure(s[: len(common)], s[len(common) :][(sigmas >= low) & (sigmas < high)])
        for (name, s), (octave, (low, high)) in product(scores.items(), OCTAVES.items())
    ]


def run(data, sources, cache):
    rows = []
    for repeat, station in product(range(TRIALS // 2), STATIONS):
        both = halves(data, station, repeat, sources)
        for side, method in product((0, 1), METHODS):
            trial = 2 * repeat + side
            file = cache / f"{sources[0]} {station.name} {trial} {method}.json" if cache else None
            if file and file.exists():
                found = json.loads(file.read_text())
            else:
                found = run_fold(method, both[side], both[1 - side], sources, trial)
                if file:
                    file.write_text(json.dumps(found))
            rows += [{"station": station.name, "trial": trial} | each for each in found]
    return pd.DataFrame(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path, help="a folder that keeps finished folds")
    parser.add_argument("--tuning", action="store_true", help="only print, for the tuning sources")
    arguments = parser.parse_args()
    if arguments.cache:
        arguments.cache.mkdir(parents=True, exist_ok=True)
    sources = TUNING_SOURCES if arguments.tuning else SOURCES
    results = run(arguments.data, sources, arguments.cache)
    overall = results[results.strength == "all"]
    print(overall.pivot_table("missed", "method", "station", sort=False, margins=True).round(3))
    if not arguments.tuning:
        means = results.groupby(["method", "strength"], sort=False)[["missed", "roc_auc"]].mean()
        write_results("spectra", means.reset_index(), TRIALS)


if __name__ == "__main__":
    main()
