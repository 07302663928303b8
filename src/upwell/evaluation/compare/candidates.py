"""What a study compares: the methods and the classifiers, by name."""

from collections.abc import Mapping
from typing import Any

from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC
from sklearn.utils.validation import has_fit_parameter

import upwell
from upwell.evaluation.compare.baselines import SMOTE, Duplication, baselines
from upwell.tables.kinds import Kinds

NOTHING = "no resampling"
WEIGHTS = "class weights"
MOVED = "moved threshold"
TUNED = "tuned threshold"
RIVALS = (NOTHING, WEIGHTS, MOVED, TUNED)
"""What can be done without oversampling, simplest first."""

SVM_ROWS, SVM_CELLS = 3000, 300_000
"""An SVM's time grows with the square of the rows, so larger tables go without."""
BOOSTING_COLUMNS = 100
"""Boosting tries every column at every node, so wider tables keep extra trees."""


def default_samplers(*, sparse: bool) -> dict[str, Any]:
    """The baselines, and those of upwell's samplers that are quick on any table."""
    return baselines(for_sparse=sparse) | {
        "Oversampler": upwell.Oversampler(),
        "SWIM": upwell.SWIM(),
        "PCAOversampler": upwell.PCAOversampler(),
    }


def choose_samplers(given: Any, column_kinds: Kinds, *, sparse: bool) -> dict[str, Any]:
    """The `given` samplers or the defaults, never without duplication and SMOTE."""
    given = default_samplers(sparse=sparse) if given is None else given
    named = _by_name(given, "fit_resample", "sampler", taken=RIVALS)
    named = {"duplication": Duplication(), "SMOTE": SMOTE()} | named
    for name, sampler in named.items():
        if column_kinds and takes_tables(sampler) and "column_kinds" in sampler.get_params():
            kinds = {**column_kinds, **(sampler.column_kinds or {})}
            named[name] = clone(sampler).set_params(column_kinds=kinds)
    return named


def choose_classifiers(given: Any, *, rows: int, columns: int, sparse: bool) -> dict[str, Any]:
    """The `given` classifiers, or a linear, a kernel and a tree model that suit the size."""
    if given is not None:
        if not (named := _by_name(given, "predict", "classifier", taken=())):
            raise ValueError("classifiers is empty. Name one, or pass None for the defaults.")
        return named
    chosen: dict[str, Any] = {"logistic regression": LogisticRegression(max_iter=300)}
    small = rows <= SVM_ROWS and rows * columns <= SVM_CELLS
    if small:
        chosen["SVM"] = SVC()
    if small or sparse or columns > BOOSTING_COLUMNS:
        chosen["extra trees"] = ExtraTreesClassifier(n_estimators=30, min_samples_leaf=3)
    else:
        # The usual 20 rows per leaf would keep a tiny class from ever getting a leaf of its own.
        chosen["gradient boosting"] = HistGradientBoostingClassifier(
            learning_rate=0.15,
            max_iter=40,
            max_depth=3,
            min_samples_leaf=5,
            l2_regularization=1.0,
            max_bins=32,
            early_stopping=False,
        )
    return chosen


def seeded(estimator: Any, seed: int) -> Any:
    """A fresh copy in which every `random_state` that was left open is `seed`."""
    copy = clone(estimator, safe=False)
    if hasattr(copy, "get_params"):
        names = [
            name
            for name, value in copy.get_params().items()
            if name.rpartition("__")[2] == "random_state" and value is None
        ]
        copy.set_params(**dict.fromkeys(names, seed))
    return copy


def weight_route(classifier: Any) -> str | None:
    """The name of the "class_weight" setting or "sample_weight" argument, if there is either."""
    if isinstance(classifier, Pipeline):
        name, last = classifier.steps[-1]
        route = weight_route(last)
        return route and f"{name}__{route}"
    settings = classifier.get_params() if hasattr(classifier, "get_params") else {}
    # Row weights come first: forests mistake labels such as "4" for numbers in class_weight.
    if has_fit_parameter(classifier, "sample_weight") and settings.get("class_weight") is None:
        return "sample_weight"
    return "class_weight" if "class_weight" in settings else None


def applies(method: str, classifier: Any) -> bool:
    """Whether the classifier offers what the method needs."""
    if method == WEIGHTS:
        return weight_route(classifier) is not None
    return method != MOVED or hasattr(classifier, "predict_proba")


def takes_tables(sampler: Any) -> bool:
    """Whether the sampler is one of upwell's, which want the table itself and not numbers."""
    return any(
        kind.__module__.startswith(("upwell.samplers.", "upwell.models."))
        for kind in type(sampler).__mro__
    )


def _by_name(given: Any, needs: str, role: str, taken: tuple[str, ...]) -> dict[str, Any]:
    if isinstance(given, Mapping):
        pairs = [(str(name), item) for name, item in given.items()]
    else:
        items = given if isinstance(given, list | tuple) else [given]
        pairs = [(_name(item), item) for item in items]
    named: dict[str, Any] = {}
    for name, item in pairs:
        if isinstance(item, type) or not hasattr(item, needs):
            raise TypeError(f"A {role} must be an instance with a {needs} method; got {item!r}.")
        unique, copy = name, 1
        while unique in named or unique in taken:
            copy += 1
            unique = f"{name} ({copy})"
        named[unique] = item
    return named


def _name(estimator: Any) -> str:
    if isinstance(estimator, Pipeline):
        return " + ".join(_name(step) for _, step in estimator.steps)
    return type(estimator).__name__
