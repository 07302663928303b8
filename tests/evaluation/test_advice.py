import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import (
    balanced_accuracy_score,
    fbeta_score,
    get_scorer,
    make_scorer,
    recall_score,
    roc_auc_score,
    roc_curve,
)
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB

from upwell import Oversampler, OversamplerCV, RareClassifier, compare, diagnose

FOLDS = StratifiedKFold(2)
QUICK = {"samplers": [], "classifiers": {"c": GaussianNB()}}


def table(rare=10, rows=200, shift=1.0, seed=0):
    y = np.arange(rows) < rare
    return np.random.default_rng(seed).normal(size=(rows, 4)) + shift * y[:, None], y


def plain(result, metric):
    return result.scores.query("method == 'no resampling' and metric == @metric").value.to_numpy()


def test_with_few_rows_compare_and_diagnose_both_advise_rare_classifier():
    X, y = table()
    X = pd.DataFrame(X).add_prefix("x").assign(id=np.arange(200), ward=["a", "b"] * 100)
    result = compare(X, y, samplers=[], cv=FOLDS)
    assert result.winner == ("RareClassifier", "RareClassifier")
    assert result.verdict.startswith(diagnose(X, y).recommendation.headline)
    assert "RareClassifier" not in set(result.gains.classifier)
    names = {"X": X, "y": y}
    exec(result.code, names)
    expected = RareClassifier(random_state=0).fit(X, y).predict_proba(X)
    for model in result.best_estimator_, names["model"]:
        assert model.predict_proba(X.iloc[:, ::-1]) == pytest.approx(expected)
    # The study gives it fewer internal folds, so the scores are close and not equal.
    alone = cross_val_score(result.best_estimator_, X, y, cv=FOLDS, scoring="roc_auc")
    studied = result.scores.query("method == 'RareClassifier' and metric == 'roc_auc'").value
    assert studied.mean() == pytest.approx(alone.mean(), abs=0.03)


def test_a_rival_that_is_clearly_ahead_is_advised_and_the_page_does_not_disagree():
    X, y = table(rare=100, rows=500, shift=0)
    X[y, 1] = X[y, 0] + 0.01 * X[y, 1]
    rivals = {"QDA": QuadraticDiscriminantAnalysis(tol=1e-9), "rare": RareClassifier()}
    result = compare(X, y, samplers=[], classifiers=rivals, cv=FOLDS)
    assert result.winner.classifier == "QDA" and result.verdict.startswith("Use QDA")
    assert "Use RareClassifier" not in result.to_html()


def test_with_ones_own_classifier_an_unproven_gain_is_no_advice_against_oversampling():
    X, y = table(rare=8)
    result = compare(X, y, samplers=Oversampler(), classifiers=LogisticRegression())
    assert not result.helps and diagnose(X, y).recommendation.action == "oversample"
    assert result.winner == ("Oversampler", "LogisticRegression")
    assert "RareClassifier" not in set(result.scores.method)


def test_a_budget_of_false_alarms_is_scored_and_reaches_the_advised_model():
    X, y = table(rare=20)
    classifiers = {"c": GaussianNB(), "rare": RareClassifier()}
    result = compare(X, y, samplers=[], classifiers=classifiers, cv=FOLDS, metric="recall_at_5%")
    for (train, test), value in zip(FOLDS.split(X, y), plain(result, "recall_at_5%"), strict=True):
        scores = GaussianNB().fit(X[train], y[train]).predict_proba(X[test])[:, 1]
        alarms, recall, _ = roc_curve(y[test], scores, drop_intermediate=False)
        assert value == pytest.approx(recall[alarms <= 0.05].max())
    assert result.pipeline("RareClassifier", "rare").false_alarm_rate == 0.05
    assert pickle.loads(pickle.dumps(result)).verdict == result.verdict


def test_each_fold_gets_its_share_of_the_top_k():
    X, y = table(rare=20)
    result = compare(X, y, cv=FOLDS, metric="precision_at_20", **QUICK)
    values = plain(result, "precision_at_20")
    for (train, test), value in zip(FOLDS.split(X, y), values, strict=True):
        scores = GaussianNB().fit(X[train], y[train]).predict_proba(X[test])[:, 1]
        assert value == pytest.approx(y[test][np.argsort(-scores)[:10]].mean())


