"""The runs behind the reproductions. Finished ones are kept on disk, so the tables share them."""

import argparse
import hashlib
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn
from protocol import fit_quietly, papers_classifiers, predictions_and_scores, split
from sklearn.base import clone

from upwell.files.atomic import atomic_write
from upwell.scoring.metrics import METRICS, Scored, score_weighted

KEPT_METRICS = ["balanced_accuracy", "g_mean", "roc_auc"]


def parser(description):
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("data", type=Path, help="the folder that holds manifold/ and swim/")
    arguments.add_argument("--trials", type=int, default=30)
    arguments.add_argument(
        "--cache",
        type=Path,
        default=Path(tempfile.gettempdir()) / "upwell-reproductions",
        help="where finished runs are kept; empty it after changing a method's code",
    )
    return arguments


@dataclass(frozen=True)
class Runs:
    trials: int
    cache: Path

    def cached(self, name, inputs, compute):
        """The array that `compute` returns, from disk if it was computed on the same inputs."""
        path = self.cache / f"{name} {_digest(*inputs)}.npy"
        if not path.exists():
            print(name, file=sys.stderr, flush=True)
            self.cache.mkdir(parents=True, exist_ok=True)
            values = compute()
            with atomic_write(path) as temporary, temporary.open("wb") as file:
                np.save(file, values)
        return np.load(path)

    def scores(self, sets, m, samplers):
        """Mean scores over the trials, by set, method and classifier. None is no resampling."""
        return pd.concat(
            {name: self._one_set(name, X, y, m, samplers) for name, (X, y) in sets.items()},
            names=["set", "method", "classifier"],
        )

    def _one_set(self, name, X, y, m, samplers):
        # A cleaning step often removes nothing, which leaves a training set already scored.
        scored = {}

        def trial_scores(sampler, trial):
            X_train, y_train, *test = split(X, y, m, name, trial)
            if sampler is not None:
                seeded = clone(sampler).set_params(random_state=trial)
                X_train, y_train = seeded.fit_resample(X_train, y_train)
            key = _digest(X_train, y_train, trial)
            if key not in scored:
                scored[key] = _classify(X_train, y_train, *test, trial)
            return scored[key]

        def mean_scores(method, sampler):
            settings = sampler and (type(sampler).__name__, sampler.get_params())
            values = self.cached(
                f"{name} {m} {method}",
                (X, y, self.trials, settings),
                lambda: [trial_scores(sampler, trial) for trial in range(self.trials)],
            )
            return pd.DataFrame(values.mean(axis=0), list(papers_classifiers(0)), KEPT_METRICS)

        return pd.concat({method: mean_scores(method, samplers[method]) for method in samplers})


def _classify(X_train, y_train, X_test, y_test, seed):
    columns = [list(METRICS).index(metric) for metric in KEPT_METRICS]
    rows = []
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        for classifier in papers_classifiers(seed).values():
            fit_quietly(classifier, X_train, y_train)
            predicted, scores = predictions_and_scores(classifier, X_test)
            said = predicted.astype(int), np.column_stack([-scores, scores])
            values = score_weighted(Scored(y_test, *said, False, [1], np.ones((1, len(y_test)))))
            rows.append(values[0, columns])
    return rows


def _digest(*parts):
    digest = hashlib.sha1(usedforsecurity=False)
    for part in parts:
        digest.update(part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode())
    return digest.hexdigest()[:12]


def by_set(scores, metric, over_classifiers="mean"):
    """One metric as a table of sets by methods, in the order in which they were run."""
    table = scores[metric].groupby(["set", "method"]).agg(over_classifiers).unstack()
    return table.loc[scores.index.unique("set"), scores.index.unique("method")]
