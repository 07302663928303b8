"""`compare` with its defaults, against the same grid written with imbalanced-learn.

    python benchmarks/compare_speed.py [--cpu-time] [--large]

Both run in one process, on the same simulated 1,000 × 50 table, with the same methods,
classifiers, number of splits and seven metrics. --large times `compare` alone on a million rows.
"""

import argparse
import time
import warnings

import numpy as np
from imblearn.combine import SMOTETomek
from imblearn.metrics import geometric_mean_score
from imblearn.over_sampling import ADASYN, SMOTE, BorderlineSMOTE, RandomOverSampler
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import OneSidedSelection
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.metrics import make_scorer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    RepeatedStratifiedKFold,
    TunedThresholdClassifierCV,
    cross_validate,
)
from sklearn.preprocessing import StandardScaler

import upwell

SCORERS = ("roc_auc", "average_precision", "balanced_accuracy", "recall", "precision")


def by_hand(X: np.ndarray, y: np.ndarray, classifiers: dict) -> list[float]:
    """One `cross_validate` per method and classifier."""
    resamplers = [
        [RandomOverSampler()],
        [SMOTE()],
        [BorderlineSMOTE()],
        [SMOTETomek()],
        [SMOTE(), OneSidedSelection(sampling_strategy=[0])],
        [ADASYN()],
        [RandomOverSampler(shrinkage=1)],
        [upwell.Oversampler()],
        [upwell.SWIM()],
        [upwell.PCAOversampler()],
    ]
    splits = RepeatedStratifiedKFold(n_splits=2, n_repeats=5, random_state=0)
    means = []
    for classifier in classifiers.values():
        scoring = {name: name for name in SCORERS} | {"g_mean": make_scorer(geometric_mean_score)}
        grid = [
            [classifier],
            [clone(classifier).set_params(class_weight="balanced")],
            [TunedThresholdClassifierCV(classifier, cv=3)],
            *([*steps, classifier] for steps in resamplers),
        ]
        if hasattr(classifier, "predict_proba"):
            scoring["brier"] = "neg_brier_score"
            grid.append([FixedThresholdClassifier(classifier, threshold=float(y.mean()))])
        for steps in grid:
            pipeline = make_pipeline(StandardScaler(), *steps)
            scores = cross_validate(pipeline, X, y, cv=splits, scoring=scoring, error_score="raise")
            means.append(scores["test_balanced_accuracy"].mean())
    return means


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is not quiet")
    parser.add_argument("--large", action="store_true")
    options = parser.parse_args()
    clock = time.process_time if options.cpu_time else time.perf_counter
    warnings.simplefilter("ignore")

    rows, share = (1_000_000, 0.001) if options.large else (1000, 0.04)
    X, y = make_classification(
        rows, 50, n_informative=10, weights=[1 - share], flip_y=0, random_state=0
    )
    # Neither side pays for imports or compilation.
    some = np.r_[np.flatnonzero(y == 0)[:80], np.flatnonzero(y == 1)[:20]]
    upwell.compare(X[some], y[some], cv=[(np.arange(0, 100, 2), np.arange(1, 100, 2))])

    start = clock()
    result = upwell.compare(X, y, progress=False)
    ours = clock() - start
    scores = result.summary.query("metric == 'balanced_accuracy'")["mean"]
    print(f"| {rows:,} × 50 | Pipelines | Best balanced accuracy | Seconds | Ratio |")
    print("|---|---|---|---|---|")
    if options.large:
        print(f"| `compare` | {len(scores)} | {scores.max():.3f} | {ours:.1f} | |")
        return
    start = clock()
    means = by_hand(X, y, result.classifiers)
    theirs = clock() - start
    print(f"| `cross_validate` by hand | {len(means)} | {max(means):.3f} | {theirs:.1f} | 1 |")
    print(f"| `compare` | {len(scores)} | {scores.max():.3f} | {ours:.1f} | {ours / theirs:.2f} |")


if __name__ == "__main__":
    main()
