"""How `compare`'s advice does on fresh rows, beside RareClassifier and every rival it tried.

    python benchmarks/advice.py DATA results.csv --m 5 10 25 --trials 0 1 --sets tuning
    python benchmarks/advice.py DATA results.csv --m 100 --trials 0 10 --sets planted-0.85

The splits are those of real_scale.py. "planted-R" is simulated: two columns have the correlation R
in the minority alone, and a rival that models it joins RareClassifier and logistic regression.
Results are appended to the CSV file, and a second run does only what is missing.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from protocol import load
from real_scale import SET_ASIDE, set_paths, split
from result_files import write_results
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score

from upwell import RareClassifier, compare

KEYS = ["set", "m", "trial"]
PLANTED = "planted-"


def planted(name, m, trial):
    correlation = float(name.removeprefix(PLANTED))
    rng = np.random.default_rng(trial)

    def draw(majority, minority):
        y = np.repeat([0, 1], [majority, minority])
        X = rng.normal(size=(len(y), 4))
        X[y == 1, 1] = correlation * X[y == 1, 0] + (1 - correlation**2) ** 0.5 * X[y == 1, 1]
        return X, y

    return *draw(1000, m), *draw(3000, 3000)


def run(name, m, trial, rows):
    """A row for each pipeline: its score in the study, and on fresh rows once fitted on all."""
    X, y, X_test, y_test = rows
    rivals = [RareClassifier(), LogisticRegression(), QuadraticDiscriminantAnalysis()]
    options = {"classifiers": rivals, "samplers": []} if name.startswith(PLANTED) else {}
    result = compare(X, y, progress=False, random_state=trial, **options)
    for row in result.summary.query("metric == 'balanced_accuracy'").itertuples():
        advised = (row.method, row.classifier) == result.winner
        with warnings.catch_warnings(action="ignore"):
            model = result.pipeline(row.method, row.classifier)
            model = result.best_estimator_ if advised else model.fit(X, y)
        yield dict(zip(KEYS, (name, m, trial), strict=True)) | {
            "method": row.method,
            "classifier": row.classifier,
            "advised": advised,
            "study": row.mean,
            "fresh": balanced_accuracy_score(y_test, model.predict(X_test)),
        }


def summary(results):
    def one(rows):
        advised = rows[rows.advised]
        values = {
            "advised_a_rival": advised.method.item() != "RareClassifier",
            "advice": advised.fresh.item(),
            "RareClassifier": rows.fresh[rows.method == "RareClassifier"].item(),
            "highest_scorer": rows.fresh[rows.study.idxmax()],
        }
        return pd.Series(values, dtype=float)

    studies = results.groupby(KEYS).apply(one, include_groups=False).reset_index(KEYS)
    part = np.where(studies["set"].isin(SET_ASIDE), "set aside", "tuning")
    studies["tables"] = np.where(studies["set"].str.startswith(PLANTED), studies["set"], part)
    cases = studies.drop(columns=["set", "trial"]).groupby(["tables", "m"])
    return cases.mean().assign(trials=cases.size()).reset_index()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--m", nargs="+", type=int, default=[5, 10, 25, 100])
    parser.add_argument("--trials", nargs=2, type=int, default=[0, 1], metavar=("FIRST", "STOP"))
    parser.add_argument("--sets", nargs="+", default=["tuning"], help="tuning, aside or names")
    args = parser.parse_args()

    paths = set_paths(args.data)
    parts = {"aside": SET_ASIDE, "tuning": [name for name in paths if name not in SET_ASIDE]}
    names = [name for given in args.sets for name in parts.get(given, [given])]
    done = set()
    if args.results.exists():
        done = set(pd.read_csv(args.results)[KEYS].itertuples(index=False, name=None))
    for key in [(n, m, t) for t in range(*args.trials) for n in names for m in args.m]:
        if key in done:
            continue
        rows = split(*load(paths[key[0]]), *key) if key[0] in paths else planted(*key)
        if rows is not None:
            found = pd.DataFrame(run(*key, rows))
            found.to_csv(args.results, mode="a", header=not args.results.exists(), index=False)
    means = summary(pd.read_csv(args.results))
    write_results("advice", means, means.pop("trials"), replace=["tables", "m"])


if __name__ == "__main__":
    main()