@pytest.mark.parametrize(
    ("metric", "name", "classifier"),
    [
        (balanced_accuracy_score, "balanced_accuracy", GaussianNB()),
        (roc_auc_score, "roc_auc", GaussianNB()),
        (make_scorer(fbeta_score, beta=2, pos_label="ill"), "f2", GaussianNB()),
        (get_scorer("roc_auc"), "roc_auc", GaussianNB()),
        (get_scorer("roc_auc"), "roc_auc", RidgeClassifier()),
    ],
)
def test_a_callable_gives_what_the_same_metric_gives_by_name(metric, name, classifier):
    X, y = table(rare=20, rows=100)
    y, options = np.where(y, "ill", "well"), {"samplers": [], "classifiers": classifier}
    cv = [(np.arange(100)[np.arange(100) % 4 > 0], np.arange(0, 100, 4))]
    given, named = (compare(X, y, metric=each, cv=cv, **options) for each in (metric, name))
    assert given.summary.query("metric == 'custom'")["mean"].to_numpy() == pytest.approx(
        named.summary.query("metric == @name")["mean"].to_numpy()
    )
    searches = [
        OversamplerCV(classifier, scoring=each, candidates={"none": None}, cv=FOLDS).fit(X, y)
        for each in (metric, name)
    ]
    assert searches[0].cv_results_.score["none"] == pytest.approx(
        searches[1].cv_results_.score["none"]
    )


@pytest.mark.parametrize("name", ["recall_at_0.01", "precision_at_20"])
def test_a_search_takes_the_metrics_with_a_budget(name):
    search = OversamplerCV(GaussianNB(), scoring=name, candidates={"none": None}, cv=FOLDS)
    assert search.fit(*table(rare=20, shift=9)).cv_results_.score["none"] == 1


@pytest.mark.parametrize(
    "options", [{}, {"groups": np.arange(200) // 2}, {"time": np.arange(200) % 10}]
)
def test_a_class_of_one_row_is_trained_on_and_said_to_be_unscored(options):
    X, y = table(rare=20, shift=9)
    y = np.where(np.arange(200) == 199, "odd", np.where(y, "ill", "well"))
    result = compare(X, y, samplers=Oversampler(), classifiers=LogisticRegression(), **options)
    assert result.failures.empty and "never scored: 'odd'" in result.verdict
    assert plain(result, "balanced_accuracy") == pytest.approx(1)
    assert result.best_estimator_.classes_.tolist() == ["ill", "odd", "well"]


def test_an_unscored_class_leaves_the_others_scores_as_scikit_learn_gives_them():
    X, y = table(rare=20)
    X, y = np.vstack([X, X[:1]]), np.append(y, 2)
    folds = list(KFold(2, shuffle=True, random_state=0).split(X))
    result = compare(X, y, samplers=[], classifiers=LogisticRegression(), cv=folds)
    for (train, test), value in zip(folds, plain(result, "balanced_accuracy"), strict=True):
        train, test = np.union1d(train, [200]), test[test != 200]
        said = result.pipeline("no resampling", "LogisticRegression").fit(X[train], y[train])
        recalls = recall_score(y[test], said.predict(X[test]), labels=[0, 1], average="macro")
        assert value == pytest.approx(recalls)


def test_one_rare_row_in_all_still_gets_advice_a_model_and_a_page():
    X, y = table(rare=1, shift=5)
    result = compare(X, y)
    assert result.verdict.startswith("Use RareClassifier.\n\nNothing could be scored")
    assert result.scores.empty and result.helps is False
    assert result.best_estimator_.predict(table(rare=5, shift=5, seed=1)[0])[:5].all()
    assert "Nothing could be scored" in result.to_html()
    assert json.loads(result.to_json())["scores"] == [] and result.to_csv().count("\n") == 1


def test_on_free_text_alone_rare_classifier_is_scored_though_its_rivals_have_no_column():
    rng, y = np.random.default_rng(0), np.arange(100) < 10
    words = [f"w{number}x" for number in range(80)]
    X = pd.DataFrame({"note": [" ".join(rng.choice(words, 12)) + " fire" * int(v) for v in y]})
    result = compare(X, y, samplers=[], cv=FOLDS)
    assert result.scores.query("metric == 'roc_auc'").value.min() > 0.9
    assert "Use RareClassifier" in result.to_html() and "No column is left" in result.verdict
