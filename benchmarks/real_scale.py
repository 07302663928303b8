"""RareClassifier beside twelve rivals, with thousands of majority rows and m minority ones.

    python benchmarks/real_scale.py DATA results.csv --m 5 20 --trials 0 10 --jobs 2

Each result is appended to the CSV file as it arrives, and a second run does only what is missing.
A run of all sets also writes its methods' means to results/real_scale.csv. The splits never change.
"""

import argparse
import warnings
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from protocol import LEFT_OUT, load
from result_files import write_results
from sklearn.ensemble import ExtraTreesClassifier, IsolationForest, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

# A third of the sets, fixed before any result was seen, and never used to choose anything.
# Tables that share a source are on one side.
SET_ASIDE = (
    "vehicle",
    "d19_vehicle_0",
    "d21_vehicle_2",
    "d24_wine_red_4",
    "d25_wine_white_3_vs_7",
    "d08_mfeat_karhunen",
    "d10_spambase",
    "d15_pima",
    "ionosphere",
    "musk2",
    "pendigits",
    "caravan",
    "emb_svhn9_resnet18",
    "htru2",
)
RIVALS = (
    "catboost",
    "lightgbm",
    "xgboost",
    "forest",
    "logistic",
    "svm",
    "extra_trees",
    "balanced_forest",
    "smote_extra_trees",
    "smote_lightgbm",
    "isolation_forest",
    "distance",
)
LABELS = {
    "rare": "RareClassifier",
    "catboost": "CatBoost",
    "extra_trees": "Extra trees, moved threshold",
    "smote_extra_trees": "SMOTE, extra trees",
}
KEYS = ["set", "m", "noise", "trial", "method"]
METRICS = ["roc_auc", "average_precision", "recall"]
WIDE = 300


def set_paths(data):
    paths = [p for part in ("manifold", "swim", "events") for p in Path(data).glob(f"{part}/*.npz")]
    return {path.stem: path for path in sorted(paths) if not path.stem.startswith(LEFT_OUT)}


