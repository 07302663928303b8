from inspect import signature

import numpy as np
import pandas as pd
import pytest
import sklearn
from catboost import CatBoostClassifier, Pool
from lightgbm import LGBMClassifier, early_stopping, record_evaluation
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
from sklearn.metrics import f1_score, make_scorer, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier

from upwell import Oversampler, OversamplerCV, ResampledClassifier, ResamplingPipeline, compare

pytestmark = pytest.mark.filterwarnings("ignore:.*eval_set.*deprecated")

LABELS = [["2", "10"], [True, False], [5, -1], [3.0, 7.0], ["well", "ill", "hurt"]]


def xgboost(**settings):
    return XGBClassifier(**{"n_estimators": 5, "n_jobs": 1} | settings)


def lightgbm(**settings):
    return LGBMClassifier(**{"n_estimators": 5, "verbose": -1, "n_jobs": 1} | settings)


def catboost(**settings):
    quiet = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
    return CatBoostClassifier(iterations=10, depth=3, **quiet, **settings)


def simulated(labels=("well", "ill"), rows=240, seed=0):
    codes = np.arange(rows) % 10
    codes[codes >= len(labels)] = 0
    X = np.random.default_rng(seed).normal(size=(rows, 3)) + 6 * np.eye(3)[codes]
    frame = pd.DataFrame(X).add_prefix("x").assign(k=np.arange(rows) % 3, id=np.arange(rows))
    return frame, np.array(labels)[codes]


def quick(estimator):
    return ResampledClassifier(estimator, n_draws=1, cv=2, random_state=0)


def test_catboost_with_named_categories_can_be_searched():
    model, grid = quick(catboost(cat_features=["k"])), {"estimator__depth": [2]}
    search = GridSearchCV(model, grid, cv=2, error_score="raise").fit(*simulated())
    assert search.best_estimator_.estimators_[0].get_cat_feature_indices() == [3]
    assert search.best_score_ > 0.9 and model.estimator.get_params()["depth"] == 3


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("library", [xgboost, lightgbm, catboost])
def test_labels_of_any_type_with_a_validation_set(library, labels):
    (X, y), (X_new, y_new) = simulated(labels), simulated(labels, 100, seed=1)
    model = quick(library()).fit(X, y, eval_set=[(X_new.iloc[:, ::-1], y_new)])
    assert model.predict(X_new).dtype == y.dtype and model.score(X_new, y_new) > 0.9
    for label, probability in zip(model.classes_, model.predict_proba(X_new).T, strict=True):
        assert roc_auc_score(y_new == label, probability) > 0.9
    assert model.estimators_[0].evals_result_


@pytest.mark.parametrize(
    ("estimator", "arguments"),
    [
        (xgboost(), lambda X, y: {"verbose": False}),
        (make_pipeline(xgboost()), lambda X, y: {"xgbclassifier__eval_set": [(X, y)]}),
        (lightgbm(), lambda X, y: {"categorical_feature": ["k"], "init_score": np.zeros(240)}),
        (lightgbm(class_weight={"ill": 2}), lambda X, y: {}),
        (catboost(), lambda X, y: {"cat_features": ["k"], "eval_set": (X, y), "verbose": False}),
        (catboost(), lambda X, y: {"eval_set": Pool(X, y)}),
        (catboost(cat_features=["k"], class_weights={"ill": 2, "well": 1}), lambda X, y: {}),
        (
            HistGradientBoostingClassifier(max_iter=5, early_stopping=True),
            lambda X, y: {"X_val": X, "y_val": y},
        ),
    ],
)
def test_other_arguments_pass_through(estimator, arguments):
    if isinstance(estimator, HistGradientBoostingClassifier) and sklearn.__version__[:4] == "1.6.":
        pytest.skip("X_val came with scikit-learn 1.7")
    X, y = simulated()
    given = arguments(*simulated(seed=1))
    assert quick(estimator).fit(X, y, **given).score(X, y) > 0.9
    search = OversamplerCV(
        estimator, candidates={"none": None}, cv=2, n_repeats=1, scoring="roc_auc"
    )
    assert search.fit(X, y, **given).cv_results_.score["none"] > 0.9


def test_lightgbms_newer_arguments_take_any_labels():
    if "eval_y" not in signature(LGBMClassifier.fit).parameters:
        pytest.skip("eval_y came with LightGBM 4.7")
    (X, y), (X_new, y_new) = simulated([5, -1]), simulated([5, -1], 100, seed=1)
    newer = quick(lightgbm()).fit(X, y, eval_X=X_new, eval_y=y_new)
    older = quick(lightgbm()).fit(X, y, eval_set=[(X_new, y_new)])
    assert newer.estimators_[0].evals_result_ == older.estimators_[0].evals_result_
    assert np.array_equal(newer.predict(X_new), older.predict(X_new))


@pytest.mark.parametrize("named", [["shop"], [1], np.array([1])])
def test_numbered_categories_get_no_invented_levels(named, monkeypatch):
    X, y = simulated()
    X = X[["x1"]].assign(shop=np.random.default_rng(0).integers(0, 30, 240) ** 2)
    seen, fit = set(), CatBoostClassifier.fit
    monkeypatch.setattr(
        CatBoostClassifier, "fit", lambda m, X, y, **k: seen.update(X.shop) or fit(m, X, y, **k)
    )
    quick(catboost()).fit(X, y, cat_features=named)
    assert seen == set(X.shop)


