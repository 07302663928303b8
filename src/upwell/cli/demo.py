"""`upwell demo`: from a few rare rows to alarms, on data that come with scikit-learn."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from upwell.cli.display import progress, show
from upwell.cli.options import Method, Quiet, Seed
from upwell.samplers.methods import make_sampler

SHOWN_METRICS = ("recall", "precision", "g_mean", "roc_auc")
BENIGN_ROWS = 250


def demo(
    rare: Annotated[
        int, typer.Option(min=1, max=100, metavar="N", help="The malignant rows to train on.")
    ] = 4,
    trials: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Compare classifiers on this many random splits."),
    ] = None,
    method: Method = None,
    seed: Seed = 0,
    quiet: Quiet = False,
) -> None:
    """Train on a few rare cases and find others. Needs no file and no network.

    With --trials or --method, see instead what oversampling does for three classifiers.
    """
    if trials is None and method is None:
        _train_and_predict(rare, seed, quiet)
    else:
        _compare_classifiers(rare, trials or 10, method, seed, quiet)


def _train_and_predict(rare: int, seed: int, quiet: bool) -> None:
    import numpy as np
    import pandas as pd
    from sklearn.datasets import load_breast_cancer

    from upwell.detection.predicting import predict_file
    from upwell.detection.training import train_file

    table, benign = load_breast_cancer(return_X_y=True, as_frame=True)
    table.insert(0, "case_id", [f"case {number}" for number in range(1, len(table) + 1)])
    table["tumour"] = np.where(benign, "benign", "malignant")
    by_class = table.sample(frac=1, random_state=seed).groupby("tumour")
    known = by_class.cumcount().sort_index() < np.where(benign, BENIGN_ROWS, rare)
    print(
        f"The Wisconsin breast cancer data, split in two: known.csv has {rare} malignant and "
        f"{BENIGN_ROWS} benign\ntumours, and new.csv the other {sum(~known)}, without labels.\n"
    )
    with tempfile.TemporaryDirectory(prefix="upwell-") as folder, progress(quiet) as stage:
        old, new, model, out = (Path(folder, n) for n in ("a.csv", "b.csv", "m.upwell", "c.csv"))
        table[known].to_csv(old, index=False)
        table[~known].drop(columns="tumour").to_csv(new, index=False)
        found = train_file(old, model, "tumour", random_state=seed, progress=stage)
        predict_file(model, new, out, explain=True, progress=stage)
        rows = pd.read_csv(out, keep_default_na=False)
    print(f"$ upwell train known.csv --target tumour -o model.upwell\n\n{found}\n")
    print("$ upwell predict model.upwell new.csv --explain -o predictions.csv\n")
    print("That gives each row a prediction. The likeliest five:\n")
    top = rows.nlargest(5, "probability")[["case_id", "prediction", "probability", "explanation"]]
    cells = [[name, label, f"{chance:.3f}", why] for name, label, chance, why in top.to_numpy()]
    show(list(top), cells, text_columns=4)
    alarms, ill = (rows["prediction"] == "malignant").to_numpy(), (benign[~known] == 0).to_numpy()
    print(
        f"\nBy the true labels, it found {sum(alarms & ill)} of the {sum(ill)} malignant tumours, "
        f"with false alarms on {sum(alarms & ~ill)} of the {sum(~ill)} benign.\n"
        "Now with your table: upwell train data.csv --target label -o model.upwell"
    )


def _compare_classifiers(
    rare: int, trials: int, method: str | None, seed: int, quiet: bool
) -> None:
    import numpy as np
    from sklearn.base import clone
    from sklearn.datasets import load_breast_cancer
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC
    from sklearn.tree import DecisionTreeClassifier

    from upwell.report.terminal import print_table, terminal
    from upwell.scoring.metrics import METRICS
    from upwell.scoring.predictions import score_model

    X, benign = load_breast_cancer(return_X_y=True)
    y = np.where(benign, "benign", "malignant")
    classifiers = {
        "logistic regression": LogisticRegression(max_iter=1000),
        "support vectors": SVC(),
        "decision tree": DecisionTreeClassifier(random_state=seed),
    }
    rng = np.random.default_rng(seed)
    scores: dict[tuple[str, str], list[list[float]]] = {}
    with progress(quiet) as stage:
        advance = stage("Training", trials)
        for _ in range(trials):
            train = np.zeros(len(y), dtype=bool)
            for label, count in (("benign", BENIGN_ROWS), ("malignant", rare)):
                train[rng.choice(np.flatnonzero(y == label), count, replace=False)] = True
            scaled = StandardScaler().fit(X[train]).transform(X)
            real = scaled[train], y[train]
            sampler = make_sampler(method, random_state=int(rng.integers(2**32)))
            training_sets = {"none": real, "upwell": sampler.fit_resample(*real)}
            for name, classifier in classifiers.items():
                for resampling, rows in training_sets.items():
                    model = clone(classifier).fit(*rows)
                    score = score_model(model, scaled[~train], y[~train], rare=["malignant"])
                    scores.setdefault((name, resampling), []).append(
                        [score[metric] for metric in SHOWN_METRICS]
                    )
            advance(1)

    print(
        f"Wisconsin breast cancer data, thinned to {rare} malignant and {BENIGN_ROWS} benign rows "
        f"to train on.\nScores are on the {np.sum(~train)} real rows held out, as means of "
        f"{trials} random splits.\n"
    )
    print_table(
        ["classifier", "resampling", *(METRICS[metric].title for metric in SHOWN_METRICS)],
        [[*key, *(f"{x:.3f}" for x in np.mean(rows, axis=0))] for key, rows in scores.items()],
        range(2, 2 + len(SHOWN_METRICS)),
        terminal(),
    )
    print(
        "\nRecall is the share of malignant rows found. ROC AUC does not depend on a threshold."
        "\nTo learn whether it helps on your table: upwell compare data.csv --target label"
    )
