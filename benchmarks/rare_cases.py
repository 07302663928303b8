"""RareClassifier beyond numeric tables: long tails, raw tables, flights by time, and its speed.

python benchmarks/rare_cases.py DATA tails tables flights speed --trials 2
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from protocol import load
from real_scale import LABELS, METRICS, RIVALS, classifier, measure, scores
from result_files import write_results
from sklearn.datasets import make_classification
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from upwell import load_dataset
from upwell.models.rare.classifier import RareClassifier
from upwell.tables.encoding import Encoder

TABLES = {
    "adult": "income",
    "credit": "Status",
    "kc_houses": "waterfront",
    "titanic": "Survived",
    "weather": "snow",
}


def tails(data, trial):
    """Class sizes fall geometrically from 300 to 2. Macro AP on up to 60 other rows a class."""
    packages = pd.read_csv(data / "text" / "debian_packages.csv")
    sets = {path.stem: load(path) for path in sorted(data.glob("multiclass/*.npz"))}
    sets["debian_packages"] = packages["description"].to_numpy(), packages["section"].factorize()[0]
    for name, (X, y) in sets.items():
        rng = np.random.default_rng(trial)
        classes = [rng.permutation(np.flatnonzero(y == label)) for label in np.unique(y)]
        classes.sort(key=len, reverse=True)
        sizes = np.geomspace(300, 2, len(classes)).round().astype(int)
        train = np.concatenate([rows[:n] for rows, n in zip(classes, sizes, strict=True)])
        test = np.concatenate([rows[n : n + 60] for rows, n in zip(classes, sizes, strict=True)])
        if X.ndim == 1:
            X = TfidfVectorizer().fit(X[train]).transform(X)
        models = {
            "rare": RareClassifier(random_state=trial),
            "extra_trees": ExtraTreesClassifier(class_weight="balanced", random_state=trial),
            "logistic": LogisticRegression(C=10, class_weight="balanced", max_iter=1000),
        }
        for method, model in models.items():
            probabilities = model.fit(X[train], y[train]).predict_proba(X[test])
            truth = y[test, None] == model.classes_
            value = average_precision_score(truth, probabilities)
            yield {"case": f"Long tail, {name}", "method": method, "average_precision": value}


def _beside_rivals(case, X, y, train, test, trial, rivals=RIVALS):
    """RareClassifier gets the raw rows, and the rivals get them encoded."""
    raw = X.iloc[train], X.iloc[test]
    encoded = [*map(Encoder().fit(raw[0]).transform, raw)]
    for method in ("rare", *rivals):
        rows, new = raw if method == "rare" else encoded
        values = measure(y[test], scores(method, rows, y[train], new, trial))
        yield {"case": case, "method": method, **dict(zip(METRICS, values, strict=True))}


def tables(data, trial):
    for name, target in TABLES.items():
        table = load_dataset(data / "tables" / f"{name}.csv", target)
        labels = pd.Series(table.y)
        y = (labels == labels.value_counts().idxmin()).to_numpy(int)
        rng = np.random.default_rng(trial)
        minority, majority = (rng.permutation(np.flatnonzero(y == label)) for label in (1, 0))
        taken = min(2000, 2 * len(majority) // 3)
        for m in (5, 20):
            train = np.r_[majority[:taken], minority[:m]]
            test = np.r_[majority[taken : taken + 1000], minority[m : m + 200]]
            yield from _beside_rivals(f"Raw tables, m = {m}", table.X, y, train, test, trial)


def flights(data, trial):
    """All the majority before May and 50 cancelled flights, tested on 40,000 later ones."""
    X = pd.read_parquet(data / "tables" / "flights.parquet")
    y, early = X.pop("cancelled").to_numpy(int), (X["start"].dt.month < 5).to_numpy()
    rng = np.random.default_rng(trial)
    minority = rng.choice(np.flatnonzero(early & (y == 1)), 50, replace=False)
    train = np.sort(np.r_[np.flatnonzero(early & (y == 0)), minority])
    test = rng.choice(np.flatnonzero(~early), 40_000, replace=False)
    rivals = ("catboost", "lightgbm", "logistic", "balanced_forest")
    yield from _beside_rivals("Flights, m = 50", X, y, train, test, trial, rivals)


def _seconds(work, *arguments):
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def speed(data, trial):
    """Processor time on simulated rows. The caller's thread limits apply to all."""
    X, y = make_classification(1_000_000, 30, n_informative=8, weights=[0.99], random_state=trial)
    rare, forest = RareClassifier().fit(X[:2000], y[:2000]), classifier("extra_trees", X, y, trial)
    catboost = type(classifier("catboost", X, y, trial))(verbose=False, allow_writing_files=False)
    forest.fit(X[:2000], y[:2000])
    ratio = _seconds(rare.predict_proba, X) / _seconds(forest.predict_proba, X)
    yield {"job": "Score 1,000,000 rows", "beside": "100 extra trees", "ratio": ratio}
    for n in (2000, len(X)):
        ratio = _seconds(rare.fit, X[:n], y[:n]) / _seconds(catboost.fit, X[:n], y[:n])
        yield {"job": f"Fit {n:,} rows", "beside": "CatBoost", "ratio": ratio}


def beside_the_best_rival(rows):
    """Each case's mean average precision, for RareClassifier and for its strongest rival."""
    means = rows.groupby(["case", "method"])["average_precision"].mean().unstack()
    return pd.DataFrame(
        {LABELS["rare"]: means.pop("rare"), "best_rival": means.max(axis=1)}
    ).assign(rival=means.idxmax(axis=1))


def main():
    cases = {case.__name__: case for case in (tails, tables, flights, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cases", nargs="+", choices=cases)
    parser.add_argument("--trials", type=int, default=2)
    args = parser.parse_args()
    for name in args.cases:
        rows = pd.DataFrame(row for n in range(args.trials) for row in cases[name](args.data, n))
        if name == "speed":
            means = rows.groupby(["job", "beside"], as_index=False).mean()
            write_results("rare_speed", means, args.trials)
        else:
            means = beside_the_best_rival(rows).reset_index()
            write_results("rare_cases", means, args.trials, replace=["case"])


if __name__ == "__main__":
    main()
