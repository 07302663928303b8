"""Tune the default's numbers, and measure the gain on sets that the tuning never saw.

python benchmarks/tune_default.py DATA --m 4 10 25 100 --rounds 10 --trials 4
python benchmarks/tune_default.py DATA --m 20 100 --sets real

The search is SPSA (Spall, 1992) on the numbers' logarithms, from today's values. Each split is
scored with all numbers nudged at random, and again with the nudges reversed. A number moves where
its nudges changed the score by more than chance. The score is the mean of g-mean, ROC AUC and
average precision over the papers' five classifiers. On the `real` sets, which have a large majority
and none of those set aside, the classifiers are extra trees and LightGBM, and recall at 1% false
alarms takes the place of g-mean.
"""

import argparse
import re
from pathlib import Path

import numpy as np
import pandas as pd
import protocol
import real_scale
from joblib import Parallel, delayed
from sklearn.model_selection import GroupKFold

from upwell.generators.default.tuning import TUNING, Tuning

NUDGE, STEP, STANDARD_ERRORS = 0.2, 0.1, 2
FIRST_TRIAL = 1000  # the published figures use the splits from 0 up
SHARES = (
    "interpolation shrinkage fading by_purity wide_damping wide_discriminant "
    "max_mixup max_swap single_row_jitter"
)
START = np.log(list(vars(TUNING).values()))
CEILING = np.where(np.isin(list(vars(TUNING)), SHARES.split()), 0, np.inf)


def tuning_at(logs):
    return Tuning(*np.exp(np.minimum(logs, CEILING)).round(4).tolist())


def real_sets(data):
    paths = real_scale.set_paths(data).items()
    return {name: protocol.load(path) for name, path in paths if name not in real_scale.SET_ASIDE}


def by_the_papers(sampler, name, data, m, trial):
    X, y, X_test, y_test = protocol.split(*data, m, name, trial)
    resampled = sampler.fit_resample(X, y)
    for model in protocol.papers_classifiers(trial).values():
        model = protocol.fit_quietly(model, *resampled)
        yield protocol.measure(y_test, *protocol.predictions_and_scores(model, X_test))


def at_real_scale(sampler, name, data, m, trial):
    X, y, X_test, y_test = real_scale.split(*data, name, m, trial)
    resampled = sampler.fit_resample(X, y)
    for kind in ("extra_trees", "lightgbm"):
        model = real_scale.classifier(kind, X, y, trial).set_params(class_weight=None)
        scores = protocol.fit_quietly(model, *resampled).predict_proba(X_test)[:, 1]
        auc, precision, recall = real_scale.measure(y_test, scores)
        yield recall, auc, precision


def difference(first, second, name, data, m, trial, study):
    """The three metrics at the logarithms `first`, less those at `second`, on one split."""

    def metrics(logs):
        sampler = protocol.Tuned(tuning_at(logs), trial)
        return np.mean(list(study(sampler, name, data, m, trial)), axis=0)

    return metrics(first) - metrics(second)


def splits(sets, options, turn):
    """Each turn has splits of its own."""
    first = FIRST_TRIAL + turn * options.trials
    return [
        (name, data, m, trial, study)
        for (name, study), data in sets.items()
        for m in options.m
        if (protocol.fits(data[1], m) if study is by_the_papers else data[1].sum() >= m + 15)
        for trial in range(first, first + options.trials)
    ]


def tune(sets, options):
    logs, rng = START, np.random.default_rng(0)
    for turn in range(options.rounds):
        tasks = splits(sets, options, turn)
        nudges = rng.choice([-NUDGE, NUDGE], (len(tasks), len(logs)))
        changes = Parallel(options.jobs)(
            delayed(difference)(logs + nudge, logs - nudge, *task)
            for nudge, task in zip(nudges, tasks, strict=True)
        )
        slopes = nudges * np.mean(changes, axis=1, keepdims=True)
        slope, error = slopes.mean(axis=0), slopes.std(axis=0) / len(slopes) ** 0.5
        clear = np.abs(slope) > STANDARD_ERRORS * error
        logs = np.minimum(logs + STEP * np.sign(slope) * clear, CEILING)
    return logs


def left_out_gains(sets, options):
    """Tune without each fold of the sets in turn, and score on that fold against today's values."""
    keys, rows = list(sets), []
    # Sets from one source, such as vehicle and d19_vehicle_0, are left out together.
    sources = [re.sub(r"^d\d+_", "", name).split("_")[0] for name, _ in keys]
    for kept, left_out in GroupKFold(options.folds).split(keys, groups=sources):
        logs = tune({keys[k]: sets[keys[k]] for k in kept}, options)
        tasks = splits({keys[k]: sets[keys[k]] for k in left_out}, options, options.rounds)
        gains = Parallel(options.jobs)(delayed(difference)(logs, START, *task) for task in tasks)
        rows += [(name, m, *gain) for (name, _, m, *_), gain in zip(tasks, gains, strict=True)]
    return pd.DataFrame(rows, columns=["set", "m", "gmean_or_recall", *protocol.METRICS[1:]])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--m", type=int, nargs="+", default=[4, 10, 25, 100])
    parser.add_argument("--sets", nargs="+", choices=[*protocol.SETS, "real"], default=["protocol"])
    parser.add_argument("--folds", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--trials", type=int, default=4, help="per set, m and round")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    sets = {}
    for kind in options.sets:
        study = at_real_scale if kind == "real" else by_the_papers
        tables = protocol.SETS.get(kind, real_sets)(options.data)
        sets |= {(name, study): table for name, table in tables.items()}

    gains = left_out_gains(sets, options).groupby(["m", "set"]).mean()
    print("Gain over today's values on the sets left out, and its standard error over sets:\n")
    print(gains.groupby("m").agg(["mean", "sem"]).round(4).to_string())
    print("\nTuned on all sets. Adopt these only if the gain above is clear:\n")
    for name, value in vars(tuning_at(tune(sets, options))).items():
        if value != getattr(TUNING, name):
            print(f"{name}: {getattr(TUNING, name)} -> {value:.3g}")


if __name__ == "__main__":
    main()
