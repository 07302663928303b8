"""Multi-label targets: `Oversampler` beside no resampling and MLSMOTE (Charte et al. 2015).

python benchmarks/multilabel.py DATA

Three fifths of the rows train. No label of the emotions is rare, so two of its six are thinned to
eight training rows. The scores are macro average precision, of the rarest third of the labels and
of the others.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from result_files import write_results
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from upwell import Oversampler


def split(data, name, trial):
    with np.load(data / "multilabel" / f"{name}.npz") as file:
        X, Y = file["X"], file["Y"].astype(int)
    rng = np.random.default_rng(trial)
    train, test = np.split(rng.permutation(len(X)), [len(X) * 3 // 5])
    if name == "emotions":
        for label in rng.choice(Y.shape[1], 2, replace=False):
            train = np.setdiff1d(train, train[Y[train, label] == 1][8:])
        X = StandardScaler().fit(X[train]).transform(X)
    Y = Y[:, (Y[train].sum(axis=0) >= 2) & Y[test].any(axis=0)]
    return X[train], Y[train], X[test], Y[test]


def mlsmote(X, Y, seed):
    """A new row for each row of a label that is rarer than the mean. Neighbours vote on labels."""
    rng, ratios = np.random.default_rng(seed), Y.sum(axis=0).max() / Y.sum(axis=0)
    rows, labels = [X], [Y]
    for label in np.flatnonzero(ratios > ratios.mean()):
        own, marks = X[Y[:, label] == 1], Y[Y[:, label] == 1]
        near = NearestNeighbors(n_neighbors=min(5, len(own) - 1)).fit(own).kneighbors()[1]
        partners = own[near[np.arange(len(own)), rng.integers(near.shape[1], size=len(own))]]
        rows.append(own + rng.random((len(own), 1)) * (partners - own))
        labels.append(2 * (marks + marks[near].sum(axis=1)) > near.shape[1] + 1)
    return np.vstack(rows), np.vstack(labels)


METHODS = {
    "No resampling": lambda X, Y, seed: (X, Y),
    "MLSMOTE": mlsmote,
    "Oversampler": lambda X, Y, seed: Oversampler(random_state=seed).fit_resample(X, Y),
}


def scores(classifier, X, Y, X_test, seed):
    if classifier == "logistic":
        model = OneVsRestClassifier(LogisticRegression(solver="liblinear"))
        return model.fit(X, Y).decision_function(X_test)
    model = ExtraTreesClassifier(50, random_state=seed).fit(X, Y)
    return np.column_stack([each[:, 1] for each in model.predict_proba(X_test)])


def run(data, trials):
    for name in ("emotions", "enron"):
        for trial in range(trials):
            X, Y, X_test, Y_test = split(data, name, trial)
            rare = np.argsort(Y.sum(axis=0), kind="stable")[: Y.shape[1] // 3]
            for method, resample in METHODS.items():
                training = resample(X, Y, trial)
                for classifier in ("extra_trees", "logistic"):
                    found = scores(classifier, *training, X_test, trial)
                    each = average_precision_score(Y_test, found, average=None)
                    yield name, classifier, "Rarest", method, each[rare].mean()
                    yield name, classifier, "Others", method, np.delete(each, rare).mean()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--trials", type=int, default=10)
    options, keys = parser.parse_args(), ["set", "classifier", "labels", "method"]
    table = pd.DataFrame(run(options.data, options.trials), columns=[*keys, "average_precision"])
    write_results(
        "multilabel", table.groupby(keys, sort=False).mean().reset_index(), options.trials
    )
