"""Where does the default do harm? It is set beside no resampling, class weights and SMOTE.

python benchmarks/harm.py DATA real --m 20 50 100
python benchmarks/harm.py DATA flights --m 50
python benchmarks/harm.py DATA tails
python benchmarks/harm.py DATA recipes
"""

import argparse
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import real_scale
from imblearn.over_sampling import SMOTE
from imblearn.under_sampling import RandomUnderSampler
from protocol import load
from result_files import write_results
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from upwell import Oversampler

RIVALS = ("none", "weights", "smote", "default")
NAMES = {
    "none": "No resampling",
    "weights": "Class weights",
    "smote": "SMOTE",
    "default": "Oversampler",
    "ratio": "Oversampler to a tenth",
    "ratio_undersampled": "The same, then undersampled",
}
KEYS = ["set", "m", "trial", "classifier", "method"]
RECIPES = ("none", "default", "ratio", "ratio_undersampled")


def resampled(method, X, y, seed):
    if method == "smote":
        k = min(5, int(np.bincount(y).min()) - 1)
        return SMOTE(k_neighbors=k, random_state=seed).fit_resample(X, y)
    if method == "default":
        return Oversampler(random_state=seed).fit_resample(X, y)
    if method.startswith("ratio") and y.sum() < 0.1 * np.sum(y == 0):
        X, y = Oversampler(sampling_strategy=0.1, random_state=seed).fit_resample(X, y)
    if method.endswith("undersampled"):
        return RandomUnderSampler(sampling_strategy=0.5, random_state=seed).fit_resample(X, y)
    return X, y


def classifier(name, X, y, seed):
    if name == "logistic":
        return LogisticRegression(C=10, max_iter=1000)
    return real_scale.classifier(name, X, y, seed)


def binary_splits(options, trial):
    for name, path in real_scale.set_paths(options.data).items():
        if options.sets == "all" or (name in real_scale.SET_ASIDE) == (options.sets == "aside"):
            data = load(path)
            for m in options.m:
                if rows := real_scale.split(*data, name, m, trial):
                    yield name, m, options.classifiers, rows


def flight_splits(options, trial):
    """Train on the majority before May and m cancelled flights, and test on later months."""
    table = pd.read_parquet(options.data / "tables" / "flights.parquet")
    early, y = (table.start < "2013-05-01").to_numpy(), table.pop("cancelled").to_numpy()
    table = pd.get_dummies(table.drop(columns=["route_id", "start", "end"]), dtype=float)
    X = table.fillna(table[early].median()).to_numpy(float)
    for m in options.m:
        rare = np.random.default_rng(trial).choice(np.flatnonzero(early & (y == 1)), m, False)
        train = np.r_[np.flatnonzero(early & (y == 0)), rare]
        yield "flights", m, ["lightgbm"], (X[train], y[train], X[~early], y[~early])


def long_tail(y, trial):
    """Classes of 300 down to 2 rows, in random order, and up to 60 test rows of each."""
    rng, train, test = np.random.default_rng(trial), [], []
    labels = rng.permutation(np.unique(y))
    for label, size in zip(labels, np.geomspace(300, 2, len(labels)).round(), strict=True):
        rows = rng.permutation(np.flatnonzero(y == label))
        held = min(60, len(rows) // 3)
        test += list(rows[:held])
        train += list(rows[held : held + int(size)])
    return train, test


def tail_splits(options, trial):
    for name in ("chess_krk", "anuran_calls"):
        X, y = load(options.data / "multiclass" / f"{name}.npz")
        train, test = long_tail(y, trial)
        yield name, 2, ["extra_trees"], (X[train], y[train], X[test], y[test])
    table = pd.read_csv(options.data / "text" / "debian_packages.csv")
    y, texts = pd.factorize(table.section)[0], table.description.to_numpy()
    train, test = long_tail(y, trial)
    words = TfidfVectorizer().fit(texts[train]).transform(texts)
    yield "debian_packages", 2, ["logistic"], (words[train], y[train], words[test], y[test])


def measure(y, scores):
    if scores.shape[1] == 2:
        return dict(zip(real_scale.METRICS, real_scale.measure(y, scores[:, 1]), strict=True))
    return {"average_precision": average_precision_score(np.eye(scores.shape[1])[y], scores)}


SPLITS = {"real": binary_splits, "recipes": binary_splits}
SPLITS |= {"flights": flight_splits, "tails": tail_splits}


def run(options):
    """Each fit's scores. Those in the file `options.scores` are not computed again."""
    kept, trials = options.scores, range(options.first_trial, options.first_trial + options.trials)
    earlier = pd.read_csv(kept).to_dict("records") if kept and kept.exists() else []
    done = {tuple(row[key] for key in KEYS): row for row in earlier}
    methods = options.methods or (RECIPES if options.study == "recipes" else RIVALS)
    for trial in trials:
        for name, m, models, (X, y, X_test, y_test) in SPLITS[options.study](options, trial):
            for kind, method in product(models, methods):
                if (key := (name, m, trial, kind, method)) not in done:
                    model = classifier(kind, X, y, trial)
                    model.set_params(class_weight="balanced" if method == "weights" else None)
                    scores = model.fit(*resampled(method, X, y, trial)).predict_proba(X_test)
                    done[key] = dict(zip(KEYS, key, strict=True)) | measure(y_test, scores)
                    if kept:
                        row = pd.DataFrame([done[key]])
                        row.to_csv(kept, mode="a", header=not kept.exists(), index=False)
                yield done[key]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("study", choices=SPLITS)
    parser.add_argument("--m", type=int, nargs="+", default=[20])
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--first-trial", type=int, default=0)
    parser.add_argument("--sets", choices=["all", "tuning", "aside"], default="all")
    parser.add_argument("--classifiers", nargs="+", default=["extra_trees", "lightgbm"])
    parser.add_argument("--methods", nargs="+", choices=NAMES, help="only these, and write nothing")
    parser.add_argument("--scores", type=Path, help="a CSV file to keep scores in and resume from")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "X does not have valid feature names")

    scores = pd.DataFrame(run(options)).drop(columns="trial").replace({"method": NAMES})
    by_set = scores.groupby(["m", "classifier", "set", "method"], sort=False).mean()
    if options.methods:
        return print(by_set.groupby(["m", "classifier", "method"]).mean().round(3).to_string())
    precision = by_set["average_precision"].unstack()
    gains = precision.sub(precision[NAMES["none"]], axis=0).stack()
    by_set["harmed"] = gains < -0.03
    print("The five worst against no resampling, in average precision:")
    print(gains.xs(NAMES["default"], level="method").nsmallest(5).round(3).to_string())
    aside = by_set[by_set.index.get_level_values("set").isin(real_scale.SET_ASIDE)]
    cases = ["set" if options.study == "tails" else "m", "classifier", "method"]
    means = dict.fromkeys(by_set, "mean") | {"harmed": "sum"}
    table = pd.concat(
        rows.groupby(cases, sort=False).agg(means).reset_index().assign(part=part)
        for part, rows in (("all", by_set), ("set aside", aside))
    )
    return write_results(f"harm_{options.study}", table, options.trials, replace=cases[:1])


if __name__ == "__main__":
    main()
