"""Classifier scores after each oversampler, beside imbalanced-learn's SMOTE on the same splits.

python benchmarks/quality.py DATA --m 4 10 25 --trials 30 --methods smote default
"""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import protocol
from imblearn.over_sampling import SMOTE
from joblib import Parallel, delayed
from result_files import write_results
from sklearn import config_context

import upwell
from upwell.generators.default.tuning import STEPS, TUNING


def geometric_smote(k, seed):
    from imblearn_extra.gsmote import GeometricSMOTE  # pip install imbalanced-learn-extra

    return GeometricSMOTE(k_neighbors=k, random_state=seed)


def prowsyn(k, seed):
    from smote_variants import ProWSyn  # pip install smote-variants

    logging.getLogger("smote_variants").setLevel(logging.WARNING)
    return ProWSyn(n_neighbors=k, random_state=seed)


def own(sampler, *arguments):
    return lambda k, seed: sampler(*arguments, random_state=seed)


SAMPLERS = {
    "none": lambda k, seed: None,
    "smote": lambda k, seed: SMOTE(k_neighbors=k, random_state=seed),
    "geometric_smote": geometric_smote,
    "prowsyn": prowsyn,
    "default": own(upwell.Oversampler),
    "pca": own(upwell.PCAOversampler),
    "swim": own(upwell.SWIM),
    "swim_gmm": own(upwell.SWIM, "gmm"),
    "swim_rbf": own(upwell.SWIM, "rbf"),
    **{f"no_{name}": own(protocol.Tuned, replace(TUNING, **{name: 0.0})) for name in STEPS},
}
# These need the classifier, so they cannot share one resampling among all five.
PER_CLASSIFIER = ("cv", "moved_threshold", "resampled_classifier")
CLASSIFIERS = {"papers": protocol.papers_classifiers, "modern": protocol.modern_classifiers}
LABELS = {
    "none": "No resampling",
    "smote": "SMOTE",
    "default": "Oversampler",
    "moved_threshold": "Moved threshold",
    "resampled_classifier": "ResampledClassifier",
}
"""A run of only these methods writes a result file."""
KEYS = ["set", "m", "trial", "method"]


def outcomes(method, classifiers, X, y, X_test, seed):
    """For each classifier: its name, its predictions and its scores."""
    sampler = None
    if method not in PER_CLASSIFIER:
        sampler = SAMPLERS[method](min(5, int(y.sum()) - 1), seed)
    training = sampler.fit_resample(X, y) if sampler else (X, y)
    for name, model in classifiers.items():
        if method == "cv":
            training = upwell.OversamplerCV(model, random_state=seed).fit_resample(X, y)
        elif method == "resampled_classifier":
            model = upwell.ResampledClassifier(model, random_state=seed)
        predicted, scores = protocol.predictions_and_scores(model.fit(*training), X_test)
        if method == "moved_threshold":
            predicted = scores > y.mean()
        elif method == "resampled_classifier":
            predicted = scores > model.threshold_
        yield name, predicted, scores


def run_trial(name, data, m, trial, methods, classifiers):
    X, y, X_test, y_test = protocol.split(*data, m, name, trial)
    rows = []
    with protocol.quietly(), config_context(assume_finite=True, skip_parameter_validation=True):
        for method in methods:
            for model, predicted, scores in outcomes(
                method, classifiers(trial), X, y, X_test, trial
            ):
                errors = (scores - y_test) ** 2
                # The test rows are far richer in the rare class than the training rows are.
                weights = np.where(
                    y_test, y.mean() / y_test.mean(), (1 - y.mean()) / (1 - y_test.mean())
                )
                values = (
                    *protocol.measure(y_test, predicted, scores),
                    errors.mean(),
                    np.mean(weights * errors),
                )
                rows.append((name, m, trial, method, model, *values))
    return pd.DataFrame(
        rows, columns=[*KEYS, "classifier", *protocol.METRICS, "brier_as_tested", "brier"]
    )


def run(options):
    kept = options.results
    results = [pd.read_csv(kept)] if kept and kept.exists() else []
    done = set(results[0][KEYS].itertuples(index=False, name=None)) if results else set()
    sets = protocol.SETS[options.sets](options.data)
    trials = range(options.first_trial, options.first_trial + options.trials)
    jobs = [
        delayed(run_trial)(name, data, m, trial, left, CLASSIFIERS[options.classifiers])
        for trial in trials
        for m in options.m
        for name, data in sets.items()
        if protocol.fits(data[1], m)
        if (left := [one for one in options.methods if (name, m, trial, one) not in done])
    ]
    for rows in Parallel(options.jobs, return_as="generator")(jobs):
        results.append(rows)
        if kept:
            rows.to_csv(kept, mode="a", header=not kept.exists(), index=False)
    table = pd.concat(results)
    wanted = table.set.isin(sets) & table.m.isin(options.m) & table.method.isin(options.methods)
    return table[wanted & table.trial.isin(trials)]


def report(results, options):
    metrics = [
        *protocol.METRICS,
        *(["brier", "brier_as_tested"] * (options.classifiers == "modern")),
    ]
    for m, rows in results.groupby("m"):
        print(f"\nm = {m}, {rows.set.nunique()} sets, {rows.trial.nunique()} trials\n")
        levels = [options.by] if options.by else []
        means = rows.groupby(["method", *levels])[metrics].mean().loc[options.methods]
        margins = (means - means.loc[options.methods[0]]).add_prefix("Δ ")
        print(pd.concat([means, margins], axis=1).round(4).to_string())
    if set(options.methods) <= set(LABELS):
        study = "papers_protocol" if options.classifiers == "papers" else "resampled_classifier"
        means = results.groupby(["m", "method"], sort=False)[metrics].mean().reset_index()
        means = means.replace({"method": LABELS}).assign(sets=options.sets)
        write_results(study, means, options.trials, replace=["sets"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--m", type=int, nargs="+", default=[4, 10, 25])
    parser.add_argument("--trials", type=int, default=3)
    parser.add_argument("--first-trial", type=int, default=0)
    parser.add_argument(
        "--methods",
        nargs="+",
        default=["smote", "none", "default"],
        choices=[*SAMPLERS, *PER_CLASSIFIER],
        help="margins are over the first",
    )
    parser.add_argument("--sets", choices=protocol.SETS, default="protocol")
    parser.add_argument("--classifiers", choices=CLASSIFIERS, default="papers")
    parser.add_argument("--by", choices=["classifier", "set"])
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--results", type=Path, help="a CSV file to keep scores in and resume from")
    options = parser.parse_args()
    report(run(options), options)


if __name__ == "__main__":
    main()
