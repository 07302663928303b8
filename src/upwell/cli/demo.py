"""`upwell demo`: what oversampling does, on data that come with scikit-learn."""

from typing import Annotated

import typer

from upwell.cli.options import Method, Quiet, Seed
from upwell.samplers.methods import make_sampler

SHOWN_METRICS = ("recall", "precision", "g_mean", "roc_auc")
BENIGN_ROWS = 250


def demo(
    rare: Annotated[
        int, typer.Option(min=1, max=100, metavar="N", help="The malignant rows to train on.")
    ] = 4,
    trials: Annotated[
        int, typer.Option(min=1, metavar="N", help="How many random splits to average.")
    ] = 10,
    method: Method = None,
    seed: Seed = 0,
    quiet: Quiet = False,
) -> None:
    """See what oversampling does for a classifier. Needs no file and no network."""
    import numpy as np
    from sklearn.base import clone
    from sklearn.datasets import load_breast_cancer
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC
    from sklearn.tree import DecisionTreeClassifier

    from upwell.cli.display import progress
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