def split(X, y, name, m, trial, noise=0.0):
    """Standardised training and test rows, or None if the set is too small.

    m="all" trains on every minority row but the test rows, which are a third of them up to 200.
    `noise` is the share of the training majority that is secretly minority. Those rows come from
    the ones that neither side uses, and then from the test rows, as long as 15 are left.
    """
    rng = np.random.default_rng([zlib.crc32(name.encode()), trial])
    minority, majority = (rng.permutation(np.flatnonzero(y == label)) for label in (1, 0))
    m = len(minority) - int(np.clip(len(minority) // 3, 15, 200)) if m == "all" else int(m)
    if len(minority) < m + 15:
        return None
    taken = min(1000 if X.shape[1] >= WIDE else 2000, 2 * len(majority) // 3)
    hidden = min(round(noise * taken), len(minority) - m - 15)
    minority, secret = np.split(minority, [len(minority) - hidden])
    train = np.concatenate([majority[: taken - hidden], secret, minority[:m]])
    test = np.concatenate([majority[taken : taken + 1000], minority[m : m + 200]])
    scaler = StandardScaler().fit(X[train])
    labels = np.repeat([0, 1], [taken, m])
    return scaler.transform(X[train]), labels, scaler.transform(X[test]), y[test]


def classifier(method, X, y, seed):
    from catboost import CatBoostClassifier
    from imblearn.ensemble import BalancedRandomForestClassifier
    from lightgbm import LGBMClassifier
    from xgboost import XGBClassifier

    columns = 0.1 if X.shape[1] >= WIDE else 1.0
    lightgbm = {"colsample_bytree": columns, "n_jobs": 1, "verbose": -1, "random_state": seed}
    match method:
        case "rare":
            from upwell.models.rare.classifier import RareClassifier

            return RareClassifier(random_state=seed)
        case "catboost":
            return CatBoostClassifier(
                iterations=150,
                learning_rate=0.05,
                border_count=32,
                rsm=columns,
                auto_class_weights="Balanced",
                thread_count=1,
                random_seed=seed,
                verbose=False,
                allow_writing_files=False,
            )
        case "lightgbm":
            return LGBMClassifier(class_weight="balanced", **lightgbm)
        case "smote_lightgbm":
            return LGBMClassifier(**lightgbm)
        case "xgboost":
            ratio = np.sum(y == 0) / np.sum(y == 1)
            return XGBClassifier(scale_pos_weight=ratio, n_jobs=1, random_state=seed)
        case "forest":
            return RandomForestClassifier(class_weight="balanced", random_state=seed)
        case "logistic":
            return LogisticRegression(C=0.1, class_weight="balanced", max_iter=1000)
        case "svm":
            return SVC(class_weight="balanced")
        case "extra_trees" | "smote_extra_trees":
            return ExtraTreesClassifier(random_state=seed)
        case "balanced_forest":
            return BalancedRandomForestClassifier(random_state=seed)
    raise ValueError(f"There is no method {method!r}.")


def scores(method, X, y, X_test, seed):
    """Higher for rows that look more like the minority."""
    from imblearn.over_sampling import SMOTE, RandomOverSampler

    if method == "isolation_forest":
        return -IsolationForest(random_state=seed).fit(X[y == 0]).score_samples(X_test)
    if method == "distance":
        return NearestNeighbors(n_neighbors=5).fit(X[y == 0]).kneighbors(X_test)[0].mean(axis=1)
    if method.startswith("smote"):
        k = min(5, int(np.bincount(y).min()) - 1)
        sampler = SMOTE(k_neighbors=k) if k else RandomOverSampler()  # one row can only be copied
        X, y = sampler.set_params(random_state=seed).fit_resample(X, y)
    model = classifier(method, X, y, seed).fit(X, y)
    return model.decision_function(X_test) if method == "svm" else model.predict_proba(X_test)[:, 1]


def measure(y, score):
    """ROC AUC, average precision, and the best recall with at most 1% false alarms."""
    false_alarms, recall, _ = roc_curve(y, score, drop_intermediate=False)
    within_budget = recall[false_alarms <= 0.01].max()
    return roc_auc_score(y, score), average_precision_score(y, score), within_budget


def run(path, m, noise, trial, methods):
    rows = split(*load(path), path.stem, m, trial, noise) if methods else None
    if rows is None:
        return []
    X, y, X_test, y_test = rows
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        results = {
            method: measure(y_test, scores(method, X, y, X_test, trial)) for method in methods
        }
    return [(path.stem, m, noise, trial, method, *values) for method, values in results.items()]


def summary(results):
    """Means over the sets, on the splits that every method has finished."""
    table = results.pivot_table(METRICS, KEYS[:-1], "method").dropna()
    per_set = table.groupby(["m", "noise", "set"]).mean().stack("method", future_stack=True)
    per_set = per_set.reset_index()
    per_set["part"] = np.where(per_set["set"].isin(SET_ASIDE), "set aside", "tuning")
    for (part, m, noise), rows in per_set.groupby(["part", "m", "noise"]):
        means = rows.groupby("method")[METRICS].mean()
        rivals = rows[rows["method"].isin(RIVALS)]
        if rivals["method"].nunique() == len(RIVALS):
            means.loc["Best single rival"] = rivals.groupby("method")[METRICS].mean().max()
            means.loc["Best rival for each set"] = rivals.groupby("set")[METRICS].max().mean()
        case = {"part": part, "sets": rows["set"].nunique(), "m": m, "noise": noise}
        for method, values in means.iterrows():
            yield case | {"method": LABELS.get(method, method), **values}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--m", nargs="+", default=["5", "20"], help='numbers, or "all"')
    parser.add_argument("--noise", type=float, nargs="?", const=0.02, default=0.0)
    parser.add_argument("--trials", nargs=2, type=int, default=[0, 10], metavar=("FIRST", "STOP"))
    parser.add_argument("--methods", nargs="+", default=["rare", *RIVALS])
    parser.add_argument("--sets", nargs="+", default=["all"], help="all, tuning, aside or names")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--summary", action="store_true", help="run nothing")
    args = parser.parse_args()

    paths = set_paths(args.data)
    parts = {"all": paths, "aside": SET_ASIDE, "tuning": [n for n in paths if n not in SET_ASIDE]}
    names = [name for given in args.sets for name in parts.get(given, [given])]
    trials = range(*args.trials)
    if not args.results.exists():
        pd.DataFrame(columns=KEYS + METRICS).to_csv(args.results, index=False)
    done = set(pd.read_csv(args.results, dtype={"m": str})[KEYS].itertuples(index=False, name=None))
    splits = [(name, m, args.noise, trial) for trial in trials for m in args.m for name in names]
    tasks = (
        delayed(run)(paths[key[0]], *key[1:], [x for x in args.methods if (*key, x) not in done])
        for key in ([] if args.summary else splits)
    )
    for rows in Parallel(args.jobs, return_as="generator_unordered")(tasks):
        pd.DataFrame(rows).to_csv(args.results, mode="a", header=False, index=False)

    results = pd.read_csv(args.results, dtype={"m": str})
    asked = results.set_index(KEYS[:-1]).index.isin(splits) & results["method"].isin(args.methods)
    means = pd.DataFrame(summary(results[asked]))
    if args.sets == ["all"]:
        write_results("real_scale", means, len(trials), replace=["m", "noise", "method"])
    else:
        print(means.round(3).to_string(index=False))


if __name__ == "__main__":
    main()
