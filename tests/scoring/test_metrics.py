import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as reference
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from upwell.scoring.lookup import find_metric
from upwell.scoring.metrics import METRICS, Scored, minority_classes, score_weighted
from upwell.scoring.predictions import Outputs, score_outputs


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(0, 10_000), st.integers(2, 4))
def test_weighted_metrics_with_ties_match_scikit_learn(seed, classes):
    rng = np.random.default_rng(seed)
    truth = np.r_[np.arange(classes), rng.integers(classes, size=40)]
    votes = rng.integers(1, 4, size=(len(truth), classes))
    scores = votes / votes.sum(axis=1, keepdims=True)
    predicted, rare = scores.argmax(axis=1), list(range(1, classes))
    weights = rng.integers(0, 3, size=len(truth)).astype(float)
    weights[:classes] = 1
    options = {"sample_weight": weights}
    precisions, recalls, *_ = reference.precision_recall_fscore_support(
        truth, predicted, zero_division=0, **options
    )

    def each_rare(metric):
        return np.mean([metric(truth == c, scores[:, c], **options) for c in rare])

    def f_score(beta, labels):
        return reference.fbeta_score(
            truth, predicted, beta=beta, labels=labels, average="macro", **options
        )

    briers = [reference.brier_score_loss(truth == c, scores[:, c], **options) for c in [0, *rare]]
    expected = {
        "g_mean": recalls.prod() ** (1 / classes),
        "roc_auc": each_rare(reference.roc_auc_score),
        "average_precision": each_rare(reference.average_precision_score),
        "balanced_accuracy": reference.balanced_accuracy_score(truth, predicted, **options),
        "recall": recalls[1:].mean(),
        "precision": precisions[1:].mean(),
        "brier": briers[1] if classes == 2 else sum(briers),
        "f1": f_score(1, rare),
        "f2": f_score(2, rare),
        "f1_macro": f_score(1, None),
        "matthews_corrcoef": reference.matthews_corrcoef(truth, predicted, **options),
        "accuracy": reference.accuracy_score(truth, predicted, **options),
    }
    values = score_weighted(Scored(truth, predicted, scores, True, rare, weights[None]))
    assert dict(zip(METRICS, values[0], strict=True)) == pytest.approx(expected)


@pytest.mark.parametrize("model", [LogisticRegression(), SVC()])
def test_the_rare_class_is_scored_even_when_it_sorts_first(model):
    X = np.random.default_rng(0).normal(size=(80, 2))
    y = np.where(X[:, 0] + np.sin(np.arange(80)) > 1, "bad", "good")
    labels, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    scores = score_outputs(Outputs(model.fit(X, y), X, labels), codes, minority_classes(counts))
    assert scores["recall"] == reference.recall_score(y, model.predict(X), pos_label="bad")
    assert scores["average_precision"] == pytest.approx(
        reference.average_precision_score(y == "bad", -model.decision_function(X))
    )
    assert np.isnan(scores["brier"]) == isinstance(model, SVC)


def test_a_weighting_without_rare_rows_has_no_scores():
    truth = np.array([0, 0, 1])
    weights = np.array([[1.0, 1, 1], [1, 1, 0]])
    values = score_weighted(Scored(truth, truth, np.eye(2)[truth], True, [1], weights))
    assert np.isfinite(values[0]).all() and np.isnan(values[1]).all()


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(0, 10_000), st.sampled_from([0.01, 0.1, 0.25]), st.integers(1, 39))
def test_budgets_match_scikit_learns_roc_curve_with_weights_and_ties(seed, rate, k):
    rng = np.random.default_rng(seed)
    truth = np.r_[0, 1, rng.integers(2, size=38)]
    score, weights = rng.integers(12, size=40) + 3.0 * truth, rng.integers(1, 4, size=40)
    names = f"recall_at_{rate}", f"recall_at_{100 * rate:g}%", f"precision_at_{k}"
    values = score_weighted(
        Scored(truth, truth, np.c_[-score, score], False, [1], weights[None].astype(float)),
        metrics={name: find_metric(name, np.arange(2), weights.sum()) for name in names},
    )
    alarms, recall, _ = reference.roc_curve(
        truth, score, sample_weight=weights, drop_intermediate=False
    )
    found = recall * (weights @ truth)
    precision = np.interp(k, found + alarms * (weights @ (1 - truth)), found) / k
    assert values[0] == pytest.approx([*[recall[alarms <= rate].max()] * 2, precision])