def test_callbacks_stop_the_fit_and_record_the_final_one():
    X, y = simulated()
    X_new, y_new = simulated(rows=100, seed=1)
    history = {}
    callbacks = [early_stopping(2, verbose=False), record_evaluation(history)]
    model = quick(lightgbm(n_estimators=200))
    model.fit(X, y, eval_set=[(X_new, np.roll(y_new, 1))], callbacks=callbacks)
    assert model.estimators_[0].best_iteration_ < 200
    assert history == model.estimators_[0].evals_result_


def test_early_stopping_never_watches_the_rows_that_calibrate(monkeypatch):
    X, y = simulated()
    calls, fit = [], XGBClassifier.fit

    def spied(self, X, y, eval_set, sample_weight_eval_set):
        calls.append((set(X.x0), set(eval_set[0][0].x0)))
        return fit(self, X, y, eval_set=eval_set, sample_weight_eval_set=sample_weight_eval_set)

    monkeypatch.setattr(XGBClassifier, "fit", spied)
    quick(xgboost()).fit(X, y, eval_set=[(X, y)], sample_weight_eval_set=[np.ones(240)])
    assert [len(watched) for _, watched in calls] == [120, 120, 240]
    assert all(watched <= trained for trained, watched in calls)


def test_a_routed_validation_set_reaches_the_libraries():
    X, y = simulated()
    with sklearn.config_context(enable_metadata_routing=True):
        for estimator in xgboost().set_fit_request(eval_set=True), catboost():
            model = quick(estimator).fit(X, y, eval_set=[simulated(rows=100, seed=1)])
            assert len(model.estimators_[0].evals_result_) == 1 + (
                not hasattr(estimator, "objective")
            )


def test_compare_takes_the_three_libraries():
    X, y = simulated(["2", "10"])
    libraries = [xgboost(), lightgbm(min_child_samples=3), catboost()]
    result = compare(X, y, samplers=[], classifiers=libraries, cv=[(X.index[:120], X.index[120:])])
    assert result.failures.empty and result.scores.query("metric == 'roc_auc'").value.min() > 0.9
    for name in result.classifiers:
        names = {"X": X, "y": y, "result": result}
        exec(result.code_for("SMOTE", name), names)
        assert np.mean(names["predict"](X) == y) > 0.9


def with_stores(rows=240):
    """Simulated rows with a numbered category that has too many levels to be guessed."""
    X, y = simulated(rows=rows)
    return X.assign(k=np.random.default_rng(0).integers(60, size=rows) ** 2), y


def test_the_search_resamples_declared_categories_as_such():
    X, y = with_stores()
    search = OversamplerCV(catboost(), candidates={"only": Oversampler()}, cv=2, n_repeats=1)
    assert set(search.fit_resample(X, y, cat_features=["k"])[0]["k"]) <= set(X["k"])
    assert search.columns_["k"] == "category"


def test_a_declared_category_is_kept_though_it_is_named_like_an_id():
    X, y = simulated()
    X = X.assign(store_id=[f"s{row // 6}" for row in range(len(X))])
    assert quick(catboost(cat_features=["store_id"])).fit(X, y).ids_ == ["id"]


def test_the_pipeline_does_not_encode_declared_categories():
    X, y = with_stores()
    model = ResamplingPipeline(catboost(), Oversampler()).fit(X, y, cat_features=["k"])
    assert model.estimator_.get_cat_feature_indices() == [3]
    assert model.score(X, y) > 0.95


def test_compare_says_why_it_cannot_pass_on_declared_categories():
    X, y = with_stores()
    with pytest.raises((ValueError, RuntimeError), match="column_kinds instead"):
        compare(X, y, samplers=[Oversampler()], classifiers=catboost(cat_features=["k"]))


def test_a_scorer_sees_the_users_labels():
    X, y = simulated()
    scoring, candidates = make_scorer(f1_score, pos_label="ill"), {"only": Oversampler()}
    search = OversamplerCV(xgboost(), scoring=scoring, candidates=candidates, cv=2, n_repeats=1)
    search.set_params(random_state=0)
    assert search.fit(X, y).cv_results_["score"]["only"] > 0.9


def test_categories_may_be_named_through_feature_name():
    X, y = with_stores()
    named = {"feature_name": list(X), "categorical_feature": ["k"]}
    model = quick(lightgbm()).fit(X.to_numpy(), y, **named)
    assert model.score(X.to_numpy(), y) > 0.95


def test_class_weights_follow_the_labels_that_a_booster_gets():
    X, y = simulated()
    booster = lightgbm(class_weight={"well": 1, "ill": 3})
    members = [("trees", xgboost()), ("weighted", booster)]
    model = quick(VotingClassifier(members, voting="soft")).fit(X, y)
    assert model.estimators_[0].estimators_[1].class_weight == {1: 1, 0: 3}
    assert booster.class_weight == {"well": 1, "ill": 3}
